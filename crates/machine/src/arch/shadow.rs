//! Spares a sanitizer the filling of the shadow of a huge block.
//!
//! When a block is allocated or freed, ASan fills a byte of shadow for every eight of the block,
//! and MSan one for each. For a reservation of gigabytes that takes seconds and passes the memory
//! limit, though the program touches none of it. So only the two ends of that shadow are filled,
//! and the rest stays zero, which means "no error". ASan loses nothing, since it unmaps such a block
//! as soon as it is freed. MSan misses reads of its middle before that is written.

use std::ops::Range;

use crate::{Fault, Machine, PAGE, Registers};

/// The size from which a block is huge. It is also that of ASan's quarantine.
pub const HUGE_BLOCK: u64 = 256 << 20;
/// How much of the shadow is filled at each end.
const MARGIN: u64 = 32 << 10;
/// With this, glibc's `memset` fills a long range. It keeps the range's start in rdx.
const REP_STOSB: [u8; 2] = [0xf3, 0xaa];

const ASAN_OFFSET: u64 = 0x7fff_8000;
const ASAN_SCALE: u64 = 8;
/// How ASan marks a heap block's red zone, and a block that has been freed.
const ASAN_MARKS: [u8; 2] = [0xfa, 0xfd];
const MSAN_MASK: u64 = 0x5000_0000_0000;
const MSAN_UNINITIALIZED: u8 = 0xff;

/// Where ASan keeps what it knows of the program's memory.
pub mod asan {
    use std::ops::Range;

    use super::{ASAN_MARKS, ASAN_OFFSET, ASAN_SCALE};

    /// The shadow of all memory.
    pub const SHADOW: Range<u64> = ASAN_OFFSET..ASAN_OFFSET + (1 << 47) / ASAN_SCALE;
    /// The mark of the red zone before and after each heap block.
    pub const RED_ZONE: u8 = ASAN_MARKS[0];
    /// The mark of a heap block that has been freed.
    pub const FREED: u8 = ASAN_MARKS[1];
    /// The mark of a frame of the fake stack whose function has returned.
    pub const RETURNED: u8 = 0xf5;

    /// The address of the mark for `address`.
    pub fn mark_of(address: u64) -> u64 {
        address / ASAN_SCALE + ASAN_OFFSET
    }

    /// The first address that the mark at `mark` is for.
    pub fn marked_by(mark: u64) -> u64 {
        (mark - ASAN_OFFSET) * ASAN_SCALE
    }
}

/// The memory that `shadow` describes, if `byte` is what a sanitizer's allocator fills it with.
fn described(shadow: &Range<u64>, byte: u8) -> Option<Range<u64>> {
    let of_asan = |address: u64| address.checked_sub(ASAN_OFFSET)?.checked_mul(ASAN_SCALE);
    match byte {
        MSAN_UNINITIALIZED => Some(shadow.start ^ MSAN_MASK..shadow.end ^ MSAN_MASK),
        _ if ASAN_MARKS.contains(&byte) => Some(of_asan(shadow.start)?..of_asan(shadow.end)?),
        _ => None,
    }
}

impl Machine {
    /// Whether the live program has MSan's shadow for `address`, which is as large as its memory.
    pub fn has_full_shadow(&self, address: u64) -> bool {
        self.view(address ^ MSAN_MASK, 1).is_ok()
    }

    /// If `fault` is a write to the middle of such a shadow, has the thread go on at its end.
    pub(crate) fn skip_shadow(&mut self, registers: &mut Registers, fault: Fault) -> Option<()> {
        let shadow = registers.rdx..registers.rdi.checked_add(registers.rcx)?;
        let block = described(&shadow, registers.rax as u8).filter(|_| fault.write)?;
        let is_in_block =
            |mapping: &crate::Mapping| mapping.start <= block.start && block.end <= mapping.end;
        let is_fill = block.end.saturating_sub(block.start) >= HUGE_BLOCK
            && self.arena().contains(&block.start)
            && self.overlapping(&block).first().is_some_and(is_in_block)
            && self.view(registers.rip, REP_STOSB.len()) == Ok(&REP_STOSB);
        // These bounds do not depend on where the first fault came, which earlier runs decide.
        let middle = is_fill
            .then(|| (shadow.start + MARGIN) / PAGE * PAGE..(shadow.end - MARGIN) / PAGE * PAGE)?;
        middle.contains(&registers.rdi).then_some(())?;
        self.discard(&middle).ok()?;
        (registers.rdi, registers.rcx) = (middle.end, shadow.end - middle.end);
        Some(())
    }
}
