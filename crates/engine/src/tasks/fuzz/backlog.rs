//! Holds the confirming and minimizing that a campaign has yet to do, and gives each a share of
//! its time. Cheap work is done at once. A hang or a flood of memory waits until it is affordable.

use std::rc::Rc;

use statewalk_conversation::Conversation;
use statewalk_symbols::Cause;

use super::share::Share;
use crate::findings::proof::Confirmed;

const MILLISECOND: u64 = 1_000_000;
/// A suspect of unknown cost is played once this much time has been saved up for confirming.
/// Every suspect may cost at least this much before it is stopped.
pub const COSTLY: u64 = 500 * MILLISECOND;
/// A lead that would cost more to minimize is left as it is at the end, and the search goes on.
const LAST_LEAD_COST: u64 = 2_000 * MILLISECOND;

/// A conversation that may be a finding.
pub struct Suspect {
    pub conversation: Conversation,
    /// What it seemed to fail with. None if it was stopped for its cost.
    pub cause: Option<Rc<Cause>>,
    /// The stage of the search that made it.
    pub stage: Option<usize>,
    /// The credit that it waits for.
    pub need: u64,
}

/// A piece of work that is due.
pub enum Work {
    /// Each play may cost this much, or anything.
    Confirm(Suspect, Option<u64>),
    Minimize(Box<Confirmed>),
}

/// How much of the backlog is due.
#[derive(Clone, Copy)]
pub enum Pace {
    /// What the shares allow, when the search has cost this much.
    Shared(u64),
    /// All of it, as the campaign is about to end.
    All,
    /// The minimizing alone.
    Minimizing,
}

pub struct Backlog {
    /// Cheapest first, as are the findings.
    suspects: Vec<Suspect>,
    unminimized: Vec<(u64, Box<Confirmed>)>,
    /// More suspects than this are dropped, dearest first. Their causes will come up again.
    capacity: usize,
    pub confirming: Share,
    pub minimizing: Share,
}

impl Backlog {
    /// Confirming and minimizing each get `percent` of what the search has cost.
    pub fn new(percent: u64, capacity: usize) -> Self {
        let share = || Share::new(percent, 10 * percent * MILLISECOND);
        let (suspects, unminimized) = Default::default();
        Self { suspects, unminimized, capacity, confirming: share(), minimizing: share() }
    }

    /// The conversations that are yet to be confirmed.
    pub fn suspects(&self) -> &[Suspect] {
        &self.suspects
    }

    pub fn add_suspect(&mut self, suspect: Suspect) {
        let place = self.suspects.partition_point(|other| other.need <= suspect.need);
        self.suspects.insert(place, suspect);
        self.suspects.truncate(self.capacity);
    }

    /// `need` is about what minimizing it will cost.
    pub fn add_finding(&mut self, found: Confirmed, need: u64) {
        let place = self.unminimized.partition_point(|(other, _)| *other <= need);
        self.unminimized.insert(place, (need, Box::new(found)));
    }

    /// Takes the next work that is due.
    pub fn take(&mut self, pace: Pace) -> Option<Work> {
        let (confirming, minimizing) = match pace {
            Pace::Shared(cost) => (self.confirming.credit(cost), self.minimizing.credit(cost)),
            Pace::All => (Some(u64::MAX), Some(u64::MAX)),
            Pace::Minimizing => (None, Some(u64::MAX)),
        };
        if self.suspects.first().is_some_and(|first| Some(first.need) <= confirming) {
            let limit = confirming.filter(|&credit| credit < u64::MAX).map(|it| it.max(COSTLY));
            return Some(Work::Confirm(self.suspects.remove(0), limit));
        }
        let is_due = |(need, found): &(u64, Box<Confirmed>)| match pace {
            Pace::All if found.cause.is_lead => *need <= LAST_LEAD_COST,
            _ => Some(*need) <= minimizing,
        };
        let due = self.unminimized.iter().position(is_due)?;
        Some(Work::Minimize(self.unminimized.remove(due).1))
    }
}
