//! Decides when the real target has settled after a move.
//!
//! The plan says how much the emulated target replied and how long it slept. Both are only upper
//! bounds: the real one may not sleep at all, so what its threads wait for has the last word.

use std::time::Duration;

use anyhow::{Result, anyhow};
use rustix::process::getppid;
use statewalk_conversation::Connection;
use statewalk_runner::Action;

use crate::plan::{Input, Move};
use crate::player::{Player, Stop, stuck};
use crate::waits::Waits;
use crate::{processes, sockets};

pub const LOOK_PERIOD: Duration = Duration::from_millis(1);
/// The same for moves that come in thousands, as those of a `fill` or a `repeat` do.
pub const QUICK_LOOK_PERIOD: Duration = Duration::from_micros(100);
/// A target that stays busy is looked at less often, up to this.
pub const LONGEST_LOOK_PERIOD: Duration = Duration::from_millis(10);
/// How often a target is served while it has something to say, or stops for signals.
const SERVING_PERIOD: Duration = Duration::from_micros(50);
/// How long a blocked target gets to send the rest of a reply. Nagle's rule can hold it for 40 ms.
const REPLY_GRACE: Duration = Duration::from_millis(250);
/// The emulated run stops counting a reply soon after this many bytes. One that is so long is read
/// until it ends or has the second size, beyond which it is taken for a stream without end.
const COUNTED_REPLY: usize = 4 << 20;
const LONGEST_REPLY: usize = 128 << 20;
/// How long a target gets to listen or to dial, beyond its sleep.
const SOCKET_GRACE: Duration = Duration::from_secs(3);
/// A real sleep starts a little after its move, and ends late by about this much.
const OVERSLEEP: Duration = Duration::from_millis(100);
/// One that is made of many short ones ends much later. So a target that will be seen to come back
/// gets this many times as long.
const PATIENCE: u32 = 4;
/// A target that polls has settled when it has used this much processor time to no effect.
const POLLING_TIME: Duration = Duration::from_millis(30);

/// What the target has yet to do for the last move, by the plan.
#[derive(Default)]
pub struct Due {
    /// The bytes that it has to send.
    reply: usize,
    /// When its sleep is over at the latest, from the start of the play.
    awake_at: Duration,
    sleep_after_reply: Duration,
    has_alarm: bool,
    polls: bool,
    goal: Goal,
}

/// What ended the sleep in the emulated run, and so ends it here.
#[derive(Clone, Copy, Default)]
enum Goal {
    /// The target has opened the socket that it serves.
    Serves,
    /// It is back for more on this connection, or has closed it.
    Reads(Connection),
    /// It waits for input on any socket.
    #[default]
    Listens,
}

impl Due {
    pub fn add_reply(&mut self, bytes: usize) {
        self.reply += if bytes < COUNTED_REPLY { bytes } else { bytes.max(LONGEST_REPLY) };
    }

    /// The plan knows of no sleep after what is done next.
    pub fn forget_sleep(&mut self) {
        self.awake_at = Duration::ZERO;
    }
}

/// The longest that a sleep of the emulated run may take here.
fn with_oversleep(sleep: Duration, comes_back: bool) -> Duration {
    let times = if comes_back { PATIENCE } else { 1 };
    if sleep.is_zero() { sleep } else { (sleep + OVERSLEEP) * times }
}

