//! Directs most of the search at some code, or at the steps of a finding that has been fixed.
//!
//! Each edge of that code is an aim. Until the corpus takes it, batches go to the steps that come
//! nearest. After that they go to the steps that take it, and to other ways of getting there.
//! Each of its comparisons is an aim too, at the step that has come nearest to its boundary.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use statewalk_model::Hit;

use super::{Choice, Plan};
use crate::corpus::Corpus;
use crate::feedback::Boundary;
use crate::random::Random;
use crate::tuning::{MAX_STEPS, TOURNAMENT};

/// Aims get this many times what the rest of the search does, which may open another way to them.
const SHARE_FACTOR: i64 = 3;
/// The most batches' worth of cost that aims may save up.
const SAVED_BATCHES: i64 = 16;
/// The most steps that are remembered for an edge. Later ones replace those in the second half.
const MOST_VISITS: usize = 32;
/// The most edges that are searched for the nearest one that has been taken.
const FARTHEST: usize = 4096;
/// How many of the nearest edges stand in for one that has not been taken.
const STAND_INS: usize = 3;
/// What all fixed findings together may cost: about ten seconds.
const REVISITING_COST: u64 = 8_000_000_000;
/// How many of a fixed finding's last steps are varied.
const REVISITED_STEPS: usize = 4;

/// The code that a search is directed at.
#[derive(Clone, Debug, Default)]
pub struct Goal {
    /// The edges that are taken when it runs.
    pub edges: Vec<u32>,
    /// For each edge on the way there, those that a run takes just before it or in its place.
    pub neighbours: FxHashMap<u32, Vec<u32>>,
    /// The first edge of each function in the same source files. Those often share its variables.
    pub kin: Vec<u32>,
    /// The low halves of its addresses.
    pub code: Vec<Range<u32>>,
}

/// A step of an entry that has come to an aim, or near one.
struct Visit {
    entry: usize,
    step: usize,
    served: u64,
    is_mutated: bool,
}

enum Aim {
    Edge(u32),
    /// The visits that a fixed finding's steps are.
    Fixed(Vec<usize>),
    /// With the visit that has come nearest to it, and how near that is.
    Boundary(Boundary, usize, u64),
}

#[derive(Clone, Copy)]
enum Tactic {
    Mutate,
    /// Mutates an earlier step, and plays on to the visit.
    Before,
    /// Tries what can follow it.
    After,
    Approach,
}

#[derive(Default)]
pub struct Focus {
    neighbours: FxHashMap<u32, Vec<u32>>,
    kin: Vec<u32>,
    /// Each with what its batches have cost.
    aims: Vec<(Aim, u64)>,
    visits: Vec<Visit>,
    /// The visits of each edge on the way to the goal.
    by_edge: FxHashMap<u32, Vec<usize>>,
    /// The aim and the visit of the present batch.
    current: Option<(usize, usize)>,
    credit: i64,
    revisited: u64,
}

impl Focus {
    pub fn new(Goal { edges, neighbours, kin, code: _ }: Goal) -> Self {
        let on_the_way = edges.iter().chain(neighbours.values().flatten()).chain(&kin);
        let by_edge = on_the_way.map(|&edge| (edge, Vec::new())).collect();
        let aims = edges.into_iter().map(|edge| (Aim::Edge(edge), 0)).collect();
        Self { neighbours, kin, aims, by_edge, ..Self::default() }
    }

    fn add_visit(&mut self, entry: usize, step: usize) -> usize {
        self.visits.push(Visit { entry, step, served: 0, is_mutated: false });
        self.visits.len() - 1
    }

    /// Takes a step of a new entry.
    pub fn offer(&mut self, entry: usize, step: usize, hits: &[Hit]) {
        if self.by_edge.is_empty() {
            return;
        }
        let visit = self.add_visit(entry, step);
        for hit in hits {
            match self.by_edge.get_mut(&hit.edge) {
                Some(visits) if visits.len() < MOST_VISITS => visits.push(visit),
                Some(visits) => visits[MOST_VISITS - 1 - visit % (MOST_VISITS / 2)] = visit,
                None => {}
            }
        }
    }

    /// Aims at an entry of so many `steps`, which has failed in an earlier build.
    pub fn revisit(&mut self, entry: usize, steps: usize) {
        let last = steps.saturating_sub(REVISITED_STEPS)..steps;
        let visits = last.map(|step| self.add_visit(entry, step)).collect();
        self.aims.push((Aim::Fixed(visits), 0));
    }

    /// Takes a step of a new entry that has come nearer to `boundary` than any before.
    pub fn follow(&mut self, (boundary, distance): (Boundary, u64), entry: usize, step: usize) {
        let visit = self.add_visit(entry, step);
        // The step differs little from one that has had its probes and its sweep.
        self.visits[visit].is_mutated = true;
        let aim = Aim::Boundary(boundary, visit, distance);
        // It has the next turn, as one gain is often followed by another.
        let least = self.aims.iter().map(|it| it.1).min().unwrap_or(0).saturating_sub(1);
        match self
            .aims
            .iter_mut()
            .find(|it| matches!(it.0, Aim::Boundary(own, ..) if own == boundary))
        {
            Some(known) => *known = (aim, least),
            None => self.aims.push((aim, least)),
        }
    }

    /// An entry and its step that runs some function beside the goal.
    fn any_kin(&self, random: &mut Random) -> Option<(usize, usize)> {
        let visit = (0..TOURNAMENT).find_map(|_| {
            let edge = random.pick(&self.kin)?;
            random.pick(self.by_edge.get(edge)?)
        })?;
        Some((self.visits[*visit].entry, self.visits[*visit].step))
    }

