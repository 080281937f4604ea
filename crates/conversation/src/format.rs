//! The conversation file: versioned text with one step on each line.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use statewalk_model::{Check, ServedFile, Source, Transport, is_group};

use crate::quoting::unquote;
use crate::text::{decode, excerpt, is_blank, lines, number, take};
use crate::{
    Connection, Conversation, Destination, Edit, MAX_MESSAGE_BYTES, MAX_REFERENCE_BYTES,
    ParseError, Reference, Splice, Step,
};

/// The most steps that a conversation may have.
pub const MAX_STEPS: usize = 10_000;

/// How a reference to one of the target's variables or arguments begins, in a stored message.
pub const SECRET_MARK: &str = "${statewalk:";

/// Linux's `PATH_MAX`, less the terminator.
const LONGEST_PATH: usize = 4095;

/// The newest. A file has the oldest version that holds its steps.
const VERSION: u32 = 7;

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
            let step = parse_step(text).map_err(|message| ParseError::at(line, message))?;
            if matches!(step, Step::Variant(_)) && !steps.is_empty() {
                let message = "a variant says how the target starts; make it the first step";
                return Err(ParseError::at(line, message.to_owned()));
            }
            if matches!(steps.last(), Some(Step::Check(_))) {
                let message = "a check is of all the steps before it; make it the last step";
                return Err(ParseError::at(line, message.to_owned()));
            }
            steps.push(step);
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
            && lines(&text)
                .any(|(_, line)| line.starts_with(b"send") || line.starts_with(b"forward"))
}

fn after_name(header: &[u8]) -> Option<&[u8]> {
    ["statewalk", "conversation"].into_iter().try_fold(header, after_word)
}

/// What follows `expected`, if `text` starts with that word.
pub(crate) fn after_word<'a>(text: &'a [u8], expected: &str) -> Option<&'a [u8]> {
    let (word, rest) = take(text, u8::is_ascii_alphabetic);
    word.eq_ignore_ascii_case(expected.as_bytes()).then_some(rest)
}

fn check_header(header: &[u8]) -> Result<(), String> {
    let (digits, rest) = take(after_name(header).unwrap_or_default(), u8::is_ascii_digit);
    match number::<u32>(digits) {
        Some(1..=VERSION) if is_blank(rest) => Ok(()),
        Some(version) if version > VERSION => Err(format!(
            "this is version {version} of the conversation format, and this statewalk reads \
             up to version {VERSION}; install a newer statewalk"
        )),
        _ => Err("a conversation must start with `statewalk conversation 1`".into()),
    }
}

fn parse_step(line: &[u8]) -> Result<Step, String> {
    let (step, rest) = first_step(line)?;
    if !is_blank(rest) {
        return Err(format!(
            "unexpected {} after the step; a line holds one step, and a quote in a message is \\\"",
            excerpt(rest.trim_ascii())
        ));
    }
    Ok(step)
}

