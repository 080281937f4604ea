//! Opening and closing files, and handing them to the loader.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use statewalk_machine::HostFile;
use syscalls::Errno;

use super::contents::CHUNK;
use super::devices::Device;
use super::node::{Entry, Inode, Kind, NO_DISK, Node, State};
use super::permissions::{self, EXECUTE, Identity, READ, WRITE};
use super::resolve::{self, Follow};
use super::{layer, locks, names, sanitizer_files, sharing, synthetic, transfer, watches};
use crate::Kernel;
use crate::call::{Address, Call, Reply};
use crate::descriptors::{Descriptor, Fd};
use crate::events::{Edges, PipeEnd, pipe};
use crate::files::{Events, FileId, Object};
use crate::terminal::{self, TerminalEnd};

/// The flags of `open` that `F_GETFL` gives back.
const KEPT_FLAGS: u32 = abi::O_ACCMODE
    | abi::O_APPEND
    | abi::O_NONBLOCK
    | abi::O_SYNC
    | abi::O_DIRECT
    | abi::O_NOFOLLOW
    | abi::O_NOATIME
    | abi::O_TMPFILE
    | abi::O_CLOEXEC;

/// The inode numbers of open sockets, pipes and the like start here.
const FIRST_ANONYMOUS_NUMBER: u64 = 1000;

/// The longest name that `memfd_create` takes, with its terminator.
const MEMFD_NAME_LIMIT: usize = 250;

/// The group `tty` on Debian and most other systems.
const TTY_GROUP: u32 = 5;

/// An open file, folder or device.
#[derive(Clone, Debug)]
pub(crate) struct OpenNode {
    pub(super) node: Node,
    /// In bytes, or for a folder in entries.
    pub(super) position: u64,
    pub(super) captured: Captured,
}

/// What a folder or a generated file held when it was last read from its start.
#[derive(Clone, Debug)]
pub(super) enum Captured {
    Nothing,
    Listing(Rc<[Entry]>),
    Text(Rc<[u8]>),
    /// What an inotify instance has yet to tell.
    Events(Rc<watches::Queue>),
}

impl OpenNode {
    fn new(node: Node) -> Self {
        Self { node, position: 0, captured: Captured::Nothing }
    }

    pub(super) fn object(node: Node) -> Object {
        Object::Node(Self::new(node))
    }

    pub fn edges(&self) -> Edges {
        match &self.captured {
            Captured::Events(queue) => queue.edges,
            _ => Edges::default(),
        }
    }

    /// Whether epoll takes it. It refuses files that are always ready.
    pub fn can_be_watched(&self) -> bool {
        matches!(self.node.kind, Kind::Device(device) if device.is_stream() || device == Device::Random)
    }
}

pub(super) fn opened(kernel: &Kernel, file: FileId) -> Option<&OpenNode> {
    match &kernel.files[file].object {
        Object::Node(open) => Some(open),
        _ => None,
    }
}

pub(super) fn update(kernel: &mut Kernel, file: FileId, change: impl FnOnce(&mut OpenNode)) {
    if let Object::Node(open) = &mut kernel.files[file].object {
        change(open);
    }
}

/// The file behind a descriptor, unless it was opened with `O_PATH`.
pub(crate) fn usable_file(call: &Call, fd: Fd) -> Reply<FileId> {
    let file = call.file(fd)?;
    if call.kernel.files[file].flags & abi::O_PATH == 0 {
        Ok(file)
    } else {
        Err(Errno::EBADF.into())
    }
}

/// Whether a file with these flags may be read.
pub(crate) fn is_readable(flags: u32) -> bool {
    matches!(flags & (abi::O_ACCMODE | abi::O_PATH), abi::O_RDONLY | abi::O_RDWR)
}

/// Whether a file with these flags may be written.
pub(crate) fn is_writable(flags: u32) -> bool {
    matches!(flags & (abi::O_ACCMODE | abi::O_PATH), abi::O_WRONLY | abi::O_RDWR)
}

/// The node of any open file. One is made up for those that have no path.
pub(super) fn node_of(call: &Call, file: FileId) -> Node {
    let (format, permissions) = match &call.kernel.files[file].object {
        Object::Node(open)
        | Object::Pipe(PipeEnd { name: Some(open), .. })
        | Object::Terminal(TerminalEnd { name: open, .. }) => {
            return open.node.clone();
        }
        Object::Socket(_) => (abi::S_IFSOCK, 0o777),
        Object::Pipe(_) => (abi::S_IFIFO, 0o600),
        _ => (0, 0o600),
    };
    let Identity { user, group, .. } = Identity::of(call);
    let state = State { user, group, ..State::since_boot(permissions) };
    Inode::nameless(FIRST_ANONYMOUS_NUMBER + file as u64, Kind::Anonymous(file, format), state)
}

