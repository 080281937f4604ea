//! Makes the plan's moves against the real target.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use statewalk_conversation::{Connection, Step};
use statewalk_model::text::escape;
use statewalk_model::{Source, Target};
use statewalk_runner::{Action, Launch, Place};

use crate::channels::Channels;
use crate::idleness::Idleness;
use crate::limits::Limits;
use crate::plan::{Input, Move};
use crate::processes::{self, Activity};
use crate::sandbox::Host;
use crate::settling::{Due, LONGEST_LOOK_PERIOD, LOOK_PERIOD, QUICK_LOOK_PERIOD};
use crate::transcript::Transcript;
use crate::watch::Watch;
use crate::{Ending, Job, Replayed, debugging, descriptors, leak_check, served, sockets};

/// How long a target that hung asleep in the emulated run must stay so here.
const DEADLOCK_TIME: Duration = Duration::from_secs(2);
/// How long the threads get to stop for a `together`. One that waits in `vfork` never does.
const STOPPING_TIME: Duration = Duration::from_secs(1);
const INETD_PORT: u16 = 1024;

/// Ends a play early.
pub(crate) enum Stop {
    Ended(Ending),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

pub(crate) struct Player<'a> {
    pub job: &'a Job,
    pub host: Host,
    /// The folder in which the target is started.
    directory: &'a Path,
    pub watch: Watch,
    pub channels: Channels<'a>,
    pub limits: Limits,
    pub transcript: Transcript,
    pub began: Instant,
    pub due: Due,
    /// The target's threads at the last look.
    pub threads: Vec<Activity>,
    pub idleness: Idleness,
    /// Whether it gave any sign during the last look.
    pub was_active: bool,
    pub is_started: bool,
}

pub fn play(job: &Job, target: &Target, launch: &Launch, host: Host) -> Result<Replayed> {
    let mut channels = Channels::new(&job.plan, job.is_isolated, &target.directory);
    let dials = || job.plan.moves.iter().flat_map(|made| &made.dials);
    let is_remote = |at: &&Place| {
        at.address().is_some_and(|address| !super::sockets::reachable(address).ip().is_loopback())
    };
    if let Some(at) = dials().find(is_remote).filter(|_| !job.is_isolated) {
        return Err(anyhow!(
            "the target dials {at}, which with no isolation is another machine; \
             point it at a loopback address, or drop --no-isolation"
        ));
    }
    if let Some(need) = job.plan.need_for_isolation().filter(|_| !job.is_isolated) {
        return Err(anyhow!("the conversation {need}, which needs isolation; drop --no-isolation"));
    }
    // With no isolation, the target must not reach whatever else holds one of these.
    let first = job.plan.moves.first().map_or(0, |made| made.dials.len());
    for at in dials().take(if job.is_isolated { first } else { usize::MAX }) {
        channels.listen(at)?;
    }
    let port = if job.is_isolated { target.listen.port.unwrap_or(INETD_PORT) } else { 0 };
    let connection = (job.plan.input == Input::Inetd).then(|| channels.pair(port)).transpose()?;
    let watch =
        descriptors::with_usual_limit(|| Watch::start(job, target, launch, &host, connection))?;
    let mut player = Player {
        job,
        host,
        directory: &target.directory,
        watch,
        channels,
        limits: Limits::new(job, target),
        transcript: Transcript::default(),
        began: Instant::now(),
        due: Due::default(),
        threads: Vec::new(),
        idleness: Idleness::default(),
        was_active: false,
        is_started: false,
    };
    let ending = match player.play() {
        Ok(()) => Ending::Completed,
        Err(Stop::Ended(ending)) => ending,
        Err(Stop::Error(error)) => return Err(error),
    };
    let (mut transcript, mut signs) = player.transcript.finish();
    signs.status = player.watch.has_ended.then_some(player.watch.status);
    signs.is_deaf =
        job.plan.served.as_ref().is_some_and(|it| matches!(sockets::find(it, None), Ok(None)));
    if player.watch.has_ended && matches!(ending, Ending::Completed) {
        let status = player.watch.status;
        if !player.is_started {
            return Err(anyhow!(
                "on the real kernel the target exited during start-up, with status {status}\n{}",
                transcript.join("\n")
            ));
        }
        if !job.checks_leaks {
            transcript.push(format!("  the target exited with status {status}"));
        }
    }
    Ok(Replayed { reports: player.watch.reports(), transcript, ending, signs })
}

