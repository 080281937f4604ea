//! Decides whether a step or a conversation has failed, where no crash or sanitizer says so.
//!
//! A cheap check watches every step. A dear one is an experiment in a [`lab`], which a
//! conversation asks for with its last step.

mod amplification;
mod departure;
mod disclosure;
mod flood;
mod history;
mod holdings;
mod injection;
mod lab;
mod leaks;
pub(crate) mod patience;
mod rules;
mod stuck;
mod traces;

pub use amplification::Reshaping;
pub use lab::Screened;
pub(crate) use rules::Ledger;
use statewalk_linux::{Journal, Topic};
use statewalk_machine::PostMortem;
use statewalk_model::text::escape;
use statewalk_model::{Check, Checks, Failure, Outcome, Step};

use crate::session::{Session, StepResult};

/// A report shows so many bytes of a message or a reply.
const EXCERPT: usize = 96;

/// What the checks keep between runs.
#[derive(Default)]
pub(crate) struct Checker {
    pub chosen: Checks,
    /// Whether the target is a server that outlives its clients.
    pub is_lasting: bool,
    pub reshaping: Option<Reshaping>,
    /// Whether the cheap checks give leads too. A lead would cost the search its run.
    wants_leads: bool,
    /// What an experiment has asked the kernel to note.
    topic: Option<Topic>,
    /// The stacks of the last violation.
    pub blamed: Vec<PostMortem>,
}

impl Checker {
    /// The journal for a new run.
    pub fn journal(&self) -> Option<Journal> {
        self.topic.or((!self.chosen.rules.is_empty()).then_some(Topic::Writes)).map(Journal::of)
    }
}

/// What a check has found.
struct Violation {
    is_lead: bool,
    /// For a person to read.
    evidence: String,
    /// The thread that is to blame. For a loop, that thread at several moments.
    stacks: Vec<PostMortem>,
}

impl Violation {
    fn finding(evidence: String, stack: Option<impl Into<PostMortem>>) -> Self {
        Self { is_lead: false, evidence, stacks: stack.into_iter().map(Into::into).collect() }
    }

    /// It is only a lead if there is a `doubt`, which its evidence then names.
    fn unless(mut self, doubt: Option<&str>) -> Self {
        if let Some(doubt) = doubt {
            self.is_lead = true;
            self.evidence += &format!("\nThis is a lead, as {doubt}.");
        }
        self
    }
}

impl Session {
    /// Does the cheap checks on `step`, which has just been recorded and has ended as `played`.
    pub fn watch_step(&mut self, step: &Step, played: StepResult) -> StepResult {
        // A server that has closed its socket may also seem stuck, for that one cause.
        let is_deaf = self.is_stuck && self.outside.departure.closing.is_some();
        let ended = if is_deaf { Ok(()) } else { played };
        if !matches!(ended, Ok(()) | Err(Outcome::Exited(_))) {
            return played;
        }
        self.run.has_exited = ended.is_err() && !self.world.is_excused;
        let found = match self.find_trace(step, ended.is_err()) {
            Some(found) => Some(found),
            None => self.find_departure(ended)?.map(|it| (Check::Exit, it)),
        };
        match found.or_else(|| self.find_broken_rule(step).map(|it| (Check::Rule, it))) {
            Some((check, found)) if !found.is_lead || self.checker.wants_leads => {
                self.outside.report = found.evidence.into();
                self.checker.blamed = found.stacks;
                Err(Outcome::Failed(Failure::Violation { check, is_lead: found.is_lead }))
            }
            _ => played,
        }
    }

    /// A setting may ask for just what a check objects to.
    fn doubt_of_variant(&self) -> Option<&'static str> {
        let has_variant = self.world.origin.as_ref().is_some_and(|it| it.variant.is_some());
        has_variant.then_some("the settings of its variant may ask for that")
    }
}

/// The start of `bytes`, in quotes.
fn excerpt(bytes: &[u8]) -> String {
    let more = if bytes.len() > EXCERPT { "..." } else { "" };
    format!("\"{}\"{more}", escape(&bytes[..bytes.len().min(EXCERPT)]))
}

fn contains(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(bytes, part.as_ref()).is_some()
}
