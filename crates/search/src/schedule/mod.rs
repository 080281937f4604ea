//! Chooses the entry and the step for the next batch, and how much that batch may spend.

mod budget;
mod choice;
mod dead_ends;
mod focus;
mod protocol;
mod queue;
mod ration;
mod saved;
mod stages;
mod state_share;
mod throttle;

pub use choice::{BatchYield, Choice, Plan};
pub use dead_ends::DeadEnds;
pub use focus::{Focus, Goal};
use std::collections::{BTreeMap, VecDeque};

pub use budget::Budget;
use budget::{batch_cost, cost_at};
pub use protocol::{Protocol, Sample, Situation, Values, values_after};
pub use queue::{Point, Queue};
pub use ration::Ration;
use rustc_hash::FxHashSet;
pub use saved::{SavedSchedule, blend};
use stages::{QueueSize, Stages};
pub use stages::{StageStats, stage_of};
use state_share::StateShare;
use statewalk_conversation::Step;
pub use throttle::Throttle;

use crate::config::{Config, Technique};
use crate::corpus::Corpus;
use crate::feedback::states::{Novelty, StateSpace};
use crate::random::Random;
use crate::tuning::*;

/// The points of one kind.
#[derive(Default)]
struct Pool {
    all: Vec<usize>,
    favoured: Vec<usize>,
    /// Discoveries that have had no batch, oldest first.
    fresh: VecDeque<usize>,
    /// The cost of its batches, less for those that paid.
    served: u64,
}

#[derive(Default)]
pub struct Scheduler {
    pub queue: Queue,
    /// The cost that each point has had, divided by its energy.
    served: Vec<u64>,
    /// The points whose batches were all another search's.
    unvisited: FxHashSet<usize>,
    /// For each point, the hash by which other searches know it.
    names: Vec<u64>,
    /// The points for coverage: all together, and by stage.
    coverage: Pool,
    by_stage: Vec<Pool>,
    /// None if points are drawn with no regard to stages.
    stages: Option<Stages>,
    pinned: Option<usize>,
    /// The entry that has just raised the measure of progress, and the step that was mutated.
    pub raised: Option<(usize, usize)>,
    /// How many changes of the favoured points the pools have followed.
    refreshes: u64,
    states: BTreeMap<Novelty, Pool>,
    state_share: StateShare,
    pub protocol: Protocol,
    /// Whether batches may have these plans.
    reorders: bool,
    covers: bool,
    approaches: bool,
    pub focus: Focus,
    covering: Ration,
}

impl Scheduler {
    pub fn new(config: &Config) -> Self {
        let stages = config.uses(Technique::Stages).then(|| Stages::new(config.stages.schedule));
        let [reorders, covers, approaches] =
            [Technique::Reordering, Technique::StateCover, Technique::Approaches]
                .map(|it| config.uses(it) && config.uses(Technique::Transplants));
        Self {
            stages,
            pinned: config.stages.pinned,
            reorders,
            covers,
            approaches,
            ..Self::default()
        }
    }

    /// The points in a stage's queue.
    pub fn queued(&self, stage: usize) -> usize {
        self.by_stage.get(stage).map_or(0, |queue| queue.all.len())
    }

    /// Brings the pools up to date with the corpus.
    fn sync(&mut self, corpus: &Corpus) {
        let longest = corpus.entries.get(corpus.longest).map_or(0, |entry| entry.metrics.len());
        self.by_stage.resize_with(longest.min(MOST_STAGES), Pool::default);
        for (index, point) in self.queue.points.iter().enumerate().skip(self.served.len()) {
            match point.novelty {
                Some(novelty) => self.states.entry(novelty).or_default().add(index, point),
                None => {
                    self.coverage.add(index, point);
                    self.by_stage[stage_of(point.step)].add(index, point);
                }
            }
        }
        self.served.resize(self.queue.points.len(), 0);
        if std::mem::replace(&mut self.refreshes, self.queue.refreshes) != self.queue.refreshes {
            self.coverage.favoured.clone_from(&self.queue.favoured);
            self.by_stage.iter_mut().for_each(|queue| queue.favoured.clear());
            for &point in &self.queue.favoured {
                self.by_stage[stage_of(self.queue.points[point].step)].favoured.push(point);
            }
        }
    }

    pub fn choose(&mut self, corpus: &Corpus, states: &StateSpace, random: &mut Random) -> Choice {
        let choice = self.draw(corpus, states, random).past_plaintext(corpus);
        if self.pinned.is_some() { choice } else { choice.on_a_message(corpus, random) }
    }

