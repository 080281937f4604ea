//! Guesses whether a value is a secret. The guess only ever withholds more: what is stored at all
//! is decided by experiment.

use std::ops::Range;
use std::path::Path;

/// A name that holds one of these is that of a secret.
#[rustfmt::skip]
const NAME_PARTS: &[&str] = &[
    "secret", "token", "pass", "key", "credential", "auth", "cookie", "session", "private",
    "signature", "webhook", "jwt", "psk", "pwd", "licen", "login",
];
/// The same, for parts that are too short to mean anything inside a word.
const NAME_WORDS: &[&str] = &["pat", "pin", "pw", "dsn", "salt", "creds", "sig", "otp", "conn"];
/// A word that mixes letters and digits is a secret from this length, or a shorter one with capitals.
const RANDOM_WORD: usize = 8;
const RANDOM_WORD_WITH_CAPITALS: usize = 5;
/// So is a word that is longer than those of a language.
const LONG_WORD: usize = 20;

/// Whether `value`, or the first of a list such as `PATH`, names something on this machine.
pub fn is_path(value: &str, directory: &Path) -> bool {
    let is_list = value.split(':').all(|part| part.is_empty() || part.starts_with(['/', '.']));
    let exists = |part: &str| !part.is_empty() && directory.join(part).exists();
    exists(value) || is_list && value.split(':').any(exists)
}

/// Whether the `value` of the variable or option `name` looks secret.
pub fn looks_secret(name: &str, value: &str) -> bool {
    !secret_parts(name, value).is_empty()
}

/// What looks secret of `value`: all of it, or else only its random words, as in a commit's message.
pub fn secret_parts(name: &str, value: &str) -> Vec<Range<usize>> {
    if is_named_secret(name, value) {
        return Vec::from_iter(Some(0..value.len()));
    }
    let mut end = 0;
    let placed = words(value).map(|word| {
        let start = end + value[end..].find(word).unwrap_or(0);
        end = start + word.len();
        (word, start..end)
    });
    let random: Vec<_> = placed.filter(|it| looks_random(it.0)).map(|it| it.1).collect();
    // The signs in a key or a password cut it into words, of which only some look random.
    let is_prose = value.contains(char::is_whitespace);
    if is_prose || random.is_empty() { random } else { Vec::from_iter(Some(0..value.len())) }
}

fn is_named_secret(name: &str, value: &str) -> bool {
    let has_login = value.split_once('@').is_some_and(|(before, _)| before.contains(':'));
    // This is `NAME:PASSWORD`, and neither a host with its port, a URL nor a list of options,
    // nor a heading and its sentence.
    let is_login = value.split_once(':').is_some_and(|(name, rest)| {
        let is_sentence = rest.starts_with(' ') && rest.trim().contains(' ');
        !name.contains(['=', '/'])
            && !rest.starts_with('/')
            && !is_sentence
            && rest.contains(char::is_alphabetic)
    });
    // Connection strings, URLs and JSON name their own parts.
    let mut inner_names = value.split_inclusive(['=', ':', ' ']).filter_map(|part| {
        part.strip_suffix(['=', ':', ' '])?.rsplit([';', '&', '?', ',', '{', '/']).next()
    });
    is_secret_name(name)
        || has_login
        || is_login
        || inner_names.any(|name| is_secret_name(name) || name.eq_ignore_ascii_case("bearer"))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_ascii_alphanumeric())
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    NAME_PARTS.iter().any(|part| name.contains(part))
        || words(&name).any(|word| NAME_WORDS.contains(&word))
}

fn looks_random(word: &str) -> bool {
    let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
    let least = if has(u8::is_ascii_uppercase) { RANDOM_WORD_WITH_CAPITALS } else { RANDOM_WORD };
    word.len() >= LONG_WORD
        || word.len() >= least && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_by_their_name_or_their_shape() {
        for (name, value) in [
            ("DB_PASSWORD", "sesame"),
            ("--requirepass", "sesame"),
            ("DB", "me:sesame@tcp(db)/x"),
            ("DB", "Uid=me;Pwd=sesame"),
            ("BLOB", "https://host.example/b?sig=sesame"),
            ("REGISTRY", r#"{"auths":{"r":{"auth":"sesame"}}}"#),
            ("--user", "admin:sesame"),
            ("--user", "admin:open::sesame"),
            ("HEADER", "X-Access: sesame"),
            ("HEADER", "Bearer sesame"),
            ("X", "ghp_a1b2c3d4e5"),
        ] {
            assert!(looks_secret(name, value), "{name}={value}");
        }
        for (name, value) in [
            ("MODE", "ldap"),
            ("--listen", "localhost:80"),
            ("LANG", "en_US.UTF-8"),
            ("ASAN_OPTIONS", "handle_sigill=1:redzone=64"),
        ] {
            assert!(!looks_secret(name, value), "{name}={value}");
        }
    }
}
