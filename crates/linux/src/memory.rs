//! Calls that change an address space.

use std::ops::Range;

use linux_raw_sys::general as abi;
use statewalk_machine::{Backing, HUGE_BLOCK, MapError, Mapping, PAGE, Protection, USER_END};
use syscalls::Errno;

use crate::call::{Address, Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::fs::sharing::{self, Window};
use crate::fs::{self, Mappable};
use crate::{process, shim};

const READ_WRITE: Protection = Protection::READ.union(Protection::WRITE);
/// By default Linux refuses one request for more than its memory and swap together. This stands
/// for that sum, unless the memory limit is higher.
pub const LARGEST_PROMISE: u64 = 32 << 30;
/// A huge block costs as much as one of this size, as a sanitizer prepares only its ends.
const HUGE_BLOCK_COST: u64 = 2 << 20;
/// Where `MAP_32BIT` puts a mapping.
const LOW_ADDRESSES: Range<u64> = 0x4000_0000..0x7fff_0000;

/// The two regions that have names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub stack: Range<u64>,
    /// From the start of the heap to the break.
    pub heap: Range<u64>,
}

impl From<MapError> for Stop {
    fn from(error: MapError) -> Self {
        Self::Error(if error == MapError::NoExecute { Errno::EPERM } else { Errno::ENOMEM })
    }
}

/// The pages from `start`, which must begin one. `overflow` is the error for too long a range.
fn pages(start: Address, length: u64, overflow: Errno) -> Reply<Range<u64>> {
    if !start.is_multiple_of(PAGE) {
        return Err(Errno::EINVAL.into());
    }
    let end = length.checked_next_multiple_of(PAGE).and_then(|length| start.checked_add(length));
    Ok(start..end.filter(|&end| end <= USER_END).ok_or(overflow)?)
}

/// How far `range` is mapped without a hole.
fn mapped_end(call: &Call, range: &Range<u64>) -> u64 {
    let extend = |end, mapping: &Mapping| if mapping.start <= end { mapping.end } else { end };
    call.machine.overlapping(range).iter().fold(range.start, extend).min(range.end)
}

fn require_mapped(call: &Call, range: &Range<u64>) -> Reply<()> {
    if mapped_end(call, range) == range.end { Ok(()) } else { Err(Errno::ENOMEM.into()) }
}

fn is_free(call: &Call, range: &Range<u64>) -> bool {
    range.end <= USER_END && call.machine.overlapping(range).is_empty()
}

fn is_too_much(call: &Call, bytes: u64) -> bool {
    bytes > LARGEST_PROMISE.max(call.machine.memory_limit)
}

/// Counts new writable memory towards the run's effort.
fn charge(call: &mut Call, bytes: u64) {
    call.outside.reserved = call.outside.reserved.wrapping_add(bytes);
    call.outside.mapped += if bytes < HUGE_BLOCK { bytes } else { HUGE_BLOCK_COST };
}

