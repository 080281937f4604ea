//! The strategies that make runs from one snapshot, and the order in which they get their turn.
//!
//! Whole conversations belong to no job: the seeds, and all else in [`crate::seeds`].

mod approach;
mod batch;
mod cover;
mod decode;
mod fill;
mod key_bytes;
mod leap;
mod mutate;
mod probe;
mod reorder;
mod solve;
mod sweep;
mod trim;

pub use batch::Batch;
use statewalk_model::{Outcome, Run, RunOptions};
pub use trim::Trim;

use crate::config::{Config, Technique};
use crate::draft::Draft;
use crate::feedback::states::StateSpace;
use crate::mutate::{Donors, Mutator};
use crate::schedule::{Plan, Protocol};
use crate::tuning::{MOST_REPAIRS, SOLVING_ALLOWANCE};

/// What one job has cost and found. An entry counts for the job that made its mutant, so trimming
/// has only runs and cost. Seeds count for no job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JobYield {
    /// The job's name for `--without`.
    pub name: &'static str,
    /// Its runs, with those that played one of its mutants again.
    pub runs: u64,
    /// What they cost, as in [`Stats::cost`](crate::Stats::cost).
    pub cost: u64,
    /// The entries that it added to the corpus.
    pub entries: u64,
    /// The edges that those were the first to reach.
    pub edges: u64,
}

/// What a job works with.
pub struct Context<'a> {
    pub config: &'a Config,
    pub batch: &'a mut Batch,
    /// The steps of the run.
    pub draft: &'a mut Draft,
    pub mutator: &'a mut Mutator,
    pub donors: Donors<'a>,
    pub states: &'a StateSpace,
    pub protocol: &'a Protocol,
}

