//! Finds out where the block was freed that a run has used, as that decides which bug it is.
//!
//! The search records no stacks of frees, which would slow every run. One use may follow several
//! frees, so a use that is known is played again now and then.

use std::collections::HashMap;
use std::rc::Rc;

use statewalk_conversation::Step;
use statewalk_model::RunOptions;
use statewalk_symbols::Cause;

use super::share::Share;
use super::stack_check::SWITCH_COST;
use crate::session::Session;

const SHARE: Share = Share::new(3, 50_000_000);

pub struct FreeLookup {
    /// By the stack of each use: how often it has been seen, and its cause when it was last played.
    uses: HashMap<String, (u64, Rc<Cause>)>,
    share: Share,
}

impl Default for FreeLookup {
    fn default() -> Self {
        Self { uses: HashMap::new(), share: SHARE }
    }
}

impl FreeLookup {
    /// The cause of `steps`, which the search has seen fail with `cause`.
    pub fn complete(
        &mut self,
        session: &mut Session,
        steps: &[Step],
        cause: Rc<Cause>,
    ) -> Rc<Cause> {
        if !cause.lacks_free() {
            return cause;
        }
        let (sightings, last) = self.uses.entry(cause.stack.clone()).or_insert((0, cause.clone()));
        *sightings += 1;
        let before = session.runner.spent();
        if sightings.is_power_of_two() || self.share.credit(before).is_some() {
            let is_played = session.run_detailed(steps, RunOptions::default()).is_ok();
            let evidence = is_played.then(|| session.evidence()).flatten();
            // Recording allocations moves addresses, which can hide the error.
            *last = evidence.map_or(cause, |evidence| session.cause(&evidence));
            self.share.charge(SWITCH_COST + session.runner.spent() - before);
        }
        last.clone()
    }
}