pub(crate) fn mmap(
    call: &mut Call,
    hint: Address,
    length: u64,
    protection: u32,
    flags: u32,
    fd: Fd,
    offset: u64,
) -> Reply {
    let protection = Protection::from_bits_truncate(protection);
    let has = |flag: u32| flags & flag != 0;
    let shared = matches!(flags & abi::MAP_TYPE, abi::MAP_SHARED | abi::MAP_SHARED_VALIDATE);
    if !offset.is_multiple_of(PAGE) {
        return Err(Errno::EINVAL.into());
    }
    let writable = protection.contains(Protection::WRITE);
    let contents = if has(abi::MAP_ANONYMOUS) {
        Mappable::Zero
    } else {
        fs::contents_to_map(call, fd, shared, writable)?
    };
    if length == 0 || !shared && flags & abi::MAP_TYPE != abi::MAP_PRIVATE {
        return Err(Errno::EINVAL.into());
    }
    let length = pages(0, length, Errno::ENOMEM)?.end;
    // What is written to a shared file has its place there.
    let needs_memory = if shared { matches!(contents, Mappable::Zero) } else { writable };
    let promised = if needs_memory && !has(abi::MAP_NORESERVE) { length } else { 0 };
    if has(abi::MAP_HUGETLB) || is_too_much(call, promised) {
        return Err(Errno::ENOMEM.into());
    }

    let template = Mapping { start: 0, end: length, protection, shared, backing: Backing::Zero };
    let start = match contents {
        Mappable::Host(file) => place(
            call,
            hint,
            flags,
            Mapping { backing: Backing::File { file, offset }, ..template },
        )?,
        Mappable::Memory(bytes) => {
            let copied = bytes.get(offset as usize..).unwrap_or_default();
            let start = place(call, hint, flags, Mapping { protection: READ_WRITE, ..template })?;
            call.write(start, &copied[..copied.len().min(length as usize)])?;
            call.machine.protect(&(start..start + length), protection)?;
            start
        }
        Mappable::Shared(file) => {
            let may_write = fs::is_writable(call.kernel.files[file].flags);
            map_shared(call, hint, length, protection, flags, Window { file, offset, may_write })?
        }
        Mappable::Zero if shared => {
            let window =
                Window { file: sharing::open_zeros(call, length)?, offset: 0, may_write: true };
            let start = map_shared(call, hint, length, protection, flags, window);
            call.kernel.release(window.file);
            start?
        }
        Mappable::Zero => place(call, hint, flags, template)?,
    };
    if shared && sharing::is_doubled(call, start) {
        call.outside.note_unsupported(format_args!("two shared mappings of a page in one process"));
    }
    charge(call, promised);
    Ok(start)
}

/// Maps `length` bytes of `window` where `mmap`'s `hint` and `flags` say.
pub(crate) fn map_shared(
    call: &mut Call,
    hint: Address,
    length: u64,
    protection: Protection,
    flags: u32,
    window: Window,
) -> Reply {
    sharing::check(call, window, length)?;
    let template = Mapping { shared: true, ..Mapping::anonymous(0..length, protection) };
    let start = place(call, hint, flags, template)?;
    sharing::attach(call, start..start + length, window);
    Ok(start)
}

/// Maps `template`, which starts at 0, where `mmap`'s `hint` and `flags` say.
fn place(call: &mut Call, hint: Address, flags: u32, template: Mapping) -> Reply {
    let (has, length) = (|flag: u32| flags & flag != 0, template.end);
    let at = |start: u64| Mapping { start, end: start + length, ..template.clone() };
    if has(abi::MAP_FIXED | abi::MAP_FIXED_NOREPLACE) {
        let range = pages(hint, length, Errno::ENOMEM)?;
        if has(abi::MAP_FIXED_NOREPLACE) && !is_free(call, &range) {
            return Err(Errno::EEXIST.into());
        }
        shim::forget_counters(call, &range);
        sharing::synchronize_range(call, &range);
        call.machine.map(at(hint))?;
        sharing::detach(call, &range);
        return Ok(hint);
    }
    let hint = hint / PAGE * PAGE;
    if hint != 0
        && is_free(call, &(hint..hint.saturating_add(length)))
        && call.machine.may_hint(hint, length)
        && call.machine.map(at(hint)).is_ok()
    {
        return Ok(hint);
    }
    let start =
        if has(abi::MAP_32BIT) { low_gap(call, length) } else { call.machine.find_free(length) };
    let start = start.ok_or(Errno::ENOMEM)?;
    call.machine.map(at(start))?;
    Ok(start)
}

fn low_gap(call: &Call, length: u64) -> Option<u64> {
    let ends = call.machine.overlapping(&LOW_ADDRESSES).iter().map(|mapping| mapping.end);
    let mut starts = [LOW_ADDRESSES.start].into_iter().chain(ends);
    starts.find(|&start| {
        start + length <= LOW_ADDRESSES.end && is_free(call, &(start..start + length))
    })
}

pub(crate) fn munmap(call: &mut Call, start: Address, length: u64) -> Reply {
    let range = pages(start, length, Errno::EINVAL)?;
    if range.is_empty() {
        return Err(Errno::EINVAL.into());
    }
    shim::forget_counters(call, &range);
    sharing::synchronize_range(call, &range);
    call.machine.unmap(&range)?;
    sharing::detach(call, &range);
    Ok(0)
}

