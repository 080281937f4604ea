//! Adding, removing and moving the names in folders.

use std::rc::Rc;

use linux_raw_sys::general::{self as abi, AT_FDCWD};
use syscalls::Errno;

use super::node::{Kind, Node, Origin};
use super::permissions::{self, EXECUTE, Identity, WRITE};
use super::resolve::{self, Follow, Found, check_flags, locate_name};
use super::{folders, layer, synthetic, watches};
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;

/// Checks that the caller may add and remove names in `folder`.
fn require_changeable(call: &Call, folder: &Node) -> Reply<()> {
    if call.kernel.fs.state(folder).links == 0 {
        return Err(Errno::ENOENT.into());
    }
    if synthetic::is_read_only(folder) {
        return Err(Errno::EACCES.into());
    }
    permissions::require(call, folder, WRITE | EXECUTE)
}

/// Checks that the name that `found` ends in may be added.
fn require_vacant(call: &Call, found: &Found, for_folder: bool) -> Reply<()> {
    if found.node.is_some() {
        return Err(Errno::EEXIST.into());
    }
    if found.wants_folder && !for_folder {
        return Err(Errno::ENOENT.into());
    }
    require_changeable(call, &found.folder)?;
    let full = call.kernel.fs.state(&found.folder).entries.len() >= layer::MOST_FILES;
    if full { Err(Errno::ENOSPC.into()) } else { Ok(()) }
}

/// Checks that `node` may be taken out of `folder`.
fn require_removable(call: &Call, folder: &Node, node: &Node) -> Reply<()> {
    require_changeable(call, folder)?;
    if call.kernel.fs.state(folder).permissions & abi::S_ISVTX != 0 {
        permissions::require_owner(call, node)
            .or_else(|_| permissions::require_owner(call, folder))?;
    }
    let is_mount_point = node.is_folder() && matches!(node.origin, Origin::Synthetic(..));
    if is_mount_point { Err(Errno::EBUSY.into()) } else { Ok(()) }
}

fn require_empty(call: &mut Call, folder: &Node) -> Reply<()> {
    if folders::entries(call, folder)?.is_empty() { Ok(()) } else { Err(Errno::ENOTEMPTY.into()) }
}

/// Makes a node without a name, with the permissions and group that it would get in `folder`.
pub(super) fn make_in(call: &mut Call, folder: &Node, kind: Kind, mode: u32) -> Reply<Node> {
    require_changeable(call, folder)?;
    let permissions = match kind {
        Kind::Link { .. } => 0o777,
        Kind::Folder => mode & 0o1777 & !call.process().fs.umask,
        _ => mode & 0o7777 & !call.process().fs.umask,
    };
    let node = layer::make(call, kind, folder.device, permissions)?;
    let above = call.kernel.fs.state(folder);
    if above.permissions & abi::S_ISGID != 0 {
        let group = above.group;
        let state = layer::change(call, &node);
        state.group = group;
        state.permissions |= if node.is_folder() { abi::S_ISGID } else { 0 };
    }
    Ok(node)
}

/// Makes a node under the name that `found` ends in.
pub(super) fn create(call: &mut Call, found: &Found, kind: Kind, mode: u32) -> Reply<Node> {
    require_vacant(call, found, matches!(kind, Kind::Folder))?;
    let node = make_in(call, &found.folder, kind, mode)?;
    add_link(call, found, &node);
    Ok(node)
}

fn add_link(call: &mut Call, found: &Found, node: &Node) {
    layer::attach(call, &found.folder, &found.name, node);
    layer::change(call, node).links += 1;
    watches::post(call.kernel, node, abi::IN_ATTRIB, 0, b"");
    tell_folder(call, found, node, abi::IN_CREATE, 0);
}

fn tell_folder(call: &mut Call, found: &Found, node: &Node, event: u32, cookie: u32) {
    watches::post(call.kernel, &found.folder, watches::about(node, event), cookie, &found.name);
}

fn tell_move(call: &mut Call, from: &Found, to: &Found, node: &Node) {
    // The two halves share a number that no other move has.
    let cookie = Rc::make_mut(&mut call.kernel.fs).next_number() as u32;
    tell_folder(call, from, node, abi::IN_MOVED_FROM, cookie);
    tell_folder(call, to, node, abi::IN_MOVED_TO, cookie);
    watches::post(call.kernel, node, abi::IN_MOVE_SELF, 0, b"");
}

