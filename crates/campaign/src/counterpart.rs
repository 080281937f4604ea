//! A difference's `against.json`: the program that answers otherwise.

use std::path::Path;

use serde::{Deserialize, Serialize};
use statewalk_model::Target;

use crate::{Error, stored};

/// Another build or another implementation, whose answers the target's are compared with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counterpart {
    /// Its program and arguments. It gets all else from the target.
    pub command: Vec<String>,
    /// Regular expressions for the text that may differ.
    pub masks: Vec<String>,
    /// Whether a difference is a finding, and not a lead.
    #[serde(skip)]
    pub is_strict: bool,
}

impl Counterpart {
    /// The kind of a difference's cause.
    pub const KIND: &str = "difference";
    /// The name of the file in a difference's folder.
    pub const FILE: &str = "against.json";

    /// It, in the world of `target`.
    pub fn beside(&self, target: &Target) -> Target {
        Target { command: self.command.iter().map(Into::into).collect(), ..target.clone() }
    }

    /// The one that was saved beside the conversation `file`.
    pub fn of(file: &Path) -> Result<Option<Self>, Error> {
        stored::read(&file.with_file_name(Self::FILE))
    }

    /// The name and the content of its file.
    pub fn attachment(&self) -> (String, String) {
        (Self::FILE.into(), stored::pretty(self))
    }
}
