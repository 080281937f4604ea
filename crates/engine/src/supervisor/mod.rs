//! Owns the folder of a campaign, and keeps its workers running.

mod differences;
mod events;
mod fleet;
mod pool;
mod totals;
mod update;

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use statewalk_campaign::{
    Address, Baseline, Campaign, Counterpart, Error, FindingSummary, Fleet, History, Secrets,
    Standing, Status, Verdict, WholeTarget,
};
use statewalk_conversation::Conversation;
use statewalk_model::Target;
use statewalk_model::text::quoted;

use crate::comparison::Comparison;
use crate::process::{ADVICE, Received};
use crate::protocol::Notice;
use crate::tasks::fuzz::{News, Options, Reached, StartingPoint};
use pool::Pool;
pub use update::Update;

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
/// The campaign ends when this many workers in a row die young in one slot.
const YOUNG_DEATHS: u32 = 5;

/// What has come of a campaign.
pub struct Finished {
    /// Whether a finding that counts has shown itself.
    pub has_found: bool,
    /// The edges that it has taken, if it was directed.
    pub reached: Option<Reached>,
}

/// Runs one campaign.
pub struct Supervisor<'a> {
    campaign: Campaign,
    folder: &'a Path,
    target: WholeTarget,
    options: Options,
    pool: Pool,
    status: Status,
    history: History,
    show: &'a mut dyn FnMut(Update<'_>),
    warned: HashSet<String>,
    baseline: Option<Baseline>,
    /// What to compare the target with, until that has started.
    counterpart: Option<Counterpart>,
    comparison: Option<Comparison>,
    /// The edges of all workers, if the campaign is directed.
    reached: Option<Reached>,
    /// Whether a finding that counts has shown itself.
    has_found: bool,
    /// Whether the first worker has played the corpus that it started from.
    has_caught_up: bool,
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
    /// Whether every slot has had its first worker.
    has_all_workers: bool,
    /// Whether the campaign is to end, so that no further slot is filled.
    is_ending: bool,
}

