//! Compares a run with the transcript of a finding, passing over what changes with every build.

use statewalk_conversation::SECRET_MARK;

use crate::transcript::exchanges;

/// How much of a reply is shown.
const EXCERPT: usize = 60;
/// From this length a hexadecimal word is taken for the name of a commit or a build.
const SHORTEST_HASH: usize = 7;
const LINE_END: &str = "\\n";
#[rustfmt::skip]
const DATE_WORDS: [&str; 19] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",
];

/// What else may differ.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    /// The first reply begins with a greeting of so many lines.
    pub greeting_lines: usize,
    /// The target may now close the connection after a reply that is as it was.
    pub may_close: bool,
}

/// How the transcript `new` departs from `saved` before the step that failed then, if it does.
pub fn divergence(saved: &str, new: &str, leeway: Leeway) -> Option<String> {
    let [saved, new] = [saved, new].map(without_lengths);
    let (mut saved, new) = (exchanges(&saved), exchanges(&new));
    // A check is of the step before it, whose reply a fix may well change.
    saved.pop_if(|last| last.step.starts_with("check "));
    let excerpt = |reply: &Option<String>| match reply.as_ref().map(|it| format!("\"{it}\"")) {
        Some(reply) if reply.len() > EXCERPT => {
            reply.chars().take(EXCERPT).chain("...".chars()).collect()
        }
        reply => reply.unwrap_or("nothing".into()),
    };
    if saved.is_empty() {
        return Some("its transcript shows no step".into());
    }
    for (number, then) in (1..).zip(&saved) {
        let lines = if number == 1 { leeway.greeting_lines } else { 0 };
        let lasting = |reply| lasting_words(Option::unwrap_or_default(reply), lines);
        return Some(match new.get(number - 1) {
            None => format!("the conversation now ends before step {number}"),
            Some(now) if now.step != then.step => {
                format!("step {number} is not that of its transcript")
            }
            Some(now) if now.is_skipped && !then.is_skipped => {
                format!("step {number} is now skipped")
            }
            Some(now)
                if then.first_reply.is_some()
                    && lasting(now.first_reply.as_deref())
                        != lasting(then.first_reply.as_deref()) =>
            {
                format!(
                    "the first round of step {number} now gets {}, not {}",
                    excerpt(&now.first_reply),
                    excerpt(&then.first_reply)
                )
            }
            Some(_) if number == saved.len() => break,
            Some(now) if lasting(now.reply.as_deref()) != lasting(then.reply.as_deref()) => {
                format!(
                    "step {number} now gets {}, not {}",
                    excerpt(&now.reply),
                    excerpt(&then.reply)
                )
            }
            Some(now) if (now.is_skipped, now.is_closed) == (then.is_skipped, then.is_closed) => {
                continue;
            }
            Some(now) if now.is_closed && leeway.may_close => break,
            Some(_) => format!("step {number} leaves the connection otherwise"),
        });
    }
    None
}

/// A reference to a secret ends with its length, which changes with the secret.
fn without_lengths(transcript: &str) -> String {
    let mut parts = transcript.split(SECRET_MARK);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let (reference, rest) = part.split_once('}').unwrap_or(("", part));
        let name = reference.rsplit_once(':').map_or(reference, |(name, _)| name);
        text + SECRET_MARK + name + "}" + rest
    })
}

/// The words of a reply as a transcript has it, without versions, dates and times. In a greeting,
/// every number goes but the status with which a line starts.
fn lasting_words(reply: &str, greeting_lines: usize) -> Vec<&str> {
    let mut lasting = Vec::new();
    for (number, line) in reply.split(LINE_END).enumerate() {
        let words = words(line);
        let is_dated = words.iter().any(|word| is_date_word(word));
        let is_passing = |&(index, word): &(usize, &str)| {
            let is_status =
                index == 0 && word.len() == 3 && word.bytes().all(|it| it.is_ascii_digit());
            let has_number = !is_status && word.contains(|it: char| it.is_ascii_digit());
            is_version(word)
                || is_dated && is_date_word(word)
                || has_number && (is_dated || number < greeting_lines)
        };
        lasting
            .extend(words.iter().copied().enumerate().filter(|it| !is_passing(it)).map(|it| it.1));
    }
    lasting
}

