//! Holds work beside the search to a share of what the search has cost.

/// Costs are those of [`Run::cost`](statewalk_model::Run::cost), so a campaign repeats.
pub struct Share {
    percent: u64,
    /// What may be spent before the search has cost anything.
    advance: u64,
    spent: u64,
}

impl Share {
    pub const fn new(percent: u64, advance: u64) -> Self {
        Self { percent, advance, spent: 0 }
    }

    /// What is left to spend when the search has cost `searched`. None if it is overdrawn.
    pub fn credit(&self, searched: u64) -> Option<u64> {
        self.allowance(searched).checked_sub(self.spent)
    }

    /// What may have been spent in all by then.
    pub fn allowance(&self, searched: u64) -> u64 {
        self.advance + searched / 100 * self.percent
    }

    pub fn spent(&self) -> u64 {
        self.spent
    }

    pub fn charge(&mut self, cost: u64) {
        self.spent = self.spent.saturating_add(cost);
    }
}
