//! Mutates text as lines, arguments, words and numbers.

use std::io::Write;
use std::ops::Range;

use super::bytes::NUMBERS;
use super::{Material, Mutator};
use crate::fields::framing::{argument_at, line_at, line_ending, replace, word_at};
use crate::random::{Random, weighted_enum};
use crate::tuning::MAX_MESSAGE;

/// Chance that a new verb gets new arguments too, since it may take other ones.
const NEW_ARGUMENTS_CHANCE: usize = 30;
/// Chance of appending several numbers: a command may count them before it looks at any.
const MORE_NUMBERS_CHANCE: usize = 20;
/// Chance that a new argument goes last, where optional ones are.
const AT_END_CHANCE: usize = 70;
/// Chance that all after the first word is replaced, as a header has one value.
const WHOLE_VALUE_CHANCE: usize = 70;
/// Chance that a line after the first has that one's separator. Mostly it is a header, with `: `.
const SAME_SEPARATOR_CHANCE: usize = 30;
/// Chance that a word is a token of the dictionary. The target's own words are far more.
const TOKEN_CHANCE: usize = 20;
/// Chance that a word in place of an upper-case one is made so. Most parsers fold case.
const UPPER_CASE_CHANCE: usize = 25;
/// Chance that a flag starts with a dash. Protocols mostly have bare letters.
const DASH_CHANCE: usize = 25;
/// Chance that a borrowed line is from a reply, whose headers a request may have too.
const REPLY_LINE_CHANCE: usize = 30;
/// Chance that a number stays, and is only written otherwise.
const SPELLING_CHANCE: usize = 15;
/// The most changes in one mutant, numbers in one new tail, and copies of a repeated piece.
const MOST_CHANGES: usize = 4;
const MOST_NUMBERS: usize = 5;
const MOST_COPIES: usize = 256;
/// Bounds on the work for one change: the lines, and the bytes of a line, that are chosen among.
const SCANNED_LINES: usize = 64;
const SCANNED_BYTES: usize = 512;

weighted_enum! {
    enum Change {
        /// The first word of a line.
        Verb = 12,
        Word = 12,
        Argument = 8,
        /// One more argument, at the end of the line or before another.
        Append = 12,
        /// One more item after a word, with a separator.
        Item = 6,
        /// All after some word of a line.
        Rest = 8,
        /// A new line in the shape of another.
        NewLine = 12,
        BorrowedLine = 6,
        Number = 8,
        Drop = 5,
        Repeat = 2,
        Quote = 2,
    }
}
const SEPARATORS: [&str; 12] = [",", ", ", ";", "; ", "=", "=", "/", "/", "?", "&", ":", "-"];
/// What one parser takes before and after a number, and another does not.
const SPELLINGS: [[&str; 2]; 8] =
    [["+", ""], ["-", ""], ["0", ""], ["0x", ""], [" ", ""], ["", " "], ["", ".0"], ["", "e0"]];
const BRACKETS: [[&str; 2]; 6] =
    [["\"", "\""], ["\"", "\""], ["'", "'"], ["[", "]"], ["{", "}"], ["<", ">"]];

/// Any line that is not blank, each as likely as the next, but the first more so.
fn any_line(message: &[u8], random: &mut Random) -> Range<usize> {
    let starts = || {
        let starts =
            memchr::memchr_iter(b'\n', message).map(|newline| newline + 1).take(SCANNED_LINES);
        starts.filter(|&at| message.get(at).is_some_and(|byte| !byte.is_ascii_whitespace()))
    };
    let number = random.below(starts().count() + 2);
    line_at(message, starts().nth(number).unwrap_or(0))
}

/// Where some word of `line` starts, each as likely as the next.
fn any_word(message: &[u8], line: &Range<usize>, random: &mut Random) -> usize {
    let is_start = |&at: &usize| {
        message[at].is_ascii_alphanumeric()
            && !message[..at].last().is_some_and(u8::is_ascii_alphanumeric)
    };
    let starts = || line.clone().take(SCANNED_BYTES).filter(is_start);
    starts().nth(random.below(starts().count())).unwrap_or(line.end)
}

/// Some argument of `message`, but not a line's first word if it has another.
pub(super) fn any_argument(message: &[u8], random: &mut Random) -> Range<usize> {
    let line = any_line(message, random);
    let starts =
        || line.clone().take(SCANNED_BYTES).filter(|&at| message[at] == b' ').map(|at| at + 1);
    argument_at(message, starts().nth(random.below(starts().count())).unwrap_or(line.start))
}

