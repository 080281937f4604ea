//! Decides which flight to mutate, after yFuzz: stay at a stage, progress or regress.

use serde::{Deserialize, Serialize};

use super::{BatchYield, blend};
use crate::config::Schedule;
use crate::random::Random;
use crate::tuning::*;

/// The totals of the batches that mutated one step. The last stage also has all later steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StageStats {
    /// Their runs.
    pub runs: u64,
    /// The edges that they were the first to reach.
    pub edges: u64,
    /// The points in its queue.
    pub queue: usize,
}

/// The size of a stage's queue.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueSize {
    pub points: usize,
    pub favoured: usize,
    /// The points with a new edge that have had no batch.
    pub pending: usize,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stage {
    #[serde(skip)]
    queue: QueueSize,
    batches: u64,
    /// Both fade with each of its batches.
    recent_edges: f64,
    recent_batches: f64,
}

#[derive(Default)]
pub struct Stages {
    schedule: Schedule,
    stages: Vec<Stage>,
    /// How many the seeds have. Only those are profiled: later ones are many, and seldom pay.
    seeded: usize,
    pub current: usize,
    /// The batches at the current stage since the search came to it, and the entries that they added.
    stayed: (usize, usize),
}

/// The stage that mutates `step`.
pub fn stage_of(step: usize) -> usize {
    step.min(MOST_STAGES - 1)
}

impl Stages {
    pub fn new(schedule: Schedule) -> Self {
        Self { schedule, ..Self::default() }
    }

    /// Takes the queue of every stage that some entry reaches.
    pub fn offer(&mut self, queues: impl ExactSizeIterator<Item = QueueSize>) {
        if self.stages.is_empty() {
            self.seeded = queues.len();
        }
        self.stages.resize(queues.len(), Stage::default());
        self.stages.iter_mut().zip(queues).for_each(|(stage, queue)| stage.queue = queue);
    }

    /// Takes the result of a batch at `stage`, which makes that the current one. It cost `size`
    /// times what a batch should.
    pub fn record(&mut self, stage: usize, result: BatchYield, size: f64) {
        self.enter(stage);
        self.stayed = (self.stayed.0 + 1, self.stayed.1 + result.entries);
        if let Some(stage) = self.stages.get_mut(stage) {
            stage.batches += 1;
            // One lucky batch may open a whole subsystem, which says little about the next.
            stage.recent_edges = stage.recent_edges * YIELD_MEMORY + (result.edges as f64).sqrt();
            stage.recent_batches = stage.recent_batches * YIELD_MEMORY + size;
        }
    }

    pub fn yields(&self) -> &[Stage] {
        &self.stages
    }

    /// Mixes the yields of another search with its own.
    pub fn merge(&mut self, others: &[Stage]) {
        self.stages.resize(self.stages.len().max(others.len().min(MOST_STAGES)), Stage::default());
        for (own, other) in self.stages.iter_mut().zip(others).filter(|(_, it)| it.batches > 0) {
            blend(&mut own.recent_edges, other.recent_edges, own.batches == 0);
            blend(&mut own.recent_batches, other.recent_batches, own.batches == 0);
            own.batches = own.batches.max(other.batches.min(PROFILE_BATCHES));
        }
    }

    pub fn enter(&mut self, stage: usize) {
        if std::mem::replace(&mut self.current, stage) != stage {
            self.stayed = (0, 0);
        }
    }

    /// The stage for the next batch. `raised` says that a mutant has raised the measure of progress.
    pub fn decide(&self, raised: bool, random: &mut Random) -> usize {
        let (current, count) = (self.current, self.stages.len());
        let queue = self.stages.get(current).map_or(0, |stage| stage.queue.points);
        let is_spent = self.stayed.0
            >= (queue * STAY_CYCLES).clamp(PROFILE_BATCHES as usize, STAY_BATCHES)
            || self.stayed.1 >= STAY_ENTRIES;
        let unprofiled =
            self.stages[..self.seeded].iter().position(|stage| stage.batches < PROFILE_BATCHES);
        match (self.schedule, unprofiled) {
            _ if count < 2 => 0,
            (Schedule::RoundRobin, _) => (current + 1) % count,
            (Schedule::Uniform, _) => random.below(count),
            _ if raised && current + 1 < count => current + 1,
            (Schedule::Yield, Some(stage)) => stage,
            _ if is_spent && current > 0 => current - 1,
            // There is nowhere to regress to, so the descent begins again from its far end.
            (Schedule::DepthFirst, _) if is_spent => count - 1,
            (Schedule::DepthFirst, _) => current,
            (Schedule::Yield, _) => self.draw(random),
        }
    }

    /// How likely each stage is to be next. Progress is as likely as all later stages together.
    fn chances(&self) -> impl Iterator<Item = f64> {
        let sum = |part: &dyn Fn(&Stage) -> f64| self.stages.iter().map(part).sum::<f64>();
        let mean = (sum(&|stage| stage.recent_edges) + f64::EPSILON)
            / (sum(&|stage| stage.recent_batches) + f64::EPSILON);
        let merit = move |stage: &Stage| {
            // A stage with few batches is taken to be near the mean.
            let rate =
                (stage.recent_edges + mean * YIELD_PRIOR) / (stage.recent_batches + YIELD_PRIOR);
            let size =
                1.0 + stage.queue.favoured as f64 + stage.queue.points as f64 / POINTS_PER_FAVOURED;
            size * (rate / mean).clamp(1.0 / YIELD_LEVERAGE, YIELD_LEVERAGE)
        };
        let (merits, pending) = (sum(&merit), sum(&|stage| stage.queue.pending as f64));
        let for_pending = if pending > 0.0 { PENDING_SHARE as f64 / 100.0 } else { 0.0 };
        self.stages.iter().map(move |stage| {
            for_pending * stage.queue.pending as f64 / pending.max(1.0)
                + (1.0 - for_pending) * merit(stage) / merits
        })
    }

