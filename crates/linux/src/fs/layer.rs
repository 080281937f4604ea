//! The in-memory layer: everything that the target has changed.

use std::collections::BTreeMap;
use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::contents::CHUNK;
use super::locks::Lock;
use super::node::{Inode, Kind, Name, Node, Origin, State};
use super::watches::{self, Watch};
use super::{HostFiles, sharing};
use crate::Kernel;
use crate::call::{Call, Reply};
use crate::files::Object;
use crate::time::Timespec;

/// The layer holds this many bytes. Past that, writes fail with ENOSPC.
pub(super) const CAPACITY: usize = 256 << 20;

/// The most new or changed files in the layer, and the most new or removed names in a folder.
pub(super) const MOST_FILES: usize = 1 << 16;

/// The layer's inode numbers start above those of open sockets and pipes.
const FIRST_NUMBER: u64 = 1 << 24;

/// The changes to the files that the host, `/dev`, `/proc` and `/sys` began with.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileSystem {
    /// By inode number.
    states: BTreeMap<u64, Rc<State>>,
    /// How many nodes were ever made.
    made: u64,
    /// The chunks that all contents hold.
    chunks: usize,
    pub(super) locks: Vec<Lock>,
    pub(super) watches: Vec<Watch>,
    pub(super) withheld: super::variant::Withheld,
}

impl FileSystem {
    /// What `node` is like now.
    pub(super) fn state<'a>(&'a self, node: &'a Inode) -> &'a State {
        self.states.get(&node.number).map_or(&node.initial, |state| state)
    }

    pub(super) fn state_mut(&mut self, node: &Inode) -> &mut State {
        Rc::make_mut(self.states.entry(node.number).or_insert_with(|| node.initial.clone().into()))
    }

    pub(super) fn free_chunks(&self) -> usize {
        (CAPACITY / CHUNK).saturating_sub(self.chunks)
    }

    pub(super) fn free_files(&self) -> usize {
        MOST_FILES.saturating_sub(self.states.len())
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.made += 1;
        FIRST_NUMBER + self.made
    }

    fn resize(&mut self, node: &Inode, size: u64) {
        self.chunks -= self.state_mut(node).contents.resize(size);
    }

    /// Writes `bytes`, which lie within one chunk, whether or not there is room.
    pub(super) fn store(
        &mut self,
        host: &mut HostFiles,
        node: &Inode,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Errno> {
        let contents = &mut self.state_mut(node).contents;
        let grows = !contents.holds(offset);
        contents.write(host, node, offset, bytes)?;
        self.chunks += usize::from(grows);
        Ok(())
    }

    /// The path of `node` as seen from `root`, or from the real root if it is not below `root`.
    pub(super) fn path(&self, node: &Inode, root: &Inode) -> Vec<u8> {
        let mut names = Vec::new();
        let mut at = node;
        while at.number != root.number
            && let Some((folder, name)) = &self.state(at).place
        {
            names.push(&**name);
            at = folder;
        }
        names.reverse();
        [b"/", &names.join(&b'/')[..]].concat()
    }

    /// The newest name of the layer's node with this number.
    pub(crate) fn name_of(&self, number: u64) -> Option<&[u8]> {
        self.states.get(&number)?.place.as_ref().map(|(_, name)| &**name)
    }

    /// Whether `node` is `ancestor` or lies below it.
    pub(super) fn is_within(&self, node: &Inode, ancestor: &Inode) -> bool {
        let upwards =
            std::iter::successors(Some(node), |&at| Some(&*self.state(at).place.as_ref()?.0));
        upwards.into_iter().any(|at| at.number == ancestor.number)
    }
}

pub(super) fn now(call: &Call) -> Timespec {
    Timespec::from_nanoseconds(call.kernel.wall_clock().reading(call.kernel.now))
}

/// The state of `node`, for a change that sets its `ctime`.
pub(super) fn change<'a>(call: &'a mut Call, node: &Inode) -> &'a mut State {
    let now = now(call);
    let state = Rc::make_mut(&mut call.kernel.fs).state_mut(node);
    state.changed = now;
    state
}

