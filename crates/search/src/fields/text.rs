//! Finds lengths that are written in digits.

use memchr::{memchr, memmem};

use super::layout::{Coding, Length};

/// Bounds on the work for one message: its lines, how far off a blank one may be, and how near
/// to the end of a line a number must be.
const MOST_LINES: usize = 64;
const LONGEST_HEADERS: usize = 8192;
const LINE_END: usize = 64;

pub fn find_lengths(message: &[u8], found: &mut Vec<Length>) {
    if let Some(length) = counted_string(message) {
        return found.push(length);
    }
    let mut start = 0;
    for _ in 0..MOST_LINES {
        let Some(end) = memchr(b'\n', &message[start..]).map(|at| start + at + 1) else { return };
        let length = in_line(message, start, end);
        start = length.as_ref().map_or(end, |length| length.body.end);
        found.extend(length);
    }
}

fn number(digits: &[u8], radix: u32) -> Option<usize> {
    let text = str::from_utf8(digits).ok().filter(|text| text.len() < 8)?;
    usize::from_str_radix(text, radix).ok()
}

/// A message such as `3:abc`, with at most a separator and a line ending after it.
fn counted_string(message: &[u8]) -> Option<Length> {
    let width = message.iter().position(|byte| !byte.is_ascii_digit())?;
    let body = width + 1..width + 1 + number(&message[..width], 10)?;
    let fits = matches!(message[width], b':' | b' ') && message.len().checked_sub(body.end)? <= 2;
    fits.then_some(Length { start: 0, place: 0..width, coding: Coding::Decimal, body })
}

/// The last number in a line that counts the next line, or all after the next blank one.
fn in_line(message: &[u8], start: usize, end: usize) -> Option<Length> {
    let line = message[start..end].trim_ascii_end();
    let ending = &message[start + line.len()..end];
    let next_line = |size: usize| {
        let after = message.get(end + size..).filter(|_| size > 0)?;
        (after.is_empty() || after.starts_with(ending)).then_some(end..end + size)
    };
    if let Some(body) = number(line, 16).and_then(next_line) {
        let place = start..start + line.len();
        return Some(Length { start, place, coding: Coding::Hexadecimal, body });
    }
    let blank: &[u8] = if ending == b"\n" { b"\n\n" } else { b"\n\r\n" };
    let ahead = &message[end - 1..message.len().min(end + LONGEST_HEADERS)];
    let rest = memmem::find(ahead, blank).map(|at| end - 1 + at + blank.len()..message.len());
    let after_blank = |size: usize| rest.clone().filter(|rest| rest.len() == size);
    let mut at = line.len();
    line.rsplit(|byte| !byte.is_ascii_digit()).take(LINE_END).find_map(|digits| {
        let place = start + at - digits.len()..start + at;
        at = at.saturating_sub(digits.len() + 1);
        // Digits after a letter or a dot are part of a name or a version.
        let before = message[start..place.start].last();
        let is_alone = before.is_none_or(|&byte| !byte.is_ascii_alphabetic() && byte != b'.');
        let size = number(digits, 10).filter(|_| is_alone)?;
        let body = after_blank(size).or_else(|| next_line(size))?;
        Some(Length { start, place, coding: Coding::Decimal, body })
    })
}
