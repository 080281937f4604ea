//! State variables: what the compiler wrapper records of them, and which are watched.

pub mod record;
mod selection;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use selection::Selection;

/// Where a variable comes from, and so what its values mean to the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A field or global that the wrapper found being assigned.
    Assigned,
    /// A state that the target reports by hand, or a field or global that the user has added.
    Reported,
    /// The codes in the target's replies.
    Response,
    /// `IJON_SET`: each value is a feature.
    Set,
    /// `IJON_INC`: each value is a feature, with how often a step has it.
    Count,
    /// `IJON_MAX` and `IJON_STRDIST`: larger is better.
    Maximum,
    /// `IJON_MIN`, `IJON_DIST` and `IJON_CMP`: smaller is better.
    Minimum,
    /// `IJON_STATE` and `ijon_xor_state`: flips bits of the context in which edges count.
    Toggle,
    /// `ijon_push_state`: shifts a byte into that context.
    Push,
}

/// A place that assigns a variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    /// The source file.
    pub file: String,
    /// The line in it.
    pub line: u32,
    /// The function.
    pub function: String,
}

/// Something that may hold a protocol's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// `Struct.field`, a global's name, or `file:name` for a static one.
    pub name: String,
    /// Where it comes from.
    pub kind: Kind,
    /// The enum that it holds, if it holds one, by its tag and by its typedef.
    pub type_names: Vec<String>,
    /// The values that have names.
    pub values: BTreeMap<i64, String>,
    /// Where it is assigned.
    pub sites: Vec<Site>,
    /// Whether its changes are logged.
    pub watched: bool,
    /// Why it is, or is not.
    pub reason: Cow<'static, str>,
}

impl Variable {
    /// A variable of which nothing else is known yet.
    pub fn new(name: String, kind: Kind, watched: bool, reason: &'static str) -> Self {
        Self {
            name,
            kind,
            type_names: Vec::new(),
            values: BTreeMap::new(),
            sites: Vec::new(),
            watched,
            reason: reason.into(),
        }
    }

    /// The name of `value`, or else the number.
    pub fn value_name(&self, value: i64) -> String {
        self.values.get(&value).cloned().unwrap_or_else(|| value.to_string())
    }
}

/// One assignment that the target made, or one value that it reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Change {
    /// The variable's index in the runner's list.
    pub variable: u32,
    /// The variable's kind.
    pub kind: Kind,
    /// Whether the value has a name.
    pub named: bool,
    /// The value.
    pub value: i64,
}

/// What an instrumented assignment passes to the shim for the variable called `name`. It is
/// FNV-1a, and is part of the interface with built programs.
pub fn key(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
