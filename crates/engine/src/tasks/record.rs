//! Plays live conversations, and hands over what reached the target.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_model::{Outcome, RunOptions};

use super::{Kind, Task};
use crate::outbox::{emit, hidden, transcribe, warn};
use crate::session::{Session, diagnosis};
use crate::transcript;

/// Records a live peer. Each event is a recording, and the output says whether the target failed.
#[derive(Serialize, Deserialize)]
pub struct Record {
    /// What to play. Without any, the peer gets no input.
    pub live: Vec<Conversation>,
}

impl Task for Record {
    const KIND: Kind = Kind::Record;
    type Event = Conversation;
    type Output = bool;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.live.iter_mut()
    }
}

pub(crate) fn perform(session: &mut Session, Record { mut live }: Record) -> Result<bool> {
    if live.is_empty() {
        live.push(diagnosis::probe(session));
    }
    diagnosis::require_reading(session, &live)?;
    transcribe(&transcript::startup_lines(session.runner.startup()));
    let mut failed = false;
    for Conversation { steps } in &live {
        let options = RunOptions { output: true, ..RunOptions::default() };
        let run = session.run_fresh(steps, options, false)?.clone();
        transcribe(&transcript::lines(steps, &run, session.runner.variables()));
        emit(hidden(&Conversation { steps: run.literal(steps) }));
        if matches!(run.outcome, Outcome::Failed(_)) {
            warn("the target failed in this exchange; `statewalk replay` on the seed shows how");
            failed = true;
        }
    }
    diagnosis::warn_of_unsupported_calls(session);
    Ok(failed)
}
