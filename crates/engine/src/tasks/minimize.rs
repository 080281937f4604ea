//! Minimizes one conversation, keeping its cause, or else its edges and states.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use statewalk_campaign::Finding;
use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Outcome, Run, RunOptions};
use statewalk_symbols::Cause;

use super::cover::features;
use super::{Kind, Task};
use crate::findings::minimize::Budget;
use crate::findings::shrink::{Trial, shrink};
use crate::outbox::hidden;
use crate::session::{Session, diagnosis};

/// Makes one conversation smaller.
#[derive(Serialize, Deserialize)]
pub struct Minimize {
    /// The conversation.
    pub steps: Conversation,
    /// How it failed when it was saved.
    pub expected: Option<Cause>,
    /// The budget. A slow run counts as several.
    pub runs: u64,
}

impl Task for Minimize {
    const KIND: Kind = Kind::Minimize;
    type Event = ();
    type Output = Minimized;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        [&mut self.steps].into_iter()
    }
}

/// The smallest form that was found.
#[derive(Serialize, Deserialize)]
pub struct Minimized {
    /// Its steps.
    pub steps: Conversation,
    /// If it fails, all that the folder of its finding is to hold.
    pub finding: Option<Box<Finding>>,
    /// Whether the runs were used up.
    pub is_budget_spent: bool,
}

pub(crate) fn perform(session: &mut Session, task: Minimize) -> Result<Minimized> {
    let (steps, expected) = (&task.steps.steps, task.expected.as_ref());
    let mut budget = Budget::of(task.runs);
    let advice = "name the build that it was found in with `-- TARGET`";
    let (steps, finding) = match (session.confirm(steps, expected)?, expected) {
        (None, Some(expected)) => bail!("it did not reproduce: {expected}\n{advice}"),
        (Some(found), Some(expected)) if !expected.may_be(&found.cause) => {
            bail!("it was saved as {expected}, and now fails as {}\n{advice}", found.cause)
        }
        (Some(found), _) => {
            let mut smallest = session.minimize(&found, &mut budget)?.unwrap_or(found);
            if let Some(expected) = expected {
                smallest.cause = smallest.cause.succeeding(expected);
            }
            let mut finding = session.complete(&smallest)?;
            finding
                .attachments
                .extend((!smallest.is_ruinous()).then(|| session.explain(&smallest)));
            (finding.edits.as_ref().unwrap_or(&finding.conversation).clone(), Some(finding))
        }
        (None, None) => {
            (hidden(&Conversation { steps: minimize_reach(session, steps, &mut budget)? }), None)
        }
    };
    Ok(Minimized { steps, finding, is_budget_spent: budget.is_spent() })
}

/// The smallest form found of `steps`, which do not fail, that reaches all that they do.
fn minimize_reach(session: &mut Session, steps: &[Step], budget: &mut Budget) -> Result<Vec<Step>> {
    diagnosis::require_coverage(session)?;
    let start = session.runner.snapshot(&[]).context("the target has no first snapshot")?;
    let wanted = features(session.run_fresh(steps, RunOptions::default(), false)?);
    let serves =
        |run: &Run| !matches!(run.outcome, Outcome::Failed(_)) && wanted.is_subset(&features(run));
    let mut forms = shrink(steps, |candidate, _| {
        if budget.is_spent() {
            return Trial::OutOfBudget;
        }
        session.board.set_running(candidate);
        let run = session.runner.run(&start, candidate, RunOptions::default());
        budget.charge(run);
        if serves(run) { Trial::Serves(run.steps.len()) } else { Trial::Fails }
    });
    while let Some(form) = forms.pop() {
        if serves(session.run_fresh(&form, RunOptions::default(), false)?) {
            return Ok(form);
        }
    }
    Ok(steps.into())
}
