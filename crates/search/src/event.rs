//! What a search tells its caller.

use statewalk_conversation::{Conversation, Step};
use statewalk_model::Failure;

/// What came of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The corpus has a new entry. Entries never move or change.
    Added {
        /// Its place in [`Search::corpus`](crate::Search::corpus).
        index: usize,
    },
    /// The player's last run failed. If the cause turns out to be known, call
    /// [`Search::mark_known`](crate::Search::mark_known).
    Failed {
        /// Every step from a fresh start, up to the one that failed.
        conversation: Conversation,
        /// How it failed.
        failure: Failure,
    },
    /// A run has cost more than the search can afford yet, so it may be a failure. If it is not,
    /// give it to [`Search::add_seed`](crate::Search::add_seed).
    Costly {
        /// Every step from a fresh start, up to the one that was cut.
        conversation: Conversation,
    },
}

/// The conversation that is about to be played: `prefix`, then `steps`.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    /// Changes whenever `prefix` does, so a copy of the prefix can be kept until then. Never 0.
    pub prefix_id: u64,
    /// The steps that led to the snapshot.
    pub prefix: &'a [Step],
    /// The steps to play from it.
    pub steps: &'a [Step],
}

impl Attempt<'_> {
    /// A copy of the whole conversation.
    pub fn to_conversation(&self) -> Conversation {
        Conversation { steps: [self.prefix, self.steps].concat() }
    }
}

/// The totals of a search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The runs that were played.
    pub runs: u64,
    /// The messages that they delivered.
    pub messages: u64,
    /// The edges that the corpus reaches.
    pub edges: usize,
    /// The edges that the first seeds reach by themselves.
    pub seed_edges: usize,
    /// The seeds that are yet to be played.
    pub pending_seeds: usize,
    /// The entries of the corpus.
    pub corpus: usize,
    /// The runs that failed, with known causes too.
    pub failed: u64,
    /// The sum of [`Run::cost`](statewalk_model::Run::cost).
    pub cost: u64,
}
