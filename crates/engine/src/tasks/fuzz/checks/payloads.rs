//! Finds the bytes of a message that reach a path or a shell, and puts something planted there.

use std::collections::HashMap;
use std::ops::Range;

use memchr::memmem;
use statewalk_conversation::Step;
use statewalk_model::{Check, ServedFile, Variant};
use statewalk_runner::Topic;
use statewalk_search::reshape::replaced;

use super::trial::OPTIONS;
use crate::findings::spellings;
use crate::session::Session;

/// One kind of message is tried so often for one folder or command, in different entries.
const MOST_TRIES: u8 = 3;
/// So many bytes at its start tell the kind of a message.
const KIND_BYTES: usize = 3;
/// An entry gives at most so many places, and a longer command is searched only so far.
const MOST_PLACES: usize = 4;
const LONGEST_COMMAND: usize = 256;

/// Some bytes of a step's message, which the target has put into a path or a command.
struct Place {
    step: usize,
    bytes: Range<usize>,
    /// What the target has put before and after them.
    before: Vec<u8>,
    after: Vec<u8>,
}

#[derive(Default)]
pub struct Payloads {
    tries: HashMap<(Vec<u8>, Vec<u8>), u8>,
}

/// Where the latest of `steps` that has `part` of `text` has that, with all before it that is the same.
fn place_of(steps: &[Step], text: &[u8], part: Range<usize>) -> Option<Place> {
    steps.iter().enumerate().rev().find_map(|(step, it)| {
        let message = it.message()?;
        let alike = |at: usize| {
            message[..at]
                .iter()
                .rev()
                .zip(text[..part.start].iter().rev())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let at = memmem::find_iter(message, &text[part.clone()]).max_by_key(|&at| alike(at))?;
        let (before, after) = (text[..part.start - alike(at)].into(), text[part.end..].into());
        Some(Place { step, bytes: at - alike(at)..at + part.len(), before, after })
    })
}

/// A target may add an ending to the name that it is given.
fn in_path(steps: &[Step], path: &[u8]) -> Option<Place> {
    let start = path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    let dots = (start + 1..path.len()).rev().filter(|&at| path[at] == b'.');
    let mut ends = [path.len()].into_iter().filter(|&end| end > start).chain(dots);
    ends.find_map(|end| place_of(steps, path, start..end))
}

/// Each word of a command that a message has, the longest first.
fn in_command(steps: &[Step], command: &[u8]) -> Vec<Place> {
    let (mut words, mut start) = (Vec::new(), 0);
    let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    for word in
        command[..command.len().min(LONGEST_COMMAND)].chunk_by(|a, b| is_inside(a) == is_inside(b))
    {
        words.extend(is_inside(&word[0]).then(|| start..start + word.len()));
        start += word.len();
    }
    words.sort_by_key(|word| std::cmp::Reverse(word.len()));
    words.into_iter().filter_map(|word| place_of(steps, command, word)).collect()
}

fn with(steps: &[Step], step: usize, bytes: Range<usize>, new: &[u8]) -> Vec<Step> {
    let mut steps = steps.to_vec();
    if let Some(message) = steps[step].message_mut() {
        *message = replaced(message, bytes, new);
    }
    steps
}

/// Each is tried with the planted file there, to be read, and without, to be written.
fn traversals(steps: &[Step], Place { step, bytes, after, .. }: Place) -> Vec<Vec<Step>> {
    let given = &steps[step].message().unwrap_or_default()[bytes.clone()];
    let folders = given.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    let path = [Check::PLANTED_FILE.as_bytes(), &after].concat();
    let file = ServedFile { path, contents: Some(Check::PLANTED_TEXT.into()) };
    let attempts = |payload: String| {
        let written = with(steps, step, bytes.start + folders..bytes.end, payload.as_bytes());
        let (variant, rest) = Variant::split(&written);
        [[variant, &[Step::Create(file.clone().into())], rest].concat(), written]
    };
    spellings::paths().flat_map(attempts).collect()
}

fn injections(steps: &[Step], Place { step, bytes, .. }: Place) -> Vec<Vec<Step>> {
    spellings::commands().map(|it| with(steps, step, bytes.end..bytes.end, it.as_bytes())).collect()
}

impl Payloads {
    /// For each place in `steps` that is worth a try, the conversations to try until one works.
    pub fn for_entry(
        &mut self,
        session: &mut Session,
        steps: &[Step],
        check: Check,
    ) -> Vec<Vec<Vec<Step>>> {
        let is_path = check == Check::PathTraversal;
        session.board.set_running(steps);
        let topic = if is_path { Topic::Paths } else { Topic::Programs };
        let mut places = Vec::new();
        for call in session.runner.calls_in(steps, topic, OPTIONS).iter().rev() {
            match &call.arguments[..] {
                _ if is_path => places.extend(in_path(steps, &call.path)),
                [_, .., option, command] if option == b"-c" || option == b"--" => {
                    places.extend(in_command(steps, command));
                }
                _ => {}
            }
        }
        let mut is_due = |place: &Place| {
            let kind = steps[place.step].message().unwrap_or_default().iter().take(KIND_BYTES);
            let tries =
                self.tries.entry((kind.copied().collect(), place.before.clone())).or_default();
            *tries = tries.saturating_add(1);
            *tries <= MOST_TRIES
        };
        places.dedup_by(|a, b| (a.step, &a.bytes) == (b.step, &b.bytes));
        let attempts = if is_path { traversals } else { injections };
        places
            .into_iter()
            .filter(|it| is_due(it))
            .take(MOST_PLACES)
            .map(|it| attempts(steps, it))
            .collect()
    }
}
