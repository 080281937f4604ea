//! The workers of a campaign: starts them, replaces the dead, and adds up what they have done.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use statewalk_campaign::{Status, WholeTarget};
use statewalk_conversation::Conversation;
use statewalk_search::Checkpoint;

use super::totals::{self, add};
use crate::board::Counters;
use crate::process::Worker;
use crate::tasks::fuzz::{Fuzz, News, Options, StartingPoint};
use crate::usage;
use crate::yields::Yields;

/// A worker that burns this much processor time on one run has been corrupted.
const STUCK_SECONDS: f64 = 600.0;
/// A worker dies young if that is within so many runs.
const YOUNG_RUNS: u64 = 10_000;

/// One of the places that `-j` asks for.
#[derive(Default)]
pub struct Slot {
    pub worker: Option<Worker<Fuzz>>,
    /// What is left of its share of `--runs`.
    runs: Option<u64>,
    /// Its worker's last report.
    pub yields: Yields,
    /// Its worker's counters when they last changed, and its processor time then.
    progress: (Counters, f64),
    /// How many in a row have died young here, other than of a conversation from elsewhere.
    pub young_deaths: u32,
    /// What its worker has yet to confirm.
    pub suspects: Vec<Conversation>,
    /// The [`News::weight`] of what its worker has been sent from other machines.
    foreign: u64,
    /// How many checkpoints it has been sent.
    checkpoints: u64,
    /// How far along the slots its last checkpoint went.
    stride: usize,
}

impl Slot {
    pub fn is_stuck(&mut self) -> bool {
        let Some(worker) = &self.worker else { return false };
        let now = (worker.board.counters(), usage::cpu_seconds(worker.id()));
        if now.0 != self.progress.0 {
            self.progress = now;
        }
        now.1 - self.progress.1 > STUCK_SECONDS
    }

    /// Notes that its worker has got on with something that no counter shows.
    pub fn note_progress(&mut self) {
        self.progress.1 =
            self.worker.as_ref().map_or(0.0, |worker| usage::cpu_seconds(worker.id()));
    }

    /// Its worker, if that is listening to news.
    fn listener(&self) -> Option<&Worker<Fuzz>> {
        self.worker.as_ref().filter(|worker| worker.board.counters().behind == 0)
    }
}

pub struct Pool {
    pub slots: Vec<Slot>,
    /// The conversations during which workers have died.
    pub fatal: HashSet<Conversation>,
    started: u64,
    /// The totals of the workers that have ended, in this `statewalk run` or before it.
    earlier: Counters,
    earlier_yields: Yields,
    /// The workers' processor time in earlier `run`s. When a shell executes statewalk in its own
    /// place, Linux counts that shell's children as ours, so their time is subtracted here.
    earlier_cpu_seconds: f64,
}

impl Pool {
    /// Counts on from `status`. The slots share `runs` evenly.
    pub fn new(jobs: u64, runs: Option<u64>, status: &Status) -> Self {
        let jobs = jobs.min(runs.unwrap_or(jobs)).max(1);
        let share = |slot| runs.map(|runs| runs / jobs + u64::from(slot < runs % jobs));
        Self {
            slots: (0..jobs).map(|slot| Slot { runs: share(slot), ..Slot::default() }).collect(),
            fatal: HashSet::new(),
            started: 0,
            earlier: totals::read(status),
            earlier_yields: Yields::of(status),
            earlier_cpu_seconds: status.cpu_seconds - usage::ended_children_cpu_seconds(),
        }
    }

    /// Drops the figures that say nothing of another build of the target.
    pub fn forget_build(&mut self) {
        let Counters { runs, messages, failures, unreproduced, ignored, .. } = self.earlier;
        self.earlier =
            Counters { runs, messages, failures, unreproduced, ignored, ..Counters::default() };
    }

    /// Drops the earlier coverage, once a worker has measured the corpus.
    pub fn forget_edges(&mut self) {
        (self.earlier.edges, self.earlier.total_edges) = (0, 0);
    }

    pub fn workers(&mut self) -> impl Iterator<Item = (usize, &mut Worker<Fuzz>)> {
        let slots = self.slots.iter_mut().enumerate();
        slots.filter_map(|(number, slot)| Some((number, slot.worker.as_mut()?)))
    }

