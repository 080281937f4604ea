//! A finding's `native.json`: what came of playing it on the real kernel.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, stored};

/// How the detail of a play that was cut short starts, in a record from before the key `played`.
const OLD_REASONS: [&str; 5] = [
    "the time ran out",
    "the conversation waits for",
    "the target did not listen",
    "the target did not dial",
    "the target did not ask for more input",
];

/// Whether a finding showed itself on the real kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NativeResult {
    /// Whether it did. That it did not means something only if it [was played](Self::is_played).
    pub reproduced: bool,
    #[serde(default)]
    played: Option<bool>,
    /// What happened.
    #[serde(default)]
    pub detail: String,
}

impl NativeResult {
    /// The name of its file in a finding's folder.
    pub const FILE: &str = "native.json";

    /// The conversation was played until the target failed, or to its end.
    pub fn played(reproduced: bool, detail: String) -> Self {
        Self { reproduced, played: Some(true), detail }
    }

    /// The conversation could not be played as it is written, for this reason.
    pub fn not_played(reason: String) -> Self {
        Self { reproduced: false, played: Some(false), detail: reason }
    }

    /// Whether the replay came far enough to say anything about the finding.
    pub fn is_played(&self) -> bool {
        let was_cut_short = || OLD_REASONS.iter().any(|reason| self.detail.starts_with(reason));
        self.reproduced || self.played.unwrap_or_else(|| !was_cut_short())
    }

    /// Writes it to a finding's `folder`. One that was not played never replaces one that was.
    pub fn record(&self, folder: &Path) -> Result<(), Error> {
        let file = folder.join(Self::FILE);
        let earlier = stored::read::<Self>(&file).ok().flatten();
        if !self.is_played() && earlier.is_some_and(|earlier| earlier.is_played()) {
            return Ok(());
        }
        stored::write_unlocked(folder, Self::FILE, self)
    }
}
