//! Other forms of a message for the checks to try, with its lengths kept right.

use std::ops::Range;

use crate::fields::framing::starts_as_text;
use crate::fields::{Coding, Fields, Layout, Length};

/// The longest piece that is looked for as one that repeats, and its fewest copies and bytes.
const LONGEST_UNIT: usize = 64;
const FEWEST_COPIES: usize = 3;
const FEWEST_BYTES: usize = 6;
/// Binary numbers are looked for in so many bytes at each end of a message.
const NUMBER_BYTES: usize = 16;
/// How a length that is guessed may be written, and how many are tried for one piece.
const CODINGS: [Coding; 5] =
    [Coding::Big(4), Coding::Little(4), Coding::Variable, Coding::Big(2), Coding::Little(2)];
const MOST_GUESSES: usize = 3;
/// A number that could count so many bytes is no accident.
const SURE_LENGTH: usize = 1024;
/// A small number that is neither a power of two nor a multiple of what a loop is unrolled by.
const SMALL: &[u8] = b"101";

/// `message` with `new` in place of `range`.
pub fn replaced(message: &[u8], range: Range<usize>, new: &[u8]) -> Vec<u8> {
    let mut changed = message.to_vec();
    Fields::new(true).layout(message).splice(&mut changed, range.clone(), new, &range);
    changed
}

/// A piece of a message that stands there several times in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repetition {
    start: usize,
    unit: usize,
    copies: usize,
    /// The place of a number that is also taken for a length around it.
    guess: Option<usize>,
}

/// The lengths that are known to count `range`, and the other numbers before it that could.
fn lengths_around(message: &[u8], range: &Range<usize>) -> [Vec<Length>; 2] {
    let mut known = Fields::new(true).layout(message).lengths.clone();
    known.retain(|length| length.encloses(range));
    let (mut others, mut at) = (Vec::new(), range.start.saturating_sub(LONGEST_UNIT * 4));
    while at < range.start {
        let found = CODINGS.into_iter().find_map(|coding| {
            let (value, width) = coding.read(&message[at..])?;
            let (place, end) = (at..at + width, (at + width).checked_add(value)?);
            let is_free = known.iter().all(|it| it.place.end <= at || place.end <= it.place.start);
            let length = Length { start: at, body: place.end..end, place, coding };
            (is_free && end <= message.len() && length.encloses(range)).then_some(length)
        });
        at = found.as_ref().map_or(at + 1, |length| length.place.end);
        others.extend(found);
    }
    [known, others]
}

impl Repetition {
    /// The longest in `message`.
    pub fn of(message: &[u8]) -> Option<Self> {
        let mut longest: Option<Self> = None;
        for unit in 1..=LONGEST_UNIT.min(message.len() / FEWEST_COPIES) {
            let mut start = 0;
            while start + unit < message.len() {
                let pairs = message[start..].iter().zip(&message[start + unit..]);
                let alike = pairs.take_while(|(one, next)| one == next).count();
                let copies = alike / unit + 1;
                let least = longest.map_or(FEWEST_BYTES, |it| it.range().len() + 1);
                if copies >= FEWEST_COPIES && copies * unit >= least {
                    longest = Some(Self { start, unit, copies, guess: None });
                }
                start += alike + 1;
            }
        }
        longest
    }

    /// The pieces of `message` that may be the items of a list: what each length counts, and its
    /// whole record, alone and with the next, with and without a byte for a type before them.
    pub fn of_lists(message: &[u8]) -> Vec<Self> {
        let (layout, mut pieces) = (Fields::new(true).layout(message), Vec::new());
        for length in &layout.lengths {
            pieces.push(length.body.clone());
            let next = layout.lengths.iter().find(|it| it.place.start == length.body.end);
            for end in [Some(length), next].into_iter().flatten().map(|it| it.body.end) {
                pieces.extend([0, 1].map(|kind| length.place.start.saturating_sub(kind)..end));
            }
        }
        pieces.retain(|it| {
            it.start > 0 && (2..=LONGEST_UNIT).contains(&it.len()) && it.end <= message.len()
        });
        pieces
            .into_iter()
            .map(|it| Self { start: it.start, unit: it.len(), copies: 1, guess: None })
            .collect()
    }