    pub fn start(
        &mut self,
        slot: usize,
        target: &WholeTarget,
        mut options: Options,
        start: StartingPoint,
    ) -> Result<()> {
        let slot = &mut self.slots[slot];
        // The same seed would lead to the same runs, and a replacement to the same death.
        (options.config.seed, options.runs) =
            (options.config.seed.wrapping_add(self.started), slot.runs);
        self.started += 1;
        (slot.progress, slot.foreign, slot.checkpoints) = Default::default();
        slot.worker = Some(Worker::spawn(target, &Fuzz { options, start })?);
        Ok(())
    }

    /// Notes that a slot's worker has died, and returns what it was playing.
    pub fn note_death(&mut self, slot: usize) -> Conversation {
        let slot = &mut self.slots[slot];
        let Some(worker) = &mut slot.worker else { return Conversation::default() };
        worker.end();
        let (counters, running) = (worker.board.counters(), worker.board.running());
        let is_new = !running.steps.is_empty() && self.fatal.insert(running.clone());
        if counters.runs >= YOUNG_RUNS {
            slot.young_deaths = 0;
        } else if !(is_new && (counters.waiting > 0 || counters.foreign < slot.foreign)) {
            slot.young_deaths += 1;
        }
        running
    }

    /// Ends a slot's worker, and keeps its totals.
    pub fn end_worker(&mut self, slot: usize) {
        let slot = &mut self.slots[slot];
        let Some(mut worker) = slot.worker.take() else { return };
        worker.end();
        let counters = worker.board.counters();
        self.earlier = add(&self.earlier, &counters);
        self.earlier_yields.add(&std::mem::take(&mut slot.yields));
        slot.runs = slot.runs.map(|runs| runs.saturating_sub(counters.runs));
    }

    /// Tells all workers but the one that it came `from`.
    pub fn spread(&mut self, from: usize, news: &News) {
        if self.slots.len() > 1 {
            let line = line(news);
            self.workers().filter(|(slot, _)| *slot != from).for_each(|(_, it)| _ = it.tell(&line));
        }
    }

    /// Tells one other worker, and another one each time. The cost of checkpoints then does not grow
    /// with the workers, and each passes on what it has been told.
    pub fn pass_on(&mut self, from: usize, checkpoint: Checkpoint) {
        let count = self.slots.len();
        if count > 1 {
            self.slots[from].stride = self.slots[from].stride % (count - 1) + 1;
            let to = (from + self.slots[from].stride) % count;
            let to = &mut self.slots[to];
            // They are large, and must not pile up before a slow worker.
            if let Some(worker) =
                to.listener().filter(|it| it.board.counters().checkpoints == to.checkpoints)
            {
                to.checkpoints +=
                    u64::from(worker.tell(&line(&News::Checkpoint(Box::new(checkpoint)))));
            }
        }
    }

    /// Gives news from another machine to a worker that has time for it. Says whether one had.
    pub fn hand_over(&mut self, news: &News) -> bool {
        let load = |slot: &Slot| {
            Some(slot.foreign.saturating_sub(slot.listener()?.board.counters().foreign))
        };
        let loads = self.slots.iter_mut().filter_map(|slot| Some((load(slot)?, slot)));
        let Some((..News::MOST_WEIGHT, slot)) = loads.min_by_key(|(load, _)| *load) else {
            return false;
        };
        let is_taken = slot.listener().is_some_and(|worker| worker.tell(&line(news)));
        slot.foreign += if is_taken { news.weight() } else { 0 };
        is_taken
    }

    /// Writes what all workers so far have done into `status`.
    pub fn count(&self, status: &mut Status) {
        let mut totals = self.earlier;
        status.workers = self.slots.len() as u64;
        status.cpu_seconds = self.earlier_cpu_seconds + usage::ended_children_cpu_seconds();
        let mut all = self.earlier_yields.clone();
        for Slot { worker, yields, .. } in &self.slots {
            let Some(worker) = worker else { continue };
            totals = add(&totals, &worker.board.counters());
            status.cpu_seconds += usage::cpu_seconds(worker.id());
            status.peak_memory_bytes =
                status.peak_memory_bytes.max(usage::peak_memory(worker.id()));
            all.add(yields);
        }
        all.write(status);
        totals::write(&totals, status);
    }
}

fn line(news: &News) -> Arc<[u8]> {
    (serde_json::to_string(news).unwrap_or_default() + "\n").into_bytes().into()
}
