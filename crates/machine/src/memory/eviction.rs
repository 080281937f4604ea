//! How long a page stays hot without being changed.
//!
//! Checking a hot page costs a rewind about a hundredth of what protecting it and taking its
//! next write fault would. So a page is worth keeping if it is written again within about a
//! hundred rewinds, and the best guide to that is when it came back the last time.

use rustc_hash::FxHashMap;

/// Rewinds to wait for a page that has no record of being reused.
const FIRST_PATIENCE: u64 = 16;
/// Rewinds to wait for a page that has.
const EARNED_PATIENCE: u64 = 96;
/// A page that is written again this soon after its last use has earned patience.
const SOON: u64 = 160;
/// When one run heats more pages than this, those without a record go at once.
pub(super) const BURST: usize = 512;
/// Records are swept of stale ones at this size.
const RECORDS: usize = 1 << 15;

/// When a hot page was last changed, and how long to wait for the next time.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    last: u64,
    patience: u64,
}

#[derive(Default)]
pub(super) struct Policy {
    /// Rewinds so far.
    now: u64,
    /// The last use of pages that were evicted.
    records: FxHashMap<u64, u64>,
}

impl Policy {
    pub fn tick(&mut self) {
        self.now += 1;
    }

    pub fn admit(&mut self, page: u64) -> Usage {
        let reused = self.records.remove(&page).is_some_and(|last| self.now - last <= SOON);
        Usage { last: self.now, patience: if reused { EARNED_PATIENCE } else { FIRST_PATIENCE } }
    }

    pub fn touch(&self, usage: &mut Usage) {
        usage.last = self.now;
    }

    pub fn is_idle(&self, usage: Usage) -> bool {
        self.now - usage.last > usage.patience
    }

    /// Whether the page has no record, and was last used since the last tick.
    pub fn is_newcomer(&self, usage: Usage) -> bool {
        usage.last == self.now && usage.patience == FIRST_PATIENCE
    }

    pub fn remember(&mut self, page: u64, usage: Usage) {
        if self.records.len() >= RECORDS {
            self.records.retain(|_, last| self.now - *last <= SOON);
            if self.records.len() >= RECORDS / 2 {
                self.records.clear();
            }
        }
        self.records.insert(page, usage.last);
    }
}
