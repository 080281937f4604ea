//! An allocator under which the heap does not grow as snapshots come and go.
//!
//! Saved pages and threads are aligned for vector loads. Before 2.38, glibc needs a larger hole to
//! align a block than that block leaves when it is freed, so holes between the corpus's own
//! allocations are never used again. Here such a block is a plain one with room to spare.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// What `malloc` aligns to.
const PLAIN: usize = 16;

/// The system's allocator, with no use of its aligned allocation.
pub struct Allocator;

thread_local! {
    static HELD: Cell<i64> = const { Cell::new(0) };
}

/// What this thread has allocated less what it has freed. It stays 0 under another allocator.
pub fn heap_bytes() -> i64 {
    HELD.get()
}

fn count(taken: usize, given_back: usize) {
    HELD.set(HELD.get().wrapping_add(taken.wrapping_sub(given_back) as i64));
}

fn padded(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().checked_add(layout.align())?, PLAIN).ok()
}

// SAFETY: an aligned block starts `PLAIN` to `align` bytes into a plain one that is `align` bytes
// larger, and the word before it holds that distance. Any other is the system's own.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: as above. Neither layout is empty.
        unsafe {
            if layout.align() <= PLAIN {
                return System.alloc(layout);
            }
            let plain = padded(layout).map_or(std::ptr::null_mut(), |padded| System.alloc(padded));
            if plain.is_null() {
                return plain;
            }
            let distance = layout.align() - plain.addr() % layout.align();
            plain.add(distance).cast::<usize>().sub(1).write(distance);
            plain.add(distance)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: `alloc` made the block with this layout.
        unsafe {
            match padded(layout).filter(|_| layout.align() > PLAIN) {
                Some(padded) => {
                    System.dealloc(block.sub(block.cast::<usize>().sub(1).read()), padded)
                }
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block, and for the size at this alignment.
        unsafe {
            if layout.align() <= PLAIN {
                count(size, layout.size());
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_keep_their_contents() {
        for align in [8, 16, 32, 64, 4096] {
            let layout = |size| Layout::from_size_align(size, align).unwrap();
            // SAFETY: each block is used within its size, and freed with its layout.
            unsafe {
                let block = Allocator.alloc(layout(100));
                assert!(block.addr().is_multiple_of(align));
                block.write_bytes(7, 100);
                let block = Allocator.realloc(block, layout(100), 10_000);
                assert!(block.addr().is_multiple_of(align));
                assert_eq!(std::slice::from_raw_parts(block, 100), [7; 100]);
                assert_eq!(heap_bytes(), 10_000);
                Allocator.dealloc(block, layout(10_000));
            }
        }
    }
}
