//! Asking about files and file systems.

use linux_raw_sys::general::{self as abi, AT_FDCWD};
use syscalls::Errno;
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::contents::CHUNK;
use super::node::{Inode, Kind};
use super::permissions::{EXECUTE, Identity, READ, WRITE};
use super::resolve::{self, check_flags};
use super::{layer, open, synthetic};
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::time::Timespec;

const STAT_FLAGS: u32 =
    abi::AT_SYMLINK_NOFOLLOW | abi::AT_EMPTY_PATH | abi::AT_NO_AUTOMOUNT | abi::AT_STATX_SYNC_TYPE;

/// The unit of `st_blocks`.
const SECTOR: u64 = 512;

#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Stat {
    device: u64,
    number: u64,
    links: u64,
    mode: u32,
    user: u32,
    group: u32,
    padding: u32,
    represents: u64,
    size: u64,
    block_size: u64,
    sectors: u64,
    /// Accessed, modified and changed.
    times: [Timespec; 3],
    unused: [u64; 3],
}

#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Statx {
    mask: u32,
    block_size: u32,
    attributes: u64,
    links: u32,
    user: u32,
    group: u32,
    /// 16 bits and padding.
    mode: u32,
    number: u64,
    size: u64,
    sectors: u64,
    attributes_mask: u64,
    /// Accessed, born, changed and modified. The nanoseconds are 32 bits and padding.
    times: [Timespec; 4],
    represents: [u32; 2],
    device: [u32; 2],
    unused: [u64; 14],
}

#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Statfs {
    magic: u64,
    block_size: u64,
    blocks: u64,
    free_blocks: u64,
    available_blocks: u64,
    files: u64,
    free_files: u64,
    id: u64,
    longest_name: u64,
    fragment_size: u64,
    flags: u64,
    unused: [u64; 4],
}

const _: () = assert!(size_of::<Stat>() == size_of::<abi::stat>());
const _: () = assert!(size_of::<Statx>() == size_of::<abi::statx>());
const _: () = assert!(size_of::<Statfs>() == size_of::<abi::statfs>());

fn describe(call: &Call, node: &Inode) -> Stat {
    let state = call.kernel.fs.state(node);
    let size = match &node.kind {
        Kind::Folder => CHUNK as u64,
        Kind::Link { target, .. } => target.len() as u64,
        _ => state.contents.size(),
    };
    let (major, minor) =
        if let Kind::Device(device) = node.kind { device.numbers() } else { (0, 0) };
    Stat {
        device: node.device,
        number: node.number,
        links: state.links.into(),
        mode: node.format() | state.permissions,
        user: state.user,
        group: state.group,
        padding: 0,
        represents: rustix::fs::makedev(major, minor),
        size,
        block_size: CHUNK as u64,
        sectors: size.next_multiple_of(CHUNK as u64) / SECTOR,
        times: state.times(call.kernel.boot_time),
        unused: [0; 3],
    }
}

pub(crate) fn stat(call: &mut Call, path: Address, out: Address) -> Reply {
    newfstatat(call, AT_FDCWD, path, out, 0)
}

pub(crate) fn lstat(call: &mut Call, path: Address, out: Address) -> Reply {
    newfstatat(call, AT_FDCWD, path, out, abi::AT_SYMLINK_NOFOLLOW)
}

pub(crate) fn fstat(call: &mut Call, fd: Fd, out: Address) -> Reply {
    let node = open::node_of(call, call.file(fd)?);
    call.write(out, &describe(call, &node)).map(|()| 0)
}

pub(crate) fn newfstatat(
    call: &mut Call,
    from: Fd,
    path: Address,
    out: Address,
    flags: u32,
) -> Reply {
    check_flags(flags, STAT_FLAGS)?;
    let node = resolve::find(call, from, path, flags)?;
    call.write(out, &describe(call, &node)).map(|()| 0)
}

