//! The conversations that are kept.

mod step;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{StateChange, Variant};
pub use step::{ExecutedStep, Metrics, Reach, as_edits};

use crate::draft::{Route, Service};
use crate::feedback::states::{Changes, Offspring};

/// A conversation in the corpus.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// Its steps.
    pub conversation: Conversation,
    /// How many of its steps led to the snapshot from which it was found. 0 for a seed.
    pub mutated_at: usize,
    /// Whether it was given to the search rather than found by it.
    pub is_seed: bool,
    /// Whether it was the first to reach an edge, or a value or a transition of some variable.
    pub is_discovery: bool,
    /// One for each step.
    pub(crate) metrics: Vec<Metrics>,
    /// One list for each step.
    pub(crate) changes: Vec<Changes>,
    pub(crate) offspring: Offspring,
    /// The steps with each flight as the bytes that arrived. Empty if there are no flights.
    literals: Vec<Step>,
}

impl Entry {
    /// Whether one of its steps takes as long as thousands of runs, as a login that hashes does.
    pub fn is_slow(&self) -> bool {
        self.metrics.iter().any(Metrics::is_slow)
    }

    /// What it costs to play it from the start.
    pub fn cost(&self) -> u64 {
        self.metrics.iter().map(|step| step.cost).sum()
    }

    /// The changes of state in each step.
    pub fn changes(&self) -> impl Iterator<Item = &[StateChange]> {
        self.changes.iter().map(|it| &**it)
    }

    /// Whether it has flights.
    pub(crate) fn is_live(&self) -> bool {
        !self.literals.is_empty()
    }

    /// Its steps, in a form that means the same in another conversation.
    pub(crate) fn literal_steps(&self) -> &[Step] {
        if self.is_live() { &self.literals } else { &self.conversation.steps }
    }

    /// About the memory that it takes. Its changes before `mutated_at` are its parent's.
    fn bytes(&self) -> usize {
        // What the allocator adds to each block.
        const BLOCK: usize = 24;
        let steps = self.conversation.steps.iter().chain(&self.literals);
        let steps =
            steps.map(|step| size_of::<Step>() + BLOCK + step.message().map_or(0, <[u8]>::len));
        let changes = self.changes[self.mutated_at..].iter().map(|own| BLOCK + size_of_val(&**own));
        size_of::<Self>()
            + self.metrics.len() * size_of::<(Metrics, Changes)>()
            + steps.chain(changes).sum::<usize>()
    }

    /// The first `length` steps.
    pub(crate) fn prefix(&self, length: usize) -> Self {
        Self {
            conversation: Conversation { steps: self.conversation.steps[..length].to_vec() },
            mutated_at: length,
            metrics: self.metrics[..length].to_vec(),
            changes: self.changes[..length].to_vec(),
            literals: self.literals.get(..length).unwrap_or_default().to_vec(),
            ..Self::default()
        }
    }

    pub(crate) fn push(&mut self, executed: ExecutedStep) {
        let ExecutedStep { step, literal, metrics, changes, .. } = executed;
        let steps = &mut self.conversation.steps;
        if literal.is_some() || !self.literals.is_empty() {
            self.literals.extend_from_slice(&steps[self.literals.len()..]);
            self.literals.push(literal.unwrap_or_else(|| step.clone()));
        }
        steps.push(step);
        self.metrics.push(metrics);
        self.changes.push(changes);
    }

    /// The last steps that gave the peer input, which it has yet to send on to the target.
    pub(crate) fn feeds(&self) -> impl Iterator<Item = usize> {
        let newest_first = self.metrics.iter().enumerate().rev();
        let since = newest_first.take_while(|(_, step)| step.reach != Reach::Target);
        since.filter(|(_, step)| step.reach == Reach::Feed).map(|(index, _)| index)
    }
}

/// What the search derives from its runs begins like one of so many of its latest finds.
const NEWEST: usize = 256;

#[derive(Default)]
pub struct Corpus {
    pub entries: Vec<Entry>,
    /// The steps that start every entry and are never mutated.
    pub fixed: Vec<Step>,
    /// An entry with the most steps.
    pub longest: usize,
    /// Whether some entry talks to another socket than the usual one, or answers for a backend.
    pub has_services: bool,
    /// About the memory that the entries take.
    pub bytes: usize,
}

impl Corpus {
    pub fn add(&mut self, new: &Entry) {
        if self.entries.get(self.longest).is_none_or(|old| old.metrics.len() < new.metrics.len()) {
            self.longest = self.entries.len();
        }
        let steps = &new.conversation.steps;
        let is_other =
            |at: usize| Service::of(Route::of(&steps[at]), &steps[at..=at]) != Service::USUAL;
        self.has_services = self.has_services || (0..steps.len()).any(is_other);
        self.bytes += new.bytes();
        // A copy has no spare capacity.
        self.entries.push(new.clone());
    }

    /// How many steps are never mutated in a conversation that begins with `start`: its variant,
    /// and the fixed steps.
    pub fn fixed_count(&self, start: &[Step]) -> usize {
        Variant::split(start).0.len() + self.fixed.len()
    }

    /// One of the newest entries that begins with the most of `steps`, and with how many.
    pub fn longest_start(&self, steps: &[Step]) -> Option<(usize, usize)> {
        let shared =
            |entry| self.steps(entry).iter().zip(steps).take_while(|(a, b)| a == b).count();
        let newest = self.entries.len().saturating_sub(NEWEST)..self.entries.len();
        newest.map(|entry| (entry, shared(entry))).max_by_key(|it| it.1).filter(|it| it.1 > 0)
    }

    pub fn steps(&self, entry: usize) -> &[Step] {
        &self.entries[entry].conversation.steps
    }
}
