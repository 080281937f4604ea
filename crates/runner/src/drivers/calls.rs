//! Drives a harness, which waits in a call for its next message and has no socket.

use statewalk_model::StepRecord;

use crate::Action;
use crate::play::Horizon;
use crate::session::{Session, StepResult};

impl Session {
    /// Ends the call that waits with a buffer, and runs the target until the next.
    pub fn release(&mut self, bytes: &[u8], record: &mut StepRecord) -> StepResult {
        if self.world.kernel.held().is_none() {
            record.skipped = true;
            return Ok(());
        }
        self.run.messages += 1;
        self.log_action(|_| Action::Release(bytes.into()));
        self.world.kernel.release_flight(&mut self.machine, &mut self.outside, bytes);
        let start = self.world.kernel.now();
        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf())?;
        self.rule_out_deafness(start)
    }
}
