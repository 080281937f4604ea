//! What each variable has been seen to do, and whether that is how a state behaves.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use statewalk_model::{StateChange, StateKind};

use super::tree::PairId;
use crate::tuning::{MOST_ANNOTATED_VALUES, MOST_SUCCESSORS, MOST_UNNAMED_VALUES};

/// Why a variable was taken out of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Demotion {
    /// It takes many values that have no name, as a counter or a length does.
    Counter,
    /// Almost any of its values follows any other, as error codes and commands do.
    Disorder,
}

impl std::fmt::Display for Demotion {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Counter => "it takes many values that have no name, like a counter",
            Self::Disorder => "its values follow one another in almost any order, like error codes",
        })
    }
}

/// One variable that has changed.
#[derive(Default)]
pub struct Tracked {
    /// Its index in the runner's list.
    pub variable: u32,
    pub demotion: Option<Demotion>,
    /// Whether it has yet to be shown that a later message reads it.
    pub is_on_trial: bool,
    values: usize,
    unnamed: usize,
    transitions: usize,
}

impl Tracked {
    /// Whether it is in the trees. Of any other variable, only a new value counts.
    pub fn is_followed(&self) -> bool {
        self.demotion.is_none() && !self.is_on_trial
    }
}

/// A variable with one of its values.
pub struct Pair {
    pub slot: usize,
    pub value: i64,
    /// Whether an entry of the corpus has it, and whether one has a step that ends on it.
    pub kept: bool,
    pub ends_a_step: bool,
}

/// How often runs have made a transition, and whether an entry of the corpus does.
#[derive(Default)]
pub struct Usage {
    pub count: u64,
    pub kept: bool,
}

#[derive(Default)]
pub struct Variables {
    pub tracked: Vec<Tracked>,
    pub pairs: Vec<Pair>,
    /// From a variable's value, or from none, to a different one.
    pub transitions: FxHashMap<(Option<PairId>, PairId), Usage>,
    pub demotes: bool,
    /// Whether a variable that the compiler wrapper chose begins on trial.
    pub has_trials: bool,
    /// Set at a demotion or a proof, since the tree must then be built again.
    pub stale: bool,
    pub slot_of: FxHashMap<u32, usize>,
    pub pair_of: FxHashMap<(u32, i64), PairId>,
}

impl Variables {
    /// The number of a change's pair. There is none for a counter's further values.
    pub fn pair(&mut self, change: &StateChange) -> Option<PairId> {
        if let Some(&pair) = self.pair_of.get(&(change.variable, change.value)) {
            return Some(pair);
        }
        let is_guessed = change.kind == StateKind::Assigned;
        let slot = self.slot(change.variable, is_guessed);
        let most = if is_guessed { MOST_UNNAMED_VALUES } else { MOST_ANNOTATED_VALUES };
        if self.demotes && !change.named && self.tracked[slot].unnamed >= most {
            self.demote(slot, Demotion::Counter);
            return None;
        }
        self.tracked[slot].values += 1;
        self.tracked[slot].unnamed += usize::from(!change.named);
        self.pairs.push(Pair { slot, value: change.value, kept: false, ends_a_step: false });
        self.pair_of.insert((change.variable, change.value), self.pairs.len() as PairId - 1);
        Some(self.pairs.len() as PairId - 1)
    }

    fn slot(&mut self, variable: u32, is_guessed: bool) -> usize {
        *self.slot_of.entry(variable).or_insert_with(|| {
            let is_on_trial = self.has_trials && is_guessed;
            self.tracked.push(Tracked { variable, is_on_trial, ..Tracked::default() });
            self.tracked.len() - 1
        })
    }

    /// Ends the trial of `variable`, which may not have changed yet.
    pub fn prove(&mut self, variable: u32) {
        let slot = self.slot(variable, false);
        self.stale |= std::mem::take(&mut self.tracked[slot].is_on_trial);
    }

    pub fn transition(&mut self, from: Option<PairId>, to: PairId, kind: StateKind) -> &mut Usage {
        if from.is_some() && !self.transitions.contains_key(&(from, to)) {
            let index = self.pairs[to as usize].slot;
            let slot = &mut self.tracked[index];
            slot.transitions += 1;
            // The user vouches for a variable that they added, but memory is still finite.
            let guessed = matches!(kind, StateKind::Assigned | StateKind::Response);
            let values = if guessed { slot.values } else { MOST_ANNOTATED_VALUES };
            if self.demotes && slot.transitions > MOST_SUCCESSORS * values {
                self.demote(index, Demotion::Disorder);
            }
        }
        self.transitions.entry((from, to)).or_default()
    }

    pub fn demote(&mut self, slot: usize, why: Demotion) {
        self.stale |= self.tracked[slot].is_followed();
        self.tracked[slot].demotion.get_or_insert(why);
    }
}
