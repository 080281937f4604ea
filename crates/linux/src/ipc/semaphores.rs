//! System V semaphores. Any change to a set has its waiters try again.

use std::collections::BTreeMap;
use std::rc::Rc;

use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Access, Entry, NO_WAIT, READ, REMOVE, Registry, SET, STATUS, WRITE, now};
use crate::Kernel;
use crate::call::{Address, Call, Reply};
use crate::time::Timespec;
use crate::wait::{Channel, Wait};

// From linux/sem.h.
const UNDO: u16 = 0x1000;
const GET_PROCESS: u32 = 11;
const GET_VALUE: u32 = 12;
const GET_ALL: u32 = 13;
const COUNT_TAKERS: u32 = 14;
const COUNT_ZERO_WAITERS: u32 = 15;
const SET_VALUE: u32 = 16;
const SET_ALL: u32 = 17;
const LARGEST_SET: u32 = 32_000;
const MOST_OPERATIONS: u32 = 500;
const HIGHEST: i32 = 32_767;

#[derive(Clone, Copy, Debug, Default)]
struct Semaphore {
    value: i32,
    last_user: i32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Set {
    semaphores: Rc<Vec<Semaphore>>,
    /// What to add when a process ends, by its id and the semaphore's index.
    undo: BTreeMap<(i32, usize), i32>,
    operated: u64,
}

/// A `sembuf`.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
struct Operation {
    index: u16,
    change: i16,
    flags: u16,
}

/// A `semid64_ds`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Status {
    access: Access,
    /// Of the last operation and the last change, each with padding.
    times: [[u64; 2]; 2],
    count: u64,
    unused: [u64; 2],
}

fn sets(kernel: &mut Kernel) -> &mut Registry<Set> {
    &mut Rc::make_mut(&mut kernel.ipc).semaphores
}

fn wake_waiters(kernel: &mut Kernel, id: i32) {
    kernel
        .wake_if(|wait| matches!(wait.channel, Some(Channel::Semaphore { set, .. }) if set == id));
}

pub(crate) fn semaphore_value(ipc: &super::Objects, id: i32, index: u16) -> Option<i32> {
    Some(ipc.semaphores.get(id).ok()?.object.semaphores.get(usize::from(index))?.value)
}

/// Adds one to a semaphore, on behalf of no process.
pub(crate) fn raise_semaphore(kernel: &mut Kernel, id: i32, index: u16) -> Option<()> {
    let set = &mut sets(kernel).get_mut(id).ok()?.object;
    Rc::make_mut(&mut set.semaphores).get_mut(usize::from(index))?.value += 1;
    Some(())
}

pub(crate) fn semget(call: &mut Call, key: i32, count: u32, flags: u32) -> Reply {
    if count > LARGEST_SET {
        return Err(Errno::EINVAL.into());
    }
    let suitable = |old: &Set| count as usize <= old.semaphores.len();
    if let Some(id) = call.kernel.ipc.semaphores.find(call, key, flags, suitable)? {
        return Ok(id);
    } else if count == 0 {
        return Err(Errno::EINVAL.into());
    }
    let semaphores = Rc::new(vec![Semaphore::default(); count as usize]);
    let entry = Entry::new(call, key, flags, Set { semaphores, ..Set::default() });
    Ok(sets(call.kernel).insert(entry))
}

pub(crate) fn semop(call: &mut Call, id: i32, array: Address, count: u32) -> Reply {
    semtimedop(call, id, array, count, 0)
}

pub(crate) fn semtimedop(
    call: &mut Call,
    id: i32,
    array: Address,
    count: u32,
    timeout: Address,
) -> Reply {
    if count == 0 || count > MOST_OPERATIONS {
        return Err(if count == 0 { Errno::EINVAL } else { Errno::E2BIG }.into());
    }
    let read = |index| call.read(array.wrapping_add(index * size_of::<Operation>() as u64));
    let operations = (0..count.into()).map(read).collect::<Reply<Vec<Operation>>>()?;
    let timeout = call.read_optional::<Timespec>(timeout)?.map(Timespec::nanoseconds);
    let deadline = call.deadline(timeout.transpose()?);
    let gone = if call.attempt.repeated { Errno::EIDRM } else { Errno::EINVAL };
    let Entry { access, object, .. } = call.kernel.ipc.semaphores.get(id).map_err(|_| gone)?;
    if operations.iter().any(|operation| usize::from(operation.index) >= object.semaphores.len()) {
        return Err(Errno::EFBIG.into());
    }
    let alters = operations.iter().any(|operation| operation.change != 0);
    access.require(call, if alters { WRITE } else { READ })?;

    // All of them happen or none, so they are tried on a copy.
    let (mut set, caller) = (Set { operated: now(call), ..object.clone() }, call.process().id);
    for Operation { index, change, flags } in operations {
        let before = set.semaphores[usize::from(index)].value;
        let value = before + i32::from(change);
        if value < 0 || change == 0 && before != 0 {
            if u32::from(flags) & NO_WAIT != 0 || call.is_due(deadline) {
                return Err(Errno::EAGAIN.into());
            }
            let channel = Channel::Semaphore { set: id, index, for_zero: change == 0 };
            return Err(Wait { restartable: false, ..Wait::on(channel, deadline) }.into());
        } else if value > HIGHEST {
            return Err(Errno::ERANGE.into());
        }
        Rc::make_mut(&mut set.semaphores)[usize::from(index)] =
            Semaphore { value, last_user: caller };
        if flags & UNDO != 0 {
            let undo = set.undo.entry((caller, index.into())).or_default();
            *undo -= i32::from(change);
            if !(-HIGHEST - 1..=HIGHEST).contains(undo) {
                return Err(Errno::ERANGE.into());
            }
        }
    }
    sets(call.kernel).get_mut(id)?.object = set;
    wake_waiters(call.kernel, id);
    Ok(0)
}

