//! Pipes. The bytes are kept in the reading end.

use std::collections::VecDeque;

use linux_raw_sys::general::{
    O_CLOEXEC, O_DIRECT, O_NONBLOCK, O_RDONLY, O_WRONLY, PIPE_BUF, SIGPIPE,
};
use syscalls::Errno;

use super::{Edges, would_block};
use crate::Kernel;
use crate::buffers::{Buffers, Source};
use crate::call::{Address, Call, Reply, Stop};
use crate::files::{Events, FileId, Object};

/// A write of up to this many bytes is never split.
const ATOMIC: usize = PIPE_BUF as usize;
const DEFAULT_CAPACITY: usize = 16 * ATOMIC;
/// Linux's default for `fs.pipe-max-size`.
const LARGEST_CAPACITY: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct PipeEnd {
    reads: bool,
    /// The other end, while it is open.
    other: Option<FileId>,
    bytes: VecDeque<u8>,
    capacity: usize,
    pub(super) edges: Edges,
}

fn end(kernel: &Kernel, file: FileId) -> &PipeEnd {
    match &kernel.files[file].object {
        Object::Pipe(end) => end,
        _ => unreachable!("only pipes are handed to this module"),
    }
}

fn end_mut(kernel: &mut Kernel, file: FileId) -> &mut PipeEnd {
    match &mut kernel.files[file].object {
        Object::Pipe(end) => end,
        _ => unreachable!("only pipes are handed to this module"),
    }
}

impl PipeEnd {
    pub(super) fn unread(&self, kernel: &Kernel) -> usize {
        match self.other {
            Some(reader) if !self.reads => end(kernel, reader).bytes.len(),
            _ => self.bytes.len(),
        }
    }

    fn room(&self, kernel: &Kernel) -> usize {
        self.capacity.saturating_sub(self.unread(kernel))
    }

    pub(super) fn readiness(&self, kernel: &Kernel) -> Events {
        let mut events = Events::empty();
        if self.reads {
            events.set(Events::READABLE, !self.bytes.is_empty());
            events.set(Events::HUP, self.other.is_none());
        } else {
            events.set(Events::WRITABLE, self.room(kernel) >= ATOMIC);
            events.set(Events::ERR, self.other.is_none());
        }
        events
    }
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
    let [reader, writer] = [O_RDONLY, O_WRONLY].map(|mode| {
        let end = PipeEnd {
            reads: mode == O_RDONLY,
            other: None,
            bytes: VecDeque::new(),
            capacity: DEFAULT_CAPACITY,
            edges: Edges::default(),
        };
        call.kernel.open(Object::Pipe(end), mode | (flags & O_NONBLOCK))
    });
    for (file, other) in [(reader, writer), (writer, reader)] {
        end_mut(call.kernel, file).other = Some(other);
        call.install(file, 0, flags & O_CLOEXEC != 0)?;
    }
    Ok(0)
}

pub(super) fn read(call: &mut Call, file: FileId, buffers: &Buffers) -> Reply {
    let reader = end(call.kernel, file);
    if !reader.reads {
        return Err(Errno::EBADF.into());
    }
    if buffers.len() == 0 || (reader.bytes.is_empty() && reader.other.is_none()) {
        return Ok(0);
    }
    if reader.bytes.is_empty() {
        return Err(would_block(call.kernel, file, Events::IN));
    }
    let (front, back) = reader.bytes.as_slices();
    let count =
        buffers.fill(call.machine, 0, front)? + buffers.fill(call.machine, front.len(), back)?;
    let was_full = reader.room(call.kernel) < ATOMIC;
    if let Some(writer) = reader.other.filter(|_| was_full) {
        end_mut(call.kernel, writer).edges.note_output();
    }
    end_mut(call.kernel, file).bytes.drain(..count);
    call.outside.charge_copy(count);
    Ok(count as u64)
}

pub(super) fn write(call: &mut Call, file: FileId, source: Source) -> Reply {
    let writer = end(call.kernel, file);
    if writer.reads {
        return Err(Errno::EBADF.into());
    }
    let (length, resumable) = (source.len(), matches!(source, Source::Guest(_)));
    let mut done = if resumable { call.attempt.progress as usize } else { 0 };
    if done >= length {
        return Ok(done as u64);
    }
    let so_far = |done: usize, stop: Stop| if done > 0 { Ok(done as u64) } else { Err(stop) };
    let Some(reader) = writer.other else {
        call.raise(SIGPIPE);
        return so_far(done, Errno::EPIPE.into());
    };
    let room = writer.room(call.kernel);
    if room >= (length - done).min(ATOMIC) {
        let mut bytes = Vec::new();
        match source.drain(call.machine, done, room, &mut bytes) {
            Ok(count) => done += count,
            Err(stop) => return so_far(done, stop),
        }
        call.outside.charge_copy(bytes.len());
        let reader = end_mut(call.kernel, reader);
        reader.bytes.extend(&bytes);
        reader.edges.note_input();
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
    let Object::Pipe(this) = &call.kernel.files[file].object else {
        return Err(Errno::EBADF.into());
    };
    let Some(new) = new else { return Ok(this.capacity as u64) };
    let capacity = (new as usize).max(ATOMIC).next_power_of_two();
    if new > 1 << 31 {
        return Err(Errno::EINVAL.into());
    } else if capacity > LARGEST_CAPACITY {
        return Err(Errno::EPERM.into());
    } else if capacity < this.unread(call.kernel) {
        return Err(Errno::EBUSY.into());
    }
    for file in [Some(file), this.other].into_iter().flatten() {
        let end = end_mut(call.kernel, file);
        end.capacity = capacity;
        end.edges.note_output();
    }
    Ok(capacity as u64)
}

pub(super) fn close(kernel: &mut Kernel, file: FileId) {
    if let Some(other) = end(kernel, file).other {
        let other = end_mut(kernel, other);
        other.other = None;
        other.edges.note_state();
    }
}
