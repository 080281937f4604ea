//! Sends messages to the supervisor. The target's secrets are hidden here, so none gets past.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use statewalk_campaign::{Recheck, Secrets};
use statewalk_conversation::Conversation;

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
    let detail = |it: &Recheck| it.verdict.because(secrets.hide_text(&it.detail));
    Some(match message {
        Message::Entry(entry) => Message::Entry(steps(entry)),
        Message::Pioneer(entry) => Message::Pioneer(steps(entry)),
        Message::Explained(suspect) => Message::Explained(steps(suspect)),
        Message::Suspects(all) => Message::Suspects(all.iter().map(steps).collect()),
        Message::Verdict { id, recheck } => {
            Message::Verdict { id: id.clone(), recheck: detail(recheck) }
        }
        Message::Judged(recheck) => Message::Judged(detail(recheck)),
        Message::Print(text) => Message::Print(secrets.hide_text(text)),
        Message::Warning(text) => Message::Warning(secrets.hide_text(text)),
        Message::Error(text) => Message::Error(secrets.hide_text(text)),
        _ => return None,
    })
}
