//! Mutates the bytes of one message.

use std::ops::Range;

use super::{Donors, Mutator};
use crate::fields::framing::{line_at, line_ending, replace, word_at};
use crate::random::{Random, weighted_enum};
use crate::tuning::*;

/// Chance that a long insertion into a line is a new argument, which leaves the others valid.
const LONG_ARGUMENT_CHANCE: usize = 30;
/// A long insertion that aims at a size limit ends at one of so many sizes, from one past it down.
const SIZES_NEAR_LIMIT: usize = 8;

weighted_enum! {
    /// Blind changes suit binary fields. The others keep the shape of text.
    enum Change {
        Havoc = 54,
        Token = 14,
        Edit = 6,
        Replacement = 8,
        Crossover = 10,
        Number = 5,
        Separator = 4,
        Word = 4,
        Append = 3,
    }
}

const SEPARATORS: &[u8] = b"   \n\t\0,;:=/.\"%*-";

/// Decimal numbers at the edges of the integer types.
#[rustfmt::skip]
pub(super) const NUMBERS: [&str; 16] = [
    "0", "1", "2", "-1", "10", "127", "255", "256", "1024", "65535", "65536", "2147483647",
    "-2147483648", "4294967295", "9223372036854775807", "18446744073709551615",
];

impl Mutator {
    /// Changes `message`, and mostly keeps its framing intact.
    pub fn mutate_bytes(&mut self, message: &mut Vec<u8>, donors: Donors<'_>) {
        self.original.clone_from(message);
        let size = message.len();
        let ceiling = MAX_MESSAGE.max(size);
        if self.random.chance(STRETCH_CHANCE) {
            self.stretch(message, ceiling);
        } else {
            let limit = ceiling.min(size + GROWTH.max(size / GROWTH_DIVISOR));
            let power = self.random.below(MAX_STACK_POWER.min((size / 4 + 2).ilog2() as usize) + 1);
            for _ in 0..1 << power {
                self.change(message, limit, donors);
            }
            if *message == self.original {
                self.change(message, limit, donors);
            }
        }
        self.repair(message, ceiling);
    }

    /// Changes only the bytes of `message` in `range`, and the framing that depends on them.
    pub fn mutate_range(&mut self, message: &mut Vec<u8>, range: Range<usize>, donors: Donors<'_>) {
        self.original.clone_from(message);
        let mut part = std::mem::take(&mut self.part);
        part.clear();
        part.extend_from_slice(&message[range.clone()]);
        // Half keep their size, since most fields have a fixed one.
        let keeps_size = self.random.coin();
        self.change(&mut part, range.len() + if keeps_size { 0 } else { GROWTH }, donors);
        if keeps_size {
            part.truncate(range.len());
            part.extend_from_slice(&message[range.start + part.len()..range.end]);
        }
        replace(message, range, &part);
        self.part = part;
        self.repair(message, MAX_MESSAGE.max(self.original.len()));
    }

    pub(super) fn repair(&mut self, message: &mut Vec<u8>, ceiling: usize) {
        let ending = line_ending(&self.original);
        if !message.ends_with(ending) && self.random.chance(LINE_REPAIR_CHANCE) {
            message.extend_from_slice(ending);
        }
        message.truncate(ceiling);
        if self.random.chance(LENGTH_REPAIR_CHANCE) {
            self.fields.repair(&self.original, message);
        }
    }

