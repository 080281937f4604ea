//! Owns the folder and the display of a campaign, and keeps its workers running.

mod abroad;
mod crew;
mod inbox;
pub mod process;
mod totals;
pub mod usage;
pub mod view;

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use statewalk_campaign::{
    Address, Campaign, Error, FindingSummary, Fleet, History, Secrets, Status, Verdict,
};
use statewalk_conversation::Conversation;

use crate::output::{self, quoted};
use crate::protocol::{Briefing, Fuzz, Message, News, Steps, WholeTarget};
use crew::Crew;
use process::{Received, Worker};
use view::View;

/// How often the clock, the signals and the workers' counters are looked at.
const TICK: Duration = Duration::from_millis(50);
/// The pause when no worker has anything to say.
const IDLE: Duration = Duration::from_millis(10);
const SAVE_PERIOD: Duration = Duration::from_secs(1);
/// How long workers that were told to stop may take. With the time for leaving a fleet, all is over
/// within two seconds.
const GRACE: Duration = Duration::from_millis(1000);
/// In the last third of `--time`, but for no longer than this, confirming and minimizing come first.
const LAST_STRETCH: Duration = Duration::from_secs(30);
const LEAVING: Duration = Duration::from_millis(400);
/// The campaign ends when this many workers in a row die young in one seat.
const YOUNG_DEATHS: u32 = 5;

