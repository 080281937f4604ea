//! A failure that reproduced.

use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;

use crate::Cause;

/// The most of a kind or a function's name that goes into an id.
const ID_PART_LENGTH: usize = 40;

/// Everything that is saved about one cause.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What went wrong, and where.
    pub cause: Cause,
    /// The steps that show it from a fresh start, with no peer.
    pub conversation: Conversation,
    /// The same as edits of live flights, if it was found so.
    pub edits: Option<Conversation>,
    /// The symbolized report.
    pub report: String,
}

/// A finding as it is listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FindingSummary {
    /// The name of its folder in `findings/`.
    pub id: String,
    /// What went wrong, and where.
    #[serde(flatten)]
    pub cause: Cause,
}

impl FindingSummary {
    /// The id depends on the cause alone, so two campaigns give one bug one name.
    pub(crate) fn of(cause: &Cause) -> Self {
        Self { id: cause.id(), cause: cause.clone() }
    }
}

impl Cause {
    /// The name that a finding with this cause gets.
    pub fn id(&self) -> String {
        format!("{}-{}-{:08x}", id_part(&self.kind), id_part(&self.function), fnv1a(&self.key))
    }

    /// Whether `name` is its id, its kind or its function, with or without the parameters.
    pub fn is_called(&self, name: &str) -> bool {
        let parameters = self.function.strip_prefix(name);
        parameters.is_some_and(|rest| rest.is_empty() || rest.starts_with('('))
            || name == self.kind
            || name == self.id()
    }
}

/// Text that needs no quoting in a path or a shell.
fn id_part(text: &str) -> String {
    let name = text.split('(').find(|part| !part.is_empty()).unwrap_or_default();
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().map(safe).take(ID_PART_LENGTH).collect()
}

/// The hashers of the standard library may change between releases, and ids must not.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
