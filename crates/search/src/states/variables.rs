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
pub struct Lane {
    /// Its index in the runner's list.
    pub variable: u32,
    pub demotion: Option<Demotion>,
    values: usize,
    unnamed: usize,
    transitions: usize,
}

/// A variable with one of its values.
pub struct Pair {
    pub lane: usize,
    pub value: i64,
    /// Whether an entry of the corpus has it, and whether one has a step that ends on it.
    pub kept: bool,
    pub has_rested: bool,
}

#[derive(Default)]
pub struct Traffic {
    pub count: u64,
    pub kept: bool,
}

#[derive(Default)]
pub struct Variables {
    pub lanes: Vec<Lane>,
    pub pairs: Vec<Pair>,
    /// From a variable's value, or from none, to a different one.
    pub transitions: FxHashMap<(Option<PairId>, PairId), Traffic>,
    pub demotes: bool,
    /// Set at a demotion, since the tree must then be built again.
    pub stale: bool,
    pub lane_of: FxHashMap<u32, usize>,
    pub pair_of: FxHashMap<(u32, i64), PairId>,
}

impl Variables {
    /// The number of a change's pair. There is none for a counter's further values.
    pub fn pair(&mut self, change: &StateChange) -> Option<PairId> {
        if let Some(&pair) = self.pair_of.get(&(change.variable, change.value)) {
            return Some(pair);
        }
        let lane = *self.lane_of.entry(change.variable).or_insert_with(|| {
            self.lanes.push(Lane { variable: change.variable, ..Lane::default() });
            self.lanes.len() - 1
        });
        let most = if change.kind == StateKind::Assigned {
            MOST_UNNAMED_VALUES
        } else {
            MOST_ANNOTATED_VALUES
        };
        if self.demotes && !change.named && self.lanes[lane].unnamed >= most {
            self.demote(lane, Demotion::Counter);
            return None;
        }
        self.lanes[lane].values += 1;
        self.lanes[lane].unnamed += usize::from(!change.named);
        self.pairs.push(Pair { lane, value: change.value, kept: false, has_rested: false });
        self.pair_of.insert((change.variable, change.value), self.pairs.len() as PairId - 1);
        Some(self.pairs.len() as PairId - 1)
    }

    pub fn transition(
        &mut self,
        from: Option<PairId>,
        to: PairId,
        kind: StateKind,
    ) -> &mut Traffic {
        if from.is_some() && !self.transitions.contains_key(&(from, to)) {
            let index = self.pairs[to as usize].lane;
            let lane = &mut self.lanes[index];
            lane.transitions += 1;
            // The user vouches for a variable that they added, but memory is still finite.
            let guessed = matches!(kind, StateKind::Assigned | StateKind::Response);
            let allowed = if guessed {
                MOST_SUCCESSORS * lane.values
            } else {
                MOST_SUCCESSORS * MOST_ANNOTATED_VALUES
            };
            if self.demotes && lane.transitions > allowed {
                self.demote(index, Demotion::Disorder);
            }
        }
        self.transitions.entry((from, to)).or_default()
    }

    pub fn demote(&mut self, lane: usize, why: Demotion) {
        self.stale |= self.lanes[lane].demotion.is_none();
        self.lanes[lane].demotion.get_or_insert(why);
    }
}