trait Job {
    /// Starts a batch.
    fn begin(&mut self, _cx: &mut Context<'_>) {}

    /// Writes a run into the empty draft, or returns false to give the next job the turn.
    fn next(&mut self, cx: &mut Context<'_>) -> bool;

    /// Takes the result of that run. By default it counts as a mutant of the batch's entry.
    fn observe(&mut self, cx: &mut Context<'_>, _run: &Run) {
        cx.batch.count_offspring(cx.states.position());
    }
}

type JobField = fn(&mut Jobs) -> &mut dyn Job;

/// Each job with the technique that names it, in the order in which they are offered a run.
const ORDER: &[(Technique, JobField)] = &[
    (Technique::Probes, |jobs| &mut jobs.probe),
    (Technique::Encodings, |jobs| &mut jobs.decode),
    (Technique::Comparisons, |jobs| &mut jobs.solve),
    (Technique::Reordering, |jobs| &mut jobs.reorder),
    (Technique::StateCover, |jobs| &mut jobs.cover),
    (Technique::Approaches, |jobs| &mut jobs.approach),
    (Technique::Boundaries, |jobs| &mut jobs.leap),
    (Technique::Fills, |jobs| &mut jobs.fill),
    (Technique::Sweeps, |jobs| &mut jobs.sweep),
    (Technique::KeyBytes, |jobs| &mut jobs.key_bytes),
    (Technique::RandomMutants, |jobs| &mut jobs.mutate),
];

/// Whether a job gets its turns. Solving always does, as it also plays the step unchanged.
fn is_on(technique: Technique, config: &Config) -> bool {
    technique == Technique::Comparisons || config.uses(technique)
}

/// Whether a job has a part in a batch with `plan`.
fn suits(technique: Technique, plan: Plan) -> bool {
    match plan {
        Plan::Reorder => technique == Technique::Reordering,
        Plan::Cover { .. } => technique == Technique::StateCover,
        Plan::Approach { .. } => technique == Technique::Approaches,
        Plan::Mutate => !matches!(
            technique,
            Technique::Reordering | Technique::StateCover | Technique::Approaches
        ),
    }
}

#[derive(Default)]
pub struct Jobs {
    probe: probe::Probe,
    solve: solve::Solve,
    reorder: reorder::Reorder,
    cover: cover::Cover,
    approach: approach::Approach,
    leap: leap::Leap,
    decode: decode::Decode,
    pub fill: fill::Fill,
    sweep: sweep::Sweep,
    key_bytes: key_bytes::KeyBytes,
    mutate: mutate::Mutate,
    /// The index in [`ORDER`] of the job that made the last mutant.
    current: usize,
    /// How often the last mutant's checksums have been mended.
    repairs: usize,
    yields: [JobYield; ORDER.len()],
    trim_yield: JobYield,
}

impl Jobs {
    pub fn begin(&mut self, cx: &mut Context<'_>) {
        for (_, job) in ORDER.iter().filter(|(technique, _)| is_on(*technique, cx.config)) {
            job(self).begin(cx);
        }
    }

    /// Drafts the batch's next run, if some job has one, and says how to play it.
    pub fn next(&mut self, cx: &mut Context<'_>) -> Option<RunOptions> {
        cx.draft.clear();
        cx.mutator.tokens.begin();
        (cx.mutator.mix.current, cx.batch.used, self.repairs) = (None, 1, 0);
        self.current = ORDER.iter().position(|(it, job)| {
            is_on(*it, cx.config) && suits(*it, cx.batch.choice.plan) && job(self).next(cx)
        })?;
        if !self.probe.is_over() {
            return Some(cx.batch.set_options(0, true));
        }
        let extra_fuel = cx.batch.complete(cx.draft, cx.mutator);
        let logs = self.solve.needs_log() || self.decode.needs_log() || self.probe.has_checksum;
        Some(cx.batch.set_options(extra_fuel, logs || cx.batch.choice.to_boundary.is_some()))
    }

    /// Mends a checksum that `run` failed. Says whether the draft is to be played again.
    pub fn repair(&mut self, cx: &mut Context<'_>, run: &Run) -> bool {
        self.repairs += 1;
        self.probe.is_over()
            && self.probe.has_checksum
            && self.repairs <= MOST_REPAIRS
            && run.outcome == Outcome::Completed
            && cx.mutator.checksums.repair(cx.draft, &run.comparisons)
    }

    /// Takes the result of the run that was drafted last.
    pub fn observe(&mut self, cx: &mut Context<'_>, run: &Run) {
        cx.batch.runs += 1;
        if self.probe.is_over() && self.solve.is_at_baseline() {
            self.sweep.observe_baseline(cx, run);
        }
        self.decode.watch(cx, run);
        let (_, job) = ORDER[self.current];
        job(self).observe(cx, run);
        if !self.solve.needs_log() {
            self.decode.stop_watching();
        }
    }

    /// Adds to what `batch` has cost. A run `is_lost` if it failed or was cut.
    pub fn charge(&self, batch: &mut Batch, cost: u64, is_lost: bool) {
        batch.result.cost = batch.result.cost.saturating_add(cost);
        if is_lost && batch.choice.first && !self.solve.is_over() {
            batch.forgiven = batch.forgiven.saturating_add(cost).min(SOLVING_ALLOWANCE);
        }
    }

    /// Notes that the last mutant has joined the corpus with so many new edges.
    pub fn reward(&mut self, cx: &mut Context<'_>, edges: usize) {
        cx.mutator.mix.reward(edges);
        cx.batch.result.edges += edges;
        cx.batch.result.entries += 1;
        self.key_bytes.reward();
    }

    /// Counts a run of a batch, after which the corpus had so many more entries and edges.
    pub fn count(&mut self, is_trim: bool, cost: u64, entries: u64, edges: u64) {
        let maker = &mut self.yields[self.current];
        (maker.entries, maker.edges) = (maker.entries + entries, maker.edges + edges);
        let payer = if is_trim { &mut self.trim_yield } else { maker };
        (payer.runs, payer.cost) = (payer.runs + 1, payer.cost.saturating_add(cost));
    }

    pub fn yields(&self) -> Vec<JobYield> {
        let all = ORDER.iter().map(|&(technique, _)| technique).zip(self.yields);
        let all = all.chain([(Technique::Trimming, self.trim_yield)]);
        all.map(|(technique, it)| JobYield { name: technique.name(), ..it }).collect()
    }
}
