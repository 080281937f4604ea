//! Shares out the entries that are kept only for state.
//!
//! A busy variable makes new sequences so fast that it would use up `--state-entries` in seconds.
//! So that budget is released gradually, as the runs add up. Each variable, and the tree of all
//! variables, may keep the same number of entries. That number is called the level.

use super::Novelty;
use crate::tuning::{ENTRY_BYTES, FIRST_QUOTA, HALF_BUDGET_RUNS, PACED_SHARE};

/// Mutants may have this part of the entries for new nodes.
const MUTANTS_DIVISOR: usize = 8;

#[derive(Default)]
pub struct Quota {
    budget: usize,
    /// The entries kept, and the same with large ones counted as several.
    pub entries: usize,
    used: usize,
    level: usize,
    /// What the whole tree has used, and then each variable.
    sources: Vec<usize>,
    /// Whether the runs are mutants of one step, and what those have used for nodes.
    pub is_mutating: bool,
    mutants: usize,
}

fn source(novelty: Novelty) -> Option<usize> {
    match novelty {
        Novelty::Node => Some(0),
        Novelty::Sequence { slot } => Some(slot + 1),
        Novelty::First => None,
    }
}

impl Quota {
    pub fn new(budget: usize) -> Self {
        Self { budget, level: FIRST_QUOTA, ..Self::default() }
    }

    /// The part of the budget that new sequences may use.
    fn paced(&self) -> usize {
        self.budget.saturating_mul(PACED_SHARE) / 100
    }

    /// Shares what `runs` have released of the budget among the variables that have reached the
    /// level, by raising it. It is called between batches.
    pub fn pace(&mut self, runs: u64) {
        let allowance =
            self.paced() as u128 * u128::from(runs) / u128::from(runs + HALF_BUDGET_RUNS);
        let full = self.sources.iter().filter(|&&used| used >= self.level).count();
        if let Some(share) = (allowance as usize).saturating_sub(self.used).checked_div(full) {
            self.level += share;
        }
    }

    pub fn has_paced_room(&self) -> bool {
        self.used < self.paced()
    }

    pub fn admits(&self, novelty: Novelty) -> bool {
        let Some(source) = source(novelty) else { return self.used < self.budget };
        // Almost any mutant has a new node. Walks must have room for theirs, which lead further.
        let is_rationed = self.is_mutating && novelty == Novelty::Node;
        self.has_paced_room()
            && !(is_rationed && self.mutants >= FIRST_QUOTA.max(self.level / MUTANTS_DIVISOR))
            && self.sources.get(source).is_none_or(|&used| used < self.level)
    }

    /// Counts an entry of so many `bytes` that is kept only for `novelty`.
    pub fn charge(&mut self, novelty: Novelty, bytes: usize) {
        let size = 1 + bytes / ENTRY_BYTES;
        self.entries += 1;
        self.used += size;
        self.mutants += if self.is_mutating && novelty == Novelty::Node { size } else { 0 };
        if let Some(source) = source(novelty) {
            self.sources.resize(self.sources.len().max(source + 1), 0);
            self.sources[source] += size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_budget_is_shared_like_a_large_one() {
        let mut quota = Quota::new(10);
        let mut fill = |novelty| {
            std::iter::from_fn(|| quota.admits(novelty).then(|| quota.charge(novelty, 0))).count()
        };
        assert_eq!([fill(Novelty::Node), fill(Novelty::First)], [8, 2]);
    }
}
