//! The files that a command is told to write.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use statewalk_campaign::Campaign;
use statewalk_model::text::quoted;

/// Finds the usual mistakes before the work rather than after it.
pub fn check(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "{} is a folder; name a file to write", quoted(path));
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
        bail!("cannot write {}, as there is no folder {}", quoted(path), quoted(folder));
    }
    spare_campaigns(path)
}

/// A finding can stand for days of work, and a slip of the shell's completion would end it.
pub fn spare_campaigns(path: &Path) -> Result<()> {
    ensure!(
        !Campaign::owns(path),
        "{} is part of a campaign or a finding; name another file to write",
        quoted(path)
    );
    Ok(())
}
