//! Chooses the entry and the step for the next batch.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;
use statewalk_conversation::Step;

use super::energy::{batch_cost, cost_at};
use super::stages::{Move, Queue, Stages, stage_of};
use crate::corpus::{Corpus, Spot};
use crate::mutate::Random;
use crate::states::Novelty;
use crate::tuning::*;
use crate::{Config, Technique};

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
    /// The stage that chose the spot, which may lie before or after `step`.
    pub stage: Option<usize>,
    /// The spot that pays for the batch.
    pub spot: Option<usize>,
    /// No batch has been here before.
    pub first: bool,
    /// No batch of this search has, so it does not know what the message refers to.
    pub is_unvisited: bool,
    /// The batch only plays known steps in new orders.
    pub reorders: bool,
    /// The entry has just raised the measure of progress.
    pub is_raised: bool,
}

impl Place {
    /// A step such as a wait has no bytes to mutate. So the batch takes the message before it and
    /// plays on to it, or tries what can follow it.
    fn on_a_message(self, corpus: &Corpus, random: &mut Random) -> Self {
        let steps = self.entry.map_or(&[][..], |entry| corpus.steps(entry));
        let is_bare = |step: &Step| step.message().is_none() && !step.is_live();
        if self.follow || !steps.get(self.step).is_some_and(is_bare) {
            return self;
        }
        let goes_on = self.step + 1 < MAX_STEPS && !matches!(steps[self.step], Step::Close { .. });
        match steps[..self.step].iter().rposition(|step| !is_bare(step)) {
            Some(step) if !goes_on || random.chance(50) => {
                Self { step, delay: self.step - step + self.delay, ..self }
            }
            _ if goes_on => Self { step: self.step + 1, follow: true, delay: 0, ..self },
            _ => self,
        }
    }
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
    favoured: Vec<usize>,
    /// Pioneers that have had no batch, oldest first.
    fresh: VecDeque<usize>,
    /// The cost of its batches, less for those that paid.
    served: u64,
}

#[derive(Default)]
pub struct Places {
    /// The cost that each spot has had, divided by its energy.
    pub(super) served: Vec<u64>,
    /// The spots whose batches were all another search's.
    pub(super) unvisited: FxHashSet<usize>,
    /// What other searches know the spots by.
    pub(super) names: Vec<u64>,
    /// The spots for coverage: all together, and by stage.
    coverage: Pool,
    queues: Vec<Pool>,
    /// None if spots are drawn with no regard to stages.
    pub(super) stages: Option<Stages>,
    pinned: Option<usize>,
    /// The entry that has just raised the measure of progress, and the step that was mutated.
    pub raised: Option<(usize, usize)>,
    /// How many changes of the favoured spots the queues have followed.
    refreshes: u64,
    states: BTreeMap<Novelty, Pool>,
    /// The cost of all batches, and what that was at the last new edge.
    pub(super) spent: u64,
    pub(super) spent_at_last_edge: u64,
    /// What the spots for state are owed of their share.
    state_credit: i64,
}

impl Places {
    pub fn new(config: &Config) -> Self {
        let stages = config.uses(Technique::Stages).then(|| Stages::new(config.stages.schedule));
        Self { stages, pinned: config.stages.pinned, ..Self::default() }
    }

    /// The spots in a stage's queue.
    pub fn queued(&self, stage: usize) -> usize {
        self.queues.get(stage).map_or(0, |queue| queue.all.len())
    }

    /// Brings the pools up to date with the corpus.
    pub(super) fn follow(&mut self, corpus: &Corpus) {
        let longest = corpus.entries.get(corpus.longest).map_or(0, |entry| entry.measures.len());
        self.queues.resize_with(longest.min(MOST_STAGES), Pool::default);
        for (index, spot) in corpus.spots.iter().enumerate().skip(self.served.len()) {
            match spot.novelty {
                Some(novelty) => self.states.entry(novelty).or_default().add(index, spot),
                None => [&mut self.coverage, &mut self.queues[stage_of(spot.step)]]
                    .into_iter()
                    .for_each(|pool| pool.add(index, spot)),
            }
        }
        self.served.resize(corpus.spots.len(), 0);
        if std::mem::replace(&mut self.refreshes, corpus.refreshes) != corpus.refreshes {
            self.coverage.favoured.clone_from(&corpus.favoured);
            self.queues.iter_mut().for_each(|queue| queue.favoured.clear());
            for &spot in &corpus.favoured {
                self.queues[stage_of(corpus.spots[spot].step)].favoured.push(spot);
            }
        }
    }