pub(crate) fn mkdir(call: &mut Call, path: Address, mode: u32) -> Reply {
    mkdirat(call, AT_FDCWD, path, mode)
}

pub(crate) fn mkdirat(call: &mut Call, directory: Fd, path: Address, mode: u32) -> Reply {
    let found = locate_name(call, directory, path)?;
    create(call, &found, Kind::Folder, mode).map(|_| 0)
}

pub(crate) fn mknod(call: &mut Call, path: Address, mode: u32, device: u32) -> Reply {
    mknodat(call, AT_FDCWD, path, mode, device)
}

pub(crate) fn mknodat(
    call: &mut Call,
    directory: Fd,
    path: Address,
    mode: u32,
    device: u32,
) -> Reply {
    let kind = match mode & abi::S_IFMT {
        0 | abi::S_IFREG => Kind::File,
        format @ (abi::S_IFIFO | abi::S_IFSOCK) => Kind::Special(format),
        abi::S_IFCHR if Identity::of(call).may(abi::CAP_MKNOD) => {
            Kind::Device(synthetic::device_numbered(device).ok_or(Errno::EPERM)?)
        }
        abi::S_IFCHR | abi::S_IFBLK | abi::S_IFDIR => return Err(Errno::EPERM.into()),
        _ => return Err(Errno::EINVAL.into()),
    };
    let found = locate_name(call, directory, path)?;
    create(call, &found, kind, mode).map(|_| 0)
}

pub(crate) fn symlink(call: &mut Call, target: Address, path: Address) -> Reply {
    symlinkat(call, target, AT_FDCWD, path)
}

pub(crate) fn symlinkat(call: &mut Call, target: Address, directory: Fd, path: Address) -> Reply {
    let target = resolve::read_path(call, target)?;
    if target.is_empty() {
        return Err(Errno::ENOENT.into());
    }
    let found = locate_name(call, directory, path)?;
    create(call, &found, Kind::Link { target: target.into(), direct: None }, 0).map(|_| 0)
}

pub(crate) fn link(call: &mut Call, old: Address, new: Address) -> Reply {
    linkat(call, AT_FDCWD, old, AT_FDCWD, new, 0)
}

pub(crate) fn linkat(
    call: &mut Call,
    old_directory: Fd,
    old: Address,
    new_directory: Fd,
    new: Address,
    flags: u32,
) -> Reply {
    check_flags(flags, abi::AT_SYMLINK_FOLLOW | abi::AT_EMPTY_PATH)?;
    let no_follow = if flags & abi::AT_SYMLINK_FOLLOW == 0 { abi::AT_SYMLINK_NOFOLLOW } else { 0 };
    let node = resolve::find(call, old_directory, old, flags | no_follow)?;
    let found = locate_name(call, new_directory, new)?;
    require_vacant(call, &found, false)?;
    let state = call.kernel.fs.state(&node);
    if node.device != found.folder.device {
        return Err(Errno::EXDEV.into());
    } else if node.is_folder() {
        return Err(Errno::EPERM.into());
    } else if state.links == 0 && state.place.is_some() {
        // Only a file from O_TMPFILE, which never had a name, can come to life.
        return Err(Errno::ENOENT.into());
    }
    add_link(call, &found, &node);
    Ok(0)
}

pub(crate) fn unlink(call: &mut Call, path: Address) -> Reply {
    unlinkat(call, AT_FDCWD, path, 0)
}

pub(crate) fn rmdir(call: &mut Call, path: Address) -> Reply {
    unlinkat(call, AT_FDCWD, path, abi::AT_REMOVEDIR)
}

pub(crate) fn unlinkat(call: &mut Call, directory: Fd, path: Address, flags: u32) -> Reply {
    check_flags(flags, abi::AT_REMOVEDIR)?;
    let wants_folder = flags != 0;
    let found = locate_name(call, directory, path)?;
    if !found.has_plain_name() {
        return Err(match &found.name[..] {
            _ if !wants_folder => Errno::EISDIR,
            b"." => Errno::EINVAL,
            b".." => Errno::ENOTEMPTY,
            _ => Errno::EBUSY,
        }
        .into());
    }
    let node = found.existing()?;
    require_removable(call, &found.folder, &node)?;
    match (wants_folder, node.is_folder()) {
        (true, true) => require_empty(call, &node)?,
        (true, false) => return Err(Errno::ENOTDIR.into()),
        (false, true) => return Err(Errno::EISDIR.into()),
        (false, false) => {}
    }
    layer::detach(call, &found.folder, &found.name);
    layer::drop_link(call, &node);
    tell_folder(call, &found, &node, abi::IN_DELETE, 0);
    Ok(0)
}

