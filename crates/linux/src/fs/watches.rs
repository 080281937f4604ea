//! inotify. The host's files never change, so every event is of the target's own doing.

use std::collections::VecDeque;
use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::Errno;
use zerocopy::IntoBytes;

use super::devices::Device;
use super::node::{Inode, Kind};
use super::open::Captured;
use super::permissions::{self, READ};
use super::{open, resolve};
use crate::Kernel;
use crate::buffers::Buffers;
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::events::{Edges, would_block};
use crate::files::{Events, FileId};

/// Linux's default for `fs.inotify.max_queued_events`.
const LONGEST_QUEUE: usize = 16_384;
/// The size of an `inotify_event`, to a multiple of which its name is padded.
const HEADER: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Watch {
    file: FileId,
    inode: u64,
    id: u32,
    mask: u32,
}

/// Events as they will be read.
#[derive(Clone, Debug, Default)]
pub(super) struct Queue {
    events: VecDeque<Rc<[u8]>>,
    pub edges: Edges,
}

fn queue(kernel: &Kernel, file: FileId) -> Option<&Queue> {
    match &open::opened(kernel, file)?.captured {
        Captured::Events(queue) => Some(queue),
        _ => None,
    }
}

fn change_queue(kernel: &mut Kernel, file: FileId, change: impl FnOnce(&mut Queue)) {
    open::update(kernel, file, |open| {
        let mut queue = match std::mem::replace(&mut open.captured, Captured::Nothing) {
            Captured::Events(queue) => queue,
            _ => Rc::default(),
        };
        change(Rc::make_mut(&mut queue));
        open.captured = Captured::Events(queue);
    });
}

fn encode(id: u32, mask: u32, cookie: u32, name: &[u8]) -> Rc<[u8]> {
    let padded = if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(HEADER) };
    let mut bytes = [[id, mask, cookie, padded as u32].as_bytes(), name].concat();
    bytes.resize(HEADER + padded, 0);
    bytes.into()
}

fn push(kernel: &mut Kernel, file: FileId, event: Rc<[u8]>) {
    change_queue(kernel, file, |queue| {
        let is_full = queue.events.len() >= LONGEST_QUEUE;
        let event = if is_full { encode(u32::MAX, abi::IN_Q_OVERFLOW, 0, b"") } else { event };
        if queue.events.back() != Some(&event) {
            queue.events.push_back(event);
            queue.edges.note_input();
        }
    });
}

fn remove(kernel: &mut Kernel, index: usize) {
    let watch = Rc::make_mut(&mut kernel.fs).watches.remove(index);
    push(kernel, watch.file, encode(watch.id, abi::IN_IGNORED, 0, b""));
}

/// Tells the watches of `watched`, and ends those that this is the last event of.
pub(super) fn post(kernel: &mut Kernel, watched: &Inode, event: u32, cookie: u32, name: &[u8]) {
    for index in (0..kernel.fs.watches.len()).rev() {
        let Watch { file, inode, id, mask } = kernel.fs.watches[index];
        let is_wanted = inode == watched.number && mask & event & abi::IN_ALL_EVENTS != 0;
        if is_wanted {
            push(kernel, file, encode(id, event, cookie, name));
        }
        if is_wanted && mask & abi::IN_ONESHOT != 0
            || inode == watched.number && event == abi::IN_DELETE_SELF
        {
            remove(kernel, index);
        }
    }
}

/// `event`, marked if it is about a folder.
pub(super) fn about(node: &Inode, event: u32) -> u32 {
    if node.is_folder() { event | abi::IN_ISDIR } else { event }
}

/// Tells the watches of `node` and of its folder.
pub(super) fn notify(kernel: &mut Kernel, node: &Inode, event: u32) {
    if kernel.fs.watches.is_empty() {
        return;
    }
    if let Some((folder, name)) = kernel.fs.state(node).place.clone()
        && folder.device == node.device
    {
        post(kernel, &folder, about(node, event), 0, &name);
    }
    post(kernel, node, about(node, event), 0, b"");
}

/// The bytes that a read could give.
pub(super) fn unread(kernel: &Kernel, file: FileId) -> usize {
    queue(kernel, file).map_or(0, |queue| queue.events.iter().map(|event| event.len()).sum())
}

pub(super) fn read_events(call: &mut Call, file: FileId, buffers: &Buffers) -> Reply<usize> {
    let Some(queue) = queue(call.kernel, file).filter(|queue| !queue.events.is_empty()) else {
        return Err(would_block(call.kernel, file, Events::IN));
    };
    let (mut done, mut count) = (0, 0);
    while let Some(event) =
        queue.events.get(count).filter(|event| done + event.len() <= buffers.len())
    {
        done += buffers.fill(call.machine, done, event)?;
        count += 1;
    }
    change_queue(call.kernel, file, |queue| drop(queue.events.drain(..count)));
    if count > 0 { Ok(done) } else { Err(Errno::EINVAL.into()) }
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
    const EITHER: u32 = abi::IN_MASK_ADD | abi::IN_MASK_CREATE;
    if mask == 0 || mask & EITHER == EITHER {
        return Err(Errno::EINVAL.into());
    }
    let file = watcher(call, fd)?;
    let flags = if mask & abi::IN_DONT_FOLLOW == 0 { 0 } else { abi::AT_SYMLINK_NOFOLLOW };
    let node = resolve::find(call, abi::AT_FDCWD, path, flags)?;
    if mask & abi::IN_ONLYDIR != 0 && !node.is_folder() {
        return Err(Errno::ENOTDIR.into());
    }
    permissions::require(call, &node, READ)?;
    let mut watches = Rc::make_mut(&mut call.kernel.fs).watches.iter_mut();
    if let Some(watch) = watches.find(|watch| (watch.file, watch.inode) == (file, node.number)) {
        if mask & abi::IN_MASK_CREATE != 0 {
            return Err(Errno::EEXIST.into());
        }
        watch.mask = if mask & abi::IN_MASK_ADD == 0 { mask } else { watch.mask | mask };
        return Ok(watch.id.into());
    }
    // An instance has no other use for its position than to count its watches.
    let mut id = 0;
    open::update(call.kernel, file, |open| {
        open.position += 1;
        id = open.position as u32;
    });
    Rc::make_mut(&mut call.kernel.fs).watches.push(Watch { file, inode: node.number, id, mask });
    Ok(id.into())
}

pub(crate) fn inotify_rm_watch(call: &mut Call, fd: Fd, id: u32) -> Reply {
    let file = watcher(call, fd)?;
    let index =
        call.kernel.fs.watches.iter().position(|watch| (watch.file, watch.id) == (file, id));
    remove(call.kernel, index.ok_or(Errno::EINVAL)?);
    Ok(0)
}