    /// The visits of `edge`, or else of one of the nearest edges that have any.
    fn nearest(&self, edge: u32, random: &mut Random) -> Option<&[usize]> {
        let visits = |edge| self.by_edge.get(&edge).map(Vec::as_slice).filter(|it| !it.is_empty());
        if let Some(own) = visits(edge) {
            return Some(own);
        }
        let (mut waiting, mut seen) = (VecDeque::from([edge]), FxHashSet::default());
        let mut found = Vec::new();
        while let Some(edge) = waiting.pop_front().filter(|_| found.is_empty()) {
            for &near in self.neighbours.get(&edge).into_iter().flatten() {
                if seen.len() < FARTHEST && seen.insert(near) {
                    found.extend(visits(near));
                    waiting.push_back(near);
                }
            }
        }
        found.truncate(STAND_INS);
        random.pick(&found).copied()
    }

    /// The next batch, if aims are owed one. `starts` draws a step after which the target is in
    /// some state, unless no batch is to approach a visit from there.
    pub fn choose(
        &mut self,
        corpus: &Corpus,
        random: &mut Random,
        starts: Option<impl FnOnce(&mut Random) -> Option<(usize, usize)>>,
    ) -> Option<Choice> {
        let is_open = |aim: &Aim| !matches!(aim, Aim::Fixed(_)) || self.revisited < REVISITING_COST;
        let open =
            self.aims.iter().enumerate().filter(|(_, it)| self.credit >= 0 && is_open(&it.0));
        let mut open: Vec<_> = open.map(|(index, it)| (it.1, index)).collect();
        open.sort_unstable();
        // An aim that nothing leads to, such as code of start-up, must not hold up the others.
        let (aim, visit) = open.iter().take(TOURNAMENT).find_map(|&(_, aim)| {
            let visits = match &self.aims[aim].0 {
                Aim::Edge(edge) => self.nearest(*edge, random),
                Aim::Fixed(visits) => Some(&visits[..]),
                Aim::Boundary(_, visit, _) => Some(std::slice::from_ref(visit)),
            };
            let drawn = (0..TOURNAMENT).filter_map(|_| random.pick(visits?).copied());
            let visit = drawn.min_by_key(|&visit| self.visits[visit].served);
            if visit.is_none() {
                self.aims[aim].1 = open[open.len() - 1].0.saturating_add(1);
            }
            Some((aim, visit?))
        })?;
        self.current = Some((aim, visit));
        let kin = self.any_kin(random);
        let to_boundary = match self.aims[aim].0 {
            Aim::Boundary(.., distance) => Some(distance),
            Aim::Edge(_) | Aim::Fixed(_) => None,
        };
        let is_fixed = matches!(self.aims[aim].0, Aim::Fixed(_));
        let Visit { entry, step, is_mutated, .. } = &mut self.visits[visit];
        let (own, is_live) = (Choice::at(*entry, *step), corpus.entries[*entry].is_live());
        let goes_on = !corpus.entries[*entry].metrics[*step].closed && *step + 1 < MAX_STEPS;
        let tactics = match to_boundary.is_some() {
            true => [
                (9, Tactic::Mutate),
                (9, Tactic::Before),
                (0, Tactic::After),
                (2, Tactic::Approach),
            ],
            false => [
                (8, Tactic::Mutate),
                (2, Tactic::Before),
                (3, Tactic::After),
                (7, Tactic::Approach),
            ],
        };
        let choice = match (random.weighted(&tactics), starts) {
            (Tactic::Before, _) if *step > 0 => {
                let delay = random.size(*step);
                Choice { step: *step - delay, delay, ..own }
            }
            (Tactic::After, _) if goes_on && !is_live => {
                Choice { step: *step + 1, extends: true, ..own }
            }
            (Tactic::Approach, Some(starts)) if !is_live => {
                let other = random.coin().then(|| starts(random)).flatten();
                let (from, at) = other.unwrap_or_else(|| (*entry, random.below(*step + 1)));
                let plan = Plan::Approach { entry: *entry, step: *step, kin };
                Choice { extends: true, plan, ..Choice::at(from, at) }
            }
            _ => {
                let first = !std::mem::replace(is_mutated, true);
                Choice { first, is_unvisited: first, ..own }
            }
        };
        // A fixed finding failed in its last step, so every mutant is played to the end.
        let end = if is_fixed && !choice.extends { corpus.steps(*entry).len() - 1 } else { 0 };
        let delay = choice.delay.max(end.saturating_sub(choice.step));
        Some(Choice { to_boundary, delay, ..choice })
    }

    /// Counts any batch. Says whether it was for an aim.
    pub fn charge(&mut self, cost: u64) -> bool {
        let signed = i64::try_from(cost).unwrap_or(i64::MAX);
        let Some((aim, visit)) = self.current.take() else {
            let earned = signed.saturating_mul(SHARE_FACTOR);
            self.credit =
                self.credit.saturating_add(earned).min(earned.saturating_mul(SAVED_BATCHES));
            return false;
        };
        self.credit = self.credit.saturating_sub(signed);
        let (aim, served) = &mut self.aims[aim];
        let revisited = matches!(aim, Aim::Fixed(_)).then_some(&mut self.revisited);
        for total in [served, &mut self.visits[visit].served].into_iter().chain(revisited) {
            *total = total.saturating_add(cost);
        }
        true
    }
}
