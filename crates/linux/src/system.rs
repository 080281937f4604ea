//! The machine that the guest believes it is on: the same on every host.

use linux_raw_sys::general as abi;
use syscalls::Errno;

use crate::call::{Address, Call, Reply};
use crate::time::{Clock, SECOND};

pub(crate) const PROCESSORS: u32 = 4;
const MEMORY_BYTES: u64 = 16 << 30;

pub(crate) fn uname(call: &mut Call, buffer: Address) -> Reply {
    let mut fields = [[0u8; 65]; 6];
    for (field, text) in fields.iter_mut().zip([
        "Linux",
        "localhost",
        "6.1.0",
        "#1 SMP statewalk",
        "x86_64",
        "(none)",
    ]) {
        field[..text.len()].copy_from_slice(text.as_bytes());
    }
    call.write(buffer, &fields)?;
    Ok(0)
}

pub(crate) fn sysinfo(call: &mut Call, buffer: Address) -> Reply {
    let uptime = Clock::Monotonic.reading(call.kernel.now) / SECOND;
    let (free, threads, unit) = (MEMORY_BYTES / 2, call.kernel.threads.iter().count() as u64, 1);
    call.write(buffer, &[uptime, 0, 0, 0, MEMORY_BYTES, free, 0, 0, 0, 0, threads, 0, 0, unit])?;
    Ok(0)
}

pub(crate) fn getcpu(call: &mut Call, processor: Address, node: Address) -> Reply {
    call.write_optional(processor, &0u32)?;
    call.write_optional(node, &0u32)?;
    Ok(0)
}

/// Fails unless `id` is 0 or names a thread.
fn check_thread(call: &Call, id: i32) -> Reply<()> {
    if id == 0 || call.kernel.thread_index(id).is_some() {
        Ok(())
    } else {
        Err(Errno::ESRCH.into())
    }
}

pub(crate) fn sched_getaffinity(call: &mut Call, id: i32, size: u32, mask: Address) -> Reply {
    if size == 0 || !size.is_multiple_of(8) {
        return Err(Errno::EINVAL.into());
    }
    check_thread(call, id)?;
    call.write(mask, &((1u64 << PROCESSORS) - 1))?;
    Ok(8)
}

/// Threads take turns whatever they ask for.
pub(crate) fn set_scheduling(call: &mut Call, id: i32) -> Reply {
    check_thread(call, id).map(|()| 0)
}

pub(crate) fn sched_getscheduler(call: &mut Call, id: i32) -> Reply {
    check_thread(call, id).map(|()| abi::SCHED_NORMAL.into())
}

pub(crate) fn sched_getparam(call: &mut Call, id: i32, parameters: Address) -> Reply {
    check_thread(call, id)?;
    call.write(parameters, &0u32).map(|()| 0)
}

fn priority_bound(policy: u32, real_time: u64) -> Reply {
    match policy {
        abi::SCHED_FIFO | abi::SCHED_RR => Ok(real_time),
        abi::SCHED_NORMAL | abi::SCHED_BATCH | abi::SCHED_IDLE | abi::SCHED_DEADLINE => Ok(0),
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(crate) fn sched_get_priority_min(_: &mut Call, policy: u32) -> Reply {
    priority_bound(policy, 1)
}

pub(crate) fn sched_get_priority_max(_: &mut Call, policy: u32) -> Reply {
    priority_bound(policy, 99)
}

/// For a call whose effect no program can observe here, such as `mlock`.
pub(crate) fn succeed(_: &mut Call) -> Reply {
    Ok(0)
}
