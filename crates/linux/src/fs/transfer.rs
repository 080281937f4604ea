//! Reading, writing, seeking and resizing an open node.

use linux_raw_sys::general as abi;
use linux_raw_sys::ioctl::{FIONREAD, RNDGETENTCNT};
use syscalls::Errno;

use super::contents::CHUNK;
use super::devices::Device;
use super::node::{Kind, Node};
use super::open::{self, Captured, is_writable, usable_file};
use super::permissions::{self, WRITE};
use super::{layer, resolve, sharing, synthetic, watches};
use crate::Kernel;
use crate::buffers::{Buffers, Source};
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::files::FileId;

/// Offsets are signed.
const LARGEST_SIZE: u64 = i64::MAX as u64;

/// Calls `step` with the bytes done and left until it moves none. As in Linux, an error is
/// reported only if nothing was moved before it.
pub(crate) fn in_pieces(
    total: usize,
    mut step: impl FnMut(usize, usize) -> Reply<usize>,
) -> Reply<usize> {
    let mut done = 0;
    while done < total {
        match step(done, total - done) {
            Err(stop) if done == 0 => return Err(stop),
            Ok(0) | Err(_) => break,
            Ok(moved) => done += moved,
        }
    }
    Ok(done)
}

/// The position of a file that has one, or ESPIPE.
pub(crate) fn position(kernel: &Kernel, file: FileId) -> Reply {
    let open = open::opened(kernel, file).ok_or(Errno::ESPIPE)?;
    match open.node.kind {
        Kind::Device(device) if device.is_stream() => Err(Errno::ESPIPE.into()),
        _ => Ok(open.position),
    }
}

pub(crate) fn set_position(kernel: &mut Kernel, file: FileId, position: u64) {
    open::update(kernel, file, |open| open.position = position);
}

pub(crate) fn is_regular(kernel: &Kernel, file: FileId) -> bool {
    open::opened(kernel, file).is_some_and(|open| open.node.is_file())
}

/// The node of `file`, and where a transfer of `length` bytes starts.
fn start(call: &Call, file: FileId, at: Option<u64>, length: usize) -> Reply<(Node, u64)> {
    let open = open::opened(call.kernel, file).ok_or(Errno::ESPIPE)?;
    let offset = at.unwrap_or(open.position);
    if offset.saturating_add(length as u64) > LARGEST_SIZE {
        return Err(Errno::EINVAL.into());
    }
    Ok((open.node.clone(), offset))
}

/// Reads at an offset, or else at the file's position, which then moves.
pub(crate) fn read(call: &mut Call, file: FileId, buffers: &Buffers, at: Option<u64>) -> Reply {
    let (node, offset) = start(call, file, at, buffers.len())?;
    let done = match node.kind {
        Kind::Device(device) => device.read(call, file, buffers)?,
        Kind::File => {
            sharing::synchronize_file(call, &node);
            let contents = &call.kernel.fs.state(&node).contents;
            in_pieces(buffers.len(), |done, _| {
                let piece = contents.piece(&mut call.outside.host, &node, offset + done as u64)?;
                buffers.fill(call.machine, done, piece)
            })?
        }
        Kind::Generated => {
            let text = match open::opened(call.kernel, file).map(|open| &open.captured) {
                Some(Captured::Text(text)) if offset > 0 => text.clone(),
                _ => synthetic::text(call, &node)?.into(),
            };
            let done =
                buffers.fill(call.machine, 0, text.get(offset as usize..).unwrap_or_default())?;
            open::update(call.kernel, file, |open| open.captured = Captured::Text(text));
            done
        }
        _ => return Err(Errno::EISDIR.into()),
    };
    call.outside.charge_copy(done);
    if at.is_none() && done > 0 && !matches!(node.kind, Kind::Device(_)) {
        set_position(call.kernel, file, offset + done as u64);
    }
    if done > 0 && node.is_file() {
        watches::notify(call.kernel, &node, abi::IN_ACCESS);
    }
    Ok(done as u64)
}

