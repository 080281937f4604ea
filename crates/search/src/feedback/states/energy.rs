//! SGFuzz's energy schedule, as a multiple of an entry's base energy.

use crate::tuning::MOST_ENERGY;

/// What has come of an entry's mutants.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offspring {
    pub mutants: u64,
    /// Those that took the entry's own path through the tree.
    pub on_path: u64,
}

/// More for a path of rare nodes, and more for a path that mutants seldom keep to.
pub fn energy((rare, nodes): (usize, usize), offspring: Offspring) -> f64 {
    let for_rarity = 1.0 + rare as f64 / nodes.max(1) as f64;
    match offspring {
        Offspring { mutants: 0, .. } => for_rarity,
        Offspring { on_path: 0, .. } => MOST_ENERGY,
        Offspring { mutants, on_path } => {
            (for_rarity * mutants as f64 / on_path as f64).min(MOST_ENERGY)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_formulas_give_the_values_worked_out_by_hand() {
        let energy = |rarity, mutants, on_path| energy(rarity, Offspring { mutants, on_path });
        // With no mutants yet, e1 = 1 + rare / nodes.
        assert_eq!(
            [(0, 4), (1, 4), (4, 4), (0, 0)].map(|rarity| energy(rarity, 0, 0)),
            [1.0, 1.25, 2.0, 1.0]
        );
        // e2 = e1 * mutants / mutants on the path.
        assert_eq!(energy((1, 4), 100, 100), 1.25);
        assert_eq!(energy((1, 4), 100, 25), 5.0);
        assert_eq!(energy((2, 4), 30, 10), 4.5);
        // 2 * 100 / 10 is past the cap, which is also for a path that no mutant took.
        assert_eq!(energy((4, 4), 100, 10), 10.0);
        assert_eq!(energy((0, 4), 1, 0), 10.0);
    }
}