/// What follows a line's first word and the separator after that.
fn value_of(line: &[u8]) -> &[u8] {
    let rest = &line[word_at(line, 0).end..];
    rest.strip_prefix(b":").unwrap_or(rest).trim_ascii_start()
}

impl Mutator {
    pub(super) fn mutate_text(&mut self, message: &mut Vec<u8>, material: Material<'_>) {
        self.original.clone_from(message);
        let mut piece = std::mem::take(&mut self.part);
        for _ in 0..self.random.size(MOST_CHANGES) {
            piece.clear();
            let range = self.change_text(message, &mut piece, material);
            if message.len() + piece.len() <= MAX_MESSAGE + range.len() {
                replace(message, range, &piece);
            }
        }
        self.part = piece;
        self.repair(message, MAX_MESSAGE.max(self.original.len()));
    }

    /// Fills `piece`, and says what it replaces.
    fn change_text(
        &mut self,
        message: &[u8],
        piece: &mut Vec<u8>,
        material: Material<'_>,
    ) -> Range<usize> {
        let line = any_line(message, &mut self.random);
        let word = word_at(message, any_word(message, &line, &mut self.random));
        let (verb, argument) = (word_at(message, line.start), argument_at(message, word.start));
        let ending: &[u8] = if line_ending(message) == b"\n" { b"\n" } else { b"\r\n" };
        match Change::draw(&mut self.random) {
            Change::Verb => {
                self.add_word(piece, &message[verb.clone()]);
                if self.random.chance(NEW_ARGUMENTS_CHANCE) {
                    for _ in 0..self.random.below(4) {
                        piece.push(b' ');
                        self.add_value(piece, b"", material);
                    }
                    return line;
                }
                verb
            }
            Change::Word => {
                self.add_word(piece, &message[word.clone()]);
                word
            }
            Change::Argument => {
                let argument = any_argument(message, &mut self.random);
                self.add_value(piece, &message[argument.clone()], material);
                argument
            }
            Change::Append => {
                piece.push(b' ');
                self.add_value(piece, &message[word], material);
                let has_more = self.random.chance(MORE_NUMBERS_CHANCE);
                for _ in 0..if has_more { self.random.size(MOST_NUMBERS) } else { 0 } {
                    piece.push(b' ');
                    self.add_number(piece, b"");
                }
                let at = if self.random.chance(AT_END_CHANCE) { line.end } else { argument.end };
                at..at
            }
            Change::Item => {
                piece.extend(SEPARATORS[self.random.below(SEPARATORS.len())].bytes());
                self.add_value(piece, &message[word.clone()], material);
                let at = if self.random.coin() { word.end } else { argument.end };
                at..at
            }
            Change::Rest => {
                self.add_rest(piece, material);
                let own = line.end - value_of(&message[line.clone()]).len();
                if own == verb.end {
                    piece.insert(0, b' ');
                }
                let start = if self.random.chance(WHOLE_VALUE_CHANCE) { own } else { word.start };
                start..line.end
            }
            Change::NewLine => {
                piece.extend(ending);
                self.add_word(piece, &message[verb.clone()]);
                let own = line.end - value_of(&message[line.clone()]).len();
                let is_like = line.start > 0 || self.random.chance(SAME_SEPARATOR_CHANCE);
                piece.extend(if is_like { &message[verb.end..own] } else { b": " });
                self.add_rest(piece, material);
                line.end..line.end
            }
            Change::BorrowedLine => {
                piece.extend(ending);
                piece.extend(self.borrowed_line(material));
                line.end..line.end
            }
            Change::Number => {
                let digit =
                    (word.start..message.len()).chain(0..word.start).take(2 * SCANNED_BYTES);
                let at = digit.into_iter().find(|&at| message[at].is_ascii_digit());
                let number = at.map_or(word, |at| {
                    at..at + message[at..].iter().take_while(|byte| byte.is_ascii_digit()).count()
                });
                self.add_number(piece, &message[number.clone()]);
                number
            }
            Change::Drop => match self.random.below(3) {
                0 if line.start > 0 => line.start..message.len().min(line.end + ending.len()),
                0 => line.start..argument.start.max(line.start),
                1 => word.end..line.end.max(word.end),
                _ => argument.start.saturating_sub(1).max(line.start)..argument.end,
            },
            Change::Repeat => {
                let span = match self.random.below(3) {
                    0 => line.start..message.len().min(line.end + ending.len()),
                    1 => word.start.saturating_sub(1)..word.end,
                    _ => argument.start.saturating_sub(1)..argument.end,
                };
                for _ in 0..self.random.size(MOST_COPIES).min(MAX_MESSAGE / (span.len() + 1)) {
                    piece.extend(&message[span.clone()]);
                }
                span.end..span.end
            }
            Change::Quote => {
                let span = if self.random.coin() { word } else { argument };
                let [open, close] = BRACKETS[self.random.below(BRACKETS.len())];
                piece.extend(open.as_bytes().iter().chain(&message[span.clone()]));
                piece.extend(close.bytes());
                span
            }
        }
    }