impl Player<'_> {
    /// Notes what follows a move that has just been made, and that has the target `sleep`.
    pub(crate) fn expect(&mut self, made: &Move, sleep: Duration) {
        let input = self.job.plan.input;
        let goal = match made.action {
            Action::Start if input == Input::Sockets => Goal::Serves,
            Action::Start if input == Input::Inetd => Goal::Reads(0),
            Action::Connect { connection, .. }
            | Action::Accept { connection, .. }
            | Action::Send { connection, .. }
            | Action::Fill { connection, .. } => Goal::Reads(connection),
            _ => Goal::Listens,
        };
        let awake_at = match goal {
            // The real start-up may also sleep where the emulated one did not.
            Goal::Serves => self.job.timeout,
            _ => self.began.elapsed() + with_oversleep(sleep, made.comes_back),
        };
        self.due = Due {
            reply: self.due.reply,
            awake_at,
            sleep_after_reply: with_oversleep(made.sleep_after_reply, made.comes_back),
            has_alarm: made.has_alarm,
            polls: made.polls,
            goal,
        };
        self.idleness.reset();
    }

    /// Tries `attempt` until it gives something, or the target has long been idle.
    pub(crate) fn obtain<T>(
        &mut self,
        missing: String,
        mut attempt: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T, Stop> {
        let mut end = self.began.elapsed() + SOCKET_GRACE;
        loop {
            if let Some(found) = attempt(self)? {
                self.channels.note_start();
                self.is_started = true;
                return Ok(found);
            }
            let is_idle = !self.watch.has_ended && self.look(LOOK_PERIOD)?;
            let has_failed = is_idle && self.watch.has_failed();
            if is_idle && self.may_wake() {
                end = self.began.elapsed() + SOCKET_GRACE;
            }
            if self.watch.has_ended || has_failed || is_idle && self.began.elapsed() > end {
                self.conclude()?;
                return Err(stuck(missing));
            }
        }
    }

    /// Waits until the target has done what is due. The first looks are `first_period` apart.
    pub(crate) fn settle(&mut self, first_period: Duration) -> Result<(), Stop> {
        let (mut period, mut owed, mut since) = (first_period, self.due.reply, self.cpu());
        let mut idle_at = None;
        self.idleness.reset();
        while !self.watch.has_ended {
            let mut is_idle = self.look(period)?;
            let now = self.began.elapsed();
            period = (period + period / 8).min(LONGEST_LOOK_PERIOD);
            if std::mem::replace(&mut owed, self.due.reply) != self.due.reply {
                (period, since, idle_at, is_idle) = (first_period, self.cpu(), None, false);
                self.idleness.reset();
                if owed == 0 {
                    self.due.awake_at = self.due.awake_at.min(now + self.due.sleep_after_reply);
                }
            }
            if self.due.polls && self.cpu().saturating_sub(since) >= POLLING_TIME {
                is_idle = true;
                self.limits.renew(&self.threads);
            }
            if !is_idle {
                continue;
            } else if self.watch.has_failed() {
                break;
            } else if self.is_asleep() {
                idle_at = None;
            } else if owed == 0 || now >= *idle_at.get_or_insert(now) + REPLY_GRACE {
                break;
            }
        }
        self.due.reply = 0;
        Ok(())
    }

    /// Whether the plan has the target sleep now, and it is in a wait that time may end.
    fn may_wake(&self) -> bool {
        self.began.elapsed() < self.due.awake_at
            && (self.due.has_alarm || Waits::of(&self.threads).is_timed)
    }

    /// Whether an idle target is in the sleep that the plan has. An event loop with a periodic
    /// timer always may wake, but is not asleep once it is back for input.
    fn is_asleep(&self) -> bool {
        if !self.may_wake() || self.watch.wants_input() {
            return false;
        }
        let awaited = Waits::of(&self.threads).sockets;
        let reads_any = || self.channels.all().any(|channel| channel.status(&awaited).is_awaited);
        let has_arrived = match self.due.goal {
            Goal::Serves => self.job.plan.served.as_ref().is_none_or(|served| {
                // Connecting will report an error.
                !matches!(sockets::find(served, None), Ok(None))
            }),
            Goal::Reads(connection) => self.channels.get(connection).is_none_or(|channel| {
                let status = channel.status(&awaited);
                status.is_awaited || status.is_closed || status.is_read && reads_any()
            }),
            Goal::Listens => {
                sockets::reachable_inodes().iter().any(|it| awaited.contains(it)) || reads_any()
            }
        };
        !has_arrived
    }

    fn cpu(&self) -> Duration {
        self.threads.iter().map(|seen| seen.cpu).sum()
    }

    /// Lets `time` pass, serves the target and holds it to its limits. Says whether it is idle.
    pub(crate) fn look(&mut self, time: Duration) -> Result<bool, Stop> {
        if self.host.parent.is_some_and(|parent| getppid() != Some(parent)) {
            return Err(anyhow!("the command has ended").into());
        }
        if self.began.elapsed() > self.job.timeout {
            let phase = if self.is_started { "" } else { " during start-up" };
            let late = format!("the time ran out{phase}; raise --native-timeout");
            return Err(self.watch.failure().map_or_else(|| stuck(late), Stop::Ended));
        }
        let signs = self.watch.signs_of_failure();
        let mut is_active = self.serve_for(time);
        let before = std::mem::replace(&mut self.threads, processes::threads());
        // Serving lets stopped threads go, after which /proc no longer shows their calls.
        self.idleness.note(&before, &self.threads);
        is_active |= self.serve();
        self.was_active = is_active;
        // What a timer's tick has set off is more than a tick, and needs time to be reported.
        if self.watch.signs_of_failure() != signs {
            self.idleness.reset();
        }
        match self.limits.enforce(&self.threads, &mut self.watch, self.is_started) {
            Some(ending) => Err(Stop::Ended(ending)),
            None => Ok(self.idleness.is_idle(is_active)),
        }
    }

    /// Says whether anything happened. A target that stops for each signal would make no progress
    /// beside a quick timer if it were served only once.
    fn serve_for(&mut self, time: Duration) -> bool {
        let (end, mut is_active) = (self.began.elapsed() + time, false);
        while self.began.elapsed() < end {
            is_active |= self.serve();
            std::thread::sleep(if is_active || self.was_active { SERVING_PERIOD } else { time });
        }
        is_active
    }

    /// Says whether anything happened.
    pub(crate) fn serve(&mut self) -> bool {
        let happened = self.watch.attend(|bytes| self.transcript.add_output(bytes));
        let moved = self.channels.exchange(|bytes| {
            self.due.reply = self.due.reply.saturating_sub(bytes.len());
            self.transcript.add_reply(bytes);
        });
        happened || moved
    }
}
