//! Finds out whether a finding depends on randomness, the clock, the order of threads, a failing
//! call or a backend, by playing it again with each of them changed.

use statewalk_conversation::Step;
use statewalk_model::{Effort, FIRST_REVERSED, Role, RunOptions};
use statewalk_runner::Variation;
use statewalk_symbols::Cause;

use crate::session::Session;

/// How the line in a report starts.
pub const LABEL: &str = "Depends on: ";

const NEEDS_BACKEND: &str = "Needs a hostile backend: it fails only through a connection that the target dials.\nA client is enough if it can choose where the target dials.\n";

const MILLISECOND: u64 = 1_000_000;
/// Each costs a fresh start or two. The clocks differ from the usual one, and from each other, in
/// the month, the day, the weekday, the hour, the minute, the second and its fraction.
const TRIALS: [(&str, &[Variation]); 3] = [
    ("randomness", &[Variation::Seed(1), Variation::Seed(2)]),
    (
        "time",
        &[
            Variation::Clock(3_216_191_777 * MILLISECOND),
            Variation::Clock(8_786_858_313 * MILLISECOND),
        ],
    ),
    ("thread order", &[Variation::ThreadOrder]),
];

/// Steps that a native replay cannot play, by what a finding that needs them depends on.
fn dependence_of(step: &Step) -> Option<&'static str> {
    match step {
        Step::Order(_) => Some("thread order"),
        Step::Fail(_) => Some("a failing call"),
        _ => None,
    }
}

/// Every variation that a finding is tried with.
pub fn variations() -> impl Iterator<Item = Variation> {
    TRIALS.into_iter().flat_map(|(_, variations)| variations.iter().copied())
}

/// A hang has been told from a slow step already, and would cost ten budgets each time.
pub fn effort_for(cause: &Cause) -> Effort {
    if cause.kind == "hang" { Effort::Full } else { Effort::Patient }
}

impl Session {
    /// `report`, with a line that names what `steps` need to fail with `cause`, if they need any.
    pub fn with_dependences(&mut self, report: &str, steps: &[Step], cause: &Cause) -> String {
        self.board.set_running(steps);
        let is_needed = |(name, variations): (&'static str, &[Variation])| {
            variations.iter().any(|&varied| !self.still_fails(steps, cause, varied)).then_some(name)
        };
        let mut names: Vec<_> = TRIALS.into_iter().filter_map(is_needed).collect();
        let mut tried = Vec::new();
        for name in steps.iter().filter_map(dependence_of) {
            if names.contains(&name) || tried.contains(&name) {
                continue;
            }
            tried.push(name);
            let others = steps.iter().filter(|step| dependence_of(step) != Some(name));
            if !self.still_fails(&others.cloned().collect::<Vec<_>>(), cause, Variation::Seed(0)) {
                names.push(name);
            }
        }
        let mut lines = Vec::new();
        if !names.is_empty() {
            lines.push(format!("{LABEL}{}\n", names.join(", ")));
        }
        if self.needs_backend(steps, cause) {
            lines.push(NEEDS_BACKEND.into());
        }
        let (first, rest) = report.split_at(report.find('\n').map_or(0, |end| end + 1));
        format!("{first}{}{rest}", lines.concat())
    }

    /// Whether `steps` fail only if something is done on a connection that a server has dialled.
    fn needs_backend(&mut self, steps: &[Step], cause: &Cause) -> bool {
        let mut others = steps.to_vec();
        others.retain(|step| {
            !matches!(
                step,
                Step::Send { connection: FIRST_REVERSED.., .. }
                    | Step::Shutdown { connection: FIRST_REVERSED.. }
                    | Step::Close { connection: FIRST_REVERSED.. }
            )
        });
        !matches!(self.runner.startup().role, Role::Client(_))
            && others.len() < steps.len()
            && !self.still_fails(&others, cause, Variation::Seed(0))
    }

    fn still_fails(&mut self, steps: &[Step], cause: &Cause, variation: Variation) -> bool {
        self.fails_as(steps, cause, variation, |now| now.is_same_bug(cause))
    }

    /// Whether `steps`, which have once failed with `cause`, fail in a way that `is_wanted`.
    pub fn fails_as(
        &mut self,
        steps: &[Step],
        cause: &Cause,
        variation: Variation,
        is_wanted: impl Fn(&Cause) -> bool,
    ) -> bool {
        let options = RunOptions { effort: effort_for(cause), ..RunOptions::default() };
        // It was confirmed in one of these two ways.
        let needs_detail = super::minimize::needs_detail(cause);
        [needs_detail, !needs_detail].into_iter().any(|detailed| {
            self.runner.run_varied(steps, options, detailed, variation).is_ok()
                && self.evidence().is_some_and(|it| is_wanted(&self.cause(&it)))
        })
    }
}
