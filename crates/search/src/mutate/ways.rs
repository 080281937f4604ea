//! The ways to make a mutant, and how the time is shared among them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Random;
use crate::lessons::blend;
use crate::tuning::{WAY_LEVERAGE, WAY_MEMORY, WAY_PENALTY};
use crate::{Config, Technique};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Bytes,
    Fields,
    Text,
    Reference,
    Steps,
    Transplant,
    Clients,
    Disconnect,
    Segments,
    Wait,
    Stall,
    Order,
    Fail,
}

const COUNT: usize = 13;
/// Each way, its share of the time before any yield is known, and the technique that it is.
const WAYS: [(Way, f64, Option<Technique>); COUNT] = [
    (Way::Bytes, 36.0, None),
    (Way::Fields, 20.0, Some(Technique::Fields)),
    (Way::Text, 30.0, Some(Technique::Words)),
    (Way::Reference, 1.5, Some(Technique::References)),
    (Way::Steps, 4.0, Some(Technique::Messages)),
    (Way::Transplant, 14.0, Some(Technique::Transplants)),
    (Way::Clients, 7.0, Some(Technique::Clients)),
    (Way::Disconnect, 4.0, Some(Technique::Disconnects)),
    (Way::Segments, 2.5, Some(Technique::Segments)),
    (Way::Wait, 3.5, Some(Technique::Waits)),
    (Way::Stall, 2.0, Some(Technique::Stalls)),
    (Way::Order, 2.0, Some(Technique::ThreadOrders)),
    (Way::Fail, 8.0, Some(Technique::FailingCalls)),
];

impl Way {
    /// Whether it has the target do far more than answer a message.
    pub fn is_costly(self) -> bool {
        matches!(self, Self::Clients | Self::Disconnect | Self::Wait | Self::Order)
    }

    /// Whether it changes how often edges are taken, to no end.
    pub fn is_noisy(self) -> bool {
        matches!(self, Self::Wait | Self::Stall | Self::Order | Self::Fail)
    }
}

/// What a way has had and found of late.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Account {
    runs: f64,
    cost: f64,
    finds: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WayLessons {
    /// By the name of the way.
    accounts: BTreeMap<String, Account>,
    spent: f64,
}

pub struct Ways {
    /// The way of the mutant that is being played.
    pub current: Option<Way>,
    shares: [f64; COUNT],
    follows_yield: bool,
    accounts: [Account; COUNT],
    /// The cost of all runs, and what that was when the accounts last faded.
    spent: f64,
    faded_at: f64,
    /// The chances in this batch.
    weights: [(usize, Way); COUNT],
}

impl Ways {
    pub fn new(config: &Config) -> Self {
        let share = |(way, share, technique): (Way, f64, Option<Technique>)| {
            let is_used = way != Way::Fail && technique.is_none_or(|it| config.uses(it));
            if is_used { share } else { 0.0 }
        };
        Self {
            current: None,
            shares: WAYS.map(share),
            follows_yield: config.uses(Technique::MutatorYield),
            accounts: Default::default(),
            spent: 0.0,
            faded_at: 0.0,
            weights: WAYS.map(|(way, ..)| (0, way)),
        }
    }

    pub fn add_failing_calls(&mut self) {
        self.shares[Way::Fail as usize] = WAYS[Way::Fail as usize].1;
    }

    pub fn has(&self, way: Way) -> bool {
        self.shares[way as usize] > 0.0
    }

    pub fn lessons(&self) -> WayLessons {
        let names = WAYS.iter().map(|(way, ..)| format!("{way:?}"));
        WayLessons { accounts: names.zip(self.accounts).collect(), spent: self.spent }
    }

    pub fn learn(&mut self, lessons: &WayLessons) {
        for ((way, ..), own) in WAYS.iter().zip(&mut self.accounts) {
            let Some(other) = lessons.accounts.get(&format!("{way:?}")) else { continue };
            let is_untried = own.runs == 0.0;
            blend(&mut own.runs, other.runs, is_untried);
            blend(&mut own.cost, other.cost, is_untried);
            blend(&mut own.finds, other.finds, is_untried);
        }
        let older_by = (lessons.spent - self.spent).max(0.0);
        (self.spent, self.faded_at) = (self.spent + older_by, self.faded_at + older_by);
    }

    /// Starts a batch. `fitness` multiplies a way's share, by how well it suits the step.
    pub fn begin(&mut self, fitness: impl Fn(Way) -> f64) {
        let kept =
            if self.spent > 0.0 { (self.faded_at / self.spent).powi(WAY_MEMORY) } else { 1.0 };
        self.faded_at = self.spent;
        let mut all = Account { runs: 1.0, cost: 1.0, finds: 0.0 };
        for Account { runs, cost, finds } in &mut self.accounts {
            [&mut *runs, &mut *cost, &mut *finds].into_iter().for_each(|it| *it *= kept.max(0.5));
            all = Account {
                runs: all.runs + *runs,
                cost: all.cost + *cost,
                finds: all.finds + *finds,
            };
        }
        for (weight, way) in &mut self.weights {
            let Account { runs, cost, finds } = self.accounts[*way as usize];
            // What it has found, against what the same time has found on average.
            let merit = (finds + 1.0) / (all.finds * cost / all.cost + 1.0);
            let merit =
                if self.follows_yield { merit.clamp(WAY_PENALTY, WAY_LEVERAGE) } else { 1.0 };
            let usual = all.cost / all.runs;
            let price = (cost + usual) / (runs + 1.0) / usual;
            let share = self.shares[*way as usize] * fitness(*way) * merit / price;
            *weight = (share * 1000.0).ceil() as usize;
        }
    }

    pub fn choose(&mut self, random: &mut Random) -> Way {
        let way = random.weighted(&self.weights);
        self.accounts[way as usize].runs += 1.0;
        *self.current.insert(way)
    }

    pub fn charge(&mut self, cost: u64) {
        self.spent += cost as f64;
        if let Some(way) = self.current {
            self.accounts[way as usize].cost += cost as f64;
        }
    }

    /// Notes that the current way has reached so many new edges.
    pub fn reward(&mut self, edges: usize) {
        if let Some(way) = self.current {
            // One lucky find that opens a whole function says little about the next.
            self.accounts[way as usize].finds += (edges as f64).sqrt();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the time that waits get, when they cost 20 times what the others do.
    fn time_of_waits(without: &[Technique], waits_pay: bool) -> f64 {
        let config = Config { without: without.iter().copied().collect(), ..Config::default() };
        let (mut ways, mut random, mut times) = (Ways::new(&config), Random::new(1), [0.0; 2]);
        for run in 0..200_000 {
            if run % 400 == 0 {
                ways.begin(|_| 1.0);
            }
            let is_wait = ways.choose(&mut random) == Way::Wait;
            let cost = if is_wait { 20_000 } else { 1_000 };
            ways.charge(cost);
            ways.reward(usize::from(is_wait == waits_pay && random.chance(5)));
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

    #[test]
    fn the_table_is_in_the_order_of_the_ways() {
        assert!(WAYS.iter().enumerate().all(|(index, &(way, ..))| way as usize == index));
    }
}
