//! Advisory locks: `flock`, and the record locks of `fcntl`.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::open::{self, is_readable, is_writable};
use crate::Kernel;
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::files::FileId;
use crate::wait::{Channel, Wait};

/// Past this many locks, another fails with ENOLCK.
const MOST_LOCKS: usize = 4096;

/// The end of a lock that covers whatever the file grows to.
const NO_END: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Owner {
    Process(i32),
    /// A record lock of an open file description.
    File(FileId),
    /// A lock from `flock`. These and record locks do not see each other.
    Flock(FileId),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lock {
    inode: u64,
    owner: Owner,
    start: u64,
    end: u64,
    exclusive: bool,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct GuestLock {
    kind: u16,
    whence: u16,
    padding: u32,
    start: i64,
    length: i64,
    process: i32,
    end_padding: u32,
}

impl Lock {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.inode == other.inode
            && self.owner != other.owner
            && matches!(self.owner, Owner::Flock(_)) == matches!(other.owner, Owner::Flock(_))
            && (self.exclusive || other.exclusive)
            && self.start < other.end
            && other.start < self.end
    }
}

fn obstacle(kernel: &Kernel, wanted: &Lock) -> Option<Lock> {
    kernel.fs.locks.iter().find(|held| held.conflicts_with(wanted)).copied()
}

/// Clears the range of `lock` for its owner, and then, if `holds`, gives the owner that lock.
fn replace(kernel: &mut Kernel, mut lock: Lock, holds: bool) {
    let locks = &mut Rc::make_mut(&mut kernel.fs).locks;
    for held in std::mem::take(locks) {
        let apart = held.end < lock.start || lock.end < held.start;
        if (held.inode, held.owner) != (lock.inode, lock.owner) || apart {
            locks.push(held);
        } else if holds && held.exclusive == lock.exclusive {
            (lock.start, lock.end) = (lock.start.min(held.start), lock.end.max(held.end));
        } else {
            let rests = [Lock { end: lock.start, ..held }, Lock { start: lock.end, ..held }];
            locks.extend(rests.into_iter().filter(|rest| rest.start < rest.end));
        }
    }
    locks.extend(holds.then_some(lock));
    locks.sort_by_key(|held| held.start);
    kernel.wake_all(Channel::Lock);
}

fn acquire(call: &mut Call, lock: Lock, waits: bool) -> Reply {
    if obstacle(call.kernel, &lock).is_some() {
        return Err(if waits {
            Wait::on(Channel::Lock, None).into()
        } else {
            Errno::EAGAIN.into()
        });
    }
    if call.kernel.fs.locks.len() >= MOST_LOCKS {
        return Err(Errno::ENOLCK.into());
    }
    replace(call.kernel, lock, true);
    Ok(0)
}

fn release(kernel: &mut Kernel, chosen: impl Fn(&Lock) -> bool) {
    if kernel.fs.locks.iter().any(&chosen) {
        Rc::make_mut(&mut kernel.fs).locks.retain(|lock| !chosen(lock));
        kernel.wake_all(Channel::Lock);
    }
}

/// Gives up the record locks of a process that has ended.
pub(crate) fn release_locks(kernel: &mut Kernel, process_id: i32) {
    release(kernel, |lock| lock.owner == Owner::Process(process_id));
}

/// Closing any descriptor of a file gives up the process's record locks on it.
pub(crate) fn release_record_locks(kernel: &mut Kernel, process_id: i32, file: FileId) {
    if let Some(inode) = open::opened(kernel, file).map(|open| open.node.number) {
        release(kernel, |lock| (lock.inode, lock.owner) == (inode, Owner::Process(process_id)));
    }
}

pub(super) fn release_file_locks(kernel: &mut Kernel, file: FileId) {
    release(kernel, |lock| lock.owner == Owner::File(file) || lock.owner == Owner::Flock(file));
}

pub(crate) fn flock(call: &mut Call, fd: Fd, operation: u32) -> Reply {
    let kind = operation & !abi::LOCK_NB;
    if !matches!(kind, abi::LOCK_SH | abi::LOCK_EX | abi::LOCK_UN) {
        return Err(Errno::EINVAL.into());
    }
    let file = open::usable_file(call, fd)?;
    // Nobody else can open a socket or pipe, so a lock on one stops nobody.
    let Some(open) = open::opened(call.kernel, file) else { return Ok(0) };
    let (inode, owner, exclusive) = (open.node.number, Owner::Flock(file), kind == abi::LOCK_EX);
    // As in Linux, a lock is given up before it is converted.
    release(call.kernel, |lock| {
        lock.owner == owner && (kind == abi::LOCK_UN || lock.exclusive != exclusive)
    });
    if kind == abi::LOCK_UN {
        return Ok(0);
    }
    acquire(call, Lock { inode, owner, start: 0, end: NO_END, exclusive }, kind == operation)
}

/// The bytes that `request` covers.
fn range(request: &GuestLock, position: u64, size: u64) -> Reply<(u64, u64)> {
    let base = match request.whence.into() {
        abi::SEEK_SET => 0,
        abi::SEEK_CUR => position,
        abi::SEEK_END => size,
        _ => return Err(Errno::EINVAL.into()),
    };
    let first = i128::from(base) + i128::from(request.start);
    let second =
        if request.length == 0 { NO_END.into() } else { first + i128::from(request.length) };
    match (first.min(second), first.max(second)) {
        (..0, _) => Err(Errno::EINVAL.into()),
        (_, end) if end > NO_END.into() || first >= NO_END.into() => Err(Errno::EOVERFLOW.into()),
        (start, end) => Ok((start as u64, end as u64)),
    }
}

/// `F_GETLK`, `F_SETLK`, `F_SETLKW` and their `F_OFD_` forms. Deadlocks are not detected.
pub(crate) fn lock_record(call: &mut Call, file: FileId, command: u32, address: Address) -> Reply {
    let mut request: GuestLock = call.read(address)?;
    let open = open::opened(call.kernel, file).ok_or(Errno::EINVAL)?;
    let size = call.kernel.fs.state(&open.node).contents.size();
    let (start, end) = range(&request, open.position, size)?;
    let owner = match command {
        abi::F_GETLK | abi::F_SETLK | abi::F_SETLKW => Owner::Process(call.process().id),
        _ if request.process == 0 => Owner::File(file),
        _ => return Err(Errno::EINVAL.into()),
    };
    let kind = u32::from(request.kind);
    let lock = Lock { inode: open.node.number, owner, start, end, exclusive: kind == abi::F_WRLCK };
    let flags = call.kernel.files[file].flags;
    match (kind, matches!(command, abi::F_GETLK | abi::F_OFD_GETLK)) {
        (abi::F_RDLCK | abi::F_WRLCK, true) => {
            request.kind = abi::F_UNLCK as u16;
            if let Some(held) = obstacle(call.kernel, &lock) {
                request.kind = if held.exclusive { abi::F_WRLCK } else { abi::F_RDLCK } as u16;
                (request.whence, request.start) = (abi::SEEK_SET as u16, held.start as i64);
                request.length =
                    if held.end == NO_END { 0 } else { (held.end - held.start) as i64 };
                request.process = if let Owner::Process(id) = held.owner { id } else { -1 };
            }
            call.write(address, &request).map(|()| 0)
        }
        (abi::F_RDLCK, false) if !is_readable(flags) => Err(Errno::EBADF.into()),
        (abi::F_WRLCK, false) if !is_writable(flags) => Err(Errno::EBADF.into()),
        (abi::F_RDLCK | abi::F_WRLCK, false) => {
            acquire(call, lock, matches!(command, abi::F_SETLKW | abi::F_OFD_SETLKW))
        }
        (abi::F_UNLCK, false) => {
            replace(call.kernel, lock, false);
            Ok(0)
        }
        _ => Err(Errno::EINVAL.into()),
    }
}
