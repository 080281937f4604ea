//! The end of threads and processes, and waiting for it.

use linux_raw_sys::general as abi;
use statewalk_machine::Space;
use syscalls::Errno;

use super::{Process, futex, spawn};
use crate::call::{Address, Call, Reply, Stop};
use crate::signal::{self, Info, Recipient};
use crate::time::Timers;
use crate::wait::{Channel, Wait};
use crate::{Kernel, departure, fs, ipc};

/// The id of the process that adopts orphans. It is not in the table, and reaps them at once.
pub(super) const INIT: i32 = 1;
/// The low byte of a stopped child's wait status, and the whole status of a continued one.
pub(crate) const STOPPED: i32 = 0x7f;
pub(crate) const CONTINUED: i32 = 0xffff;

pub(crate) fn exit(call: &mut Call, code: i32) -> Reply {
    if !call
        .kernel
        .threads
        .iter()
        .any(|(index, thread)| thread.process == call.process && index != call.thread)
    {
        return exit_group(call, code);
    }
    // Linux gives up silently on a bad pointer in either.
    let _ = futex::abandon_locks(call);
    let address = call.thread().clear_id;
    if call.write(address, &0i32).is_ok() {
        futex::wake(call, address, 1, u32::MAX);
    }
    call.kernel.threads.remove(call.thread);
    Err(Stop::Diverted)
}

pub(crate) fn exit_group(call: &mut Call, code: i32) -> Reply {
    departure::note_exit(call, code & 0xff);
    end_process(call, (code & 0xff) << 8);
    Err(Stop::Diverted)
}

/// Removes every thread of the caller's process but the caller.
pub(super) fn end_other_threads(call: &mut Call) {
    for index in (0..call.kernel.threads.end()).filter(|&index| index != call.thread) {
        if call.kernel.threads.get(index).is_some_and(|thread| thread.process == call.process) {
            call.kernel.threads.remove(index);
        }
    }
}

/// Ends the caller's process with a wait status.
pub(crate) fn end_process(call: &mut Call, status: i32) {
    spawn::return_memory(call);
    end_other_threads(call);
    let (kernel, index) = (&mut *call.kernel, call.process);
    kernel.threads.remove(call.thread);
    (kernel.active, kernel.last_status) = (None, status);
    let process = &mut kernel.processes[index];
    (process.status, process.space, process.timers) =
        (Some(status), Space::default(), Timers::default());
    let (id, parent, descriptors) =
        (process.id, process.parent, std::mem::take(&mut process.descriptors));
    kernel.release_terminal(id);
    descriptors.iter().for_each(|(_, descriptor)| kernel.release(descriptor.file));
    fs::release_locks(kernel, id);
    ipc::undo_semaphores(kernel, id);
    orphan_children(kernel, id, parent);
    tell_parent(kernel, index, status);
}

/// Tells the parent of a process that has ended. It goes at once if nobody will wait for it.
fn tell_parent(kernel: &mut Kernel, index: usize, status: i32) {
    let child = &kernel.processes[index];
    let info = child_info(child, child.exit_signal, status);
    let parent = kernel.process_index(child.parent);
    if let Some(parent) = parent {
        if info.signal != abi::SIGCHLD || !kernel.processes[parent].signals.ignores_sigchld() {
            signal::send(kernel, Recipient::Process(parent), info);
        }
        kernel.wake_all(Channel::Child);
    }
    if parent.is_none_or(|parent| kernel.processes[parent].signals.reaps_children()) {
        kernel.processes.remove(index);
    }
}

/// Gives a process's children to the nearest ancestor that has asked for orphans, or to init.
fn orphan_children(kernel: &mut Kernel, parent: i32, grandparent: i32) {
    let find = |id| kernel.process_index(id).map(|index| &kernel.processes[index]);
    let adopter = std::iter::successors(find(grandparent), |process| find(process.parent))
        .find(|process| process.settings.adopts_orphans)
        .map_or(INIT, |process| process.id);
    for index in 0..kernel.processes.end() {
        if kernel.processes.get(index).is_none_or(|process| process.parent != parent) {
            continue;
        }
        let child = &mut kernel.processes[index];
        (child.parent, child.exit_signal) = (adopter, abi::SIGCHLD);
        let warning =
            Info::new(child.settings.parent_death_signal, abi::SI_USER as i32, [parent as u64, 0]);
        match child.status {
            Some(status) => tell_parent(kernel, index, status),
            None => signal::send(kernel, Recipient::Process(index), warning),
        }
    }
}

