//! Turns a confirmed failure into all that its folder holds.

use anyhow::Result;
use statewalk_campaign::{Exposure, Finding, Needs, RecordedTarget};
use statewalk_conversation::{Conversation, Step};
use statewalk_model::text::printable;
use statewalk_model::{Failure, Outcome, Run, RunOptions};
use statewalk_symbols::{Cause, Evidence};

use super::examine::{Examined, Shown};
use super::{counts, dependence};
use crate::session::Session;
use crate::session::surroundings::UsedFiles;
use crate::transcript;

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
    pub files: UsedFiles,
    evidence: Evidence,
    is_detailed: bool,
}

impl Confirmed {
    /// None if `steps` did not fail when they were `examined`.
    pub fn of(mut steps: Vec<Step>, edits: Option<Vec<Step>>, examined: Examined) -> Option<Self> {
        let Examined { run, failure, files } = examined;
        let Shown { cause, report, evidence, is_detailed } = failure?;
        steps.truncate(run.steps.len());
        counts::end_with_run(&mut steps, &run);
        Some(Self {
            cause: Cause::clone(&cause),
            report,
            steps,
            edits,
            run,
            files,
            evidence,
            is_detailed,
        })
    }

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
        let steps = match edits {
            // What is confirmed is the literal chain, as that is what `replay` plays.
            Some(_) => self.run_fresh(given, RunOptions::default(), false)?.literal(given),
            None => given.to_vec(),
        };
        let examined = self.examine(&steps, expected)?;
        Ok(Confirmed::of(steps, edits, examined))
    }

    /// All that the folder of `found` holds.
    pub fn complete(&mut self, found: &Confirmed) -> Result<Box<Finding>> {
        if found.is_ruinous() {
            return self.first_proof(found);
        }
        let report = self.with_dependences(&found.report, &found.steps, &found.cause);
        let mut proof = self.first_proof(found)?;
        proof.needs.is_by_chance = report.contains(dependence::LABEL);
        proof.report = self.secrets.hide_text(&report, Exposure::Message);
        Ok(proof)
    }

    /// The same without the trials of what it depends on, which are most of the cost.
    pub fn first_proof(&mut self, found: &Confirmed) -> Result<Box<Finding>> {
        self.require_intact_code()?;
        let program = self.runner.startup().program.clone();
        let needs = Needs {
            build: self.triage().build(&program, Some(&found.evidence)),
            socket: Some(self.runner.startup().role.to_string()),
            files: found.files.read.iter().map(|read| read.file.clone()).collect(),
            paths: found.files.found.clone(),
            is_by_chance: !found.is_ruinous(),
            inferred: None,
        };
        let (script, target) = (self.script(&found.steps, &found.cause)?, self.record_for(found));
        let transcript = transcript::hide(&self.transcript_of(found), &self.secrets);
        let stored = |steps: &Vec<Step>| Conversation { steps: self.secrets.hide_steps(steps) };
        Ok(Box::new(Finding {
            cause: found.cause.clone(),
            conversation: stored(&found.steps),
            edits: found.edits.as_ref().map(stored),
            report: self.secrets.hide_text(&found.report, Exposure::Message),
            attachments: vec![("transcript.txt".into(), transcript), ("replay.py".into(), script)],
            target,
            needs,
        }))
    }

    /// The target, with the variables without which `found` does not happen as its transcript has it.
    fn record_for(&mut self, found: &Confirmed) -> RecordedTarget {
        let stored = self.secrets.hide_steps(&found.steps);
        // The edits also need what the peer needs. But they adapt to other nonces, so they say
        // nothing of what the literal bytes need.
        let edits = found.edits.as_ref().map(|edits| self.secrets.hide_steps(edits));
        let replies = self.secrets.hide(&found.run.replies);
        let options =
            RunOptions { effort: dependence::effort_for(&found.cause), ..RunOptions::default() };
        // The replies, if the steps fail as `found` does.
        let fails = |session: &mut Self, stored: &[Step], is_detailed| {
            let steps = session.secrets.reveal_steps(stored);
            let now = session.run_fresh(&steps, options, is_detailed).ok()?.replies.clone();
            let cause = session.evidence().map(|it| session.cause(&it))?;
            cause.is_same_bug(&found.cause).then_some(now)
        };
        let needed = self.needed_variables(&[], |session| {
            let now = fails(session, &stored, found.is_detailed);
            now.is_some_and(|now| session.secrets.hide(&now) == replies)
                && edits.as_ref().is_none_or(|edits| fails(session, edits, false).is_some())
        });
        self.record_with(&needed)
    }

    fn transcript_of(&self, found: &Confirmed) -> String {
        let mut lines = transcript::startup_lines(self.runner.startup());
        lines.extend(transcript::lines(&found.steps, &found.run, self.runner.variables()));
        lines.push(format!("  the target failed: {}\n", found.cause));
        printable(lines.join("\n").as_bytes())
    }
}
