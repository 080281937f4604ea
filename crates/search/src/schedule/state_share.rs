//! How much of the search's time goes to states.
//!
//! Edges grow about as the logarithm of time. So to give a share away loses that share of what they
//! grow by while the time grows by a factor of e. States get as much as loses next to nothing.

use serde::{Deserialize, Serialize};

use super::BatchYield;

/// The part of all edges that may be lost so. It is less than two campaigns differ by.
const LOSS: f64 = 0.007;
/// Batches for states find edges too, so this much costs none.
const LEAST_SHARE: f64 = 0.35;
const MOST_SHARE: f64 = 0.5;
/// While edges grow by more than this part for a factor of e, they grow about as time does: each new
/// command of a large server brings hundreds. States then get only `EARLY_SHARE`.
const FAST_GROWTH: f64 = 0.15;
const EARLY_SHARE: f64 = 0.15;
/// A small target's edges come in a few leaps, and soon stall.
const FEWEST_GROWING: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateShare {
    /// The cost of all batches, and what that was at the last new edge.
    spent: u64,
    spent_at_last_edge: u64,
    /// Their new edges, each weighted by the square of the part of `spent` at which it came. That is
    /// half of the growth for a factor of e.
    #[serde(skip_serializing_if = "Option::is_none")]
    recent_edges: Option<f64>,
    /// What states are owed.
    #[serde(skip)]
    credit: i64,
}

impl StateShare {
    pub fn is_owed(&self) -> bool {
        self.credit > 0
    }

    /// Whether the last third of the campaign has had no new edge, so that there is none to lose.
    pub fn is_stalled(&self) -> bool {
        self.spent - self.spent_at_last_edge > self.spent / 3
    }

    fn grows_fast(&self, edges: usize) -> bool {
        let fast = (FAST_GROWTH * edges as f64).max(FEWEST_GROWING);
        self.recent_edges.is_some_and(|recent| 2.0 * recent > fast)
    }

    fn share(&self, edges: usize) -> f64 {
        match self.recent_edges {
            _ if self.is_stalled() => MOST_SHARE,
            _ if self.grows_fast(edges) => EARLY_SHARE,
            Some(recent) => (LOSS * edges as f64 / (2.0 * recent)).clamp(LEAST_SHARE, MOST_SHARE),
            None => LEAST_SHARE,
        }
    }

    /// Counts a batch, after which the corpus has so many `edges`.
    pub fn count(&mut self, result: BatchYield, is_for_states: bool, edges: usize) {
        let before = self.spent as f64;
        self.spent = self.spent.saturating_add(result.cost);
        let fading = (before / (self.spent as f64).max(1.0)).powi(2);
        self.recent_edges = self.recent_edges.map(|recent| recent * fading);
        if result.edges > 0 {
            *self.recent_edges.get_or_insert(0.0) += result.edges as f64;
            self.spent_at_last_edge = self.spent;
        }
        // What states had no use for is not saved up for long.
        let most = i64::try_from(self.spent / 20).unwrap_or(i64::MAX).max(1);
        self.credit =
            self.credit.saturating_add((result.cost as f64 * self.share(edges)) as i64).min(most);
        // A batch that reaches a new edge has done the work of one for coverage, unless nearly all do.
        if is_for_states && (result.edges == 0 || self.grows_fast(edges)) {
            self.credit = self.credit.saturating_sub_unsigned(result.cost);
        }
    }

    /// Goes on from another search, unless this one has begun.
    pub fn merge(&mut self, saved: Self) {
        if self.spent == 0 {
            // A stored figure may have been edited.
            let recent_edges = saved.recent_edges.map(|it| it.clamp(0.0, u32::MAX.into()));
            let spent_at_last_edge = saved.spent_at_last_edge.min(saved.spent);
            *self = Self { recent_edges, spent_at_last_edge, ..saved };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share after 1,000 batches, in which 10,000 edges grew by so many for each factor of e.
    fn share_with(growth: f64) -> f64 {
        let (mut share, reached) = (StateShare::default(), |at: u32| growth * f64::from(at).ln());
        for batch in 1..=1000 {
            let edges = reached(batch + 1) as usize - reached(batch) as usize;
            share.count(BatchYield { cost: 1000, edges, ..BatchYield::default() }, false, 10_000);
        }
        share.share(10_000)
    }

    #[test]
    fn states_get_more_as_edges_dry_up() {
        let shares =
            [2000.0, 1000.0, 175.0, 0.0].map(|growth| (share_with(growth) * 100.0).round());
        assert_eq!(shares, [15.0, 35.0, 40.0, 50.0]);
    }
}