    fn draw(&self, random: &mut Random) -> usize {
        const STEPS: usize = 1 << 20;
        let mut left = random.below(STEPS) as f64 / STEPS as f64;
        let is_drawn = |chance| {
            left -= chance;
            left < 0.0
        };
        self.chances().position(is_drawn).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUEUE: QueueSize = QueueSize { points: 40, favoured: 4, pending: 0 };

    fn stages(schedule: Schedule) -> Stages {
        let mut stages = Stages::new(schedule);
        stages.offer([QUEUE; 4].into_iter());
        stages
    }

    /// Plays batches in which each stage yields what `edges` says. Gives the stage of each.
    fn script(stages: &mut Stages, batches: usize, edges: [usize; 4]) -> Vec<usize> {
        let mut random = Random::new(1);
        let batch = |_| {
            let stage = stages.decide(false, &mut random);
            stages.record(stage, BatchYield { edges: edges[stage], ..BatchYield::default() }, 1.0);
            stage
        };
        (0..batches).map(batch).collect()
    }

    fn shares(visits: &[usize]) -> [usize; 4] {
        [0, 1, 2, 3].map(|stage| {
            visits.iter().filter(|&&visit| visit == stage).count() * 100 / visits.len()
        })
    }

    #[test]
    fn every_stage_is_profiled_first_whatever_it_yields() {
        let visits = script(&mut stages(Schedule::Yield), 8, [100, 0, 0, 0]);
        assert_eq!(visits, [0, 0, 1, 1, 2, 2, 3, 3]);
    }

    #[test]
    fn time_follows_yield_and_no_stage_starves() {
        let mut stages = stages(Schedule::Yield);
        let [a, b, c, d] = shares(&script(&mut stages, 2000, [0, 0, 9, 0]));
        assert!(c > 50 && [a, b, d].iter().all(|share| (3..25).contains(share)), "{a} {b} {c} {d}");
        let [a, _, c, _] = shares(&script(&mut stages, 2000, [9, 0, 0, 0])[500..]);
        assert!(a > 50 && c < 20, "{a} {c}");
    }

    #[test]
    fn equal_yields_give_equal_chances_and_pending_points_tip_them() {
        let mut stages = stages(Schedule::Yield);
        let percents = |stages: &Stages| {
            stages.chances().map(|chance| (chance * 100.0).round()).collect::<Vec<_>>()
        };
        for edges in [0, 4] {
            (0..4).for_each(|stage| {
                stages.record(stage, BatchYield { edges, ..BatchYield::default() }, 1.0)
            });
            assert_eq!(percents(&stages), [25.0; 4]);
        }
        stages.offer([0, 1, 0, 2].map(|pending| QueueSize { pending, ..QUEUE }).into_iter());
        // Of the 60% for pending points, one third and two thirds.
        assert_eq!(percents(&stages), [10.0, 30.0, 10.0, 50.0]);
    }

    #[test]
    fn the_yields_of_another_search_take_the_place_of_profiling() {
        let (mut first, mut second) = (stages(Schedule::Yield), stages(Schedule::Yield));
        script(&mut first, 200, [0, 0, 9, 0]);
        second.merge(first.yields());
        assert!(second.chances().eq(first.chances()));
        assert!(shares(&script(&mut second, 8, [0; 4]))[2] > 50);
    }

    #[test]
    fn a_raised_measure_progresses_unless_the_stage_is_the_last() {
        for schedule in [Schedule::Yield, Schedule::DepthFirst] {
            let mut stages = stages(schedule);
            stages.record(1, BatchYield::default(), 1.0);
            assert_eq!(stages.decide(true, &mut Random::new(1)), 2);
            stages.record(3, BatchYield::default(), 1.0);
            assert!(stages.decide(true, &mut Random::new(1)) <= 3);
        }
    }

    #[test]
    fn regression_is_forced_by_batches_by_queue_cycles_and_by_entries() {
        let batches_until_regress = |queue: QueueSize, entries| {
            let mut stages = Stages::new(Schedule::DepthFirst);
            stages.offer([queue; 4].into_iter());
            (1..).find(|_| {
                stages.record(2, BatchYield { entries, ..BatchYield::default() }, 1.0);
                stages.decide(false, &mut Random::new(1)) == 1
            })
        };
        assert_eq!(batches_until_regress(QUEUE, 0), Some(STAY_BATCHES));
        let short = QueueSize { points: 3, ..QUEUE };
        assert_eq!(batches_until_regress(short, 0), Some(3 * STAY_CYCLES));
        assert_eq!(batches_until_regress(QUEUE, STAY_ENTRIES / 2), Some(2));
    }

    #[test]
    fn the_other_schedules_ignore_yield() {
        assert_eq!(script(&mut stages(Schedule::RoundRobin), 6, [9, 0, 0, 0]), [1, 2, 3, 0, 1, 2]);
        let shares = shares(&script(&mut stages(Schedule::Uniform), 2000, [9, 0, 0, 0]));
        assert!(shares.iter().all(|share| (21..29).contains(share)), "{shares:?}");
        let mut visits = script(&mut stages(Schedule::DepthFirst), 5 * STAY_BATCHES, [9, 0, 0, 0]);
        visits.dedup();
        assert_eq!(visits, [0, 3, 2, 1, 0]);
    }
}
