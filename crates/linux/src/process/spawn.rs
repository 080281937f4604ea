//! New threads and new processes.

use linux_raw_sys::general as abi;
use statewalk_machine::USER_END;
use syscalls::Errno;

use super::{Process, Thread, futex};
use crate::call::{Address, Call, Reply};
use crate::fs::sharing;
use crate::time::Timers;
use crate::wait::{Channel, Wait};

/// The most threads in all processes together.
pub(super) const MOST_THREADS: usize = 1024;

const THREAD: u32 =
    abi::CLONE_THREAD | abi::CLONE_VM | abi::CLONE_SIGHAND | abi::CLONE_FILES | abi::CLONE_FS;
const VFORK: u32 = abi::CLONE_VFORK | abi::CLONE_VM;
const NAMESPACES: u32 = abi::CLONE_NEWNS
    | abi::CLONE_NEWUSER
    | abi::CLONE_NEWPID
    | abi::CLONE_NEWNET
    | abi::CLONE_NEWIPC
    | abi::CLONE_NEWUTS
    | abi::CLONE_NEWCGROUP;

pub(crate) fn fork(call: &mut Call) -> Reply {
    clone(call, abi::SIGCHLD, 0, 0, 0, 0)
}

pub(crate) fn vfork(call: &mut Call) -> Reply {
    clone(call, VFORK | abi::SIGCHLD, 0, 0, 0, 0)
}

pub(crate) fn clone(
    call: &mut Call,
    flags: u32,
    stack: Address,
    parent_id: Address,
    child_id: Address,
    tls: Address,
) -> Reply {
    if call.attempt.repeated {
        // The child of `vfork` has given the memory back.
        return Ok(call.attempt.progress);
    }
    let has = |flag: u32| flags & flag != 0;
    let sharing = flags & (THREAD | VFORK);
    if has(NAMESPACES) {
        return Err(Errno::EPERM.into());
    } else if ![0, THREAD, VFORK].contains(&sharing) {
        call.outside.note_unsupported(format_args!("clone with flags {flags:#x}"));
        return Err(Errno::EINVAL.into());
    } else if call.kernel.threads.iter().count().max(call.kernel.processes.iter().count())
        >= MOST_THREADS
        || is_at_limit(call)
    {
        return Err(Errno::EAGAIN.into());
    }

    let id = call.kernel.new_id();
    let mut child = Thread {
        id,
        signals: call.thread().signals.for_child(sharing != THREAD),
        clear_id: if has(abi::CLONE_CHILD_CLEARTID) { child_id } else { 0 },
        robust_list: 0,
        serves: None,
        ..call.thread().clone()
    };
    child.context.registers.set_call_result(0);
    if stack != 0 {
        child.context.registers.set_stack_pointer(stack);
    }
    if has(abi::CLONE_SETTLS) {
        child.context.thread_pointer = tls;
    }
    // Linux ignores a bad address for either id.
    let overwritten = call
        .read::<i32>(child_id)
        .ok()
        .filter(|_| has(abi::CLONE_CHILD_SETTID) && call.write(child_id, &id).is_ok());
    if sharing != THREAD {
        child.process = copy_process(
            call,
            id,
            flags & abi::CSIGNAL,
            (sharing == VFORK).then(|| call.thread().id),
        );
        if let Some(word) = overwritten {
            call.write(child_id, &word)?;
        }
    }
    if has(abi::CLONE_PARENT_SETTID) {
        let _ = call.write(parent_id, &id);
    }
    call.kernel.threads.insert(child);
    if sharing == VFORK {
        call.attempt.progress = id as u64;
        return Err(Wait::on(Channel::Memory, None).into());
    }
    Ok(id as u64)
}

/// Whether the caller's user has as many threads, and children not waited for, as it may.
fn is_at_limit(call: &Call) -> bool {
    let (kernel, caller) = (&*call.kernel, &call.process().credentials);
    let is_own = |process: &&Process| process.credentials.user.real == caller.user.real;
    let living = kernel.threads.iter().map(|(_, thread)| &kernel.processes[thread.process]);
    let ended = kernel.processes.iter().map(|(_, each)| each).filter(|each| each.status.is_some());
    let is_exempt = caller.user.real == 0 || caller.may(abi::CAP_SYS_RESOURCE);
    !is_exempt
        && living.chain(ended).filter(is_own).count() as u64
            >= call.process().limit(abi::RLIMIT_NPROC)
}

fn copy_process(call: &mut Call, id: i32, exit_signal: u32, lender: Option<i32>) -> usize {
    call.kernel.collect_coverage(call.machine, call.outside);
    sharing::synchronize(call);
    let random = call.process_mut().random.split();
    let space = call.machine.capture();
    let parent = call.process();
    let mut child = Process {
        id,
        parent: parent.id,
        space,
        signals: parent.signals.for_child(),
        timers: Timers::default(),
        random,
        exit_signal: if crate::signal::is_valid(exit_signal) { exit_signal } else { 0 },
        lender,
        ..parent.clone()
    };
    (child.settings.parent_death_signal, child.settings.adopts_orphans) = (0, false);
    for (_, descriptor) in child.descriptors.iter() {
        call.kernel.retain(descriptor.file);
    }
    for (_, window) in child.views.iter() {
        call.kernel.retain(window.file);
    }
    call.kernel.processes.insert(child)
}

/// Called when a process is done with its memory. After `vfork`, the parent gets it as the child left it.
pub(super) fn return_memory(call: &mut Call) {
    call.kernel.collect_coverage(call.machine, call.outside);
    if !call.process().views.is_empty() {
        futex::abandon_all_locks(call);
        sharing::synchronize(call);
        sharing::detach(call, &(0..USER_END));
    }
    if let Some(thread) =
        call.process_mut().lender.take().and_then(|id| call.kernel.thread_index(id))
    {
        let parent = call.kernel.threads[thread].process;
        // Other threads of the parent may have changed its memory meanwhile, and theirs must stand.
        if call.kernel.threads.iter().filter(|(_, other)| other.process == parent).count() == 1 {
            call.kernel.processes[parent].space = call.machine.capture();
            call.kernel.processes[parent].layout = call.process().layout.clone();
        }
        call.kernel.wake(thread);
    }
}
