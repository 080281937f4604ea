//! The conversations that are kept, and the cheapest way to each edge.

use std::collections::BTreeMap;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::Hit;

use crate::draft::size_of_messages;
use crate::feedback::Seen;
use crate::mutate::Replacements;
use crate::played::{Measure, Played, Reach};
use crate::states::{Changes, KeyBytes, Movers, Novelty, Offspring, StateSpace};
use crate::tuning::{BYTE_COST, PREFIX_COST_DIVISOR};
use crate::{Config, Technique};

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
    pub is_pioneer: bool,
    /// One for each step.
    pub(crate) measures: Vec<Measure>,
    /// One list for each step.
    pub(crate) changes: Vec<Changes>,
    pub(crate) offspring: Offspring,
    /// The steps with each flight as the bytes that arrived. Empty if there are no flights.
    literals: Vec<Step>,
}

impl Entry {
    /// Whether one of its steps takes as long as thousands of runs, as a login that hashes does.
    pub fn is_slow(&self) -> bool {
        self.measures.iter().any(Measure::is_slow)
    }

    /// Whether it has flights.
    pub(crate) fn is_live(&self) -> bool {
        !self.literals.is_empty()
    }

    /// Its steps, in a form that means the same in another conversation.
    pub(crate) fn material(&self) -> &[Step] {
        if self.is_live() { &self.literals } else { &self.conversation.steps }
    }

    /// About what it takes, with the allocator's overhead. Changes before `mutated_at` are shared.
    fn bytes(&self) -> usize {
        const BLOCK: usize = 24;
        let steps = self.conversation.steps.iter().chain(&self.literals);
        let steps =
            steps.map(|step| size_of::<Step>() + BLOCK + step.message().map_or(0, <[u8]>::len));
        let changes = self.changes[self.mutated_at..].iter().map(|own| BLOCK + size_of_val(&**own));
        size_of::<Self>()
            + self.measures.len() * size_of::<(Measure, Changes)>()
            + steps.chain(changes).sum::<usize>()
    }

    /// The first `length` steps.
    fn prefix(&self, length: usize) -> Self {
        Self {
            conversation: Conversation { steps: self.conversation.steps[..length].to_vec() },
            mutated_at: length,
            measures: self.measures[..length].to_vec(),
            changes: self.changes[..length].to_vec(),
            literals: self.literals.get(..length).unwrap_or_default().to_vec(),
            ..Self::default()
        }
    }

    fn push(&mut self, Played { step, literal, measure, changes, .. }: Played) {
        let steps = &mut self.conversation.steps;
        if literal.is_some() || !self.literals.is_empty() {
            self.literals.extend_from_slice(&steps[self.literals.len()..]);
            self.literals.push(literal.unwrap_or_else(|| step.clone()));
        }
        steps.push(step);
        self.measures.push(measure);
        self.changes.push(changes);
    }

    /// The steps that gave the peer what it sends in the next one.
    fn feeds(&self) -> impl Iterator<Item = usize> {
        let since = self
            .measures
            .iter()
            .enumerate()
            .rev()
            .take_while(|(_, step)| step.reach != Reach::Target);
        since.filter(|(_, step)| step.reach == Reach::Feed).map(|(index, _)| index)
    }
}

/// A step at which an entry found something, or is the cheapest way to an edge.
#[derive(Default)]
pub struct Spot {
    pub entry: usize,
    pub step: usize,
    /// Whether it was the first to reach an edge or, if it is for state, a value or a transition.
    pub pioneer: bool,
    /// What it reached, if it is here only for state.
    pub novelty: Option<Novelty>,
    /// Its batches try what can come after the step.
    pub follow: bool,
    /// The bytes of its message that led to a new state.
    pub key: KeyBytes,
    /// How many steps later that edge showed.
    pub delay: usize,
    /// What it costs to search here, for comparing spots.
    weight: u64,
    /// The edges for which it is the cheapest.
    wins: usize,
    /// Its edges, kept only while it wins some.
    edges: Vec<u32>,
}

