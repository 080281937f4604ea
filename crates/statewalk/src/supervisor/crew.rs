//! The workers of a campaign: starts them, replaces the dead, and adds up what they have done.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use statewalk_campaign::{StageStatus, Status};
use statewalk_conversation::Conversation;
use statewalk_search::Checkpoint;

use super::process::Worker;
use super::totals::{self, add, add_stages};
use super::usage;
use crate::board::Counters;
use crate::protocol::{Briefing, Fuzz, Job, News, Steps, Task, WholeTarget};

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
    /// How many in a row have died young here, other than of a conversation from elsewhere.
    pub young_deaths: u32,
    /// What its worker has yet to confirm.
    pub suspects: Vec<Steps>,
    /// The [`News::weight`] of what its worker has been sent from other machines.
    foreign: u64,
    /// How many lessons it has been sent.
    lessons: u64,
    /// How far along the seats its last lessons went.
    stride: usize,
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

    /// Notes that its worker has got on with something that no counter shows.
    pub fn note_progress(&mut self) {
        self.progress.1 =
            self.worker.as_ref().map_or(0.0, |worker| usage::cpu_seconds(worker.id()));
    }

    /// Its worker, if that is listening to news.
    fn listener(&self) -> Option<&Worker> {
        self.worker.as_ref().filter(|worker| worker.board.counters().behind == 0)
    }
}

pub struct Crew {
    pub seats: Vec<Seat>,
    /// The conversations during which workers have died.
    pub fatal: HashSet<Conversation>,
    started: u64,
    /// The totals of the workers that have ended, in this `statewalk run` or before it.
    earlier: Counters,
    earlier_stages: (Vec<StageStatus>, f64),
    /// Their processor time before it, less that of the children which a shell has bequeathed
    /// by executing statewalk in its own place.
    earlier_cpu_seconds: f64,
}

impl Crew {
    /// Counts on from `status`. The seats share `runs` evenly.
    pub fn new(jobs: u64, runs: Option<u64>, status: &Status) -> Self {
        let jobs = jobs.min(runs.unwrap_or(jobs)).max(1);
        let share = |seat| runs.map(|runs| runs / jobs + u64::from(seat < runs % jobs));
        Self {
            seats: (0..jobs).map(|seat| Seat { runs: share(seat), ..Seat::default() }).collect(),
            fatal: HashSet::new(),
            started: 0,
            earlier: totals::read(status),
            earlier_stages: (status.stages.clone(), status.switch_seconds),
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

    pub fn workers(&mut self) -> impl Iterator<Item = (usize, &mut Worker)> {
        let seats = self.seats.iter_mut().enumerate();
        seats.filter_map(|(number, seat)| Some((number, seat.worker.as_mut()?)))
    }

    pub fn start(
        &mut self,
        seat: usize,
        target: &WholeTarget,
        mut task: Fuzz,
        briefing: Briefing,
    ) -> Result<()> {
        let seat = &mut self.seats[seat];
        // The same seed would lead to the same runs, and a replacement to the same death.
        (task.seed, task.runs) = (task.seed.wrapping_add(self.started), seat.runs);
        self.started += 1;
        (seat.progress, seat.foreign, seat.lessons) = Default::default();
        let task = Task::Fuzz(Box::new(task), briefing);
        seat.worker = Some(Worker::spawn(&Job { target: target.clone(), task })?);
        Ok(())
    }

    /// Notes that a seat's worker has died, and returns what it was playing.
    pub fn note_death(&mut self, seat: usize) -> Conversation {
        let seat = &mut self.seats[seat];
        let Some(worker) = &mut seat.worker else { return Conversation::default() };
        worker.end();
        let (counters, running) = (worker.board.counters(), worker.board.running());
        let is_new = !running.steps.is_empty() && self.fatal.insert(running.clone());
        if counters.runs >= YOUNG_RUNS {
            seat.young_deaths = 0;
        } else if !(is_new && (counters.waiting > 0 || counters.foreign < seat.foreign)) {
            seat.young_deaths += 1;
        }
        running
    }

    /// Ends a seat's worker, and keeps its totals.
    pub fn vacate(&mut self, seat: usize) {
        let seat = &mut self.seats[seat];
        let Some(mut worker) = seat.worker.take() else { return };
        worker.end();
        let (counters, (stages, seconds)) =
            (worker.board.counters(), std::mem::take(&mut seat.stages));
        self.earlier = add(&self.earlier, &counters);
        self.earlier_stages =
            (add_stages(&self.earlier_stages.0, stages), self.earlier_stages.1 + seconds);
        seat.runs = seat.runs.map(|runs| runs.saturating_sub(counters.runs));
    }

    /// Tells all workers but the one that it came `from`.
    pub fn spread(&mut self, from: usize, news: &News) {
        if self.seats.len() > 1 {
            let line = line(news);
            self.workers().filter(|(seat, _)| *seat != from).for_each(|(_, it)| _ = it.tell(&line));
        }
    }

    /// Tells one other worker, and another one each time. The cost of lessons then does not grow
    /// with the workers, and each passes on what it has been told.
    pub fn pass_on(&mut self, from: usize, lessons: Checkpoint) {
        let count = self.seats.len();
        if count > 1 {
            self.seats[from].stride = self.seats[from].stride % (count - 1) + 1;
            let to = (from + self.seats[from].stride) % count;
            let to = &mut self.seats[to];
            // They are large, and must not pile up before a slow worker.
            if let Some(worker) =
                to.listener().filter(|it| it.board.counters().lessons == to.lessons)
            {
                to.lessons += u64::from(worker.tell(&line(&News::Lessons(Box::new(lessons)))));
            }
        }
    }

    /// Gives news from another machine to a worker that has time for it. Says whether one had.
    pub fn hand_over(&mut self, news: &News) -> bool {
        let load = |seat: &Seat| {
            Some(seat.foreign.saturating_sub(seat.listener()?.board.counters().foreign))
        };
        let loads = self.seats.iter_mut().filter_map(|seat| Some((load(seat)?, seat)));
        let Some((..News::MOST_WEIGHT, seat)) = loads.min_by_key(|(load, _)| *load) else {
            return false;
        };
        let is_taken = seat.listener().is_some_and(|worker| worker.tell(&line(news)));
        seat.foreign += if is_taken { news.weight() } else { 0 };
        is_taken
    }

    /// Writes what all workers so far have done into `status`.
    pub fn count(&self, status: &mut Status) {
        let mut totals = self.earlier;
        status.workers = self.seats.len() as u64;
        status.cpu_seconds = self.earlier_cpu_seconds + usage::ended_children_cpu_seconds();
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
        totals::write(&totals, status);
    }
}

fn line(news: &News) -> Arc<[u8]> {
    (serde_json::to_string(news).unwrap_or_default() + "\n").into_bytes().into()
}
