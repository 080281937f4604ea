//! Holds costly work to a part of what the rest costs. On a server that forks and hashes for each
//! login, a run that logs in again costs as much as a hundred others.

use crate::random::Random;

/// It may cost this part of what the rest does.
const DIVISOR: u64 = 3;

#[derive(Default)]
pub struct Ration {
    /// Whether the last piece of work was granted.
    is_granted: bool,
    /// The cost of the rest, and of what was granted.
    spent: [u64; 2],
}

impl Ration {
    /// Whether the next piece of work may be of the costly sort, by `chance` if it is affordable.
    pub fn grant(&mut self, chance: usize, random: &mut Random) -> bool {
        self.is_granted = self.spent[1] <= self.spent[0] / DIVISOR && random.chance(chance);
        self.is_granted
    }

    pub fn charge(&mut self, cost: u64) {
        let spent = &mut self.spent[usize::from(std::mem::take(&mut self.is_granted))];
        *spent = spent.saturating_add(cost);
    }
}
