//! A user's rule about what a target prints and sends.

use std::fmt;
use std::str::FromStr;

use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

const FORMS: &str = "write `never print PATTERN`, `never send PATTERN`, `never share PATTERN`, \
    `send PATTERN only after PATTERN` or `send PATTERN only in VARIABLE=VALUE`";

/// One rule, such as `send ^230 only after ^331`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Rule {
    text: String,
    /// The text that the rule is about.
    pub pattern: Regex,
    /// Where that text must not be.
    pub ban: Ban,
}

/// What a [`Rule`] forbids.
#[derive(Clone, Debug)]
pub enum Ban {
    /// The target prints it.
    Printed,
    /// It reaches a client.
    Sent,
    /// It reaches a client, after another has sent or got the same text.
    Shared,
    /// It reaches a client that has had no reply with this pattern.
    Before(Regex),
    /// It reaches a client for which the variable does not have the value.
    Outside {
        /// A state variable's name.
        variable: String,
        /// A constant's name, or a number.
        value: String,
    },
}

/// A user's regular expression. It matches bytes, and `^` and `$` match at each line.
pub fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(pattern);
    let built = builder.unicode(false).multi_line(true).crlf(true).build();
    let regex = built.map_err(|error| format!("{error}\nWrite a regular expression."))?;
    if regex.is_match(b"") {
        return Err(format!("the pattern `{regex}` matches where there is no text; narrow it"));
    }
    Ok(regex)
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let limited = |words| text.strip_prefix("send ")?.rsplit_once(words);
        let (pattern, ban) = if let Some(pattern) = text.strip_prefix("never print ") {
            (pattern, Ban::Printed)
        } else if let Some(pattern) = text.strip_prefix("never send ") {
            (pattern, Ban::Sent)
        } else if let Some(pattern) = text.strip_prefix("never share ") {
            (pattern, Ban::Shared)
        } else if let Some((pattern, earlier)) = limited(" only after ") {
            (pattern, Ban::Before(compile_pattern(earlier.trim())?))
        } else {
            let (pattern, state) = limited(" only in ").ok_or(FORMS)?;
            let (variable, value) = state.split_once('=').ok_or(FORMS)?;
            (pattern, Ban::Outside { variable: variable.trim().into(), value: value.trim().into() })
        };
        Ok(Self { text: text.into(), pattern: compile_pattern(pattern.trim())?, ban })
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Rule {}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.text
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_lines_of_bytes() {
        let rule: Rule = r"send ^230 \w+$ only after ^\xff".parse().unwrap();
        assert!(rule.pattern.is_match(b"331\r\n230 welcome\r\n"));
        assert!(matches!(rule.ban, Ban::Before(it) if it.is_match(b"\xff")));
    }

    #[test]
    fn a_wrong_rule_says_what_to_write() {
        for (text, advice) in [
            ("send 230", "write `never print"),
            ("send a only in state", "write `never print"),
            ("never send (", "unclosed group"),
            ("never print a*", "narrow it"),
        ] {
            assert!(text.parse::<Rule>().unwrap_err().contains(advice), "{text}");
        }
    }
}
