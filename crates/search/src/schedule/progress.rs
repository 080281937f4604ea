//! How far a conversation has come, and the furthest that any has.

use serde::{Deserialize, Serialize};
use statewalk_model::Run;

use crate::played::is_exchange;

/// What a mutant must raise for the search to progress with it at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    /// The flights exchanged. In a recording, those are the steps that got an answer.
    #[default]
    Flights,
    /// The length of the path through the state tree.
    Depth,
    /// The size of the largest response.
    Response,
    /// What the target passes to `statewalk_progress`.
    Reported,
}

pub struct Record {
    measure: Progress,
    best: u64,
}

impl Record {
    pub fn new(measure: Progress) -> Self {
        Self { measure, best: 0 }
    }

    /// The measure of `run`, if it is a new record. `flights` came before the run, which ended
    /// at `depth` in the state tree.
    pub fn beaten_by(&self, run: &Run, flights: u64, depth: u64) -> Option<u64> {
        let steps = run.steps.iter();
        let value = match self.measure {
            Progress::Flights => flights + steps.filter(|step| is_exchange(step)).count() as u64,
            Progress::Depth => depth,
            Progress::Response => steps.map(|step| step.reply.len() as u64).max()?,
            Progress::Reported => steps.map(|step| step.progress).max()?,
        };
        // A response can grow a byte at a time for ever.
        let margin = if self.measure == Progress::Response { self.best / 8 } else { 0 };
        (value > self.best + margin).then_some(value)
    }

    pub fn raise(&mut self, value: u64) {
        self.best = self.best.max(value);
    }
}
