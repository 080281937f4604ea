//! Follows a made-up word from the configuration through start-up: what the target compares it
//! with, and which paths it makes of it.

use statewalk_linux::{Budget, Pause, control};
use statewalk_model::{Comparison, TrialStart};

use crate::session::Session;

/// Start-up makes far more comparisons than the log holds, so the log is emptied after this much
/// effort. A loop over a table of names then also stays within what one site may log.
const SLICE: u64 = 250;
const MOST_NOTED: usize = 2_000;

#[derive(Default)]
pub(crate) struct MarkerTrace {
    pub compared: Vec<Vec<u8>>,
    pub missing: Vec<Vec<u8>>,
}

impl MarkerTrace {
    fn note(&mut self, comparison: &Comparison) {
        if !matches!(comparison.kind, Comparison::MEMORY | Comparison::STRING | Comparison::SEARCH)
        {
            return;
        }
        for (own, other) in [(0, 1), (1, 0)] {
            let (own, other) = (comparison.operand(own), comparison.operand(other));
            let own = &own[own.iter().take_while(|&&byte| byte == b'-').count()..];
            // `strncmp` may look at only the start of the marker.
            let length = own.len().min(TrialStart::MARKER.len());
            let is_marker = length > 1
                && own[..length].eq_ignore_ascii_case(&TrialStart::MARKER.as_bytes()[..length]);
            if is_marker
                && self.compared.len() < MOST_NOTED
                && !self.compared.iter().any(|it| it == other)
            {
                self.compared.push(other.into());
            }
        }
    }
}

impl Session {
    /// Runs the target until the kernel pauses, and adds to the trace.
    pub fn run_traced(&mut self) -> Pause {
        let Self { world, machine, outside, marker_trace, budget, .. } = self;
        let trace = marker_trace.get_or_insert_default();
        loop {
            let spent = outside.effort() + outside.fuel_with_ticks() - outside.fuel;
            let effort = budget.effort.min(spent + SLICE);
            let log = control(machine);
            (log.log_comparisons, log.comparison_count) = (1, 0);
            log.site_counts.fill(0);
            let pause = world.kernel.run(machine, outside, Budget { effort, ..*budget });
            let log = control(machine);
            log.comparisons
                .iter()
                .take(log.comparison_count as usize)
                .for_each(|it| trace.note(it));
            trace.missing.extend(world.kernel.take_missing(outside, TrialStart::MARKER.as_bytes()));
            trace.missing.truncate(MOST_NOTED);
            if pause != Pause::OutOfEffort || effort == budget.effort {
                return pause;
            }
        }
    }
}