/// Why a conversation is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Merit {
    Seed,
    Coverage,
    State,
    /// It raised the measure of progress.
    Progress,
}

pub struct Corpus {
    pub entries: Vec<Entry>,
    pub spots: Vec<Spot>,
    /// The steps that start every entry and are never mutated.
    pub fixed: Vec<Step>,
    /// An entry with the most steps.
    pub longest: usize,
    /// About what the entries take.
    entry_bytes: usize,
    /// The bytes past which it keeps only what is the first of its kind.
    pub room: usize,
    pub is_full: bool,
    pub seen: Seen,
    pub states: StateSpace,
    pub movers: Movers,
    pub replacements: Replacements,
    /// Spots that reach every edge between them.
    pub favoured: Vec<usize>,
    pub favoured_entries: usize,
    /// The spots that had something new in coverage. Those for state only repeat their steps.
    pub varied: Vec<usize>,
    /// The spots whose message got an answer, each once for every doubling of its new edges.
    pub worked: Vec<usize>,
    /// How often the favoured spots have been chosen.
    pub refreshes: u64,
    /// The spot with the best score of each annotation.
    pub champions: BTreeMap<u32, usize>,
    /// The median over the favoured spots.
    pub typical: Measure,
    /// The spot for each edge.
    cheapest: Vec<Option<u32>>,
    stale: bool,
    has_state_spots: bool,
    has_keys: bool,
}

impl Corpus {
    pub fn new(config: &Config) -> Self {
        Self {
            entries: Vec::new(),
            spots: Vec::new(),
            fixed: Vec::new(),
            longest: 0,
            entry_bytes: 0,
            room: usize::MAX,
            is_full: false,
            seen: Seen::default(),
            states: StateSpace::new(config.states),
            movers: Movers::default(),
            replacements: Replacements::default(),
            favoured: Vec::new(),
            favoured_entries: 0,
            varied: Vec::new(),
            worked: Vec::new(),
            refreshes: 0,
            champions: BTreeMap::new(),
            typical: Measure::default(),
            cheapest: Vec::new(),
            stale: false,
            has_state_spots: config.uses(Technique::StateEntries),
            has_keys: config.uses(Technique::KeyBytes),
        }
    }

    /// Keeps the first `mutated_at` steps of `parent`, which led to the snapshot, and then `played`.
    pub fn add(
        &mut self,
        parent: Option<usize>,
        mutated_at: usize,
        played: Vec<Played>,
        merit: Merit,
    ) {
        let mut new =
            parent.map_or_else(Entry::default, |parent| self.entries[parent].prefix(mutated_at));
        new.is_seed = merit == Merit::Seed;
        let entry = self.entries.len();
        let covers = played.iter().any(|step| self.seen.any_new(&step.hits));
        let delay = played.iter().position(|step| self.seen.any_new_edge(&step.hits));
        let reaches_edge = delay.is_some();
        let cause =
            played.iter().position(|step| step.step.message().is_some() || step.step.is_live());
        if let Some((delay, cause)) =
            delay.zip(cause).filter(|(delay, cause)| parent.is_some() && cause < delay)
        {
            // The cause lies in the mutated step, as when a server buffers or stores what it gets.
            let (step, delay) = (mutated_at + cause, delay - cause);
            self.spots.push(Spot { entry, step, pioneer: true, delay, ..Spot::default() });
        }
        let old =
            parent.and_then(|parent| self.entries[parent].material().get(mutated_at)?.message());
        let mutated = old.zip(played.first().and_then(Played::message));
        if let Some((old, new)) = mutated.filter(|_| delay.is_some()) {
            self.replacements.learn(old, new);
        }
        let mut key = mutated
            .filter(|_| self.has_keys)
            .map(|(old, new)| KeyBytes::between(old, new))
            .unwrap_or_default();
        let mut greatest = None;
        let last = mutated_at + played.len().saturating_sub(1);
        self.states.begin_entry();
        for step in played {
            let (index, spots) = (new.measures.len(), self.spots.len());
            if matches!(merit, Merit::Seed | Merit::Coverage) {
                self.offer(&new, &step);
            }
            let (novelty, improved) = self.states.keep(&step.changes, &step.hits);
            let key = std::mem::take(&mut key);
            if novelty.is_some() {
                let pioneer = novelty == Some(Novelty::First);
                let wanted = self.has_state_spots && (pioneer || !covers && index == last);
                let at = new.feeds().next().unwrap_or(index);
                let spot = || Spot { entry, step: at, pioneer, novelty, ..Spot::default() };
                if wanted && self.spots.len() == spots {
                    self.spots.push(spot());
                }
                if let Some(spot) = self.spots.get_mut(spots).filter(|spot| spot.step == mutated_at)
                {
                    spot.key = key;
                }
                if wanted && pioneer {
                    self.champions.extend(improved.into_iter().map(|variable| (variable, spots)));
                    self.spots.push(Spot { follow: true, ..spot() });
                }
            }
            self.movers.offer((entry, index), &step.changes);
            greatest = greatest.max(novelty);
            new.push(step);
        }
        if let Some(novelty) = greatest.filter(|_| !covers && merit != Merit::Progress) {
            self.states.charge(novelty, size_of_messages(new.material()));
        }
        if self.entries.get(self.longest).is_none_or(|old| old.measures.len() < new.measures.len())
        {
            self.longest = entry;
        }
        self.entry_bytes += new.bytes();
        // A copy has no spare capacity.
        self.entries.push(Entry {
            is_seed: new.is_seed,
            is_pioneer: reaches_edge || greatest == Some(Novelty::First),
            mutated_at,
            ..new.prefix(new.measures.len())
        });
    }

