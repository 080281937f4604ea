//! Has one worker do one task, outside a campaign.

use std::time::Duration;

use anyhow::{Result, bail};
use statewalk_runner::Target;

use super::inputs;
use crate::output;
use crate::protocol::{Job, Message, Task, WholeTarget};
use crate::supervisor::process::{Received, Worker};

/// Passes on a message that is text for the user.
pub(super) fn show(message: Message) {
    match message {
        Message::Print(text) => output::print(&text),
        Message::Json(text) => output::print_json(&text),
        Message::Note(text) => output::note(&text),
        Message::Warning(text) => output::warning(&text),
        _ => {}
    }
}

/// Has a worker do `task`, and gives `take` all but its last message.
pub(super) fn converse(
    target: &Target,
    task: Task,
    mut take: impl FnMut(Message) -> Result<()>,
) -> Result<bool> {
    inputs::refuse_script(target)?;
    let mut worker = Worker::spawn(&Job { target: WholeTarget::new(target), task })?;
    loop {
        match worker.receive(Duration::MAX) {
            Received::Message(Message::Error(text)) => bail!(text),
            Received::Message(Message::Finished { found, .. }) => return Ok(found),
            Received::Message(message) => take(message)?,
            Received::Nothing => {}
            Received::Death(how) => {
                let running = worker.board.running();
                let during = match running.steps[..] {
                    [] => "during start-up\n".into(),
                    _ => format!("during this conversation:\n{running}"),
                };
                bail!("the process that held the target died ({how}) {during}{}", Worker::ADVICE)
            }
        }
    }
}
