//! One step for each way in which a step has changed a variable. New sequences come from
//! playing these in new orders far sooner than from mutating bytes.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};
use statewalk_model::StateChange;

use crate::mutate::Random;
use crate::tuning::{MOVER_CHANGES, OWN_MOVER_CHANCE};

/// An entry, and a step of it.
type Mover = (usize, usize);

#[derive(Default)]
pub struct Movers {
    known: FxHashSet<u64>,
    all: Vec<Mover>,
    by_variable: BTreeMap<u32, Vec<Mover>>,
}

impl Movers {
    pub fn offer(&mut self, mover: Mover, changes: &[StateChange]) {
        let mut ways: BTreeMap<u32, (FxHasher, usize)> = BTreeMap::new();
        for change in changes {
            let (way, length) = ways.entry(change.variable).or_default();
            *length += 1;
            if *length <= MOVER_CHANGES {
                (change.variable, change.value, *length).hash(way);
            }
        }
        for (variable, (way, _)) in ways {
            if self.known.insert(way.finish()) {
                self.by_variable.entry(variable).or_default().push(mover);
                self.all.extend((self.all.last() != Some(&mover)).then_some(mover));
            }
        }
    }

    /// Mostly one that changes `variable`.
    pub fn draw(&self, variable: Option<u32>, random: &mut Random) -> Option<Mover> {
        let own = variable.and_then(|variable| self.by_variable.get(&variable));
        let among = own.filter(|_| random.chance(OWN_MOVER_CHANCE)).unwrap_or(&self.all);
        random.pick(among).copied()
    }
}
