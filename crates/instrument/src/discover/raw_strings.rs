//! Keeps the lines of preprocessed C++ in step with its source after a raw string of several lines.
//!
//! `clang -E` copies such a string, does not count its line breaks, and then makes up for them with
//! empty lines. Everything after it would be that many lines too far down.

use memchr::memmem;

/// The standard allows no longer delimiter.
const LONGEST_DELIMITER: usize = 16;

/// `text` without those empty lines.
pub(crate) fn realign(mut text: &[u8]) -> Vec<u8> {
    let (mut realigned, mut uncounted) = (Vec::with_capacity(text.len()), 0);
    while !text.is_empty() {
        let mut end = 0;
        // The line goes on after each raw string that begins in it.
        let line_end = loop {
            let line_end =
                memchr::memchr(b'\n', &text[end..]).map_or(text.len(), |at| end + at + 1);
            let mut starts = memmem::find_iter(&text[end..line_end], b"R\"").map(|at| end + at);
            let Some(string) = starts.find_map(|start| Some(start..string_end(text, start)?))
            else {
                break line_end;
            };
            uncounted += memchr::memchr_iter(b'\n', &text[string.clone()]).count();
            end = string.end;
        };
        realigned.extend_from_slice(&text[..line_end]);
        text = &text[line_end..];
        // A longer gap gets a line marker, which is right.
        text = text.strip_prefix(&*vec![b'\n'; std::mem::take(&mut uncounted)]).unwrap_or(text);
    }
    realigned
}

/// Where the raw string ends whose `R` is at `start`, if it is one.
fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let prefix =
        text[..start].rsplit(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next()?;
    let rest = &text[start + 2..];
    let length = rest.iter().take(LONGEST_DELIMITER + 1).position(|&byte| byte == b'(')?;
    let delimiter = &rest[..length];
    let is_raw = matches!(prefix, b"" | b"L" | b"u" | b"U" | b"u8")
        && delimiter.iter().all(|byte| byte.is_ascii_graphic() && !b")\\\",".contains(byte));
    let closing = [b")", delimiter, b"\""].concat();
    Some(start + 2 + memmem::find(rest, &closing).filter(|_| is_raw)? + closing.len())
}
