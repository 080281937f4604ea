//! Makes the plan's moves, and decides when the real target has settled after each.
//!
//! It has settled when all its threads are blocked, and have not run between two looks. The plan
//! tells apart a target that waits for input from one that sleeps and has more to say.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rustix::process::getppid;
use statewalk_campaign::printable;
use statewalk_conversation::{Heard, Reference, Step, escape};
use statewalk_machine::native::Thread;
use statewalk_runner::{Launch, Target};

use super::links::Links;
use super::plan::{Action, Input, Move, Place};
use super::processes::{self, Activity};
use super::sandbox::Host;
use super::watch::Watch;
use super::{Ending, Job, Played, leak_check};

const LOOK_PERIOD: Duration = Duration::from_millis(1);
/// A target that stays busy is looked at less often, up to this.
const LONGEST_LOOK_PERIOD: Duration = Duration::from_millis(10);
/// How long a blocked target gets to send the rest of a reply. Nagle's rule can hold it for 40 ms.
const REPLY_GRACE: Duration = Duration::from_millis(250);
/// How long it gets to listen or to dial, beyond its sleep.
const SOCKET_GRACE: Duration = Duration::from_secs(3);
/// A target that polls has settled when it has used this much processor time to no effect.
const POLLING_TIME: Duration = Duration::from_millis(30);
/// The processor time that makes a hang, for each unit of the budget: ten budgets at 10 ns.
const NANOSECONDS_PER_FUEL: u64 = 100;
/// A step that came to an end in the emulated run gets this many times that.
const SLOW_WORK: u64 = 15;
const SHORTEST_HANG: Duration = Duration::from_secs(1);
/// How long a target that hung asleep in the emulated run must stay so here.
const DEADLOCK_TIME: Duration = Duration::from_secs(2);
/// A target whose memory has grown by this much is on its way to the memory limit, and not hung.
const GROWTH: u64 = 64 << 20;
const MOMENTS: usize = 16;
/// The most of one move's reply and of its output that a transcript shows.
const SHOWN_BYTES: usize = 64 << 10;
const INETD_PORT: u16 = 1024;

enum Stop {
    Ended(Ending),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

struct Player<'a> {
    job: &'a Job,
    target: &'a Target,
    host: Host,
    watch: Watch,
    links: Links,
    transcript: Vec<String>,
    reply: Vec<u8>,
    heard: Heard,
    output: Vec<u8>,
    began: Instant,
    /// When the target will have slept as long as it did in the emulated run, from `began`.
    awake_at: Duration,
    /// The bytes that it has yet to send, by the plan.
    owed: usize,
    /// Its threads at the last look, and at the last move.
    threads: Vec<Activity>,
    at_move: Vec<(Thread, Duration)>,
    peak_memory: u64,
    is_started: bool,
}

pub fn play(job: &Job, target: &Target, launch: &Launch, host: Host) -> Result<Played> {
    let mut links = Links::new(job.is_isolated);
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
    // With no isolation, the target must not reach whatever else holds one of these.
    let first = job.plan.moves.first().map_or(0, |made| made.dials.len());
    for at in dials().take(if job.is_isolated { first } else { usize::MAX }) {
        links.listen(at)?;
    }
    let port = if job.is_isolated { target.listen.port.unwrap_or(INETD_PORT) } else { 0 };
    let connection = (job.plan.input == Input::Inetd).then(|| links.pair(port)).transpose()?;
    let watch = Watch::start(job, target, launch, &host, connection)?;
    let mut player = Player {
        job,
        target,
        host,
        watch,
        links,
        transcript: Vec::new(),
        reply: Vec::new(),
        heard: Heard::default(),
        output: Vec::new(),
        began: Instant::now(),
        awake_at: Duration::ZERO,
        owed: 0,
        threads: Vec::new(),
        at_move: Vec::new(),
        peak_memory: 0,
        is_started: false,
    };
    let ending = match player.play() {
        Ok(()) => Ending::Completed,
        Err(Stop::Ended(ending)) => ending,
        Err(Stop::Error(error)) => return Err(error),
    };
    player.write_down();
    if player.watch.has_ended && matches!(ending, Ending::Completed) {
        let status = player.watch.status;
        if !player.is_started {
            return Err(anyhow!(
                "on the real kernel the target exited during start-up, with status {status}\n{}",
                player.transcript.join("\n")
            ));
        }
        if !job.checks_leaks {
            player.transcript.push(format!("  the target exited with status {status}"));
        }
    }
    Ok(Played { reports: player.watch.reports(), transcript: player.transcript, ending })
}