pub(crate) fn mprotect(call: &mut Call, start: Address, length: u64, protection: u32) -> Reply {
    let mut range = pages(start, length, Errno::ENOMEM)?;
    if protection & abi::PROT_GROWSDOWN != 0 && !range.is_empty() {
        // This is how the dynamic loader makes the whole stack executable for a library.
        let first = call.machine.overlapping(&range).first().ok_or(Errno::ENOMEM)?;
        let stack = &call.process().layout.stack;
        if !stack.contains(&first.start.max(start)) {
            return Err(Errno::EINVAL.into());
        }
        range.start = first.start.max(stack.start);
    }
    let start = range.start;
    process::end_eager_binding(call, &range);
    let protection = Protection::from_bits(protection & !(abi::PROT_GROWSDOWN | abi::PROT_SEM))
        .ok_or(Errno::EINVAL)?;
    if protection.contains(Protection::WRITE) && call.process().views.forbids_writing(&range) {
        return Err(Errno::EACCES.into());
    }
    // Linux changes what lies before a hole, and then fails.
    let end = mapped_end(call, &range);
    if end > start {
        call.machine.protect(&(start..end), protection)?;
    }
    if end == range.end { Ok(0) } else { Err(Errno::ENOMEM.into()) }
}

pub(crate) fn mremap(
    call: &mut Call,
    start: Address,
    old_length: u64,
    new_length: u64,
    flags: u32,
    target: Address,
) -> Reply {
    let [may_move, fixed, keep_old] =
        [abi::MREMAP_MAYMOVE, abi::MREMAP_FIXED, abi::MREMAP_DONTUNMAP]
            .map(|flag| flags & flag != 0);
    let old = pages(start, old_length, Errno::EINVAL)?;
    let (old_length, length) = (old.end - old.start, pages(0, new_length, Errno::EINVAL)?.end);
    let known = abi::MREMAP_MAYMOVE | abi::MREMAP_FIXED | abi::MREMAP_DONTUNMAP;
    if flags & !known != 0
        || (fixed || keep_old) && !may_move
        || length == 0
        || old.is_empty()
        || keep_old && length != old_length
    {
        return Err(Errno::EINVAL.into());
    }
    let mapping =
        call.machine.overlapping(&(start..start + 1)).first().cloned().ok_or(Errno::EFAULT)?;
    let kept = start..start + length.min(old_length);
    if length <= old_length && !fixed && !keep_old {
        if kept != old {
            munmap(call, kept.end, old.end - kept.end)?;
        }
        return Ok(start);
    }
    let view = call.process().views.at(start);
    if kept.end > mapping.end || view.is_some_and(|(_, end)| kept.end > end) {
        return Err(Errno::EFAULT.into());
    } else if !mapping.shared
        && mapping.protection.contains(Protection::WRITE)
        && is_too_much(call, length.saturating_sub(old_length))
    {
        return Err(Errno::ENOMEM.into());
    }

    let growth = kept.end..start + length;
    let destination = if fixed {
        let range = pages(target, length, Errno::EINVAL)?;
        if range.start < old.end && old.start < range.end {
            return Err(Errno::EINVAL.into());
        }
        target
    } else if !keep_old
        && is_free(call, &growth)
        && call.machine.may_hint(growth.start, growth.end - growth.start)
    {
        start
    } else {
        call.machine.find_free(length).filter(|_| may_move).ok_or(Errno::ENOMEM)?
    };
    let new = destination..destination + length;
    sharing::synchronize_range(call, &old);
    sharing::synchronize_range(call, &new);
    if let Some((window, _)) = view {
        // The contents are the file's, so nothing has to move.
        call.kernel.retain(window.file);
        let mapped =
            map_shared(call, destination, length, mapping.protection, abi::MAP_FIXED, window);
        call.kernel.release(window.file);
        if mapped? != start && !keep_old {
            munmap(call, start, old_length)?;
        }
        return Ok(destination);
    }
    sharing::detach(call, &new);
    if !growth.is_empty() {
        let moved = destination + (growth.start - start)..destination + length;
        call.machine.map(Mapping {
            start: moved.start,
            end: moved.end,
            ..mapping.over(growth.clone())
        })?;
        charge(call, growth.end - growth.start);
    }
    if destination != start {
        call.machine.relocate(&kept, destination)?;
        if keep_old {
            call.machine.map(mapping.over(old))?;
        } else {
            call.machine.unmap(&old)?;
            sharing::detach(call, &old);
        }
    }
    Ok(destination)
}

