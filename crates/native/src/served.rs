//! Adds to the file overlay what steps make: files, folders and the sockets of backends.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;

use anyhow::{Context, Result};
use statewalk_model::text::quoted;
use statewalk_model::{ServedFile, Variant};

/// `start` is the folder in which the target was started.
pub fn create(start: &Path, file: &ServedFile) -> io::Result<()> {
    add(&start.join(OsStr::from_bytes(&file.path)), file.contents.as_deref())
}

/// Makes and changes the files of `variant`. Only call this in the overlay.
pub fn vary(start: &Path, variant: &Variant) -> Result<()> {
    let advice = |path: &[u8]| {
        let path = quoted(OsStr::from_bytes(path));
        format!(
            "cannot give {path} the variant's text; unless you are root, it needs your user and group"
        )
    };
    for file in variant.created_files() {
        create(start, file).with_context(|| advice(&file.path))?;
    }
    for path in variant.changed_files() {
        let file = start.join(OsStr::from_bytes(path));
        let rewrite = || {
            let status = file.metadata()?;
            let original =
                if status.is_file() { fs::read(&file)? } else { Err(io::ErrorKind::InvalidInput)? };
            fs::set_permissions(&file, Permissions::from_mode(status.mode() | 0o200))?;
            fs::write(&file, variant.contents(path, &original))?;
            fs::set_permissions(&file, status.permissions())
        };
        rewrite().with_context(|| advice(path))?;
    }
    Ok(())
}

/// A stream socket that any user may dial, in place of whatever has its path.
pub fn listen(start: &Path, path: &[u8]) -> io::Result<UnixListener> {
    let listener = if let [0, name @ ..] = path {
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?
    } else {
        let path = start.join(OsStr::from_bytes(path));
        path.parent().map_or(Ok(()), |folder| add(folder, None))?;
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o777)).map(|()| listener)?
    };
    listener.set_nonblocking(true).map(|()| listener)
}

/// As under statewalk, anyone may read what is added, and it belongs to whoever has its folder.
fn add(path: &Path, contents: Option<&[u8]>) -> io::Result<()> {
    let Some(folder) = path.parent().filter(|_| path.symlink_metadata().is_err()) else {
        return Ok(());
    };
    add(folder, None)?;
    contents.map_or_else(|| fs::create_dir(path), |contents| fs::write(path, contents))?;
    fs::set_permissions(
        path,
        Permissions::from_mode(if contents.is_some() { 0o644 } else { 0o755 }),
    )?;
    let above = fs::metadata(folder)?;
    // With a single id in the namespace, there is no other owner to give it to.
    let _ = lchown(path, Some(above.uid()), Some(above.gid()));
    Ok(())
}
