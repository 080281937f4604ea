//! Names the cause of a failure, and confirms it from a fresh start.

use std::rc::Rc;

use anyhow::Result;
use statewalk_conversation::Step;
use statewalk_model::{Effort, Failure, Outcome, Run, RunOptions};
use statewalk_symbols::{Cause, Evidence};

use super::minimize::needs_allocations;
use crate::session::Session;
use crate::session::surroundings::UsedFiles;

/// What a conversation does from a fresh start.
pub struct Examined {
    pub run: Run,
    pub failure: Option<Shown>,
    /// The files that the target read, in its start-up too.
    pub files: UsedFiles,
}

/// How a run failed.
pub struct Shown {
    pub cause: Rc<Cause>,
    pub report: String,
    pub evidence: Evidence,
    /// Whether the sanitizer had its costlier checks on.
    pub is_detailed: bool,
}

impl Session {
    /// The cause of the failure in which the last run ended.
    pub fn cause(&mut self, evidence: &Evidence) -> Rc<Cause> {
        if !matches!(evidence.failure, Failure::Hang | Failure::Violation { .. }) {
            return self.triage().cause(evidence, &[]);
        }
        self.triage().recall(evidence).unwrap_or_else(|| {
            let moments = self.runner.moments();
            self.triage().cause(evidence, &moments)
        })
    }

    /// Plays `steps` from a fresh start, with the patience that tells a hang from a slow step.
    pub fn examine(&mut self, steps: &[Step], expected: Option<&Cause>) -> Result<Examined> {
        let detailed = self.attempt(steps, true)?;
        let as_expected = |it: &Shown| expected.is_none_or(|expected| expected.may_be(&it.cause));
        let is_slow = detailed.run.outcome == Outcome::Cut
            || detailed.run.steps.iter().any(|step| step.fuel > self.target.limits.fuel);
        let is_settled = match &detailed.failure {
            Some(failure) => as_expected(failure),
            // It has outlasted a suspected hang, and a second play would take as long.
            None => is_slow && expected.is_none_or(|expected| expected.kind == "hang"),
        };
        if is_settled {
            return Ok(detailed);
        }
        // Recording allocations moves addresses, which can hide an error or change its kind.
        let plain = self.attempt(steps, false)?;
        // Only the detailed play has the stack of a leak, without which an old one passes for a new one.
        // So the plain play's leak counts only if the detailed play does not fail at all.
        let is_named = |it: &Shown| as_expected(it) && !needs_allocations(&it.cause.kind);
        let is_better = detailed.failure.is_none() || plain.failure.as_ref().is_some_and(is_named);
        let mut examined = if is_better { plain } else { detailed };
        // A lead in the place of a finding does not keep that from being fixed.
        examined.failure.take_if(|it| it.cause.is_lead && expected.is_some_and(|it| !it.is_lead));
        Ok(examined)
    }

    fn attempt(&mut self, steps: &[Step], is_detailed: bool) -> Result<Examined> {
        let options = RunOptions { effort: Effort::Patient, output: true, ..RunOptions::default() };
        let (run, files) = self
            .watching_files(Vec::new(), |it| it.run_fresh(steps, options, is_detailed).cloned());
        let run = run?;
        let failure = self.evidence().map(|evidence| {
            let cause = self.cause(&evidence);
            let report = self.triage().report(&evidence, &cause);
            let report = super::settings::leading(&report, steps, &self.target);
            Shown { cause, report, evidence, is_detailed }
        });
        Ok(Examined { run, failure, files })
    }
}
