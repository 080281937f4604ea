//! Mutates first the bytes whose change led a message to a new state, as SGFuzz does.

use super::{Context, Job};
use crate::feedback::states::KeyRanges;
use crate::tuning::KEY_PATIENCE;

#[derive(Default)]
pub struct KeyBytes {
    key: KeyRanges,
    /// The mutants since the batch last added an entry.
    misses: usize,
}

impl KeyBytes {
    /// The batch has added an entry, so the ranges need not widen yet.
    pub fn reward(&mut self) {
        self.misses = 0;
    }
}

impl Job for KeyBytes {
    fn begin(&mut self, cx: &mut Context<'_>) {
        let choice = cx.batch.choice;
        let point = choice.point.map(|at| &cx.donors.queue.points[at]);
        let point = point.filter(|point| choice.first && point.step == choice.step);
        *self = Self { key: point.map(|point| point.key.clone()).unwrap_or_default(), misses: 0 };
    }

    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        let ranges = self.key.ranges();
        if ranges.is_empty() {
            return false;
        }
        let range = ranges[cx.mutator.random.below(ranges.len())].clone();
        cx.draft
            .push_edited(&cx.batch.source[0], |it| cx.mutator.mutate_range(it, range, cx.donors));
        self.misses += 1;
        if self.misses.is_multiple_of(KEY_PATIENCE) {
            self.key.widen();
        }
        true
    }
}
