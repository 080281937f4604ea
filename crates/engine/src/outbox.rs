//! Sends a worker's messages. The target's secrets are hidden in all text that passes.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use serde::Serialize;
use statewalk_campaign::Secrets;
use statewalk_conversation::Conversation;

use crate::protocol::{Message, Notice};
use crate::transcript;

/// The exit status of a worker that has panicked, or whose supervisor has gone.
const GAVE_UP: i32 = 2;

thread_local! {
    static SECRETS: RefCell<Rc<Secrets>> = RefCell::default();
}

pub fn set_secrets(secrets: Rc<Secrets>) {
    SECRETS.set(secrets);
}

/// `conversation` as it may be stored, with references in place of the target's secrets.
pub fn hidden(conversation: &Conversation) -> Conversation {
    Conversation { steps: SECRETS.with_borrow(|secrets| secrets.hide_steps(&conversation.steps)) }
}

pub fn hidden_text(text: &str) -> String {
    SECRETS.with_borrow(|secrets| transcript::hide(text, secrets))
}

fn send(message: &Message<impl Serialize, impl Serialize>) {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    if std::io::stdout().write_all(&line).is_err() {
        std::process::exit(GAVE_UP);
    }
}

/// `event` must be of the type that the worker's task has.
pub fn emit(event: impl Serialize) {
    send(&Message::<_, ()>::Event(event));
}

pub fn finish(result: anyhow::Result<impl Serialize>) {
    send(&Message::<(), _>::Finished(result.map_err(|error| hidden_text(&format!("{error:#}")))));
}

pub fn die(panic: String) -> ! {
    send(&Message::<(), ()>::Panic(panic));
    std::process::exit(GAVE_UP)
}

fn notify(notice: Notice) {
    send(&Message::<(), ()>::Notice(notice));
}

pub fn transcribe(lines: &[String]) {
    if !lines.is_empty() {
        notify(Notice::Transcript(hidden_text(&lines.join("\n"))));
    }
}

pub fn note(text: impl AsRef<str>) {
    notify(Notice::Note(hidden_text(text.as_ref())));
}

pub fn warn(text: impl AsRef<str>) {
    notify(Notice::Warning(hidden_text(text.as_ref())));
}

pub fn progress(runs: u64) {
    notify(Notice::Progress(runs));
}
