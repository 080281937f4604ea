//! Plays one conversation from a fresh start.

use anyhow::Result;
use statewalk_campaign::Cause;
use statewalk_conversation::Conversation;

use super::verdict::divergence;
use super::{Session, diagnosis, print, send, states, transcript, warn};
use crate::protocol::Message;

pub fn replay(
    session: &mut Session,
    played: &Conversation,
    expected: Option<Cause>,
    saved_transcript: Option<&str>,
) -> Result<bool> {
    transcript::startup(session.runner.startup());
    let verdict = session.examine(&played.steps, expected.as_ref())?;
    transcript::conversation(&played.steps, &verdict.run, session.runner.variables());
    states::warn_of_selection(session);
    diagnosis::warn_of_unsupported_calls(session);
    diagnosis::warn_of_returned_frame(session);
    match (&verdict.failure, expected) {
        (Some((cause, report)), _) => {
            print(format!("\n{}", report.trim_end()));
            send(&Message::Failed(Cause::clone(cause)));
        }
        (None, Some(expected)) => {
            print(format!("\ndid not reproduce: {expected}"));
            let divergence = |saved| divergence(saved, &played.steps, &verdict.run, session);
            if let Some(how) = saved_transcript.and_then(divergence) {
                warn(format!("that does not show that {expected} is fixed, as {how}"));
            }
        }
        (None, None) => print("\nno finding"),
    }
    Ok(verdict.failure.is_some())
}