/// The state of `node`, for a change that sets its `ctime` and `mtime`.
pub(super) fn modify<'a>(call: &'a mut Call, node: &Inode) -> &'a mut State {
    let state = change(call, node);
    state.modified = state.changed;
    state
}

/// Makes a node of the caller's that has no name yet.
pub(super) fn make(call: &mut Call, kind: Kind, device: u64, permissions: u32) -> Reply<Node> {
    if call.kernel.fs.free_files() == 0 {
        return Err(Errno::ENOSPC.into());
    }
    let credentials = &call.process().credentials;
    let (user, group) = (credentials.user.filesystem, credentials.group.filesystem);
    // The initial state is also what is left once the node is removed and the layer forgets it.
    let initial = State { user, group, links: 0, ..State::at(now(call), permissions) };
    let number = Rc::make_mut(&mut call.kernel.fs).next_number();
    Ok(Rc::new(Inode { number, device, kind, origin: Origin::Layer, initial }))
}

/// Makes `name` in `folder` mean `node`. Counting links is left to the caller.
pub(super) fn attach(call: &mut Call, folder: &Node, name: &[u8], node: &Node) {
    let name = Name::from(name);
    modify(call, folder).entries.insert(name.clone(), Some(node.clone()));
    change(call, node).place = Some((folder.clone(), name));
}

/// Takes `name` out of `folder`. Counting links is left to the caller.
pub(super) fn detach(call: &mut Call, folder: &Node, name: &[u8]) {
    let hides = !matches!(super::folders::original_child(call, folder, name), Ok(None));
    let entries = &mut modify(call, folder).entries;
    if hides {
        entries.insert(name.into(), None);
    } else {
        entries.remove(name);
    }
}

/// Counts one name less for `node`.
pub(super) fn drop_link(call: &mut Call, node: &Node) {
    if !node.is_folder() {
        watches::post(call.kernel, node, abi::IN_ATTRIB, 0, b"");
    }
    let state = change(call, node);
    state.links = state.links.saturating_sub(1);
    collect(call.kernel, node, 0);
}

/// Frees a node that has no name left, unless more than `closing` open files refer to it.
pub(super) fn collect(kernel: &mut Kernel, node: &Inode, closing: usize) {
    if kernel.fs.states.get(&node.number).is_none_or(|state| state.links > 0) {
        return;
    }
    let users = kernel.files.iter().filter(
        |(_, file)| matches!(&file.object, Object::Node(open) if open.node.number == node.number),
    );
    if users.count() <= closing {
        watches::post(kernel, node, abi::IN_DELETE_SELF, 0, b"");
        let fs = Rc::make_mut(&mut kernel.fs);
        fs.resize(node, 0);
        if let Origin::Layer = node.origin {
            fs.states.remove(&node.number);
        }
    }
}

pub(super) fn resize(call: &mut Call, node: &Inode, size: u64) {
    sharing::synchronize_file(call, node);
    modify(call, node);
    Rc::make_mut(&mut call.kernel.fs).resize(node, size);
    watches::notify(call.kernel, node, abi::IN_MODIFY);
    sharing::synchronize_file(call, node);
}

/// Writes `bytes`, which lie within one chunk, to a regular file.
pub(super) fn write_piece(call: &mut Call, node: &Inode, offset: u64, bytes: &[u8]) -> Reply<()> {
    let grows = !call.kernel.fs.state(node).contents.holds(offset);
    if grows && call.kernel.fs.free_chunks() == 0 {
        return Err(Errno::ENOSPC.into());
    }
    modify(call, node);
    Ok(Rc::make_mut(&mut call.kernel.fs).store(&mut call.outside.host, node, offset, bytes)?)
}