    /// This, and the same with each of the nearest numbers before it taken for a length too.
    pub fn with_guesses(self, message: &[u8]) -> impl Iterator<Item = Self> + use<> {
        let [_, others] = lengths_around(message, &self.range());
        let guesses = others.into_iter().rev().take(MOST_GUESSES).map(|it| Some(it.place.start));
        [None].into_iter().chain(guesses).map(move |guess| Self { guess, ..self })
    }

    fn range(self) -> Range<usize> {
        self.start..self.start + self.unit * self.copies
    }

    /// One copy of the piece.
    pub fn unit(self, message: &[u8]) -> &[u8] {
        &message[self.start..][..self.unit]
    }

    /// `message` with as many copies as fit in `bytes`.
    pub fn resized(self, message: &[u8], bytes: usize) -> Vec<u8> {
        let range = self.range();
        let [mut lengths, mut others] = lengths_around(message, &range);
        others.retain(|it| range.len() >= SURE_LENGTH || Some(it.place.start) == self.guess);
        lengths.extend(others);
        lengths.sort_by_key(|length| length.place.start);
        let (mut changed, copies) =
            (message.to_vec(), self.unit(message).repeat(bytes / self.unit));
        Layout { lengths }.splice(&mut changed, range.clone(), &copies, &range);
        changed
    }
}

/// `message` with the copies of what it repeats divided by `divisor`.
pub fn shortened(message: &[u8], divisor: usize) -> Option<Vec<u8>> {
    let repetition = Repetition::of(message).filter(|it| it.copies >= divisor)?;
    Some(repetition.resized(message, repetition.range().len() / divisor))
}

/// `message` without its body, if it is a frame whose length counts all after its header.
fn emptied(message: &[u8]) -> Option<Vec<u8>> {
    let codings =
        [4, 3, 2, 1].into_iter().flat_map(|width| [Coding::Big(width), Coding::Little(width)]);
    let mut places =
        codings.flat_map(|coding| (0..message.len().min(4)).map(move |at| (at, coding)));
    places.find_map(|(at, coding)| {
        let (value, width) = coding.read(&message[at..]).filter(|it| it.0 > 0)?;
        let header = message
            .len()
            .checked_sub(value)
            .filter(|it| (at + width..=NUMBER_BYTES).contains(it))?;
        Some([&message[..at], &[0; 4][..width], &message[at + width..header]].concat())
    })
}

/// Guesses at a part that may come before `message`, which ends a request: the same frame, empty
/// or not, with a flag cleared.
pub fn unfinished(message: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    for frame in emptied(message).iter().map(Vec::as_slice).chain([message]) {
        for at in binary_places(frame).filter(|&at| at < NUMBER_BYTES && frame[at] != 0) {
            let cleared = if frame[at] > 0x80 { frame[at] & 0x7f } else { 0 };
            forms.push([&frame[..at], &[cleared], &frame[at + 1..]].concat());
        }
    }
    forms
}

/// The runs of digits, longest first.
fn numerals(message: &[u8]) -> Vec<Range<usize>> {
    let (mut all, mut start) = (Vec::new(), 0);
    for word in message.chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit()) {
        // Letters count only in what may be a hexadecimal number, which has a digit or is long.
        let is_number =
            word.iter().any(u8::is_ascii_digit) || word[0].is_ascii_hexdigit() && word.len() > 4;
        all.extend(is_number.then(|| start..start + word.len()));
        start += word.len();
    }
    all.sort_by_key(|range| std::cmp::Reverse(range.len()));
    all
}

