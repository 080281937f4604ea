//! The two loops that every run spends on memory, with vector instructions chosen at run time.

use std::arch::is_x86_feature_detected;
use std::arch::x86_64::*;

use super::frame::Page;

/// A run changes a few lines of most pages. Blocks this large keep the branches few.
const BLOCK: usize = 256;

#[inline(always)]
fn restore_blocks(live: &mut Page, saved: &Page) -> bool {
    let mut changed = false;
    for (live, saved) in
        live.0.as_chunks_mut::<BLOCK>().0.iter_mut().zip(saved.0.as_chunks::<BLOCK>().0)
    {
        let words = live.as_chunks::<8>().0.iter().zip(saved.as_chunks::<8>().0);
        if words.fold(0, |bits, (a, b)| bits | (u64::from_ne_bytes(*a) ^ u64::from_ne_bytes(*b)))
            != 0
        {
            *live = *saved;
            changed = true;
        }
    }
    changed
}

#[target_feature(enable = "avx2")]
fn restore_avx2(live: &mut Page, saved: &Page) -> bool {
    restore_blocks(live, saved)
}

/// Makes `live` equal `saved`, and says whether it differed.
pub(super) fn restore(live: &mut Page, saved: &Page) -> bool {
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        unsafe { restore_avx2(live, saved) }
    } else {
        restore_blocks(live, saved)
    }
}

/// A bit for each byte of `line` that is not zero.
#[inline(always)]
fn nonzero_bytes(line: &[u8; 64]) -> u64 {
    // SAFETY: every x86-64 processor has SSE2, and the loads stay inside the line.
    unsafe {
        let load = |at: usize| _mm_loadu_si128(line.as_ptr().add(at).cast());
        let parts = [load(0), load(16), load(32), load(48)];
        let zeros =
            |part| u64::from(_mm_movemask_epi8(_mm_cmpeq_epi8(part, _mm_setzero_si128())) as u16);
        let any = _mm_or_si128(_mm_or_si128(parts[0], parts[1]), _mm_or_si128(parts[2], parts[3]));
        if zeros(any) == 0xffff {
            return 0;
        }
        !(zeros(parts[0]) | zeros(parts[1]) << 16 | zeros(parts[2]) << 32 | zeros(parts[3]) << 48)
    }
}

/// Passes on the index and value of each byte that is not zero, and clears it.
pub(super) fn take_nonzero(bytes: &mut [u8], mut each: impl FnMut(usize, u8)) {
    let (lines, rest) = bytes.as_chunks_mut::<64>();
    for (number, line) in lines.iter_mut().enumerate() {
        let mut set = nonzero_bytes(line);
        if set == 0 {
            continue;
        }
        while set != 0 {
            let index = set.trailing_zeros() as usize;
            each(number * 64 + index, line[index]);
            set &= set - 1;
        }
        *line = [0; 64];
    }
    for (index, byte) in rest.iter_mut().enumerate().filter(|(_, byte)| **byte != 0) {
        each(lines.len() * 64 + index, std::mem::take(byte));
    }
}
