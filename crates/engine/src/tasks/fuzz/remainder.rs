//! Plays the bulk of a baseline's corpus a little at a time, so that the search need not wait for it.

use statewalk_conversation::Conversation;
use statewalk_runner::Snapshot;
use statewalk_search::Search;

/// So many are played between two batches, which then cost about three times as much.
const AT_ONCE: usize = 32;

pub struct Remainder<I>(pub I);

impl<I: Iterator<Item = Conversation>> Remainder<I> {
    /// Called when no conversation waits to be played.
    pub fn feed(&mut self, search: &mut Search<Snapshot>) {
        // Those that wait are played before the next batch, so one must have begun.
        if search.stage().is_some() {
            self.0.by_ref().take(AT_ONCE).for_each(|entry| search.add_seed(entry));
        }
    }
}
