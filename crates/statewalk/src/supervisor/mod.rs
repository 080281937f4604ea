//! Owns the folder and the display of a campaign, and keeps a worker running.

pub mod process;
mod totals;
pub mod usage;
pub mod view;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use statewalk_campaign::{Campaign, History, RecordedTarget, StageStatus, Status, printable_line};
use statewalk_conversation::Conversation;

use crate::board::Counters;
use crate::commands::inputs;
use crate::output::{self, quoted};
use crate::protocol::{Fuzz, Job, Message, Task};
use process::{Received, Worker};
use totals::{add, add_stages};
use view::View;

/// How often the clock, the signals and the worker's counters are looked at.
const TICK: Duration = Duration::from_millis(50);
const SAVE_PERIOD: Duration = Duration::from_secs(1);
/// How long a worker that was told to stop may take, as it may be confirming a finding.
const GRACE: Duration = Duration::from_secs(10);
/// A worker that burns this much processor time on one run has been corrupted.
const STUCK_SECONDS: f64 = 600.0;
/// The campaign ends when this many workers in a row die young, which is within so many runs.
const YOUNG_DEATHS: u32 = 5;
const YOUNG_RUNS: u64 = 10_000;

enum Ending {
    Finished,
    Died(String),
}

pub struct Supervisor<'a> {
    campaign: Campaign,
    folder: &'a Path,
    target: RecordedTarget,
    /// The first worker's task. A replacement also gets the corpus as it is by then.
    task: Fuzz,
    /// The conversations during which workers have died.
    fatal: HashSet<Conversation>,
    status: Status,
    /// The totals of the workers that have ended.
    earlier: Counters,
    earlier_stages: (Vec<StageStatus>, f64),
    history: History,
    view: View,
    warned: HashSet<String>,
    interrupted: Arc<AtomicBool>,
    start: Instant,
    /// A shell that executes statewalk in its own place bequeaths the time of its children.
    inherited_cpu_seconds: f64,
    started: bool,
    found: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        campaign: Campaign,
        folder: &'a Path,
        target: RecordedTarget,
        task: Fuzz,
        start: Instant,
    ) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, interrupted.clone())
                .context("cannot handle signals")?;
        }
        let mut status = Status::default();
        status.seed = task.seed;
        status.corpus = campaign.corpus_size() as u64;
        status.findings = campaign.findings().into();
        let program = target.program_name();
        let history = History::open(folder, &program, &status)?;
        Ok(Self {
            campaign,
            folder,
            target,
            task,
            fatal: HashSet::new(),
            status,
            earlier: Counters::default(),
            earlier_stages: Default::default(),
            history,
            view: View::new(program, folder),
            warned: HashSet::new(),
            interrupted,
            start,
            inherited_cpu_seconds: usage::ended_children_cpu_seconds(),
            started: false,
            found: false,
        })
    }

    /// Fuzzes until a budget ends or a signal comes. Returns whether a finding showed itself.
    pub fn run(mut self, time: Option<Duration>) -> Result<bool> {
        let outcome = self.keep_a_worker(time.unwrap_or(Duration::MAX));
        self.view.clear();
        // A target that never started must not cost an earlier campaign its numbers.
        if self.started {
            self.refresh(None);
            output::print(&view::summary(&self.status, self.folder));
            let saved =
                self.campaign.set_status(&self.status).and(self.history.finish(&self.status));
            outcome?;
            saved?;
            return Ok(self.found);
        }
        outcome?;
        bail!("the campaign was stopped before the target had started; give it more time")
    }

    fn keep_a_worker(&mut self, time: Duration) -> Result<()> {
        let (mut young_deaths, hasher) = (0, RandomState::new());
        loop {
            let mut task = self.task.clone();
            if self.status.worker_deaths > 0 {
                task.seeds.extend(inputs::entries(self.campaign.corpus_files()?));
            }
            let mut seeds = HashSet::new();
            task.seeds.retain(|seed| {
                !self.fatal.contains(&seed.0) && seeds.insert(hasher.hash_one(&seed.0))
            });
            // The same seed would lead a replacement to the same death.
            task.seed = task.seed.wrapping_add(self.status.worker_deaths);
            task.runs = task.runs.map(|runs| runs.saturating_sub(self.earlier.runs));
            task.saved = self.campaign.findings().iter().map(|old| old.cause.key.clone()).collect();
            let job = Job { target: self.target.clone(), task: Task::Fuzz(task) };
            let mut worker = Worker::spawn(&job)?;
            drop(job);
            let ending = self.watch(&mut worker, time);
            worker.end();
            let counters = worker.board.counters();
            self.earlier = add(&self.earlier, &counters);
            self.earlier_stages = (self.status.stages.clone(), self.status.switch_seconds);
            let Ending::Died(how) = ending? else { return Ok(()) };

            self.status.worker_deaths += 1;
            let running = worker.board.running();
            let mut news = format!("a worker died ({how})");
            if !running.steps.is_empty() {
                news += &format!(" while it played {}", quoted(self.campaign.add_fatal(&running)?));
            }
            if counters.runs >= YOUNG_RUNS {
                young_deaths = 0;
            } else if !seeds.contains(&hasher.hash_one(&running)) {
                young_deaths += 1;
            }
            self.fatal.insert(running);
            if young_deaths == YOUNG_DEATHS {
                bail!("workers keep dying: once more, {news}\n{}", Worker::ADVICE);
            }
            self.warn(format!("{news}; starting another"));
        }
    }

    fn watch(&mut self, worker: &mut Worker, time: Duration) -> Result<Ending> {
        let (mut ticked, mut saved) = (Instant::now(), Instant::now());
        let mut stopping: Option<Instant> = None;
        let mut progress = (Counters::default(), self.status.cpu_seconds);
        loop {
            match worker.receive(TICK) {
                Received::Message(Message::Finished { peak_memory, .. }) => {
                    self.status.peak_memory_bytes = self.status.peak_memory_bytes.max(peak_memory);
                    return Ok(Ending::Finished);
                }
                Received::Message(message) => self.handle(message)?,
                Received::Nothing => {}
                Received::Death(_) if stopping.is_some() => return Ok(Ending::Finished),
                Received::Death(how) => return Ok(Ending::Died(how)),
            }
            if ticked.elapsed() < TICK {
                continue;
            }
            ticked = Instant::now();
            let interrupted = self.interrupted.swap(false, Ordering::Relaxed);
            match stopping {
                None if interrupted || self.start.elapsed() >= time => {
                    worker.board.request_stop();
                    self.view.announce_stop();
                    stopping = Some(ticked);
                }
                // What it has already sent is still received.
                Some(since) if interrupted || since.elapsed() > GRACE => drop(worker.end()),
                _ => {}
            }
            self.refresh(Some(worker));
            let counters = worker.board.counters();
            if counters != progress.0 {
                progress = (counters, self.status.cpu_seconds);
            } else if self.status.cpu_seconds - progress.1 > STUCK_SECONDS {
                return Ok(Ending::Died("it was stuck, and was killed".into()));
            }
            if self.started {
                self.history.record(&self.status)?;
                self.view.update(&self.status, &self.history);
                if saved.elapsed() >= SAVE_PERIOD {
                    saved = ticked;
                    self.campaign.set_status(&self.status)?;
                }
            }
        }
    }

    fn handle(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Started(socket) if !self.started => {
                self.started = true;
                self.campaign.set_target(&self.target)?;
                let (seed, folder) = (self.task.seed, quoted(self.folder));
                self.view
                    .note(&format!("fuzzing {socket} with --seed {seed}, writing to {folder}"));
            }
            Message::Note(text) => self.view.note(&text),
            Message::Warning(text) => self.warn(text),
            Message::UnsupportedCall(name) if !self.status.unsupported_calls.contains(&name) => {
                self.status.unsupported_calls.push(name);
            }
            Message::Demotion { demoted, remedy }
                if self.status.demoted_variables.iter().all(|old| old.name != demoted.name) =>
            {
                let name = printable_line(demoted.name.as_bytes());
                self.view.note(&format!("demoted {name}: {}\n{remedy}", demoted.reason));
                self.status.demoted_variables.push(demoted);
            }
            Message::States(states) => self.campaign.set_states(&states)?,
            Message::Stages { stages, switch_seconds } => {
                self.status.stages = add_stages(&self.earlier_stages.0, stages);
                self.status.switch_seconds = self.earlier_stages.1 + switch_seconds;
            }
            Message::Entry(steps) => self.campaign.add_to_corpus(&steps.0)?,
            Message::Minimized(proof) => {
                let mut all = self.campaign.findings().iter();
                if let Some(saved) = all.find(|old| old.cause.key == proof.cause.key) {
                    let folder = self.campaign.finding_folder(saved);
                    // The finding is safe as it was, and its owner may have moved it by now.
                    if let Err(error) = proof.replace_in(&folder) {
                        self.warn(format!("a finding stays unminimized: {error}"));
                    }
                }
            }
            Message::Finding(proof) => {
                self.found = true;
                let (finding, files) = (proof.finding(), &proof.attachments);
                let new = self.campaign.add_finding_with(&finding, files, &self.target)?.is_some();
                let label = if new { "finding" } else { "found again" };
                self.view.note(&format!("{label}: {}", finding.cause));
            }
            Message::Error(text) => bail!(text),
            _ => {}
        }
        Ok(())
    }

    /// A replacement worker repeats the warnings of the first.
    fn warn(&mut self, text: String) {
        if !self.warned.contains(&text) {
            self.view.note(&format!("warning: {text}"));
            self.warned.insert(text);
        }
    }

    fn refresh(&mut self, worker: Option<&Worker>) {
        let status = &mut self.status;
        let mut totals = self.earlier;
        status.cpu_seconds = usage::ended_children_cpu_seconds() - self.inherited_cpu_seconds;
        if let Some(worker) = worker {
            totals = add(&totals, &worker.board.counters());
            status.cpu_seconds += usage::cpu_seconds(worker.id());
            status.peak_memory_bytes =
                status.peak_memory_bytes.max(usage::peak_memory(worker.id()));
        }
        status.elapsed_seconds = self.start.elapsed().as_secs_f64();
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
        status.corpus = self.campaign.corpus_size() as u64;
        status.findings = self.campaign.findings().into();
    }
}
