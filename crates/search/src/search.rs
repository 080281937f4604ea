//! The search's interface.
#![allow(unused_variables)]

use statewalk_conversation::Conversation;
use statewalk_runner::Runner;

use crate::{Attempt, Config, Event, Player, Stats};

/// A conversation in the corpus.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Its steps.
    pub conversation: Conversation,
    /// How many of its steps led to the snapshot from which it was found. 0 for a seed.
    pub mutated_at: usize,
    /// Whether it was given to the search rather than found by it.
    pub is_seed: bool,
}

/// A search for conversations that reach new code or fail.
pub struct Search<P: Player = Runner>(Option<P::Snapshot>);

impl<P: Player> Search<P> {
    /// A search that first plays `seeds`. There need be no seeds and no tokens.
    pub fn new(config: Config, seeds: Vec<Conversation>, dictionary: Vec<Vec<u8>>) -> Self {
        config.uses(crate::Technique::Messages);
        Self(None)
    }

    /// Queues a conversation from elsewhere. It is kept if it reaches something new.
    pub fn add_seed(&mut self, seed: Conversation) {
        unimplemented!()
    }

    /// Plays exactly one run.
    pub fn step(&mut self, player: &mut P) -> Option<Event> {
        self.step_with(player, |_| {})
    }

    /// Like [`step`](Self::step), and calls `before` ahead of anything that the target is sent.
    pub fn step_with(&mut self, player: &mut P, before: impl FnMut(Attempt<'_>)) -> Option<Event> {
        self.0 = None;
        unimplemented!()
    }

    /// Says that the cause of the last [`Event::Failed`] is known, so that it is not chased.
    pub fn mark_known(&mut self) {
        unimplemented!()
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        unimplemented!()
    }

    /// The entries, oldest first.
    pub fn corpus(&self) -> &[Entry] {
        unimplemented!()
    }
}
