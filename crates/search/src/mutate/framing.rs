//! Guesses how a message is framed, by lines or by lengths, with no knowledge of its protocol.

use std::ops::Range;

use crate::tuning::HEADER_BYTES;

/// The CRLF or LF at the end of `message`, or nothing.
pub fn line_ending(message: &[u8]) -> &'static [u8] {
    match message {
        [.., b'\r', b'\n'] => b"\r\n",
        [.., b'\n'] => b"\n",
        _ => b"",
    }
}

/// The word around `at`. Between two separators it is empty.
pub fn word_at(message: &[u8], at: usize) -> Range<usize> {
    let inside = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | 128..);
    let before = message[..at].iter().rev().take_while(inside).count();
    at - before..at + message[at..].iter().take_while(inside).count()
}

/// Updates the fields that held the length of `original`, or of what follows them in it.
pub fn repair_lengths(original: &[u8], mutant: &mut [u8]) {
    let (old, new) = (original.len(), mutant.len());
    if old == new || original.ends_with(b"\n") && starts_as_text(original) {
        return;
    }
    let header = HEADER_BYTES.min(old).min(new);
    let mut at = 0;
    while at < header {
        // Wider fields end in, or start with, one of these.
        let layouts = [(2, true), (2, false), (1, true)];
        let repaired = layouts.into_iter().find(|&(width, big_endian)| {
            let field = at..at + width;
            if field.end > header || original[field.clone()] != mutant[field.clone()] {
                return false;
            }
            let value = read(&original[field.clone()], big_endian);
            // It counts the whole message, or from its own end, or from a little further on.
            let Some(uncounted) = old.checked_sub(value) else { return false };
            let counts =
                value > 0 && (uncounted == 0 || (field.end..field.end + 4).contains(&uncounted));
            match new.checked_sub(uncounted).filter(|value| counts && value >> (8 * width) == 0) {
                Some(value) => {
                    mutant[field.clone()].copy_from_slice(&value.to_le_bytes()[..width]);
                    if big_endian {
                        mutant[field].reverse();
                    }
                    true
                }
                None => false,
            }
        });
        at += repaired.map_or(1, |(width, _)| width);
    }
}

fn read(field: &[u8], big_endian: bool) -> usize {
    let shift_in = |value: usize, byte: &u8| value << 8 | usize::from(*byte);
    if big_endian { field.iter().fold(0, shift_in) } else { field.iter().rev().fold(0, shift_in) }
}

pub fn starts_as_text(message: &[u8]) -> bool {
    let printable = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    message.iter().take(HEADER_BYTES).all(printable)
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
        let fixed = [(4, true), (4, false), (2, true), (2, false)].into_iter().flat_map(|layout| {
            (0..HEADER_BYTES / 2).map(move |at| tile(session, |rest| fixed_frame(rest, at, layout)))
        });
        let variable = (0..2).map(|at| tile(session, |rest| variable_frame(rest, at)));
        let bytes = (0..2).map(|at| tile(session, |rest| fixed_frame(rest, at, (1, true))));
        fixed.chain(variable).chain(bytes).flatten().find(|parts| parts.len() > 1)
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

fn fixed_frame(rest: &[u8], at: usize, (width, big_endian): (usize, bool)) -> Option<usize> {
    Some(at + width + read(rest.get(at..at + width)?, big_endian))
}

/// A length with seven bits in each byte, lowest first.
fn variable_frame(rest: &[u8], at: usize) -> Option<usize> {
    let field = rest.get(at..)?;
    let width = 1 + field.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let value =
        field[..width].iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
    Some(at + width + value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grown(original: &[u8]) -> Vec<u8> {
        let mut mutant = [original, b"++"].concat();
        repair_lengths(original, &mut mutant);
        mutant
    }

    #[test]
    fn lengths_follow_the_size() {
        assert_eq!(grown(b"\x30\x03abc"), b"\x30\x05abc++");
        assert_eq!(grown(b"\x30\x07\x00\x05abcde"), b"\x30\x09\x00\x07abcde++");
        assert_eq!(grown(b"\x03\0\0\0abc"), b"\x05\0\0\0abc++");
        assert_eq!(grown(&[&[0, 255][..], &[b'a'; 255]].concat())[..2], [1, 1]);
    }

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
