//! Reading the clock, and sleeping.

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::{Clock, SECOND, Timespec, Timeval};
use crate::call::{Address, Call, Reply};
use crate::signal;
use crate::wait::Wait;

/// The nanoseconds in one of `times`'s ticks.
const CLOCK_TICK: u64 = SECOND / 100;

pub(crate) fn clock_gettime(call: &mut Call, clock: i32, to: Address) -> Reply {
    let reading = Clock::from_id(call.kernel, clock)?.reading(call.kernel.now);
    call.write(to, &Timespec::from_nanoseconds(reading)).map(|()| 0)
}

pub(crate) fn clock_getres(call: &mut Call, clock: i32, to: Address) -> Reply {
    Clock::from_id(call.kernel, clock)?;
    call.write_optional(to, &Timespec::from_nanoseconds(1)).map(|()| 0)
}

pub(crate) fn gettimeofday(call: &mut Call, to: Address, zone: Address) -> Reply {
    call.write_optional(
        to,
        &Timeval::from_nanoseconds(call.kernel.wall_clock().reading(call.kernel.now)),
    )?;
    call.write_optional(zone, &[0i32; 2]).map(|()| 0)
}

pub(crate) fn time(call: &mut Call, to: Address) -> Reply {
    let seconds = call.kernel.wall_clock().reading(call.kernel.now) / SECOND;
    call.write_optional(to, &seconds).map(|()| seconds)
}

pub(crate) fn times(call: &mut Call, to: Address) -> Reply {
    call.write_optional(
        to,
        &[call.kernel.cpu_clock().reading(call.kernel.now) / CLOCK_TICK, 0, 0, 0],
    )?;
    Ok(Clock::Monotonic.reading(call.kernel.now) / CLOCK_TICK)
}

pub(crate) fn getrusage(call: &mut Call, who: i32, to: Address) -> Reply {
    let used = match who {
        abi::RUSAGE_CHILDREN => 0,
        _ if matches!(who as u32, abi::RUSAGE_SELF | abi::RUSAGE_THREAD) => {
            call.kernel.cpu_clock().reading(call.kernel.now)
        }
        _ => return Err(Errno::EINVAL.into()),
    };
    call.write(to, &[0u8; size_of::<abi::rusage>()])?;
    call.write(to, &Timeval::from_nanoseconds(used)).map(|()| 0)
}

pub(crate) fn nanosleep(call: &mut Call, request: Address, remaining: Address) -> Reply {
    clock_nanosleep(call, abi::CLOCK_MONOTONIC as i32, 0, request, remaining)
}

pub(crate) fn clock_nanosleep(
    call: &mut Call,
    clock: i32,
    flags: u32,
    request: Address,
    remaining: Address,
) -> Reply {
    let clock = Clock::from_id(call.kernel, clock)?;
    let request = call.read::<Timespec>(request)?.nanoseconds()?;
    let absolute = flags & abi::TIMER_ABSTIME != 0;
    let deadline =
        if absolute { clock.instant(request) } else { call.attempt.began.after(request) };
    if call.is_due(Some(deadline)) {
        return Ok(0);
    }
    if !absolute && signal::is_interrupted(call) {
        call.write_optional(
            remaining,
            &Timespec::from_nanoseconds(deadline.since(call.kernel.now)),
        )?;
    }
    Err(Wait::until(Some(deadline)).into())
}
