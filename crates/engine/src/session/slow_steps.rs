//! Gives the search the fuel for steps that are slow by design, such as a login that hashes.

use statewalk_conversation::Conversation;
use statewalk_model::{Effort, FUEL_COST, Failure, Outcome, RunOptions};

use super::Session;

/// So many conversations are looked at.
const MOST_TRIED: usize = 16;
/// A step that needs more hang budgets than this is too slow to search past.
const MOST_BUDGETS: u64 = 50;
/// The search gets this many times what the slow conversation needs.
const HEADROOM: u64 = 2;

impl Session {
    /// Raises the fuel of ordinary runs, if `conversations` need most of the hang budget, or the
    /// first that needs more does come to an end.
    pub fn allow_slow_steps<'a>(&mut self, conversations: impl Iterator<Item = &'a Conversation>) {
        let Some(start) = self.runner.snapshot(&[]) else { return };
        for Conversation { steps } in conversations.take(MOST_TRIED) {
            self.board.set_running(steps);
            let run = self.runner.run(&start, steps, RunOptions::default());
            let (outcome, needed) = (run.outcome, run.cost / FUEL_COST);
            if outcome != Outcome::Failed(Failure::Hang) {
                // Where the CPU timer measures it, a step near the budget is past it now and then.
                if outcome == Outcome::Completed {
                    self.runner.allow_fuel(needed.saturating_mul(HEADROOM));
                }
                continue;
            }
            self.runner.limit_fuel(Some(self.target.limits.fuel.saturating_mul(MOST_BUDGETS)));
            let patiently = RunOptions { effort: Effort::Patient, ..RunOptions::default() };
            let run = self.runner.run(&start, steps, patiently);
            let ends = matches!(run.outcome, Outcome::Completed | Outcome::Exited(_));
            let needed = run.cost / FUEL_COST;
            self.runner.limit_fuel(None);
            if ends {
                self.runner.allow_fuel(needed.saturating_mul(HEADROOM));
            }
            // The others are most likely slow in the same way, and each play is costly.
            return;
        }
    }
}
