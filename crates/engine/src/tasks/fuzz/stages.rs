//! Times the stages. The search itself has no clock, and nothing here feeds back into it.

use rustix::time::{ClockId, clock_gettime};
use statewalk_campaign::{JobStatus, StageStatus};
use statewalk_runner::Snapshot;
use statewalk_search::{Attempt, JobYield, Search};

use super::protocol::{Event, send};
use crate::yields::Yields;

/// The seconds of processor time between reports.
const PERIOD: f64 = 0.25;

/// A real system call, so it is made only when the snapshot or the stage changes.
fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

#[derive(Default)]
pub struct StageClock {
    /// The time and the findings of each stage.
    totals: Vec<(f64, u64)>,
    /// The stage that is being timed, and since when.
    current: (Option<usize>, f64),
    /// When the change of snapshot that is under way began.
    switching: Option<f64>,
    switch_seconds: f64,
    reported: f64,
}

impl StageClock {
    /// Takes what the search announces: a change of snapshot has no steps, and a run ends it.
    pub fn announce(&mut self, attempt: Attempt<'_>) {
        if attempt.steps.is_empty() {
            self.switching.get_or_insert_with(cpu_seconds);
        } else if let Some(began) = self.switching.take() {
            self.switch_seconds += cpu_seconds() - began;
        }
    }

    fn total(&mut self, stage: usize) -> &mut (f64, u64) {
        self.totals.resize(self.totals.len().max(stage + 1), (0.0, 0));
        &mut self.totals[stage]
    }

    pub fn count_finding(&mut self, stage: usize) {
        self.total(stage).1 += 1;
    }

    /// Follows the search after each run. With `look`, it reads the clock in any case.
    pub fn follow(&mut self, search: &Search<Snapshot>, look: bool) {
        if look || search.stage() != self.current.0 {
            self.book(search);
            if self.current.1 - self.reported >= PERIOD {
                self.report(search);
            }
        }
    }

    fn book(&mut self, search: &Search<Snapshot>) {
        let now = cpu_seconds();
        if let (Some(stage), since) = std::mem::replace(&mut self.current, (search.stage(), now)) {
            self.total(stage).0 += now - since;
        }
    }

    pub fn report(&mut self, search: &Search<Snapshot>) {
        self.book(search);
        self.reported = self.current.1;
        let stages = search.stages().enumerate().filter(|(_, stats)| stats.runs > 0).map(
            |(index, stats)| {
                let (seconds, findings) = *self.total(index);
                StageStatus {
                    stage: index as u64 + 1,
                    seconds,
                    runs: stats.runs,
                    edges: stats.edges,
                    findings,
                    queue: stats.queue as u64,
                }
            },
        );
        let stages = stages.collect();
        let job = |JobYield { name, runs, cost, entries, edges }| JobStatus {
            name: name.into(),
            runs,
            cost,
            entries,
            edges,
        };
        let jobs = search.jobs().into_iter().map(job).collect();
        send(Event::Yields(Yields { stages, switch_seconds: self.switch_seconds, jobs }));
    }
}