/// How `signal` tells of a child's wait status.
pub(crate) fn child_info(child: &Process, signal: u32, status: i32) -> Info {
    let (code, value) = match status & 0x7f {
        _ if status == CONTINUED => (abi::CLD_CONTINUED, abi::SIGCONT as i32),
        0 => (abi::CLD_EXITED, status >> 8),
        STOPPED => (abi::CLD_STOPPED, status >> 8),
        killer => (abi::CLD_KILLED, killer),
    };
    Info::from_process(signal, code as i32, child, value as u64)
}

/// The wait status that a child has to report, if `options` ask for its kind.
fn news(child: &Process, options: u32) -> Option<i32> {
    let (status, kind) = match (child.status, child.signals.news) {
        (Some(status), _) => (status, abi::WEXITED),
        (None, Some(CONTINUED)) => (CONTINUED, abi::WCONTINUED),
        (None, stop) => (stop?, abi::WSTOPPED),
    };
    (options & kind != 0).then_some(status)
}

/// A child with a status, among those that `id` selects as `wait4`'s does. None is for `WNOHANG`.
fn changed_child(
    call: &mut Call,
    id: i32,
    options: u32,
    usage: Address,
) -> Reply<Option<(Process, i32)>> {
    let caller = call.process();
    let children = || {
        call.kernel.processes.iter().filter(|(_, child)| {
            child.parent == caller.id
                && match id {
                    1.. => child.id == id,
                    0 => child.group == caller.group,
                    -1 => true,
                    _ => child.group == id.wrapping_neg(),
                }
        })
    };
    let found = children().find_map(|(index, child)| Some((index, child, news(child, options)?)));
    let Some((index, child, status)) = found else {
        return match children().find(|(_, child)| child.status.is_none()) {
            None => Err(Errno::ECHILD.into()),
            Some(_) if options & abi::WNOHANG != 0 => Ok(None),
            Some(_) => Err(Wait::on(Channel::Child, None).into()),
        };
    };
    let child = child.clone();
    match child.status {
        _ if options & abi::WNOWAIT != 0 => {}
        Some(_) => drop(call.kernel.processes.remove(index)),
        None => call.kernel.processes[index].signals.news = None,
    }
    call.write_optional(usage, &[0u8; size_of::<abi::rusage>()])?;
    Ok(Some((child, status)))
}

const COMMON_OPTIONS: u32 = abi::WNOHANG
    | abi::WUNTRACED
    | abi::WCONTINUED
    | abi::__WALL
    | abi::__WCLONE
    | abi::__WNOTHREAD;

pub(crate) fn wait4(
    call: &mut Call,
    id: i32,
    status: Address,
    options: u32,
    usage: Address,
) -> Reply {
    if options & !COMMON_OPTIONS != 0 {
        return Err(Errno::EINVAL.into());
    }
    let found = changed_child(call, id, options | abi::WEXITED, usage)?;
    let Some((child, value)) = found else { return Ok(0) };
    call.write_optional(status, &value).map(|()| child.id as u64)
}

pub(crate) fn waitid(
    call: &mut Call,
    kind: u32,
    id: i32,
    info: Address,
    options: u32,
    usage: Address,
) -> Reply {
    let id = match kind {
        _ if options & !(COMMON_OPTIONS | abi::WEXITED | abi::WNOWAIT) != 0 => {
            return Err(Errno::EINVAL.into());
        }
        _ if options & (abi::WEXITED | abi::WSTOPPED | abi::WCONTINUED) == 0 => {
            return Err(Errno::EINVAL.into());
        }
        abi::P_ALL => -1,
        abi::P_PID if id > 0 => id,
        abi::P_PGID if id >= 0 => -id,
        _ => return Err(Errno::EINVAL.into()),
    };
    let found = changed_child(call, id, options, usage)?
        .map_or(Info::new(0, 0, [0, 0]), |(child, status)| {
            child_info(&child, abi::SIGCHLD, status)
        });
    call.write_optional(info, &found.padded()).map(|()| 0)
}
