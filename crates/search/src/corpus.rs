//! The conversations that are kept, and the cheapest way to each edge.

use std::collections::BTreeMap;

use statewalk_conversation::{Conversation, Step};
use statewalk_runner::{Hit, Run};

use crate::feedback::{Seen, changes, hits};
use crate::states::{Changes, KeyBytes, Movers, Novelty, Offspring, StateSpace};
use crate::tuning::{BYTE_COST, PREFIX_COST_DIVISOR};
use crate::{Config, Technique};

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
    /// One for each step.
    pub(crate) measures: Vec<Measure>,
    /// One list for each step.
    pub(crate) changes: Vec<Changes>,
    pub(crate) offspring: Offspring,
}

/// What a step took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    pub cost: u64,
    pub fuel: u64,
    /// A message after it would not be delivered.
    pub closed: bool,
}

/// A step that was played, with what it did.
pub struct Played {
    pub step: Step,
    pub measure: Measure,
    pub hits: Vec<Hit>,
    pub changes: Changes,
}

impl Played {
    /// The steps of `run` that did something. They share its cost by their fuel.
    pub fn all(steps: &[Step], run: &Run) -> Vec<Self> {
        let fuel: u128 = run.steps.iter().map(|record| u128::from(record.fuel) + 1).sum();
        let played = steps.iter().zip(&run.steps).filter(|(_, record)| !record.skipped);
        played
            .map(|(step, record)| {
                let cost = (u128::from(run.cost) * (u128::from(record.fuel) + 1) / fuel) as u64;
                let measure = Measure { cost, fuel: record.fuel, closed: record.closed };
                Self {
                    step: step.clone(),
                    measure,
                    hits: hits(run, record).to_vec(),
                    changes: changes(run, record).into(),
                }
            })
            .collect()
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
}

pub struct Corpus {
    pub entries: Vec<Entry>,
    pub spots: Vec<Spot>,
    pub seen: Seen,
    pub states: StateSpace,
    pub movers: Movers,
    /// Spots that reach every edge between them.
    pub favoured: Vec<usize>,
    pub favoured_entries: usize,
    /// The spots that had something new in coverage. Those for state only repeat their steps.
    pub varied: Vec<usize>,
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
            seen: Seen::default(),
            states: StateSpace::new(config.states),
            movers: Movers::default(),
            favoured: Vec::new(),
            favoured_entries: 0,
            varied: Vec::new(),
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
        let (mut steps, mut measures, mut all_changes) =
            parent.map_or_else(Default::default, |parent| {
                let Entry { conversation, measures, changes, .. } = &self.entries[parent];
                (
                    conversation.steps[..mutated_at].to_vec(),
                    measures[..mutated_at].to_vec(),
                    changes[..mutated_at].to_vec(),
                )
            });
        let entry = self.entries.len();
        let mut before = measures.iter().fold(0u64, |sum, step| sum.saturating_add(step.cost));
        let covers = played.iter().any(|step| self.seen.any_new(&step.hits));
        let delay = played.iter().position(|step| self.seen.any_new_edge(&step.hits));
        if let Some(delay @ 1..) = delay.filter(|_| parent.is_some()) {
            // The cause lies in the mutated step, as when a server buffers or stores what it gets.
            self.spots.push(Spot {
                entry,
                step: mutated_at,
                pioneer: true,
                delay,
                ..Spot::default()
            });
        }
        let mut key = self.key(parent, mutated_at, &played);
        let mut greatest = None;
        let last = mutated_at + played.len().saturating_sub(1);
        self.states.begin_entry();
        for Played { step, measure, hits, changes } in played {
            let (index, spots) = (steps.len(), self.spots.len());
            if merit != Merit::State {
                let size = step.message().map_or(0, <[u8]>::len) as u64;
                let weight =
                    measure.cost.saturating_add(before / PREFIX_COST_DIVISOR + size * BYTE_COST);
                self.offer(index, weight, &hits);
            }
            let (novelty, improved) = self.states.keep(&changes, &hits);
            let key = std::mem::take(&mut key);
            if novelty.is_some() {
                let pioneer = novelty == Some(Novelty::First);
                let wanted = self.has_state_spots && (pioneer || !covers && index == last);
                let spot = || Spot { entry, step: index, pioneer, novelty, ..Spot::default() };
                if wanted && self.spots.len() == spots {
                    self.spots.push(spot());
                }
                if let Some(spot) = self.spots.get_mut(spots) {
                    spot.key = key;
                }
                if wanted && pioneer {
                    self.champions.extend(improved.into_iter().map(|variable| (variable, spots)));
                    self.spots.push(Spot { follow: true, ..spot() });
                }
            }
            self.movers.offer((entry, index), &changes);
            greatest = greatest.max(novelty);
            before = before.saturating_add(measure.cost);
            steps.push(step);
            measures.push(measure);
            all_changes.push(changes);
        }
        if let Some(novelty) = greatest.filter(|_| !covers) {
            self.states
                .charge(novelty, steps.iter().filter_map(Step::message).map(<[u8]>::len).sum());
        }
        steps.shrink_to_fit();
        measures.shrink_to_fit();
        all_changes.shrink_to_fit();
        self.entries.push(Entry {
            conversation: Conversation { steps },
            mutated_at,
            is_seed: merit == Merit::Seed,
            measures,
            changes: all_changes,
            offspring: Offspring::default(),
        });
    }

    /// The bytes in which the first of `played` differs from the step that it was made from.
    fn key(&self, parent: Option<usize>, mutated_at: usize, played: &[Played]) -> KeyBytes {
        let old = parent
            .filter(|_| self.has_keys)
            .and_then(|parent| self.steps(parent).get(mutated_at)?.message());
        let new = played.first().and_then(|first| first.step.message());
        old.zip(new).map(|(old, new)| KeyBytes::between(old, new)).unwrap_or_default()
    }

    /// Makes a spot of a step of the entry that is being added, if it earns one.
    fn offer(&mut self, step: usize, weight: u64, hits: &[Hit]) {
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
        self.typical.cost = self.median(|measure| measure.cost);
        self.typical.fuel = self.median(|measure| measure.fuel);
    }

    fn median(&self, value: fn(Measure) -> u64) -> u64 {
        let mut values: Vec<_> = self.favoured.iter().map(|&at| value(self.measure(at))).collect();
        values.sort_unstable();
        values.get(values.len() / 2).copied().unwrap_or(0)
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
            vec![Played { step: Step::send("x"), measure, hits, changes: [].into() }],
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