/// Standard input, output and error.
pub(crate) fn open_standard_streams(kernel: &mut Kernel) -> [FileId; 3] {
    let output = (Device::Output, abi::O_WRONLY);
    [(Device::Input, abi::O_RDONLY), output, output].map(|(device, flags)| {
        let object = device.object(kernel);
        kernel.open(object, flags)
    })
}

pub(crate) fn open(call: &mut Call, path: Address, flags: u32, mode: u32) -> Reply {
    openat(call, abi::AT_FDCWD, path, flags, mode)
}

pub(crate) fn creat(call: &mut Call, path: Address, mode: u32) -> Reply {
    open(call, path, abi::O_CREAT | abi::O_WRONLY | abi::O_TRUNC, mode)
}

pub(crate) fn openat(
    call: &mut Call,
    directory: Fd,
    path: Address,
    flags: u32,
    mode: u32,
) -> Reply {
    if let Some(fd) = call.attempt.opening {
        return pipe::await_partner(call, fd);
    }
    let has = |flag: u32| flags & flag == flag;
    let temporary = has(abi::__O_TMPFILE);
    if !has(abi::O_PATH)
        && (has(abi::O_CREAT | abi::O_DIRECTORY)
            || temporary && (!has(abi::O_DIRECTORY) || !is_writable(flags)))
    {
        return Err(Errno::EINVAL.into());
    }
    let path = resolve::read_path(call, path)?;
    let kept = flags & KEPT_FLAGS | abi::O_LARGEFILE;
    if let Some(object) = sanitizer_files::find(call, &path, mode) {
        // A sandbox that allows no descriptors must not silence a sanitizer.
        let descriptors = &call.process().descriptors;
        let fd = (0..Fd::MAX).find(|&fd| descriptors.get(fd).is_none()).ok_or(Errno::EMFILE)?;
        let file = call.kernel.open(object, kept & !abi::O_CLOEXEC);
        let descriptor = Descriptor { file, close_on_exec: has(abi::O_CLOEXEC) };
        call.process_mut().descriptors.replace(fd, Some(descriptor));
        return Ok(fd as u64);
    }
    call.free_descriptor(0)?;
    let creates = has(abi::O_CREAT) && !has(abi::O_PATH);
    let exclusive = creates && has(abi::O_EXCL);
    let follow = match (exclusive, has(abi::O_NOFOLLOW)) {
        (true, _) => Follow::Never,
        (_, true) => Follow::OnSlash,
        _ => Follow::Always,
    };
    let found = resolve::locate(call, directory, &path, follow);
    if !found.as_ref().is_ok_and(|found| found.node.is_some()) {
        note_missing_device(call, &path);
    }
    let found = found?;
    if creates && found.wants_folder && found.has_plain_name() {
        return Err(Errno::EISDIR.into());
    }
    if exclusive || creates && found.node.is_none() {
        let node = names::create(call, &found, Kind::File, mode)?;
        watches::notify(call.kernel, &node, abi::IN_OPEN);
        return Ok(call.open(OpenNode::object(node), kept)? as u64);
    }
    let mut node = found.existing()?;
    if has(abi::O_DIRECTORY) && !node.is_folder() {
        return Err(Errno::ENOTDIR.into());
    }
    if has(abi::O_PATH) {
        let kept = flags & (abi::O_PATH | abi::O_DIRECTORY | abi::O_NOFOLLOW | abi::O_CLOEXEC);
        return Ok(call.open(OpenNode::object(node), kept)? as u64);
    }
    if temporary {
        node = names::make_in(call, &node, Kind::File, mode)?;
    } else {
        prepare(call, &node, flags)?;
        if let Some(watch) = &mut call.outside.file_watch
            && is_readable(flags)
            && flags & (abi::O_TRUNC | abi::O_APPEND) == 0
        {
            watch.admit(&mut call.outside.host, &node)?;
        }
    }
    if let Kind::Anonymous(file, _) = node.kind {
        // A pipe reached through /proc/self/fd. The node may be older than the file's slot.
        call.kernel.files.get(file).ok_or(Errno::ENXIO)?;
        call.kernel.retain(file);
        return Ok(call.install(file, 0, has(abi::O_CLOEXEC))? as u64);
    }
    watches::notify(call.kernel, &node, abi::IN_OPEN);
    let with_control = kept | flags & abi::O_NOCTTY;
    match node.kind {
        Kind::Special(abi::S_IFIFO) => {
            pipe::open_named(call, node.number, OpenNode::new(node), kept)
        }
        Kind::Device(Device::TerminalMaker) => {
            terminal::open_master(call, OpenNode::new(node), kept)
        }
        Kind::Device(Device::Pseudo(number)) => {
            terminal::open_program_side(call, number, OpenNode::new(node), with_control)
        }
        Kind::Device(Device::Terminal) => {
            let number =
                call.kernel.controlling_terminal(call.process().session).ok_or(Errno::ENXIO)?;
            terminal::open_program_side(call, number, OpenNode::new(node), with_control)
        }
        _ => Ok(call.open(OpenNode::object(node), kept)? as u64),
    }
}

