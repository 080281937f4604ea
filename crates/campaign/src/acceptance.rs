//! `acceptance.json`: which kinds of message the target accepts in which state.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, stored};

/// The whole table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acceptance {
    /// The first word or byte of each kind of message.
    pub kinds: Vec<String>,
    /// The states, in the order of the seeds. Of several that accept the same, only the first is here.
    pub rows: Vec<AcceptanceRow>,
}

/// What one state accepts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AcceptanceRow {
    /// The messages that lead to it.
    pub state: String,
    /// One for each kind.
    pub cells: Vec<Accepted>,
}

/// What has come of one kind of message in one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Accepted {
    /// It was refused.
    No,
    /// It was accepted.
    Yes,
    /// It was accepted before any seed sends it, in a state that refuses many others.
    Early,
}

impl Acceptance {
    /// The name of the file in a campaign's folder.
    pub const FILE: &str = "acceptance.json";

    /// Writes it to a campaign's `folder`.
    pub fn record(&self, folder: &Path) -> Result<(), Error> {
        stored::write_unlocked(folder, Self::FILE, self)
    }
}