pub struct Supervisor<'a> {
    campaign: Campaign,
    folder: &'a Path,
    target: WholeTarget,
    task: Fuzz,
    crew: Crew,
    status: Status,
    history: History,
    view: View,
    warned: HashSet<String>,
    /// Whether a finding that is not ignored has shown itself.
    has_found: bool,
    /// The ids of the folder's findings that are yet to get a verdict.
    unchecked: Vec<String>,
    /// Where to meet other machines, until the target has started.
    address: Option<Address>,
    fleet: Option<Fleet>,
    /// What has come from there, and no worker has had time for.
    held: Option<News>,
    interrupted: Arc<AtomicBool>,
    start: Instant,
    started: bool,
    /// Whether the target is not the build that the folder last had.
    is_rebuilt: bool,
    /// Whether every seat has had its first worker.
    is_manned: bool,
    /// Whether the campaign is to end, so that no further seat is filled.
    is_ending: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        campaign: Campaign,
        folder: &'a Path,
        target: WholeTarget,
        mut task: Fuzz,
        jobs: u64,
        address: Option<Address>,
        start: Instant,
    ) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, interrupted.clone())
                .context("cannot handle signals")?;
        }
        let mut status = carried_over(folder)?;
        status.seed = task.seed;
        status.ignored_names = task.ignored.names().into();
        status.corpus = campaign.corpus_size() as u64;
        status.findings = campaign.findings().into();
        status
            .findings
            .iter()
            .flat_map(FindingSummary::causes)
            .for_each(|it| task.ignored.follow(it));
        let program = target.record.program_name();
        let history = History::open(folder, &program, &status)?;
        Ok(Self {
            unchecked: status.findings.iter().map(|finding| finding.id.clone()).collect(),
            address,
            fleet: None,
            held: None,
            campaign,
            folder,
            target,
            crew: Crew::new(jobs, task.runs, &status),
            task,
            view: View::new(program, folder, &status),
            status,
            history,
            warned: HashSet::new(),
            has_found: false,
            interrupted,
            start,
            started: false,
            is_rebuilt: false,
            is_manned: false,
            is_ending: false,
        })
    }

    /// Fuzzes until a budget ends or a signal comes. Returns whether a finding showed itself.
    pub fn run(mut self, time: Option<Duration>) -> Result<bool> {
        let outcome = self.watch(time.unwrap_or(Duration::MAX));
        (0..self.crew.seats.len()).for_each(|seat| self.crew.vacate(seat));
        self.view.clear();
        // A target that never started must not cost an earlier campaign its numbers.
        if self.started {
            self.refresh();
            if let Some(fleet) = self.fleet.take() {
                fleet.leave(&mut self.status, LEAVING);
            }
            output::print(&view::summary(&self.status, self.folder));
            let saved =
                self.campaign.set_status(&self.status).and(self.history.finish(&self.status));
            outcome?;
            saved?;
            return Ok(self.has_found);
        }
        outcome?;
        bail!("the campaign was stopped before the target had started; give it more time")
    }

    fn watch(&mut self, time: Duration) -> Result<()> {
        // The others start once this one has shown that the target can be fuzzed.
        self.start_workers(0..1)?;
        let (mut ticked, mut saved) = (Instant::now(), Instant::now());
        let mut deadline: Option<Instant> = None;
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
            if self.start.elapsed() >= time - (time / 3).min(LAST_STRETCH) {
                self.crew.workers().for_each(|(_, worker)| worker.board.announce_end());
            }
            let interrupted = self.interrupted.swap(false, Ordering::Relaxed);
            match deadline {
                None if interrupted || self.start.elapsed() >= time => {
                    self.stop_workers(None);
                    self.view.announce_stop();
                    deadline = Some(ticked + GRACE);
                }
                // What they have already sent is still received.
                Some(deadline) if interrupted || ticked > deadline => {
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
            self.attend_fleet()?;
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

    fn start_workers(&mut self, mut seats: Range<usize>) -> Result<()> {
        let corpus = if seats.is_empty() { Vec::new() } else { self.campaign.corpus_files()? };
        seats.try_for_each(|seat| self.start_worker(seat, &corpus))
    }

    fn start_worker(&mut self, seat: usize, corpus: &[PathBuf]) -> Result<()> {
        let findings = self.campaign.findings();
        let folder_of = |finding| self.campaign.finding_folder(finding);
        // A finding that is fixed leads to the places where the fix may not hold.
        // One that takes seconds to fail has been played once for its verdict, and that must do.
        let is_quick = |it: &&FindingSummary| {
            !["hang", "out-of-memory"].contains(&&*it.cause.kind) || !it.is_open()
        };
        let failed = (findings.iter().filter(is_quick))
            .flat_map(|finding| Campaign::failure_folders(&folder_of(finding)).unwrap_or_default())
            .map(|folder| Campaign::conversation_file(&folder));
        let suspects = if seat == 0 { self.campaign.suspect_files()? } else { Vec::new() };
        let earlier = corpus.iter().cloned().chain(failed);
        let unchecked = findings.iter().filter(|finding| self.unchecked.contains(&finding.id));
        let briefing = Briefing {
            folder: self.folder.into(),
            earlier: earlier.map(Into::into).collect(),
            suspected: suspects.into_iter().map(Into::into).collect(),
            fatal: self.crew.fatal.iter().cloned().map(Steps).collect(),
            unchecked: unchecked.map(|it| (it.id.clone(), folder_of(it).into())).collect(),
            known: (findings.iter().filter(|it| it.is_open() && !self.unchecked.contains(&it.id)))
                .flat_map(|it| it.causes().cloned())
                .collect(),
            is_keeper: seat == 0,
            has_company: self.crew.seats.len() > 1
                || self.address.is_some()
                || self.fleet.is_some(),
        };
        self.crew.start(seat, &self.target, self.task.clone(), briefing)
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
                self.crew.vacate(seat);
                self.save_suspects(seat)?;
            }
            Received::Message(message) => self.handle(seat, message)?,
            Received::Death(how) => self.replace(seat, &how)?,
        }
        Ok(true)
    }

    fn replace(&mut self, seat: usize, how: &str) -> Result<()> {
        let worker = self.crew.seats[seat].worker.as_ref();
        let was_stopped = worker.is_some_and(|worker| worker.board.stop_requested());
        if was_stopped {
            self.crew.vacate(seat);
            return self.save_suspects(seat);
        }
        let running = self.crew.note_death(seat);
        self.crew.vacate(seat);
        let stored = Secrets::of(&self.target.restore()?).hide_steps(&running.steps);
        let running = Conversation { steps: stored };
        self.crew.seats[seat].suspects.retain(|suspect| suspect.0 != running);
        self.save_suspects(seat)?;
        if let Some(id) =
            self.unchecked.first().filter(|_| self.started && !running.steps.is_empty()).cloned()
        {
            // It might be the end of the next worker too.
            self.add_verdict(
                seat,
                &id,
                Verdict::Diverged.because("a worker died as it was played"),
            )?;
        }
        self.fleet.iter().for_each(Fleet::reread);
        self.status.worker_deaths += 1;
        let mut news = format!("a worker died ({how})");
        if !running.steps.is_empty() {
            news += &format!(" while it played {}", quoted(self.campaign.add_fatal(&running)?));
        }
        if self.crew.seats[seat].young_deaths == YOUNG_DEATHS {
            bail!("workers keep dying: once more, {news}\n{}", Worker::ADVICE);
        }
        if self.is_ending {
            self.warn(news);
            return Ok(());
        }
        self.warn(format!("{news}; starting another"));
        self.start_workers(seat..seat + 1)
    }

    /// Keeps what a worker that has ended did not get to confirm.
    fn save_suspects(&mut self, seat: usize) -> Result<()> {
        let suspects = std::mem::take(&mut self.crew.seats[seat].suspects);
        let files = suspects.iter().map(|Steps(suspect)| self.campaign.add_suspect(suspect));
        if let [first, more @ ..] = &files.collect::<Result<Vec<_>, _>>()?[..] {
            let (others, verb) = match more.len() {
                0 => (String::new(), "is"),
                count => (format!(" and {count} more"), "are"),
            };
            self.view.note(&format!(
                "{}{others} failed or ran long, and {verb} played again when the campaign is continued",
                quoted(first)
            ));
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
        self.status.elapsed_seconds =
            self.status.earlier_seconds + self.start.elapsed().as_secs_f64();
        self.status.corpus = self.campaign.corpus_size() as u64;
        self.status.findings = self.campaign.findings().into();
    }
}

/// The status with which the campaign in `folder` goes on.
fn carried_over(folder: &Path) -> Result<Status> {
    let mut status = match Campaign::read_status(folder) {
        Err(error @ Error::Damaged { .. }) => {
            output::warning(&format!("the counters start from zero: {error}"));
            Status::default()
        }
        other => other?,
    };
    (status.earlier_runs, status.earlier_seconds) = (status.runs, status.elapsed_seconds);
    // The workers tell of these again, if they still hold.
    (status.demoted_variables, status.unsupported_calls, status.fleet) = Default::default();
    Ok(status)
}
