//! Reads AFL's dictionaries.

use std::collections::HashSet;
use std::path::Path;

use crate::quoting::{unescape, unquote};
use crate::text::{decode, excerpt, is_blank, lines, take};
use crate::{ParseError, ReadError, files};

/// The most bytes that a token may have.
pub const MAX_TOKEN_BYTES: usize = 4096;

/// The tokens of a dictionary. None is empty or repeated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dictionary {
    /// The tokens.
    pub tokens: Vec<Vec<u8>>,
    /// The lines that are left out, as AFL++ leaves them out.
    pub bad_lines: Vec<ParseError>,
}

/// Reads a dictionary file, or a folder with one token in each file. A file with bad lines and no
/// token is likely something else, and is an error.
pub fn read_dictionary(path: &Path) -> Result<Dictionary, ReadError> {
    if !path.is_dir() {
        let read = parse_dictionary(&files::read(path)?);
        return match read.bad_lines.first().filter(|_| read.tokens.is_empty()) {
            Some(why) => Err(ReadError::new(path, why)),
            None => Ok(read),
        };
    }
    let mut tokens = Vec::new();
    for path in files::list(path)?.iter().filter(|path| !path.is_dir()) {
        let token = check(files::read_member(path)?);
        tokens.push(token.map_err(|why| ReadError::new(path, why))?);
    }
    Ok(Dictionary { tokens: distinct(tokens), bad_lines: Vec::new() })
}

/// Reads lines of the form `name@level="value"`. The name and the level are optional and ignored.
pub fn parse_dictionary(content: &[u8]) -> Dictionary {
    let (mut tokens, mut bad_lines) = (Vec::new(), Vec::new());
    for (line, text) in lines(&decode(content)) {
        match token(text).and_then(check) {
            Ok(token) => tokens.push(token),
            Err(why) => bad_lines.push(ParseError::at(line, why)),
        }
    }
    Dictionary { tokens: distinct(tokens), bad_lines }
}

fn token(line: &[u8]) -> Result<Vec<u8>, String> {
    let (_name, quoted) = take(line, |&byte| byte != b'"');
    if quoted.is_empty() {
        return Err(format!("{} needs straight double quotes, as in \"USER\"", excerpt(line)));
    }
    let (token, rest) = unquote(quoted)?;
    if is_blank(rest) {
        return Ok(token);
    }
    // AFL takes everything up to the line's last quote, so its dictionaries have bare ones inside.
    let mut inside = quoted[1..].strip_suffix(b"\"").ok_or_else(|| {
        format!("unexpected {} after the token; a line holds one", excerpt(rest.trim_ascii()))
    })?;
    let mut token = Vec::new();
    while let [first, rest @ ..] = inside {
        let (byte, rest) = if *first == b'\\' { unescape(rest)? } else { (*first, rest) };
        token.push(byte);
        inside = rest;
    }
    Ok(token)
}

fn check(token: Vec<u8>) -> Result<Vec<u8>, String> {
    match token.len() {
        0..=MAX_TOKEN_BYTES => Ok(token),
        size => Err(format!("a token has {size} bytes, over {MAX_TOKEN_BYTES}; make it a seed")),
    }
}

fn distinct(mut tokens: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let mut seen = HashSet::new();
    tokens.retain(|token| !token.is_empty() && seen.insert(token.clone()));
    tokens
}