    /// Has a step of the newest entry be the pioneer that `spot` was.
    pub fn supersede(&mut self, spot: usize, step: usize) {
        self.spots[spot].pioneer = false;
        self.spots.push(Spot {
            entry: self.entries.len() - 1,
            step,
            pioneer: true,
            ..Spot::default()
        });
        let new = self.spots.len() - 1;
        self.worked.iter_mut().filter(|old| **old == spot).for_each(|old| *old = new);
    }

    /// Makes a spot for the step that comes next in the `new` entry, if that earns one.
    fn offer(&mut self, new: &Entry, played: &Played) {
        let (entry, index) = (self.entries.len(), new.measures.len());
        // The last fixed step keeps its spot, from which the search goes on.
        if index + 1 < self.fixed.len() {
            return self.seen.add(&played.hits);
        }
        // What the peer was fed has been encrypted or framed since, so that is the place to mutate.
        let feed = new.feeds().find(|&feed| feed == new.mutated_at).or(new.feeds().next());
        let step = feed.filter(|_| played.step == Step::FORWARD).unwrap_or(index);
        let before = new.measures.iter().fold(0u64, |sum, step| sum.saturating_add(step.cost));
        let size = played.message().map_or(0, <[u8]>::len) as u64;
        let edges = played.hits.iter().filter(|hit| !self.seen.has(hit.edge)).count();
        let pioneer = edges > 0;
        if pioneer && played.measure.exchanged && size > 0 {
            self.worked.extend(std::iter::repeat_n(self.spots.len(), edges.ilog2() as usize));
        }
        self.contend(
            step,
            played.measure.cost.saturating_add(before / PREFIX_COST_DIVISOR + size * BYTE_COST),
            &played.hits,
        );
        if pioneer && new.is_seed {
            let others = new.feeds().chain([index]).filter(|&other| other != step);
            self.spots.extend(others.map(|step| Spot { entry, step, pioneer, ..Spot::default() }));
        }
    }

