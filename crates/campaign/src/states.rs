//! The states that a campaign has reached, as they are saved.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stored::FORMAT;

/// A variable that was taken out of the tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Demoted {
    /// Its name.
    pub name: String,
    /// Why.
    pub reason: String,
}

/// One variable's state machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateMachine {
    /// The variable's name.
    pub name: String,
    /// Why it was demoted, if it was.
    pub demoted: Option<String>,
    /// What to call each value that it took.
    pub values: BTreeMap<i64, String>,
    /// The value before, if there was one since start-up; the value after; and how often.
    pub transitions: Vec<(Option<i64>, i64, u64)>,
}

/// The named values that a watched variable has never been assigned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unreached {
    /// The variable's name.
    pub name: String,
    /// The values, with their names.
    pub values: BTreeMap<i64, String>,
}

/// A node's number, its parent's, its variable's index, its value and its hits. The root is 0.
pub type TreeNode = (u32, u32, u32, i64, u64);

/// Every variable that has changed, and the part of the tree that the corpus reaches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateRecord {
    format: u32,
    /// The variables.
    pub variables: Vec<StateMachine>,
    /// The nodes, each after its parent.
    pub nodes: Vec<TreeNode>,
    /// What is still to be reached. The first release did not record that.
    #[serde(default)]
    pub unreached: Option<Vec<Unreached>>,
}

impl StateRecord {
    /// A record in this release's format.
    pub fn new(variables: Vec<StateMachine>, nodes: Vec<TreeNode>) -> Self {
        Self { format: FORMAT, variables, nodes, unreached: None }
    }
}
