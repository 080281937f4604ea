//! Everything that reaches the terminal passes through here, and is escaped.
//!
//! No error here ends a command: a reader that went away, as `head` does, must not end a campaign.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write, stderr, stdout};
use std::sync::{Mutex, OnceLock};

use statewalk_campaign::hide_logins;
use statewalk_model::text::printable;

static LOSS: OnceLock<io::Error> = OnceLock::new();

/// A line of the command's result.
pub fn print(text: &str) {
    if let Err(error) = writeln!(stdout(), "{}", printable(text.as_bytes()))
        && error.kind() != ErrorKind::BrokenPipe
    {
        LOSS.get_or_init(|| error);
    }
}

/// Fails if part of the result could not be written, as on a full disk.
pub fn confirm() -> anyhow::Result<()> {
    LOSS.get().map_or(Ok(()), |error| anyhow::bail!("cannot write to standard output: {error}"))
}

/// A line about its progress.
pub fn note(text: &str) {
    let _ = writeln!(stderr(), "{}", printable(text.as_bytes()));
}

/// The same, for a line that each of many conversations may give rise to.
pub fn note_once(text: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().is_ok_and(|mut said| said.insert(text.into())) {
        note(text);
    }
}

pub fn warning(text: &str) {
    note(&format!("warning: {text}"));
}

pub fn error(text: &str) {
    note(&format!("error: {}", hide_logins(text)));
}

/// JSON has its own escapes, and leaves some control characters unescaped.
pub fn print_json(json: &str) {
    let escaped = |c: char| match c {
        ' '..='~' | '\n' => c.to_string(),
        _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    print(&json.chars().map(escaped).collect::<String>());
}