    /// Makes a spot if `hits` has something new, or if it is the cheapest way to some edge.
    fn contend(&mut self, step: usize, weight: u64, hits: &[Hit]) {
        let index = self.spots.len() as u32;
        let mut wins = 0;
        for hit in hits {
            let edge = hit.edge as usize;
            if edge >= self.cheapest.len() {
                self.cheapest.resize(edge + 1, None);
            }
            match self.cheapest[edge].map(|holder| self.spots.get_mut(holder as usize)) {
                Some(Some(holder)) if weight < holder.weight => {
                    holder.wins -= 1;
                    if holder.wins == 0 {
                        holder.edges = Vec::new();
                    }
                }
                Some(_) => continue,
                None => {}
            }
            self.cheapest[edge] = Some(index);
            wins += 1;
        }
        if wins > 0 || self.seen.any_new(hits) {
            let edges = hits.iter().filter(|_| wins > 0).map(|hit| hit.edge).collect();
            let (entry, pioneer) = (self.entries.len(), self.seen.any_new_edge(hits));
            self.spots.push(Spot { entry, step, pioneer, weight, wins, edges, ..Spot::default() });
            self.varied.push(index as usize);
            self.seen.add(hits);
            self.stale |= wins > 0;
        }
    }

    /// Chooses the favoured spots anew, if the cheapest way to some edge has changed.
    pub fn refresh(&mut self) {
        if !std::mem::take(&mut self.stale) {
            return;
        }
        self.refreshes += 1;
        self.favoured.clear();
        let mut covered = vec![false; self.cheapest.len()];
        for (edge, holder) in self.cheapest.iter().enumerate() {
            if let Some(holder) = holder.filter(|_| !covered[edge]) {
                let spot = &self.spots[holder as usize];
                spot.edges.iter().for_each(|&edge| covered[edge as usize] = true);
                self.favoured.push(holder as usize);
            }
        }
        // Spots are in the order of their entries.
        self.favoured.sort_unstable();
        let same_entry = |a: &usize, b: &usize| self.spots[*a].entry == self.spots[*b].entry;
        self.favoured_entries = self.favoured.chunk_by(same_entry).count();
        self.typical.cost = self.median(|it| it.mutant_cost());
        self.typical.fuel = self.median(|it| if it.is_slow() { 0 } else { it.fuel });
    }

    /// Between batches, when the search is `age` runs old.
    pub fn refresh_states(&mut self, age: u64) {
        self.states.refresh(age, self.entries.iter().map(|entry| &entry.changes[..]));
    }

    pub fn check_room(&mut self) {
        if !self.is_full && self.bytes() >= self.room {
            self.is_full = true;
            self.states.stop_growing();
        }
    }

    fn median(&self, value: fn(Measure) -> u64) -> u64 {
        let mut values: Vec<_> = self.favoured.iter().map(|&at| value(self.measure(at))).collect();
        values.sort_unstable();
        values.get(values.len() / 2).copied().unwrap_or(0)
    }

    /// About what it all takes.
    pub fn bytes(&self) -> usize {
        self.entry_bytes + self.spots.capacity() * size_of::<Spot>() + self.states.bytes()
    }

    pub fn measure(&self, spot: usize) -> Measure {
        let Spot { entry, step, .. } = self.spots[spot];
        self.entries[entry].measures[step]
    }

    pub fn steps(&self, entry: usize) -> &[Step] {
        &self.entries[entry].conversation.steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(corpus: &mut Corpus, cost: u64, edges: &[u32]) {
        let hits = edges.iter().map(|&edge| Hit { edge, count: 1 }).collect();
        let measure = Measure { cost, ..Measure::default() };
        corpus.add(
            None,
            0,
            vec![Played {
                step: Step::send("x"),
                literal: None,
                measure,
                hits,
                changes: [].into(),
            }],
            Merit::Coverage,
        );
        corpus.refresh();
    }

    #[test]
    fn the_cheapest_cover_is_favoured() {
        let mut corpus = Corpus::new(&Config::default());
        add(&mut corpus, 900, &[0, 1]);
        add(&mut corpus, 500, &[0, 2]);
        assert_eq!(corpus.favoured, [0, 1]);
        add(&mut corpus, 100, &[1, 3]);
        assert_eq!(corpus.favoured, [1, 2]);
        assert_eq!((corpus.favoured_entries, corpus.seen.edges()), (2, 4));
    }
}
