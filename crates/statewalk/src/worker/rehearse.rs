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
        let evidence = Evidence::gather(&mut session.runner);
        let cause = evidence.map(|evidence| Cause::clone(&session.cause(&evidence)));
        send(&Message::Rehearsed { plan, cause });
    }
    Ok(false)
}

impl Session {
    /// The text of a finding's `replay.py`.
    pub fn script(&mut self, steps: &[Step], cause: &Cause) -> Result<String> {
        // The plan is whole once the last step has begun, and that of these kinds takes long.
        let effort = match cause.kind.as_str() {
            "hang" => Effort::Full,
            "out-of-memory" => Effort::Quick { fuel: self.target.limits.fuel / 10 },
            _ => Effort::Patient,
        };
        let mut plan = self.plan(steps, effort)?;
        // With less patience, a slow step before the last may have ended the run.
        if self.runner.last_run().steps.len() < steps.len() && effort != Effort::Patient {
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
