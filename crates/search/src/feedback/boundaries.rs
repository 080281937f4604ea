//! How near the comparisons of the code in focus have come to being equal.
//!
//! A new check is most often wrong at its limit, as `<=` in place of `<` is. No edge tells a length of
//! 127 from one of 5, so the search keeps each conversation that brings the two operands nearer.

use std::ops::Range;

use rustc_hash::FxHashMap;
use statewalk_model::{Comparison, Run};

/// A comparison's site, and whether its first operand is the greater. A limit is neared from both sides.
pub type Boundary = (u32, bool);

/// A distance counts by this many of its leading bits, which bounds the entries for one boundary.
const PRECISION: u32 = 3;

#[derive(Default)]
pub struct Boundaries {
    /// The low halves of the addresses of the code in focus, in order.
    code: Vec<Range<u32>>,
    nearest: FxHashMap<Boundary, u64>,
}

fn distance(comparison: &Comparison) -> Option<(Boundary, u64)> {
    matches!(comparison.kind, Comparison::INTEGER | Comparison::CONSTANT).then_some(())?;
    let [first, second] = [0, 1].map(|index| {
        comparison.operand(index).iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    });
    Some(((comparison.site, first > second), first.abs_diff(second)))
}

fn rounded(distance: u64) -> u64 {
    let dropped = (u64::BITS - distance.leading_zeros()).saturating_sub(PRECISION);
    distance >> dropped << dropped
}

impl Boundaries {
    pub fn new(mut code: Vec<Range<u32>>) -> Self {
        code.sort_unstable_by_key(|range| range.start);
        Self { code, nearest: FxHashMap::default() }
    }

    fn is_in_focus(&self, site: u32) -> bool {
        // A site is the address after a call.
        let after = self.code.partition_point(|range| range.start < site);
        self.code[..after].last().is_some_and(|range| site <= range.end)
    }

    /// Notes a boundary to which `run` has come nearer than any before. Gives it, the distance and the step.
    pub fn approach(&mut self, run: &Run) -> Option<(Boundary, u64, usize)> {
        if self.code.is_empty() {
            return None;
        }
        let is_nearer = |(boundary, distance): &(Boundary, u64)| {
            self.nearest.get(boundary).is_none_or(|nearest| distance < nearest)
        };
        let (step, (boundary, distance)) =
            run.steps.iter().enumerate().find_map(|(step, record)| {
                let all = run.comparisons.get(record.comparisons.clone())?.iter();
                let nearer = all
                    .filter(|it| self.is_in_focus(it.site))
                    .filter_map(distance)
                    .filter(is_nearer);
                Some((step, nearer.min_by_key(|it| it.1)?))
            })?;
        self.nearest.insert(boundary, rounded(distance));
        Some((boundary, distance, step))
    }
}
