//! What each finding means to a job in CI.

use statewalk_campaign::{FindingFiles, Overview};
use statewalk_symbols::Cause;

/// Whether the user has asked to pass a failure over.
pub type IsIgnored<'a> = &'a dyn Fn(&Cause) -> bool;

/// The most urgent is the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// It fails the job.
    New,
    Fixed,
    /// It has ceased to fail, but is not proved to be fixed.
    Diverged,
    Known,
    Lead,
    Ignored,
}

impl Class {
    pub fn of(FindingFiles { summary, .. }: &FindingFiles, is_ignored: IsIgnored) -> Self {
        match summary {
            it if it.is_fixed() => Self::Fixed,
            it if it.causes().all(is_ignored) => Self::Ignored,
            it if it.counts() => Self::New,
            it if !it.is_open() => Self::Diverged,
            it if it.cause.is_lead => Self::Lead,
            _ => Self::Known,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::New => "New findings",
            Self::Fixed => "Fixed",
            Self::Diverged => "Not failing, but not proved fixed",
            Self::Known => "Already in the baseline",
            Self::Lead => "Leads",
            Self::Ignored => "Ignored",
        }
    }
}

/// The findings and the leads, the most urgent first.
pub fn classified<'a>(
    campaign: &'a Overview,
    is_ignored: IsIgnored,
) -> Vec<(Class, &'a FindingFiles)> {
    let all = campaign.findings.iter().chain(&campaign.leads);
    let mut all: Vec<_> = all.map(|it| (Class::of(it, is_ignored), it)).collect();
    all.sort_by_key(|it| it.0);
    all
}

/// A finding's transcript, cut before its first step: what start-up has printed, and the rest.
pub fn split_transcript(text: &str) -> (&str, &str) {
    let is_step = |&at: &usize| text[at..].starts_with("> ");
    let mut starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    text.split_at(starts.find(is_step).unwrap_or(0))
}