/// Appends at most `limit` bytes of a regular file to `out`.
pub(crate) fn copy_out(
    call: &mut Call,
    file: FileId,
    offset: u64,
    limit: usize,
    out: &mut Vec<u8>,
) -> Reply<usize> {
    let (node, offset) = start(call, file, Some(offset), limit)?;
    sharing::synchronize_file(call, &node);
    let contents = &call.kernel.fs.state(&node).contents;
    let done = in_pieces(limit, |done, left| {
        let piece = contents.piece(&mut call.outside.host, &node, offset + done as u64)?;
        let piece = &piece[..piece.len().min(left)];
        out.extend_from_slice(piece);
        Ok(piece.len())
    })?;
    call.outside.charge_copy(done);
    Ok(done)
}

/// Writes at an offset, or else at the file's position, which then moves.
pub(crate) fn write(call: &mut Call, file: FileId, source: Source, at: Option<u64>) -> Reply {
    let (node, mut offset) = start(call, file, at, source.len())?;
    let done = match node.kind {
        Kind::Device(device) => device.write(call, source)?,
        Kind::File if source.len() == 0 => 0,
        Kind::File => {
            if call.kernel.files[file].flags & abi::O_APPEND != 0 {
                offset = call.kernel.fs.state(&node).contents.size();
            }
            let room = size_limit(call, offset + 1)? - offset;
            sharing::synchronize_file(call, &node);
            let mut bytes = Vec::new();
            let done = in_pieces(source.len().min(room as usize), |done, left| {
                let offset = offset + done as u64;
                bytes.clear();
                source.drain(
                    call.machine,
                    done,
                    left.min(CHUNK - offset as usize % CHUNK),
                    &mut bytes,
                )?;
                layer::write_piece(call, &node, offset, &bytes)?;
                Ok(bytes.len())
            })?;
            sharing::synchronize_file(call, &node);
            watches::notify(call.kernel, &node, abi::IN_MODIFY);
            if at.is_none() {
                set_position(call.kernel, file, offset + done as u64);
            }
            done
        }
        _ => synthetic::write(call, &node, source)?,
    };
    call.outside.charge_copy(done);
    Ok(done as u64)
}

/// The largest file that the caller may make, or EFBIG if that is less than `needed`.
fn size_limit(call: &mut Call, needed: u64) -> Reply {
    let limit = call.process().limit(abi::RLIMIT_FSIZE);
    if needed > limit {
        call.raise(abi::SIGXFSZ);
    }
    let limit = limit.min(LARGEST_SIZE);
    if needed > limit { Err(Errno::EFBIG.into()) } else { Ok(limit) }
}

pub(crate) fn lseek(call: &mut Call, fd: Fd, offset: i64, whence: u32) -> Reply {
    let file = usable_file(call, fd)?;
    if whence > abi::SEEK_MAX {
        return Err(Errno::EINVAL.into());
    }
    let node = open::node_of(call, file);
    let is_plain_device =
        node.format() == abi::S_IFCHR && open::opened(call.kernel, file).is_some();
    if node.format() == 0 || is_plain_device {
        return Ok(0);
    }
    let current = position(call.kernel, file)?;
    let size = call.kernel.fs.state(&node).contents.size();
    let wanted = match whence {
        abi::SEEK_SET => Some(offset),
        abi::SEEK_CUR => offset.checked_add(current as i64),
        abi::SEEK_END => offset.checked_add(size as i64),
        _ if offset as u64 >= size => return Err(Errno::ENXIO.into()),
        // A file system may report its holes as data.
        abi::SEEK_DATA => Some(offset),
        _ => Some(size as i64),
    };
    let wanted = wanted.and_then(|wanted| u64::try_from(wanted).ok()).ok_or(Errno::EINVAL)?;
    if wanted != current {
        set_position(call.kernel, file, wanted);
    }
    Ok(wanted)
}