    pub fn choose(&mut self, corpus: &Corpus, random: &mut Random) -> Place {
        let place = self.draw(corpus, random);
        if self.pinned.is_some() { place } else { place.on_a_message(corpus, random) }
    }

    fn draw(&mut self, corpus: &Corpus, random: &mut Random) -> Place {
        self.follow(corpus);
        if self.coverage.all.is_empty() {
            return Place::default();
        } else if let Some(step) = self.pinned {
            let spot = self.queues.get_mut(step).and_then(|queue| queue.draw(&self.served, random));
            let spot = spot.filter(|&spot| corpus.spots[spot].step == step);
            return spot
                .map_or_else(|| any_entry_at(step, corpus, random), |spot| self.at(spot, corpus));
        }
        let raised = self.raised.take();
        if raised.is_none()
            && self.state_credit > 0
            && let Some(spot) = self
                .draw_for_state(corpus, random)
                .filter(|&spot| is_affordable(spot, corpus, random))
        {
            return self.near(spot, corpus, random);
        }
        loop {
            let stage = self.next_stage(raised.is_some(), random);
            if let Some((entry, step)) =
                raised.filter(|&(_, step)| stage == Some(stage_of(step + 1)))
            {
                let step = (step + 1).min(corpus.steps(entry).len() - 1);
                return Place { entry: Some(entry), step, is_raised: true, ..Place::default() };
            }
            let pool = stage.map_or(&mut self.coverage, |stage| &mut self.queues[stage]);
            let Some(spot) = pool.draw(&self.served, random) else {
                // The batch may move off a step with no bytes, yet must count as this stage's profile.
                return Place { stage, ..any_entry_at(stage.unwrap_or(0), corpus, random) };
            };
            let Spot { entry, pioneer, .. } = corpus.spots[spot];
            let is_new_flight =
                pioneer && self.served[spot] == 0 && corpus.entries[entry].is_live();
            if is_new_flight || is_affordable(spot, corpus, random) {
                return Place { stage, ..self.near(spot, corpus, random) };
            }
        }
    }

    fn next_stage(&mut self, raised: bool, random: &mut Random) -> Option<usize> {
        let stages = self.stages.as_mut()?;
        stages.offer(self.queues.iter().map(|pool| Queue {
            spots: pool.all.len(),
            favoured: pool.favoured.len(),
            pending: pool.fresh.len(),
        }));
        if let Move::Progress(stage) | Move::Regress(stage) = stages.decide(raised, random) {
            stages.enter(stage);
        }
        Some(stages.current)
    }

    fn at(&self, spot: usize, corpus: &Corpus) -> Place {
        let Spot { entry, step, delay, .. } = corpus.spots[spot];
        Place {
            entry: Some(entry),
            step,
            delay,
            spot: Some(spot),
            first: self.served[spot] == 0,
            is_unvisited: self.served[spot] == 0 || self.unvisited.contains(&spot),
            ..Place::default()
        }
    }

    /// A place at or near `spot`.
    fn near(&self, spot: usize, corpus: &Corpus, random: &mut Random) -> Place {
        let Spot { entry, step, novelty, pioneer, follow, .. } = corpus.spots[spot];
        let place @ Place { first, .. } = self.at(spot, corpus);
        let has_flight = matches!(corpus.steps(entry).get(step + 1), Some(Step::Forward(_)));
        let goes_on = has_flight || !corpus.measure(spot).closed && step + 1 < MAX_STEPS;
        let may_reorder =
            novelty.is_some() && !(pioneer && first) && !corpus.entries[entry].is_live();
        if may_reorder && random.chance(if pioneer { 50 } else { REORDER_CHANCE }) {
            // The repeat cap leaves less and less to find towards the end of a conversation.
            let step = if goes_on && random.chance(50) { step + 1 } else { random.below(step + 1) };
            return Place { step, follow: true, reorders: true, ..place };
        }
        let chance = if novelty.is_some() { STATE_FOLLOW_CHANCE } else { FOLLOW_CHANCE };
        if (follow || !first && random.chance(chance)) && goes_on {
            Place { step: step + 1, follow: !has_flight, ..place }
        } else if !first && random.chance(ANY_STEP_CHANCE) {
            Place { step: random.below(corpus.steps(entry).len()), ..place }
        } else {
            place
        }
    }

