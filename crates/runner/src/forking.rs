//! Plays a run in a forked copy of the process, as yFuzz does. It is here to be compared with.

use statewalk_conversation::Step;
use statewalk_machine::Forked;
use statewalk_model::{Outcome, Run, RunOptions, StepRecord};

use crate::session::Session;

impl Session {
    /// Says whether the run has come back. One that fails, or finds a new module or variable, must
    /// be played here as well, since more than its record is needed then.
    pub fn play_in_child(&mut self, steps: &[Step], options: RunOptions) -> bool {
        let known =
            |it: &Self| (it.outside.coverage.edge_count(), it.outside.states.variables().len());
        match self.machine.fork() {
            Ok(Forked::Parent(answer)) => {
                postcard::from_bytes(&answer).map(|run| self.run = run).is_ok()
            }
            Ok(Forked::Child(child)) => {
                let before = known(self);
                self.play(steps, options);
                if known(self) == before && can_be_sent(&self.run) {
                    child.answer(&postcard::to_allocvec(&self.run).unwrap_or_default());
                }
                false
            }
            Err(_) => false,
        }
    }
}

/// A step's flight and failed call are not serialized.
fn can_be_sent(run: &Run) -> bool {
    let is_plain = |step: &StepRecord| step.flight.is_none() && step.failed_call.is_none();
    !matches!(run.outcome, Outcome::Failed(_)) && run.steps.iter().all(is_plain)
}