/// Gives a new pseudo-terminal's node to its maker, whatever an earlier one of that number had.
pub(crate) fn renew_terminal(call: &mut Call, number: usize) {
    let user = Identity::of(call).user;
    if let Ok(node) = synthetic::terminal(call, number) {
        let state = layer::change(call, &node);
        (state.user, state.group, state.permissions) = (user, TTY_GROUP, 0o620);
    }
}

/// Opens the program's side of a pseudo-terminal by its number.
pub(crate) fn open_terminal(call: &mut Call, number: usize, flags: u32) -> Reply {
    let name = OpenNode::new(synthetic::terminal(call, number)?);
    terminal::open_program_side(call, number, name, flags & (KEPT_FLAGS | abi::O_NOCTTY))
}

/// Tells the user of a missing device that a server may take its input from.
fn note_missing_device(call: &mut Call, path: &[u8]) {
    let kinds = [("/dev/tty", "the serial port"), ("/dev/net/tun", "the tunnel device")];
    if let Some((_, kind)) = kinds.iter().find(|(start, _)| path.starts_with(start.as_bytes())) {
        call.outside.note_unsupported(format_args!("open of {kind} {}", path.escape_ascii()));
    }
}

/// Checks that an existing node may be opened with `flags`, and truncates it if they say so.
fn prepare(call: &mut Call, node: &Node, flags: u32) -> Reply<()> {
    let truncates = flags & abi::O_TRUNC != 0;
    let writes = flags & abi::O_ACCMODE != abi::O_RDONLY || truncates;
    let reads = flags & abi::O_ACCMODE != abi::O_WRONLY;
    match node.kind {
        Kind::Link { .. } => return Err(Errno::ELOOP.into()),
        Kind::Folder if writes || flags & abi::O_CREAT != 0 => return Err(Errno::EISDIR.into()),
        Kind::Generated if writes && node.initial.permissions & abi::S_IWUSR == 0 => {
            return Err(Errno::EACCES.into());
        }
        _ => {}
    }
    permissions::require(
        call,
        node,
        if reads { READ } else { 0 } | if writes { WRITE } else { 0 },
    )?;
    match node.kind {
        Kind::File if truncates => layer::resize(call, node, 0),
        Kind::Anonymous(_, abi::S_IFIFO) | Kind::Special(abi::S_IFIFO) => {}
        Kind::Special(abi::S_IFSOCK) | Kind::Anonymous(..) => {
            return Err(Errno::ENXIO.into());
        }
        Kind::Special(_) => {
            let path = call.kernel.fs.path(node, &call.outside.host.root());
            call.outside
                .note_unsupported(format_args!("open of the device {}", path.escape_ascii()));
            return Err(Errno::ENXIO.into());
        }
        _ => {}
    }
    Ok(())
}

pub(crate) fn memfd_create(call: &mut Call, name: Address, flags: u32) -> Reply {
    let known = abi::MFD_CLOEXEC | abi::MFD_ALLOW_SEALING | abi::MFD_NOEXEC_SEAL | abi::MFD_EXEC;
    resolve::check_flags(flags, known)?;
    let name = resolve::read_path(call, name)?;
    if name.len() >= MEMFD_NAME_LIMIT {
        return Err(Errno::EINVAL.into());
    }
    let node = layer::make(call, Kind::File, NO_DISK, 0o777)?;
    let place = (call.outside.host.root(), [b"memfd:", &name[..]].concat().into());
    layer::change(call, &node).place = Some(place);
    let close_on_exec = if flags & abi::MFD_CLOEXEC == 0 { 0 } else { abi::O_CLOEXEC };
    Ok(call.open(OpenNode::object(node), abi::O_RDWR | abi::O_LARGEFILE | close_on_exec)? as u64)
}