/// The places near both ends of a message that is not text.
fn binary_places(message: &[u8]) -> impl Iterator<Item = usize> {
    let length = if starts_as_text(message) && message.is_ascii() { 0 } else { message.len() };
    (0..length).filter(move |at| *at < NUMBER_BYTES || length - at <= NUMBER_BYTES)
}

/// `message` with each of its numbers in turn made small.
pub fn lowered(message: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    for range in numerals(message).into_iter().filter(|range| range.len() > SMALL.len()) {
        // With its own first and last digit, it passes more of the checks that the number did.
        let ends = [message[range.start], b'0', message[range.end - 1]];
        forms.extend([SMALL, &ends].map(|small| replaced(message, range.clone(), small)));
    }
    for (at, width) in
        [2, 1].into_iter().flat_map(|width| binary_places(message).map(move |at| (at, width)))
    {
        if message.get(at..at + width).is_some_and(|it| it.iter().any(|&byte| byte != 0)) {
            forms.push([&message[..at], &[0; 2][..width], &message[at + width..]].concat());
        }
    }
    forms
}

/// `message` with each of its numbers in turn made larger.
pub fn raised(message: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let longer = numerals(message)
        .into_iter()
        .map(|range| replaced(message, range.clone(), &[&message[range], b"0"].concat()));
    let higher = binary_places(message).filter(|&at| message[at] < 0x40).map(|at| {
        [&message[..at], &[message[at].saturating_mul(8).clamp(1, 0x7f)], &message[at + 1..]]
            .concat()
    });
    longer.chain(higher)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_record_grows_and_shrinks_within_its_length() {
        let message = b"\x10\x0b\x91\x92\x83\x84\x83\x84\x83\x84\x83\x84\x95";
        let long = Repetition::of(message).unwrap().resized(message, 64);
        assert_eq!((long.len(), long[1], &long[long.len() - 3..]), (69, 67, &b"\x83\x84\x95"[..]));
        assert_eq!(shortened(&long, 8).unwrap(), message);
        assert_eq!(Repetition::of(b"abab"), None);
    }

    #[test]
    fn a_list_is_repeated_within_its_length() {
        let message = b"\x90\x00\x06\x81\x01\x82\x02\x83\x03";
        let long: Vec<_> =
            Repetition::of_lists(message).iter().map(|it| it.resized(message, 600)).collect();
        assert_eq!(long[0], [&b"\x90\x02\x58"[..], &message[3..].repeat(100)].concat());
    }

    #[test]
    fn a_list_in_nested_lengths_grows_and_shrinks_again() {
        let publish = |items: usize, outer: &[u8], inner: &[u8]| {
            let list = b"&\0\x03key\0\x05value".repeat(items);
            [b"2", outer, b"\0\x04news\0\x02", inner, b"\x01\x01", &list, b"hello"].concat()
        };
        let (short, long) =
            (publish(1, b"\x1d", b"\x0f"), publish(4000, b"\xb2\x96\x03", b"\xa2\x96\x03"));
        let pieces = Repetition::of_lists(&short).into_iter();
        assert!(
            pieces
                .flat_map(|it| it.with_guesses(&short))
                .any(|it| it.resized(&short, 52_000) == long)
        );
        assert!(shortened(&long, 16) == Some(publish(250, b"\xc3\x19", b"\xb4\x19")));
    }

    #[test]
    fn a_last_frame_becomes_an_empty_one_without_its_flag() {
        assert!(unfinished(b"\0\x03\x21\x01abc").contains(&b"\0\0\x21\0".to_vec()));
        assert!(unfinished(b"\x82\x02ab").contains(&b"\x02\0".to_vec()));
    }

    #[test]
    fn numbers_are_lowered_and_raised() {
        assert_eq!(lowered(b"SIZE 7000002 x\n"), [b"SIZE 101 x\n", b"SIZE 702 x\n"]);
        assert!(lowered(b"\x01\x7f\x20\0\x05").contains(&b"\x01\0\0\0\x05".to_vec()));
        assert_eq!(raised(b"SIZE 12\n").next().unwrap(), b"SIZE 120\n");
    }
}
