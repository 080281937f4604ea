//! Plays one conversation from a fresh start.

use std::path::Path;

use anyhow::Result;
use statewalk_campaign::{Campaign, Cause, Verdict};
use statewalk_conversation::{Conversation, Step};

use super::verdict::{Form, SavedFailure};
use super::{Session, diagnosis, print, send, states, transcript};
use crate::protocol::Message;

/// If `played` is from a failure's `file` and does not fail, that failure gets a verdict.
pub fn replay(
    session: &mut Session,
    played: &Conversation,
    expected: Option<Cause>,
    file: Option<&Path>,
) -> Result<bool> {
    transcript::startup(session.runner.startup());
    let examined = session.examine(&played.steps, expected.as_ref())?;
    transcript::conversation(&played.steps, &examined.run, session.runner.variables());
    states::warn_of_selection(session);
    diagnosis::warn_of_unsupported_calls(session);
    diagnosis::warn_of_returned_frame(session);
    match (&examined.failure, expected) {
        (Some(failure), _) => {
            print(format!("\n{}", failure.report.trim_end()));
            send(&Message::Failed(Box::new(Cause::clone(&failure.cause))));
        }
        (None, Some(expected)) => print(format!("\ndid not reproduce: {expected}")),
        (None, None) => print("\nno finding"),
    }
    if let Some(file) = file.filter(|_| examined.failure.is_none()) {
        let folder = file.parent().unwrap_or(file);
        let form = match played.steps.iter().any(Step::is_live) {
            true => Form::Live,
            false if file == Campaign::conversation_file(folder) => Form::Transcribed,
            false => Form::Other,
        };
        send(&Message::Judged(match SavedFailure::read(folder) {
            Ok(saved) => saved.judge(session, &played.steps, form, &examined)?,
            Err(error) => Verdict::Diverged.because(error.to_string()),
        }));
    }
    Ok(examined.failure.is_some())
}
