//! The conversation file: versioned text with one step on each line.

use std::fmt;
use std::str::FromStr;

use crate::quoting::unquote;
use crate::text::{decode, excerpt, is_blank, lines, number, take};
use crate::{Connection, Conversation, ParseError, Step, escape};

/// The most steps that a conversation may have.
pub const MAX_STEPS: usize = 10_000;
/// The most bytes that a message may have.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

const VERSION: u32 = 1;

impl Conversation {
    /// Reads the content of a conversation file. [`Display`](fmt::Display) writes one.
    pub fn parse(content: &[u8]) -> Result<Self, ParseError> {
        let text = decode(content);
        let mut lines = lines(&text);
        let (line, header) = lines.next().unwrap_or((1, b""));
        check_header(header).map_err(|message| ParseError::at(line, message))?;
        let mut steps = Vec::new();
        for (line, text) in lines {
            if steps.len() == MAX_STEPS {
                let message = format!("more than {MAX_STEPS} steps; split the conversation");
                return Err(ParseError::at(line, message));
            }
            steps.push(parse_step(text).map_err(|message| ParseError::at(line, message))?);
        }
        Ok(Self { steps })
    }
}

/// Whether `content` is meant as a conversation file. One that only lacks its header counts, so
/// that it gets an error and is not sent to the target as a message.
pub(crate) fn is_conversation(content: &[u8]) -> bool {
    let text = decode(content);
    let headed = lines(&text).next().is_some_and(|(_, first)| after_name(first).is_some());
    headed
        || lines(&text).all(|(_, line)| parse_step(line).is_ok())
            && lines(&text).any(|(_, line)| line.starts_with(b"send"))
}

fn after_name(header: &[u8]) -> Option<&[u8]> {
    ["statewalk", "conversation"].iter().try_fold(header, |rest, expected| {
        let (word, rest) = take(rest, u8::is_ascii_alphabetic);
        word.eq_ignore_ascii_case(expected.as_bytes()).then_some(rest)
    })
}

fn check_header(header: &[u8]) -> Result<(), String> {
    let (digits, rest) = take(after_name(header).unwrap_or_default(), u8::is_ascii_digit);
    match number::<u32>(digits) {
        Some(VERSION) if is_blank(rest) => Ok(()),
        Some(version) if version > VERSION => Err(format!(
            "this is version {version} of the conversation format, and this statewalk reads \
             version {VERSION}; install a newer statewalk"
        )),
        _ => Err(format!("a conversation must start with `statewalk conversation {VERSION}`")),
    }
}

fn parse_step(line: &[u8]) -> Result<Step, String> {
    let (verb, rest) = take(line, u8::is_ascii_alphabetic);
    let (digits, rest) = take(rest, u8::is_ascii_digit);
    let connection = || match digits {
        [] => Ok(0),
        _ => number(digits).ok_or(format!("connections are numbered 0 to {}", Connection::MAX)),
    };
    let (step, rest) = match verb.to_ascii_lowercase().as_slice() {
        b"send" => {
            let (bytes, rest) = unquote(rest)?;
            check_message(&bytes)?;
            (Step::Send { connection: connection()?, bytes }, rest)
        }
        b"open" => (Step::Open { connection: connection()? }, rest),
        b"close" => (Step::Close { connection: connection()? }, rest),
        b"wait" => {
            let (unit, rest) = take(rest, u8::is_ascii_alphabetic);
            (Step::Wait { milliseconds: milliseconds(digits, unit)? }, rest)
        }
        _ => return Err(format!("{} is no step; use send, open, close or wait", excerpt(line))),
    };
    if !is_blank(rest) {
        return Err(format!(
            "unexpected {} after the step; a line holds one step, and a quote in a message is \\\"",
            excerpt(rest.trim_ascii())
        ));
    }
    Ok(step)
}

pub(crate) fn check_message(bytes: &[u8]) -> Result<(), String> {
    match bytes.len() {
        0..=MAX_MESSAGE_BYTES => Ok(()),
        size => Err(format!("a message has {size} bytes, over {MAX_MESSAGE_BYTES}; split it")),
    }
}

fn milliseconds(digits: &[u8], unit: &[u8]) -> Result<u32, String> {
    let scale = match unit.to_ascii_lowercase().as_slice() {
        b"ms" if !digits.is_empty() => 1,
        b"s" if !digits.is_empty() => 1000,
        _ => return Err("wait needs a whole number and ms or s, as in `wait 100ms`".into()),
    };
    let total = number::<u32>(digits).and_then(|count| count.checked_mul(scale));
    total.ok_or_else(|| format!("a wait lasts at most {}ms; use several", u32::MAX))
}

impl FromStr for Conversation {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text.as_bytes())
    }
}

/// The whole file, with its header and a final newline.
impl fmt::Display for Conversation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "statewalk conversation {VERSION}")?;
        self.steps.iter().try_for_each(|step| writeln!(out, "{step}"))
    }
}

/// The step's line, without a newline.
impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, connection) = match self {
            Self::Send { connection, .. } => ("send", *connection),
            Self::Open { connection } => ("open", *connection),
            Self::Close { connection } => ("close", *connection),
            Self::Wait { milliseconds } => return write!(out, "wait {milliseconds}ms"),
        };
        out.write_str(verb)?;
        if connection != 0 {
            write!(out, " {connection}")?;
        }
        self.message().map_or(Ok(()), |bytes| write!(out, " \"{}\"", escape(bytes)))
    }
}
