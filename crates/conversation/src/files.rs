//! Lists and reads the files that a user names, within limits.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use statewalk_model::text::printable_line;

/// The largest seed or dictionary file that is read.
pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// The most files that a folder of seeds or tokens may hold.
pub const MAX_FILES: usize = 100_000;

/// Why a file or folder could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {reason}", printable_line(path.as_os_str().as_encoded_bytes()))]
pub struct ReadError {
    /// Which one.
    pub path: PathBuf,
    /// The cause and the remedy. It holds no control characters.
    pub reason: String,
}

impl ReadError {
    pub(crate) fn new(path: &Path, reason: impl ToString) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string() }
    }
}

/// Reads a file or a pipe.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, ReadError> {
    let mut content = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut content))
        .map_err(|error| ReadError::new(path, format!("cannot read it: {error}")))?;
    if content.len() as u64 > MAX_FILE_BYTES {
        let reason = format!("it is larger than {} MiB; split it", MAX_FILE_BYTES >> 20);
        return Err(ReadError::new(path, reason));
    }
    Ok(content)
}

/// Reads something found in a folder.
pub(crate) fn read_member(path: &Path) -> Result<Vec<u8>, ReadError> {
    check_member(path).and_then(|()| read(path))
}

/// Opening a pipe that was found in a folder would block for ever.
pub(crate) fn check_member(path: &Path) -> Result<(), ReadError> {
    match fs::metadata(path) {
        Ok(kind) if kind.is_dir() => {
            Err(ReadError::new(path, "it is a folder; name it by itself to use its files"))
        }
        Ok(kind) if !kind.is_file() => Err(ReadError::new(path, "it is no regular file")),
        _ => Ok(()),
    }
}

/// What a folder holds besides hidden files, by name so that campaigns repeat.
pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let failed = |error| ReadError::new(folder, format!("cannot list it: {error}"));
    let mut paths = Vec::new();
    for member in fs::read_dir(folder).map_err(failed)? {
        let member = member.map_err(failed)?;
        if !member.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(member.path());
        }
        if paths.len() > MAX_FILES {
            let reason = format!("it holds more than {MAX_FILES} files; choose fewer");
            return Err(ReadError::new(folder, reason));
        }
    }
    paths.sort();
    Ok(paths)
}
