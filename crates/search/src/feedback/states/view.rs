//! What a [`StateSpace`] can tell its user.

use super::tree::{PairId, ROOT};
use super::{Demotion, StateSpace};

/// The size of what has been seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StateCounts {
    /// The nodes of the tree.
    pub nodes: usize,
    /// Its paths from the root to a leaf.
    pub sequences: usize,
    /// The distinct values, of all variables together.
    pub values: usize,
    /// The distinct changes of a variable from one value, or from none, to another.
    pub transitions: usize,
    /// The entries of the corpus that are kept only for state.
    pub entries: usize,
    /// The variables that have been demoted.
    pub demoted: usize,
}

/// One transition of a variable's state machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transition {
    /// The variable's index in the runner's list.
    pub variable: u32,
    /// The value before, unless this was its first change since start-up.
    pub from: Option<i64>,
    /// The value after.
    pub to: i64,
    /// How often runs made it.
    pub count: u64,
}

/// A node of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateNode {
    /// Its number. The root is 0, and a node's is above its parent's.
    pub id: u32,
    /// Its parent's number.
    pub parent: u32,
    /// The variable's index in the runner's list.
    pub variable: u32,
    /// The value.
    pub value: i64,
    /// The runs that passed through.
    pub hits: u64,
}

impl StateSpace {
    /// The totals. This is cheap enough to ask after every run.
    pub fn counts(&self) -> StateCounts {
        StateCounts {
            nodes: self.tree.len(),
            sequences: self.tree.sequences(),
            values: self.variables.pairs.len(),
            transitions: self.variables.transitions.len(),
            entries: self.quota.entries,
            demoted: self.demoted,
        }
    }

    /// The demoted variables, each by its index in the runner's list.
    pub fn demotions(&self) -> impl Iterator<Item = (u32, Demotion)> {
        let proved = self.variables.tracked.iter().filter(|slot| !slot.is_on_trial);
        proved.filter_map(|slot| Some((slot.variable, slot.demotion?)))
    }

    /// Whether the variable with this index in the runner's list has changed, and is in the trees.
    pub fn is_followed(&self, variable: u32) -> bool {
        self.variables
            .slot_of
            .get(&variable)
            .is_some_and(|&it| self.variables.tracked[it].is_followed())
    }

    /// Whether it has changed, but has yet to be shown to be state.
    pub fn is_on_trial(&self, variable: u32) -> bool {
        self.variables
            .slot_of
            .get(&variable)
            .is_some_and(|&it| self.variables.tracked[it].is_on_trial)
    }

    /// Every transition, in order of variable and values.
    pub fn transitions(&self) -> Vec<Transition> {
        let all = self.variables.transitions.iter().map(|(&(from, to), stats)| {
            let ((variable, to), from) = (self.describe(to), from.map(|it| self.describe(it).1));
            Transition { variable, from, to, count: stats.count }
        });
        let mut transitions: Vec<_> = all.collect();
        transitions.sort_unstable();
        transitions
    }

    /// The part of the tree that the corpus reaches.
    pub fn kept_nodes(&self) -> impl Iterator<Item = StateNode> {
        (ROOT..).zip(self.tree.nodes()).filter(|(_, node)| node.kept).map(|(id, node)| {
            let (variable, value) = self.describe(node.pair);
            StateNode { id, parent: node.parent, variable, value, hits: node.hits }
        })
    }

    fn describe(&self, pair: PairId) -> (u32, i64) {
        let pair = &self.variables.pairs[pair as usize];
        (self.variables.tracked[pair.slot].variable, pair.value)
    }
}