    fn draw_for_state(&mut self, corpus: &Corpus, random: &mut Random) -> Option<usize> {
        let chance =
            if self.is_stalled() { STALLED_FRESH_STATE_CHANCE } else { FRESH_STATE_CHANCE };
        let firsts = self.states.get_mut(&Novelty::First);
        let fresh = firsts.and_then(|pool| pool.take_fresh(&self.served, chance, random));
        let champion = corpus.champions.values().nth(random.below(corpus.champions.len()));
        fresh.or(champion.copied().filter(|_| random.chance(CHAMPION_CHANCE))).or_else(|| {
            let wanted = self.states.iter().filter(|&(&novelty, _)| corpus.states.wants(novelty));
            let (_, pool) = wanted.min_by_key(|(_, pool)| pool.served)?;
            least_served(&pool.all, &self.served, random)
        })
    }

    fn is_stalled(&self) -> bool {
        self.spent - self.spent_at_last_edge > self.spent / STALL_DIVISOR
    }

    /// Notes what came of a batch. The least served spots are chosen, so one with twice the
    /// `energy` gets twice the runs in the end.
    pub fn charge(&mut self, corpus: &Corpus, place: Place, result: Yield, energy: f64) {
        let is_for_state = place.spot.is_some_and(|spot| corpus.spots[spot].novelty.is_some());
        if let Some(stages) = self.stages.as_mut().filter(|_| !is_for_state) {
            let size = result.cost as f64 / batch_cost(corpus) as f64;
            stages.record(place.stage.unwrap_or(stage_of(place.step)), result, size);
        }
        let Some(spot) = place.spot else { return };
        self.unvisited.remove(&spot);
        let Yield { cost, edges, entries } = result;
        let served = self.served[spot].saturating_add((cost as f64 / energy) as u64);
        self.served[spot] = (served / if edges > 0 { REWARD_DIVISOR } else { 1 }).max(1);

        self.spent = self.spent.saturating_add(cost);
        if edges > 0 {
            self.spent_at_last_edge = self.spent;
        }
        let earned = cost / 100 * if self.is_stalled() { STALLED_STATE_SHARE } else { STATE_SHARE };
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

/// A spot whose batch costs several of the usual is taken that much less often.
fn is_affordable(spot: usize, corpus: &Corpus, random: &mut Random) -> bool {
    let Spot { entry, step, .. } = corpus.spots[spot];
    let cost = cost_at(entry, step, corpus).max(corpus.measure(spot).mutant_cost());
    random.below(cost.div_ceil(batch_cost(corpus)) as usize) == 0
}

/// For a stage with no spot, such as a flight to the peer.
fn any_entry_at(step: usize, corpus: &Corpus, random: &mut Random) -> Place {
    let mut entries =
        (0..DONOR_DRAWS).filter_map(|_| Some(corpus.spots[*random.pick(&corpus.favoured)?].entry));
    let entry = entries.find(|&entry| corpus.steps(entry).len() > step).unwrap_or(corpus.longest);
    Place { entry: Some(entry), step: step.min(corpus.steps(entry).len() - 1), ..Place::default() }
}

fn least_served(spots: &[usize], served: &[u64], random: &mut Random) -> Option<usize> {
    (0..TOURNAMENT).filter_map(|_| random.pick(spots).copied()).min_by_key(|&spot| served[spot])
}

impl Pool {
    fn add(&mut self, index: usize, spot: &Spot) {
        self.all.push(index);
        self.fresh.extend(spot.pioneer.then_some(index));
    }

    fn draw(&mut self, served: &[u64], random: &mut Random) -> Option<usize> {
        self.take_fresh(served, FRESH_CHANCE, random).or_else(|| {
            let favoured = random.chance(FAVOURED_CHANCE) && !self.favoured.is_empty();
            least_served(if favoured { &self.favoured } else { &self.all }, served, random)
        })
    }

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