    fn draw(&mut self, corpus: &Corpus, states: &StateSpace, random: &mut Random) -> Choice {
        self.sync(corpus);
        if self.coverage.all.is_empty() {
            return Choice::default();
        } else if let Some(step) = self.pinned {
            let point = self.by_stage.get_mut(step).and_then(|it| it.draw(&self.served, random));
            let point = point.filter(|&point| self.queue.points[point].step == step);
            let own = point.map(|point| self.at(point));
            return own.unwrap_or_else(|| any_entry_at(step, corpus, &self.queue, random));
        }
        let raised = self.raised.take();
        let starts = self.approaches.then_some(|random: &mut Random| {
            self.protocol.learn(corpus, &self.queue, states);
            self.protocol.table.any_start(random)
        });
        if raised.is_none()
            && let Some(choice) = self.focus.choose(corpus, random, starts)
        {
            return choice;
        }
        if raised.is_none()
            && self.state_share.is_owed()
            && !self.states.is_empty()
            && let Some(choice) = self.for_states(corpus, states, random)
        {
            return choice;
        }
        loop {
            let stage = self.next_stage(raised.is_some(), random);
            if let Some((entry, step)) = raised.filter(|it| stage == Some(stage_of(it.1 + 1))) {
                let step = (step + 1).min(corpus.steps(entry).len() - 1);
                return Choice { is_raised: true, ..Choice::at(entry, step) };
            }
            let pool = stage.map_or(&mut self.coverage, |stage| &mut self.by_stage[stage]);
            let Some(point) = pool.draw(&self.served, random) else {
                // The batch may move off a step with no bytes, yet must count as this stage's profile.
                let any = any_entry_at(stage.unwrap_or(0), corpus, &self.queue, random);
                return Choice { stage, ..any };
            };
            let Point { entry, is_discovery, .. } = self.queue.points[point];
            let is_new_flight =
                is_discovery && self.served[point] == 0 && corpus.entries[entry].is_live();
            if is_new_flight || is_affordable(point, corpus, &self.queue, random) {
                return Choice { stage, ..self.near(point, corpus, random) };
            }
        }
    }

    fn next_stage(&mut self, raised: bool, random: &mut Random) -> Option<usize> {
        let stages = self.stages.as_mut()?;
        stages.offer(self.by_stage.iter().map(|pool| QueueSize {
            points: pool.all.len(),
            favoured: pool.favoured.len(),
            pending: pool.fresh.len(),
        }));
        stages.enter(stages.decide(raised, random));
        Some(stages.current)
    }

    fn at(&self, point: usize) -> Choice {
        let Point { entry, step, delay, .. } = self.queue.points[point];
        let first = self.served[point] == 0;
        let is_unvisited = first || self.unvisited.contains(&point);
        Choice { delay, point: Some(point), first, is_unvisited, ..Choice::at(entry, step) }
    }

    /// A choice at or near `point`.
    fn near(&self, point: usize, corpus: &Corpus, random: &mut Random) -> Choice {
        let Point { entry, step, novelty, is_discovery, extends, .. } = self.queue.points[point];
        let choice @ Choice { first, .. } = self.at(point);
        let has_flight = matches!(corpus.steps(entry).get(step + 1), Some(Step::Forward(_)));
        let goes_on =
            has_flight || !self.queue.points[point].metrics(corpus).closed && step + 1 < MAX_STEPS;
        let may_reorder = self.reorders
            && novelty.is_some()
            && !(is_discovery && first)
            && !corpus.entries[entry].is_live();
        if may_reorder
            && random.chance(if is_discovery { DISCOVERY_REORDER_CHANCE } else { REORDER_CHANCE })
        {
            // The repeat cap leaves less and less to find towards the end of a conversation.
            let is_after = goes_on && random.chance(WALK_ON_CHANCE);
            let step = if is_after { step + 1 } else { random.size(step + 1) - 1 };
            return Choice { step, extends: true, plan: Plan::Reorder, ..choice };
        }
        let chance = if novelty.is_some() { STATE_FOLLOW_CHANCE } else { FOLLOW_CHANCE };
        if (extends || !first && random.chance(chance)) && goes_on {
            Choice { step: step + 1, extends: !has_flight, ..choice }
        } else if !first && random.chance(ANY_STEP_CHANCE) {
            Choice { step: random.below(corpus.steps(entry).len()), ..choice }
        } else {
            choice
        }
    }

    fn for_states(
        &mut self,
        corpus: &Corpus,
        states: &StateSpace,
        random: &mut Random,
    ) -> Option<Choice> {
        if self.covers && self.covering.grant(COVER_CHANCE, random) {
            self.protocol.learn(corpus, &self.queue, states);
            if let Some(choice) = self.protocol.table.choose(self.protocol.kinds.len()) {
                return Some(choice);
            }
            self.covering.charge(0);
        }
        let point = self.draw_for_state(states, random)?;
        let choice = is_affordable(point, corpus, &self.queue, random)
            .then(|| self.near(point, corpus, random))?;
        if choice.plan == Plan::Reorder {
            self.protocol.learn(corpus, &self.queue, states);
            let start = self.protocol.table.any_start(random);
            if let Some((entry, step)) = start.filter(|_| random.chance(WALK_FROM_STATE_CHANCE)) {
                return Some(Choice { entry: Some(entry), step, delay: 0, ..choice });
            }
        }
        Some(choice)
    }

