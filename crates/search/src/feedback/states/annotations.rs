//! The features that IJON's annotations add beside the tree.

use rustc_hash::{FxHashMap, FxHashSet};
use statewalk_model::{Hit, StateChange, StateKind};

use crate::feedback::Feature;
use crate::tuning::MOST_ANNOTATED_FEATURES;

#[derive(Default)]
pub struct Annotations {
    seen: FxHashSet<Feature>,
    /// The best score of each variable that is to be made large or small: at any moment, and at
    /// the end of a step. A step that passes the best and falls back is nothing to go on from.
    best: FxHashMap<(u32, bool), i128>,
    ended: FxHashSet<u32>,
    counts: Vec<(u32, i64)>,
    /// The variables whose best score has been raised, for the caller to take.
    pub improved: Vec<u32>,
}

/// The context after `change`.
pub fn context_after(context: u32, change: &StateChange) -> u32 {
    match change.kind {
        StateKind::Toggle => context ^ change.value as u32,
        StateKind::Push => context << 8 | u32::from(change.value as u8),
        _ => context,
    }
}

impl Annotations {
    /// Whether a step has a new feature or a better score. With `keep`, it is new no longer.
    /// Its edges count in the contexts in which it began and ended.
    pub fn judge(
        &mut self,
        changes: &[StateChange],
        hits: &[Hit],
        contexts: [u32; 2],
        keep: bool,
    ) -> bool {
        let mut is_new = false;
        self.counts.clear();
        self.ended.clear();
        for &StateChange { variable, kind, value, .. } in changes.iter().rev() {
            let score = match kind {
                StateKind::Maximum => i128::from(value),
                StateKind::Minimum => -i128::from(value),
                StateKind::Count => {
                    self.counts.push((variable, value));
                    continue;
                }
                _ => continue,
            };
            let is_last = self.ended.insert(variable);
            for key in [(variable, false), (variable, is_last)] {
                if self.best.get(&key).is_none_or(|&best| score > best) {
                    is_new = true;
                    if keep {
                        self.best.insert(key, score);
                        self.improved.push(variable);
                    }
                }
            }
        }
        self.counts.sort_unstable();
        let counts = self.counts.chunk_by(|a, b| a == b).map(|same| Feature::ValueCount {
            variable: same[0].0,
            value: same[0].1,
            magnitude: same.len().ilog2(),
        });
        let contexts = contexts.into_iter().filter(|&context| context != 0);
        let edges = contexts.flat_map(|context| {
            hits.iter().map(move |hit| Feature::EdgeInContext { context, edge: hit.edge })
        });
        for feature in counts.chain(edges) {
            if self.seen.len() < MOST_ANNOTATED_FEATURES {
                is_new |=
                    if keep { self.seen.insert(feature) } else { !self.seen.contains(&feature) };
            }
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_best_score_that_lasts_is_new_after_one_that_did_not() {
        let mut annotations = Annotations::default();
        let mut is_new = |values: &[i64]| {
            let change = |&value| StateChange {
                variable: 0,
                kind: StateKind::Maximum,
                named: false,
                owner: 0,
                value,
            };
            annotations.judge(&values.iter().map(change).collect::<Vec<_>>(), &[], [0; 2], true)
        };
        let verdicts = [&[5, 0][..], &[4, 0], &[5], &[5], &[6, 0]].map(&mut is_new);
        assert_eq!(verdicts, [true, false, true, false, true]);
    }
}
