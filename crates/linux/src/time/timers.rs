//! Timers that send signals: `alarm`, interval timers and POSIX timers.

use linux_raw_sys::general as abi;
use syscalls::Errno;
use zerocopy::{FromBytes, IntoBytes};

use super::{Clock, GuestTime, Instant, SECOND};
use crate::Kernel;
use crate::call::{Address, Call, Reply};
use crate::signal::{self, Info, Recipient};

const MOST_TIMERS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Name {
    Interval(u32),
    Posix(i32),
}

#[derive(Clone, Debug)]
struct Timer {
    name: Name,
    clock: Clock,
    /// The signal that the timer sends, or signal 0 for none.
    info: Info,
    /// The id of the thread to send to, if not the whole process.
    thread: Option<i32>,
    due: Option<Instant>,
    period: u64,
    overruns: u64,
}

/// One process's timers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timers(Vec<Timer>);

impl Timers {
    /// Timers of processor time are left out, since they stand still while everything is blocked.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.0.iter().filter(|timer| !timer.counts_cpu()).filter_map(|timer| timer.due).min()
    }

    /// When the next timer is due, counting timers of processor time, for a running process.
    pub fn next_expiry(&self) -> Option<Instant> {
        self.0.iter().filter_map(|timer| timer.due).min()
    }

    /// `exec` keeps only the interval timers.
    pub fn drop_posix(&mut self) {
        self.0.retain(|timer| matches!(timer.name, Name::Interval(_)));
    }

    fn position(&self, name: Name) -> Reply<usize> {
        Ok(self.0.iter().position(|timer| timer.name == name).ok_or(Errno::EINVAL)?)
    }
}

impl Timer {
    fn new(name: Name, clock: Clock, info: Info) -> Self {
        Self { name, clock, info, thread: None, due: None, period: 0, overruns: 0 }
    }

    fn counts_cpu(&self) -> bool {
        matches!(self.clock, Clock::Cpu(_))
    }

    /// The period and the time left.
    fn setting<const UNIT: u64>(&self, now: Instant) -> [GuestTime<UNIT>; 2] {
        [self.period, self.due.map_or(0, |due| due.since(now).max(UNIT))]
            .map(GuestTime::from_nanoseconds)
    }
}

impl Kernel {
    /// Puts off the timers of processor time, which has stood still for `idle` nanoseconds.
    pub(super) fn hold_cpu_timers(&mut self, idle: u64) {
        let clock = self.cpu_clock();
        for process in 0..self.processes.end() {
            if self
                .processes
                .get(process)
                .is_some_and(|it| it.timers.0.iter().any(Timer::counts_cpu))
            {
                for timer in
                    self.processes[process].timers.0.iter_mut().filter(|it| it.counts_cpu())
                {
                    (timer.clock, timer.due) = (clock, timer.due.map(|due| due.after(idle)));
                }
            }
        }
    }

    pub(crate) fn fire_timers(&mut self) {
        let now = self.now;
        let is_due = |timer: &Timer| timer.due.is_some_and(|due| due <= now);
        for process in 0..self.processes.end() {
            while let Some(index) = self
                .processes
                .get(process)
                .and_then(|process| process.timers.0.iter().position(is_due))
            {
                let timer = &mut self.processes[process].timers.0[index];
                let late = timer.due.map_or(0, |due| now.since(due));
                timer.overruns = late.checked_div(timer.period).unwrap_or(0);
                timer.due =
                    late.checked_rem(timer.period).map(|into| now.after(timer.period - into));
                let (info, thread) = (timer.info, timer.thread);
                match thread.map(|id| self.thread_index(id)) {
                    None => signal::send(self, Recipient::Process(process), info),
                    Some(Some(thread)) => signal::send(self, Recipient::Thread(thread), info),
                    Some(None) => {}
                }
            }
        }
    }
}

/// The index of an interval timer, which is made on first use.
fn interval_timer(call: &mut Call, which: u32) -> Reply<usize> {
    let (clock, signal) = match which {
        abi::ITIMER_REAL => (Clock::Monotonic, abi::SIGALRM),
        abi::ITIMER_VIRTUAL => (call.kernel.cpu_clock(), abi::SIGVTALRM),
        abi::ITIMER_PROF => (call.kernel.cpu_clock(), abi::SIGPROF),
        _ => return Err(Errno::EINVAL.into()),
    };
    let timers = &mut call.process_mut().timers;
    timers.position(Name::Interval(which)).or_else(|_| {
        timers.0.push(Timer::new(Name::Interval(which), clock, Info::from_kernel(signal)));
        Ok(timers.0.len() - 1)
    })
}

