//! Plays one conversation from a fresh start.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use statewalk_campaign::{Campaign, Recheck, Verdict};
use statewalk_conversation::{Conversation, Step};
use statewalk_symbols::Cause;

use super::{Kind, Task};
use crate::findings::verdict::{Form, SavedFailure};
use crate::outbox::{hidden_text, transcribe};
use crate::session::{self, Session, diagnosis};
use crate::transcript;

/// Plays a conversation with a transcript.
#[derive(Serialize, Deserialize)]
pub struct Replay {
    /// The conversation.
    pub steps: Conversation,
    /// How it failed when it was saved.
    pub expected: Option<Cause>,
    /// The file of a saved failure, which gets a verdict if it does not show.
    pub file: Option<OsString>,
}

impl Task for Replay {
    const KIND: Kind = Kind::Replay;
    type Event = ();
    type Output = Replayed;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        [&mut self.steps].into_iter()
    }
}

/// What has come of it.
#[derive(Serialize, Deserialize)]
pub enum Replayed {
    /// It failed, with this cause and report.
    Failed(Box<Cause>, String),
    /// A saved failure did not show, and has this verdict.
    Judged(Recheck),
    /// It did not fail, and no verdict was asked for.
    Passed,
}

pub(crate) fn perform(session: &mut Session, task: Replay) -> Result<Replayed> {
    let Replay { steps: played, expected, file } = task;
    transcribe(&transcript::startup_lines(session.runner.startup()));
    let examined = session.examine(&played.steps, expected.as_ref())?;
    let rounds = session.crash_in_experiment(&played.steps, &examined.run);
    let mut lines = transcript::lines(&played.steps, &examined.run, session.runner.variables());
    if let Some(ending) = lines.last_mut().filter(|_| rounds.is_some()) {
        *ending = "  the target crashed in that experiment, which from a fresh start is:".into();
    }
    transcribe(&lines);
    session::warn_of_selection(session);
    diagnosis::warn_of_unsupported_calls(session);
    diagnosis::warn_of_returned_frame(session);
    let mut crashed = None;
    if let Some(rounds) = rounds {
        let again = session.examine(&rounds, None)?;
        transcribe(&transcript::lines(&rounds, &again.run, session.runner.variables()));
        crashed = again.failure;
    }
    if let Some(failure) = examined.failure.as_ref().or(crashed.as_ref()) {
        return Ok(Replayed::Failed(
            Cause::clone(&failure.cause).into(),
            hidden_text(&failure.report),
        ));
    }
    ensure!(
        expected.is_some() || !examined.run.has_failed_start(),
        "the target does not start with the conversation's variant; correct that step, or the target's files"
    );
    let Some(file) = file.as_ref().map(Path::new) else { return Ok(Replayed::Passed) };
    let folder = file.parent().unwrap_or(file);
    let form = match played.steps.iter().any(Step::is_live) {
        true => Form::Live,
        false if file == Campaign::conversation_file(folder) => Form::Transcribed,
        false => Form::Other,
    };
    Ok(Replayed::Judged(match SavedFailure::read(folder) {
        Ok(saved) => saved.judge(session, &played.steps, form, &examined)?,
        Err(error) => Verdict::Diverged.because(error.to_string()),
    }))
}
