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
