//! The variables that a target has been shown to need, as they are recorded.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};
use statewalk_model::Target;
use statewalk_model::text::printable_line;
use statewalk_symbols::fingerprint;

use super::{OsText, RecordedTarget, is_same_word};
use crate::Secrets;
use crate::secrets::{FILLER, may_store};

/// Linux passes a program no longer environment string than this.
const LONGEST_VALUE: usize = 128 << 10;
/// Enough to notice another value, and too few to recover one.
const CHECK_BYTES: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Value {
    Plain(OsText),
    /// Any value serves.
    Filler {
        filler_bytes: usize,
    },
    /// A secret, which whoever replays has to set.
    Withheld {
        withheld_bytes: usize,
        /// None in a record that lists variables whether they are needed or not.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        check: Option<String>,
    },
}

/// What stands in for a value of `length` bytes.
pub fn filler(length: usize) -> OsString {
    OsString::from_vec(vec![FILLER; length.min(LONGEST_VALUE)])
}

fn check_of(name: &OsStr, value: &OsStr) -> String {
    fingerprint([name.as_bytes(), value.as_bytes()], CHECK_BYTES)
}

impl RecordedTarget {
    /// Records that the target needs the variable `name` to have `value`, which may be [`filler`].
    pub fn require_variable(&mut self, name: &OsStr, value: &OsStr) {
        let recorded = if !value.is_empty() && value == filler(value.len()) {
            Value::Filler { filler_bytes: value.len() }
        } else if may_store(name, value, self.directory.restore().as_ref()) {
            Value::Plain(OsText::new(value))
        } else {
            Value::Withheld { withheld_bytes: value.len(), check: Some(check_of(name, value)) }
        };
        self.environment.push((OsText::new(name), recorded));
    }

    /// The recorded variables. A secret comes from `given`, or else is filler of the same length.
    pub(super) fn environment(&self, given: &[(OsString, OsString)]) -> Vec<(OsString, OsString)> {
        let variable = |(name, value): &(OsText, Value)| {
            let name = name.restore();
            let value = match *value {
                Value::Plain(ref text) => text.restore(),
                Value::Filler { filler_bytes } => filler(filler_bytes),
                Value::Withheld { withheld_bytes, .. } => {
                    find(given, &name).map_or_else(|| filler(withheld_bytes), Into::into)
                }
            };
            (name, value)
        };
        self.environment.iter().map(variable).collect()
    }

    /// The same for a target that is `given` its variables, and may lie in another folder.
    pub fn environment_like(&self, given: &[(OsString, OsString)]) -> Vec<(OsString, OsString)> {
        let moved = |(name, value): (OsString, OsString)| {
            let now = find(given, &name).filter(|now| is_same_word(&value, now));
            (name, now.map_or(value, Into::into))
        };
        self.environment(given).into_iter().map(moved).collect()
    }

    /// The names of the secrets that [`Self::restore`] takes from this process's environment.
    pub fn withheld_names(&self) -> impl Iterator<Item = OsString> {
        let withheld = self.environment.iter().filter(|it| matches!(it.1, Value::Withheld { .. }));
        withheld.map(|(name, _)| name.restore())
    }

    /// What `now` lacks of the recorded variables. Unless they `are_needed`, only a secret
    /// counts that its program names.
    pub fn unmet_variable(&self, now: &Target, are_needed: bool) -> Option<String> {
        self.environment.iter().find_map(|(name, value)| {
            let name = name.restore();
            let shown = printable_line(name.as_bytes());
            let given = find(&now.environment, &name);
            match value {
                Value::Withheld { withheld_bytes, check } => {
                    let given = given.filter(|value| **value != filler(*withheld_bytes));
                    let is_met = match check {
                        Some(check) => given.is_some_and(|value| check_of(&name, value) == *check),
                        None => given.is_some() || !Secrets::of(now).is_in_program(name.as_bytes()),
                    };
                    (!is_met).then(|| {
                        format!("it needs the value that {shown} had, which looks secret and is not stored")
                    })
                }
                _ if !are_needed => None,
                _ if given.is_none() => Some(format!("it needs the variable {shown}, which is not set")),
                Value::Plain(then) if !is_same_word(&then.restore(), given?) => {
                    let then = printable_line(then.restore().as_bytes());
                    Some(format!("it needs {shown}={then}, and that has another value now"))
                }
                Value::Plain(_) | Value::Filler { .. } => None,
            }
        })
    }
}

fn find<'a>(environment: &'a [(OsString, OsString)], name: &OsStr) -> Option<&'a OsStr> {
    environment.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
}
