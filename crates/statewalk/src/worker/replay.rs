//! Plays one conversation from a fresh start.

use anyhow::Result;
use statewalk_campaign::Cause;
use statewalk_conversation::Conversation;

use super::{Session, diagnosis, print, send, states, transcript};
use crate::protocol::Message;

pub fn replay(
    session: &mut Session,
    played: &Conversation,
    expected: Option<Cause>,
) -> Result<bool> {
    transcript::startup(session.runner.startup());
    let verdict = session.examine(&played.steps, expected.as_ref())?;
    transcript::conversation(&played.steps, &verdict.run, session.runner.variables());
    states::warn_of_selection(session);
    diagnosis::warn_of_unsupported_calls(session);
    match (&verdict.failure, expected) {
        (Some((cause, report)), _) => {
            print(format!("\n{}", report.trim_end()));
            send(&Message::Failed(Cause::clone(cause)));
        }
        (None, Some(expected)) => print(format!("\ndid not reproduce: {expected}")),
        (None, None) => print("\nno finding"),
    }
    Ok(verdict.failure.is_some())
}
