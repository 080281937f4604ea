//! The text that two programs may send otherwise, by design.

use std::borrow::Cow;

use anyhow::{Error, Result};
use regex::bytes::Regex;
use statewalk_model::compile_pattern;
use statewalk_model::text::escape;

use crate::findings::verdict::{is_date_word, is_version};

#[derive(Default)]
pub struct Masks(Vec<Regex>);

impl Masks {
    /// Says whether it is a new one.
    pub fn add(&mut self, pattern: &str) -> Result<bool> {
        let is_new = !self.patterns().any(|known| known == pattern);
        self.0.extend(is_new.then(|| compile_pattern(pattern)).transpose().map_err(Error::msg)?);
        Ok(is_new)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Regex::as_str)
    }

    pub fn apply<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.iter().fold(bytes.into(), |bytes, mask| match mask.is_match(&bytes) {
            true => mask.replace_all(&bytes, &b"*"[..]).into_owned().into(),
            false => bytes,
        })
    }
}

/// The pattern for either of two texts.
pub fn either(one: &str, other: &str) -> String {
    let mut both = [one, other];
    // The shorter may be the start of the longer.
    both.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let literal = |text: &str| {
        let character = |byte: u8| match byte {
            b' '..=b'~' => regex::escape(&char::from(byte).to_string()),
            _ => escape(&[byte]),
        };
        text.bytes().map(character).collect::<String>()
    };
    both.map(literal).join("|")
}

/// A pattern for the words in which two lines differ, if those tell of a version or of the day of a
/// build. Each must be a side's own, as a range or an address that it has worked out is not.
pub fn for_versions(
    one: &[u8],
    other: &[u8],
    is_own: impl Fn(usize, &str) -> bool,
) -> Option<String> {
    let words =
        |line| str::from_utf8(line).ok().map(|it| it.trim_end().split(' ').collect::<Vec<_>>());
    let (one, other) = (words(one)?, words(other)?);
    let start = one.iter().zip(&other).take_while(|(a, b)| a == b).count();
    // In `550 5.7.1`, the second word is a part of the status.
    let is_status = |words: &[&str]| matches!(words, [first, second, ..] if start == 1 && first.len() == 3 && first.get(..1) == second.get(..1) && second.get(1..2) == Some(".") && first.starts_with(['2', '4', '5']));
    if is_status(&one) && is_status(&other) {
        return None;
    }
    let (one, other) = (&one[start..], &other[start..]);
    let end = one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
    let (one, other) = (&one[..one.len() - end], &other[..other.len() - end]);
    let names_build = |side: usize, words: &[&str]| {
        let is_passing = |word: &&str| is_version(word) || is_date_word(word);
        // A line starts with its status.
        let keeps_status = start > 0 || words.iter().all(is_passing);
        keeps_status
            && words.iter().any(is_passing)
            && !words.iter().any(|it| is_passing(it) && !is_own(side, it))
    };
    (names_build(0, one) && names_build(1, other))
        .then(|| format!("(^| )({})", either(&one.join(" "), &other.join(" "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_learnt_and_a_status_is_not() {
        let learn = |one: &str, other: &str| {
            for_versions(one.as_bytes(), other.as_bytes(), |_, it| it != "HTTP/1.1")
        };
        assert_eq!(
            learn("220 ftpd 1.2 ready\r\n", "220 ftpd 1.2.1 ready\r\n").unwrap(),
            r"(^| )(1\.2\.1|1\.2)"
        );
        assert_eq!(
            learn("Server: a/1.0", "Server: bb/2.0 (Unix)").unwrap(),
            r"(^| )(bb/2\.0 \(Unix\)|a/1\.0)"
        );
        assert_eq!(learn("220 ftpd 1.2", "421 ftpd 1.3"), None);
        assert_eq!(learn("HTTP/1.1 200 OK", "HTTP/1.0 200 OK"), None);
        assert_eq!(learn("550 5.7.1 no", "550 5.1.1 no"), None);
        assert_eq!(learn("Length: 5", "Length: 6"), None);
    }
}
