//! Keeps what a target wrote from acting on a terminal.

use std::fmt::Write;

/// `bytes` as text, with everything escaped that is not printable, a tab or a line feed.
pub fn printable(bytes: &[u8]) -> String {
    escape(bytes, true)
}

/// Like [`printable`], but tabs and line feeds are escaped too.
pub fn printable_line(bytes: &[u8]) -> String {
    escape(bytes, false)
}

fn escape(bytes: &[u8], keep_layout: bool) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_stay_text() {
        assert_eq!(printable(b"a\x1b[2J\r\n\xff\xc2\x9b\xc3\xa9"), "a\\u{1b}[2J\\r\n\\xff\\u{9b}é");
        assert_eq!(printable_line("a\n\u{202e}".as_bytes()), "a\\n\\u{202e}");
    }
}
