//! Finds binary lengths. Any small number may be one, so each is scored by what it would explain.

use std::ops::Range;

use super::evidence::{Evidence, LONGEST_HEADER, WIDE_CODINGS};
use super::layout::{Coding, Length};

/// Bounds on the work for one message.
const DEEPEST: usize = 6;
const SCANNED_BYTES: usize = 2048;
const MOST_LENGTHS: usize = 128;
/// A field is taken for text if so many of its first bytes are.
const TEXT_BYTES: usize = 64;

/// The scores are roughly bits of surprise. A length needs more than this.
const THRESHOLD: i32 = 6;
/// Its bytes end with those around it; or where another length starts; or just before one.
const ENDS_FLUSH: i32 = 7;
const ENDS_AT_LENGTH: i32 = 5;
const ENDS_NEAR_LENGTH: i32 = 3;
/// Its number is big-endian and wide, as most protocols have it; or wide in another way.
const BIG_ENDIAN: i32 = 3;
const OTHER_WIDE: i32 = 1;
/// It counts one byte, which any 1 seems to do.
const ONE_BYTE_PENALTY: i32 = 3;
/// It counts text: a point for each byte up to the first, and the second if the text ends there.
const MOST_TEXT: usize = 7;
const ENDS_TEXT: i32 = 2;
/// The target has read just so many bytes, or has compared that number.
const WAS_READ: i32 = 7;
const WAS_COMPARED: i32 = 3;

/// A buffer that one search for lengths leaves to the next.
pub type Scratch = Vec<Option<Coding>>;

struct Finder<'a> {
    message: &'a [u8],
    evidence: &'a Evidence,
    found: &'a mut Vec<Length>,
    /// The best length that starts at each offset, within the range that is being looked at.
    best: &'a mut Scratch,
}

pub fn find_lengths(message: &[u8], known: &Evidence, found: &mut Vec<Length>, best: &mut Scratch) {
    best.clear();
    best.resize(message.len().min(SCANNED_BYTES), None);
    let mut finder = Finder { message, evidence: known, found, best };
    let start = finder.header();
    finder.within(start..message.len(), 0);
}

fn codings() -> impl Iterator<Item = Coding> {
    WIDE_CODINGS.into_iter().chain([Coding::Big(1), Coding::Variable])
}

fn is_printable(byte: &u8) -> bool {
    (b' '..=b'~').contains(byte)
}

