//! The parts of this process's address space that belong to guests, and the real system calls
//! on them. Every range passed in here has been claimed, so none holds a Rust object.

use std::ffi::c_void;
use std::io;
use std::ops::Range;

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use super::frame::Page;
use super::shortcuts::stub_areas;
use super::{Backing, Bank, PAGE, Protection, WINDOW};
use crate::HostError;

/// The heap of ASan up to clang 16, with the table that follows it.
const OLD_ASAN_HEAP: Range<u64> = 0x6000_0000_0000..0x6400_0010_0000;
/// MSan's heap and table. The widest address randomization can put the host's libraries here.
const MSAN_HEAP: Range<u64> = 0x7000_0000_0000..0x7400_0010_0000;

/// Without `NORESERVE`, a page made writable is accounted and never merges with its neighbours.
const FLAGS: MapFlags = MapFlags::PRIVATE.union(MapFlags::NORESERVE);

fn parts(range: &Range<u64>) -> (*mut c_void, usize) {
    (range.start as *mut c_void, (range.end - range.start) as usize)
}

/// The host's and the guest's idea of memory would part, so there is no way to go on.
fn must<T>(result: rustix::io::Result<T>, range: &Range<u64>) {
    if let Err(error) = result {
        eprintln!(
            "statewalk: Linux refused to change guest memory at {range:x?}: {error}. Check that \
             memory is free, that vm.max_map_count is at least 65530 and that no ulimit applies."
        );
        std::process::exit(2);
    }
}

/// A range that was free and is now held for guests.
struct Reservation(Range<u64>);

impl Reservation {
    fn new(range: Range<u64>, protection: ProtFlags) -> io::Result<Self> {
        let (start, length) = parts(&range);
        // SAFETY: `FIXED_NOREPLACE` replaces nothing, and the page written is in the new mapping.
        unsafe {
            mm::mmap_anonymous(start, length, protection, FLAGS | MapFlags::FIXED_NOREPLACE)?;
            let reservation = Self(range);
            // Pieces of a mapping merge again only if they share the record that Linux makes at
            // the first write. So make it now, before there are pieces.
            mm::mprotect(start, PAGE as usize, MprotectFlags::READ | MprotectFlags::WRITE)?;
            start.cast::<u8>().write_volatile(0);
            mm::mprotect(start, PAGE as usize, MprotectFlags::from_bits_retain(protection.bits()))?;
            Ok(reservation)
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let (start, length) = parts(&self.0);
        // SAFETY: the range is ours, and no view of it outlives the machine.
        let _ = unsafe { mm::munmap(start, length) };
    }
}

pub(super) struct Host {
    /// In order of address.
    claimed: Vec<Reservation>,
    bank: Bank,
    /// Whether a guest has asked for addresses that the bank cannot have.
    pub outgrown: bool,
    _window: Option<Reservation>,
    _stubs: [Reservation; 2],
}

impl Host {
    /// Claims the ranges that guests are known to need, before the host can grow into them.
    pub fn new(bank: Bank) -> Result<Self, HostError> {
        let reserve = |range, protection| {
            Reservation::new(range, protection).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => HostError::Collision,
                _ => HostError::AddressSpace(error),
            })
        };
        let is_main = bank == Bank::Main;
        let heaps = [OLD_ASAN_HEAP, MSAN_HEAP].into_iter().filter(|_| is_main);
        let mut ranges: Vec<_> = bank.regions().iter().cloned().chain(heaps).collect();
        ranges.sort_by_key(|range| range.start);
        let claimed = ranges.into_iter().map(|range| reserve(range, ProtFlags::empty()));
        let [low_stubs, high_stubs] = stub_areas(bank);
        Ok(Self {
            claimed: claimed.collect::<Result<_, _>>()?,
            bank,
            outgrown: false,
            _stubs: [
                reserve(low_stubs, ProtFlags::empty())?,
                reserve(high_stubs, ProtFlags::empty())?,
            ],
            _window: is_main
                .then(|| reserve(WINDOW, ProtFlags::READ | ProtFlags::WRITE))
                .transpose()?,
        })
    }

    pub fn bank(&self) -> Bank {
        self.bank
    }

    /// Makes sure that all of `range` belongs to guests, or says that the host has part of it.
    pub fn claim(&mut self, range: &Range<u64>) -> bool {
        let mut at = range.start;
        while at < range.end {
            let index = self.claimed.partition_point(|held| held.0.end <= at);
            let next = self.claimed.get(index).map_or(range.end..range.end, |held| held.0.clone());
            if next.start > at && self.bank == Bank::Peer {
                self.outgrown = true;
                return false;
            } else if next.start > at {
                match Reservation::new(at..next.start.min(range.end), ProtFlags::empty()) {
                    Ok(reservation) => self.claimed.insert(index, reservation),
                    Err(_) => return false,
                }
            }
            at = next.end;
        }
        true
    }

    /// Gives `range` new contents and no access.
    pub fn back(&mut self, range: &Range<u64>, backing: &Backing) {
        let (start, length) = parts(range);
        let flags = FLAGS | MapFlags::FIXED;
        // SAFETY: the range is claimed.
        let result = unsafe {
            match backing {
                Backing::Zero => mm::mmap_anonymous(start, length, ProtFlags::empty(), flags),
                Backing::File { file, offset } => {
                    mm::mmap(start, length, ProtFlags::empty(), flags, file.descriptor(), *offset)
                }
            }
        };
        must(result, range);
    }

    /// Whatever is accessible is readable, so that the host can always look.
    pub fn protect(&mut self, range: &Range<u64>, protection: Protection) {
        let (start, length) = parts(range);
        let flags = MprotectFlags::from_bits_retain(protection.bits());
        let flags = if flags.is_empty() { flags } else { flags | MprotectFlags::READ };
        // SAFETY: the range is claimed.
        must(unsafe { mm::mprotect(start, length, flags) }, range);
    }

    /// Frees the pages of `range`, which then read as their backing.
    pub fn discard(&mut self, range: &Range<u64>) {
        let (start, length) = parts(range);
        // SAFETY: the range is claimed.
        must(unsafe { mm::madvise(start, length, Advice::LinuxDontNeed) }, range);
    }

    /// Takes the page faults of a writable range in one call. Before Linux 5.14 it does nothing.
    pub fn populate(&mut self, range: &Range<u64>) {
        let (start, length) = parts(range);
        // SAFETY: the range is claimed, and its contents stay as they are.
        let _ = unsafe { mm::madvise(start, length, Advice::LinuxPopulateWrite) };
    }

    /// The page at `address`.
    ///
    /// # Safety
    /// The page must be claimed, and writable in the host.
    pub unsafe fn page(&mut self, address: u64) -> &mut Page {
        // SAFETY: the caller vouches for the page, and no guest runs while `self` is borrowed.
        unsafe { &mut *(address as *mut Page) }
    }
}
