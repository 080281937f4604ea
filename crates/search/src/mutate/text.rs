//! Mutates text as lines, arguments, words and numbers.

use std::io::Write;
use std::ops::Range;

use super::bytes::NUMBERS;
use super::framing::{argument_at, line_at, line_ending, word_at};
use super::{Material, Mutator, Random, replace};
use crate::tuning::MAX_MESSAGE;

#[derive(Clone, Copy)]
enum Change {
    /// The first word of a line.
    Verb,
    Word,
    Argument,
    /// One more argument, at the end of the line or before another.
    Append,
    /// One more item after a word, with a separator.
    Item,
    /// All after some word of a line.
    Rest,
    /// A new line in the shape of another.
    NewLine,
    BorrowedLine,
    Number,
    Drop,
    Repeat,
    Quote,
}

const CHANGES: [(usize, Change); 12] = [
    (12, Change::Verb),
    (12, Change::Word),
    (8, Change::Argument),
    (12, Change::Append),
    (6, Change::Item),
    (8, Change::Rest),
    (12, Change::NewLine),
    (6, Change::BorrowedLine),
    (8, Change::Number),
    (5, Change::Drop),
    (2, Change::Repeat),
    (2, Change::Quote),
];
const SEPARATORS: [&str; 12] = [",", ", ", ";", "; ", "=", "=", "/", "/", "?", "&", ":", "-"];
const BRACKETS: [[&str; 2]; 6] =
    [["\"", "\""], ["\"", "\""], ["'", "'"], ["[", "]"], ["{", "}"], ["<", ">"]];

/// Any line that is not blank, each as likely as the next, but the first more so.
fn any_line(message: &[u8], random: &mut Random) -> Range<usize> {
    let starts = || {
        let starts = memchr::memchr_iter(b'\n', message).map(|newline| newline + 1).take(64);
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
    let starts = || line.clone().take(512).filter(is_start);
    starts().nth(random.below(starts().count())).unwrap_or(line.end)
}

/// Some argument of `message`, but not a line's first word if it has another.
pub(super) fn any_argument(message: &[u8], random: &mut Random) -> Range<usize> {
    let line = any_line(message, random);
    let starts = || line.clone().take(512).filter(|&at| message[at] == b' ').map(|at| at + 1);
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
        for _ in 0..self.random.size(4) {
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
        match self.random.weighted(&CHANGES) {
            Change::Verb => {
                self.add_word(piece, &message[verb.clone()]);
                // Another verb takes other arguments.
                if self.random.chance(30) {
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
                // A command may want several numbers before it looks at any.
                for _ in 0..if self.random.chance(20) { self.random.size(5) } else { 0 } {
                    piece.push(b' ');
                    self.add_number(piece, b"");
                }
                let at = if self.random.chance(70) { line.end } else { argument.end };
                at..at
            }
            Change::Item => {
                piece.extend(SEPARATORS[self.random.below(SEPARATORS.len())].bytes());
                self.add_value(piece, &message[word.clone()], material);
                let at = if self.random.chance(50) { word.end } else { argument.end };
                at..at
            }
            Change::Rest => {
                self.add_rest(piece, material);
                let own = line.end - value_of(&message[line.clone()]).len();
                if own == verb.end {
                    piece.insert(0, b' ');
                }
                if self.random.chance(70) { own..line.end } else { word.start..line.end }
            }
            Change::NewLine => {
                piece.extend(ending);
                self.add_word(piece, &message[verb.clone()]);
                let own = line.end - value_of(&message[line.clone()]).len();
                let is_like = line.start > 0 || self.random.chance(30);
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
                let digit = (word.start..message.len()).chain(0..word.start).take(1024);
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
                for _ in 0..self.random.size(256).min(MAX_MESSAGE / (span.len() + 1)) {
                    piece.extend(&message[span.clone()]);
                }
                span.end..span.end
            }
            Change::Quote => {
                let span = if self.random.chance(50) { word } else { argument };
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
        let token = if random.chance(20) { self.tokens.draw(random) } else { None };
        piece.extend(token.or_else(|| self.words.draw(old, random)).unwrap_or(old));
        if !old.iter().any(u8::is_ascii_lowercase) && !old.is_empty() && random.chance(25) {
            piece[start..].make_ascii_uppercase();
        }
    }

    /// Adds an argument of any kind.
    fn add_value(&mut self, piece: &mut Vec<u8>, old: &[u8], material: Material<'_>) {
        match self.random.below(10) {
            0 | 1 => self.add_number(piece, old),
            2 => {
                // A flag, as of a command line.
                piece.extend(self.random.chance(25).then_some(b'-'));
                piece.push(
                    self.random.below(26) as u8 + if self.random.chance(50) { b'a' } else { b'A' },
                );
                if self.random.chance(50) {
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
        if self.random.chance(50) {
            return self.add_value(piece, b"", material);
        }
        piece.extend(value_of(self.borrowed_line(material)));
    }

    fn borrowed_line<'a>(&'a mut self, material: Material<'a>) -> &'a [u8] {
        let other = self.borrowed(material);
        let heard = if self.random.chance(30) { self.words.line(&mut self.random) } else { None };
        heard.unwrap_or_else(|| &other[any_line(other, &mut self.random)])
    }

    /// Adds a number near `old`, or a small one, or one at the edge of some range.
    fn add_number(&mut self, piece: &mut Vec<u8>, old: &[u8]) {
        let random = &mut self.random;
        let old: i128 =
            str::from_utf8(old).ok().and_then(|text| text.parse::<u64>().ok()).unwrap_or(0).into();
        let number = match random.below(8) {
            5 if random.chance(50) => {
                return piece.extend([
                    b'0' + random.below(3) as u8,
                    b'.',
                    b'0' + random.below(10) as u8,
                ]);
            }
            0 => return piece.extend(NUMBERS[random.below(NUMBERS.len())].bytes()),
            1 => old + random.size(16) as i128,
            2 => old - random.size(16) as i128,
            3 => (1 << random.size(64)) + random.below(3) as i128 - 1,
            4 => random.size(1 << 20) as i128,
            _ => random.below(8) as i128,
        };
        // A vector takes everything.
        _ = write!(piece, "{number}");
    }
}
