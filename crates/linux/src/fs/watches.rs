//! inotify, as far as a server needs it to watch its configuration: the host's files never
//! change, so no event comes. A target that changes what it watches is reported as unsupported.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::devices::Device;
use super::node::{Inode, Kind};
use super::permissions::{self, READ};
use super::{open, resolve};
use crate::Kernel;
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::files::FileId;

#[derive(Clone, Copy, Debug)]
pub(super) struct Watch {
    file: FileId,
    inode: u64,
    id: u32,
}

pub(super) fn note_change(call: &mut Call, node: &Inode) {
    if call.kernel.fs.watches.iter().any(|watch| watch.inode == node.number) {
        call.outside.note_unsupported(format_args!("inotify events for the target's own changes"));
    }
}

pub(super) fn forget(kernel: &mut Kernel, file: FileId) {
    if kernel.fs.watches.iter().any(|watch| watch.file == file) {
        Rc::make_mut(&mut kernel.fs).watches.retain(|watch| watch.file != file);
    }
}

fn watcher(call: &Call, fd: Fd) -> Reply<FileId> {
    let file = open::usable_file(call, fd)?;
    match open::node_of(call, file).kind {
        Kind::Device(Device::Watcher) => Ok(file),
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(crate) fn inotify_init(call: &mut Call) -> Reply {
    inotify_init1(call, 0)
}

pub(crate) fn inotify_init1(call: &mut Call, flags: u32) -> Reply {
    resolve::check_flags(flags, abi::O_CLOEXEC | abi::O_NONBLOCK)?;
    let object = Device::Watcher.object(call.kernel);
    Ok(call.open(object, flags)? as u64)
}

pub(crate) fn inotify_add_watch(call: &mut Call, fd: Fd, path: Address, mask: u32) -> Reply {
    if mask == 0 {
        return Err(Errno::EINVAL.into());
    }
    let file = watcher(call, fd)?;
    let flags = if mask & abi::IN_DONT_FOLLOW == 0 { 0 } else { abi::AT_SYMLINK_NOFOLLOW };
    let node = resolve::find(call, abi::AT_FDCWD, path, flags)?;
    if mask & abi::IN_ONLYDIR != 0 && !node.is_folder() {
        return Err(Errno::ENOTDIR.into());
    }
    permissions::require(call, &node, READ)?;
    let mut watches = call.kernel.fs.watches.iter();
    if let Some(watch) = watches.find(|watch| (watch.file, watch.inode) == (file, node.number)) {
        return Ok(watch.id.into());
    }
    // An instance has no other use for its position than to count its watches.
    let mut id = 0;
    open::update(call.kernel, file, |open| {
        open.position += 1;
        id = open.position as u32;
    });
    Rc::make_mut(&mut call.kernel.fs).watches.push(Watch { file, inode: node.number, id });
    Ok(id.into())
}

pub(crate) fn inotify_rm_watch(call: &mut Call, fd: Fd, id: u32) -> Reply {
    let file = watcher(call, fd)?;
    let index =
        call.kernel.fs.watches.iter().position(|watch| (watch.file, watch.id) == (file, id));
    Rc::make_mut(&mut call.kernel.fs).watches.remove(index.ok_or(Errno::EINVAL)?);
    Ok(0)
}
