//! The mutation points of the corpus, and which of them are the cheapest to reach each edge.

use std::collections::BTreeMap;

use statewalk_conversation::Step;
use statewalk_model::Hit;

use super::Choice;
use crate::corpus::{Corpus, Entry, ExecutedStep, Metrics};
use crate::feedback::EdgeSet;
use crate::feedback::states::{KeyRanges, Novelty};
use crate::tuning::{BYTE_COST, PREFIX_COST_DIVISOR};

/// A mutation point: a step at which an entry found something, or is the cheapest to reach an edge.
#[derive(Clone, Default)]
pub struct Point {
    pub entry: usize,
    pub step: usize,
    /// Whether it was the first to reach an edge or, if it is for state, a value or a transition.
    pub is_discovery: bool,
    /// What it reached, if it is here only for state.
    pub novelty: Option<Novelty>,
    /// Its batches try what can come after the step.
    pub extends: bool,
    /// The bytes of its message that led to a new state.
    pub key: KeyRanges,
    /// How many steps after this one its new edge showed.
    pub delay: usize,
    /// What it costs to search here, for comparing points.
    weight: u64,
    /// The edges for which it is the cheapest.
    wins: usize,
    /// Its edges, kept only while it wins some.
    edges: Vec<u32>,
}

impl Point {
    pub fn new(entry: usize, step: usize, is_discovery: bool) -> Self {
        Self { entry, step, is_discovery, ..Self::default() }
    }

    pub fn metrics(&self, corpus: &Corpus) -> Metrics {
        corpus.entries[self.entry].metrics[self.step]
    }
}

#[derive(Default)]
pub struct Queue {
    pub points: Vec<Point>,
    /// Points that reach every edge between them.
    pub favoured: Vec<usize>,
    /// The points that had something new in coverage. Those for state only repeat their steps.
    pub covering: Vec<usize>,
    /// The points whose message got an answer, each once for every doubling of its new edges.
    pub answered: Vec<usize>,
    /// How often the set of favoured points has been worked out.
    pub refreshes: u64,
    /// The point with the best score of each annotation.
    pub best_scores: BTreeMap<u32, usize>,
    /// The median over the favoured points.
    pub typical: Metrics,
    /// The cheapest point for each edge, and whether that has changed since the last refresh.
    cheapest: Vec<Option<u32>>,
    stale: bool,
}

impl Queue {
    /// What the point of `choice` reached, if that point is there only for state.
    pub fn novelty(&self, choice: Choice) -> Option<Novelty> {
        self.points[choice.point?].novelty
    }

    /// Has a step of `entry` count as the discovery that `point` was.
    pub fn supersede(&mut self, point: usize, entry: usize, step: usize) {
        self.points[point].is_discovery = false;
        self.points.push(Point::new(entry, step, true));
        let new = self.points.len() - 1;
        self.answered.iter_mut().filter(|old| **old == point).for_each(|old| *old = new);
    }

    /// Makes a point for the step that comes next in the `new` entry, if that earns one, and
    /// adds its edges to `seen`.
    pub fn offer(
        &mut self,
        corpus: &Corpus,
        new: &Entry,
        played: &ExecutedStep,
        seen: &mut EdgeSet,
    ) {
        let (entry, index) = (corpus.entries.len(), new.metrics.len());
        let start =
            if index == 0 { std::slice::from_ref(&played.step) } else { &new.conversation.steps };
        // The last fixed step keeps its point, from which the search goes on.
        if index + 1 < corpus.fixed_count(start) {
            return seen.add(&played.hits);
        }
        // What the peer was fed has been encrypted or framed since, so that is the place to mutate.
        let feed = new.feeds().find(|&feed| feed == new.mutated_at).or(new.feeds().next());
        let step = feed.filter(|_| played.step == Step::FORWARD).unwrap_or(index);
        let before = new.metrics.iter().fold(0u64, |sum, step| sum.saturating_add(step.cost));
        let size = played.message().map_or(0, <[u8]>::len) as u64;
        let edges = played.hits.iter().filter(|hit| !seen.has(hit.edge)).count();
        let is_discovery = edges > 0;
        if is_discovery && played.metrics.exchanged && size > 0 {
            self.answered.extend(std::iter::repeat_n(self.points.len(), edges.ilog2() as usize));
        }
        let extra = before / PREFIX_COST_DIVISOR + size * BYTE_COST;
        let weight = played.metrics.cost.saturating_add(extra);
        self.contend(Point { weight, ..Point::new(entry, step, is_discovery) }, &played.hits, seen);
        if is_discovery && new.is_seed {
            let others = new.feeds().chain([index]).filter(|&other| other != step);
            self.points.extend(others.map(|step| Point::new(entry, step, true)));
        }
    }

