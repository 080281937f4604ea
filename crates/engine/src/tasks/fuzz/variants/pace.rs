//! Shares a campaign's time between the search and trials of variants, by what the search still finds.

use statewalk_search::Stats;

pub const MILLISECOND: u64 = 1_000_000;
/// Trials are made in batches of this cost, as each change to another start slows the search.
const BATCH_COST: i64 = 200 * MILLISECOND as i64;
/// The search's yield is judged each time that it has cost this much.
const PERIOD: u64 = 500 * MILLISECOND;
/// It is growing fast if a period adds one edge to so many.
const FAST: usize = 300;
/// The percent of the search's cost that trials get while it grows fast, slowly and not at all.
const SHARES: [u64; 3] = [40, 200, 400];
/// After trials have cost this much with no new edge, they get only the first of those shares, unless
/// the search has been as long without one.
const PATIENCE: u64 = 8_000 * MILLISECOND;
/// The percent that trials get if all variants are the user's. They only play the corpus with those.
const GIVEN_SHARE: u64 = 5;

#[derive(Default)]
pub struct Pace {
    credit: i64,
    /// The search's cost at the last look.
    searched: u64,
    /// Its cost and its own edges when the period began.
    period: (u64, usize),
    /// An index of [`SHARES`].
    level: usize,
    /// What trials have cost since one last reached a new edge.
    in_vain: u64,
    /// The search's cost when it last found an edge by itself.
    grew: u64,
}

impl Pace {
    /// Whether a batch is due. Trials have found `claimed` of the search's edges, and it `explores`
    /// unless all variants are given.
    pub fn is_due(&mut self, stats: &Stats, claimed: usize, explores: bool) -> bool {
        let own = stats.edges.saturating_sub(claimed);
        if stats.cost - self.period.0 >= PERIOD {
            let gain = own.saturating_sub(self.period.1);
            self.level = usize::from(gain * FAST < stats.edges) + usize::from(gain == 0);
            self.grew = if gain > 0 { stats.cost } else { self.grew };
            self.period = (stats.cost, own);
        }
        let level = if self.in_vain > PATIENCE && stats.cost - self.grew < PATIENCE {
            0
        } else {
            self.level
        };
        let share = if explores { SHARES[level] } else { GIVEN_SHARE };
        let cost = stats.cost - std::mem::replace(&mut self.searched, stats.cost);
        self.credit = self.credit.saturating_add_unsigned(cost.saturating_mul(share) / 100);
        self.credit >= BATCH_COST
    }

    /// Says that a trial has reached new edges.
    pub fn reward(&mut self) {
        self.in_vain = 0;
    }

    /// Charges a trial, and says whether the batch goes on.
    pub fn charge(&mut self, cost: u64) -> bool {
        self.credit = self.credit.saturating_sub_unsigned(cost.max(MILLISECOND));
        self.in_vain = self.in_vain.saturating_add(cost);
        self.credit > 0
    }
}
