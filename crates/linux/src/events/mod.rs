//! Pipes, event counters, timers, and the calls that wait for several files at once.

mod counter;
mod epoll;
pub(crate) mod pipe;
mod poll;
mod timer;

pub(crate) use counter::{EventCounter, eventfd, eventfd2};
pub(crate) use epoll::{
    Epoll, epoll_create, epoll_create1, epoll_ctl, epoll_pwait, epoll_pwait2, epoll_wait, forget,
    watches_input,
};
use linux_raw_sys::ioctl::FIONREAD;
pub(crate) use pipe::{Pipe, PipeEnd, pipe, pipe_size, pipe2};
pub(crate) use poll::{poll, ppoll, pselect6, select};
use syscalls::Errno;
pub(crate) use timer::{Timer, next_deadline, timerfd_create, timerfd_gettime, timerfd_settime};

use crate::buffers::{Buffers, Source};
use crate::call::{Address, Call, Reply, Stop};
use crate::files::{Events, FileId, Object};
use crate::time::{Instant, SECOND};
use crate::wait::Wait;
use crate::{Kernel, net};

/// How often a file has had news for those who wait on it. An edge-triggered watch fires when a
/// count has moved, so a file need not know who watches it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Edges {
    /// Something arrived.
    pub input: u32,
    /// Room was made.
    pub output: u32,
    /// An error, a hang-up or the like, which concerns every watch.
    pub state: u32,
}

impl Edges {
    pub fn note_input(&mut self) {
        self.input = self.input.wrapping_add(1);
    }

    pub fn note_output(&mut self) {
        self.output = self.output.wrapping_add(1);
    }

    pub fn note_state(&mut self) {
        self.state = self.state.wrapping_add(1);
    }

    /// A number that changes with each edge that matters to a watch for `wanted`.
    fn stamp(self, wanted: Events) -> u64 {
        let count = |events, count| if wanted.intersects(events) { u64::from(count) } else { 0 };
        count(Events::READABLE, self.input)
            ^ (count(Events::WRITABLE, self.output) << 24)
            ^ (u64::from(self.state) << 48)
    }
}

fn stamp(kernel: &Kernel, file: FileId, wanted: Events) -> u64 {
    let edges = match &kernel.files[file].object {
        Object::Socket(socket) => net::edges(kernel, socket),
        Object::Pipe(end) => end.edges(kernel),
        Object::Terminal(end) => end.edges(kernel),
        Object::Counter(counter) => counter.edges,
        Object::Timer(timer) => timer.edges,
        Object::Signals(signals) => signals.edges,
        Object::Epoll(epoll) => return epoll.stamp(kernel),
        Object::Node(open) => open.edges(),
    };
    edges.stamp(wanted)
}

/// Waits for `events` on `file`, or fails with EAGAIN if it is non-blocking.
pub(crate) fn would_block(kernel: &Kernel, file: FileId, events: Events) -> Stop {
    if kernel.files[file].is_nonblocking() {
        Errno::EAGAIN.into()
    } else {
        Wait::file(file, events, None).into()
    }
}

pub(crate) fn read(call: &mut Call, file: FileId, buffers: &Buffers) -> Reply {
    match call.kernel.files[file].object {
        Object::Pipe(PipeEnd { pipe, .. }) => pipe::read(call, file, pipe, buffers),
        Object::Terminal(ref end) => end.clone().read(call, file, buffers),
        Object::Counter(counter) => counter.read(call, file, buffers),
        Object::Timer(timer) => timer.read(call, file, buffers),
        Object::Signals(signals) => signals.read(call, file, buffers),
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(crate) fn write(call: &mut Call, file: FileId, source: Source) -> Reply {
    match call.kernel.files[file].object {
        Object::Pipe(PipeEnd { pipe, .. }) => pipe::write(call, file, pipe, source),
        Object::Terminal(ref end) => end.clone().write(call, file, source),
        Object::Counter(counter) => counter.write(call, file, source),
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(crate) fn ioctl(call: &mut Call, file: FileId, request: u32, argument: Address) -> Reply {
    match &call.kernel.files[file].object {
        Object::Pipe(end) if request == FIONREAD => {
            let unread = end.unread(call.kernel) as i32;
            call.write(argument, &unread).map(|()| 0)
        }
        Object::Terminal(end) => crate::terminal::ioctl(call, &end.clone(), request, argument),
        Object::Epoll(_) => Err(Errno::EINVAL.into()),
        _ => Err(Errno::ENOTTY.into()),
    }
}

pub(crate) fn readiness(kernel: &Kernel, thread: usize, file: FileId) -> Events {
    match &kernel.files[file].object {
        Object::Pipe(end) => end.readiness(kernel),
        Object::Terminal(end) => end.readiness(kernel),
        Object::Counter(counter) => counter.readiness(),
        Object::Timer(timer) => timer.readiness(kernel.now),
        Object::Signals(signals) => signals.readiness(kernel, thread),
        Object::Epoll(epoll) => epoll.readiness(kernel, thread),
        Object::Node(_) | Object::Socket(_) => Events::empty(),
    }
}

pub(crate) fn close(kernel: &mut Kernel, file: FileId) {
    match &kernel.files[file].object {
        Object::Terminal(end) => end.clone().close(kernel),
        _ => pipe::close(kernel, file),
    }
}

/// A short wait, for the rare call that needs something which no file's readiness tells of.
pub(crate) fn retry_soon(call: &Call, deadline: Option<Instant>) -> Wait {
    let soon = call.kernel.now.after(SECOND / 1000);
    let until = deadline.map_or(soon, |deadline| deadline.min(soon));
    Wait { restartable: deadline.is_none(), ..Wait::until(Some(until)) }
}

/// Tells the guest the next two descriptors, so that nothing can fail once a pair is made.
pub(crate) fn announce_pair(call: &mut Call, to: Address) -> Reply<()> {
    let first = call.free_descriptor(0)?;
    let second = call.free_descriptor(first + 1)?;
    call.write(to, &[first, second])
}
