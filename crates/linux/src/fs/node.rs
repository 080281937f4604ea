//! What a file is: the part that never changes, and the part that may.

use std::collections::BTreeMap;
use std::rc::Rc;

use linux_raw_sys::general as abi;

use super::contents::Contents;
use super::devices::Device;
use super::synthetic::{Item, Subject};
use crate::files::FileId;
use crate::time::Timespec;

/// A file of any kind. Two are the same file if their numbers are equal.
pub(super) type Node = Rc<Inode>;

/// One component of a path.
pub(super) type Name = Rc<[u8]>;

/// The inode number of `/`.
pub(super) const ROOT_NUMBER: u64 = 2;

/// The device number of the host's files and of the layer, which act as one file system.
pub(super) const DISK: u64 = 0x801;

/// The device number of `/dev`, `/proc`, `/sys` and files without a name.
pub(super) const NO_DISK: u64 = 5;

/// Stands for the time of boot, and is no valid time itself. The host's nodes are kept from one
/// start to the next, and those may have different dates.
const AT_BOOT: Timespec = Timespec { seconds: 0, fraction: -1 };

#[derive(Debug)]
pub(super) struct Inode {
    pub number: u64,
    pub device: u64,
    pub kind: Kind,
    pub origin: Origin,
    /// What holds until the layer has a state for it: ask [`super::FileSystem::state`].
    pub initial: State,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    File,
    Folder,
    /// The links of `/proc` lead `direct` to their file, whatever has become of its name.
    Link {
        target: Name,
        direct: Option<Node>,
    },
    Device(Device),
    /// A file of `/proc` or `/sys`, whose text is made when it is read.
    Generated,
    /// A socket, FIFO or foreign device, with its `S_IFMT` bits. It cannot be opened.
    Special(u32),
    /// Stands for an open socket, pipe or the like, with its `S_IFMT` bits.
    Anonymous(FileId, u32),
}

/// Where a file's first contents, or a folder's first entries, come from.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    Layer,
    /// A path on the host, free of links.
    Host(Box<[u8]>),
    Synthetic(Item, Subject),
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    /// The mode without its `S_IFMT` bits.
    pub permissions: u32,
    pub user: u32,
    pub group: u32,
    /// A folder has 1 until it is removed, which tells programs that subfolders are not counted.
    pub links: u32,
    pub accessed: Timespec,
    pub modified: Timespec,
    pub changed: Timespec,
    /// The folder and name that it was last given.
    pub place: Option<(Node, Name)>,
    pub contents: Contents,
    /// The names added to a folder, and as `None` those of its origin that were removed.
    pub entries: BTreeMap<Name, Option<Node>>,
}

/// One line of a folder's listing.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub name: Name,
    pub number: u64,
    /// The `S_IFMT` bits.
    pub format: u32,
}

impl Inode {
    /// The `S_IFMT` bits of its mode.
    pub fn format(&self) -> u32 {
        match self.kind {
            Kind::File | Kind::Generated => abi::S_IFREG,
            Kind::Folder => abi::S_IFDIR,
            Kind::Link { .. } => abi::S_IFLNK,
            Kind::Device(device) => device.format(),
            Kind::Special(format) | Kind::Anonymous(_, format) => format,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.kind, Kind::Folder)
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File)
    }

    pub fn entry(&self, name: Name) -> Entry {
        Entry { name, number: self.number, format: self.format() }
    }

    /// A node that is in no folder.
    pub fn nameless(number: u64, kind: Kind, initial: State) -> Node {
        Rc::new(Self { number, device: NO_DISK, kind, origin: Origin::Layer, initial })
    }
}

impl State {
    /// The state of something of root's that has been there since boot.
    pub fn since_boot(permissions: u32) -> Self {
        Self::at(AT_BOOT, permissions)
    }

    /// When it was accessed, modified and changed, on a machine that booted at `boot_time`.
    pub fn times(&self, boot_time: u64) -> [Timespec; 3] {
        [self.accessed, self.modified, self.changed].map(|time| {
            let is_at_boot = time.fraction == AT_BOOT.fraction;
            if is_at_boot { Timespec::from_nanoseconds(boot_time) } else { time }
        })
    }

    pub fn at(time: Timespec, permissions: u32) -> Self {
        let (accessed, modified, changed) = (time, time, time);
        Self { permissions, links: 1, accessed, modified, changed, ..Self::default() }
    }
}

/// The inode number of a host or synthesized file: an FNV hash of its path, so that it depends
/// neither on the host nor on the order of lookups. The layer's own numbers are all smaller.
pub(super) fn child_number(folder: u64, name: &[u8]) -> u64 {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    b"/".iter().chain(name).fold(folder, mix) & (u64::MAX >> 1) | 1 << 62
}

/// The names that make up a path.
pub(super) fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
}
