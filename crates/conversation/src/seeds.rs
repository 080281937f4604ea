//! Reads seeds, telling their format by content.

use std::path::{Path, PathBuf};

use crate::capture::is_capture;
use crate::format::is_conversation;
use crate::{
    Conversation, Found, ImportOptions, ParseError, ReadError, Report, import_file, seed_files,
};

/// How a seed was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeedFormat {
    /// A conversation file.
    Conversation,
    /// AFLNet's replayable form: each message follows its length, in 32 bits, little-endian.
    Replayable,
    /// The whole file is one message.
    Message,
    /// Messages with nothing between them, which were cut apart.
    Session,
    /// A packet capture.
    Capture,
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
    /// The files of a folder and the parts of a capture that were left out, and why. Show these to the user.
    pub skipped: Vec<ReadError>,
}

/// Reads one seed file, or those in a folder. A bad file is an error only when it is `path` itself.
pub fn read_seeds(path: &Path) -> Result<Seeds, ReadError> {
    let mut found = Seeds::default();
    if !path.is_dir() {
        return add(path, &mut found).map(|()| found);
    }
    for file in seed_files(path, false)? {
        if let Err(error) = file.and_then(|file| add(&file, &mut found)) {
            found.skipped.push(error);
        }
    }
    Ok(found)
}

fn add(path: &Path, found: &mut Seeds) -> Result<(), ReadError> {
    import_file(path, &ImportOptions::default(), &mut |report| match report {
        Report::Found(Found { format, conversation, .. }) => {
            found.seeds.push(Seed { path: path.to_owned(), format, conversation });
        }
        Report::Note(note) => found.skipped.push(ReadError::new(path, note)),
        Report::Read(_) => {}
    })
}

/// Reads one file in any of the formats. A capture must hold one conversation, and all of it.
pub fn read_conversation(path: &Path) -> Result<Conversation, ReadError> {
    let mut found = Seeds::default();
    add(path, &mut found)?;
    let doubt = match (found.seeds.pop(), found.skipped.pop()) {
        (Some(_), _) if !found.seeds.is_empty() => {
            format!("it holds {} conversations", found.seeds.len() + 1)
        }
        (Some(seed), Some(note)) if seed.format == SeedFormat::Capture => note.reason,
        (seed, _) => return Ok(seed.map(|seed| seed.conversation).unwrap_or_default()),
    };
    Err(ReadError::new(path, format!("{doubt}; make seeds of it with `statewalk import`")))
}

/// Reads the content of a seed file that is no capture.
pub fn parse_seed(content: &[u8]) -> Result<(SeedFormat, Conversation), ParseError> {
    if content.is_empty() {
        return Err(ParseError::whole("it is empty; a seed holds at least one message"));
    }
    if is_capture(content).is_some() {
        return Err(ParseError::whole(
            "it is a packet capture; make seeds of it with `statewalk import`",
        ));
    }
    let (format, messages) = match replayable(content) {
        Some(messages) => (SeedFormat::Replayable, messages),
        None if is_conversation(content) => {
            return Ok((SeedFormat::Conversation, Conversation::parse(content)?));
        }
        None => (SeedFormat::Message, vec![content]),
    };
    Ok((format, crate::raw::of_messages(&messages).map_err(ParseError::whole)?))
}

/// The messages, if lengths account for every byte. Zeros alone would, so they do not count.
fn replayable(content: &[u8]) -> Option<Vec<&[u8]>> {
    let (messages, rest) = crate::replayable::messages(content);
    (rest.is_empty() && messages.iter().any(|message| !message.is_empty())).then_some(messages)
}
