//! Owns the folder and the display of a campaign, and keeps its workers running.

mod crew;
pub mod process;
mod totals;
pub mod usage;
pub mod view;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use statewalk_campaign::{Campaign, History, RecordedTarget, Status, printable_line};

use crate::commands::inputs;
use crate::output::{self, quoted};
use crate::protocol::{Fuzz, Message, News, Proof};
use crew::Crew;
use process::{Received, Worker};
use view::View;

/// How often the clock, the signals and the workers' counters are looked at.
const TICK: Duration = Duration::from_millis(50);
/// The pause when no worker has anything to say.
const IDLE: Duration = Duration::from_millis(10);
const SAVE_PERIOD: Duration = Duration::from_secs(1);
/// How long workers that were told to stop may take, as one may be confirming a finding.
const GRACE: Duration = Duration::from_secs(10);
/// The campaign ends when this many workers in a row die young in one seat.
const YOUNG_DEATHS: u32 = 5;

pub struct Supervisor<'a> {
    campaign: Campaign,
    folder: &'a Path,
    target: RecordedTarget,
    /// The task of the first workers. A replacement also gets the corpus as it is by then.
    task: Fuzz,
    crew: Crew,
    status: Status,
    history: History,
    view: View,
    warned: HashSet<String>,
    /// The keys of the findings that have shown themselves, each with the seat that saw it first.
    found: HashMap<String, usize>,
    interrupted: Arc<AtomicBool>,
    start: Instant,
    started: bool,
    /// Whether the campaign is to end, so that no further seat is filled.
    is_ending: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        campaign: Campaign,
        folder: &'a Path,
        target: RecordedTarget,
        task: Fuzz,
        jobs: u64,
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
            crew: Crew::new(jobs, task.runs),
            task,
            status,
            history,
            view: View::new(program, folder),
            warned: HashSet::new(),
            found: HashMap::new(),
            interrupted,
            start,
            started: false,
            is_ending: false,
        })
    }

    /// Fuzzes until a budget ends or a signal comes. Returns whether a finding showed itself.
    pub fn run(mut self, time: Option<Duration>) -> Result<bool> {
        let outcome = self.watch(time.unwrap_or(Duration::MAX));
        (0..self.crew.seats.len()).for_each(|seat| _ = self.crew.vacate(seat, false));
        self.view.clear();
        // A target that never started must not cost an earlier campaign its numbers.
        if self.started {
            self.refresh();
            output::print(&view::summary(&self.status, self.folder));
            let saved =
                self.campaign.set_status(&self.status).and(self.history.finish(&self.status));
            outcome?;
            saved?;
            return Ok(!self.found.is_empty());
        }
        outcome?;
        bail!("the campaign was stopped before the target had started; give it more time")
    }

    fn watch(&mut self, time: Duration) -> Result<()> {
        // The others start once this one has shown that the target can be fuzzed.
        self.start_worker(0)?;
        let (mut ticked, mut saved) = (Instant::now(), Instant::now());
        let mut stopping: Option<Instant> = None;
        while self.crew.workers().next().is_some() {
            let mut is_idle = true;
            for seat in 0..self.crew.seats.len() {
                is_idle &= !self.attend(seat)?;
            }
            if is_idle {
                std::thread::sleep(IDLE);
            }
            if ticked.elapsed() < TICK {
                continue;
            }
            ticked = Instant::now();
            let interrupted = self.interrupted.swap(false, Ordering::Relaxed);
            match stopping {
                None if interrupted || self.start.elapsed() >= time => {
                    self.stop_workers(None);
                    self.view.announce_stop();
                    stopping = Some(ticked);
                }
                // What they have already sent is still received.
                Some(since) if interrupted || since.elapsed() > GRACE => {
                    self.crew.workers().for_each(|(_, worker)| drop(worker.end()));
                }
                _ => {}
            }
            for seat in 0..self.crew.seats.len() {
                if self.crew.seats[seat].is_stuck() {
                    self.replace(seat, "it was stuck, and was killed")?;
                }
            }
            self.refresh();
            if self.started {
                self.history.record(&self.status)?;
                self.view.update(&self.status, &self.history);
                if saved.elapsed() >= SAVE_PERIOD {
                    saved = ticked;
                    self.campaign.set_status(&self.status)?;
                }
            }
        }
        Ok(())
    }

    fn start_worker(&mut self, seat: usize) -> Result<()> {
        let mut task = self.task.clone();
        if self.status.worker_deaths > 0 {
            task.seeds.extend(inputs::entries(self.campaign.corpus_files()?));
        }
        task.saved = self.campaign.findings().iter().map(|old| old.cause.key.clone()).collect();
        self.crew.start(seat, &self.target, task)
    }

    fn stop_workers(&mut self, except: Option<usize>) {
        self.is_ending = true;
        let others = self.crew.workers().filter(|(seat, _)| Some(*seat) != except);
        others.for_each(|(_, worker)| worker.board.request_stop());
    }

    /// Deals with the next thing that a seat's worker has to say. Says whether there was any.
    fn attend(&mut self, seat: usize) -> Result<bool> {
        let Some(worker) = &mut self.crew.seats[seat].worker else { return Ok(false) };
        match worker.receive(Duration::ZERO) {
            Received::Nothing => return Ok(false),
            Received::Message(Message::Finished { peak_memory, .. }) => {
                self.status.peak_memory_bytes = self.status.peak_memory_bytes.max(peak_memory);
                self.crew.vacate(seat, false);
            }
            Received::Message(message) => self.handle(seat, message)?,
            Received::Death(how) => self.replace(seat, &how)?,
        }
        Ok(true)
    }

    fn replace(&mut self, seat: usize, how: &str) -> Result<()> {
        let worker = self.crew.seats[seat].worker.as_ref();
        let was_stopped = worker.is_some_and(|worker| worker.board.stop_requested());
        let running = self.crew.vacate(seat, !was_stopped);
        if was_stopped {
            return Ok(());
        }
        self.status.worker_deaths += 1;
        let mut news = format!("a worker died ({how})");
        if !running.steps.is_empty() {
            news += &format!(" while it played {}", quoted(self.campaign.add_fatal(&running)?));
        }
        if self.crew.seats[seat].young_deaths == YOUNG_DEATHS {
            bail!("workers keep dying: once more, {news}\n{}", Worker::ADVICE);
        }
        self.warn(format!("{news}; starting another"));
        self.start_worker(seat)
    }

    fn handle(&mut self, seat: usize, message: Message) -> Result<()> {
        match message {
            Message::Started(socket) if !self.started => {
                self.started = true;
                self.campaign.set_target(&self.target)?;
                let (seed, folder) = (self.task.seed, quoted(self.folder));
                self.view
                    .note(&format!("fuzzing {socket} with --seed {seed}, writing to {folder}"));
                if !self.is_ending {
                    (1..self.crew.seats.len()).try_for_each(|seat| self.start_worker(seat))?;
                }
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
            // The workers have each other's values and transitions, so one record does for all.
            Message::States(states) if seat == 0 => self.campaign.set_states(&states)?,
            Message::Stages { stages, switch_seconds } => {
                self.crew.seats[seat].stages = (stages, switch_seconds);
            }
            Message::Pioneer(steps) => {
                self.campaign.add_to_corpus(&steps.0)?;
                self.crew.spread(seat, &News::Entry(steps));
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
            Message::Finding(proof) => self.add_finding(seat, &proof)?,
            Message::Error(text) => bail!(text),
            _ => {}
        }
        Ok(())
    }

    fn add_finding(&mut self, seat: usize, proof: &Proof) -> Result<()> {
        let (finding, key) = (proof.finding(), &proof.cause.key);
        let added = self.campaign.add_finding_with(&finding, &proof.attachments, &self.target)?;
        if *self.found.entry(key.clone()).or_insert(seat) == seat {
            let label = if added.is_some() { "finding" } else { "found again" };
            self.view.note(&format!("{label}: {}", finding.cause));
            self.crew.spread(seat, &News::Finding(key.clone()));
            if self.task.stop_unless.as_ref().is_some_and(|old| !old.contains(key))
                && !self.is_ending
            {
                // This one stops by itself, once it has minimized the finding.
                self.stop_workers(Some(seat));
            }
        }
        Ok(())
    }

    /// Each worker repeats the warnings of the first.
    fn warn(&mut self, text: String) {
        if !self.warned.contains(&text) {
            self.view.note(&format!("warning: {text}"));
            self.warned.insert(text);
        }
    }

    fn refresh(&mut self) {
        self.crew.count(&mut self.status);
        self.status.elapsed_seconds = self.start.elapsed().as_secs_f64();
        self.status.corpus = self.campaign.corpus_size() as u64;
        self.status.findings = self.campaign.findings().into();
    }
}