impl Player<'_> {
    fn play(&mut self) -> Result<(), Stop> {
        let moves = &self.job.plan.moves;
        for (index, made) in moves.iter().enumerate() {
            made.dials.iter().try_for_each(|at| self.links.listen(at))?;
            self.at_move = self.threads.iter().map(|seen| (seen.thread, seen.cpu)).collect();
            self.act(&made.action)?;
            // A hang's last sleep is the hour that it took to call it one.
            let is_hang = self.job.expects_hang && index + 1 == moves.len();
            let sleep = if is_hang { made.sleep.min(DEADLOCK_TIME) } else { made.sleep };
            self.awake_at = self.awake_at.max(self.began.elapsed()) + sleep;
            self.owed += made.reply;
            // The target is not done until its dial has been answered.
            if !matches!(moves.get(index + 1), Some(Move { action: Action::Accept { .. }, .. })) {
                self.settle(made.polls)?;
                self.conclude()?;
            }
        }
        if self.job.expects_hang {
            self.look_for_sleepers()?;
        }
        if self.job.checks_leaks {
            self.check_leaks(moves.last().is_some_and(|made| made.polls))?;
        }
        Ok(())
    }

    fn act(&mut self, action: &Action) -> Result<(), Stop> {
        match *action {
            Action::Start => {}
            Action::Connect { connection, ref to, is_new } => {
                let missing = format!("the target did not listen on {to}");
                let at =
                    self.obtain(missing, |player| player.links.connect(connection, to, is_new))?;
                self.say(format!("connected to {at}"));
            }
            Action::Accept { connection, ref at } => {
                let accept =
                    |player: &mut Self| Ok(player.links.accept(connection, at)?.then_some(()));
                self.obtain(format!("the target did not dial {at}"), accept)?;
                self.say(format!("the target dialled {at}"));
            }
            Action::Send { connection, ref bytes } => {
                let bytes = self.heard.resolve(bytes);
                self.say(format!("> {}", Step::Send { connection, bytes: bytes.to_vec() }));
                if !self.links.send(connection, &bytes) {
                    self.say("  skipped, as the connection is closed".into());
                }
            }
            Action::Shutdown { connection } => {
                self.say(format!("> {}", Step::Shutdown { connection }));
                self.links.shut_down(connection);
            }
            Action::Close { connection } => {
                self.say(format!("> {}", Step::Close { connection }));
                self.links.close(connection);
            }
            Action::Wait(time) => {
                self.say(format!("> {}", Step::Wait { milliseconds: time.as_millis() as u32 }));
                let end = self.awake_at.max(self.began.elapsed()) + time;
                if end > self.job.timeout {
                    let seconds = end.as_secs() + 1;
                    return Err(stuck(format!(
                        "the conversation waits for {seconds} s or more; raise --native-timeout"
                    )));
                }
                while self.began.elapsed() < end {
                    if self.look(LONGEST_LOOK_PERIOD)? {
                        self.conclude()?;
                    }
                }
            }
            Action::Refer { ref name, ref after } => {
                self.write_down();
                self.heard.refer(&Reference { name: name.clone(), after: after.clone() });
            }
            Action::Release(ref bytes) => {
                let missing = "the target did not ask for more input".into();
                self.obtain(missing, |player| Ok(player.watch.release(bytes).then_some(())))?;
                self.say(format!("> in the target's buffer: \"{}\"", escape(bytes)));
            }
        }
        Ok(())
    }

    /// Tries `attempt` until it gives something, or the target has long been idle.
    fn obtain<T>(
        &mut self,
        missing: String,
        mut attempt: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T, Stop> {
        let end = self.awake_at.max(self.began.elapsed()) + SOCKET_GRACE;
        loop {
            if let Some(found) = attempt(self)? {
                self.links.note_start();
                self.is_started = true;
                return Ok(found);
            }
            if self.watch.has_ended || self.look(LOOK_PERIOD)? && self.began.elapsed() > end {
                self.conclude()?;
                return Err(stuck(missing));
            }
        }
    }

    fn settle(&mut self, polls: bool) -> Result<(), Stop> {
        // A reply shows that a sleep is over, or that the next move need not wait for it.
        let expects_reply = self.owed > 0;
        let (mut period, mut seen, mut since) = (LOOK_PERIOD, self.owed, self.cpu());
        let mut idle_at = None;
        while !self.watch.has_ended {
            let mut is_idle = self.look(period)?;
            period = (period + period / 8).min(LONGEST_LOOK_PERIOD);
            if std::mem::replace(&mut seen, self.owed) != self.owed {
                (period, since, idle_at) = (LOOK_PERIOD, self.cpu(), None);
            }
            if polls && self.cpu().saturating_sub(since) >= POLLING_TIME {
                is_idle = true;
                self.at_move = self.threads.iter().map(|seen| (seen.thread, seen.cpu)).collect();
            }
            if !is_idle {
                continue;
            }
            let now = self.began.elapsed();
            let is_done = match self.owed {
                0 => expects_reply || now >= self.awake_at,
                _ => now >= self.awake_at.max(*idle_at.get_or_insert(now)) + REPLY_GRACE,
            };
            if is_done || self.watch.has_failed() {
                break;
            }
        }
        self.owed = 0;
        Ok(())
    }

    /// Ends the play if the target has failed or exited.
    fn conclude(&mut self) -> Result<(), Stop> {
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

    fn cpu(&self) -> Duration {
        self.threads.iter().map(|seen| seen.cpu).sum()
    }

    /// Lets `time` pass, serves the target and holds it to its limits. Says whether it is idle.
    fn look(&mut self, time: Duration) -> Result<bool, Stop> {
        if self.host.parent.is_some_and(|parent| getppid() != Some(parent)) {
            return Err(anyhow!("the command has ended").into());
        }
        if self.began.elapsed() > self.job.timeout {
            let late = "the time ran out; raise --native-timeout".into();
            return Err(self.watch.failure().map_or_else(|| stuck(late), Stop::Ended));
        }
        let mut is_active = self.serve();
        if !is_active {
            std::thread::sleep(time);
        }
        let before = std::mem::replace(&mut self.threads, processes::threads());
        is_active |= self.serve();
        self.enforce_limits()?;
        let mark = |seen: &Activity| (seen.thread, seen.switches, seen.is_blocked);
        Ok(!is_active
            && self.threads.iter().all(|seen| seen.is_blocked)
            && self.threads.iter().map(mark).eq(before.iter().map(mark)))
    }

    fn serve(&mut self) -> bool {
        let keep = |kept: &mut Vec<u8>, bytes: &[u8]| {
            kept.extend(bytes.iter().take(SHOWN_BYTES - kept.len()));
        };
        let happened = self.watch.attend(|bytes| keep(&mut self.output, bytes));
        let moved = self.links.exchange(|bytes| {
            self.owed = self.owed.saturating_sub(bytes.len());
            keep(&mut self.reply, bytes);
        });
        happened || moved
    }

    fn enforce_limits(&mut self) -> Result<(), Stop> {
        let used = |seen: &Activity| {
            let before = self.at_move.iter().find(|(thread, _)| *thread == seen.thread);
            seen.cpu.saturating_sub(before.map(|(_, cpu)| *cpu).unwrap_or_default())
        };
        let is_traced = !self.job.checks_leaks;
        let Some(largest) = self.threads.iter().max_by_key(|seen| (seen.memory, used(seen))) else {
            return Ok(());
        };
        let (bytes, thread) = (largest.memory, largest.thread);
        let limit = self.target.limits.memory;
        if bytes > limit && processes::memory_in_use(thread) > limit {
            let stack = is_traced.then(|| self.watch.inspect(thread)).flatten();
            let ending = self.watch.failure().unwrap_or(Ending::OutOfMemory { bytes, stack });
            return Err(Stop::Ended(ending));
        }
        let patience = if self.job.expects_hang { 1 } else { SLOW_WORK };
        let budget = self.target.limits.fuel.saturating_mul(NANOSECONDS_PER_FUEL * patience);
        let is_hung = self.threads.iter().map(used).sum::<Duration>()
            > Duration::from_nanos(budget).max(SHORTEST_HANG);
        let busiest =
            self.threads.iter().max_by_key(|seen| used(seen)).map_or(thread, |s| s.thread);
        let polls = || !self.job.expects_hang && self.job.plan.moves.iter().any(|made| made.polls);
        if bytes > self.peak_memory + GROWTH {
            self.peak_memory = bytes;
            self.at_move = self.threads.iter().map(|seen| (seen.thread, seen.cpu)).collect();
        } else if is_hung && is_traced && self.is_started && !polls() {
            if let Some(failure) = self.watch.failure() {
                return Err(Stop::Ended(failure));
            }
            let moment = |_| {
                std::thread::sleep(LOOK_PERIOD * 3);
                self.watch.inspect(busiest)
            };
            return Err(Stop::Ended(Ending::Looping((0..MOMENTS).filter_map(moment).collect())));
        }
        Ok(())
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
    fn check_leaks(&mut self, polls: bool) -> Result<(), Stop> {
        self.write_down();
        if !self.threads.iter().any(|seen| leak_check::is_possible(seen.thread)) {
            let advice = "it has no LeakSanitizer; build it with --sanitizer address";
            return Err(stuck(advice.into()));
        }
        self.links.close_all();
        self.settle(polls)?;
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
                self.settle(polls)?;
            }
        }
        self.conclude()
    }

    fn say(&mut self, line: String) {
        self.write_down();
        self.transcript.push(line);
    }

    fn write_down(&mut self) {
        let output = printable(&std::mem::take(&mut self.output));
        self.transcript.extend(output.lines().map(|line| format!("| {line}")));
        if !self.reply.is_empty() {
            self.heard.hear(&self.reply);
            self.transcript.push(format!("< \"{}\"", escape(&std::mem::take(&mut self.reply))));
        }
    }
}

fn stuck(why: String) -> Stop {
    Stop::Ended(Ending::Stuck(why))
}
