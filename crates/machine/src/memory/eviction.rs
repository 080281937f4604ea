//! How long a page stays hot without being changed.
//!
//! Checking a hot page costs a rewind about a 200th of what protecting it and taking its next write
//! fault would. So a page is worth keeping if it is written again within that many rewinds, and the
//! best guide to that is when it came back the last time. Neighbours are protected by one call and
//! opened by one fault, so a span of them shares that patience.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::PAGE;

/// Rewinds to wait for a page that has no record of being reused.
const FIRST_PATIENCE: u64 = 32;
/// Rewinds to wait for a page that has.
const EARNED_PATIENCE: u64 = 256;
/// The same for a parked page. No rewind checks it, and Linux would have to allocate it again.
const PARKED_PATIENCE: u64 = 256;
/// A page that is written again this soon after its last use has earned patience.
const SOON: u64 = 512;
/// So has a hot page that is written again after a pause of more rewinds than this.
const GAP: u64 = 2;
/// A page is part of an idle span once it has waited this fraction of its patience.
const SPAN_DIVISOR: u64 = 16;
/// When one run heats more pages than this, those without a record go at once.
pub(super) const BURST: usize = 512;
/// Records are swept of stale ones at this size.
const RECORDS: usize = 1 << 15;

/// When a hot page was last changed, and how long to wait for the next time.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    last: u64,
    is_earned: bool,
    /// Whether a guest has written it. If not, it only differs between two address spaces.
    pub is_written: bool,
}

#[derive(Default)]
pub(super) struct Policy {
    /// Rewinds so far.
    now: u64,
    /// The last use of written pages that were evicted.
    records: FxHashMap<u64, u64>,
}

/// Gathers the hot pages that have waited long enough, as they are passed in order.
#[derive(Default)]
pub(super) struct Idle {
    spans: Vec<Range<u64>>,
    span: Range<u64>,
    /// The waits of its pages, each weighted so that its own patience counts as `EARNED_PATIENCE`.
    waited: u64,
}

impl Idle {
    #[inline]
    pub fn pass(&mut self, page: u64, usage: Usage, is_open: bool, policy: &Policy) {
        let age = policy.now - usage.last;
        let weight = if usage.is_earned { 1 } else { EARNED_PATIENCE / FIRST_PATIENCE };
        let is_idle = match is_open {
            true => age * weight >= EARNED_PATIENCE / SPAN_DIVISOR,
            false => age > PARKED_PATIENCE,
        };
        if is_idle {
            if self.span.end != page {
                self.end_span();
                self.span.start = page;
            }
            (self.span.end, self.waited) = (page + PAGE, self.waited + age * weight);
        }
    }

    fn end_span(&mut self) {
        if std::mem::take(&mut self.waited) > EARNED_PATIENCE {
            self.spans.push(self.span.clone());
        }
    }

    pub fn into_spans(mut self) -> Vec<Range<u64>> {
        self.end_span();
        self.spans
    }
}

impl Policy {
    pub fn tick(&mut self) {
        self.now += 1;
    }

    /// Starts the usage of a page that becomes hot: as it `is_written`, or as its space changes.
    pub fn admit(&mut self, page: u64, is_written: bool) -> Usage {
        let record = self.records.remove(&page).filter(|last| self.now - last <= SOON);
        Usage { last: self.now, is_earned: record.is_some(), is_written }
    }

    pub fn touch(&self, usage: &mut Usage) {
        usage.is_earned |= usage.is_written && self.now - usage.last > GAP;
        (usage.last, usage.is_written) = (self.now, true);
    }

    /// Whether the page has no record, and was last used since the last tick.
    pub fn is_newcomer(&self, usage: Usage) -> bool {
        usage.last == self.now && !usage.is_earned
    }

    /// The end of the span to open at a fault in `page`. That is the page, and the neighbours up to
    /// `limit` that were last written in the same run.
    pub fn companions(&self, page: u64, limit: u64) -> u64 {
        let last = self.records.get(&page);
        let mut later = (page + PAGE..limit).step_by(PAGE as usize);
        later.find(|it| last.is_none() || self.records.get(it) != last).unwrap_or(limit)
    }

    pub fn remember(&mut self, page: u64, usage: Usage) {
        if self.records.len() >= RECORDS {
            self.records.retain(|_, last| self.now - *last <= SOON);
            if self.records.len() >= RECORDS / 2 {
                self.records.clear();
            }
        }
        if usage.is_written {
            self.records.insert(page, usage.last);
        }
    }
}
