//! Finds the variables that a campaign's corpus needs, which are the only ones that it records.

use std::collections::BTreeSet;

use statewalk_conversation::Step;
use statewalk_model::Target;
use statewalk_search::Entry;

use super::protocol::{Event, send};
use super::share::Share;
use crate::session::Session;
use crate::session::surroundings::Variable;

const SHARE: Share = Share::new(1, 0);
/// The most entries that are played in one check. The oldest go first.
const BATCH: usize = 128;
/// What those may cost together, in nanoseconds.
const BATCH_COST: u64 = 100_000_000;

pub struct VariableCheck {
    /// The entries with new edges that are yet to be played.
    waiting: Vec<Vec<Step>>,
    needed: Vec<Variable>,
    share: Share,
    has_ended: bool,
}

impl VariableCheck {
    pub fn new() -> Self {
        Self { waiting: Vec::new(), needed: Vec::new(), share: SHARE, has_ended: false }
    }

    pub fn add(&mut self, session: &Session, entry: &Entry) {
        if entry.is_discovery && !entry.is_slow() {
            self.waiting.push(session.secrets.hide_steps(&entry.conversation.steps));
        }
    }

    /// Checks a batch if its share allows when the search has cost `searched`, and a last one when
    /// the campaign `is_ending`.
    pub fn run_if_due(&mut self, session: &mut Session, (searched, is_ending): (u64, bool)) {
        let is_last = is_ending && !std::mem::replace(&mut self.has_ended, true);
        if self.waiting.is_empty() || !is_last && self.share.credit(searched).is_none() {
            return;
        }
        let before = session.runner.spent();
        let mut batch: Vec<_> = self.waiting.drain(..self.waiting.len().min(BATCH)).collect();
        if let Some(mut usual) = behaviour(session, &batch) {
            let mut total = 0;
            let affordable = usual.iter().take_while(|it| {
                total += it.0;
                total - it.0 < BATCH_COST
            });
            let count = affordable.count();
            self.waiting.splice(..0, batch.drain(count..));
            usual.truncate(count);
            self.add_needed(session, &batch, &usual);
        }
        self.share.charge(session.runner.spent() - before);
    }

    /// Plays the whole `batch` with the variables that are known to be needed. The search among the
    /// others takes dozens of starts, and so plays only the first conversation that has differed.
    fn add_needed(
        &mut self,
        session: &mut Session,
        mut batch: &[Vec<Step>],
        mut usual: &[(u64, Behaviour)],
    ) {
        while !batch.is_empty() {
            let known = Target { environment: self.needed.clone(), ..session.target.clone() };
            let first = session.as_target(known, |session| first_difference(session, batch, usual));
            let Some(at) = first else { return };
            let is_usual = |session: &mut Session| {
                first_difference(session, &batch[at..=at], &usual[at..=at]).is_none()
            };
            let more = session.needed_variables(&self.needed, is_usual);
            if more.is_empty() {
                return;
            }
            self.needed.extend(more);
            send(Event::Recorded(session.record_with(&self.needed).into()));
            (batch, usual) = (&batch[at + 1..], &usual[at + 1..]);
        }
    }
}

/// The first conversation that does not behave as `usual`.
fn first_difference(
    session: &mut Session,
    stored: &[Vec<Step>],
    usual: &[(u64, Behaviour)],
) -> Option<usize> {
    let Some(now) = behaviour(session, stored).filter(|_| session.runner.has_usual_role()) else {
        return Some(0);
    };
    now.iter().zip(usual).position(|(now, usual)| now.1 != usual.1)
}

/// The edges and the replies of a run.
type Behaviour = (BTreeSet<u32>, Vec<u8>);

/// The cost and the behaviour of each conversation. None if the target does not start.
fn behaviour(session: &mut Session, stored: &[Vec<Step>]) -> Option<Vec<(u64, Behaviour)>> {
    let Session { runner, secrets, board, .. } = session;
    board.set_running(&[]);
    let conversations: Vec<_> = stored.iter().map(|steps| secrets.reveal_steps(steps)).collect();
    let mut all = Vec::new();
    // The blocks of an interpreter's allocator and hash tables change with any variable.
    let is_stock = runner.covered_modules().next().is_some();
    let played = runner.run_each_fresh(&conversations, |run| {
        let edges = run.hits.iter().filter(|_| !is_stock).map(|hit| hit.edge).collect();
        all.push((run.cost, (edges, secrets.hide(&run.replies))));
    });
    played.ok().map(|()| all)
}
