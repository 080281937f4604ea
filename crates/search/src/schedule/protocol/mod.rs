//! What the corpus has shown of the protocol: its kinds of message, the states in which a connection
//! waits for the next one, and which message changes which variable.

mod moves;
mod table;

use std::hash::BuildHasher;

pub use moves::Moves;
use rustc_hash::{FxBuildHasher, FxHashMap};
use statewalk_conversation::{Connection, Step};
pub use table::Table;

use crate::corpus::{Corpus, Entry};
use crate::draft::{Route, Service};
use crate::feedback::states::StateSpace;
use crate::schedule::Queue;
use crate::tuning::{KIND_EDGE_DOUBLINGS, MAX_MESSAGE};

/// The last value of each followed variable, by its owner and its index.
pub type Values = FxHashMap<(Connection, u32), i64>;

/// The variables of one connection with their values, in no order.
fn own(values: &Values, connection: Connection) -> impl Iterator<Item = (u32, i64)> {
    let own = values.iter().filter(move |((owner, _), _)| *owner == connection);
    own.map(|(&(_, variable), &value)| (variable, value))
}

/// A digest of one connection's values, in which each sets a bit.
#[derive(Clone, Copy, Default)]
pub struct Situation(u128);

impl Situation {
    pub fn of(values: &Values, connection: Connection) -> Self {
        let bits = own(values, connection).map(|pair| 1 << (FxBuildHasher.hash_one(pair) % 127));
        Self(bits.fold(0, |all, bit| all | bit))
    }

    /// About how many of its values `other` lacks.
    pub fn missing_in(self, other: Self) -> u32 {
        (self.0 & !other.0).count_ones()
    }
}

/// A message of the corpus.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    entry: usize,
    step: usize,
    pub service: Service,
}

impl Sample {
    fn at(corpus: &Corpus, entry: usize, step: usize) -> Option<Self> {
        let (before, [own, ..]) = corpus.steps(entry).split_at(step) else { return None };
        matches!(own, Step::Send { bytes, .. } if bytes.len() <= MAX_MESSAGE).then(|| Self {
            entry,
            step,
            service: Service::of(Route::of(own), before),
        })
    }

    pub fn step(self, corpus: &Corpus) -> &Step {
        &corpus.steps(self.entry)[self.step]
    }

    pub fn cost(self, corpus: &Corpus) -> u64 {
        corpus.entries[self.entry].metrics[self.step].cost
    }

    /// Whether the target hung up on it.
    pub fn closes(self, corpus: &Corpus) -> bool {
        corpus.entries[self.entry].metrics[self.step].closed
    }
}

#[derive(Default)]
pub struct Protocol {
    /// One message for each kind: it reached several new edges, or was the first to change a
    /// variable in some way. The list only grows.
    pub kinds: Vec<Sample>,
    pub moves: Moves,
    pub table: Table,
    /// How many entries and how much of [`Queue::answered`] have been learnt from, and how often the
    /// followed variables had changed by then.
    entries: usize,
    answered: usize,
    rebuilds: u64,
}

impl Protocol {
    /// Between batches: learns from the new entries, or from all if other variables are followed now.
    pub fn learn(&mut self, corpus: &Corpus, queue: &Queue, states: &StateSpace) {
        if std::mem::replace(&mut self.rebuilds, states.rebuilds) != states.rebuilds {
            (self.entries, self.moves) = Default::default();
            self.table.forget_states();
        }
        for same in queue.answered[self.answered..].chunk_by(|a, b| a == b) {
            let point = &queue.points[same[0]];
            let sample = Sample::at(corpus, point.entry, point.step);
            self.kinds.extend(sample.filter(|_| same.len() >= KIND_EDGE_DOUBLINGS));
        }
        self.answered = queue.answered.len();
        for (index, entry) in corpus.entries.iter().enumerate().skip(self.entries) {
            if !entry.is_live() && !entry.is_slow() {
                self.learn_entry(index, corpus, states);
            }
        }
        self.entries = corpus.entries.len();
    }

    fn learn_entry(&mut self, index: usize, corpus: &Corpus, states: &StateSpace) {
        let entry = &corpus.entries[index];
        let mut values = values_after(entry, entry.mutated_at, states);
        for (step, changes) in entry.changes().enumerate().skip(entry.mutated_at) {
            let changes: Vec<_> =
                changes.iter().filter(|it| states.is_followed(it.variable)).copied().collect();
            let sample = Sample::at(corpus, index, step);
            if let Some(sample) = sample {
                let is_kind = entry.is_discovery && self.kinds.iter().rev().any(|it| *it == sample);
                let situation = Situation::of(&values, Route::of(sample.step(corpus)).connection());
                let is_first = self.moves.offer(
                    (sample, situation),
                    is_kind || entry.is_seed && entry.is_discovery,
                    &changes,
                    &values,
                );
                self.kinds.extend((is_first && entry.is_discovery && !is_kind).then_some(sample));
            }
            values.extend(changes.iter().map(|it| ((it.owner, it.variable), it.value)));
            if let Some(sample) = sample.filter(|it| !it.closes(corpus) && !changes.is_empty()) {
                let connection = Route::of(sample.step(corpus)).connection();
                self.table.offer(sample, own(&values, connection));
            }
        }
    }
}

/// The values that the first `steps` of `entry` leave.
pub fn values_after(entry: &Entry, steps: usize, states: &StateSpace) -> Values {
    let changes = entry.changes().take(steps).flatten();
    let followed = changes.filter(|it| states.is_followed(it.variable));
    followed.map(|it| ((it.owner, it.variable), it.value)).collect()
}
