//! A temporary image of the file system in which some files have other contents.
//!
//! Only the folders above those files are real in it, and all else is a link. So every relative
//! path in a crate, as in `mod` or `include_str!`, leads where it did.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

pub(super) struct Mirror(TempDir);

impl Mirror {
    /// The paths of `files` are absolute, and have no links in them.
    pub fn new(files: &[(PathBuf, String)]) -> io::Result<Self> {
        let mirror = Self(tempfile::Builder::new().prefix("statewalk-").tempdir()?);
        let folders: BTreeSet<_> =
            files.iter().flat_map(|(path, _)| path.ancestors().skip(1)).collect();
        for folder in &folders {
            fs::create_dir_all(mirror.image(folder))?;
        }
        for (path, text) in files {
            fs::write(mirror.image(path), text)?;
        }
        // A folder far above the crate may not be ours to list, and then is not needed either.
        for entry in folders.iter().flat_map(fs::read_dir).flatten().flatten() {
            match symlink(entry.path(), mirror.image(&entry.path())) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(mirror)
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn image(&self, path: &Path) -> PathBuf {
        self.root().join(path.strip_prefix("/").unwrap_or(path))
    }
}
