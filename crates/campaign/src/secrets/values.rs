//! Lists the values that a target is given, each with the name by which a reference finds it.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use statewalk_model::Target;
use statewalk_symbols::hexadecimal;

use super::looks::{is_path, secret_parts};

/// How much of a value is hidden.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hiding {
    /// Nothing, as it is a path.
    Nothing,
    /// Only all of it, as it does not look secret.
    Whole,
    /// Its words and longer pieces too.
    Pieces,
    /// It is a secret in another encoding, in which a telling piece has so many bytes.
    Encoded(usize),
}

pub(super) struct Value {
    /// Such as `env:API_TOKEN`, or `env:API_TOKEN/hex` for an encoding of that.
    pub name: String,
    pub bytes: Vec<u8>,
    pub hiding: Hiding,
    /// Where it looks secret, unless it does so everywhere.
    parts: Option<Vec<Range<usize>>>,
}

impl Value {
    /// Whether the piece at `range` has some of what looks secret.
    pub fn is_secret_at(&self, range: &Range<usize>) -> bool {
        let overlaps = |part: &Range<usize>| part.start < range.end && range.start < part.end;
        self.parts.as_ref().is_none_or(|parts| parts.iter().any(overlaps))
    }
}

/// Those in the environment and the arguments of `target` and its peer.
pub(super) fn of(target: &Target) -> Vec<Value> {
    let mut all = Vec::<Value>::new();
    // References use `name`, and `label` is what the user has written before the value.
    let mut add = |source: &str, name: &[u8], label: &[u8], bytes: &[u8]| {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        let plain = name.iter().map(|byte| if is_plain(byte) { char::from(*byte) } else { '_' });
        let mut name = format!("{source}:{}", String::from_iter(plain));
        while all.iter().any(|value| value.name == name) {
            name.push('+');
        }
        let text = String::from_utf8_lossy(bytes);
        let parts = secret_parts(&String::from_utf8_lossy(label), &text);
        let hiding = match !parts.is_empty() {
            _ if is_path(&text, &target.directory) => Hiding::Nothing,
            true => Hiding::Pieces,
            false => Hiding::Whole,
        };
        all.extend(encodings(&name, bytes, hiding == Hiding::Pieces));
        // The places are those of the text, which other bytes move.
        let parts = Some(parts).filter(|_| text.len() == bytes.len());
        all.push(Value { name, bytes: bytes.into(), hiding, parts });
    };
    for (name, value) in &target.environment {
        add("env", name.as_bytes(), name.as_bytes(), value.as_bytes());
    }
    let commands = [("arg", Some(&target.command)), ("peer", target.peer.as_ref())];
    for (source, words) in commands.into_iter().filter_map(|(name, it)| Some((name, it?))) {
        for (index, pair) in words.windows(2).enumerate() {
            let (position, before) = ((index + 1).to_string(), pair[0].as_bytes());
            let (name, value) = option_of(before, pair[1].as_bytes());
            add(source, name.unwrap_or(position.as_bytes()), name.unwrap_or(before), value);
        }
    }
    all
}

/// A value as logins carry it: in hexadecimal, and in base64 after 0, 1 or 2 odd bytes of other text.
fn encodings(name: &str, bytes: &[u8], is_secret: bool) -> impl Iterator<Item = Value> {
    // Each of these lengths stands for six bytes.
    let value = move |form: String, text: &[u8], telling: usize| Value {
        name: format!("{name}/{form}"),
        bytes: text.into(),
        hiding: if is_secret { Hiding::Encoded(telling) } else { Hiding::Nothing },
        parts: None,
    };
    let in_base64 = (0..3_usize).map(move |before| {
        let text = STANDARD_NO_PAD.encode([&[0; 2][..before], bytes].concat());
        // The characters at each end also hold bits of the neighbouring bytes.
        let own = (before * 8).div_ceil(6)..(before + bytes.len()) * 8 / 6;
        value(format!("base64.{before}"), text.as_bytes().get(own).unwrap_or_default(), 8)
    });
    in_base64.chain([value("hex".into(), hexadecimal(bytes).as_bytes(), 12)])
}

/// The name of the option that `word` is the value of, if it has one, and that value.
pub(super) fn option_of<'a>(before: &'a [u8], word: &'a [u8]) -> (Option<&'a [u8]>, &'a [u8]) {
    // What follows one dash and a letter may be a value itself.
    let is_option = matches!(before, [b'-', _] | [b'-', b'-', ..]) && !before.contains(&b'=');
    match (word, word.iter().position(|&byte| byte == b'=')) {
        ([b'-', b'-', ..], Some(at)) => (Some(&word[..at]), &word[at + 1..]),
        ([b'-', b'-', ..], None) => (None, &[]),
        ([b'-', _, value @ ..], _) => (Some(&word[..2]).filter(|_| !value.is_empty()), value),
        _ => (is_option.then_some(before), word),
    }
}
