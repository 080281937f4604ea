//! Reads text however an editor saved it.

use std::borrow::Cow;

use encoding_rs::Encoding;

/// What is wrong with a file's content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct ParseError {
    /// Where, counted from 1, if the content is text.
    pub line: Option<usize>,
    /// The cause and the remedy. It holds no control characters.
    pub message: String,
}

impl ParseError {
    pub(crate) fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    pub(crate) fn whole(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }
}

/// Drops a byte order mark, and turns the UTF-16 that one announces into UTF-8. All other bytes
/// stay as they are, because a message need not be text: Telnet's `ff fe 01` is no UTF-16.
pub fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(bytes) {
        None => bytes.into(),
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => bytes[mark..].into(),
        Some((encoding, mark)) => encoding
            .decode_without_bom_handling_and_without_replacement(&bytes[mark..])
            .map_or(bytes.into(), |text| text.into_owned().into_bytes().into()),
    }
}

/// The lines that are neither blank nor comments, trimmed and numbered. LF, CRLF and CR end one.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = text.split(|&byte| byte == b'\n');
    let lines = lines.flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r'));
    (1..).zip(lines.map(<[u8]>::trim_ascii)).filter(|(_, line)| !is_blank(line))
}

/// Whether nothing but blanks and a comment are left.
pub(crate) fn is_blank(rest: &[u8]) -> bool {
    matches!(rest.trim_ascii_start(), [] | [b'#', ..])
}

/// Splits off the leading bytes that pass `test`, and the blanks after them.
pub(crate) fn take(text: &[u8], test: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| test(byte)).count());
    (taken, rest.trim_ascii_start())
}

/// Reads decimal digits.
pub(crate) fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// The start of `text`, fit for an error message.
pub(crate) fn excerpt(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let more = if text.len() > SHOWN { "..." } else { "" };
    format!("`{}{more}`", statewalk_model::text::escape(&text[..text.len().min(SHOWN)]))
}