pub(crate) fn rename(call: &mut Call, old: Address, new: Address) -> Reply {
    renameat2(call, AT_FDCWD, old, AT_FDCWD, new, 0)
}

pub(crate) fn renameat(call: &mut Call, from: Fd, old: Address, to: Fd, new: Address) -> Reply {
    renameat2(call, from, old, to, new, 0)
}

pub(crate) fn renameat2(
    call: &mut Call,
    old_directory: Fd,
    old: Address,
    new_directory: Fd,
    new: Address,
    flags: u32,
) -> Reply {
    if !matches!(flags, 0 | abi::RENAME_NOREPLACE | abi::RENAME_EXCHANGE) {
        return Err(Errno::EINVAL.into());
    }
    let exchanges = flags == abi::RENAME_EXCHANGE;
    let (from, to) =
        (locate_name(call, old_directory, old)?, locate_name(call, new_directory, new)?);
    let node = check_move(call, &from, &to, flags)?;
    if to.node.as_ref().is_some_and(|other| other.number == node.number) {
        return Ok(0);
    }
    require_removable(call, &from.folder, &node)?;
    match &to.node {
        None => require_vacant(call, &to, true)?,
        Some(other) => {
            require_removable(call, &to.folder, other)?;
            match (node.is_folder(), other.is_folder()) {
                _ if exchanges => {}
                (true, true) => require_empty(call, other)?,
                (true, false) => return Err(Errno::ENOTDIR.into()),
                (false, true) => return Err(Errno::EISDIR.into()),
                (false, false) => {}
            }
        }
    }
    layer::detach(call, &from.folder, &from.name);
    layer::attach(call, &to.folder, &to.name, &node);
    tell_move(call, &from, &to, &node);
    match &to.node {
        Some(other) if exchanges => {
            layer::attach(call, &from.folder, &from.name, other);
            tell_move(call, &to, &from, other);
        }
        Some(other) => layer::drop_link(call, other),
        None => {}
    }
    Ok(0)
}

/// Checks the shape of a rename, in Linux's order, and gives the node that moves.
fn check_move(call: &Call, from: &Found, to: &Found, flags: u32) -> Reply<Node> {
    if from.folder.device != to.folder.device {
        return Err(Errno::EXDEV.into());
    }
    if !from.has_plain_name() || !to.has_plain_name() {
        return Err(Errno::EBUSY.into());
    }
    let node = from.existing()?;
    let exchanges = flags == abi::RENAME_EXCHANGE;
    if exchanges {
        to.existing()?;
    }
    let fs = &call.kernel.fs;
    let errno = match &to.node {
        Some(_) if flags == abi::RENAME_NOREPLACE => Errno::EEXIST,
        _ if !exchanges && to.wants_folder && !node.is_folder() => Errno::ENOTDIR,
        _ if fs.is_within(&to.folder, &node) => Errno::EINVAL,
        Some(other) if fs.is_within(&from.folder, other) && exchanges => Errno::EINVAL,
        Some(other) if fs.is_within(&from.folder, other) => Errno::ENOTEMPTY,
        _ => return Ok(node),
    };
    Err(errno.into())
}

/// Makes the node that a Unix socket is bound to, and gives its inode number.
pub(crate) fn create_socket_node(call: &mut Call, path: &[u8]) -> Reply<u64> {
    let found = resolve::locate(call, AT_FDCWD, path, Follow::Never)?;
    Ok(create(call, &found, Kind::Special(abi::S_IFSOCK), 0o777)?.number)
}

/// The inode number of the Unix socket at `path`. Nothing listens on those of the host.
pub(crate) fn find_socket_node(call: &mut Call, path: &[u8]) -> Reply<u64> {
    let node = resolve::locate(call, AT_FDCWD, path, Follow::Always)?.existing()?;
    permissions::require(call, &node, WRITE)?;
    match (&node.kind, &node.origin) {
        (Kind::Special(abi::S_IFSOCK), Origin::Layer) => Ok(node.number),
        _ => Err(Errno::ECONNREFUSED.into()),
    }
}
