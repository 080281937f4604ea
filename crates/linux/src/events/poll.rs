//! `poll` and `select`.

use linux_raw_sys::general::POLLNVAL;
use smallvec::{SmallVec, smallvec};
use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::call::{Address, Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::files::Events;
use crate::signal;
use crate::time::{GuestTime, Instant, SECOND, Timespec, Timeval};
use crate::wait::Wait;

/// What puts a descriptor in each of `select`'s three sets.
const SELECTED: [Events; 3] = [
    Events::READABLE.union(Events::RDBAND).union(Events::HUP).union(Events::ERR),
    Events::WRITABLE.union(Events::WRBAND).union(Events::ERR),
    Events::PRI,
];

/// A `pollfd`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Polled {
    fd: Fd,
    wanted: u16,
    found: u16,
}

/// A timeout in milliseconds as nanoseconds. A negative one never ends.
pub(super) fn milliseconds(timeout: i32) -> Option<u64> {
    u64::try_from(timeout).ok().map(|count| count * (SECOND / 1000))
}

pub(super) fn read_timeout(call: &Call, timeout: Address) -> Reply<Option<u64>> {
    call.read_optional::<Timespec>(timeout)?.map(Timespec::nanoseconds).transpose()
}

/// Passes `reply` on and, if it ends the call, writes how much of the timeout is left.
fn with_time_left<const UNIT: u64>(
    call: &mut Call,
    timeout: Address,
    deadline: Option<Instant>,
    reply: Reply,
) -> Reply {
    if let Some(deadline) = deadline
        && (!matches!(reply, Err(Stop::Blocked(_))) || signal::is_interrupted(call))
    {
        let left = GuestTime::<UNIT>::from_nanoseconds(deadline.since(call.kernel.now));
        // Linux lets a timeout be in read-only memory.
        call.write(timeout, &left).ok();
    }
    reply
}

pub(crate) fn poll(call: &mut Call, array: Address, count: u32, timeout: i32) -> Reply {
    poll_until(call, array, count, call.deadline(milliseconds(timeout)))
}

pub(crate) fn ppoll(
    call: &mut Call,
    array: Address,
    count: u32,
    timeout: Address,
    mask: Address,
    mask_size: usize,
) -> Reply {
    let deadline = call.deadline(read_timeout(call, timeout)?);
    call.mask_while_waiting(mask, mask_size)?;
    let reply = poll_until(call, array, count, deadline);
    with_time_left::<1>(call, timeout, deadline, reply)
}

fn poll_until(call: &mut Call, array: Address, count: u32, deadline: Option<Instant>) -> Reply {
    if count > call.descriptor_limit() as u32 {
        return Err(Errno::EINVAL.into());
    }
    let mut wait = Wait::until(deadline);
    let mut ready = 0;
    call.outside.charge_copy(count as usize * size_of::<Polled>());
    for index in 0..u64::from(count) {
        let at = array.wrapping_add(index * size_of::<Polled>() as u64);
        let entry: Polled = call.read(at)?;
        let found = match call.process().descriptors.get(entry.fd) {
            Some(descriptor) => {
                let wanted =
                    Events::from_bits_truncate(entry.wanted.into()) | Events::ERR | Events::HUP;
                let found = call.kernel.readiness(descriptor.file) & wanted;
                if ready == 0 && found.is_empty() {
                    wait.files.push((descriptor.file, wanted));
                }
                found.bits() as u16
            }
            None if entry.fd < 0 => 0,
            None => POLLNVAL as u16,
        };
        ready += u64::from(found != 0);
        if found != entry.found {
            call.write(at + std::mem::offset_of!(Polled, found) as u64, &found)?;
        }
    }
    if ready > 0 || call.is_due(deadline) { Ok(ready) } else { Err(wait.into()) }
}

pub(crate) fn select(
    call: &mut Call,
    count: i32,
    reads: Address,
    writes: Address,
    exceptions: Address,
    timeout: Address,
) -> Reply {
    // Unlike other calls, this one carries whole seconds out of the microseconds.
    let nanoseconds = call.read_optional::<Timeval>(timeout)?.map(|time| {
        let seconds = time.seconds.saturating_add(time.fraction / 1_000_000);
        Timeval { seconds, fraction: time.fraction % 1_000_000 }.nanoseconds()
    });
    let deadline = call.deadline(nanoseconds.transpose()?);
    let reply = select_until(call, count, [reads, writes, exceptions], deadline);
    with_time_left::<1000>(call, timeout, deadline, reply)
}

pub(crate) fn pselect6(
    call: &mut Call,
    count: i32,
    reads: Address,
    writes: Address,
    exceptions: Address,
    timeout: Address,
    mask: Address,
) -> Reply {
    let [mask, mask_size] = call.read_optional::<[u64; 2]>(mask)?.unwrap_or_default();
    let deadline = call.deadline(read_timeout(call, timeout)?);
    call.mask_while_waiting(mask, mask_size as usize)?;
    let reply = select_until(call, count, [reads, writes, exceptions], deadline);
    with_time_left::<1>(call, timeout, deadline, reply)
}

fn select_until(
    call: &mut Call,
    count: i32,
    sets: [Address; 3],
    deadline: Option<Instant>,
) -> Reply {
    let mut count = usize::try_from(count).map_err(|_| Errno::EINVAL)?;
    if count > 64 {
        // Linux looks no further than its table of descriptors reaches, and programs that pass
        // their limit on descriptors with a smaller set rely on it.
        let highest = call.process().descriptors.iter().last().map_or(0, |(fd, _)| fd as usize);
        count = count.min((highest + 1).next_power_of_two().max(64));
    }
    let words = count.div_ceil(64);
    let mut bits: [SmallVec<[u64; 16]>; 3] = std::array::from_fn(|_| smallvec![0; words]);
    for (set, &address) in
        bits.iter_mut().zip(&sets).filter(|&(_, &address)| address != 0 && words > 0)
    {
        call.machine.read(address, set.as_mut_bytes())?;
        set[words - 1] &= u64::MAX >> (words * 64 - count);
    }
    let mut wait = Wait::until(deadline);
    let mut ready = 0;
    for word in 0..words {
        let mut pending = bits[0][word] | bits[1][word] | bits[2][word];
        while pending != 0 {
            let place = pending.trailing_zeros();
            let bit = 1 << place;
            pending &= !bit;
            let file = call.file(word as Fd * 64 + place as Fd)?;
            let found = call.kernel.readiness(file);
            let mut wanted = Events::empty();
            for (set, events) in
                bits.iter_mut().zip(SELECTED).filter(|(set, _)| set[word] & bit != 0)
            {
                wanted |= events;
                if found.intersects(events) {
                    ready += 1;
                } else {
                    set[word] &= !bit;
                }
            }
            if ready == 0 {
                wait.files.push((file, wanted));
            }
        }
    }
    if ready == 0 && !call.is_due(deadline) {
        return Err(wait.into());
    }
    for (set, &address) in bits.iter().zip(&sets).filter(|&(_, &address)| address != 0 && words > 0)
    {
        call.write(address, set.as_slice())?;
    }
    Ok(ready)
}
