//! The `fill` step. Small replies fall short only after many of them have piled up in the send
//! buffer, which takes more requests than a conversation has steps.

use statewalk_conversation::Step;
use statewalk_model::StepRecord;

use crate::session::{Session, StepResult};

/// The repetitions stop after this much effort in all. It lets a thousand ordinary requests through.
const MOST_FUEL: u64 = 30_000_000;

impl Session {
    /// Plays `step` again and again, for as long as that adds to what a stalled client has not read.
    pub fn fill(&mut self, step: &Step, record: &mut StepRecord) -> StepResult {
        let (began, mut backlog) = (self.outside.effort(), self.backlog());
        loop {
            let effort = self.outside.effort();
            self.act(step, record)?;
            let before = std::mem::replace(&mut backlog, self.backlog());
            if backlog <= before || record.closed || self.outside.effort() - began > MOST_FUEL {
                return Ok(());
            }
            // Each repetition has the fuel of a step, or many quick ones would look like a hang.
            self.renew_budget(1);
            self.budget.effort = self.budget.effort.saturating_add(self.outside.effort() - effort);
        }
    }

    fn backlog(&self) -> i64 {
        let clients = self.world.connections.iter().filter_map(|state| state.client());
        clients.map(|client| self.world.kernel.backlog(client)).sum()
    }
}
