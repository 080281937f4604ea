//! What a user can choose about a search.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{StageOptions, StateOptions};

/// The choices. With the same ones, seeds and target, a search repeats run for run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    /// Seeds every random choice.
    pub seed: u64,
    /// The techniques to leave out.
    pub without: BTreeSet<Technique>,
    /// The shape and the bounds of the state tree.
    pub states: StateOptions,
    /// Which flights to mutate.
    pub stages: StageOptions,
}

impl Config {
    pub(crate) fn uses(&self, technique: Technique) -> bool {
        use Technique::*;
        let group = match technique {
            StateEntries | StateEnergy | KeyBytes => States,
            Transplants | Clients | Disconnects | Segments | Waits | Stalls | ThreadOrders => {
                Messages
            }
            _ => technique,
        };
        !self.without.contains(&technique) && !self.without.contains(&group)
    }
}

/// A part of the search that can be left out, to measure what it is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Technique {
    /// Writing what the target compared into messages, and learning tokens from it.
    Comparisons,
    /// Writing tokens, given or learnt, into messages.
    Dictionary,
    /// Every change of the steps: their order, transplants and circumstances.
    Messages,
    /// Shortening new entries.
    Trimming,
    /// All three uses of state that follow. States are counted even so.
    States,
    /// Keeping a conversation because it reaches a new state.
    StateEntries,
    /// Giving more runs to conversations with rare paths through the state tree.
    StateEnergy,
    /// Mutating first the bytes that led to a new state.
    KeyBytes,
    /// Choosing the flight to mutate by its yield. Without it, spots are drawn from all at random.
    Stages,
    /// Finding lengths, mutating one field and keeping the lengths around it right.
    Fields,
    /// Giving a mutant the checksum that the target computes for it.
    Checksums,
    /// Words from the target's files and replies, and mutating text as tokens and numbers.
    Words,
    /// Repeating values that the target has issued, and keeping them right.
    References,
    /// Trying the messages of one conversation in the states of others.
    Transplants,
    /// A second and a third client.
    Clients,
    /// Closing, half-closing and reconnecting.
    Disconnects,
    /// Splitting a message across reads, and joining it to others.
    Segments,
    /// Letting time pass.
    Waits,
    /// A client that stops reading.
    Stalls,
    /// Other orders of threads.
    ThreadOrders,
    /// System calls that fail. They are used only on request.
    FailingCalls,
    /// Sharing time among the ways to mutate by what each has yielded.
    MutatorYield,
    /// Snapshots below the first. Leaving it out is up to the player.
    Snapshots,
    /// Rewinding in place, rather than forking for each run. That is up to the player too.
    Rewinding,
}

impl Technique {
    /// Every technique.
    pub const ALL: &[Self] = &[
        Self::Comparisons,
        Self::Dictionary,
        Self::Messages,
        Self::Trimming,
        Self::States,
        Self::StateEntries,
        Self::StateEnergy,
        Self::KeyBytes,
        Self::Stages,
        Self::Fields,
        Self::Checksums,
        Self::Words,
        Self::References,
        Self::Transplants,
        Self::Clients,
        Self::Disconnects,
        Self::Segments,
        Self::Waits,
        Self::Stalls,
        Self::ThreadOrders,
        Self::FailingCalls,
        Self::MutatorYield,
        Self::Snapshots,
        Self::Rewinding,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Comparisons => "comparisons",
            Self::Dictionary => "dictionary",
            Self::Messages => "messages",
            Self::Trimming => "trimming",
            Self::States => "states",
            Self::StateEntries => "state-entries",
            Self::StateEnergy => "state-energy",
            Self::KeyBytes => "key-bytes",
            Self::Stages => "stages",
            Self::Fields => "fields",
            Self::Checksums => "checksums",
            Self::Words => "words",
            Self::References => "references",
            Self::Transplants => "transplants",
            Self::Clients => "clients",
            Self::Disconnects => "disconnects",
            Self::Segments => "segments",
            Self::Waits => "waits",
            Self::Stalls => "stalls",
            Self::ThreadOrders => "thread-orders",
            Self::FailingCalls => "failing-calls",
            Self::MutatorYield => "mutator-yield",
            Self::Snapshots => "snapshots",
            Self::Rewinding => "rewinding",
        }
    }
}

impl fmt::Display for Technique {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// A name that no [`Technique`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no technique; choose among {names}", names = names())]
pub struct UnknownTechnique(String);

fn names() -> String {
    Technique::ALL.iter().map(|technique| technique.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Technique {
    type Err = UnknownTechnique;

    fn from_str(name: &str) -> Result<Self, UnknownTechnique> {
        let found = Self::ALL.iter().find(|known| known.name().eq_ignore_ascii_case(name.trim()));
        found.copied().ok_or_else(|| UnknownTechnique(name.to_owned()))
    }
}
