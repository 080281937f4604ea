//! Gives the search the fuel for steps that are slow by design, such as a login that hashes.

use statewalk_conversation::Conversation;
use statewalk_runner::{Effort, FUEL_COST, Failure, Outcome, RunOptions};

use super::Session;

/// So many conversations are looked at.
const MOST_TRIED: usize = 16;
/// A step that needs more hang budgets than this is too slow to search past.
const MOST_BUDGETS: u64 = 50;
/// The search gets this many times what the slow conversation needs.
const HEADROOM: u64 = 2;

impl Session {
    /// Raises the fuel of ordinary runs, if one of `conversations` needs more than the hang budget
    /// and does come to an end.
    pub fn allow_slow_steps<'a>(&mut self, conversations: impl Iterator<Item = &'a Conversation>) {
        let Some(start) = self.runner.snapshot(&[]) else { return };
        for Conversation { steps } in conversations.take(MOST_TRIED) {
            self.board.set_running(steps);
            let outcome = self.runner.run(&start, steps, RunOptions::default()).outcome;
            if outcome != Outcome::Failed(Failure::Hang) {
                continue;
            }
            self.runner.limit_fuel(Some(self.target.limits.fuel.saturating_mul(MOST_BUDGETS)));
            let patiently = RunOptions { effort: Effort::Patient, ..RunOptions::default() };
            let run = self.runner.run(&start, steps, patiently);
            let ends = matches!(run.outcome, Outcome::Completed | Outcome::Exited(_));
            let needed = run.cost / FUEL_COST;
            self.runner.limit_fuel(None);
            if !ends {
                // It is for the campaign to confirm, and the others may be as costly.
                return;
            }
            self.runner.allow_fuel(needed.saturating_mul(HEADROOM));
        }
    }
}