pub(crate) fn semctl(call: &mut Call, id: i32, index: u32, command: u32, argument: u64) -> Reply {
    let Entry { access, changed, object: set } = call.kernel.ipc.semaphores.get(id)?.clone();
    match command {
        SET | REMOVE => access.require_owner(call)?,
        SET_VALUE | SET_ALL => access.require(call, WRITE)?,
        _ => access.require(call, READ)?,
    }
    let chosen = set.semaphores.get(index as usize).ok_or(Errno::EINVAL);
    match command {
        GET_VALUE => return Ok(chosen?.value as u64),
        GET_PROCESS => return Ok(chosen?.last_user as u64),
        COUNT_TAKERS | COUNT_ZERO_WAITERS => {
            chosen?;
            let for_zero = command == COUNT_ZERO_WAITERS;
            let channel = Some(Channel::Semaphore { set: id, index: index as u16, for_zero });
            let waits =
                call.kernel.threads.iter().filter_map(|(_, thread)| thread.blocked.as_ref());
            return Ok(waits.filter(|blocked| blocked.wait.channel == channel).count() as u64);
        }
        GET_ALL => {
            let values: Vec<u16> = set.semaphores.iter().map(|each| each.value as u16).collect();
            call.write(argument, &values[..])?;
        }
        SET_VALUE => {
            chosen?;
            assign(call, id, index as usize, &[argument as i32])?;
        }
        SET_ALL => {
            let bytes = call.machine.view(argument, 2 * set.semaphores.len())?;
            let values: Vec<i32> =
                bytes.as_chunks().0.iter().map(|pair| u16::from_ne_bytes(*pair).into()).collect();
            assign(call, id, 0, &values)?;
        }
        STATUS => {
            let (times, count) = ([[set.operated, 0], [changed, 0]], set.semaphores.len() as u64);
            call.write(argument, &Status { access, times, count, unused: [0; 2] })?;
        }
        SET => {
            let (new, now) = (call.read(argument)?, now(call));
            let entry = sets(call.kernel).get_mut(id)?;
            entry.access.update(&new);
            entry.changed = now;
        }
        REMOVE => {
            sets(call.kernel).entries.remove(&id);
            wake_waiters(call.kernel, id);
        }
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(0)
}

/// Sets the semaphores from `first` on, which cancels what was to be undone on them.
fn assign(call: &mut Call, id: i32, first: usize, values: &[i32]) -> Reply<()> {
    if values.iter().any(|value| !(0..=HIGHEST).contains(value)) {
        return Err(Errno::ERANGE.into());
    }
    let (last_user, now, indices) = (call.process().id, now(call), first..first + values.len());
    let Entry { changed, object: set, .. } = sets(call.kernel).get_mut(id)?;
    for (index, &value) in indices.clone().zip(values) {
        Rc::make_mut(&mut set.semaphores)[index] = Semaphore { value, last_user };
    }
    set.undo.retain(|(_, index), _| !indices.contains(index));
    *changed = now;
    wake_waiters(call.kernel, id);
    Ok(())
}

/// Takes back what a process that has ended did with `SEM_UNDO`.
pub(crate) fn undo_semaphores(kernel: &mut Kernel, process: i32) {
    let (before, own) = (kernel.ipc.clone(), (process, 0)..=(process, usize::MAX));
    for (&id, entry) in &before.semaphores.entries {
        for (&(_, index), &change) in entry.object.undo.range(own.clone()) {
            let Ok(Entry { object: set, .. }) = sets(kernel).get_mut(id) else { continue };
            set.undo.remove(&(process, index));
            let value = (set.semaphores[index].value + change).clamp(0, HIGHEST);
            Rc::make_mut(&mut set.semaphores)[index] = Semaphore { value, last_user: process };
            wake_waiters(kernel, id);
        }
    }
}