impl<'a> Supervisor<'a> {
    /// `campaign` is the open `folder`. `show` gets all that happens.
    pub fn new(
        (mut campaign, folder): (Campaign, &'a Path),
        baseline: Option<Baseline>,
        target: &Target,
        mut options: Options,
        jobs: u64,
        address: Option<Address>,
        show: &'a mut dyn FnMut(Update<'_>),
    ) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, interrupted.clone())
                .context("cannot handle signals")?;
        }
        campaign.follow(baseline.as_ref())?;
        let mut status = carried_over(folder, show)?;
        status.seed = options.config.seed;
        status.ignored_names = options.ignored.names().into();
        status.corpus = campaign.corpus_size() as u64;
        status.list(campaign.findings());
        let causes = campaign.findings().iter().flat_map(FindingSummary::causes);
        causes.for_each(|it| options.ignored.follow(it));
        let target = WholeTarget::new(target);
        let history = History::open(folder, &target.record.program_name(), &status)?;
        Ok(Self {
            unchecked: campaign
                .findings()
                .iter()
                .filter(|it| it.cause.kind != Counterpart::KIND)
                .map(|it| it.id.clone())
                .collect(),
            address,
            fleet: None,
            held: None,
            campaign,
            folder,
            target,
            pool: Pool::new(jobs, options.runs, &status),
            options,
            show,
            status,
            history,
            warned: HashSet::new(),
            baseline,
            counterpart: None,
            comparison: None,
            reached: None,
            has_found: false,
            has_caught_up: false,
            interrupted,
            start: Instant::now(),
            started: false,
            is_rebuilt: false,
            has_all_workers: false,
            is_ending: false,
        })
    }

    /// Fuzzes until `time` has passed since `start`, the runs are used up or a signal comes.
    pub fn run(mut self, start: Instant, time: Option<Duration>) -> Result<Finished> {
        self.start = start;
        let time = time.unwrap_or(Duration::MAX);
        let outcome = self.watch(time).and_then(|()| self.finish_comparing(time));
        self.comparison = None;
        (0..self.pool.slots.len()).for_each(|slot| self.pool.end_worker(slot));
        // A target that never started must not cost an earlier campaign its numbers.
        if self.started {
            self.refresh();
            if let Some(fleet) = self.fleet.take() {
                fleet.leave(&mut self.status, LEAVING);
            }
            (self.show)(Update::Ended(&self.status));
            let saved =
                self.campaign.set_status(&self.status).and(self.history.finish(&self.status));
            outcome?;
            saved?;
            let is_cut_short =
                self.options.runs.is_none() && !self.has_caught_up && !self.has_found;
            if is_cut_short && self.baseline.is_some() {
                bail!(
                    "the campaign ended before it had played the baseline, so nothing new was tried; give it more time"
                );
            }
            return Ok(Finished { has_found: self.has_found, reached: self.reached });
        }
        outcome?;
        bail!("the campaign was stopped before the target had started; give it more time")
    }

    fn watch(&mut self, time: Duration) -> Result<()> {
        // The others start once this one has shown that the target can be fuzzed.
        self.start_workers(0..1)?;
        let (mut ticked, mut saved) = (Instant::now(), Instant::now());
        let mut deadline: Option<Instant> = None;
        while self.pool.workers().next().is_some() {
            let mut is_idle = true;
            for slot in 0..self.pool.slots.len() {
                is_idle &= !self.receive(slot)?;
            }
            if is_idle {
                std::thread::sleep(IDLE);
            }
            if ticked.elapsed() < TICK {
                continue;
            }
            ticked = Instant::now();
            if self.start.elapsed() >= time - (time / 3).min(LAST_STRETCH) {
                self.pool.workers().for_each(|(_, worker)| worker.board.announce_end());
            }
            let interrupted = self.interrupted.swap(false, Ordering::Relaxed);
            match deadline {
                None if interrupted || self.start.elapsed() >= time => {
                    self.stop_workers(None);
                    (self.show)(Update::Stopping);
                    deadline = Some(ticked + GRACE);
                }
                // What they have already sent is still received.
                Some(deadline) if interrupted || ticked > deadline => {
                    self.pool.workers().for_each(|(_, worker)| drop(worker.end()));
                }
                _ => {}
            }
            for slot in 0..self.pool.slots.len() {
                if self.pool.slots[slot].is_stuck() {
                    self.replace(slot, "it was stuck, and was killed")?;
                }
            }
            self.take_differences()?;
            self.refresh();
            self.exchange_with_fleet()?;
            if self.started {
                self.history.record(&self.status)?;
                (self.show)(Update::Tick(&self.status, &self.history));
                if saved.elapsed() >= SAVE_PERIOD {
                    saved = ticked;
                    self.campaign.set_status(&self.status)?;
                }
            }
        }
        Ok(())
    }

    fn start_workers(&mut self, mut slots: Range<usize>) -> Result<()> {
        let corpus = if slots.is_empty() { Vec::new() } else { self.campaign.corpus_files()? };
        slots.try_for_each(|slot| self.start_worker(slot, &corpus))
    }

    fn start_worker(&mut self, slot: usize, corpus: &[PathBuf]) -> Result<()> {
        let findings = self.campaign.findings();
        let folder_of = |finding| self.campaign.finding_folder(finding);
        // A finding that is fixed leads to the places where the fix may not hold.
        // One that takes seconds to fail has been played once for its verdict, and that must do.
        let is_quick = |it: &&FindingSummary| {
            !["hang", "out-of-memory", "amplification"].contains(&&*it.cause.kind) || !it.is_open()
        };
        let failed = (findings.iter().filter(is_quick))
            .flat_map(|finding| Campaign::failure_folders(&folder_of(finding)).unwrap_or_default())
            .map(|folder| Campaign::conversation_file(&folder));
        let suspects = if slot == 0 { self.campaign.suspect_files()? } else { Vec::new() };
        let (first, rest) =
            self.baseline.as_ref().map_or((&[][..], &[][..]), |it| (&it.first, &it.rest));
        let earlier = first.iter().chain(corpus).cloned().chain(failed);
        let learnt = self.baseline.as_ref().filter(|_| !self.campaign.has_schedule());
        let unchecked = findings.iter().filter(|finding| self.unchecked.contains(&finding.id));
        let start = StartingPoint {
            folder: learnt.map_or(self.folder, |baseline| &baseline.folder).into(),
            remainder: rest
                .iter()
                .skip(slot)
                .step_by(self.pool.slots.len())
                .map(Into::into)
                .collect(),
            earlier: earlier.map(Into::into).collect(),
            suspected: suspects.into_iter().map(Into::into).collect(),
            fatal: self.pool.fatal.iter().cloned().collect(),
            unchecked: unchecked.map(|it| (it.id.clone(), folder_of(it).into())).collect(),
            known: (findings.iter().filter(|it| it.is_open() && !self.unchecked.contains(&it.id)))
                .flat_map(|it| it.causes().cloned())
                .collect(),
            inherited: (findings
                .iter()
                .filter(|it| it.standing == Some(Standing::Known) && !it.is_fixed()))
            .map(|it| (folder_of(it).into(), it.cause.clone()))
            .collect(),
            saves_states: slot == 0,
            is_sharing: self.pool.slots.len() > 1 || self.address.is_some() || self.fleet.is_some(),
        };
        self.pool.start(slot, &self.target, self.options.clone(), start)
    }

    fn stop_workers(&mut self, except: Option<usize>) {
        self.is_ending = true;
        let others = self.pool.workers().filter(|(slot, _)| Some(*slot) != except);
        others.for_each(|(_, worker)| worker.board.request_stop());
    }

    /// Deals with the next thing that a slot's worker has to say. Says whether there was any.
    fn receive(&mut self, slot: usize) -> Result<bool> {
        let Some(worker) = &mut self.pool.slots[slot].worker else { return Ok(false) };
        match worker.receive(Duration::ZERO) {
            Received::Nothing => return Ok(false),
            Received::Finished(peak_memory) => {
                self.status.peak_memory_bytes = self.status.peak_memory_bytes.max(peak_memory?);
                self.pool.end_worker(slot);
                self.save_suspects(slot)?;
            }
            Received::Notice(Notice::Note(text)) => (self.show)(Update::Note(&text)),
            Received::Notice(Notice::Warning(text)) => self.warn(text),
            Received::Notice(Notice::Transcript(_) | Notice::Progress(_)) => {}
            Received::Event(event) => self.handle(slot, event)?,
            Received::Death(how) => self.replace(slot, &how)?,
        }
        Ok(true)
    }

    fn replace(&mut self, slot: usize, how: &str) -> Result<()> {
        let worker = self.pool.slots[slot].worker.as_ref();
        let was_stopped = worker.is_some_and(|worker| worker.board.stop_requested());
        if was_stopped {
            self.pool.end_worker(slot);
            return self.save_suspects(slot);
        }
        let running = self.pool.note_death(slot);
        self.pool.end_worker(slot);
        let stored = Secrets::of(&self.target.restore()).hide_steps(&running.steps);
        let running = Conversation { steps: stored };
        self.pool.slots[slot].suspects.retain(|suspect| *suspect != running);
        self.save_suspects(slot)?;
        if let Some(id) =
            self.unchecked.first().filter(|_| self.started && !running.steps.is_empty()).cloned()
        {
            // The worker died while it replayed this earlier finding. Give the finding a verdict, so
            // that the next worker does not replay it and die too.
            self.add_verdict(
                slot,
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
        if self.pool.slots[slot].young_deaths == YOUNG_DEATHS {
            bail!("workers keep dying: once more, {news}\n{ADVICE}");
        }
        if self.is_ending {
            self.warn(news);
            return Ok(());
        }
        self.warn(format!("{news}; starting another"));
        self.start_workers(slot..slot + 1)
    }

    /// Keeps what a worker that has ended did not get to confirm.
    fn save_suspects(&mut self, slot: usize) -> Result<()> {
        let suspects = std::mem::take(&mut self.pool.slots[slot].suspects);
        let files = suspects.iter().map(|suspect| self.campaign.add_suspect(suspect));
        (self.show)(Update::Unconfirmed(&files.collect::<Result<Vec<_>, _>>()?));
        Ok(())
    }

    /// Each worker repeats the warnings of the first.
    fn warn(&mut self, text: String) {
        if !self.warned.contains(&text) {
            (self.show)(Update::Warning(&text));
            self.warned.insert(text);
        }
    }

    fn refresh(&mut self) {
        self.pool.count(&mut self.status);
        self.status.elapsed_seconds =
            self.status.earlier_seconds + self.start.elapsed().as_secs_f64();
        self.status.corpus = self.campaign.corpus_size() as u64;
        self.status.list(self.campaign.findings());
    }
}

/// The status with which the campaign in `folder` goes on.
fn carried_over(folder: &Path, show: &mut dyn FnMut(Update<'_>)) -> Result<Status> {
    let mut status = match Campaign::read_status(folder) {
        Err(error @ Error::Damaged { .. }) => {
            show(Update::Warning(&format!("the counters start from zero: {error}")));
            Status::default()
        }
        other => other?,
    };
    (status.earlier_runs, status.earlier_seconds) = (status.runs, status.elapsed_seconds);
    // The workers tell of these again, if they still hold.
    (status.demoted_variables, status.unsupported_calls, status.fleet) = Default::default();
    Ok(status)
}
