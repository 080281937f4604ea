//! Turns a confirmed failure into all that its folder holds.

use anyhow::Result;
use statewalk_campaign::{Cause, printable};
use statewalk_conversation::{Conversation, Step};
use statewalk_runner::{Failure, Outcome, Run, RunOptions};

use super::{Session, transcript};
use crate::protocol::{Proof, Steps};

/// A failure that happened again from a fresh start.
pub struct Confirmed {
    pub cause: Cause,
    pub report: String,
    /// The steps up to the one that fails. They need no peer.
    pub steps: Vec<Step>,
    /// The steps as they were given, if they forward live flights.
    pub edits: Option<Vec<Step>>,
    /// What `steps` did.
    pub run: Run,
}

impl Confirmed {
    /// Whether it fills so much memory that each play takes seconds. It then gets only those
    /// that it must have, or one such finding would hold up a worker for a minute.
    pub fn is_ruinous(&self) -> bool {
        const RUINOUS_COST: u64 = 500_000_000;
        matches!(self.run.outcome, Outcome::Failed(Failure::OutOfMemory { .. }))
            && self.run.cost > RUINOUS_COST
    }
}

impl Session {
    /// Plays `given` from a fresh start, and tells how it failed if it did.
    pub fn confirm(
        &mut self,
        given: &[Step],
        expected: Option<&Cause>,
    ) -> Result<Option<Confirmed>> {
        let edits = given.iter().any(Step::is_live).then(|| given.to_vec());
        let mut steps = match edits {
            // What is confirmed is the literal chain, as that is what `replay` plays.
            Some(_) => self.run_fresh(given, RunOptions::default(), false)?.literal(given),
            None => given.to_vec(),
        };
        let verdict = self.examine(&steps, expected)?;
        let Some((cause, report)) = verdict.failure else { return Ok(None) };
        steps.truncate(verdict.run.steps.len());
        Ok(Some(Confirmed { cause: Cause::clone(&cause), report, steps, edits, run: verdict.run }))
    }

    /// Every finding is completed here: once as it was found, and once more when it is minimized.
    pub fn complete(&mut self, found: &Confirmed) -> Result<Proof> {
        let report = match found.is_ruinous() {
            true => found.report.clone(),
            false => self.with_dependences(&found.report, &found.steps, &found.cause),
        };
        let script = self.script(&found.steps, &found.cause)?;
        let attachments = vec![
            ("transcript.txt".into(), self.transcript_of(found)),
            ("replay.py".into(), script),
        ];
        let travelling = |steps: &Vec<Step>| Steps(Conversation { steps: steps.clone() });
        Ok(Proof {
            cause: found.cause.clone(),
            steps: travelling(&found.steps),
            edits: found.edits.as_ref().map(travelling),
            report,
            attachments,
        })
    }

    fn transcript_of(&self, found: &Confirmed) -> String {
        let mut lines = transcript::startup_lines(self.runner.startup());
        lines.extend(transcript::lines(&found.steps, &found.run, self.runner.variables()));
        lines.push(format!("  the target failed: {}\n", found.cause));
        printable(lines.join("\n").as_bytes())
    }
}
