//! Reads a list of names, one on each line, as in SGFuzz's block list.

use std::path::Path;

use crate::{ParseError, ReadError, files, text};

/// The most names in one list.
pub const MAX_NAMES: usize = 10_000;

/// Reads a file of names.
pub fn read_names(path: &Path) -> Result<Vec<String>, ReadError> {
    parse_names(&files::read(path)?).map_err(|why| ReadError::new(path, why))
}

/// Reads the content of such a file. Blank lines and `#` comments are skipped.
pub fn parse_names(content: &[u8]) -> Result<Vec<String>, ParseError> {
    let mut names = Vec::new();
    for (number, line) in text::lines(&text::decode(content)) {
        // Bytes that are not UTF-8 may stand in a comment.
        let line = String::from_utf8_lossy(line);
        let name = bare(&line);
        if name.contains(|c: char| c == char::REPLACEMENT_CHARACTER || c.is_control()) {
            let found = text::excerpt(name.as_bytes());
            let remedy = "write one name on each line, and save the file as UTF-8";
            return Err(ParseError::at(number, format!("{found} is no name; {remedy}")));
        }
        if !name.is_empty() {
            names.push(name.to_owned());
        }
        if names.len() > MAX_NAMES {
            return Err(ParseError::whole(format!("more than {MAX_NAMES} names; list fewer")));
        }
    }
    Ok(names)
}

/// A line without its comment, and without what editors and spreadsheets put around a word.
fn bare(line: &str) -> &str {
    let is_wrapping = |c: char| c.is_whitespace() || ",;\"'“”‘’\u{feff}\u{200b}\u{1a}".contains(c);
    line.split('#').next().unwrap_or_default().trim_matches(is_wrapping)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        let wide: Vec<u8> =
            "\u{feff}rc\r\nconn.state".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in [
            b"rc\nconn.state\n".as_slice(),
            b"\xef\xbb\xbf# noise\r\n\r\n\trc # caf\xe9\rconn.state\r\n\x1a",
            "\"rc\",\n\u{feff}conn.state\u{a0}\n".as_bytes(),
            &wide,
        ] {
            assert_eq!(parse_names(content).unwrap(), ["rc", "conn.state"]);
        }
        assert_eq!(parse_names(b"rc\n\x7fELF\x02").unwrap_err().line, Some(2));
    }
}
