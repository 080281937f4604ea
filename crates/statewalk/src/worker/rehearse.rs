//! Plays conversations to learn how to play them on the real kernel.

use anyhow::{Result, anyhow};
use statewalk_campaign::{Cause, Evidence};
use statewalk_conversation::Step;
use statewalk_runner::{Effort, RunOptions};

use super::{Session, diagnosis, send};
use crate::native::plan::Plan;
use crate::native::script;
use crate::protocol::{Message, Steps};

pub fn rehearse(session: &mut Session, conversations: &[Steps]) -> Result<bool> {
    for Steps(conversation) in conversations {
        let steps = &conversation.steps;
        let plan = session.plan(steps, Effort::Patient)?;
        let played = &steps[..session.runner.last_run().steps.len().min(steps.len())];
        let evidence = Evidence::gather(&mut session.runner);
        let cause = evidence.map(|evidence| Cause::clone(&session.cause(&evidence, played)));
        send(&Message::Rehearsed { plan, cause });
    }
    Ok(false)
}

impl Session {
    /// The text of a finding's `replay.py`.
    pub fn script(&mut self, steps: &[Step], cause: &Cause) -> Result<String> {
        let effort = if cause.kind == "hang" { Effort::Full } else { Effort::Patient };
        let mut plan = self.plan(steps, effort)?;
        // With less patience, a slow step before the hang may have ended the run.
        if self.runner.last_run().steps.len() < steps.len() && effort == Effort::Full {
            plan = self.plan(steps, Effort::Patient)?;
        }
        Ok(script::write(&plan, cause, &self.target))
    }

    fn plan(&mut self, steps: &[Step], effort: Effort) -> Result<Plan> {
        self.board.set_running(steps);
        let cues = self.runner.rehearse(steps, RunOptions { effort, ..RunOptions::default() });
        let cues = cues.map_err(|error| {
            anyhow!(diagnosis::failed_start(&error, &self.target, &mut self.triage))
        })?;
        Ok(Plan::new(self.runner.startup(), cues))
    }
}
