//! A failure that reproduced.

use std::fmt;

use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;

use crate::{Cause, printable_line};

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
    /// What it did when the campaign was last continued.
    #[serde(flatten)]
    pub recheck: Option<Recheck>,
}

/// What a finding did when it was played again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recheck {
    /// In a word.
    pub verdict: Verdict,
    /// What there is to add, if anything.
    #[serde(default)]
    pub detail: String,
}

/// Whether a finding is still there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Its last step still fails.
    Failing,
    /// The target answers as it did up to the last step, and survives that.
    Fixed,
    /// The target does something else before the last step, so nothing is proved.
    Diverged,
}

impl Verdict {
    /// What to call it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Failing => "still failing",
            Self::Fixed => "fixed",
            Self::Diverged => "diverged",
        }
    }

    /// It, with more to say.
    pub fn because(self, detail: impl Into<String>) -> Recheck {
        Recheck { verdict: self, detail: detail.into() }
    }
}

impl fmt::Display for Recheck {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.verdict.label())?;
        match self.detail.as_str() {
            "" => Ok(()),
            detail => write!(out, " ({})", printable_line(detail.as_bytes())),
        }
    }
}

impl FindingSummary {
    /// Whether it failed when it was last played.
    pub fn is_open(&self) -> bool {
        self.recheck.as_ref().is_none_or(|recheck| recheck.verdict == Verdict::Failing)
    }

    /// The id depends on the cause alone, so two campaigns give one bug one name.
    pub(crate) fn of(cause: &Cause) -> Self {
        Self { id: cause.id(), cause: cause.clone(), recheck: None }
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