pub(crate) fn statx(
    call: &mut Call,
    directory: Fd,
    path: Address,
    flags: u32,
    mask: u32,
    out: Address,
) -> Reply {
    check_flags(flags, STAT_FLAGS)?;
    check_flags(mask, !abi::STATX__RESERVED)?;
    let node = resolve::find(call, directory, path, flags)?;
    let stat = describe(call, &node);
    let [accessed, modified, changed] = stat.times;
    let split = |device| [rustix::fs::major(device), rustix::fs::minor(device)];
    let statx = Statx {
        mask: abi::STATX_BASIC_STATS,
        block_size: stat.block_size as u32,
        links: stat.links as u32,
        user: stat.user,
        group: stat.group,
        mode: stat.mode,
        number: stat.number,
        size: stat.size,
        sectors: stat.sectors,
        times: [accessed, Timespec::default(), changed, modified],
        represents: split(stat.represents),
        device: split(stat.device),
        ..Statx::new_zeroed()
    };
    call.write(out, &statx).map(|()| 0)
}

fn write_statfs(call: &mut Call, node: &Inode, out: Address) -> Reply {
    let fs = &call.kernel.fs;
    let statfs = Statfs {
        magic: synthetic::magic(fs, node).into(),
        block_size: CHUNK as u64,
        blocks: (layer::CAPACITY / CHUNK) as u64,
        free_blocks: fs.free_chunks() as u64,
        available_blocks: fs.free_chunks() as u64,
        files: layer::MOST_FILES as u64,
        free_files: fs.free_files() as u64,
        id: node.device,
        longest_name: abi::NAME_MAX.into(),
        fragment_size: CHUNK as u64,
        ..Statfs::new_zeroed()
    };
    call.write(out, &statfs).map(|()| 0)
}

pub(crate) fn statfs(call: &mut Call, path: Address, out: Address) -> Reply {
    let node = resolve::find(call, AT_FDCWD, path, 0)?;
    write_statfs(call, &node, out)
}

pub(crate) fn fstatfs(call: &mut Call, fd: Fd, out: Address) -> Reply {
    let node = open::node_of(call, call.file(fd)?);
    write_statfs(call, &node, out)
}

pub(crate) fn access(call: &mut Call, path: Address, wanted: u32) -> Reply {
    faccessat2(call, AT_FDCWD, path, wanted, 0)
}

pub(crate) fn faccessat(call: &mut Call, directory: Fd, path: Address, wanted: u32) -> Reply {
    faccessat2(call, directory, path, wanted, 0)
}

pub(crate) fn faccessat2(
    call: &mut Call,
    from: Fd,
    path: Address,
    wanted: u32,
    flags: u32,
) -> Reply {
    check_flags(wanted, READ | WRITE | EXECUTE)?;
    check_flags(flags, abi::AT_EACCESS | abi::AT_SYMLINK_NOFOLLOW | abi::AT_EMPTY_PATH)?;
    let identity =
        if flags & abi::AT_EACCESS == 0 { Identity::real(call) } else { Identity::of(call) };
    let path = resolve::read_path(call, path)?;
    let node = resolve::find_as(call, identity, from, &path, flags)?;
    identity.require(call, &node, wanted).map(|()| 0)
}

pub(crate) fn readlink(call: &mut Call, path: Address, buffer: Address, size: i32) -> Reply {
    readlinkat(call, AT_FDCWD, path, buffer, size)
}

pub(crate) fn readlinkat(
    call: &mut Call,
    from: Fd,
    path: Address,
    buffer: Address,
    size: i32,
) -> Reply {
    if size <= 0 {
        return Err(Errno::EINVAL.into());
    }
    let path = resolve::read_path(call, path)?;
    let flags = abi::AT_SYMLINK_NOFOLLOW | abi::AT_EMPTY_PATH;
    let node = resolve::find_as(call, Identity::of(call), from, &path, flags)?;
    let Kind::Link { target, .. } = &node.kind else {
        return Err(if path.is_empty() { Errno::ENOENT } else { Errno::EINVAL }.into());
    };
    let text = &target[..target.len().min(size as usize)];
    call.write(buffer, text).map(|()| text.len() as u64)
}
