//! Guesses how a message is framed, by lines or by lengths, with no knowledge of its protocol.

use std::ops::Range;

use super::Coding;
use crate::tuning::HEADER_BYTES;

/// Replaces `range` with `new`, which may be of another size, within the buffer.
pub fn replace(message: &mut Vec<u8>, range: Range<usize>, new: &[u8]) {
    let (old_len, end) = (message.len(), range.start + new.len());
    let new_len = old_len - range.len() + new.len();
    message.resize(old_len.max(new_len), 0);
    message.copy_within(range.end..old_len, end);
    message[range.start..end].copy_from_slice(new);
    message.truncate(new_len);
}

/// How many bytes two messages share at their start, and how many more at their end.
pub fn common_ends(first: &[u8], second: &[u8]) -> (usize, usize) {
    let same = |(a, b): &(&u8, &u8)| a == b;
    let start = first.iter().zip(second).take_while(same).count();
    let ends = first[start..].iter().rev().zip(second[start..].iter().rev());
    (start, ends.take_while(same).count())
}

/// The CRLF or LF at the end of `message`, or nothing.
pub fn line_ending(message: &[u8]) -> &'static [u8] {
    match message {
        [.., b'\r', b'\n'] => b"\r\n",
        [.., b'\n'] => b"\n",
        _ => b"",
    }
}

/// The run of bytes around `at` that are all `inside`.
fn span_at(message: &[u8], at: usize, inside: impl Fn(&&u8) -> bool) -> Range<usize> {
    let before = message[..at].iter().rev().take_while(&inside).count();
    at - before..at + message[at..].iter().take_while(&inside).count()
}

/// The word around `at`. Between two separators it is empty.
pub fn word_at(message: &[u8], at: usize) -> Range<usize> {
    span_at(message, at, |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | 128..))
}

/// The line around `at`, without its line ending.
pub fn line_at(message: &[u8], at: usize) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &message[..at]).map_or(0, |newline| newline + 1);
    let end = memchr::memchr(b'\n', &message[at..]).map_or(message.len(), |newline| at + newline);
    start..end - usize::from(message[start..end].ends_with(b"\r"))
}

/// What lies between the blanks around `at`.
pub fn argument_at(message: &[u8], at: usize) -> Range<usize> {
    span_at(message, at, |byte| !byte.is_ascii_whitespace())
}

pub fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

pub fn starts_as_text(message: &[u8]) -> bool {
    is_text(&message[..message.len().min(HEADER_BYTES)])
}

/// The messages that a whole session seems to consist of, if there are several.
pub fn split(session: &[u8]) -> Option<Vec<&[u8]>> {
    let parts = if starts_as_text(session) {
        // A blank line ends a message where headers follow the first line, or nothing does.
        let second = memchr::memchr(b'\n', session)? + 1;
        let blocks = matches!(session.get(word_at(session, second).end), Some(b':'))
            || session[second..].starts_with(b"\r\n");
        let blocks = blocks && memchr::memmem::find(session, b"\r\n\r\n").is_some();
        let ending: &[u8] = if blocks { b"\r\n\r\n" } else { b"\n" };
        tile(session, |rest| {
            Some(memchr::memmem::find(rest, ending).map_or(rest.len(), |at| at + ending.len()))
        })
    } else {
        let wide = [Coding::Big(4), Coding::Little(4), Coding::Big(2), Coding::Little(2)];
        let wide = wide.map(|coding| (coding, HEADER_BYTES / 2));
        let codings = wide.into_iter().chain([(Coding::Variable, 2), (Coding::Big(1), 2)]);
        let shapes = codings.flat_map(|(coding, end)| (0..end).map(move |at| (coding, at)));
        let mut tilings = shapes.filter_map(|(coding, at)| {
            tile(session, |rest| {
                coding.read(rest.get(at..)?).map(|(size, width)| at + width + size)
            })
        });
        tilings.find(|parts| parts.len() > 1)
    };
    parts.filter(|parts| parts.len() > 1)
}

/// Cuts `rest` into frames, if they account for every byte.
fn tile(mut rest: &[u8], size: impl Fn(&[u8]) -> Option<usize>) -> Option<Vec<&[u8]>> {
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let (part, after) = rest.split_at_checked(size(rest)?)?;
        parts.push(part);
        rest = after;
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sessions_are_split() {
        let sessions: [&[&[u8]]; 6] = [
            &[b"PWD\r\n", b"QUIT\r\n", b"\r\n"],
            &[b"PWD\n", b"QUIT"],
            &[b"USER a\r\n", b"QUIT\r\n"],
            &[b"GET /\r\nA: b\r\n\r\n", b"GET /x\r\n\r\n"],
            &[b"\x16\x03\x01\x00\x02hi", b"\x14\x03\x01\x00\x01!"],
            &[b"\x10\x03abc", b"\xc0\x00", b"\x30\x01z"],
        ];
        for parts in sessions {
            assert_eq!(split(&parts.concat()).as_deref(), Some(parts));
        }
        assert_eq!(split(b"QUIT\r\n"), None);
    }
}