impl Player<'_> {
    fn play(&mut self) -> Result<(), Stop> {
        let moves = &self.job.plan.moves;
        for (index, made) in moves.iter().enumerate() {
            made.dials.iter().try_for_each(|at| self.channels.listen(at))?;
            self.limits.renew(&self.threads);
            if self.job.is_debugged && Some(index) == debugging::last_move(moves) {
                return self.hand_over(made);
            }
            if index.checked_sub(1).is_none_or(|last| moves[last].round != made.round) {
                self.transcript.begin_round(made.round.as_ref());
            }
            if made.is_held {
                self.transcript.say(format!("> {}", Step::Together));
                self.pause()?;
            }
            self.due.add_reply(made.reply);
            self.act(made)?;
            let is_silent = matches!(
                made.action,
                Action::Refer { .. } | Action::Create(_) | Action::Detach { .. }
            );
            if made.is_held || is_silent {
                continue;
            }
            self.watch.pause.end();
            // A hang's last sleep is the hour that it took to call it one.
            let is_hang = self.job.expects_hang && index + 1 == moves.len();
            self.expect(made, if is_hang { made.sleep.min(DEADLOCK_TIME) } else { made.sleep });
            // The target is not done until its dial has been answered.
            if !matches!(moves.get(index + 1), Some(Move { action: Action::Accept { .. }, .. })) {
                // The target has the last word after the last move, whatever that is a part of.
                let is_hurried = made.round.is_some() && index + 1 < moves.len();
                self.settle(if is_hurried { QUICK_LOOK_PERIOD } else { LOOK_PERIOD })?;
                self.conclude()?;
            }
        }
        self.watch.pause.end();
        if self.job.expects_hang {
            self.look_for_sleepers()?;
        }
        if self.job.checks_leaks {
            self.check_leaks()?;
        }
        Ok(())
    }

    pub(crate) fn act(&mut self, made: &Move) -> Result<(), Stop> {
        match made.action {
            Action::Start | Action::Follow => {}
            Action::Connect { connection, ref to, is_new, from } => {
                let missing = format!("the target did not listen on {to}");
                let at = self.obtain(missing, |player| {
                    player.channels.connect(connection, to, is_new, from)
                })?;
                let from =
                    if from == Source::default() { String::new() } else { format!(" {from}") };
                self.transcript.say(format!("connected to {at}{from}"));
            }
            Action::Accept { connection, ref at } => {
                let accept =
                    |player: &mut Self| Ok(player.channels.accept(connection, at)?.then_some(()));
                self.obtain(format!("the target did not dial {at}"), accept)?;
                self.transcript.say(format!("the target dialled {at}"));
            }
            Action::Send { connection, ref bytes } => {
                self.channels.aim(connection, made.follows);
                self.send(connection, &made.filled_in(bytes));
            }
            Action::Fill { connection, ref bytes, times } => {
                self.fill(made, connection, bytes, times)?;
            }
            Action::Stall { connection, room } => {
                self.show(&Step::Stall { connection, room });
                self.channels.limit(connection, Some(room));
            }
            Action::Resume { connection } => {
                self.show(&Step::Resume { connection });
                self.channels.limit(connection, None);
            }
            Action::Shutdown { connection } => {
                self.show(&Step::Shutdown { connection });
                self.channels.shut_down(connection);
            }
            Action::Close { connection } => {
                self.show(&Step::Close { connection });
                self.channels.close(connection);
            }
            Action::Detach { connection } => {
                self.show(&Step::Detach { connection });
                self.channels.detach(connection);
            }
            Action::CloseDetached => {
                self.show(&Step::CloseDetached);
                self.channels.close_detached();
            }
            Action::Signal(signal) => {
                self.show(&Step::Signal(signal));
                processes::signal_main(signal);
            }
            Action::Wait(time) => self.wait(time, made.is_held)?,
            Action::Refer(ref reference) => {
                self.transcript.heard().refer(reference);
            }
            Action::Create(ref file) => {
                self.transcript.say(format!("> {file}"));
                served::create(self.directory, file)
                    .map_err(|error| stuck(format!("that path cannot be made: {error}; unless you are root, its folder needs your user and group")))?;
            }
            Action::Release(ref bytes) => {
                let bytes = &*made.filled_in(bytes);
                // A thread that is stopped has left the call that takes these bytes.
                self.watch.pause.end();
                let missing = "the target did not ask for more input".into();
                self.obtain(missing, |player| Ok(player.watch.release(bytes).then_some(())))?;
                self.transcript.say(format!("> in the target's buffer: \"{}\"", escape(bytes)));
            }
        }
        Ok(())
    }

    pub(crate) fn show(&mut self, step: &Step) {
        self.transcript.say(format!("> {step}"));
    }

    /// Gives the message with its references resolved, if it could be sent.
    pub(crate) fn send(&mut self, connection: Connection, bytes: &[u8]) -> Option<Vec<u8>> {
        let bytes = self.transcript.heard().resolve(bytes).to_vec();
        self.show(&Step::Send { connection, bytes: bytes.clone() });
        if !self.channels.send(connection, &bytes) {
            self.transcript.say("  skipped, as the connection is closed".into());
            return None;
        }
        Some(bytes)
    }

    fn wait(&mut self, time: Duration, is_held: bool) -> Result<(), Stop> {
        self.show(&Step::Wait { milliseconds: time.as_millis() as u32 });
        let end = self.began.elapsed() + time;
        if end > self.job.timeout {
            let seconds = end.as_secs() + 1;
            return Err(stuck(format!(
                "the conversation waits for {seconds} s or more; raise --native-timeout"
            )));
        }
        if !is_held {
            self.watch.pause.end();
        }
        while self.began.elapsed() < end {
            if self.look(LONGEST_LOOK_PERIOD)? && !self.watch.pause.is_on() {
                self.conclude()?;
            }
        }
        Ok(())
    }

    /// Stops all the target's threads, unless they are stopped.
    fn pause(&mut self) -> Result<(), Stop> {
        if self.watch.pause.is_on() {
            return Ok(());
        }
        self.threads = processes::threads();
        self.watch.pause.begin(&self.threads);
        let end = self.began.elapsed() + STOPPING_TIME;
        while self.threads.iter().any(|seen| !self.watch.pause.holds(seen.thread))
            && self.began.elapsed() < end
        {
            self.look(LOOK_PERIOD)?;
        }
        Ok(())
    }

    /// Ends the play if the target has failed or exited.
    pub(crate) fn conclude(&mut self) -> Result<(), Stop> {
        if !self.watch.has_ended && !self.is_started {
            self.watch.forgive();
            // Any other kind of target has yet to listen or to dial.
            self.is_started = self.job.plan.input != Input::Sockets;
        }
        match self.watch.failure() {
            Some(failure) => Err(Stop::Ended(failure)),
            None if self.watch.has_ended => Err(Stop::Ended(Ending::Completed)),
            None => Ok(()),
        }
    }

    fn look_for_sleepers(&mut self) -> Result<(), Stop> {
        let end = self.began.elapsed() + DEADLOCK_TIME;
        while !self.look(LONGEST_LOOK_PERIOD)? || self.began.elapsed() < end {}
        self.conclude()?;
        let seen = self.threads.iter().filter_map(|seen| self.watch.inspect(seen.thread));
        Err(Stop::Ended(Ending::Asleep(seen.collect())))
    }

    /// Hangs up, so that the target frees what it holds for each connection, and has each process
    /// that is left check itself.
    fn check_leaks(&mut self) -> Result<(), Stop> {
        if !self.threads.iter().any(|seen| leak_check::is_possible(seen.thread)) {
            let advice = "it has no LeakSanitizer; build it with --sanitizer address";
            return Err(stuck(advice.into()));
        }
        self.channels.close_all();
        self.due.forget_sleep();
        self.settle(LOOK_PERIOD)?;
        self.is_started = true;
        // A parent that went first would have its children leave in the middle of their checks.
        for process in processes::all().into_iter().rev() {
            self.look(LOOK_PERIOD)?;
            let thread = |player: &Self| {
                player.threads.iter().find(|seen| seen.process == process).map(|seen| seen.thread)
            };
            if thread(self).map_or(Ok(false), leak_check::begin)? {
                while thread(self).is_some() {
                    self.look(LONGEST_LOOK_PERIOD)?;
                }
                self.settle(LOOK_PERIOD)?;
            }
        }
        self.conclude()
    }
}

pub(crate) fn stuck(why: String) -> Stop {
    Stop::Ended(Ending::Stuck(why))
}
