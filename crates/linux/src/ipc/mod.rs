//! System V shared memory and semaphores: their keys, ids and permissions.

mod segments;
mod semaphores;

use std::collections::BTreeMap;

use linux_raw_sys::general as abi;
pub(crate) use segments::{shmat, shmctl, shmdt, shmget};
pub(crate) use semaphores::{
    raise_semaphore, semaphore_value, semctl, semget, semop, semtimedop, undo_semaphores,
};
use syscalls::Errno;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::call::{Call, Reply};
use crate::time::SECOND;

// From linux/ipc.h, which linux-raw-sys does not cover.
const PRIVATE: i32 = 0;
const CREATE: u32 = 0o1000;
const EXCLUSIVE: u32 = 0o2000;
const NO_WAIT: u32 = 0o4000;
const REMOVE: u32 = 0;
const SET: u32 = 1;
const STATUS: u32 = 2;

const READ: u32 = abi::R_OK;
const WRITE: u32 = abi::W_OK;
/// Of each kind. It is Linux's default for segments.
const MOST_OBJECTS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(crate) struct Objects {
    segments: Registry<segments::Segment>,
    semaphores: Registry<semaphores::Set>,
}

/// An `ipc64_perm`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Access {
    key: i32,
    user: u32,
    group: u32,
    creator: u32,
    creators_group: u32,
    mode: u32,
    unused: [u64; 3],
}

impl Access {
    fn is_owned_by(&self, user: u32) -> bool {
        [self.user, self.creator].contains(&user)
    }

    fn require(&self, call: &Call, wanted: u32) -> Reply<()> {
        let caller = &call.process().credentials;
        let is_in = |group| caller.group.effective == group || caller.groups.contains(&group);
        let allowed = if self.is_owned_by(caller.user.effective) {
            self.mode >> 6
        } else if is_in(self.group) || is_in(self.creators_group) {
            self.mode >> 3
        } else {
            self.mode
        };
        let may = allowed & wanted == wanted || caller.may(abi::CAP_IPC_OWNER);
        if may { Ok(()) } else { Err(Errno::EACCES.into()) }
    }

    fn require_owner(&self, call: &Call) -> Reply<()> {
        let caller = &call.process().credentials;
        let may = self.is_owned_by(caller.user.effective) || caller.may(abi::CAP_SYS_ADMIN);
        if may { Ok(()) } else { Err(Errno::EPERM.into()) }
    }

    /// Takes what `IPC_SET` may change.
    fn update(&mut self, new: &Self) {
        (self.user, self.group) = (new.user, new.group);
        self.mode = self.mode & !0o777 | new.mode & 0o777;
    }
}

#[derive(Clone, Debug)]
struct Entry<T> {
    access: Access,
    /// In seconds of the wall clock, as all times here are.
    changed: u64,
    object: T,
}

impl<T> Entry<T> {
    fn new(call: &Call, key: i32, flags: u32, object: T) -> Self {
        let caller = &call.process().credentials;
        let (user, group) = (caller.user.effective, caller.group.effective);
        let access = Access {
            key,
            user,
            group,
            creator: user,
            creators_group: group,
            mode: flags & 0o777,
            ..Access::new_zeroed()
        };
        Self { access, changed: now(call), object }
    }
}

/// The objects of one kind, by id. No id is used twice.
#[derive(Clone, Debug)]
struct Registry<T> {
    entries: BTreeMap<i32, Entry<T>>,
    made: i32,
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), made: 0 }
    }
}

impl<T> Registry<T> {
    fn get(&self, id: i32) -> Reply<&Entry<T>> {
        Ok(self.entries.get(&id).ok_or(Errno::EINVAL)?)
    }

    fn get_mut(&mut self, id: i32) -> Reply<&mut Entry<T>> {
        Ok(self.entries.get_mut(&id).ok_or(Errno::EINVAL)?)
    }

    /// The id for `key`, or None if an object is to be made. One that is there must be `suitable`.
    fn find(
        &self,
        call: &Call,
        key: i32,
        flags: u32,
        suitable: impl Fn(&T) -> bool,
    ) -> Reply<Option<u64>> {
        let found =
            self.entries.iter().find(|(_, entry)| key != PRIVATE && entry.access.key == key);
        let errno = match found {
            None if key != PRIVATE && flags & CREATE == 0 => Errno::ENOENT,
            None if self.entries.len() >= MOST_OBJECTS => Errno::ENOSPC,
            None => return Ok(None),
            Some(_) if flags & (CREATE | EXCLUSIVE) == CREATE | EXCLUSIVE => Errno::EEXIST,
            Some((_, entry)) if !suitable(&entry.object) => Errno::EINVAL,
            Some((&id, entry)) => {
                entry.access.require(call, (flags >> 6 | flags >> 3 | flags) & 7)?;
                return Ok(Some(id as u64));
            }
        };
        Err(errno.into())
    }

    fn insert(&mut self, entry: Entry<T>) -> u64 {
        self.made += 1;
        self.entries.insert(self.made, entry);
        self.made as u64
    }
}

fn now(call: &Call) -> u64 {
    call.kernel.wall_clock().reading(call.kernel.now) / SECOND
}
