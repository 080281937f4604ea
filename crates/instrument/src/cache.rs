//! The per-user folder that holds compiled shims and links to the wrapper.

use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::Error;

/// Finds or makes the folder.
pub(crate) fn folder() -> Result<PathBuf, Error> {
    let user = rustix::process::geteuid().as_raw();
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    [
        variable("XDG_CACHE_HOME").map(|cache| cache.join("statewalk")),
        variable("HOME").map(|home| home.join(".cache/statewalk")),
        Some(variable("TMPDIR").unwrap_or("/tmp".into()).join(format!("statewalk-{user}"))),
    ]
    .into_iter()
    .flatten()
    .find(|path| claim(path, user))
    .ok_or(Error::NoCache)
}

/// What is in the folder gets run and linked, so nobody else may be able to write there.
fn claim(path: &Path, user: u32) -> bool {
    DirBuilder::new().recursive(true).mode(0o755).create(path).is_ok()
        && fs::symlink_metadata(path).is_ok_and(|entry| entry.uid() == user)
        && fs::metadata(path).is_ok_and(|folder| folder.uid() == user && folder.mode() & 0o022 == 0)
        && access(path, Access::WRITE_OK).is_ok()
}

/// Puts a file in place at once, so that no parallel command sees half of it.
pub(crate) fn write(path: &Path, text: impl AsRef<[u8]>, mode: u32) -> Result<(), Error> {
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.write_all(text.as_ref())?;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        // A file that is still open for writing cannot be run.
        Ok(draft.into_temp_path().persist(path)?)
    };
    write().map_err(Error::io("write", path))
}

/// A file name for something that depends on `inputs` alone.
pub(crate) fn key(inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
