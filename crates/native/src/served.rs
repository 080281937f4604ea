//! Adds to the file overlay what steps make: files, folders and the sockets of backends.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;

use statewalk_model::ServedFile;

/// `start` is the folder in which the target was started.
pub fn create(start: &Path, file: &ServedFile) -> io::Result<()> {
    add(&start.join(OsStr::from_bytes(&file.path)), file.contents.as_deref())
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