    /// Adds a word to stand where `old` does, at times in the same case of letters.
    pub(super) fn add_word(&mut self, piece: &mut Vec<u8>, old: &[u8]) {
        let (random, start) = (&mut self.random, piece.len());
        let token = if random.chance(TOKEN_CHANCE) { self.tokens.draw(random) } else { None };
        piece.extend(token.or_else(|| self.words.draw(old, random)).unwrap_or(old));
        let is_upper_case = !old.is_empty() && !old.iter().any(u8::is_ascii_lowercase);
        if is_upper_case && random.chance(UPPER_CASE_CHANCE) {
            piece[start..].make_ascii_uppercase();
        }
    }

    /// Adds an argument of any kind.
    fn add_value(&mut self, piece: &mut Vec<u8>, old: &[u8], material: Material<'_>) {
        match self.random.below(10) {
            0 | 1 => self.add_number(piece, old),
            2 => {
                // A flag, as of a command line.
                piece.extend(self.random.chance(DASH_CHANCE).then_some(b'-'));
                let letter = self.random.below(26) as u8;
                piece.push(letter + if self.random.coin() { b'a' } else { b'A' });
                if self.random.coin() {
                    self.add_number(piece, b"");
                }
            }
            kind @ 3..=5 => {
                let other = if kind == 3 {
                    material.earlier(&mut self.random)
                } else {
                    self.borrowed(material)
                };
                piece.extend(&other[any_argument(other, &mut self.random)]);
            }
            _ => self.add_word(piece, old),
        }
    }

    /// Adds what may follow a line's first word.
    fn add_rest(&mut self, piece: &mut Vec<u8>, material: Material<'_>) {
        if self.random.coin() {
            return self.add_value(piece, b"", material);
        }
        piece.extend(value_of(self.borrowed_line(material)));
    }

    fn borrowed_line<'a>(&'a mut self, material: Material<'a>) -> &'a [u8] {
        let other = self.borrowed(material);
        let is_reply = self.random.chance(REPLY_LINE_CHANCE);
        let reply = if is_reply { self.words.line(&mut self.random) } else { None };
        reply.unwrap_or_else(|| &other[any_line(other, &mut self.random)])
    }

    /// Adds a number near `old`, or a small one, or one at the edge of some range.
    fn add_number(&mut self, piece: &mut Vec<u8>, old: &[u8]) {
        let random = &mut self.random;
        if !old.is_empty() && random.chance(SPELLING_CHANCE) {
            let [before, after] = SPELLINGS[random.below(SPELLINGS.len())];
            return piece.extend(before.as_bytes().iter().chain(old).chain(after.as_bytes()));
        }
        let old = str::from_utf8(old).ok().and_then(|text| text.parse().ok());
        let old = i128::from(old.unwrap_or(0u64));
        let number = match random.below(8) {
            5 if random.coin() => {
                let (major, minor) = (random.below(3) as u8, random.below(10) as u8);
                return piece.extend([b'0' + major, b'.', b'0' + minor]);
            }
            0 => return piece.extend(NUMBERS[random.below(NUMBERS.len())].bytes()),
            1 => old + random.size(16) as i128,
            2 => old - random.size(16) as i128,
            3 => (1 << random.size(64)) + random.below(3) as i128 - 1,
            4 => random.size(1 << 20) as i128,
            _ => random.below(8) as i128,
        };
        // Writing to a vector cannot fail.
        _ = write!(piece, "{number}");
    }
}