fn arm<const UNIT: u64>(
    call: &mut Call,
    index: usize,
    setting: [GuestTime<UNIT>; 2],
    absolute: bool,
    old: Address,
) -> Reply {
    let (period, value, now) =
        (setting[0].nanoseconds()?, setting[1].nanoseconds()?, call.kernel.now);
    let timer = &mut call.process_mut().timers.0[index];
    let before = timer.setting::<UNIT>(now);
    timer.due =
        (value > 0).then(|| if absolute { timer.clock.instant(value) } else { now.after(value) });
    timer.period = if value > 0 { period } else { 0 };
    call.write_optional(old, &before).map(|()| 0)
}

pub(crate) fn alarm(call: &mut Call, seconds: u32) -> Reply {
    let (index, now) = (interval_timer(call, abi::ITIMER_REAL)?, call.kernel.now);
    let left = call.process().timers.0[index]
        .due
        .map_or(0, |due| ((due.since(now) + SECOND / 2) / SECOND).max(1));
    arm::<1>(
        call,
        index,
        [0, u64::from(seconds) * SECOND].map(GuestTime::from_nanoseconds),
        false,
        0,
    )?;
    Ok(left)
}

pub(crate) fn setitimer(call: &mut Call, which: u32, new: Address, old: Address) -> Reply {
    let setting = call.read_optional(new)?.unwrap_or_default();
    let index = interval_timer(call, which)?;
    arm::<1000>(call, index, setting, false, old)
}

pub(crate) fn getitimer(call: &mut Call, which: u32, to: Address) -> Reply {
    let index = interval_timer(call, which)?;
    call.write(to, &call.process().timers.0[index].setting::<1000>(call.kernel.now)).map(|()| 0)
}

/// The start of a `sigevent`.
#[derive(FromBytes, IntoBytes)]
#[repr(C, packed)]
struct Notification {
    value: u64,
    signal: u32,
    method: u32,
    thread: i32,
}

pub(crate) fn timer_create(
    call: &mut Call,
    clock: i32,
    notification: Address,
    id_out: Address,
) -> Reply {
    let clock = Clock::from_id(call.kernel, clock)?;
    let timers = &call.process().timers;
    let id = (0..MOST_TIMERS as i32)
        .find(|&id| timers.position(Name::Posix(id)).is_err())
        .ok_or(Errno::EAGAIN)?;
    let default = Notification {
        value: id as u64,
        signal: abi::SIGALRM,
        method: abi::SIGEV_SIGNAL,
        thread: 0,
    };
    let Notification { value, signal, method, thread } =
        call.read_optional(notification)?.unwrap_or(default);
    let (signal, thread) = match method {
        abi::SIGEV_NONE => (0, None),
        abi::SIGEV_SIGNAL if signal::is_valid(signal) => (signal, None),
        abi::SIGEV_THREAD_ID
            if signal::is_valid(signal) && call.kernel.thread_index(thread).is_some() =>
        {
            (signal, Some(thread))
        }
        _ => return Err(Errno::EINVAL.into()),
    };
    call.write(id_out, &id)?;
    let info = Info::new(signal, abi::SI_TIMER, [id as u64, value]);
    call.process_mut().timers.0.push(Timer { thread, ..Timer::new(Name::Posix(id), clock, info) });
    Ok(0)
}

pub(crate) fn timer_settime(
    call: &mut Call,
    id: i32,
    flags: u32,
    new: Address,
    old: Address,
) -> Reply {
    let setting = call.read_optional(new)?.ok_or(Errno::EINVAL)?;
    let index = call.process().timers.position(Name::Posix(id))?;
    arm::<1>(call, index, setting, flags & abi::TIMER_ABSTIME != 0, old)
}

pub(crate) fn timer_gettime(call: &mut Call, id: i32, to: Address) -> Reply {
    let timers = &call.process().timers;
    let setting = timers.0[timers.position(Name::Posix(id))?].setting::<1>(call.kernel.now);
    call.write(to, &setting).map(|()| 0)
}

pub(crate) fn timer_getoverrun(call: &mut Call, id: i32) -> Reply {
    let timers = &call.process().timers;
    Ok(timers.0[timers.position(Name::Posix(id))?].overruns.min(i32::MAX as u64))
}

pub(crate) fn timer_delete(call: &mut Call, id: i32) -> Reply {
    let index = call.process().timers.position(Name::Posix(id))?;
    call.process_mut().timers.0.remove(index);
    Ok(0)
}
