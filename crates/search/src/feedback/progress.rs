//! How far a conversation has come, and the furthest that any has.

use statewalk_model::Run;

use super::is_exchange;
use crate::config::Progress;
use crate::tuning::RESPONSE_GROWTH_DIVISOR;

pub struct BestProgress {
    pub measure: Progress,
    pub best: u64,
}

impl BestProgress {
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
        let is_response = self.measure == Progress::Response;
        let margin = if is_response { self.best / RESPONSE_GROWTH_DIVISOR } else { 0 };
        (value > self.best + margin).then_some(value)
    }
}
