//! The calls that send, block and wait for signals.

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::{Action, Info, Recipient, Stack, UNBLOCKABLE, bit, is_valid, pending, send};
use crate::call::{Address, Call, Reply};
use crate::process::is_outsider;
use crate::time::Timespec;
use crate::wait::{Channel, Wait};

fn check_set_size(size: usize) -> Reply<()> {
    if size == size_of::<u64>() { Ok(()) } else { Err(Errno::EINVAL.into()) }
}

/// Signal 0 only tests that the recipient exists.
fn check_signal(signal: u32) -> Reply<()> {
    if signal == 0 || is_valid(signal) { Ok(()) } else { Err(Errno::EINVAL.into()) }
}

impl Call<'_> {
    /// Blocks the set at `set`, unless that is null, until the call is over.
    pub fn mask_while_waiting(&mut self, set: Address, size: usize) -> Reply<()> {
        if set != 0 {
            check_set_size(size)?;
            let mask = self.read::<u64>(set)? & !UNBLOCKABLE;
            let signals = &mut self.thread_mut().signals;
            signals.saved_mask.get_or_insert(signals.mask);
            signals.mask = mask;
        }
        Ok(())
    }
}

pub(crate) fn rt_sigaction(
    call: &mut Call,
    signal: u32,
    new: Address,
    old: Address,
    size: usize,
) -> Reply {
    check_set_size(size)?;
    let new = call.read_optional::<Action>(new)?;
    if !is_valid(signal) || new.is_some() && bit(signal) & UNBLOCKABLE != 0 {
        return Err(Errno::EINVAL.into());
    }
    let before = call.process().signals.action(signal);
    if let Some(action) = new {
        call.process_mut()
            .signals
            .set_action(signal, Action { mask: action.mask & !UNBLOCKABLE, ..action });
        if call.process().signals.ignores(signal) {
            call.process_mut().signals.queue.discard(bit(signal));
            call.thread_mut().signals.queue.discard(bit(signal));
        }
    }
    call.write_optional(old, &before).map(|()| 0)
}

pub(crate) fn rt_sigprocmask(
    call: &mut Call,
    how: u32,
    new: Address,
    old: Address,
    size: usize,
) -> Reply {
    check_set_size(size)?;
    let before = call.thread().signals.mask;
    if let Some(set) = call.read_optional::<u64>(new)? {
        let mask = match how {
            abi::SIG_BLOCK => before | set,
            abi::SIG_UNBLOCK => before & !set,
            abi::SIG_SETMASK => set,
            _ => return Err(Errno::EINVAL.into()),
        };
        call.thread_mut().signals.mask = mask & !UNBLOCKABLE;
    }
    call.write_optional(old, &before).map(|()| 0)
}

pub(crate) fn rt_sigpending(call: &mut Call, to: Address, size: usize) -> Reply {
    check_set_size(size)?;
    call.write(to, &(pending(call.kernel, call.thread()) & call.thread().signals.mask)).map(|()| 0)
}

pub(crate) fn pause(_: &mut Call) -> Reply {
    Err(Wait::until(None).into())
}

pub(crate) fn rt_sigsuspend(call: &mut Call, set: Address, size: usize) -> Reply {
    call.read::<u64>(set)?;
    call.mask_while_waiting(set, size)?;
    pause(call)
}

pub(crate) fn rt_sigtimedwait(
    call: &mut Call,
    set: Address,
    to: Address,
    timeout: Address,
    size: usize,
) -> Reply {
    check_set_size(size)?;
    let wanted = call.read::<u64>(set)? & !UNBLOCKABLE;
    let deadline = call
        .deadline(call.read_optional::<Timespec>(timeout)?.map(Timespec::nanoseconds).transpose()?);
    match call.take_signal(wanted) {
        Some(info) => call.write_optional(to, &info.padded()).map(|()| info.signal.into()),
        None if call.is_due(deadline) => Err(Errno::EAGAIN.into()),
        None => {
            Err(Wait { restartable: false, ..Wait::on(Channel::Signals(wanted), deadline) }.into())
        }
    }
}