pub(crate) fn madvise(call: &mut Call, start: Address, length: u64, advice: u32) -> Reply {
    let range = pages(start, length, Errno::EINVAL)?;
    match advice {
        abi::MADV_DONTNEED | abi::MADV_DONTNEED_LOCKED | abi::MADV_REMOVE if !range.is_empty() => {
            // Shared pages outlive MADV_DONTNEED, and only they can be removed.
            let shared = advice == abi::MADV_REMOVE;
            let overlapping = call.machine.overlapping(&range);
            if shared && overlapping.iter().any(|mapping| !mapping.shared) {
                return Err(Errno::EINVAL.into());
            }
            let chosen: Vec<Range<u64>> = overlapping
                .iter()
                .filter(|mapping| mapping.shared == shared)
                .map(Mapping::range)
                .collect();
            for part in chosen {
                call.machine.discard(&(part.start.max(range.start)..part.end.min(range.end)))?;
            }
        }
        // Programs fall back on comparing process ids.
        abi::MADV_WIPEONFORK => return Err(Errno::EINVAL.into()),
        abi::MADV_NORMAL..=abi::MADV_DONTNEED | abi::MADV_FREE..=abi::MADV_COLLAPSE => {}
        _ => return Err(Errno::EINVAL.into()),
    }
    require_mapped(call, &range).map(|()| 0)
}

pub(crate) fn brk(call: &mut Call, wanted: Address) -> Reply {
    let heap = call.process().layout.heap.clone();
    if wanted < heap.start
        || is_too_much(call, wanted.saturating_sub(heap.end))
        || wanted > USER_END
    {
        return Ok(heap.end);
    }
    let (old_end, new_end) = (heap.end.next_multiple_of(PAGE), wanted.next_multiple_of(PAGE));
    if new_end > old_end {
        if !is_free(call, &(old_end..new_end + PAGE))
            || call.machine.map(Mapping::anonymous(old_end..new_end, READ_WRITE)).is_err()
        {
            return Ok(heap.end);
        }
        charge(call, new_end - old_end);
    } else if new_end < old_end && call.machine.unmap(&(new_end..old_end)).is_err() {
        return Ok(heap.end);
    }
    call.process_mut().layout.heap.end = wanted;
    Ok(wanted)
}

pub(crate) fn msync(call: &mut Call, start: Address, length: u64, flags: u32) -> Reply {
    const BOTH: u32 = abi::MS_ASYNC | abi::MS_SYNC;
    if flags & !(BOTH | abi::MS_INVALIDATE) != 0 || flags & BOTH == BOTH {
        return Err(Errno::EINVAL.into());
    }
    let range = pages(start, length, Errno::ENOMEM)?;
    sharing::synchronize_range(call, &range);
    require_mapped(call, &range).map(|()| 0)
}

/// Nothing is ever swapped out.
pub(crate) fn mincore(call: &mut Call, start: Address, length: u64, vector: Address) -> Reply {
    let range = pages(start, length, Errno::ENOMEM)?;
    require_mapped(call, &range)?;
    let count = (range.end - range.start) / PAGE;
    for done in (0..count).step_by(PAGE as usize) {
        call.write(
            vector.wrapping_add(done),
            &[1u8; PAGE as usize][..(count - done).min(PAGE) as usize],
        )?;
    }
    Ok(0)
}

pub(crate) fn mlock(call: &mut Call, start: Address, length: u64) -> Reply {
    let range = pages(start / PAGE * PAGE, length.saturating_add(start % PAGE), Errno::ENOMEM)?;
    require_mapped(call, &range).map(|()| 0)
}