    fn draw_for_state(&mut self, states: &StateSpace, random: &mut Random) -> Option<usize> {
        let chance = if self.state_share.is_stalled() {
            STALLED_FRESH_STATE_CHANCE
        } else {
            FRESH_STATE_CHANCE
        };
        let firsts = self.states.get_mut(&Novelty::First);
        let fresh = firsts.and_then(|pool| pool.take_fresh(&self.served, chance, random));
        let best_score =
            self.queue.best_scores.values().nth(random.below(self.queue.best_scores.len()));
        fresh.or(best_score.copied().filter(|_| random.chance(BEST_SCORE_CHANCE))).or_else(|| {
            let wanted = self.states.iter().filter(|&(&novelty, _)| states.wants(novelty));
            // Most variables soon have no new sequence left, and the tree of all always has.
            let is_for_nodes = random.chance(NODE_CHANCE);
            let rank = |&(&novelty, pool): &(&Novelty, &Pool)| {
                (is_for_nodes && novelty != Novelty::Node, pool.served)
            };
            let (_, pool) = wanted.min_by_key(rank)?;
            least_served(&pool.all, &self.served, random)
        })
    }

    /// Notes what came of a batch. The least served points are chosen, so one with twice the
    /// `energy` gets twice the runs in the end.
    pub fn charge(&mut self, choice: Choice, result: BatchYield, energy: f64, all_edges: usize) {
        if self.focus.charge(result.cost) {
            return;
        }
        let (novelty, is_cover) =
            (self.queue.novelty(choice), matches!(choice.plan, Plan::Cover { .. }));
        self.state_share.count(result, is_cover || novelty.is_some(), all_edges);
        if is_cover || novelty.is_some() {
            self.covering.charge(result.cost);
        }
        if is_cover {
            return self.protocol.table.advance(result.kinds);
        } else if let Some(stages) = self.stages.as_mut().filter(|_| novelty.is_none()) {
            let size = result.cost as f64 / batch_cost(&self.queue) as f64;
            stages.record(choice.stage.unwrap_or(stage_of(choice.step)), result, size);
        }
        let Some(point) = choice.point else { return };
        self.unvisited.remove(&point);
        let BatchYield { cost, edges, entries, .. } = result;
        // Where walks have found new sequences, there are most often more.
        let energy = if novelty.is_some() { energy * (1 + entries) as f64 } else { energy };
        let served = self.served[point].saturating_add((cost as f64 / energy) as u64);
        self.served[point] = (served / if edges > 0 { REWARD_DIVISOR } else { 1 }).max(1);
        if let Some(pool) = novelty.and_then(|novelty| self.states.get_mut(&novelty)) {
            pool.served = pool.served.saturating_add(cost / (1 + entries as u64));
        }
    }
}

/// A point whose batch costs several of the usual is taken that much less often.
fn is_affordable(point: usize, corpus: &Corpus, queue: &Queue, random: &mut Random) -> bool {
    let Point { entry, step, .. } = queue.points[point];
    let cost =
        cost_at(entry, step, corpus, queue).max(queue.points[point].metrics(corpus).mutant_cost());
    random.below(cost.div_ceil(batch_cost(queue)) as usize) == 0
}

/// For a stage with no point, such as a flight to the peer.
fn any_entry_at(step: usize, corpus: &Corpus, queue: &Queue, random: &mut Random) -> Choice {
    let mut entries =
        (0..DONOR_DRAWS).filter_map(|_| Some(queue.points[*random.pick(&queue.favoured)?].entry));
    let entry = entries.find(|&entry| corpus.steps(entry).len() > step).unwrap_or(corpus.longest);
    Choice::at(entry, step.min(corpus.steps(entry).len() - 1))
}

fn least_served(points: &[usize], served: &[u64], random: &mut Random) -> Option<usize> {
    (0..TOURNAMENT).filter_map(|_| random.pick(points).copied()).min_by_key(|&point| served[point])
}

impl Pool {
    fn add(&mut self, index: usize, point: &Point) {
        self.all.push(index);
        self.fresh.extend(point.is_discovery.then_some(index));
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
        // The newest lead deeper into a protocol, and the oldest keep the search broad.
        let newest = random.coin();
        std::iter::from_fn(|| if newest { self.fresh.pop_back() } else { self.fresh.pop_front() })
            .find(|&point| served[point] == 0)
    }
}
