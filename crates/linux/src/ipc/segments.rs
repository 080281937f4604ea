//! System V shared memory. A segment is a nameless file, and attaching it is a shared mapping.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use statewalk_machine::{PAGE, Protection, USER_END};
use syscalls::Errno;
use zerocopy::{Immutable, IntoBytes};

use super::{Access, Entry, PRIVATE, READ, REMOVE, Registry, SET, STATUS, WRITE, now};
use crate::call::{Address, Call, Reply, Stop};
use crate::files::FileId;
use crate::fs::sharing::{self, Window};
use crate::memory;

// From linux/shm.h.
const HUGE_PAGES: u32 = 0o4000;
const READ_ONLY: u32 = 0o10000;
const ROUND: u32 = 0o20000;
const REMAP: u32 = 0o40000;
const EXECUTE: u32 = 0o100000;
const LOCK: u32 = 11;
const UNLOCK: u32 = 12;
/// In the mode: it goes with its last attachment.
const DOOMED: u32 = 0o1000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    /// The segment holds one reference, and each attachment another.
    file: FileId,
    size: u64,
    creator: i32,
    last_user: i32,
    attached: u64,
    detached: u64,
}

/// A `shmid64_ds`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Status {
    access: Access,
    size: u64,
    times: [u64; 3],
    processes: [i32; 2],
    attachments: u64,
    unused: [u64; 2],
}

fn segments<'a>(call: &'a mut Call) -> &'a mut Registry<Segment> {
    &mut Rc::make_mut(&mut call.kernel.ipc).segments
}

/// Frees the removed segments that are no longer attached, however their mappings went.
fn collect(call: &mut Call) {
    let ipc = call.kernel.ipc.clone();
    for (id, Entry { access, object, .. }) in &ipc.segments.entries {
        if access.mode & DOOMED != 0 && call.kernel.files[object.file].references == 1 {
            segments(call).entries.remove(id);
            call.kernel.release(object.file);
        }
    }
}

pub(crate) fn shmget(call: &mut Call, key: i32, size: u64, flags: u32) -> Reply {
    collect(call);
    if let Some(id) = call.kernel.ipc.segments.find(call, key, flags, |old| size <= old.size)? {
        return Ok(id);
    } else if size == 0 {
        return Err(Errno::EINVAL.into());
    } else if flags & HUGE_PAGES != 0 || size > USER_END {
        return Err(Errno::ENOMEM.into());
    }
    let file = sharing::open_zeros(call, size.next_multiple_of(PAGE))?;
    let creator = call.process().id;
    let segment = Segment { file, size, creator, last_user: 0, attached: 0, detached: 0 };
    let entry = Entry::new(call, key, flags, segment);
    Ok(segments(call).insert(entry))
}

pub(crate) fn shmat(call: &mut Call, id: i32, address: Address, flags: u32) -> Reply {
    collect(call);
    let has = |flag: u32| flags & flag != 0;
    let address = if has(ROUND) { address / PAGE * PAGE } else { address };
    let placing = match (address, has(REMAP)) {
        (0, true) => return Err(Errno::EINVAL.into()),
        (0, false) => 0,
        (_, true) => abi::MAP_FIXED,
        (_, false) => abi::MAP_FIXED_NOREPLACE,
    };
    let Entry { access, object: Segment { file, size, .. }, .. } =
        *call.kernel.ipc.segments.get(id)?;
    let mut protection = Protection::READ;
    protection.set(Protection::WRITE, !has(READ_ONLY));
    protection.set(Protection::EXECUTE, has(EXECUTE));
    access.require(call, if has(READ_ONLY) { READ } else { READ | WRITE })?;
    let (length, window) =
        (size.next_multiple_of(PAGE), Window { file, offset: 0, may_write: !has(READ_ONLY) });
    let start = match memory::map_shared(call, address, length, protection, placing, window) {
        Err(Stop::Error(Errno::EEXIST)) => return Err(Errno::EINVAL.into()),
        other => other?,
    };
    call.outside.mapped += length;
    let used = (call.process().id, now(call));
    let segment = &mut segments(call).get_mut(id)?.object;
    (segment.last_user, segment.attached) = used;
    Ok(start)
}

pub(crate) fn shmdt(call: &mut Call, address: Address) -> Reply {
    let views = &call.process().views;
    let (Window { file, .. }, _) =
        views.at(address).filter(|(window, _)| window.offset == 0).ok_or(Errno::EINVAL)?;
    let mut entries = call.kernel.ipc.segments.entries.iter();
    let (&id, _) = entries.find(|(_, entry)| entry.object.file == file).ok_or(Errno::EINVAL)?;
    let is_part = |start: u64, window: &Window| {
        window.file == file && start.wrapping_sub(window.offset) == address
    };
    let parts: Vec<_> =
        views.iter().filter(|(range, window)| is_part(range.start, window)).collect();
    for (range, _) in parts {
        memory::munmap(call, range.start, range.end - range.start)?;
    }
    let used = (call.process().id, now(call));
    let segment = &mut segments(call).get_mut(id)?.object;
    (segment.last_user, segment.detached) = used;
    collect(call);
    Ok(0)
}

pub(crate) fn shmctl(call: &mut Call, id: i32, command: u32, buffer: Address) -> Reply {
    collect(call);
    let Entry { access, changed, object: segment } = *call.kernel.ipc.segments.get(id)?;
    match command {
        STATUS => {
            access.require(call, READ)?;
            let status = Status {
                access,
                size: segment.size,
                times: [segment.attached, segment.detached, changed],
                processes: [segment.creator, segment.last_user],
                attachments: (call.kernel.files[segment.file].references - 1).into(),
                unused: [0; 2],
            };
            call.write(buffer, &status)?;
        }
        SET => {
            let (new, now) = (call.read(buffer)?, now(call));
            access.require_owner(call)?;
            let entry = segments(call).get_mut(id)?;
            entry.access.update(&new);
            entry.changed = now;
        }
        REMOVE => {
            access.require_owner(call)?;
            segments(call).get_mut(id)?.access =
                Access { key: PRIVATE, mode: access.mode | DOOMED, ..access };
            collect(call);
        }
        LOCK | UNLOCK => access.require_owner(call)?,
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(0)
}
