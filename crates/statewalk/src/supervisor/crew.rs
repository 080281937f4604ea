//! The workers of a campaign: starts them, replaces the dead, and adds up what they have done.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::Result;
use statewalk_campaign::{RecordedTarget, StageStatus, Status};
use statewalk_conversation::Conversation;

use super::process::Worker;
use super::totals::{add, add_stages};
use super::usage;
use crate::board::Counters;
use crate::protocol::{Fuzz, Job, News, Task};

/// A worker that burns this much processor time on one run has been corrupted.
const STUCK_SECONDS: f64 = 600.0;
/// A worker dies young if that is within so many runs.
const YOUNG_RUNS: u64 = 10_000;

/// One of the places that `-j` asks for.
#[derive(Default)]
pub struct Seat {
    pub worker: Option<Worker>,
    /// What is left of its share of `--runs`.
    runs: Option<u64>,
    /// Its worker's last report: the stages, and the time for changing snapshots.
    pub stages: (Vec<StageStatus>, f64),
    /// Its worker's counters when they last changed, and its processor time then.
    progress: (Counters, f64),
    /// Hashes of its worker's seeds.
    seeds: HashSet<u64>,
    /// How many in a row have died young here, other than of a seed.
    pub young_deaths: u32,
}

impl Seat {
    pub fn is_stuck(&mut self) -> bool {
        let Some(worker) = &self.worker else { return false };
        let now = (worker.board.counters(), usage::cpu_seconds(worker.id()));
        if now.0 != self.progress.0 {
            self.progress = now;
        }
        now.1 - self.progress.1 > STUCK_SECONDS
    }
}

pub struct Crew {
    pub seats: Vec<Seat>,
    /// The conversations during which workers have died.
    fatal: HashSet<Conversation>,
    hasher: RandomState,
    started: u64,
    /// The totals of the workers that have ended.
    earlier: Counters,
    earlier_stages: (Vec<StageStatus>, f64),
    /// A shell that executes statewalk in its own place bequeaths the time of its children.
    inherited_cpu_seconds: f64,
}

impl Crew {
    /// The seats share `runs` evenly.
    pub fn new(jobs: u64, runs: Option<u64>) -> Self {
        let jobs = jobs.min(runs.unwrap_or(jobs)).max(1);
        let share = |seat| runs.map(|runs| runs / jobs + u64::from(seat < runs % jobs));
        Self {
            seats: (0..jobs).map(|seat| Seat { runs: share(seat), ..Seat::default() }).collect(),
            fatal: HashSet::new(),
            hasher: RandomState::new(),
            started: 0,
            earlier: Counters::default(),
            earlier_stages: Default::default(),
            inherited_cpu_seconds: usage::ended_children_cpu_seconds(),
        }
    }

    pub fn workers(&mut self) -> impl Iterator<Item = (usize, &mut Worker)> {
        let seats = self.seats.iter_mut().enumerate();
        seats.filter_map(|(number, seat)| Some((number, seat.worker.as_mut()?)))
    }

    pub fn start(&mut self, seat: usize, target: &RecordedTarget, mut task: Fuzz) -> Result<()> {
        task.has_company = self.seats.len() > 1;
        let seat = &mut self.seats[seat];
        seat.seeds.clear();
        task.seeds.retain(|seed| {
            !self.fatal.contains(&seed.0) && seat.seeds.insert(self.hasher.hash_one(&seed.0))
        });
        // The same seed would lead to the same runs, and a replacement to the same death.
        (task.seed, task.runs) = (task.seed.wrapping_add(self.started), seat.runs);
        self.started += 1;
        seat.progress = Default::default();
        seat.worker = Some(Worker::spawn(&Job { target: target.clone(), task: Task::Fuzz(task) })?);
        Ok(())
    }

    /// Ends a seat's worker, and keeps its totals. If it `died`, returns what it was playing.
    pub fn vacate(&mut self, seat: usize, died: bool) -> Conversation {
        let seat = &mut self.seats[seat];
        let Some(mut worker) = seat.worker.take() else { return Conversation::default() };
        worker.end();
        let (counters, (stages, seconds)) =
            (worker.board.counters(), std::mem::take(&mut seat.stages));
        self.earlier = add(&self.earlier, &counters);
        self.earlier_stages =
            (add_stages(&self.earlier_stages.0, stages), self.earlier_stages.1 + seconds);
        seat.runs = seat.runs.map(|runs| runs.saturating_sub(counters.runs));
        if !died {
            return Conversation::default();
        }
        let running = worker.board.running();
        if counters.runs >= YOUNG_RUNS {
            seat.young_deaths = 0;
        } else if !seat.seeds.contains(&self.hasher.hash_one(&running)) {
            seat.young_deaths += 1;
        }
        self.fatal.insert(running.clone());
        running
    }

    /// Tells all workers but the one that it came `from`.
    pub fn spread(&mut self, from: usize, news: &News) {
        if self.seats.len() > 1
            && let Ok(line) = serde_json::to_string(news)
        {
            let line: Arc<[u8]> = (line + "\n").into_bytes().into();
            self.workers().filter(|(seat, _)| *seat != from).for_each(|(_, it)| it.tell(&line));
        }
    }

    /// Writes what all workers so far have done into `status`.
    pub fn count(&self, status: &mut Status) {
        let mut totals = self.earlier;
        status.workers = self.seats.len() as u64;
        status.cpu_seconds = usage::ended_children_cpu_seconds() - self.inherited_cpu_seconds;
        (status.stages, status.switch_seconds) = self.earlier_stages.clone();
        for Seat { worker, stages: (stages, seconds), .. } in &self.seats {
            let Some(worker) = worker else { continue };
            totals = add(&totals, &worker.board.counters());
            status.cpu_seconds += usage::cpu_seconds(worker.id());
            status.peak_memory_bytes =
                status.peak_memory_bytes.max(usage::peak_memory(worker.id()));
            status.stages = add_stages(&status.stages, stages.clone());
            status.switch_seconds += seconds;
        }
        status.runs = totals.runs;
        status.messages = totals.messages;
        status.edges = totals.edges;
        status.seed_edges = totals.seed_edges;
        status.total_edges = totals.total_edges;
        status.state_nodes = totals.states.nodes;
        status.state_sequences = totals.states.sequences;
        status.state_values = totals.states.values;
        status.state_transitions = totals.states.transitions;
        status.state_entries = totals.states.entries;
        status.failures = totals.failures;
        status.unreproduced = totals.unreproduced;
        status.ignored = totals.ignored;
        status.stability_samples = totals.samples;
        status.stability = match totals.samples {
            0 => 1.0,
            samples => totals.stable_samples as f64 / samples as f64,
        };
    }
}
