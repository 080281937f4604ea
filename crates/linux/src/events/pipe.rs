//! Pipes, with and without names.

use std::collections::VecDeque;

use linux_raw_sys::general::{
    O_CLOEXEC, O_DIRECT, O_NONBLOCK, O_RDONLY, O_WRONLY, PIPE_BUF, SIGPIPE,
};
use syscalls::Errno;

use super::{Edges, would_block};
use crate::buffers::{Buffers, Source};
use crate::call::{Address, Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::files::{Events, FileId, Object};
use crate::fs::{self, OpenNode};
use crate::wait::{Channel, Wait};
use crate::{Kernel, io, signal};

/// A write of up to this many bytes is never split.
const ATOMIC: usize = PIPE_BUF as usize;
const DEFAULT_CAPACITY: usize = 16 * ATOMIC;
/// Linux's default for `fs.pipe-max-size`.
const LARGEST_CAPACITY: usize = 1 << 20;

/// It lasts as long as one of its ends is open.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pipe {
    bytes: VecDeque<u8>,
    capacity: usize,
    readers: u32,
    writers: u32,
    /// How often it has been opened for writing.
    writers_ever: u64,
    /// The inode number of a named one.
    inode: Option<u64>,
    edges: Edges,
}

impl Pipe {
    fn room(&self) -> usize {
        self.capacity.saturating_sub(self.bytes.len())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PipeEnd {
    /// Its index in [`Kernel::pipes`].
    pub(super) pipe: usize,
    reads: bool,
    writes: bool,
    /// A reader that came while there was no writer is not hung up until there has been one.
    awaited_writer: u64,
    pub name: Option<OpenNode>,
}

/// The index of the pipe that `file` is an end of.
pub(crate) fn pipe_of(kernel: &Kernel, file: FileId) -> Option<usize> {
    match &kernel.files[file].object {
        Object::Pipe(end) => Some(end.pipe),
        _ => None,
    }
}

impl PipeEnd {
    pub(super) fn unread(&self, kernel: &Kernel) -> usize {
        kernel.pipes[self.pipe].bytes.len()
    }

    pub(super) fn edges(&self, kernel: &Kernel) -> Edges {
        let Edges { input, output, state } = kernel.pipes[self.pipe].edges;
        Edges {
            input: input * u32::from(self.reads),
            output: output * u32::from(self.writes),
            state,
        }
    }

    pub(super) fn readiness(&self, kernel: &Kernel) -> Events {
        let (pipe, mut events) = (&kernel.pipes[self.pipe], Events::empty());
        if self.reads {
            events.set(Events::READABLE, !pipe.bytes.is_empty());
            events.set(Events::HUP, pipe.writers == 0 && pipe.writers_ever >= self.awaited_writer);
        }
        if self.writes {
            events.set(Events::WRITABLE, pipe.room() >= ATOMIC);
            events.set(Events::ERR, pipe.readers == 0);
        }
        events
    }
}

fn new_pipe(kernel: &mut Kernel, inode: Option<u64>) -> usize {
    kernel.pipes.insert(Pipe { capacity: DEFAULT_CAPACITY, inode, ..Pipe::default() })
}

fn open_end(call: &mut Call, pipe: usize, flags: u32, name: Option<OpenNode>) -> Reply<Fd> {
    let (reads, writes) = (fs::is_readable(flags), fs::is_writable(flags));
    let shared = &mut call.kernel.pipes[pipe];
    shared.readers += u32::from(reads);
    shared.writers += u32::from(writes);
    shared.writers_ever += u64::from(writes);
    let awaited_writer = shared.writers_ever + u64::from(shared.writers == 0);
    call.open(Object::Pipe(PipeEnd { pipe, reads, writes, awaited_writer, name }), flags)
}

/// Opens the named pipe with this inode number. It may wait for the other side.
pub(crate) fn open_named(call: &mut Call, inode: u64, name: OpenNode, flags: u32) -> Reply {
    let (reads, writes) = (fs::is_readable(flags), fs::is_writable(flags));
    let found = call.kernel.pipes.iter().find(|(_, pipe)| pipe.inode == Some(inode));
    let is_met = reads && writes
        || found.is_some_and(|(_, pipe)| if reads { pipe.writers } else { pipe.readers } > 0);
    let (found, waits) = (found.map(|(index, _)| index), flags & O_NONBLOCK == 0);
    if !reads && !writes {
        return Err(Errno::EINVAL.into());
    } else if !is_met && !reads && !waits {
        return Err(Errno::ENXIO.into());
    }
    let pipe = found.unwrap_or_else(|| new_pipe(call.kernel, Some(inode)));
    let fd = open_end(call, pipe, flags, Some(name))?;
    for (reads, is_here) in [(true, writes), (false, reads)] {
        if is_here {
            call.kernel.wake_all(Channel::Partner { pipe, reads });
        }
    }
    if is_met || !waits { Ok(fd as u64) } else { await_partner(call, fd) }
}

/// The rest of an `open` that has its descriptor, and so already counts as a reader or writer.
pub(crate) fn await_partner(call: &mut Call, fd: Fd) -> Reply {
    let Object::Pipe(PipeEnd { pipe, reads, .. }) = call.kernel.files[call.file(fd)?].object else {
        return Err(Errno::EBADF.into());
    };
    if call.attempt.woken {
        return Ok(fd as u64);
    } else if signal::is_interrupted(call) {
        io::close(call, fd)?;
    }
    call.attempt.opening = Some(fd);
    Err(Wait::on(Channel::Partner { pipe, reads }, None).into())
}

pub(crate) fn pipe(call: &mut Call, to: Address) -> Reply {
    pipe2(call, to, 0)
}

pub(crate) fn pipe2(call: &mut Call, to: Address, flags: u32) -> Reply {
    if flags & O_DIRECT != 0 {
        call.outside.note_unsupported(format_args!("pipe2(O_DIRECT)"));
    }
    if flags & !(O_CLOEXEC | O_NONBLOCK) != 0 {
        return Err(Errno::EINVAL.into());
    }
    super::announce_pair(call, to)?;
    let pipe = new_pipe(call.kernel, None);
    for mode in [O_RDONLY, O_WRONLY] {
        open_end(call, pipe, mode | flags, None)?;
    }
    Ok(0)
}

pub(super) fn read(call: &mut Call, file: FileId, index: usize, buffers: &Buffers) -> Reply {
    let pipe = &call.kernel.pipes[index];
    if buffers.len() == 0 || (pipe.bytes.is_empty() && pipe.writers == 0) {
        return Ok(0);
    }
    if pipe.bytes.is_empty() {
        return Err(would_block(call.kernel, file, Events::IN));
    }
    let (front, back) = pipe.bytes.as_slices();
    let count =
        buffers.fill(call.machine, 0, front)? + buffers.fill(call.machine, front.len(), back)?;
    consume(call, index, count);
    Ok(count as u64)
}

/// Up to `limit` of a pipe's bytes, which stay in it. None means that a read would block.
pub(crate) fn peek(kernel: &Kernel, pipe: usize, limit: usize) -> Option<Vec<u8>> {
    let Pipe { bytes, writers, .. } = &kernel.pipes[pipe];
    (!bytes.is_empty() || *writers == 0).then(|| bytes.iter().take(limit).copied().collect())
}

pub(crate) fn consume(call: &mut Call, pipe: usize, count: usize) {
    let pipe = &mut call.kernel.pipes[pipe];
    if pipe.room() < ATOMIC {
        pipe.edges.note_output();
    }
    pipe.bytes.drain(..count);
    call.outside.charge_copy(count);
}

/// How much a write can take at once. None means that it would block.
pub(crate) fn room(call: &mut Call, pipe: usize) -> Reply<Option<usize>> {
    if call.kernel.pipes[pipe].readers == 0 {
        call.raise(SIGPIPE);
        return Err(Errno::EPIPE.into());
    }
    Ok(Some(call.kernel.pipes[pipe].room()).filter(|&room| room >= ATOMIC))
}

pub(super) fn write(call: &mut Call, file: FileId, pipe: usize, source: Source) -> Reply {
    let (length, resumable) = (source.len(), matches!(source, Source::Guest(_)));
    let mut done = if resumable { call.attempt.progress as usize } else { 0 };
    if done >= length {
        return Ok(done as u64);
    }
    let so_far = |done: usize, stop: Stop| if done > 0 { Ok(done as u64) } else { Err(stop) };
    if call.kernel.pipes[pipe].readers == 0 {
        call.raise(SIGPIPE);
        return so_far(done, Errno::EPIPE.into());
    }
    let room = call.kernel.pipes[pipe].room();
    if room >= (length - done).min(ATOMIC) {
        let mut bytes = Vec::new();
        match source.drain(call.machine, done, room, &mut bytes) {
            Ok(count) => done += count,
            Err(stop) => return so_far(done, stop),
        }
        call.outside.charge_copy(bytes.len());
        let pipe = &mut call.kernel.pipes[pipe];
        pipe.bytes.extend(&bytes);
        pipe.edges.note_input();
    }
    if done == length {
        return Ok(done as u64);
    }
    match would_block(call.kernel, file, Events::OUT) {
        stop @ Stop::Blocked(_) if resumable => {
            call.attempt.progress = done as u64;
            Err(stop)
        }
        stop => so_far(done, stop),
    }
}

/// `F_GETPIPE_SZ`, or with `new`, `F_SETPIPE_SZ`.
pub(crate) fn pipe_size(call: &mut Call, file: FileId, new: Option<u32>) -> Reply {
    let index = pipe_of(call.kernel, file).ok_or(Errno::EBADF)?;
    let this = &call.kernel.pipes[index];
    let Some(new) = new else { return Ok(this.capacity as u64) };
    let capacity = (new as usize).max(ATOMIC).next_power_of_two();
    if new > 1 << 31 {
        return Err(Errno::EINVAL.into());
    } else if capacity > LARGEST_CAPACITY {
        return Err(Errno::EPERM.into());
    } else if capacity < this.bytes.len() {
        return Err(Errno::EBUSY.into());
    }
    let pipe = &mut call.kernel.pipes[index];
    pipe.capacity = capacity;
    pipe.edges.note_output();
    Ok(capacity as u64)
}

pub(super) fn close(kernel: &mut Kernel, file: FileId) {
    let Object::Pipe(PipeEnd { pipe: index, reads, writes, .. }) = kernel.files[file].object else {
        return;
    };
    let pipe = &mut kernel.pipes[index];
    pipe.readers -= u32::from(reads);
    pipe.writers -= u32::from(writes);
    match (pipe.readers, pipe.writers) {
        (0, 0) => drop(kernel.pipes.remove(index)),
        (0, _) | (_, 0) => pipe.edges.note_state(),
        _ => {}
    }
}
