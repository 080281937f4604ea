//! The trees of `/dev`, `/proc` and `/sys`, which are the same on every run and host.

use std::borrow::Cow;
use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::devices::Device;
use super::node::{
    DISK, Entry, Inode, Kind, NO_DISK, Name, Node, Origin, ROOT_NUMBER, State, child_number,
};
use super::{FileSystem, process_files as files};
use crate::buffers::Source;
use crate::call::{Call, Reply};
use crate::descriptors::Fd;

/// The process and thread that a file of `/proc` is about, by id.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Subject {
    pub process: i32,
    pub thread: i32,
}

type Items = &'static [(&'static str, Item)];

/// The plan of a synthesized file.
#[derive(Clone, Copy, Debug)]
pub(super) enum Item {
    Folder(Items),
    /// A folder that takes new files, with its permissions.
    OpenFolder(Items, u32),
    /// `/proc` itself.
    Processes,
    Threads,
    Descriptors,
    Descriptor(Fd),
    /// `/dev/pts`.
    Terminals,
    Device(Device),
    Link(&'static str),
    LiveLink(fn(&mut Call, Subject) -> Reply<Kind>),
    Text(&'static str),
    /// Text that may be written to, with no effect.
    Setting(&'static str),
    Generated(fn(&mut Call, Subject) -> Reply<Vec<u8>>),
    ThreadName,
}

use Item::{Folder, Generated, Link, LiveLink, Setting, Text};

const MOUNTS: Items =
    &[("dev", Item::OpenFolder(DEV, 0o755)), ("proc", Item::Processes), ("sys", Folder(SYS))];

const DEV: Items = &[
    ("fd", Link("/proc/self/fd")),
    ("full", Item::Device(Device::Full)),
    ("null", Item::Device(Device::Null)),
    ("ptmx", Item::Device(Device::TerminalMaker)),
    ("pts", Item::Terminals),
    ("random", Item::Device(Device::Random)),
    ("shm", Item::OpenFolder(&[], 0o1777)),
    ("stderr", Link("/proc/self/fd/2")),
    ("stdin", Link("/proc/self/fd/0")),
    ("stdout", Link("/proc/self/fd/1")),
    ("tty", Item::Device(Device::Terminal)),
    ("urandom", Item::Device(Device::Urandom)),
    ("zero", Item::Device(Device::Zero)),
];

const SYS: Items = &[("devices", Folder(&[("system", Folder(&[("cpu", Folder(CPUS))]))]))];

const CPUS: Items = &[
    ("cpu0", Folder(&[])),
    ("cpu1", Folder(&[])),
    ("cpu2", Folder(&[])),
    ("cpu3", Folder(&[])),
    ("online", Text("0-3\n")),
    ("possible", Text("0-3\n")),
    ("present", Text("0-3\n")),
];

const PROC: Items = &[
    ("cpuinfo", Generated(files::cpuinfo)),
    ("filesystems", Text("nodev\tsysfs\nnodev\tproc\nnodev\ttmpfs\n\text4\n")),
    ("loadavg", Text("0.00 0.00 0.00 1/1 1\n")),
    ("meminfo", Text(MEMORY)),
    ("mounts", Link("self/mounts")),
    ("self", LiveLink(files::own_process)),
    ("stat", Generated(files::system_stat)),
    ("sys", Folder(SETTINGS)),
    ("thread-self", LiveLink(files::own_thread)),
    ("uptime", Generated(files::uptime)),
];

const SETTINGS: Items = &[
    ("fs", Folder(&[("file-max", Setting("1048576\n")), ("nr_open", Setting("1048576\n"))])),
    ("kernel", Folder(KERNEL_SETTINGS)),
    ("net", Folder(&[("core", Folder(&[("somaxconn", Setting("4096\n"))]))])),
    ("vm", Folder(&[("max_map_count", Setting("65530\n")), ("overcommit_memory", Setting("0\n"))])),
];

const KERNEL_SETTINGS: Items = &[
    ("cap_last_cap", Text("40\n")),
    ("ngroups_max", Text("65536\n")),
    ("ostype", Text("Linux\n")),
    ("pid_max", Setting("4194304\n")),
    ("random", Folder(RANDOM)),
];

const RANDOM: Items = &[
    ("boot_id", Text("5b1e7a90-3c64-4d2f-8a17-c09e4f6d2b83\n")),
    ("entropy_avail", Text("256\n")),
    ("uuid", Generated(files::uuid)),
];

const PROCESS: Items = &[
    ("auxv", Generated(files::auxv)),
    ("cmdline", Generated(files::cmdline)),
    ("comm", Item::ThreadName),
    ("cwd", LiveLink(files::cwd)),
    ("environ", Generated(files::environ)),
    ("exe", LiveLink(files::exe)),
    ("fd", Item::Descriptors),
    ("maps", Generated(files::maps)),
    ("mounts", Text(MOUNT_TABLE)),
    ("oom_score_adj", Setting("0\n")),
    ("root", LiveLink(files::root)),
    ("stat", Generated(files::stat)),
    ("statm", Generated(files::statm)),
    ("status", Generated(files::status)),
    ("task", Item::Threads),
];

/// A thread's folder lacks only the last entry of its process's.
const THREAD: Items = PROCESS.split_at(PROCESS.len() - 1).0;

const MOUNT_TABLE: &str = "\
/dev/root / ext4 rw,noatime 0 0
tmpfs /dev tmpfs rw,nosuid 0 0
proc /proc proc rw,nosuid,nodev,noexec 0 0
sysfs /sys sysfs ro,nosuid,nodev,noexec 0 0
";

const MEMORY: &str = "\
MemTotal:        8388608 kB
MemFree:         4194304 kB
MemAvailable:    4194304 kB
Buffers:               0 kB
Cached:                0 kB
SwapTotal:             0 kB
SwapFree:              0 kB
Hugepagesize:       2048 kB
";

impl Item {
    /// The `S_IFMT` bits and the permissions.
    fn mode(self) -> (u32, u32) {
        match self {
            Self::OpenFolder(_, permissions) => (abi::S_IFDIR, permissions),
            Folder(_) | Self::Processes | Self::Threads | Self::Descriptors | Self::Terminals => {
                (abi::S_IFDIR, 0o555)
            }
            Link(_) | LiveLink(_) | Self::Descriptor(_) => (abi::S_IFLNK, 0o777),
            Self::Device(_) => (abi::S_IFCHR, 0o666),
            Text(_) | Generated(_) => (abi::S_IFREG, 0o444),
            Setting(_) | Self::ThreadName => (abi::S_IFREG, 0o644),
        }
    }

    fn entry(self, folder: &Inode, name: &str) -> Entry {
        let number = child_number(folder.number, name.as_bytes());
        Entry { name: name.as_bytes().into(), number, format: self.mode().0 }
    }

    fn inode(self, folder: &Node, name: Name, kind: Kind, subject: Subject) -> Inode {
        let number = child_number(folder.number, &name);
        let initial =
            State { place: Some((folder.clone(), name)), ..State::since_boot(self.mode().1) };
        Inode { number, device: NO_DISK, kind, origin: Origin::Synthetic(self, subject), initial }
    }
}

fn mounts_in(folder: &Inode) -> Items {
    if folder.number == ROOT_NUMBER { MOUNTS } else { &[] }
}

/// The synthesized tree that hides the host's `name` in `folder`, if one does.
pub(super) fn mounted(folder: &Node, name: &Name) -> Option<Node> {
    let (_, item) = mounts_in(folder).iter().find(|(mount, _)| mount.as_bytes() == &**name)?;
    Some(item.inode(folder, name.clone(), Kind::Folder, Subject::default()).into())
}

pub(super) fn mount_points(folder: &Inode) -> Vec<Entry> {
    mounts_in(folder).iter().map(|(name, item)| item.entry(folder, name)).collect()
}

/// Whether `folder` is in `/proc` or `/sys`.
pub(super) fn is_read_only(folder: &Inode) -> bool {
    matches!(folder.origin, Origin::Synthetic(item, _) if !matches!(item, Item::OpenFolder(..)))
}

/// The type of the file system that `node` is in.
pub(super) fn magic(fs: &FileSystem, node: &Inode) -> u32 {
    let upwards = std::iter::successors(Some(node), |&at| Some(&*fs.state(at).place.as_ref()?.0));
    match upwards.take_while(|at| at.device != DISK).last().map(|top| &top.origin) {
        None => abi::EXT4_SUPER_MAGIC,
        Some(Origin::Synthetic(Item::Processes, _)) => abi::PROC_SUPER_MAGIC,
        Some(Origin::Synthetic(Folder(_), _)) => abi::SYSFS_MAGIC,
        Some(_) => abi::TMPFS_MAGIC,
    }
}

/// The node of a pseudo-terminal, which a `chroot` does not hide from its master.
pub(super) fn terminal(call: &mut Call, number: usize) -> Reply<Node> {
    let mut node = call.outside.host.root();
    for name in ["dev", "pts", &number.to_string()] {
        node = super::folders::child(call, &node, name.as_bytes())?.ok_or(Errno::EIO)?;
    }
    Ok(node)
}

/// The device of `/dev` that `mknod` means by `number`.
pub(super) fn device_numbered(number: u32) -> Option<Device> {
    let numbers = (rustix::fs::major(number.into()), rustix::fs::minor(number.into()));
    DEV.iter().find_map(|&(_, item)| match item {
        Item::Device(device) if device.numbers() == numbers => Some(device),
        _ => None,
    })
}

fn children(call: &Call, folder: &Inode) -> Vec<(Cow<'static, str>, Item, Subject)> {
    let Origin::Synthetic(item, subject) = folder.origin else { return Vec::new() };
    let fixed = |items: Items| items.iter().map(move |&(name, item)| (name.into(), item, subject));
    let numbered = |number: i32, item, subject| (number.to_string().into(), item, subject);
    let kernel = &*call.kernel;
    match (item, kernel.process_index(subject.process)) {
        (Folder(items) | Item::OpenFolder(items, _), _) => fixed(items).collect(),
        (Item::Processes, _) => {
            let ids = kernel.processes.iter().map(|(_, process)| process.id);
            let folder = |id| numbered(id, Folder(PROCESS), Subject { process: id, thread: id });
            fixed(PROC).chain(ids.map(folder)).collect()
        }
        (Item::Threads, Some(process)) => {
            let threads = kernel.threads.iter().filter(|(_, thread)| thread.process == process);
            let folder = |thread| numbered(thread, Folder(THREAD), Subject { thread, ..subject });
            threads.map(|(_, thread)| folder(thread.id)).collect()
        }
        (Item::Descriptors, Some(process)) => {
            let descriptors = kernel.processes[process].descriptors.iter();
            descriptors.map(|(fd, _)| numbered(fd, Item::Descriptor(fd), subject)).collect()
        }
        (Item::Terminals, _) => {
            let device = |it| numbered(it as i32, Item::Device(Device::Pseudo(it)), subject);
            kernel.terminal_numbers().map(device).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn listing(call: &Call, folder: &Inode) -> Vec<Entry> {
    children(call, folder).iter().map(|(name, item, _)| item.entry(folder, name)).collect()
}

pub(super) fn child(call: &mut Call, folder: &Node, name: &[u8]) -> Reply<Option<Node>> {
    let found = children(call, folder).into_iter().find(|(child, ..)| child.as_bytes() == name);
    let Some((_, item, subject)) = found else { return Ok(None) };
    let kind = match item {
        Item::Device(device) => Kind::Device(device),
        Item::Descriptor(fd) => files::descriptor(call, subject, fd)?,
        Link(target) => Kind::Link { target: target.as_bytes().into(), direct: None },
        LiveLink(make) => make(call, subject)?,
        _ if item.mode().0 == abi::S_IFDIR => Kind::Folder,
        _ => Kind::Generated,
    };
    let mut inode = item.inode(folder, name.into(), kind, subject);
    if let Some(process) = call.kernel.process_index(subject.process) {
        let credentials = &call.kernel.processes[process].credentials;
        inode.initial.user = credentials.user.effective;
        inode.initial.group = credentials.group.effective;
    }
    Ok(Some(Rc::new(inode)))
}

/// What a generated file holds now.
pub(super) fn text(call: &mut Call, node: &Inode) -> Reply<Vec<u8>> {
    match node.origin {
        Origin::Synthetic(Text(text) | Setting(text), _) => Ok(text.into()),
        Origin::Synthetic(Generated(generate), subject) => generate(call, subject),
        Origin::Synthetic(Item::ThreadName, subject) => files::comm(call, subject),
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(super) fn write(call: &mut Call, node: &Inode, source: Source) -> Reply<usize> {
    match node.origin {
        Origin::Synthetic(Item::ThreadName, subject) => files::set_comm(call, subject, source),
        _ => Device::Urandom.write(call, source),
    }
}
