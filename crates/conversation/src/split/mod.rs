//! Cuts what one side has sent into messages.

pub(crate) mod frames;
mod length;
mod switch;
pub(crate) mod typed;

use std::fmt;
use std::str::FromStr;

use statewalk_model::text::escape;

pub use length::LengthField;
use switch::Switch;

use crate::quoting::unescape;
use crate::{Carrier, MAX_STEPS, Protocol};

/// A search for a message's end may read all that is left, so only this many may fail.
const MOST_FAILURES: usize = 16;

/// Where a message ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Split {
    /// Nowhere that the bytes tell.
    None,
    /// Where this protocol says.
    Protocol(Protocol),
    /// After these bytes.
    Delimiter(Vec<u8>),
    /// Where a field in its header says.
    Length(LengthField),
}

/// Bytes as messages.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pieces<'a> {
    /// Joined, they are the bytes that were cut. Past [`MAX_STEPS`] the rest is left in one.
    pub messages: Vec<&'a [u8]>,
    /// Which of them are no whole message by the rule.
    pub unframed: Vec<usize>,
}

impl Split {
    /// Cuts `bytes`. Without a `carrier`, DNS is tried both with and without TCP's lengths.
    pub fn cut<'a>(&self, bytes: &'a [u8], carrier: Option<Carrier>) -> Pieces<'a> {
        let cut = |carrier| self.cut_with_turns(bytes, carrier, &[]);
        let first = cut(carrier.unwrap_or(Carrier::Datagrams));
        if carrier.is_none() && *self == Self::Protocol(Protocol::Dns) {
            let second = cut(Carrier::Stream);
            if second.unframed.is_empty() {
                return second;
            }
        }
        first
    }

    /// Where the rule finds no end, a message goes on to the next of `turns`, which ascend.
    pub(crate) fn cut_with_turns<'a>(
        &self,
        bytes: &'a [u8],
        carrier: Carrier,
        turns: &[usize],
    ) -> Pieces<'a> {
        let (mut pieces, mut at, mut ssh) = (Pieces::default(), 0, frames::Ssh::default());
        let mut switch = None;
        while at < bytes.len() {
            let rest = &bytes[at..];
            if let (None, Some(before), Self::Protocol(_) | Self::Delimiter(_)) =
                (switch, pieces.messages.last(), self)
            {
                switch = Switch::at(before, rest);
            }
            let size = match self {
                _ if pieces.messages.len() == MAX_STEPS => Some(rest.len()),
                _ if pieces.unframed.len() >= MOST_FAILURES => None,
                _ if switch.is_some() => switch.and_then(|it| it.size(rest)),
                Self::None => None,
                Self::Protocol(protocol) => frames::size(*protocol, carrier, rest, &mut ssh),
                Self::Delimiter(delimiter) => frames::through(rest, delimiter),
                Self::Length(field) => field.size(rest),
            };
            let size = size.filter(|size| (1..=rest.len()).contains(size)).unwrap_or_else(|| {
                pieces.unframed.push(pieces.messages.len());
                let next = turns.get(turns.partition_point(|&turn| turn <= at));
                next.map_or(rest.len(), |turn| rest.len().min(turn - at))
            });
            pieces.messages.push(&rest[..size]);
            at += size;
        }
        pieces
    }
}

impl FromStr for Split {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, detail) = text.split_once(':').unwrap_or((text, ""));
        match name.trim().to_ascii_lowercase().as_str() {
            "none" if detail.is_empty() => Ok(Self::None),
            "lines" if detail.is_empty() => Ok(Self::Delimiter(b"\n".into())),
            "delimiter" => delimiter(detail.as_bytes()).map(Self::Delimiter),
            "length" => detail.parse().map(Self::Length),
            _ => text.parse().map(Self::Protocol).map_err(|error| {
                format!("{error}; or auto, none, lines, delimiter:BYTES or length:FIELD")
            }),
        }
    }
}

fn delimiter(mut text: &[u8]) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    while let [first, rest @ ..] = text {
        let (byte, rest) = if *first == b'\\' { unescape(rest)? } else { (*first, rest) };
        bytes.push(byte);
        text = rest;
    }
    if bytes.is_empty() {
        return Err(r"give the bytes that end a message, as in 'delimiter:\r\n'".into());
    }
    Ok(bytes)
}

/// As it is typed.
impl fmt::Display for Split {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => out.write_str("none"),
            Self::Protocol(protocol) => protocol.fmt(out),
            Self::Delimiter(bytes) if bytes == b"\n" => out.write_str("lines"),
            Self::Delimiter(bytes) => write!(out, "delimiter:{}", escape(bytes)),
            Self::Length(field) => write!(out, "length:{field}"),
        }
    }
}
