//! A failure that reproduced.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_model::text::printable_line;
use statewalk_symbols::Cause;

use crate::{Needs, RecordedTarget, Standing};

/// Everything that is saved about one failure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// What went wrong, and where.
    pub cause: Cause,
    /// The steps that show it from a fresh start, with no peer.
    pub conversation: Conversation,
    /// The same as edits of live flights, if it was found so.
    pub edits: Option<Conversation>,
    /// The symbolized report.
    pub report: String,
    /// More files, each a name and a text.
    pub attachments: Vec<(String, String)>,
    /// The target, with the variables that the failure needs.
    pub target: RecordedTarget,
    /// What else it needs.
    pub needs: Needs,
}

/// A finding as it is listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FindingSummary {
    /// The name of its folder in `findings/` or `leads/`.
    pub id: String,
    /// What went wrong, and where.
    #[serde(flatten)]
    pub cause: Cause,
    /// What it did when the campaign was last continued.
    #[serde(flatten)]
    pub recheck: Option<Recheck>,
    /// The failures of the same bug with other stacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<OtherFailure>,
    /// What the baseline of the latest `statewalk run` has to do with it.
    #[serde(default, rename = "baseline", skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
}

/// A failure that is kept inside a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OtherFailure {
    /// Its folder within the finding's, such as `others/1`.
    pub folder: String,
    /// What went wrong, and where.
    #[serde(flatten)]
    pub cause: Cause,
}

/// What a finding did when it was played again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
pub enum Verdict {
    /// Its last step still fails.
    Failing,
    /// The code has changed, all that the finding needs still holds, and the target serves on.
    Fixed,
    /// It does not fail, but something that it needs is different, so nothing is proved.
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
            detail => write!(out, " ({})", printable_line(detail)),
        }
    }
}

impl FindingSummary {
    /// Its folder, from that of its campaign.
    pub fn folder(&self) -> PathBuf {
        Path::new(crate::folder::home_of(&self.cause)).join(&self.id)
    }

    /// Whether it failed when it was last played.
    pub fn is_open(&self) -> bool {
        self.recheck.as_ref().is_none_or(|recheck| recheck.verdict == Verdict::Failing)
    }

    /// Whether it is proved to be gone.
    pub fn is_fixed(&self) -> bool {
        self.recheck.as_ref().is_some_and(|recheck| recheck.verdict == Verdict::Fixed)
    }

    /// Whether it fails, is no lead, and is not the baseline's. Unless it is ignored, it then sets the exit status.
    pub fn counts(&self) -> bool {
        let is_new = match self.standing {
            Some(Standing::Known) => false,
            // The campaign may have ended before it was played.
            Some(Standing::Fixed) => self.recheck.is_some(),
            Some(Standing::PartlyFixed) | None => true,
        };
        is_new && self.is_open() && !self.cause.is_lead
    }

    /// What the baseline has to do with it, in words, if it fails.
    pub fn history(&self) -> Option<&'static str> {
        self.standing.filter(|_| self.is_open()).map(|standing| match standing {
            Standing::Known => "in the baseline too",
            Standing::Fixed => "gone in the baseline, and back",
            Standing::PartlyFixed => "the fix is incomplete",
        })
    }

    /// A line for each other place in which it fails, and one that counts its failures.
    pub fn other_places(&self) -> Vec<String> {
        let place = |cause: &Cause| Cause { freed: None, ..cause.clone() }.to_string();
        let mut seen = HashSet::from([place(&self.cause)]);
        let places = self.causes().map(place).filter(|place| seen.insert(place.clone()));
        let mut lines: Vec<_> = places.map(|place| format!("also {place}")).collect();
        if !self.others.is_empty() {
            lines
                .push(format!("it holds {} failures with different stacks", self.causes().count()));
        }
        lines
    }

    /// Those of all its failures.
    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        [&self.cause].into_iter().chain(self.others.iter().map(|other| &other.cause))
    }
}
