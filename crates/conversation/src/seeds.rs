//! Reads seeds, telling their format by content.

use std::path::{Path, PathBuf};

use crate::format::{check_message, is_conversation};
use crate::{Conversation, MAX_STEPS, ParseError, ReadError, Step, files};

/// How a seed was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SeedFormat {
    /// A conversation file.
    Conversation,
    /// AFLNet's replayable form: each message follows its length, in 32 bits, little-endian.
    Replayable,
    /// The whole file is one message.
    Message,
}

/// A conversation to start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seed {
    /// Its file.
    pub path: PathBuf,
    /// What the file was taken for.
    pub format: SeedFormat,
    /// Its steps.
    pub conversation: Conversation,
}

/// What [`read_seeds`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Seeds {
    /// The seeds, in the order of their names.
    pub seeds: Vec<Seed>,
    /// The files of a folder that were left out, and why. Show these to the user.
    pub skipped: Vec<ReadError>,
}

/// Reads one seed file, or those in a folder. A bad file is an error only when it is `path` itself.
pub fn read_seeds(path: &Path) -> Result<Seeds, ReadError> {
    if !path.is_dir() {
        return Ok(Seeds { seeds: vec![seed(path, &files::read(path)?)?], skipped: Vec::new() });
    }
    let mut found = Seeds::default();
    for path in files::list(path)? {
        match files::read_member(&path).and_then(|content| seed(&path, &content)) {
            Ok(seed) => found.seeds.push(seed),
            Err(error) => found.skipped.push(error),
        }
    }
    Ok(found)
}

/// Reads one file in any of the formats.
pub fn read_conversation(path: &Path) -> Result<Conversation, ReadError> {
    Ok(seed(path, &files::read(path)?)?.conversation)
}

fn seed(path: &Path, content: &[u8]) -> Result<Seed, ReadError> {
    let (format, conversation) = parse_seed(content).map_err(|why| ReadError::new(path, why))?;
    Ok(Seed { path: path.to_owned(), format, conversation })
}

/// Reads the content of a seed file.
pub fn parse_seed(content: &[u8]) -> Result<(SeedFormat, Conversation), ParseError> {
    if content.is_empty() {
        return Err(ParseError::whole("it is empty; a seed holds at least one message"));
    }
    if is_capture(content) {
        return Err(ParseError::whole(
            "it is a packet capture; save what the client sent as a seed instead",
        ));
    }
    let (format, messages) = match replayable(content) {
        Some(messages) => (SeedFormat::Replayable, messages),
        None if is_conversation(content) => {
            return Ok((SeedFormat::Conversation, Conversation::parse(content)?));
        }
        None => (SeedFormat::Message, vec![content]),
    };
    if messages.len() > MAX_STEPS {
        return Err(ParseError::whole(format!("more than {MAX_STEPS} messages; split it")));
    }
    messages.iter().try_for_each(|message| check_message(message)).map_err(ParseError::whole)?;
    Ok((format, Conversation { steps: messages.into_iter().map(Step::send).collect() }))
}

/// The messages, if lengths account for every byte. Zeros alone would, so they do not count.
fn replayable(mut rest: &[u8]) -> Option<Vec<&[u8]>> {
    let mut messages = Vec::new();
    while !rest.is_empty() {
        let (length, after) = rest.split_first_chunk()?;
        let (message, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        messages.push(message);
        rest = after;
    }
    messages.iter().any(|message| !message.is_empty()).then_some(messages)
}

fn is_capture(content: &[u8]) -> bool {
    const PCAP_MICROSECONDS: u32 = 0xa1b2_c3d4;
    const PCAP_NANOSECONDS: u32 = 0xa1b2_3c4d;
    const PCAPNG_BYTE_ORDER: u32 = 0x1a2b_3c4d;
    let has = |at: usize, magic: u32| {
        let bytes = content.get(at..at + 4);
        bytes == Some(&magic.to_le_bytes()) || bytes == Some(&magic.to_be_bytes())
    };
    has(0, PCAP_MICROSECONDS)
        || has(0, PCAP_NANOSECONDS)
        || content.starts_with(b"\n\r\r\n") && has(8, PCAPNG_BYTE_ORDER)
}
