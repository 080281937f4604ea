//! Shares the time among the mutations by what each has found for its cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::mutation::{Mutation, Profile};
use crate::config::{Config, Technique};
use crate::random::Random;
use crate::schedule::blend;
use crate::tuning::{MUTATION_LEAST_KEPT, MUTATION_LEVERAGE, MUTATION_MEMORY, MUTATION_PENALTY};

/// A share is multiplied by this to give a whole number as its weight.
const WEIGHT_SCALE: f64 = 1000.0;

/// What a mutation has cost and found of late.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Account {
    runs: f64,
    cost: f64,
    /// The sum of the square roots of the new edges of its entries.
    finds: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedMix {
    /// By the name of the mutation.
    accounts: BTreeMap<String, Account>,
    spent: f64,
}

#[derive(Default)]
pub struct Mix {
    /// The mutation of the mutant that is being played.
    pub current: Option<Mutation>,
    shares: Vec<f64>,
    follows_yield: bool,
    accounts: Vec<Account>,
    /// The cost of all runs, and what that was when the accounts last faded.
    spent: f64,
    faded_at: f64,
    /// The chances in this batch.
    weights: Vec<(usize, Mutation)>,
}

impl Mix {
    pub fn new(config: &Config) -> Self {
        let share = |&mutation: &Mutation| {
            let Profile { share, technique, .. } = mutation.profile();
            let is_used =
                mutation != Mutation::FailingCall && technique.is_none_or(|it| config.uses(it));
            if is_used { share } else { 0.0 }
        };
        Self {
            shares: Mutation::VARIANTS.iter().map(share).collect(),
            follows_yield: config.uses(Technique::MutatorYield),
            accounts: vec![Account::default(); Mutation::VARIANTS.len()],
            weights: Mutation::VARIANTS.iter().map(|&mutation| (0, mutation)).collect(),
            ..Self::default()
        }
    }

    pub fn add_failing_calls(&mut self) {
        self.shares[Mutation::FailingCall as usize] = Mutation::FailingCall.profile().share;
    }

    pub fn has(&self, mutation: Mutation) -> bool {
        self.shares[mutation as usize] > 0.0
    }

    pub fn save(&self) -> SavedMix {
        let names = Mutation::VARIANTS.iter().map(|mutation| <&str>::from(mutation).to_owned());
        SavedMix { accounts: names.zip(self.accounts.clone()).collect(), spent: self.spent }
    }

    pub fn merge(&mut self, saved: &SavedMix) {
        for (mutation, own) in Mutation::VARIANTS.iter().zip(&mut self.accounts) {
            let Some(other) = saved.accounts.get(<&str>::from(mutation)) else { continue };
            let is_untried = own.runs == 0.0;
            blend(&mut own.runs, other.runs, is_untried);
            blend(&mut own.cost, other.cost, is_untried);
            blend(&mut own.finds, other.finds, is_untried);
        }
        let older_by = (saved.spent - self.spent).max(0.0);
        (self.spent, self.faded_at) = (self.spent + older_by, self.faded_at + older_by);
    }

    /// Starts a batch. `fitness` multiplies a mutation's share, by how well it suits the step.
    pub fn begin(&mut self, fitness: impl Fn(Mutation) -> f64) {
        let kept =
            if self.spent > 0.0 { (self.faded_at / self.spent).powi(MUTATION_MEMORY) } else { 1.0 };
        let kept = kept.max(MUTATION_LEAST_KEPT);
        self.faded_at = self.spent;
        let mut all = Account { runs: 1.0, cost: 1.0, finds: 0.0 };
        for Account { runs, cost, finds } in &mut self.accounts {
            (*runs, *cost, *finds) = (*runs * kept, *cost * kept, *finds * kept);
            all.runs += *runs;
            all.cost += *cost;
            all.finds += *finds;
        }
        for (weight, mutation) in &mut self.weights {
            let Account { runs, cost, finds } = self.accounts[*mutation as usize];
            // What it has found, against what the same time has found on average.
            let merit = (finds + 1.0) / (all.finds * cost / all.cost + 1.0);
            let merit = merit.clamp(MUTATION_PENALTY, MUTATION_LEVERAGE);
            let merit = if self.follows_yield { merit } else { 1.0 };
            let usual = all.cost / all.runs;
            let price = (cost + usual) / (runs + 1.0) / usual;
            let share = self.shares[*mutation as usize] * fitness(*mutation) * merit / price;
            *weight = (share * WEIGHT_SCALE).ceil() as usize;
        }
    }

    pub fn choose(&mut self, random: &mut Random) -> Mutation {
        let mutation = random.weighted(&self.weights);
        self.accounts[mutation as usize].runs += 1.0;
        *self.current.insert(mutation)
    }

    pub fn charge(&mut self, cost: u64) {
        self.spent += cost as f64;
        if let Some(mutation) = self.current {
            self.accounts[mutation as usize].cost += cost as f64;
        }
    }

    /// Notes that the current mutation has reached so many new edges.
    pub fn reward(&mut self, edges: usize) {
        if let Some(mutation) = self.current {
            // One lucky find that opens a whole function says little about the next.
            self.accounts[mutation as usize].finds += (edges as f64).sqrt();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the time that waits get, when they cost 20 times what the others do.
    fn time_of_waits(without: &[Technique], waits_pay: bool) -> f64 {
        let config = Config { without: without.iter().copied().collect(), ..Config::default() };
        let (mut mix, mut random, mut times) = (Mix::new(&config), Random::new(1), [0.0; 2]);
        for run in 0..200_000 {
            if run % 400 == 0 {
                mix.begin(|_| 1.0);
            }
            let is_wait = mix.choose(&mut random) == Mutation::Wait;
            let cost = if is_wait { 20_000 } else { 1_000 };
            mix.charge(cost);
            mix.reward(usize::from(is_wait == waits_pay && random.chance(5)));
            times[usize::from(is_wait)] += cost as f64;
        }
        times[1] / (times[0] + times[1])
    }

    #[test]
    fn time_goes_where_it_has_yielded() {
        let fixed = time_of_waits(&[Technique::MutatorYield], true);
        assert!((0.02..0.04).contains(&fixed), "{fixed}");
        assert!(time_of_waits(&[], true) > 5.0 * fixed);
        assert!(time_of_waits(&[], false) < fixed / 2.0);
    }
}
