//! Values that the target has issued: finds them in messages, and keeps them right in mutants.

use std::ops::Range;

use memchr::memmem;
use rustc_hash::FxHashMap;
use statewalk_conversation::{Heard, Reference, Step};

use super::words::Words;
use super::{Material, Mutator};
use crate::draft::Draft;
use crate::fields::framing::{line_ending, replace, starts_as_text, word_at};
use crate::random::Random;
use crate::tuning::{MOST_REFERENCES, STALE_CHANCE};

/// A shorter value is in messages by chance.
const SHORTEST: usize = 4;
const LONGEST: usize = 64;
/// Bounds on the work for one message.
const SCANNED_BYTES: usize = 1024;
const MOST_NAMES: usize = 4;
/// Letters alone are taken for a word, rather than a drawn value, if they are fewer than this.
const WORD_LETTERS: usize = 8;
/// How many bytes before a value in a reply may serve to find it again. The fewest that do are used.
const CONTEXT_SIZES: [usize; 3] = [4, 8, 16];

/// The references that have been seen to matter, by the first bytes of their names.
#[derive(Default)]
pub struct References(FxHashMap<[u8; SHORTEST], Step>);

impl References {
    pub fn learn(&mut self, reference: Reference) {
        if let Some(&key) = reference.name.first_chunk().filter(|_| self.0.len() < MOST_REFERENCES)
        {
            self.0.insert(key, Step::Refer(Box::new(reference)));
        }
    }

    /// The step for the name that `bytes` start with.
    fn at(&self, bytes: &[u8]) -> Option<&Step> {
        let step = self.0.get(bytes.first_chunk()?)?;
        matches!(step, Step::Refer(reference) if bytes.starts_with(&reference.name)).then_some(step)
    }

    /// Puts `refer` steps before each message for its known names, and keeps within `room` steps.
    /// If `is_own`, the first message was recorded at this snapshot, so it gets only a `refer` that
    /// leaves it as it is.
    pub fn attach(
        &self,
        draft: &mut Draft,
        room: usize,
        heard: &Heard,
        is_own: bool,
        random: &mut Random,
    ) {
        for index in (0..if self.0.is_empty() { 0 } else { draft.len() }).rev() {
            let Step::Send { bytes, .. } = &draft.steps()[index] else { continue };
            let mut names =
                (0..bytes.len().min(SCANNED_BYTES)).filter_map(|at| self.at(&bytes[at..]));
            let mut place = index;
            for step in [(); MOST_NAMES].map(|()| names.next()).into_iter().flatten() {
                let mut before =
                    draft.steps()[..place].iter().rev().take_while(|it| it.is_modifier());
                let is_wanted = match step {
                    _ if before.any(|other| other == step) || draft.len() >= room => false,
                    Step::Refer(reference) if index == 0 && is_own => {
                        heard.value_of(reference) == Some(&reference.name)
                    }
                    _ => !random.chance(STALE_CHANCE),
                };
                if is_wanted {
                    draft.insert(place, step);
                    place += 1;
                }
            }
        }
    }

    /// The unknown values in `message` that a recent reply has too, each with its offset.
    pub fn suspects(
        &self,
        message: &[u8],
        heard: &Heard,
        words: &mut Words,
    ) -> Vec<(Reference, usize)> {
        let (mut suspects, mut at, is_text) = (Vec::new(), 0, starts_as_text(message));
        while at + SHORTEST <= message.len().min(SCANNED_BYTES) {
            let size = match is_text {
                true => word_at(message, at).end - at,
                false => shared_size(&message[at..], heard),
            };
            let name = &message[at..at + size];
            if (SHORTEST..=LONGEST).contains(&size)
                && is_varied(name)
                && self.at(name).is_none()
                && !words.is_in_files(name)
            {
                suspects.extend(locate(name, heard).map(|reference| (reference, at)));
            }
            at += size.max(1);
        }
        suspects
    }
}

/// How many of the first of `bytes` some reply has in a row, if that is enough for a value.
fn shared_size(bytes: &[u8], heard: &Heard) -> usize {
    let shared = |reply: &[u8]| {
        let rest = &reply[memmem::find(reply, &bytes[..SHORTEST])?..];
        Some(rest.iter().zip(bytes).take(LONGEST).take_while(|(a, b)| a == b).count())
    };
    heard.replies().find_map(shared).unwrap_or(0)
}

/// Whether it may have been drawn or counted, unlike a word or a run of zeros.
fn is_varied(value: &[u8]) -> bool {
    let is_word = value.iter().all(u8::is_ascii_alphabetic) && value.len() < WORD_LETTERS;
    !is_word && 2 * value.iter().filter(|&&byte| byte == 0).count() <= value.len()
}

/// A reference that gives `name` now.
fn locate(name: &[u8], heard: &Heard) -> Option<Reference> {
    let (reply, at) =
        heard.replies().find_map(|reply| Some((reply, memmem::rfind(reply, name)?)))?;
    let with =
        |size| Reference { name: name.into(), after: reply[at.saturating_sub(size)..at].into() };
    CONTEXT_SIZES.into_iter().map(with).find(|reference| heard.value_of(reference) == Some(name))
}

/// One of the words of `text` that pass `test`.
fn any_word(
    text: &[u8],
    random: &mut Random,
    test: impl Fn(&[u8]) -> bool,
) -> Option<Range<usize>> {
    let words = || {
        let is_start = |&at: &usize| at == 0 || !text[at - 1].is_ascii_alphanumeric();
        let starts = (0..text.len().min(2 * SCANNED_BYTES)).filter(is_start);
        let size =
            |at: usize| text[at..].iter().take_while(|it| it.is_ascii_alphanumeric()).count();
        starts
            .map(move |at| at..at + size(at))
            .filter(|it| !it.is_empty() && test(&text[it.clone()]))
    };
    words().nth(random.below(words().count()))
}

impl Mutator {
    /// Writes a value from a recent reply into `message`.
    pub(super) fn quote_reply(&mut self, message: &mut Vec<u8>, material: Material<'_>) {
        self.original.clone_from(message);
        let (random, heard) = (&mut self.random, &material.surroundings.heard);
        let reply = heard.replies().nth(random.size(heard.replies().len()) - 1).unwrap_or_default();
        if starts_as_text(message) {
            let has_digit = |word: &[u8]| word.iter().any(u8::is_ascii_digit);
            let fewest = if random.coin() { SHORTEST } else { 1 };
            let from = any_word(reply, random, |word| word.len() >= fewest && has_digit(word));
            let from = from.or_else(|| any_word(reply, random, |_| true)).unwrap_or_default();
            let value = &reply[if random.coin() { word_at(reply, from.start) } else { from }];
            let to = match random.below(4) {
                0 => any_word(message, random, |word| word.len() == value.len()),
                1 => any_word(message, random, has_digit),
                2 => any_word(message, random, |_| true).map(|word| word_at(message, word.start)),
                _ => None,
            };
            let end = message.len() - line_ending(message).len();
            replace(message, to.clone().unwrap_or(end..end), value);
            if to.is_none() && !message[..end].ends_with(b" ") {
                message.insert(end, b' ');
            }
        } else {
            let size = (1 << random.size(4)).min(reply.len());
            let from = random.below((reply.len() - size).min(LONGEST) + 1);
            let to = match random.below(3) {
                0 => from.min(message.len()),
                1 => message.len().saturating_sub(size),
                _ => random.below(message.len() + 1),
            };
            replace(message, to..message.len().min(to + size), &reply[from..from + size]);
        }
        self.fields.repair(&self.original, message);
    }
}
