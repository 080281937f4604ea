//! Futexes. Waiters are woken in the order that they came.

use linux_raw_sys::general as abi;
use smallvec::SmallVec;
use syscalls::Errno;

use crate::call::{Address, Call, Reply};
use crate::time::{Clock, Instant, Timespec};
use crate::wait::{Channel, Wait};

/// Linux gives up on a robust list of this length, which is probably a cycle.
const LONGEST_ROBUST_LIST: usize = abi::ROBUST_LIST_LIMIT as usize;
const ROBUST_HEAD_SIZE: usize = size_of::<abi::robust_list_head>();

pub(crate) fn futex(
    call: &mut Call,
    address: Address,
    operation: u32,
    value: u32,
    timeout: Address,
    second: Address,
    third: u32,
) -> Reply {
    if !address.is_multiple_of(4) {
        return Err(Errno::EINVAL.into());
    }
    let clock = if operation & abi::FUTEX_CLOCK_REALTIME != 0 {
        call.kernel.wall_clock()
    } else {
        Clock::Monotonic
    };
    let read_timeout = |call: &Call| {
        call.read_optional::<Timespec>(timeout)?.map(Timespec::nanoseconds).transpose()
    };
    let absolute = |call: &Call, clock: Clock| {
        Reply::Ok(read_timeout(call)?.map(|reading| clock.instant(reading)))
    };
    // Linux wakes one waiter even when asked for none.
    let count = (value as i32).max(1) as usize;
    match operation & abi::FUTEX_CMD_MASK as u32 {
        abi::FUTEX_WAIT_BITSET | abi::FUTEX_WAKE_BITSET if third == 0 => Err(Errno::EINVAL.into()),
        abi::FUTEX_WAIT => wait(call, address, value, u32::MAX, call.deadline(read_timeout(call)?)),
        abi::FUTEX_WAIT_BITSET => wait(call, address, value, third, absolute(call, clock)?),
        abi::FUTEX_WAKE => Ok(wake(call, address, count, u32::MAX)),
        abi::FUTEX_WAKE_BITSET => Ok(wake(call, address, count, third)),
        abi::FUTEX_CMP_REQUEUE if call.read::<u32>(address)? != third => Err(Errno::EAGAIN.into()),
        abi::FUTEX_REQUEUE | abi::FUTEX_CMP_REQUEUE => {
            requeue(call, address, value as i32, second, timeout as i32)
        }
        abi::FUTEX_WAKE_OP => {
            let also = operate(call, second, third)?;
            let woken = wake(call, address, count, u32::MAX);
            Ok(woken
                + if also {
                    wake(call, second, (timeout as i32).max(1) as usize, u32::MAX)
                } else {
                    0
                })
        }
        abi::FUTEX_LOCK_PI => lock(call, address, absolute(call, call.kernel.wall_clock())?),
        abi::FUTEX_LOCK_PI2 => lock(call, address, absolute(call, clock)?),
        abi::FUTEX_TRYLOCK_PI if call.read::<u32>(address)? & abi::FUTEX_TID_MASK != 0 => {
            Err(Errno::EAGAIN.into())
        }
        abi::FUTEX_TRYLOCK_PI => lock(call, address, None),
        abi::FUTEX_UNLOCK_PI => unlock(call, address),
        _ => Err(Errno::ENOSYS.into()),
    }
}

fn block(call: &Call, address: Address, bits: u32, deadline: Option<Instant>) -> Reply {
    if call.is_due(deadline) {
        return Err(Errno::ETIMEDOUT.into());
    }
    let wait = Wait::on(Channel::Futex { address, bits, turn: call.attempt.began }, deadline);
    Err(Wait { lock: super::locks::recognize(call, address), ..wait }.into())
}

fn wait(
    call: &mut Call,
    address: Address,
    expected: u32,
    bits: u32,
    deadline: Option<Instant>,
) -> Reply {
    if call.attempt.woken {
        Ok(0)
    } else if !call.attempt.repeated && call.read::<u32>(address)? != expected {
        Err(Errno::EAGAIN.into())
    } else {
        block(call, address, bits, deadline)
    }
}

/// Whether the caller's word at `own` is the one that `process` has at `address`.
fn is_same_word(call: &Call, own: Address, process: usize, address: Address) -> bool {
    match call.process().views.identify(own) {
        None => process == call.process && address == own,
        shared => call.kernel.processes[process].views.identify(address) == shared,
    }
}

/// The threads that wait at `wanted` for any of `wanted_bits`, first come first.
fn waiters(call: &Call, wanted: Address, wanted_bits: u32) -> SmallVec<[(Instant, usize); 8]> {
    let waiting = call.kernel.threads.iter().filter_map(|(index, thread)| {
        match thread.blocked.as_ref()?.wait.channel? {
            Channel::Futex { address, bits, turn }
                if bits & wanted_bits != 0
                    && is_same_word(call, wanted, thread.process, address) =>
            {
                Some((turn, index))
            }
            _ => None,
        }
    });
    let mut waiting: SmallVec<_> = waiting.collect();
    waiting.sort_unstable();
    waiting
}

pub(super) fn wake(call: &mut Call, address: Address, count: usize, bits: u32) -> u64 {
    let mut chosen = waiters(call, address, bits);
    chosen.truncate(count);
    chosen.iter().for_each(|&(_, thread)| call.kernel.wake(thread));
    chosen.len() as u64
}

