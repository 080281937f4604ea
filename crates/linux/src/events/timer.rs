//! `timerfd`. Nothing happens when a timer expires: its count follows from the clock.

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::{Edges, would_block};
use crate::Kernel;
use crate::buffers::Buffers;
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::files::{Events, FileId, Object};
use crate::time::{Clock, Instant, Timespec};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timer {
    clock: Clock,
    /// The first expiry that has not been read.
    expiry: Option<Instant>,
    /// How much earlier than `expiry` that really is, since no instant lies before the boot.
    head_start: u64,
    interval: u64,
    /// Counts settings and reads, since one edge follows each.
    pub(super) edges: Edges,
}

impl Timer {
    /// How many expiries are unread at `now`, and when the next one comes.
    fn expiries(&self, now: Instant) -> (u64, Option<Instant>) {
        let Some(first) = self.expiry.filter(|&first| first <= now) else {
            return (0, self.expiry);
        };
        let late = now.since(first).saturating_add(self.head_start);
        match late.checked_div(self.interval) {
            Some(more) => {
                (more.saturating_add(1), Some(now.after(self.interval - late % self.interval)))
            }
            None => (1, None),
        }
    }

    /// Its `itimerspec`.
    fn setting(&self, now: Instant) -> [Timespec; 2] {
        let left = self.expiries(now).1.map_or(0, |next| next.since(now));
        [self.interval, left].map(Timespec::from_nanoseconds)
    }

    pub(super) fn readiness(&self, now: Instant) -> Events {
        if self.expiry.is_some_and(|first| first <= now) { Events::IN } else { Events::empty() }
    }

    pub(super) fn read(mut self, call: &mut Call, file: FileId, buffers: &Buffers) -> Reply {
        if buffers.len() < size_of::<u64>() {
            return Err(Errno::EINVAL.into());
        }
        let (count, next) = self.expiries(call.kernel.now);
        if count == 0 {
            return Err(would_block(call.kernel, file, Events::IN));
        }
        (self.expiry, self.head_start) = (next, 0);
        self.edges.note_input();
        call.kernel.files[file].object = Object::Timer(self);
        Ok(buffers.fill(call.machine, 0, &count.to_ne_bytes())? as u64)
    }
}

/// When the clock will next make a timer readable.
pub(crate) fn next_deadline(kernel: &Kernel) -> Option<Instant> {
    let expiries = kernel.files.iter().filter_map(|(_, file)| match &file.object {
        Object::Timer(timer) => timer.expiry,
        _ => None,
    });
    expiries.filter(|&expiry| expiry > kernel.now).min()
}

fn find(call: &Call, fd: Fd) -> Reply<(FileId, Timer)> {
    let file = call.file(fd)?;
    match call.kernel.files[file].object {
        Object::Timer(timer) => Ok((file, timer)),
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(crate) fn timerfd_create(call: &mut Call, clock: u32, flags: u32) -> Reply {
    let clock = match clock {
        abi::CLOCK_REALTIME | abi::CLOCK_REALTIME_ALARM => call.kernel.wall_clock(),
        abi::CLOCK_MONOTONIC | abi::CLOCK_BOOTTIME | abi::CLOCK_BOOTTIME_ALARM => Clock::Monotonic,
        _ => return Err(Errno::EINVAL.into()),
    };
    if flags & !abi::TFD_CREATE_FLAGS != 0 {
        return Err(Errno::EINVAL.into());
    }
    let timer = Timer { clock, expiry: None, head_start: 0, interval: 0, edges: Edges::default() };
    Ok(call.open(Object::Timer(timer), abi::O_RDWR | flags)? as u64)
}

pub(crate) fn timerfd_settime(
    call: &mut Call,
    fd: Fd,
    flags: u32,
    new: Address,
    old: Address,
) -> Reply {
    let [interval, value]: [Timespec; 2] = call.read(new)?;
    let (interval, value) = (interval.nanoseconds()?, value.nanoseconds()?);
    if flags & !abi::TFD_SETTIME_FLAGS != 0 {
        return Err(Errno::EINVAL.into());
    }
    let (file, mut timer) = find(call, fd)?;
    let now = call.kernel.now;
    let before = timer.setting(now);
    timer.interval = interval;
    (timer.expiry, timer.head_start) = match value {
        0 => (None, 0),
        _ if flags & abi::TFD_TIMER_ABSTIME != 0 => {
            let expiry = timer.clock.instant(value);
            (Some(expiry), timer.clock.reading(expiry) - value)
        }
        _ => (Some(now.after(value)), 0),
    };
    timer.edges.note_input();
    call.kernel.files[file].object = Object::Timer(timer);
    call.write_optional(old, &before).map(|()| 0)
}

pub(crate) fn timerfd_gettime(call: &mut Call, fd: Fd, to: Address) -> Reply {
    let setting = find(call, fd)?.1.setting(call.kernel.now);
    call.write(to, &setting).map(|()| 0)
}