pub(crate) fn sigaltstack(call: &mut Call, new: Address, old: Address) -> Reply {
    let before =
        call.thread().signals.stack.seen_from(call.thread().context.registers.stack_pointer());
    if let Some(stack) = call.read_optional::<Stack>(new)? {
        call.thread_mut().signals.stack = match stack.flags & !abi::SS_AUTODISARM {
            _ if before.flags & abi::SS_ONSTACK != 0 => return Err(Errno::EPERM.into()),
            abi::SS_DISABLE => Stack::default(),
            0 | abi::SS_ONSTACK if stack.size < abi::MINSIGSTKSZ.into() => {
                return Err(Errno::ENOMEM.into());
            }
            0 | abi::SS_ONSTACK => {
                Stack { flags: stack.flags & abi::SS_AUTODISARM, padding: 0, ..stack }
            }
            _ => return Err(Errno::EINVAL.into()),
        };
    }
    call.write_optional(old, &before).map(|()| 0)
}

pub(crate) fn kill(call: &mut Call, id: i32, signal: u32) -> Reply {
    check_signal(signal)?;
    let info = Info::from_process(signal, abi::SI_USER as i32, call.process(), 0);
    let (own_id, own_group) = (call.process().id, call.process().group);
    // Programs probe their parent to see that it lives.
    if is_outsider(id) {
        return Ok(0);
    }
    // The id of any thread stands for its process.
    let owner = call.kernel.thread_index(id).map(|thread| call.kernel.threads[thread].process);
    let id = owner.map_or(id, |process| call.kernel.processes[process].id);
    let chosen = call.kernel.processes.iter().filter(|(_, process)| match id {
        1.. => process.id == id,
        0 => process.group == own_group,
        -1 => process.id != own_id,
        _ => process.group == id.wrapping_neg(),
    });
    let chosen: Vec<usize> = chosen.map(|(index, _)| index).collect();
    for &process in &chosen {
        send(call.kernel, Recipient::Process(process), info);
    }
    if chosen.is_empty() { Err(Errno::ESRCH.into()) } else { Ok(0) }
}

/// `process` is None when any will do.
fn send_to_thread(call: &mut Call, process: Option<i32>, thread: i32, info: Info) -> Reply {
    check_signal(info.signal)?;
    if thread <= 0 || process.is_some_and(|id| id <= 0) {
        return Err(Errno::EINVAL.into());
    }
    let kernel = &mut *call.kernel;
    let belongs = |&index: &usize| {
        process.is_none_or(|id| kernel.processes[kernel.threads[index].process].id == id)
    };
    let thread = kernel.thread_index(thread).filter(belongs).ok_or(Errno::ESRCH)?;
    send(kernel, Recipient::Thread(thread), info);
    Ok(0)
}

pub(crate) fn tkill(call: &mut Call, thread: i32, signal: u32) -> Reply {
    send_to_thread(call, None, thread, Info::from_process(signal, abi::SI_TKILL, call.process(), 0))
}

pub(crate) fn tgkill(call: &mut Call, process: i32, thread: i32, signal: u32) -> Reply {
    send_to_thread(
        call,
        Some(process),
        thread,
        Info::from_process(signal, abi::SI_TKILL, call.process(), 0),
    )
}

pub(crate) fn rt_tgsigqueueinfo(
    call: &mut Call,
    process: i32,
    thread: i32,
    signal: u32,
    info: Address,
) -> Reply {
    send_to_thread(call, Some(process), thread, Info { signal, ..call.read(info)? })
}

pub(crate) fn rt_sigqueueinfo(call: &mut Call, id: i32, signal: u32, info: Address) -> Reply {
    let info = Info { signal, ..call.read(info)? };
    check_signal(signal)?;
    let process = call.kernel.process_index(id).ok_or(Errno::ESRCH)?;
    send(call.kernel, Recipient::Process(process), info);
    Ok(0)
}
