//! Plays a failure once more, and hands its core file to the supervisor.

use std::ffi::OsString;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_model::{Effort, RunOptions};
use statewalk_symbols::Cause;

use super::{Kind, Task};
use crate::outbox::emit;
use crate::session::Session;

/// The bytes of the file in each message.
const PIECE: usize = 16 << 10;

/// Takes a core file. The events are its bytes, and the output is the program that failed, unless
/// that is the one that was started.
#[derive(Serialize, Deserialize)]
pub struct CoreFile {
    /// The conversation that fails.
    pub steps: Conversation,
    /// How it fails.
    pub cause: Cause,
}

impl Task for CoreFile {
    const KIND: Kind = Kind::CoreFile;
    type Event = Vec<u8>;
    type Output = Option<OsString>;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        [&mut self.steps].into_iter()
    }
}

pub(crate) fn perform(session: &mut Session, task: CoreFile) -> Result<Option<OsString>> {
    let mut chosen = None;
    // In the order of `Session::examine`, so that this is the failure that was reported.
    for detailed in [true, false] {
        session.runner.watch_for_core();
        let options = RunOptions { effort: Effort::Patient, ..RunOptions::default() };
        session.run_fresh(&task.steps.steps, options, detailed)?;
        let Some(core) = session.runner.take_core() else { continue };
        chosen = Some(core);
        let Some(evidence) = session.evidence() else { break };
        if session.cause(&evidence).is_same_bug(&task.cause) {
            break;
        }
    }
    let core = chosen.context("the target left no process to take a core file of")?;
    core.bytes.chunks(PIECE).for_each(emit);
    Ok(core.program.map(Into::into))
}