impl Finder<'_> {
    /// Looks for a length that counts the whole message, or all after a header. Returns where
    /// others may start.
    fn header(&mut self) -> usize {
        let size = self.message.len();
        for at in 0..size.min(LONGEST_HEADER / 2) {
            // A type before a length equals the whole size now and then.
            let next = self.message.get(at + 1).map(|&next| at + 2 + usize::from(next));
            let narrow = (at < 2 && next != Some(size)).then_some(Coding::Big(1));
            for coding in WIDE_CODINGS.into_iter().chain(narrow) {
                let Some((value, width)) = coding.read(&self.message[at..]) else { continue };
                let Some(start) = size.checked_sub(value) else { continue };
                let is_header = match start.checked_sub(at + width) {
                    _ if start == 0 || self.evidence.has_seen((at, coding, start)) => true,
                    // Nothing lies between, so it is found as any other is.
                    Some(0) if value > 0 => return 0,
                    _ if value == 0 || start > LONGEST_HEADER => false,
                    Some(1..=3) if at < 4 && width > 1 && value > 3 => {
                        !self.is_text(at + width..at + width + value)
                    }
                    Some(_) => width > 2 && self.evidence.was_compared(value),
                    None => false,
                };
                if is_header {
                    let place = at..at + width;
                    self.found.push(Length { start: 0, place, coding, body: start..size });
                    return start.max(at + width);
                }
            }
        }
        0
    }

    fn within(&mut self, range: Range<usize>, depth: usize) {
        if depth == DEEPEST || self.tile(&range, depth) {
            return;
        }
        let end = range.end.min(self.best.len());
        for at in (range.start..end).rev() {
            let scored =
                codings().filter_map(|coding| Some((self.score(at, coding, &range)?, coding)));
            // Of equals, the first is the widest.
            let best =
                scored.min_by_key(|&(score, _)| -score).filter(|&(score, _)| score > THRESHOLD);
            self.best[at] = best.map(|(_, coding)| coding);
        }
        let mut at = range.start;
        while at < end && self.found.len() < MOST_LENGTHS {
            let length = self.best[at].and_then(|coding| self.length(at, at, coding, range.end));
            at = length.map_or(at + 1, |length| self.add(length, depth));
        }
    }

    /// Returns where the length's bytes end.
    fn add(&mut self, length: Length, depth: usize) -> usize {
        let body = length.body.clone();
        self.found.push(length);
        if !self.is_text(body.clone()) {
            self.within(body.clone(), depth + 1);
        }
        body.end
    }

    fn length(&self, start: usize, at: usize, coding: Coding, end: usize) -> Option<Length> {
        let (value, width) = coding.read(self.message.get(at..end)?)?;
        let (place, body) = (at..at + width, at + width..at + width + value);
        (body.end <= end).then_some(Length { start, place, coding, body })
    }

    fn is_text(&self, range: Range<usize>) -> bool {
        self.message.get(range).is_some_and(|bytes| bytes.iter().take(TEXT_BYTES).all(is_printable))
    }

    fn score(&self, at: usize, coding: Coding, range: &Range<usize>) -> Option<i32> {
        let Length { place, body, .. } =
            self.length(at, at, coding, range.end).filter(|length| !length.body.is_empty())?;
        let starts_length =
            |at: usize| at < range.end && matches!(self.best.get(at), Some(Some(_)));
        let mut score = match coding {
            Coding::Big(1) => 0,
            Coding::Variable if place.len() == 1 => return None,
            Coding::Big(_) => BIG_ENDIAN,
            Coding::Little(_) | Coding::Variable | Coding::Decimal | Coding::Hexadecimal => {
                OTHER_WIDE
            }
        };
        score += match body.end {
            end if end == range.end => ENDS_FLUSH + i32::from(body.len() > 2),
            end if starts_length(end) => ENDS_AT_LENGTH,
            end if starts_length(end + 1) || starts_length(end + 2) || end + 1 == range.end => {
                ENDS_NEAR_LENGTH
            }
            _ => 0,
        };
        let is_in_text = at > range.start && self.is_text(at - 1..place.end + 1);
        if is_in_text || body.len() == 1 {
            score -= if is_in_text { THRESHOLD } else { ONE_BYTE_PENALTY };
        } else if self.is_text(body.clone()) {
            let ends_text = !self.message.get(body.end).is_some_and(is_printable);
            score += body.len().min(MOST_TEXT) as i32 + ENDS_TEXT * i32::from(ends_text);
        }
        if body.len() > 2 && self.evidence.was_read(body.len()) {
            score += WAS_READ;
        } else if body.len() > 3 && self.evidence.was_compared(body.len()) {
            score += WAS_COMPARED;
        }
        Some(score)
    }

    /// Takes `range` for a list of records, each a type and a length, if such fill it exactly.
    fn tile(&mut self, range: &Range<usize>, depth: usize) -> bool {
        let wide =
            WIDE_CODINGS.into_iter().flat_map(|coding| (0..=4).map(move |kind| (kind, coding, 2)));
        for (kind, coding, fewest) in wide.chain([(1, Coding::Big(1), 3), (0, Coding::Big(1), 3)]) {
            let (mut at, mut filled) = (range.start, 0);
            while let Some(length) = self.length(at, at + kind, coding, range.end) {
                (at, filled) = (length.body.end, filled + usize::from(!length.body.is_empty()));
            }
            if at == range.end && filled >= fewest {
                at = range.start;
                while self.found.len() < MOST_LENGTHS
                    && let Some(length) = self.length(at, at + kind, coding, range.end)
                {
                    at = self.add(length, depth);
                }
                return true;
            }
        }
        false
    }
}