pub(crate) fn ioctl(call: &mut Call, file: FileId, request: u32, argument: Address) -> Reply {
    let (node, offset) = start(call, file, None, 0)?;
    let answer = match (request, &node.kind) {
        (FIONREAD, Kind::File) => call.kernel.fs.state(&node).contents.size().wrapping_sub(offset),
        (FIONREAD, Kind::Device(Device::Watcher)) => watches::unread(call.kernel, file) as u64,
        (FIONREAD, Kind::Device(device)) if device.is_stream() => 0,
        // The bits of entropy in a pool that is ready.
        (RNDGETENTCNT, Kind::Device(Device::Random | Device::Urandom)) => 256,
        (_, Kind::Device(Device::Random | Device::Urandom)) => return Err(Errno::EINVAL.into()),
        _ => return Err(Errno::ENOTTY.into()),
    };
    call.write(argument, &(answer as i32))?;
    Ok(0)
}

fn resize(call: &mut Call, node: &Node, size: u64) -> Reply {
    if size > call.kernel.fs.state(node).contents.size() {
        size_limit(call, size)?;
    }
    layer::resize(call, node, size);
    Ok(0)
}

pub(crate) fn truncate(call: &mut Call, path: Address, size: i64) -> Reply {
    let size = u64::try_from(size).map_err(|_| Errno::EINVAL)?;
    let node = resolve::find(call, abi::AT_FDCWD, path, 0)?;
    if !node.is_file() {
        return Err(if node.is_folder() { Errno::EISDIR } else { Errno::EINVAL }.into());
    }
    permissions::require(call, &node, WRITE)?;
    resize(call, &node, size)
}

pub(crate) fn ftruncate(call: &mut Call, fd: Fd, size: i64) -> Reply {
    let size = u64::try_from(size).map_err(|_| Errno::EINVAL)?;
    let file = usable_file(call, fd)?;
    let node = open::node_of(call, file);
    if !node.is_file() || !is_writable(call.kernel.files[file].flags) {
        return Err(Errno::EINVAL.into());
    }
    resize(call, &node, size)
}

/// Space is checked and not set aside. Modes that change the contents are optional in Linux.
pub(crate) fn fallocate(call: &mut Call, fd: Fd, mode: u32, offset: i64, length: i64) -> Reply {
    let file = usable_file(call, fd)?;
    let node = open::node_of(call, file);
    let errno = match offset.checked_add(length) {
        _ if offset < 0 || length <= 0 => Errno::EINVAL,
        _ if mode & !abi::FALLOC_FL_KEEP_SIZE != 0 => Errno::EOPNOTSUPP,
        _ if !is_writable(call.kernel.files[file].flags) => Errno::EBADF,
        _ if node.format() == abi::S_IFIFO => Errno::ESPIPE,
        _ if !node.is_file() => Errno::ENODEV,
        None => Errno::EFBIG,
        Some(end) => {
            let growth = (end as u64).saturating_sub(call.kernel.fs.state(&node).contents.size());
            if growth.min(length as u64) > (call.kernel.fs.free_chunks() * CHUNK) as u64 {
                return Err(Errno::ENOSPC.into());
            }
            return if growth > 0 && mode == 0 { resize(call, &node, end as u64) } else { Ok(0) };
        }
    };
    Err(errno.into())
}

/// Also `fdatasync` and `sync_file_range`: there is no disk to wait for.
pub(crate) fn fsync(call: &mut Call, fd: Fd) -> Reply {
    match open::node_of(call, usable_file(call, fd)?).kind {
        Kind::File | Kind::Folder => Ok(0),
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(crate) fn sync(_: &mut Call) -> Reply {
    Ok(0)
}

pub(crate) fn syncfs(call: &mut Call, fd: Fd) -> Reply {
    usable_file(call, fd).map(|_| 0)
}

pub(crate) fn fadvise64(call: &mut Call, fd: Fd, _offset: i64, length: i64, advice: u32) -> Reply {
    /// `POSIX_FADV_NOREUSE`, the last kind of advice.
    const LAST_ADVICE: u32 = rustix::fs::Advice::NoReuse as u32;
    if open::node_of(call, usable_file(call, fd)?).format() == abi::S_IFIFO {
        return Err(Errno::ESPIPE.into());
    }
    if length < 0 || advice > LAST_ADVICE { Err(Errno::EINVAL.into()) } else { Ok(0) }
}