/// Each escape is a word by itself.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() {
        let length = match rest.as_bytes() {
            [b'\\', b'x', ..] => 4,
            [b'\\', ..] => 2,
            _ => rest.find([' ', '\\']).unwrap_or(rest.len()),
        };
        let (word, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

pub fn is_date_word(word: &str) -> bool {
    let word = word.trim_matches(|it: char| !it.is_ascii_alphanumeric());
    let is_capitalized = word.starts_with(|it: char| it.is_ascii_uppercase());
    let word = word.to_ascii_lowercase();
    is_capitalized && DATE_WORDS.iter().any(|name| *name == word || name[..3] == word)
}

/// Such as `1.2`, `server/2.4.1`, `v3`, `12:30`, `2027-01-15` or `5deb9ae`.
pub fn is_version(word: &str) -> bool {
    let is_compound = |three: &[u8]| {
        three[0].is_ascii_digit() && b".:-/".contains(&three[1]) && three[2].is_ascii_digit()
    };
    let is_build = |part: &str| {
        let is_number = |digits: &str| digits.parse::<u64>().is_ok();
        let hash = part.strip_prefix('g').unwrap_or(part);
        part.strip_prefix(['v', 'V']).is_some_and(is_number)
            || hash.len() >= SHORTEST_HASH && hash.bytes().all(|it| it.is_ascii_hexdigit())
    };
    word.as_bytes().windows(3).any(is_compound)
        || word.split(|it: char| !it.is_ascii_alphanumeric()).any(is_build)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_comes_before_the_last_step_must_agree() {
        let saved = "listening\r\n> a\r\n| > log\r\n< \"1\" \r\n> b\r\n  the target failed\r\n";
        for (new, expected) in [
            ("> a\n| other\n< \"1\"\n~ state\n> b\n< \"no\"", None),
            ("> a\n< 3 \"\"\n  dialled\n< 100 \"1\"\n> b", None),
            ("> a\n< \"2\"\n> b", Some("step 1 now gets \"2\", not \"1\"")),
            ("> a\n< \"1\"\n> b\n  skipped, as", Some("step 2 is now skipped")),
            ("> a\n< \"1\"", Some("the conversation now ends before step 2")),
            ("> a\n< \"1\"\n> c", Some("step 2 is not that of its transcript")),
        ] {
            assert_eq!(divergence(saved, new, Leeway::default()).as_deref(), expected);
        }
    }

    #[test]
    fn versions_and_dates_may_change_and_a_status_may_not() {
        let agree = |then: &str, now: &str, greeting_lines| {
            let transcript = |reply| format!("> a\n< \"{reply}\"\n> b");
            divergence(
                &transcript(then),
                &transcript(now),
                Leeway { greeting_lines, may_close: false },
            )
            .is_none()
        };
        assert!(agree(
            r"220 ftpd 1.2 (Dec  1 2026 09:00:01)\r\n",
            r"220 ftpd 1.3-rc1 (Jan 15 2027 10:11:12)\r\n",
            0
        ));
        assert!(agree(
            r"HTTP/1.1 200 OK\r\nServer: w/1.4.69\r\n",
            r"HTTP/1.1 200 OK\r\nServer: w/1.5\r\n",
            0
        ));
        assert!(agree("${statewalk:env:TOKEN:8} ok", "${statewalk:env:TOKEN:20} ok", 0));
        assert!(agree(r"hello, build 7\nok\n", r"hello, build 12\nok\n", 1));
        assert!(!agree(r"hello, build 7\n:1\n", r"hello, build 7\n:0\n", 1));
        assert!(!agree(r"220 ftpd 1.2\r\n", r"421 ftpd 1.2\r\n", 1));
        assert!(!agree(r"HTTP/1.1 200 OK\r\n", r"HTTP/1.1 201 OK\r\n", 0));
        assert!(!agree(r" \x02\x00\x00", r" \x02\x00\x05", 0));
    }
}
