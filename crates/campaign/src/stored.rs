//! How records are stored: as JSON with the version of its format, written whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use statewalk_conversation::decode_text;

use crate::Error;

/// The version of every record that this release writes. One that names none has version 1.
pub(crate) const FORMAT: u32 = 1;

/// Where a file is written before it gets its name. A folder's lock allows one writer.
pub(crate) const PARTIAL_FILE: &str = ".partial-file";

/// Only the owner may read these: they have a program's arguments, or digests of its files.
const PRIVATE: [&str; 3] = ["target.json", "needs.json", crate::Counterpart::FILE];

#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    record: &'a T,
}

/// Any record, of which only the version is read.
#[derive(Serialize, Deserialize)]
pub(crate) struct Any {}

/// A record for people to read too.
pub(crate) fn pretty(record: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(&Versioned { format: FORMAT, record });
    text.expect("a record's keys are strings and numbers") + "\n"
}

/// A record on one line.
pub(crate) fn line(record: &impl Serialize) -> String {
    let text = serde_json::to_string(&Versioned { format: FORMAT, record });
    text.expect("a record's keys are strings and numbers") + "\n"
}

/// Reads `bytes`, which are from `file`.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8], file: &Path) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Head {
        format: Option<u32>,
    }
    let text = str::from_utf8(bytes).map_err(|_| Error::Damaged {
        path: file.into(),
        reason: "it must be saved as UTF-8".into(),
    })?;
    // An editor may have added a byte order mark.
    let text = text.trim_start_matches('\u{feff}');
    let damaged =
        |error: serde_json::Error| Error::Damaged { path: file.into(), reason: error.to_string() };
    match serde_json::from_str::<Head>(text).map_err(damaged)?.format {
        None | Some(FORMAT) => serde_json::from_str(text).map_err(damaged),
        Some(version) => Err(Error::Version { path: file.into(), version }),
    }
}

fn read_bytes(file: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(file) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(_) if !file.exists() => Ok(None),
        Err(cause) => Err(Error::io("read", file)(cause)),
    }
}

/// The text of `file`, if there is such a file.
pub(crate) fn read_text(file: &Path) -> Result<Option<String>, Error> {
    Ok(read_bytes(file)?.map(|bytes| String::from_utf8_lossy(&decode_text(&bytes)).into()))
}

/// The record in `file`, if there is such a file.
pub(crate) fn read<T: DeserializeOwned>(file: &Path) -> Result<Option<T>, Error> {
    read_bytes(file)?.map(|bytes| parse(&bytes, file)).transpose()
}

/// Takes a damaged record for none, where it is about to be written anew.
pub(crate) fn unless_damaged<T>(read: Result<Option<T>, Error>) -> Result<Option<T>, Error> {
    if matches!(read, Err(Error::Damaged { .. })) { Ok(None) } else { read }
}

/// Creates `path`, with the permissions for a file that will be called `name`.
fn create(path: &Path, name: &Path) -> io::Result<File> {
    let mode = if PRIVATE.iter().any(|private| name.ends_with(private)) { 0o600 } else { 0o666 };
    File::options().write(true).create_new(true).mode(mode).open(path)
}

/// Gives `file`, which is in the campaign's `folder` or below it, new contents.
pub(crate) fn replace(folder: &Path, file: &Path, text: &str) -> Result<(), Error> {
    let partial = folder.join(PARTIAL_FILE);
    let _ = fs::remove_file(&partial);
    create(&partial, file)
        .and_then(|mut created| created.write_all(text.as_bytes()))
        .and_then(|()| fs::rename(&partial, file))
        .inspect_err(|_| drop(fs::remove_file(&partial)))
        .map_err(Error::io("write", file))
}

/// Writes `record` to the file `name` in `folder`, for a writer that does not hold the lock. Each
/// process has a partial file of its own.
pub(crate) fn write_unlocked(
    folder: &Path,
    name: &str,
    record: &impl Serialize,
) -> Result<(), Error> {
    let file = folder.join(name);
    let partial = folder.join(format!(".partial-{name}-{}", std::process::id()));
    fs::write(&partial, pretty(record))
        .and_then(|()| fs::rename(&partial, &file))
        .inspect_err(|_| drop(fs::remove_file(&partial)))
        .map_err(Error::io("write", &file))
}

/// Makes `folder` of these files, each a name and its bytes, by way of `partial`. A finding can
/// stand for days of work, so they are on the disk before the folder has its name.
pub(crate) fn write_folder<'a>(
    partial: &Path,
    folder: &Path,
    mut files: impl Iterator<Item = (&'a str, Vec<u8>)>,
) -> io::Result<()> {
    let write = |(name, bytes): (&str, Vec<u8>)| {
        let mut file = create(&partial.join(name), name.as_ref())?;
        file.write_all(&bytes).and_then(|()| file.sync_all())
    };
    // A writer that was killed may have left other files there.
    let _ = fs::remove_dir_all(partial);
    fs::create_dir(partial)
        .and_then(|()| files.try_for_each(write))
        .and_then(|()| fs::rename(partial, folder))
        .inspect_err(|_| drop(fs::remove_dir_all(partial)))
}