fn requeue(call: &mut Call, from: Address, to_wake: i32, to: Address, to_move: i32) -> Reply {
    let (Ok(to_wake), Ok(to_move)) = (usize::try_from(to_wake), usize::try_from(to_move)) else {
        return Err(Errno::EINVAL.into());
    };
    let mut count = wake(call, from, to_wake, u32::MAX);
    for (_, thread) in waiters(call, from, u32::MAX).into_iter().take(to_move) {
        if call.kernel.threads[thread].process != call.process {
            // `to` means nothing there, and a waiter must cope with being woken for no reason.
            call.kernel.wake(thread);
            count += 1;
            continue;
        }
        let channel = call.kernel.threads[thread]
            .blocked
            .as_mut()
            .and_then(|blocked| blocked.wait.channel.as_mut());
        if let Some(Channel::Futex { address, .. }) = channel {
            *address = to;
            count += 1;
        }
    }
    Ok(count)
}

/// Carries out `FUTEX_WAKE_OP`'s encoded operation, and gives the result of its comparison.
fn operate(call: &mut Call, address: Address, encoded: u32) -> Reply<bool> {
    let (mut operand, compared) = ((encoded as i32) << 8 >> 20, (encoded as i32) << 20 >> 20);
    if encoded >> 28 & abi::FUTEX_OP_OPARG_SHIFT != 0 {
        operand = 1i32.wrapping_shl(operand as u32);
    }
    let old: i32 = call.read(address)?;
    let new = match encoded >> 28 & 7 {
        abi::FUTEX_OP_SET => operand,
        abi::FUTEX_OP_ADD => old.wrapping_add(operand),
        abi::FUTEX_OP_OR => old | operand,
        abi::FUTEX_OP_ANDN => old & !operand,
        abi::FUTEX_OP_XOR => old ^ operand,
        _ => return Err(Errno::ENOSYS.into()),
    };
    call.write(address, &new)?;
    match encoded >> 24 & 15 {
        abi::FUTEX_OP_CMP_EQ => Ok(old == compared),
        abi::FUTEX_OP_CMP_NE => Ok(old != compared),
        abi::FUTEX_OP_CMP_LT => Ok(old < compared),
        abi::FUTEX_OP_CMP_LE => Ok(old <= compared),
        abi::FUTEX_OP_CMP_GT => Ok(old > compared),
        abi::FUTEX_OP_CMP_GE => Ok(old >= compared),
        _ => Err(Errno::ENOSYS.into()),
    }
}

/// Takes a priority-inheriting lock. With no priorities, that is any lock whose word names its owner.
fn lock(call: &mut Call, address: Address, deadline: Option<Instant>) -> Reply {
    let (word, id) = (call.read::<u32>(address)?, call.thread().id as u32);
    match word & abi::FUTEX_TID_MASK {
        0 => {
            let contended =
                if waiters(call, address, u32::MAX).is_empty() { 0 } else { abi::FUTEX_WAITERS };
            call.write(address, &(id | contended | word & abi::FUTEX_OWNER_DIED)).map(|()| 0)
        }
        owner if owner == id => Err(Errno::EDEADLK.into()),
        _ => {
            call.write(address, &(word | abi::FUTEX_WAITERS))?;
            block(call, address, u32::MAX, deadline)
        }
    }
}

fn unlock(call: &mut Call, address: Address) -> Reply {
    if call.read::<u32>(address)? & abi::FUTEX_TID_MASK != call.thread().id as u32 {
        return Err(Errno::EPERM.into());
    }
    call.write(address, &0u32)?;
    wake(call, address, 1, u32::MAX);
    Ok(0)
}

pub(crate) fn set_robust_list(call: &mut Call, head: Address, size: usize) -> Reply {
    if size != ROBUST_HEAD_SIZE {
        return Err(Errno::EINVAL.into());
    }
    call.thread_mut().robust_list = head;
    Ok(0)
}

pub(crate) fn get_robust_list(call: &mut Call, id: i32, head: Address, size: Address) -> Reply {
    let thread =
        if id == 0 { call.thread } else { call.kernel.thread_index(id).ok_or(Errno::ESRCH)? };
    call.write(head, &{ call.kernel.threads[thread].robust_list })?;
    call.write(size, &ROBUST_HEAD_SIZE).map(|()| 0)
}

/// Marks the robust locks of a thread that is ending, and wakes a waiter of each.
pub(super) fn abandon_locks(call: &mut Call) -> Reply<()> {
    let head = call.thread().robust_list;
    let [mut entry, offset]: [u64; 2] = call.read(head)?;
    for _ in 0..LONGEST_ROBUST_LIST {
        // The low bit marks a priority-inheriting lock.
        entry &= !1;
        if entry == head {
            break;
        }
        let address = entry.wrapping_add(offset);
        let word: u32 = call.read(address)?;
        if word & abi::FUTEX_TID_MASK == call.thread().id as u32 {
            call.write(address, &(word & abi::FUTEX_WAITERS | abi::FUTEX_OWNER_DIED))?;
            wake(call, address, 1, u32::MAX);
        }
        entry = call.read(entry)?;
    }
    Ok(())
}

/// Abandons the robust locks of all the caller's threads, since other processes may wait for them.
pub(super) fn abandon_all_locks(call: &mut Call) {
    let caller = call.thread;
    for index in 0..call.kernel.threads.end() {
        if call.kernel.threads.get(index).is_some_and(|thread| thread.process == call.process) {
            call.thread = index;
            let _ = abandon_locks(call);
        }
    }
    call.thread = caller;
}