/// Lets go of what an open node held. The file is still in the table.
pub(crate) fn close(kernel: &mut Kernel, file: FileId) {
    locks::release_file_locks(kernel, file);
    watches::forget(kernel, file);
    if let Some(node) = opened(kernel, file).map(|open| open.node.clone()) {
        let flags = kernel.files[file].flags;
        if flags & abi::O_PATH == 0 {
            let event =
                if is_writable(flags) { abi::IN_CLOSE_WRITE } else { abi::IN_CLOSE_NOWRITE };
            watches::notify(kernel, &node, event);
        }
        layer::collect(kernel, &node, 1);
    }
}

pub(crate) fn readiness(kernel: &Kernel, file: FileId) -> Events {
    match opened(kernel, file).map(|open| &open.node.kind) {
        Some(Kind::Device(Device::Watcher)) if watches::unread(kernel, file) > 0 => {
            Events::READABLE
        }
        Some(Kind::Device(device)) => device.readiness(),
        _ => Events::READABLE | Events::WRITABLE,
    }
}

/// What a mapping of a file starts out as.
pub(crate) enum Mappable {
    Host(Rc<HostFile>),
    /// A copy of a file that the target has written.
    Memory(Vec<u8>),
    /// An open file whose changes show in the mapping.
    Shared(FileId),
    Zero,
}

pub(crate) fn contents_to_map(
    call: &mut Call,
    fd: Fd,
    shared: bool,
    writable: bool,
) -> Reply<Mappable> {
    let file = usable_file(call, fd)?;
    let flags = call.kernel.files[file].flags;
    if !is_readable(flags) || shared && writable && !is_writable(flags) {
        return Err(Errno::EACCES.into());
    }
    let node = node_of(call, file);
    let contents = &call.kernel.fs.state(&node).contents;
    match node.kind {
        Kind::Device(Device::Zero) => Ok(Mappable::Zero),
        // Data such as locales is mapped shared and read-only, and must cost nothing.
        Kind::File if shared && (is_writable(flags) || !contents.is_as_on_host(&node)) => {
            Ok(Mappable::Shared(file))
        }
        Kind::File if contents.is_as_on_host(&node) => {
            Ok(Mappable::Host(call.outside.host.open(&node)?))
        }
        Kind::File if contents.size() > layer::CAPACITY as u64 => Err(Errno::ENOMEM.into()),
        Kind::File => {
            let mut bytes = Vec::new();
            transfer::copy_out(call, file, 0, layer::CAPACITY, &mut bytes)?;
            Ok(Mappable::Memory(bytes))
        }
        _ => Err(Errno::ENODEV.into()),
    }
}

/// A program that the caller may execute.
pub(crate) struct Runnable {
    pub file: Rc<HostFile>,
    /// The user and group that its set-id bits give.
    pub set_ids: [Option<u32>; 2],
    pub node: OpenNode,
}

/// Whether `path` is a program that root may execute and the caller may not.
pub(crate) fn is_only_for_others(call: &mut Call, path: &[u8]) -> bool {
    let [caller, root] = [Identity::of(call), Identity::ROOT].map(|identity| {
        resolve::find_as(call, identity, abi::AT_FDCWD, path, 0)
            .is_ok_and(|node| node.is_file() && identity.require(call, &node, EXECUTE).is_ok())
    });
    root && !caller
}

/// Finds a program for `exec`. An empty path means `directory` itself.
pub(crate) fn open_executable(call: &mut Call, directory: Fd, path: &[u8]) -> Reply<Runnable> {
    let node = resolve::find_as(call, Identity::of(call), directory, path, abi::AT_EMPTY_PATH)?;
    if !node.is_file() {
        return Err(Errno::EACCES.into());
    }
    permissions::require(call, &node, EXECUTE)?;
    sharing::synchronize_file(call, &node);
    let (fs, host) = (&call.kernel.fs, &mut call.outside.host);
    let State { permissions, user, group, contents, .. } = fs.state(&node);
    let has = |bits: u32| permissions & bits == bits;
    let set_ids =
        [has(abi::S_ISUID).then_some(*user), has(abi::S_ISGID | abi::S_IXGRP).then_some(*group)];
    if contents.is_as_on_host(&node) {
        return Ok(Runnable { file: host.open(&node)?, set_ids, node: OpenNode::new(node) });
    } else if contents.size() > layer::CAPACITY as u64 {
        return Err(Errno::ENOMEM.into());
    }
    let chunks = 0..contents.size().div_ceil(CHUNK as u64);
    let mut bytes =
        chunks.map(|index| contents.chunk(host, &node, index)).collect::<Vec<_>>().into_flattened();
    bytes.truncate(contents.size() as usize);
    let file = host.hold(&fs.path(&node, &host.root()), &bytes)?;
    call.outside.charge_copy(bytes.len());
    Ok(Runnable { file, set_ids, node: OpenNode::new(node) })
}
