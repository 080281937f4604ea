//! What each stage and each job of the search has cost and found.

use serde::{Deserialize, Serialize};
use statewalk_campaign::{JobStatus, StageStatus, Status};

/// The figures of one worker, or their sum over several.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Yields {
    pub stages: Vec<StageStatus>,
    /// The processor time that went to changing snapshots.
    pub switch_seconds: f64,
    pub jobs: Vec<JobStatus>,
}

impl Yields {
    pub fn of(status: &Status) -> Self {
        let (stages, jobs) = (status.stages.clone(), status.jobs.clone());
        Self { stages, switch_seconds: status.switch_seconds, jobs }
    }

    pub fn write(self, status: &mut Status) {
        (status.stages, status.switch_seconds, status.jobs) =
            (self.stages, self.switch_seconds, self.jobs);
    }

    /// Adds the totals of `later`, and takes the lengths of its queues.
    pub fn add(&mut self, later: &Self) {
        self.switch_seconds += later.switch_seconds;
        for new in &later.stages {
            match self.stages.iter_mut().find(|old| old.stage == new.stage) {
                Some(old) => {
                    old.seconds += new.seconds;
                    old.runs = old.runs.saturating_add(new.runs);
                    old.edges = old.edges.saturating_add(new.edges);
                    old.findings = old.findings.saturating_add(new.findings);
                    old.queue = new.queue;
                }
                None => self.stages.push(new.clone()),
            }
        }
        self.stages.sort_by_key(|stage| stage.stage);
        for new in &later.jobs {
            match self.jobs.iter_mut().find(|old| old.name == new.name) {
                Some(old) => {
                    old.runs = old.runs.saturating_add(new.runs);
                    old.cost = old.cost.saturating_add(new.cost);
                    old.entries = old.entries.saturating_add(new.entries);
                    old.edges = old.edges.saturating_add(new.edges);
                }
                None => self.jobs.push(new.clone()),
            }
        }
    }
}
