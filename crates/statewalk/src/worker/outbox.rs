//! Sends messages to the supervisor. The target's secrets are hidden here, so none gets past.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use statewalk_campaign::Secrets;
use statewalk_conversation::Conversation;

use super::transcript;
use crate::protocol::{Message, Steps};

thread_local! {
    static SECRETS: RefCell<Rc<Secrets>> = RefCell::default();
}

pub fn set_secrets(secrets: Rc<Secrets>) {
    SECRETS.set(secrets);
}

pub fn send(message: &Message) {
    let hidden = SECRETS.with_borrow(|secrets| hide(message, secrets));
    let mut line = serde_json::to_vec(hidden.as_ref().unwrap_or(message)).unwrap_or_default();
    line.push(b'\n');
    if std::io::stdout().write_all(&line).is_err() {
        // Nobody is left to work for.
        std::process::exit(crate::COULD_NOT_RUN.into());
    }
}

pub fn print(text: impl Into<String>) {
    send(&Message::Print(text.into()));
}

pub fn warn(text: impl Into<String>) {
    send(&Message::Warning(text.into()));
}

/// None for a message with no steps and no text of the target's. A proof is hidden as it is made.
fn hide(message: &Message, secrets: &Secrets) -> Option<Message> {
    let steps = |it: &Steps| Steps(Conversation { steps: secrets.hide_steps(&it.0.steps) });
    Some(match message {
        Message::Entry(entry) => Message::Entry(steps(entry)),
        Message::Pioneer(entry) => Message::Pioneer(steps(entry)),
        Message::Explained(suspect) => Message::Explained(steps(suspect)),
        Message::Suspects(all) => Message::Suspects(all.iter().map(steps).collect()),
        Message::Print(text) => Message::Print(transcript::hide(text, secrets)),
        Message::Warning(text) => Message::Warning(transcript::hide(text, secrets)),
        Message::Error(text) => Message::Error(transcript::hide(text, secrets)),
        _ => return None,
    })
}
