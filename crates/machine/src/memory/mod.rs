//! Guest memory: address spaces as values, and the one of them that is live.

mod access;
mod changes;
mod eviction;
mod frame;
mod host;
mod live;
mod mappings;
mod page_map;
mod scan;
mod shortcuts;

use std::ops::Range;

pub use frame::saved_bytes;
pub(crate) use live::Memory;
use mappings::Mappings;
pub use mappings::{Backing, Mapping, Protection};
pub use page_map::Excerpt;
use page_map::PageMap;

/// The size of a page.
pub const PAGE: u64 = 4096;
/// The end of the addresses that a program can map.
pub const USER_END: u64 = (1 << 47) - PAGE;

/// Where programs, their stacks and their mappings go. ASan and MSan both count this as the
/// application's memory.
const ARENA: Range<u64> = 0x7e80_0000_0000..0x7ec0_0000_0000;
/// The arena of the second bank, which holds the peer. That bank has no other addresses.
const PEER_ARENA: Range<u64> = 0x7ec1_0000_0000..0x7ed1_0000_0000;
/// Everything below the worker's executable: fixed-address programs, a sanitizer's shadow, and
/// mappings too large for the arena.
const LOW: Range<u64> = 0x1_0000..0x5500_0000_0000;
/// Memory that host and guest share and that no address space holds.
pub const WINDOW: Range<u64> = ARENA.end + (1 << 20)..ARENA.end + (5 << 20);

/// Address spaces of different banks never overlap, so one of each can be live at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    /// Takes any program.
    Main,
    /// Takes position-independent programs that have no sanitizer.
    Peer,
}

impl Bank {
    /// Where mappings go unless the guest insists. The first region is the arena.
    pub(crate) fn regions(self) -> &'static [Range<u64>] {
        match self {
            Self::Main => &[ARENA, LOW],
            Self::Peer => &[PEER_ARENA],
        }
    }

    pub(crate) fn arena(self) -> Range<u64> {
        self.regions()[0].clone()
    }
}

/// A whole address space at one moment. Cloning it copies nothing.
#[derive(Clone, Default)]
pub struct Space {
    mappings: Mappings,
    /// The pages that differ from their backing.
    pages: PageMap,
}

impl Space {
    /// How many mappings it has.
    pub fn mapping_count(&self) -> usize {
        self.mappings.all().len()
    }

    /// The written pages in `range`.
    pub fn excerpt(&self, range: &Range<u64>) -> Excerpt {
        self.pages.excerpt(range)
    }

    /// Replaces a page, whatever its protection. It does nothing outside shared anonymous memory.
    pub fn set_shared_page(&mut self, address: u64, bytes: [u8; PAGE as usize]) {
        let is_shared = |mapping: &Mapping| mapping.shared && mapping.backing == Backing::Zero;
        if self.mappings.find(address).is_some_and(is_shared) {
            self.pages.insert(page_of(address), frame::Frame::new(&frame::Page(bytes)));
        }
    }
}

/// The guest may not access an address that it passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad address")]
pub struct BadAddress;

/// Why a range could not be mapped or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MapError {
    /// It is not whole pages, or is partly the host's.
    #[error("the addresses are not available")]
    Unavailable,
    /// The address space has too many mappings.
    #[error("there are too many mappings")]
    TooMany,
    /// The file's mount forbids code.
    #[error("its file system is mounted noexec")]
    NoExecute,
}

fn page_of(address: u64) -> u64 {
    address & !(PAGE - 1)
}

/// Joins ascending pages into ranges.
fn runs(pages: impl Iterator<Item = u64>) -> impl Iterator<Item = Range<u64>> {
    let mut pages = pages.peekable();
    std::iter::from_fn(move || {
        let start = pages.next()?;
        let mut end = start + PAGE;
        while pages.next_if_eq(&end).is_some() {
            end += PAGE;
        }
        Some(start..end)
    })
}
