//! Names the cause of a failure, and confirms it from a fresh start.

use std::rc::Rc;

use anyhow::Result;
use statewalk_campaign::{Cause, Evidence};
use statewalk_conversation::Step;
use statewalk_runner::{Effort, Failure, Outcome, Run, RunOptions};

use super::Session;

/// What a conversation does from a fresh start.
pub struct Verdict {
    pub run: Run,
    /// Its cause and report, if it failed.
    pub failure: Option<(Rc<Cause>, String)>,
}

impl Session {
    /// The cause of the failure in which the last run ended.
    pub fn cause(&mut self, evidence: &Evidence) -> Rc<Cause> {
        if evidence.failure != Failure::Hang {
            return self.triage.cause(evidence, &[]);
        }
        self.triage.recall(evidence).unwrap_or_else(|| {
            let moments = self.runner.moments();
            self.triage.cause(evidence, &moments)
        })
    }

    /// Plays `steps` from a fresh start, with the patience that tells a hang from a slow step.
    pub fn examine(&mut self, steps: &[Step], expected: Option<&Cause>) -> Result<Verdict> {
        let detailed = self.attempt(steps, true)?;
        let as_expected = |cause: &Cause| expected.is_none_or(|expected| expected.key == cause.key);
        let is_slow = detailed.run.outcome == Outcome::Cut
            || detailed.run.steps.iter().any(|step| step.fuel > self.target.limits.fuel);
        let is_settled = match &detailed.failure {
            Some((cause, _)) => as_expected(cause),
            // It has outlasted a suspected hang, and a second play would take as long.
            None => is_slow && expected.is_none_or(|expected| expected.kind == "hang"),
        };
        if is_settled {
            return Ok(detailed);
        }
        // Recording allocations moves addresses, which can hide an error or change its kind.
        let plain = self.attempt(steps, false)?;
        Ok(if plain.failure.is_none() && detailed.failure.is_some() { detailed } else { plain })
    }

    fn attempt(&mut self, steps: &[Step], detailed: bool) -> Result<Verdict> {
        let options = RunOptions { effort: Effort::Patient, output: true, ..RunOptions::default() };
        let run = self.run_fresh(steps, options, detailed)?.clone();
        let failure = Evidence::gather(&mut self.runner).map(|evidence| {
            let cause = self.cause(&evidence);
            let report = self.triage.report(&evidence, &cause);
            (cause, report)
        });
        Ok(Verdict { run, failure })
    }
}
