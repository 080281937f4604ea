//! The files that a command is told to write.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::output::quoted;

/// Finds the usual mistakes before the work rather than after it.
pub fn check(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "{} is a folder; name a file to write", quoted(path));
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
        bail!("cannot write {}, as there is no folder {}", quoted(path), quoted(folder));
    }
    Ok(())
}
