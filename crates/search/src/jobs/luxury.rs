//! Holds the runs that take a way out to a part of a job's cost. On a server that forks and hashes
//! for each login, one of them costs as much as a hundred others.

use crate::random::Random;

/// They may cost this part of what the other runs do.
const DIVISOR: u64 = 2;

#[derive(Default)]
pub struct Luxury {
    /// Whether the last run was granted it.
    is_granted: bool,
    /// The cost of the other runs, and of those.
    spent: [u64; 2],
}

impl Luxury {
    /// Whether the next run may have it, by `chance` if it is affordable.
    pub fn grant(&mut self, chance: usize, random: &mut Random) -> bool {
        self.is_granted = self.spent[1] <= self.spent[0] / DIVISOR && random.chance(chance);
        self.is_granted
    }

    pub fn charge(&mut self, cost: u64) {
        let spent = &mut self.spent[usize::from(std::mem::take(&mut self.is_granted))];
        *spent = spent.saturating_add(cost);
    }
}
