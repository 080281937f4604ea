//! Chooses the entry and the step for the next batch.

use std::collections::{BTreeMap, VecDeque};

use super::energy::batch_cost;
use crate::corpus::{Corpus, Spot};
use crate::mutate::Random;
use crate::states::Novelty;
use crate::tuning::*;

/// Where a batch searches. The default is a fresh start, with no entry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub entry: Option<usize>,
    /// The steps before this one lead to the snapshot.
    pub step: usize,
    /// The batch tries other messages here, ahead of the entry's own.
    pub follow: bool,
    /// How many steps after this one its effect is known to show.
    pub delay: usize,
    /// The spot that pays for the batch.
    pub spot: Option<usize>,
    /// No batch has been here before.
    pub first: bool,
    /// The batch only plays known steps in new orders.
    pub reorders: bool,
}

/// What came of a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Yield {
    /// What it cost, with penalties.
    pub cost: u64,
    /// The edges that it was the first to reach.
    pub edges: usize,
    /// The entries that it added.
    pub entries: usize,
}

/// The spots of one kind.
#[derive(Default)]
struct Pool {
    all: Vec<usize>,
    /// Pioneers that have had no batch, oldest first.
    fresh: VecDeque<usize>,
    /// The cost of its batches, less for those that paid.
    served: u64,
}

#[derive(Default)]
pub struct Places {
    /// The cost that each spot has had, divided by its energy.
    served: Vec<u64>,
    coverage: Pool,
    states: BTreeMap<Novelty, Pool>,
    /// The cost of all batches, and what that was at the last new edge.
    spent: u64,
    spent_at_last_edge: u64,
    /// What the spots for state are owed of their share.
    state_credit: i64,
}

impl Places {
    pub fn choose(&mut self, corpus: &Corpus, random: &mut Random) -> Place {
        for (index, spot) in corpus.spots.iter().enumerate().skip(self.served.len()) {
            let pool = spot
                .novelty
                .map_or(&mut self.coverage, |novelty| self.states.entry(novelty).or_default());
            pool.all.push(index);
            pool.fresh.extend(spot.pioneer.then_some(index));
        }
        self.served.resize(corpus.spots.len(), 0);
        if self.coverage.all.is_empty() {
            return Place::default();
        }
        let spot = loop {
            // A rejected spot for state gives way to one for coverage, of which the median passes.
            let for_state = self.state_credit > 0 && random.chance(90);
            let spot = for_state.then(|| self.draw_for_state(corpus, random)).flatten();
            let spot = spot.unwrap_or_else(|| self.draw(corpus, random));
            // One run may cost more than a whole batch should.
            let batches = corpus.measure(spot).cost / batch_cost(corpus);
            if random.below(batches.saturating_add(1) as usize) == 0 {
                break spot;
            }
        };
        self.place(spot, corpus, random)
    }

    /// A place at or near `spot`.
    fn place(&self, spot: usize, corpus: &Corpus, random: &mut Random) -> Place {
        let Spot { entry, step, delay, novelty, pioneer, follow, .. } = corpus.spots[spot];
        let first = self.served[spot] == 0;
        let mut place =
            Place { entry: Some(entry), step, delay, spot: Some(spot), first, ..Place::default() };
        let goes_on = !corpus.measure(spot).closed && step + 1 < MAX_STEPS;
        if novelty.is_some()
            && !(pioneer && first)
            && random.chance(if pioneer { 50 } else { REORDER_CHANCE })
        {
            // The repeat cap leaves less and less to find towards the end of a conversation.
            let step = if goes_on && random.chance(50) { step + 1 } else { random.below(step + 1) };
            return Place { step, follow: true, reorders: true, ..place };
        }
        let chance = if novelty.is_some() { STATE_FOLLOW_CHANCE } else { FOLLOW_CHANCE };
        if (follow || !first && random.chance(chance)) && goes_on {
            (place.step, place.follow) = (step + 1, true);
        } else if !first && random.chance(ANY_STEP_CHANCE) {
            place.step = random.below(corpus.steps(entry).len());
        }
        place
    }

    fn draw(&mut self, corpus: &Corpus, random: &mut Random) -> usize {
        if let Some(spot) = self.coverage.take_fresh(&self.served, FRESH_CHANCE, random) {
            return spot;
        }
        let favoured = random.chance(FAVOURED_CHANCE) && !corpus.favoured.is_empty();
        self.least_served(if favoured { &corpus.favoured } else { &self.coverage.all }, random)
    }

    fn draw_for_state(&mut self, corpus: &Corpus, random: &mut Random) -> Option<usize> {
        let firsts = self.states.get_mut(&Novelty::First);
        let fresh =
            firsts.and_then(|pool| pool.take_fresh(&self.served, FRESH_STATE_CHANCE, random));
        let champion = corpus.champions.values().nth(random.below(corpus.champions.len()));
        fresh.or(champion.copied().filter(|_| random.chance(CHAMPION_CHANCE))).or_else(|| {
            let wanted = self.states.iter().filter(|&(&novelty, _)| corpus.states.wants(novelty));
            let (_, pool) = wanted.min_by_key(|(_, pool)| pool.served)?;
            Some(self.least_served(&pool.all, random))
        })
    }

    fn least_served(&self, spots: &[usize], random: &mut Random) -> usize {
        let rivals = (0..TOURNAMENT).filter_map(|_| random.pick(spots).copied());
        rivals.min_by_key(|&spot| self.served[spot]).unwrap_or(0)
    }

    /// Notes what came of a batch. The least served spots are chosen, so one with twice the
    /// `energy` gets twice the runs in the end.
    pub fn charge(&mut self, corpus: &Corpus, place: Place, result: Yield, energy: f64) {
        let Some(spot) = place.spot else { return };
        let Yield { cost, edges, entries } = result;
        let served = self.served[spot].saturating_add((cost as f64 / energy) as u64);
        self.served[spot] = (served / if edges > 0 { REWARD_DIVISOR } else { 1 }).max(1);

        self.spent = self.spent.saturating_add(cost);
        if edges > 0 {
            self.spent_at_last_edge = self.spent;
        }
        let stalled = self.spent - self.spent_at_last_edge > self.spent / STALL_DIVISOR;
        let earned = cost / 100 * if stalled { STALLED_STATE_SHARE } else { STATE_SHARE };
        if !self.states.is_empty() {
            self.state_credit = self.state_credit.saturating_add_unsigned(earned);
        }
        if let Some(pool) =
            corpus.spots[spot].novelty.and_then(|novelty| self.states.get_mut(&novelty))
        {
            pool.served = pool.served.saturating_add(cost / (1 + entries as u64));
            // A batch that reaches a new edge has done the work of one for coverage.
            self.state_credit =
                self.state_credit.saturating_sub_unsigned(if edges > 0 { 0 } else { cost });
        }
    }
}

impl Pool {
    fn take_fresh(&mut self, served: &[u64], chance: usize, random: &mut Random) -> Option<usize> {
        if !random.chance(chance) {
            return None;
        }
        // The newest go deep and the oldest go wide.
        let newest = random.chance(50);
        std::iter::from_fn(|| if newest { self.fresh.pop_back() } else { self.fresh.pop_front() })
            .find(|&spot| served[spot] == 0)
    }
}
