//! `splice` and `tee`, which here copy like any other call.

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::transfer::{Side, read_file, write_file};
use crate::buffers::{Buffers, Source};
use crate::call::{Address, Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::events::{pipe, would_block};
use crate::files::Events;
use crate::fs;

const FLAGS: u32 =
    abi::SPLICE_F_MOVE | abi::SPLICE_F_NONBLOCK | abi::SPLICE_F_MORE | abi::SPLICE_F_GIFT;

pub(crate) fn splice(
    call: &mut Call,
    from: Fd,
    from_offset: Address,
    to: Fd,
    to_offset: Address,
    length: usize,
    flags: u32,
) -> Reply {
    if length == 0 {
        return Ok(0);
    }
    let from = Side::new(call, from, from_offset, fs::is_readable)?;
    let to = Side::new(call, to, to_offset, fs::is_writable)?;
    if let Some(pipe) = pipe::pipe_of(call.kernel, from.file).filter(|_| to.is_socket(call)) {
        return drain_to_socket(call, pipe, [&from, &to], length, flags);
    }
    let done = copy(call, &from, &to, length, flags)?;
    if let Some(pipe) = pipe::pipe_of(call.kernel, from.file) {
        pipe::consume(call, pipe, done as usize);
    }
    from.advance(call, done)?;
    to.advance(call, done).map(|()| done)
}

/// A blocking socket takes all that the pipe holds, however long that lasts.
fn drain_to_socket(
    call: &mut Call,
    pipe: usize,
    [from, to]: [&Side; 2],
    length: usize,
    flags: u32,
) -> Reply {
    loop {
        let earlier = call.attempt.progress;
        let is_empty = !call.kernel.readiness(from.file).contains(Events::IN);
        if earlier == length as u64 || earlier > 0 && is_empty {
            return Ok(earlier);
        }
        match copy(call, from, to, length - earlier as usize, flags) {
            Ok(0) => return Ok(earlier),
            Ok(done) => {
                pipe::consume(call, pipe, done as usize);
                call.attempt.progress += done;
            }
            Err(Stop::Error(_)) if earlier > 0 => return Ok(earlier),
            Err(stop) => return Err(stop),
        }
    }
}

pub(crate) fn tee(call: &mut Call, from: Fd, to: Fd, length: usize, flags: u32) -> Reply {
    let from = Side::new(call, from, 0, fs::is_readable)?;
    let to = Side::new(call, to, 0, fs::is_writable)?;
    for side in [&from, &to] {
        pipe::pipe_of(call.kernel, side.file).ok_or(Errno::EINVAL)?;
    }
    if length == 0 { Ok(0) } else { copy(call, &from, &to, length, flags) }
}

/// Loses no data if the write blocks: a pipe is only peeked at, and from any other source no more
/// is read than fits.
fn copy(call: &mut Call, from: &Side, to: &Side, mut length: usize, flags: u32) -> Reply {
    let [source, sink] = [from, to].map(|side| pipe::pipe_of(call.kernel, side.file));
    if flags & !FLAGS != 0 || source == sink || sink.is_none() && to.appends(call) {
        return Err(Errno::EINVAL.into());
    }
    let block = |call: &Call, side: &Side, events| -> Stop {
        match flags & abi::SPLICE_F_NONBLOCK {
            0 => would_block(call.kernel, side.file, events),
            _ => Errno::EAGAIN.into(),
        }
    };
    if let Some(sink) = sink {
        length = length.min(pipe::room(call, sink)?.ok_or_else(|| block(call, to, Events::OUT))?);
    }
    let bytes = match source {
        Some(pipe) => {
            pipe::peek(call.kernel, pipe, length).ok_or_else(|| block(call, from, Events::IN))?
        }
        None => Buffers::collect(length, |buffers| read_file(call, from.file, buffers, from.at))?,
    };
    if bytes.is_empty() { Ok(0) } else { write_file(call, to.file, Source::Kernel(&bytes), to.at) }
}