/// The step with which `line` starts, and the rest of the line.
pub(crate) fn first_step(line: &[u8]) -> Result<(Step, &[u8]), String> {
    let (verb, rest) = take(line, u8::is_ascii_alphabetic);
    let arguments = rest;
    let (digits, rest) = take(rest, u8::is_ascii_digit);
    let connection = || match digits {
        [] => Ok(0),
        _ => number(digits).ok_or(format!("connections are numbered 0 to {}", Connection::MAX)),
    };
    let created = |(file, rest)| (Step::Create(Box::new(file)), rest);
    let (step, rest) = match verb.to_ascii_lowercase().as_slice() {
        b"send" => {
            let (bytes, rest) = message(rest)?;
            (Step::Send { connection: connection()?, bytes }, rest)
        }
        b"open" => {
            let (to, rest) = destination(rest)?;
            (Step::Open { connection: connection()?, to }, rest)
        }
        b"shutdown" => (Step::Shutdown { connection: connection()? }, rest),
        b"listen" => match after_word(arguments, "unix") {
            Some(rest) => message(rest).map(|(path, rest)| (Step::ListenUnix(path), rest))?,
            None => port(arguments).map(|(port, rest)| (Step::Listen { port }, rest))?,
        },
        b"forward" => edit(arguments).map(|(edit, rest)| (Step::Forward(edit), rest))?,
        b"input" => match after_word(arguments, "end") {
            Some(rest) => (Step::EndInput, rest),
            None => message(arguments).map(|(bytes, rest)| (Step::Input(bytes), rest))?,
        },
        b"close" => match after_word(arguments, "detached") {
            Some(rest) => (Step::CloseDetached, rest),
            None => (Step::Close { connection: connection()? }, rest),
        },
        b"plaintext" => (Step::Plaintext, arguments),
        b"detach" => (Step::Detach { connection: connection()? }, rest),
        b"repeat" => crate::repeat::parse(arguments)?,
        b"wait" => {
            let (unit, rest) = take(rest, u8::is_ascii_alphabetic);
            (Step::Wait { milliseconds: milliseconds(digits, unit)? }, rest)
        }
        b"stall" => {
            let (room, rest) = match after_word(rest, "after") {
                Some(rest) => count(rest, "stall after 100")?,
                None => (0, rest),
            };
            (Step::Stall { connection: connection()?, room }, rest)
        }
        b"resume" => (Step::Resume { connection: connection()? }, rest),
        b"fill" => (Step::Fill, arguments),
        b"together" => (Step::Together, arguments),
        b"order" => count(arguments, "order 7").map(|(order, rest)| (Step::Order(order), rest))?,
        b"fail" => match count(arguments, "fail 3")? {
            (0, _) => return Err("calls count from 1, as in `fail 1`".into()),
            (call, rest) => (Step::Fail(call), rest),
        },
        b"refer" => reference(arguments)?,
        b"from" => source(arguments)?,
        b"file" => served_file(arguments, true).map(created)?,
        b"folder" => served_file(arguments, false).map(created)?,
        b"signal" => {
            let (signal, rest) = name(arguments).ok_or("the signals are HUP, USR1 and TERM")?;
            (Step::Signal(signal), rest)
        }
        b"check" => {
            let advice = || format!("the checks are {}", Check::names());
            name(arguments).map(|(check, rest)| (Step::Check(check), rest)).ok_or_else(advice)?
        }
        b"variant" => (crate::variant::parse(arguments)?.step(), &[][..]),
        _ => {
            return Err(format!(
                "{} is no step; use send, open, from, shutdown, close, listen, wait, stall, \
                 resume, fill, together, order, fail, refer, file, folder, variant, signal, check, \
                 repeat, detach, forward, input or plaintext",
                excerpt(line)
            ));
        }
    };
    Ok((step, rest))
}

pub(crate) fn message(text: &[u8]) -> Result<(Vec<u8>, &[u8]), String> {
    let (bytes, rest) = unquote(text)?;
    check_message(&bytes)?;
    Ok((bytes, rest.trim_ascii_start()))
}

fn name<T: FromStr>(text: &[u8]) -> Option<(T, &[u8])> {
    let (word, rest) = take(text, |byte| byte.is_ascii_alphanumeric() || *byte == b'-');
    Some((str::from_utf8(word).ok()?.parse().ok()?, rest))
}

fn port(text: &[u8]) -> Result<(Option<u16>, &[u8]), String> {
    let Some(rest) = after_word(text, "port") else { return Ok((None, text)) };
    let (digits, rest) = take(rest, u8::is_ascii_digit);
    Ok((Some(number(digits).ok_or("a port is a number up to 65535, as in `port 2121`")?), rest))
}

fn destination(text: &[u8]) -> Result<(Destination, &[u8]), String> {
    let named = Transport::ALL.into_iter().find_map(|it| Some((it, after_word(text, it.name())?)));
    let Some((transport, rest)) = named else {
        return port(text).map(|(port, rest)| (Destination::port(port), rest));
    };
    let (digits, rest) = take(rest, u8::is_ascii_digit);
    let port = number(digits).ok_or("a number up to 65535 must follow, as in `open 1 udp 53`")?;
    let to = Destination { transport: Some(transport), port: Some(port), group: None };
    let Some(rest) = after_word(rest, "group") else { return Ok((to, rest)) };
    let (address, rest) = take(rest, is_in_address);
    let group = number(address).filter(|&it: &IpAddr| is_group(it) && transport == Transport::Udp);
    let advice = "a group needs UDP, and 255.255.255.255 or a multicast address, as in \
        `open 1 udp 5353 group 224.0.0.251`";
    Ok((Destination { group: Some(group.ok_or(advice)?), ..to }, rest))
}

fn is_in_address(byte: &u8) -> bool {
    !byte.is_ascii_whitespace() && !b"#;}".contains(byte)
}

fn source(text: &[u8]) -> Result<(Step, &[u8]), String> {
    let advice =
        "a source is one machine's address, a port or both, as in `from 192.0.2.1 port 53`";
    let (host, rest) = match take(text, is_in_address) {
        _ if after_word(text, "port").is_some() => (None, text),
        (address, rest) => {
            let host = number(address).map(|it: IpAddr| it.to_canonical());
            (Some(host.filter(|&it| !is_group(it)).ok_or(advice)?), rest)
        }
    };
    match port(rest)? {
        (Some(0), _) => Err("nothing comes from port 0; leave the port out to get any".into()),
        (port, rest) => Ok((Step::From(Source { host, port }), rest)),
    }
}