    /// Adds `point` if its `hits` have something new, or if it is the cheapest to reach some edge.
    fn contend(&mut self, point: Point, hits: &[Hit], seen: &mut EdgeSet) {
        let index = self.points.len() as u32;
        let mut wins = 0;
        for hit in hits {
            let edge = hit.edge as usize;
            if edge >= self.cheapest.len() {
                self.cheapest.resize(edge + 1, None);
            }
            match self.cheapest[edge].map(|holder| self.points.get_mut(holder as usize)) {
                Some(Some(holder)) if point.weight < holder.weight => {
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
        if wins > 0 || seen.any_new(hits) {
            let edges = hits.iter().filter(|_| wins > 0).map(|hit| hit.edge).collect();
            self.points.push(Point { wins, edges, ..point });
            self.covering.push(index as usize);
            seen.add(hits);
            self.stale |= wins > 0;
        }
    }

    /// Chooses the favoured points anew, if the cheapest point for some edge has changed.
    pub fn refresh(&mut self, corpus: &Corpus) {
        if !std::mem::take(&mut self.stale) {
            return;
        }
        self.refreshes += 1;
        self.favoured.clear();
        let mut covered = vec![false; self.cheapest.len()];
        for (edge, holder) in self.cheapest.iter().enumerate() {
            if let Some(holder) = holder.filter(|_| !covered[edge]) {
                let point = &self.points[holder as usize];
                point.edges.iter().for_each(|&edge| covered[edge as usize] = true);
                self.favoured.push(holder as usize);
            }
        }
        self.favoured.sort_unstable();
        self.typical.cost = self.median(corpus, |it| it.mutant_cost());
        self.typical.fuel = self.median(corpus, |it| if it.is_slow() { 0 } else { it.fuel });
    }

    fn median(&self, corpus: &Corpus, value: fn(Metrics) -> u64) -> u64 {
        let metrics = self.favoured.iter().map(|&at| self.points[at].metrics(corpus));
        let mut values: Vec<_> = metrics.map(value).collect();
        values.sort_unstable();
        values.get(values.len() / 2).copied().unwrap_or(0)
    }

    pub fn bytes(&self) -> usize {
        self.points.capacity() * size_of::<Point>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_cover_is_favoured() {
        let (mut queue, mut corpus, mut seen) = <(Queue, Corpus, EdgeSet)>::default();
        let mut add = |cost, edges: [u32; 2]| {
            let hits = edges.map(|edge| Hit { edge, count: 1 }).into();
            let (metrics, changes) = (Metrics { cost, ..Metrics::default() }, [].into());
            let step =
                ExecutedStep { step: Step::send("x"), literal: None, metrics, hits, changes };
            let mut new = Entry::default();
            queue.offer(&corpus, &new, &step, &mut seen);
            new.push(step);
            corpus.add(&new);
            queue.refresh(&corpus);
            queue.favoured.clone()
        };
        add(900, [0, 1]);
        assert_eq!(add(500, [0, 2]), [0, 1]);
        assert_eq!(add(100, [1, 3]), [1, 2]);
        assert_eq!(seen.count(), 4);
    }
}
