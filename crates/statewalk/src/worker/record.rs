//! Plays live conversations, and hands over what reached the target.

use anyhow::Result;
use statewalk_conversation::Conversation;
use statewalk_runner::{Outcome, RunOptions};

use super::{Session, diagnosis, send, transcript, warn};
use crate::protocol::{Message, Seed, Steps};

pub fn record(session: &mut Session, seeds: Vec<Seed>) -> Result<bool> {
    let mut live: Vec<_> = seeds.into_iter().map(|seed| seed.steps.0).collect();
    if live.is_empty() {
        live.push(diagnosis::probe(session));
    }
    diagnosis::require_reading(session, &live)?;
    transcript::startup(session.runner.startup());
    let mut failed = false;
    for Conversation { steps } in &live {
        let options = RunOptions { output: true, ..RunOptions::default() };
        let run = session.run_fresh(steps, options, false)?.clone();
        transcript::conversation(steps, &run, session.runner.variables());
        send(&Message::Entry(Steps(Conversation { steps: run.literal(steps) })));
        if matches!(run.outcome, Outcome::Failed(_)) {
            warn("the target failed in this exchange; `statewalk replay` on the seed shows how");
            failed = true;
        }
    }
    diagnosis::warn_of_unsupported_calls(session);
    Ok(failed)
}
