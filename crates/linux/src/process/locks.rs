//! Recognizes glibc's locks among the words that threads wait on, by how they are laid out.

use linux_raw_sys::general::{FUTEX_PRIVATE_FLAG, FUTEX_TID_MASK, FUTEX_WAITERS};

use crate::call::{Address, Call};
use crate::kernel::FIRST_ID;
use crate::wait::Lock;

/// A mutex that has waiters.
const CONTENDED: u32 = 2;
const MOST_WAITERS: u32 = super::MOST_THREADS as u32;
/// In a read-write lock's first word: a writer has it or is next.
const WRITE_LOCKED: u32 = 2;
/// The offsets of the two words in it that threads wait on: for their phase, and for other writers.
const PHASE_WORD: u64 = 8;
const WRITERS_WORD: u64 = 12;

/// The lock whose word is at `address`, if it is or may be one.
pub(super) fn recognize(call: &Call, address: Address) -> Option<Lock> {
    let mut starts =
        [PHASE_WORD, WRITERS_WORD].into_iter().map(|offset| address.wrapping_sub(offset));
    mutex(call, address).or_else(|| match call.read::<[u32; 3]>(address).ok()? {
        _ if starts.any(|start| is_read_write_lock(call, start)) => Some(Lock::ReadWrite),
        // Its value, its waiters, and whether processes share it.
        [0, 1..=MOST_WAITERS, 0 | FUTEX_PRIVATE_FLAG] => Some(Lock::Semaphore),
        [CONTENDED, ..] => Some(Lock::Word),
        _ => None,
    })
}

fn mutex(call: &Call, address: Address) -> Option<Lock> {
    let [word, _depth, owner, users] = call.read::<[u32; 4]>(address).ok()?;
    // The word of a robust or priority-inheriting mutex names its owner.
    let owner = match word {
        CONTENDED if users > 0 => owner,
        _ if word & FUTEX_WAITERS != 0 && word & FUTEX_TID_MASK == owner => owner,
        _ => return None,
    };
    is_thread_id(call, owner).then_some(Lock::HeldBy(owner as i32))
}

fn is_read_write_lock(call: &Call, start: Address) -> bool {
    matches!(
        call.read::<[u32; 8]>(start),
        Ok([readers, _writers, 0..=3, 1 | 3, 0, 0, writer, 0 | 1])
            if readers & WRITE_LOCKED != 0 && (writer == 0 || is_thread_id(call, writer))
    )
}

/// Whether some thread has, or once had, this id.
fn is_thread_id(call: &Call, id: u32) -> bool {
    (FIRST_ID..FIRST_ID + call.kernel.ids).contains(&(id as i32))
}
