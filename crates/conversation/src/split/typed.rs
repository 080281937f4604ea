//! Corrects the encoding and line endings of a seed that was typed in an editor.

use super::Split;
use crate::Protocol;
use crate::protocol::textual::{self, Body};
use crate::text::{decode, take};

/// What had to be changed, in words.
pub type Changes = Vec<&'static str>;

/// The decoded text of `content`, unless it has control characters other than tab, CR and LF.
pub fn text(content: &[u8]) -> Option<(Vec<u8>, Changes)> {
    let decoded = decode(content);
    let mut changes = Vec::new();
    if *decoded != *content {
        let is_utf8 = content.starts_with(b"\xef\xbb\xbf");
        changes.push(if is_utf8 { "dropped the byte order mark" } else { "read it as UTF-16" });
    }
    let text = decoded.strip_suffix(b"\x1a").inspect(|_| changes.push("dropped a last Ctrl-Z"));
    let text = text.unwrap_or(&decoded);
    let is_typed = |byte: &u8| !byte.is_ascii_control() || b"\t\r\n".contains(byte);
    (!text.is_empty() && text.iter().all(is_typed)).then(|| (text.into(), changes))
}

/// `text` with the line endings that `split` wants. Nothing, if that is not made of lines.
pub fn mend(split: &Split, text: &[u8], changes: &mut Changes) -> Option<Vec<u8>> {
    let mut mender = Mender { rest: text, out: Vec::new(), changes, ending: b"\r\n" };
    match split {
        Split::Protocol(Protocol::Ftp | Protocol::Smtp | Protocol::Ssh) => mender.lines(),
        Split::Protocol(
            kin @ (Protocol::Http | Protocol::Ipp | Protocol::Rtsp | Protocol::Sip),
        ) => {
            mender.requests(*kin == Protocol::Sip);
        }
        Split::Delimiter(bytes) if bytes.ends_with(b"\r\n") => mender.lines(),
        Split::Delimiter(bytes) if bytes.ends_with(b"\n") => {
            // Either ending will do, so the author's stays.
            mender.out = text.into();
            let last = text.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
            if !last.is_empty() && !starts_as_binary(last) {
                let has_crlf = text.windows(2).any(|pair| pair == b"\r\n");
                mender.out.extend_from_slice(if has_crlf { mender.ending } else { b"\n" });
                mender.note("ended the last line");
            }
        }
        Split::Delimiter(_) => mender.out = text.into(),
        _ => return None,
    }
    Some(mender.out)
}

/// The first line with blanks that an editor does not show. They may be meant, so they stay.
pub fn stray_blanks(split: &Split, text: &[u8]) -> Option<usize> {
    let ends_in_blank_line = matches!(split, Split::Protocol(Protocol::Ftp | Protocol::Smtp))
        && text.ends_with(b"\n\r\n");
    let (mut rest, mut number) = (text, 0);
    while let Some(line) = textual::line(&mut rest) {
        number += 1;
        if matches!(line, [.., b' ' | b'\t']) {
            return Some(number);
        }
    }
    ends_in_blank_line.then_some(number)
}

/// Whether a message starts here that no editor wrote. A command or a method starts in ASCII, and
/// any other typed line with a whole character.
fn starts_as_binary(rest: &[u8]) -> bool {
    rest.utf8_chunks().next().is_some_and(|start| start.valid().is_empty())
}

struct Mender<'a> {
    rest: &'a [u8],
    out: Vec<u8>,
    changes: &'a mut Changes,
    ending: &'static [u8],
}

impl<'a> Mender<'a> {
    fn note(&mut self, change: &'static str) {
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }

    /// Copies a line, and gives it without its ending.
    fn line(&mut self) -> Option<&'a [u8]> {
        if self.rest.is_empty() {
            return None;
        }
        let end = self.rest.iter().position(|byte| b"\r\n".contains(byte));
        let (line, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = match rest {
            [b'\r', b'\n', rest @ ..] => rest,
            // The second is what CRLF becomes when it is converted once more.
            [b'\r', b'\r', b'\n', rest @ ..] | [_, rest @ ..] => {
                self.note("ended its lines with CRLF");
                rest
            }
            [] => {
                self.note("ended the last line");
                rest
            }
        };
        self.out.extend_from_slice(line);
        self.out.extend_from_slice(self.ending);
        Some(line)
    }

    fn lines(&mut self) {
        while !starts_as_binary(self.rest) && self.line().is_some() {}
        self.copy(self.rest.len());
    }

    /// Copies lines through the next blank one, which it adds if the text ends first.
    fn block(&mut self) {
        while let Some(line) = self.line() {
            if line.is_empty() {
                return;
            }
        }
        self.out.extend_from_slice(self.ending);
        self.note("added the blank line after the headers");
    }

    /// The head of each request is lines. Its body is bytes, which were counted.
    fn requests(&mut self, is_sip: bool) {
        while !self.rest.is_empty() {
            if self.rest.trim_ascii().is_empty() {
                return self.note("dropped the blank end");
            } else if starts_as_binary(self.rest) {
                return self.copy(self.rest.len());
            } else if self.rest.starts_with(b"\r\n") {
                self.line();
                continue;
            } else if b"\r\n".contains(&self.rest[0]) {
                self.rest = &self.rest[1..];
                self.note("dropped blank lines between messages");
                continue;
            }
            let start = self.out.len();
            self.block();
            let mut head = &self.out[start..];
            let is_response = textual::line(&mut head).is_some_and(|l| l.starts_with(b"HTTP/"));
            match textual::headers(is_sip, &mut head) {
                Body::Sized(length) => self.body(length),
                Body::Chunked => self.chunks(),
                Body::Unstated if is_response && !self.rest.starts_with(b"HTTP/") => {
                    self.copy(self.rest.len());
                }
                Body::Unstated => {}
            }
        }
    }

    fn chunks(&mut self) {
        while let Some(length @ 1..) = self.line().and_then(textual::chunk_size) {
            self.body(length);
            self.line();
        }
        self.block();
    }

    /// A body stays as it is, unless its length fits only with CRLF, as one in SDP often does.
    fn body(&mut self, length: usize) {
        let is_end = |rest: &[u8]| matches!(rest, [] | [b'\r' | b'\n', ..]);
        let fits = self
            .rest
            .split_at_checked(length)
            .is_some_and(|(body, rest)| is_end(rest) || body.ends_with(b"\n"));
        let (mut size, mut taken) = (0, 0);
        for line in self.rest.split_inclusive(|&byte| byte == b'\n') {
            if fits || size >= length || line.ends_with(b"\r\n") || line.len() > length {
                break;
            }
            size += line.strip_suffix(b"\n").unwrap_or(line).len() + 2;
            taken += line.len();
        }
        // What follows must be able to start a message, as a method does.
        let (next, _) = take(&self.rest[taken..], u8::is_ascii_alphabetic);
        if taken > 0 && size == length && !next.iter().any(u8::is_ascii_lowercase) {
            let end = self.out.len() + length;
            while self.out.len() < end && self.line().is_some() {}
        } else {
            self.copy(length);
        }
    }

    fn copy(&mut self, length: usize) {
        let (taken, rest) = self.rest.split_at(length.min(self.rest.len()));
        self.out.extend_from_slice(taken);
        self.rest = rest;
    }
}
