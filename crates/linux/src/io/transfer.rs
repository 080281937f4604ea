//! Reading, writing, and copying from one file to another.

use linux_raw_sys::general as abi;
use syscalls::Errno;

use crate::buffers::{Buffers, LONGEST_TRANSFER, Source};
use crate::call::{Address, Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::files::{FileId, Object};
use crate::{events, fs, net};

/// A copy between files goes through a buffer of this size.
const COPY_BUFFER: usize = 64 << 10;

/// To anything but a socket it moves at most this much in one call.
const LONGEST_COPY: usize = 64 << 20;

/// The file behind `fd` if its flags pass `allows`, and if it can take an offset when given one.
fn file_for(call: &Call, fd: Fd, at: Option<u64>, allows: fn(u32) -> bool) -> Reply<FileId> {
    if at.is_some_and(|offset| (offset as i64) < 0) {
        return Err(Errno::EINVAL.into());
    }
    let file = call.file(fd)?;
    if at.is_some() {
        fs::position(call.kernel, file)?;
    }
    if allows(call.kernel.files[file].flags) { Ok(file) } else { Err(Errno::EBADF.into()) }
}

pub(super) fn read_file(
    call: &mut Call,
    file: FileId,
    buffers: &Buffers,
    at: Option<u64>,
) -> Reply {
    match call.kernel.files[file].object {
        Object::Node(_) => fs::read(call, file, buffers, at),
        Object::Socket(_) => net::read(call, file, buffers),
        _ => events::read(call, file, buffers),
    }
}

pub(super) fn write_file(call: &mut Call, file: FileId, source: Source, at: Option<u64>) -> Reply {
    match call.kernel.files[file].object {
        Object::Node(_) => fs::write(call, file, source, at),
        Object::Socket(_) => net::write(call, file, source),
        _ => events::write(call, file, source),
    }
}

fn read_single(call: &mut Call, fd: Fd, buffer: Address, length: usize, at: Option<u64>) -> Reply {
    let file = file_for(call, fd, at, fs::is_readable)?;
    read_file(call, file, &single(buffer, length)?, at)
}

fn write_single(call: &mut Call, fd: Fd, buffer: Address, length: usize, at: Option<u64>) -> Reply {
    let file = file_for(call, fd, at, fs::is_writable)?;
    write_file(call, file, Source::Guest(&single(buffer, length)?), at)
}

/// Linux refuses a buffer that reaches into the kernel's half before it moves a byte.
fn single(buffer: Address, length: usize) -> Reply<Buffers> {
    let fits = (buffer.saturating_add(length as u64) as i64) >= 0;
    if fits { Ok(Buffers::single(buffer, length)) } else { Err(Errno::EFAULT.into()) }
}

fn read_vector(call: &mut Call, fd: Fd, array: Address, count: usize, at: Option<u64>) -> Reply {
    let file = file_for(call, fd, at, fs::is_readable)?;
    let buffers = Buffers::vector(call, array, count)?;
    if buffers.len() == 0 { Ok(0) } else { read_file(call, file, &buffers, at) }
}

fn write_vector(call: &mut Call, fd: Fd, array: Address, count: usize, at: Option<u64>) -> Reply {
    let file = file_for(call, fd, at, fs::is_writable)?;
    let buffers = Buffers::vector(call, array, count)?;
    if buffers.len() == 0 { Ok(0) } else { write_file(call, file, Source::Guest(&buffers), at) }
}

pub(crate) fn read(call: &mut Call, fd: Fd, buffer: Address, length: usize) -> Reply {
    read_single(call, fd, buffer, length, None)
}

pub(crate) fn write(call: &mut Call, fd: Fd, buffer: Address, length: usize) -> Reply {
    write_single(call, fd, buffer, length, None)
}

pub(crate) fn pread64(call: &mut Call, fd: Fd, buffer: Address, length: usize, at: u64) -> Reply {
    read_single(call, fd, buffer, length, Some(at))
}

pub(crate) fn pwrite64(call: &mut Call, fd: Fd, buffer: Address, length: usize, at: u64) -> Reply {
    write_single(call, fd, buffer, length, Some(at))
}

pub(crate) fn readv(call: &mut Call, fd: Fd, array: Address, count: usize) -> Reply {
    read_vector(call, fd, array, count, None)
}

pub(crate) fn writev(call: &mut Call, fd: Fd, array: Address, count: usize) -> Reply {
    crate::process::retry_binding_lazily(call)?;
    write_vector(call, fd, array, count, None)
}

pub(crate) fn preadv(call: &mut Call, fd: Fd, array: Address, count: usize, at: u64) -> Reply {
    read_vector(call, fd, array, count, Some(at))
}

pub(crate) fn pwritev(call: &mut Call, fd: Fd, array: Address, count: usize, at: u64) -> Reply {
    write_vector(call, fd, array, count, Some(at))
}

/// The offset of `preadv2` or `pwritev2`. Flags that are more than hints are refused, as Linux
/// does for files that do not support them.
fn optional_offset(at: i64, flags: u32) -> Reply<Option<u64>> {
    if flags & !(abi::RWF_HIPRI | abi::RWF_DSYNC | abi::RWF_SYNC) != 0 {
        return Err(Errno::EOPNOTSUPP.into());
    }
    Ok((at != -1).then_some(at as u64))
}

pub(crate) fn preadv2(
    call: &mut Call,
    fd: Fd,
    array: Address,
    count: usize,
    at: i64,
    _high: u64,
    flags: u32,
) -> Reply {
    read_vector(call, fd, array, count, optional_offset(at, flags)?)
}

pub(crate) fn pwritev2(
    call: &mut Call,
    fd: Fd,
    array: Address,
    count: usize,
    at: i64,
    _high: u64,
    flags: u32,
) -> Reply {
    write_vector(call, fd, array, count, optional_offset(at, flags)?)
}

/// One side of a copy: a file, and the guest's variable that stands in for its position.
pub(super) struct Side {
    pub file: FileId,
    variable: Address,
    pub at: Option<u64>,
}

impl Side {
    pub fn new(call: &Call, fd: Fd, variable: Address, allows: fn(u32) -> bool) -> Reply<Self> {
        let at = call.read_optional(variable)?;
        Ok(Self { file: file_for(call, fd, at, allows)?, variable, at })
    }

    /// Moves the variable, if there is one, past `done` bytes.
    pub fn advance(&self, call: &mut Call, done: u64) -> Reply<()> {
        self.at.map_or(Ok(()), |at| call.write(self.variable, &(at + done)))
    }

    pub fn is_socket(&self, call: &Call) -> bool {
        matches!(call.kernel.files[self.file].object, Object::Socket(_))
    }

    pub fn appends(&self, call: &Call) -> bool {
        call.kernel.files[self.file].flags & abi::O_APPEND != 0
    }
}

fn copy(call: &mut Call, from: &Side, to: &Side, length: usize) -> Reply {
    if !fs::is_regular(call.kernel, from.file) {
        return Err(Errno::EINVAL.into());
    }
    let start = from.at.map_or_else(|| fs::position(call.kernel, from.file), Ok)?;
    let earlier = call.attempt.progress;
    let is_to_socket = to.is_socket(call);
    let length = if is_to_socket { length - earlier as usize } else { length.min(LONGEST_COPY) };
    let (mut bytes, mut wait) = (Vec::new(), None);
    let copied = fs::in_pieces(length.min(LONGEST_TRANSFER), |done, left| {
        bytes.clear();
        if fs::copy_out(call, from.file, start + done as u64, left.min(COPY_BUFFER), &mut bytes)?
            == 0
        {
            return Ok(0);
        }
        let at = to.at.map(|at| at + done as u64);
        match write_file(call, to.file, Source::Kernel(&bytes), at) {
            Err(stop @ Stop::Blocked(_)) if is_to_socket => {
                wait = Some(stop);
                Ok(0)
            }
            written => Ok(written? as usize),
        }
    });
    let done = copied.or_else(|stop| if earlier > 0 { Ok(0) } else { Err(stop) })? as u64;
    if from.at.is_none() {
        fs::set_position(call.kernel, from.file, start + done);
    }
    from.advance(call, done)?;
    to.advance(call, done)?;
    // A blocking socket takes all, however long that lasts. The offset says where to go on.
    call.attempt.progress = earlier + done;
    wait.map_or(Ok(earlier + done), Err)
}

pub(crate) fn sendfile(call: &mut Call, to: Fd, from: Fd, offset: Address, length: usize) -> Reply {
    let from = Side::new(call, from, offset, fs::is_readable)?;
    let to = Side::new(call, to, 0, fs::is_writable)?;
    if to.appends(call) || (length as isize) < 0 {
        return Err(Errno::EINVAL.into());
    }
    copy(call, &from, &to, length)
}

pub(crate) fn copy_file_range(
    call: &mut Call,
    from: Fd,
    from_offset: Address,
    to: Fd,
    to_offset: Address,
    length: usize,
    flags: u32,
) -> Reply {
    let from = Side::new(call, from, from_offset, fs::is_readable)?;
    let to = Side::new(call, to, to_offset, fs::is_writable)?;
    if flags != 0 || !fs::is_regular(call.kernel, to.file) {
        return Err(Errno::EINVAL.into());
    }
    if to.appends(call) { Err(Errno::EBADF.into()) } else { copy(call, &from, &to, length) }
}
