//! Bytes, paths and numbers as text that is safe to show.

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::Target;

/// `bytes` as text, with everything escaped that is not printable, a tab or a line feed.
pub fn printable(bytes: &[u8]) -> String {
    sanitize(bytes, true)
}

/// Like [`printable`], but tabs and line feeds are escaped too.
pub fn printable_line(bytes: impl AsRef<[u8]>) -> String {
    sanitize(bytes.as_ref(), false)
}

fn sanitize(bytes: &[u8], keep_layout: bool) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match character {
                '\n' | '\t' if keep_layout => text.push(character),
                _ if character.is_control() || reorders => text.extend(character.escape_default()),
                _ => text.push(character),
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// Shows any bytes as printable ASCII, as they stand between the quotes of a `send` line.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b'\r' => text.push_str("\\r"),
            b'\n' => text.push_str("\\n"),
            b'\t' => text.push_str("\\t"),
            b'\\' => text.push_str("\\\\"),
            b'"' => text.push_str("\\\""),
            b' '..=b'~' => text.push(char::from(byte)),
            _ => _ = write!(text, "\\x{byte:02x}"),
        }
    }
    text
}

/// A path or an argument, fit to be pasted into a shell.
pub fn quoted(word: impl AsRef<Path>) -> String {
    let word = word.as_ref().to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-+:,=@".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 run`, or `2,000 runs`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Seconds since 1970, in the form that `--clock` takes.
pub fn date(seconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(seconds.min(Target::LATEST_CLOCK));
    humantime::format_rfc3339_seconds(time).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped() {
        assert_eq!(grouped(1_002_003), "1,002,003");
    }

    #[test]
    fn control_characters_stay_text() {
        assert_eq!(printable(b"a\x1b[2J\r\n\xff\xc2\x9b\xc3\xa9"), "a\\u{1b}[2J\\r\n\\xff\\u{9b}é");
        assert_eq!(printable_line("a\n\u{202e}".as_bytes()), "a\\n\\u{202e}");
    }
}
