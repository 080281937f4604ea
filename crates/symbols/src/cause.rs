//! What went wrong and where, and when two failures are the same bug.

use std::fmt;

use serde::{Deserialize, Serialize};
use statewalk_model::text::printable_line;

use crate::kind::{OF_FREED_BLOCKS, USE_AFTER_FREE};

/// The most of a kind or a function's name that goes into an id.
const ID_PART_LENGTH: usize = 40;

/// What went wrong, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// The sanitizer's name for the error, or `segv`, `abort`, `hang`, `out-of-memory` and so on.
    pub kind: String,
    /// The function of the target that is to blame, or `unknown`.
    pub function: String,
    /// Its file and line, if the target has debug information.
    pub location: Option<String>,
    /// Whether it is only worth a look, and not proved to be a bug.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_lead: bool,
    /// Names the bug. Two failures are one finding if their keys are equal.
    pub key: String,
    /// Names the whole stack, and so tells the failures of one finding apart.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stack: String,
    /// Where the block was freed, for a use of freed memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub freed: Option<Place>,
    /// The helpers that were passed over for `function`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub helpers: Vec<String>,
    /// The keys that this failure gets where less is known: with no source, with no stack of the
    /// free, and in a record that goes by line numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// The keys that its finding had in earlier builds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_keys: Vec<String>,
}

/// A function of the target, with a file and a line if it has debug information.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The function.
    pub function: String,
    /// The file and the line.
    pub location: Option<String>,
}

impl Cause {
    /// The name that a finding with this cause gets, whichever of its failures comes first.
    pub fn id(&self) -> String {
        let (kind, function) = match &self.freed {
            Some(free) => (USE_AFTER_FREE, &free.function),
            None => (&*self.kind, &self.function),
        };
        format!("{}-{}{}", id_part(kind), id_part(function), id_ending(&self.key))
    }

    /// Whether `other` belongs to the same finding.
    pub fn is_same_bug(&self, other: &Self) -> bool {
        self.keys().any(|key| *key == other.key) || other.keys().any(|key| *key == self.key)
    }

    /// Whether `other` is the same bug, reached by the same calls in the same build.
    pub fn is_same_failure(&self, other: &Self) -> bool {
        let lacks_stack = self.stack.is_empty() || other.stack.is_empty();
        self.is_same_bug(other) && (lacks_stack || self.stack == other.stack)
    }

    /// Whether `now`, which the same steps give in another build, may be this bug: it is, or it
    /// has the same kind and function, as after an edit of the very statement that fails.
    pub fn may_be(&self, now: &Self) -> bool {
        let free = |cause: &Self| cause.freed.as_ref().map(|free| free.function.clone());
        let shares_function = self.function == now.function
            || now.helpers.contains(&self.function)
            || self.helpers.contains(&now.function);
        self.is_same_bug(now)
            || (&self.kind, self.is_lead) == (&now.kind, now.is_lead) && shares_function
            || free(self).is_some() && free(self) == free(now)
    }

    /// Whether its key needs the stack of a free, which only a detailed start records.
    pub fn lacks_free(&self) -> bool {
        self.freed.is_none() && OF_FREED_BLOCKS.contains(&&*self.kind)
    }

    /// It, as what the failure with the cause `earlier` has become. Ids of that go on naming it.
    pub fn succeeding(mut self, earlier: &Self) -> Self {
        let inherited = earlier.former_keys.iter().chain([&earlier.key]);
        self.former_keys = inherited.filter(|key| **key != self.key).cloned().collect();
        self
    }

    /// Puts `prefix` before each of its keys.
    pub(crate) fn set_apart(&mut self, prefix: &str) {
        self.aliases.iter_mut().chain([&mut self.key]).for_each(|key| key.insert_str(0, prefix));
    }

    /// Whether `name` is an id that it has or had.
    pub fn has_id(&self, name: &str) -> bool {
        // A folder whose name was taken has underscores after the id.
        self.keys().any(|key| name.trim_end_matches('_').ends_with(&id_ending(key)))
    }

    /// Whether `name` is its id, its kind or one of its functions, with or without the parameters.
    pub fn is_called(&self, name: &str) -> bool {
        let freeing = self.freed.iter().map(|free| &free.function);
        let functions = [&self.function].into_iter().chain(freeing).chain(&self.helpers);
        let mut parameters = functions.filter_map(|function| function.strip_prefix(name));
        parameters.any(|rest| rest.is_empty() || rest.starts_with('('))
            || name == self.kind
            || self.has_id(name)
    }

    fn keys(&self) -> impl Iterator<Item = &String> {
        [&self.key].into_iter().chain(&self.aliases).chain(&self.former_keys)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = |location: &Option<String>| location.as_ref().map(|it| format!(" at {it}"));
        let mut text = format!("{} in {}", self.kind, self.function);
        text.extend(at(&self.location));
        if let Some(free) = &self.freed {
            text += &format!(", freed in {}", free.function);
            text.extend(at(&free.location));
        }
        out.write_str(&printable_line(&text))
    }
}

/// Text that needs no quoting in a path or a shell.
fn id_part(text: &str) -> String {
    let name = text.split('(').find(|part| !part.is_empty()).unwrap_or_default();
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().map(safe).take(ID_PART_LENGTH).collect()
}

/// FNV-1a. The hashers of the standard library may change between releases, and ids must not.
fn id_ending(key: &str) -> String {
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("-{:08x}", key.bytes().fold(0x811c_9dc5, step))
}
