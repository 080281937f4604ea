//! State variables: what the compiler wrapper records of them, and which are watched.

pub mod record;
mod selection;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Connection;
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

/// What sort of thing a variable is in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// It holds one of several numbers.
    #[default]
    Value,
    /// It is true or false.
    Flag,
    /// A word of flags. Each of its named bits is a variable, called `word.NAME`.
    Word,
    /// The bit of such a word with this number.
    Bit(u32),
    /// A pointer to a function. Its values stand for the names of functions.
    Handler,
}

/// What runs have shown of the objects in which a variable is assigned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lifetime {
    /// No run has assigned it.
    #[default]
    Unknown,
    /// Each was gone when the target had settled.
    Fleeting,
    /// Some outlasted a step.
    Lasting,
}

/// Where a variable is in a process's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    /// Its first byte.
    pub address: u64,
    /// Its first bit in that byte.
    pub shift: u8,
    /// Its bits, from 1 to 64.
    pub width: u8,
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
    /// What it is.
    pub shape: Shape,
    /// Whether its assignments tell its [`Place`], so that experiments can be made with it.
    pub has_place: bool,
    /// How long its objects live.
    pub lifetime: Lifetime,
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
            shape: Shape::Value,
            has_place: false,
            lifetime: Lifetime::Unknown,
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
    /// The connection whose object holds the variable: the one that first changed it.
    pub owner: Connection,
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