    pub(super) fn change(&mut self, message: &mut Vec<u8>, limit: usize, donors: Donors<'_>) {
        let random = &mut self.random;
        let body = message.len() - line_ending(message).len();
        let at = random.below(body + 1);
        let room = limit.saturating_sub(message.len());
        match Change::draw(random) {
            // A token is of no use in part, so one may pass the limit.
            Change::Token if room > 0 => {
                let word =
                    if random.chance(WORD_CHANCE) { self.words.draw(b"", random) } else { None };
                if let Some(token) = word.or_else(|| self.tokens.draw(random)) {
                    return place(message, at, token, random);
                }
            }
            Change::Edit if room > 0 => {
                if let Some(edit) = random.pick(self.solver.edits()) {
                    return edit.apply(message);
                }
            }
            Change::Replacement if room > 0 && self.replacements.apply(message, random) => return,
            Change::Crossover => {
                let other = donors.draw(random).message();
                let from = random.below(other.len());
                let from = if random.coin() { word_at(other, from).start } else { from };
                let piece = &other[from..];
                let (most, to_end) = (piece.len().min(room), limit.saturating_sub(at));
                return match random.below(3) {
                    0 => replace(message, at..message.len(), &piece[..piece.len().min(to_end)]),
                    1 => place(message, at, &piece[..word_at(piece, 0).end.min(most)], random),
                    _ => place(message, at, &piece[..random.size(most).min(most)], random),
                };
            }
            Change::Number if room > 0 => {
                if let Some(digit) = message[at..].iter().position(u8::is_ascii_digit) {
                    let number = NUMBERS[random.below(NUMBERS.len())];
                    return replace(message, word_at(message, at + digit), number.as_bytes());
                }
            }
            Change::Separator if room > 0 => {
                let at = if random.coin() { word_at(message, at).end } else { at };
                return match random.below(4) {
                    0 => replace(message, at..at, b"\r\n"),
                    _ => message.insert(at, SEPARATORS[random.below(SEPARATORS.len())]),
                };
            }
            Change::Word if body > 0 => {
                // Drops or repeats a word with its separator, or a line.
                let span = if random.coin() { line_at(message, at) } else { word_at(message, at) };
                let starts_line = message[..span.start].ends_with(b"\n");
                let has_return = starts_line && message.get(span.end) == Some(&b'\r');
                let span = span.start.saturating_sub(1)..span.end + usize::from(has_return);
                if random.coin() || span.len() > room {
                    return replace(message, span, b"");
                }
                message.extend_from_within(span.clone());
                return message[span.end..].rotate_right(span.len());
            }
            Change::Append if room > 0 => {
                let count = random.size(room);
                if body < message.len() {
                    replace(message, body..body, b" ");
                    let number = NUMBERS[random.below(NUMBERS.len())];
                    return replace(message, body + 1..body + 1, number.as_bytes());
                }
                return message.extend((0..count).map(|_| random.below(256) as u8));
            }
            // A change that does not fit the message falls back on havoc.
            Change::Havoc | Change::Token | Change::Edit | Change::Replacement => {}
            Change::Number | Change::Separator | Change::Word | Change::Append => {}
        }
        if message.is_empty() {
            message.push(random.below(256) as u8);
        }
        self.havoc.mutate(random, message, limit);
    }

    pub(super) fn longest_stretch(&self) -> usize {
        MIN_STRETCH.saturating_add((self.age / RUNS_PER_STRETCH_BYTE) as usize).min(MAX_MESSAGE)
    }

    /// Repeats one byte many times, or adds one long argument. Often that fills the message up to
    /// a limit of the target's, since a full buffer is where a step past its end shows.
    fn stretch(&mut self, message: &mut Vec<u8>, ceiling: usize) {
        let most = self.longest_stretch().min(ceiling - message.len());
        let random = &mut self.random;
        let limit = random.pick(&self.solver.size_limits).filter(|_| random.coin());
        let missing = limit.and_then(|limit| {
            (limit + 1).checked_sub(message.len() + random.below(SIZES_NEAR_LIMIT))
        });
        let count = match missing.filter(|&missing| message.len() + missing <= ceiling) {
            Some(missing) => missing,
            None if random.coin() => random.size(most),
            None => random.below(most),
        };
        let body = message.len() - line_ending(message).len();
        let is_argument = body < message.len() && random.chance(LONG_ARGUMENT_CHANCE);
        let mut at = if is_argument { body } else { random.below(body + 1) };
        if !is_argument && random.coin() {
            // A parser has a case of its own for punctuation, and none for one more letter.
            at += message[at..body].iter().position(u8::is_ascii_punctuation).unwrap_or(0);
        }
        let byte = message.get(at).copied().filter(|byte| !byte.is_ascii_whitespace());
        message.resize(message.len() + count, byte.unwrap_or(b'A'));
        message[at..].rotate_right(count);
        if is_argument && count > 0 {
            message[at] = b' ';
        }
    }
}

/// Puts `piece` near `at`: over other bytes, between them, or as a word.
fn place(message: &mut Vec<u8>, at: usize, piece: &[u8], random: &mut Random) {
    match random.below(6) {
        0 => replace(message, at..message.len().min(at + piece.len()), piece),
        1 => replace(message, at..at, piece),
        2 => replace(message, word_at(message, 0), piece),
        3 => {
            let end = word_at(message, at).end;
            replace(message, end..end, piece);
            message.insert(end, b' ');
        }
        _ => replace(message, word_at(message, at), piece),
    }
}
