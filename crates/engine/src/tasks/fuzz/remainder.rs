//! Plays the bulk of a baseline's corpus a little at a time, so that the search need not wait for it.

use statewalk_conversation::Conversation;
use statewalk_runner::Snapshot;
use statewalk_search::Search;

/// How many are played between two batches, which then cost about three times as much.
const AT_ONCE: usize = 32;
/// The same for a directed search. They add no edge, and its time is for the code in focus.
const AT_ONCE_DIRECTED: usize = 2;

pub struct Remainder<I> {
    entries: I,
    at_once: usize,
}

impl<I: Iterator<Item = Conversation>> Remainder<I> {
    pub fn new(entries: I, is_directed: bool) -> Self {
        Self { entries, at_once: if is_directed { AT_ONCE_DIRECTED } else { AT_ONCE } }
    }

    /// Called when no conversation waits to be played.
    pub fn feed(&mut self, search: &mut Search<Snapshot>) {
        // Those that wait are played before the next batch, so one must have begun.
        if search.stage().is_some() {
            self.entries.by_ref().take(self.at_once).for_each(|entry| search.add_seed(entry));
        }
    }
}