pub(crate) fn path(text: &[u8]) -> Result<(Vec<u8>, &[u8]), String> {
    let (path, rest) = message(text)?;
    if path.is_empty() || path.len() > LONGEST_PATH || path.contains(&0) {
        return Err(format!("a path needs 1 to {LONGEST_PATH} bytes, and none of them is zero"));
    }
    Ok((path, rest))
}

pub(crate) fn served_file(text: &[u8], has_contents: bool) -> Result<(ServedFile, &[u8]), String> {
    let (path, rest) = path(text)?;
    let (contents, rest) = match rest.first() {
        _ if !has_contents => (None, rest),
        Some(b'"') => message(rest).map(|(bytes, rest)| (Some(bytes), rest))?,
        _ => (Some(Vec::new()), rest),
    };
    Ok((ServedFile { path, contents }, rest))
}

fn count<'a>(text: &'a [u8], example: &str) -> Result<(u32, &'a [u8]), String> {
    let (digits, rest) = take(text, u8::is_ascii_digit);
    let advice = || format!("this needs a whole number up to {}, as in `{example}`", u32::MAX);
    Ok((number(digits).ok_or_else(advice)?, rest))
}

fn reference(text: &[u8]) -> Result<(Step, &[u8]), String> {
    let (name, rest) = message(text)?;
    let rest = after_word(rest, "after").ok_or(r#"write it as `refer "NAME" after "TEXT"`"#)?;
    let (after, rest) = message(rest)?;
    if name.is_empty() || name.len().max(after.len()) > MAX_REFERENCE_BYTES {
        return Err(format!(
            "a name needs 1 to {MAX_REFERENCE_BYTES} bytes, and the text before its value no more"
        ));
    }
    Ok((Step::Refer(Box::new(Reference { name, after })), rest))
}

fn edit(mut text: &[u8]) -> Result<(Edit, &[u8]), String> {
    if let Some(rest) = after_word(text, "drop") {
        return Ok((Edit::Drop, rest));
    } else if let Some(rest) = after_word(text, "repeat") {
        return Ok((Edit::Repeat, rest));
    } else if text.starts_with(b"\"") {
        return message(text).map(|(bytes, rest)| (Edit::Replace(bytes), rest));
    }
    let (mut splices, mut added) = (Vec::<Splice>::new(), 0);
    while !is_blank(text) {
        let (start, rest) = take(text, u8::is_ascii_digit);
        let (end, rest) = take(rest.strip_prefix(b"..").unwrap_or_default(), u8::is_ascii_digit);
        let Some((start, end)) = number(start).zip(number(end)) else {
            return Err(format!(
                "{} is no edit; write drop, repeat, \"bytes\", or ranges such as 5..7 \"bytes\"",
                excerpt(text)
            ));
        };
        if end < start || splices.last().is_some_and(|last| start < last.range.end) {
            return Err(format!(
                "the range {start}..{end} is out of order; ranges ascend and do not overlap"
            ));
        }
        let (bytes, rest) = message(rest)?;
        added += bytes.len();
        if added > MAX_MESSAGE_BYTES {
            return Err(format!("the edits have over {MAX_MESSAGE_BYTES} bytes; use fewer"));
        }
        splices.push(Splice { range: start..end, bytes });
        text = rest;
    }
    Ok((Edit::Splices(splices), text))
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
        // The oldest version that has all of its steps, so that the most readers can open it.
        let version_of = |step: &Step| match step {
            Step::Repeat(_) | Step::Detach { .. } | Step::CloseDetached | Step::Plaintext => 7,
            Step::Signal(_) | Step::Check(_) => 6,
            Step::Open { to: Destination { transport: Some(_), .. }, .. } => 5,
            Step::From(_) | Step::Create(_) | Step::ListenUnix(_) | Step::Variant(_) => 5,
            Step::Fill => 3,
            Step::Stall { .. } | Step::Resume { .. } => 2,
            Step::Together | Step::Order(_) | Step::Fail(_) | Step::Refer(_) => 2,
            Step::Send { .. } | Step::Open { .. } | Step::Shutdown { .. } | Step::Close { .. } => 1,
            Step::Listen { .. } | Step::Wait { .. } => 1,
            Step::Forward(_) | Step::Input(_) | Step::EndInput => 1,
        };
        let lines: String = self.steps.iter().map(|step| format!("{step}\n")).collect();
        let least = if lines.contains(SECRET_MARK) { 4 } else { 1 };
        let version = self.steps.iter().map(version_of).fold(least, u32::max);
        write!(out, "statewalk conversation {version}\n{lines}")
    }
}

/// It travels between processes in its file format.
impl Serialize for Conversation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Conversation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
