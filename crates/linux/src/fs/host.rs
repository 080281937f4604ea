//! The only way to the host's files: it reads regular files, folders and links, and remembers.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::iter::successors;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use linux_raw_sys::general as abi;
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::fs::{Dir, FileType, Mode, OFlags};
use statewalk_machine::HostFile;
use syscalls::Errno;

use super::contents::{CHUNK, Contents};
use super::node::{
    DISK, Entry, Inode, Kind, Name, Node, Origin, ROOT_NUMBER, State, child_number, components,
};
use super::synthetic;
use crate::time::Timespec;

pub(super) const ELF_MAGIC: &[u8] = b"\x7fELF";

/// After so many missing names a folder is listed, which answers for all others at no cost.
const MISSES_BEFORE_LISTING: usize = 32;

// A cache that passes its bound starts anew. That shows only if the host has changed meanwhile.
const MOST_NAMES: usize = 1 << 18;
const MOST_OPEN_FILES: usize = 128;
const MOST_CODE_FILES: usize = 512;
const MOST_CHUNKS: usize = (64 << 20) / CHUNK;

/// The host's files, each as it was when it was first looked at.
pub(crate) struct HostFiles {
    root: Node,
    /// By inode number, as are `files`, `code` and `chunks`.
    folders: FxHashMap<u64, Folder>,
    /// The names that `folders` holds.
    names: usize,
    files: FxHashMap<u64, Rc<HostFile>>,
    /// Programs and libraries stay open, so that a rebuild changes neither them nor their symbols.
    code: BTreeMap<u64, Rc<HostFile>>,
    chunks: FxHashMap<(u64, u64), Box<[u8]>>,
    /// The folder that the target was started in, and the path that it was given by.
    start: Option<(Name, Node)>,
    /// The numbers of placed nodes. All below one has its owner, and not the host's.
    placed: FxHashSet<u64>,
}

#[derive(Default)]
struct Folder {
    known: BTreeMap<Name, Option<Node>>,
    misses: usize,
    /// Sorted by name.
    listing: Option<Result<Rc<[Entry]>, Errno>>,
}

impl Default for HostFiles {
    fn default() -> Self {
        let root = Inode {
            number: ROOT_NUMBER,
            device: DISK,
            kind: Kind::Folder,
            origin: Origin::Host(Box::from(*b"/")),
            initial: State::since_boot(0o755),
        };
        Self {
            root: Rc::new(root),
            folders: FxHashMap::default(),
            names: 0,
            files: FxHashMap::default(),
            code: BTreeMap::new(),
            chunks: FxHashMap::default(),
            start: None,
            placed: FxHashSet::default(),
        }
    }
}

impl HostFiles {
    pub(super) fn root(&self) -> Node {
        self.root.clone()
    }

    /// The folder that `path` names on the host, whatever the layer has done to that path.
    pub(super) fn starting_folder(&mut self, path: &Name) -> Result<Node, Errno> {
        if let Some((_, node)) = self.start.as_ref().filter(|(known, _)| known == path) {
            return Ok(node.clone());
        }
        let node = self.find(Path::new(OsStr::from_bytes(path)))?;
        self.start = Some((path.clone(), node.clone()));
        Ok(node)
    }

    /// What `path` leads to on the host.
    pub(super) fn find(&mut self, path: &Path) -> Result<Node, Errno> {
        let real = std::fs::canonicalize(path).map_err(errno)?;
        let mut node = self.root();
        for name in components(real.as_os_str().as_bytes()) {
            node = self.child(&node, name)?.ok_or(Errno::ENOENT)?;
        }
        Ok(node)
    }

    /// Gives all that is found below the node with this number to that node's first owner.
    pub(super) fn hand_over(&mut self, number: u64) {
        self.placed.insert(number);
    }

    /// Looks up `name`, which is neither `.` nor `..`, in a folder of the host.
    pub(super) fn child(&mut self, folder: &Node, name: &[u8]) -> Result<Option<Node>, Errno> {
        let cached = self.folders.entry(folder.number).or_default();
        if let Some(known) = cached.known.get(name) {
            return Ok(known.clone());
        }
        if let Some(Ok(listing)) = &cached.listing
            && listing.binary_search_by(|entry| (*entry.name).cmp(name)).is_err()
        {
            return Ok(None);
        }
        let name = Name::from(name);
        let node = match synthetic::mounted(folder, &name) {
            Some(node) => Some(node),
            None => {
                let is_placed = successors(Some(folder), |at| Some(&at.initial.place.as_ref()?.0))
                    .any(|above| self.placed.contains(&above.number));
                inspect(folder, &name, is_placed)?
            }
        };
        cached.misses += usize::from(node.is_none());
        if node.is_some() || cached.misses <= MISSES_BEFORE_LISTING {
            cached.known.insert(name, node.clone());
            self.count_names(1);
        } else {
            // A folder that cannot be listed is asked name by name.
            self.listing(folder).ok();
        }
        Ok(node)
    }

    /// A host folder's entries, sorted, without `.` and `..`.
    pub(super) fn listing(&mut self, folder: &Node) -> Result<Rc<[Entry]>, Errno> {
        let cached = self.folders.entry(folder.number).or_default();
        if let Some(listing) = &cached.listing {
            return listing.clone();
        }
        let listing = list(folder).map_err(errno).map(|mut entries| {
            // Earlier answers stand, even if the host has changed since.
            entries.retain(|entry| !cached.known.contains_key(&entry.name));
            let known = cached.known.iter();
            entries
                .extend(known.filter_map(|(name, node)| Some(node.as_ref()?.entry(name.clone()))));
            entries.sort_by(|left, right| left.name.cmp(&right.name));
            entries.dedup_by(|left, right| left.name == right.name);
            Rc::<[Entry]>::from(entries)
        });
        cached.listing = Some(listing.clone());
        // One huge folder must not empty the cache each time that it is listed.
        self.count_names(listing.as_ref().map_or(0, |entries| entries.len().min(MOST_NAMES / 8)));
        listing
    }

    fn count_names(&mut self, added: usize) {
        self.names += added;
        if self.names > MOST_NAMES {
            self.folders.clear();
            self.names = 0;
        }
    }

    /// Opens a regular file of the host for reading.
    pub(super) fn open(&mut self, node: &Inode) -> Result<Rc<HostFile>, Errno> {
        self.remember(node.number, || HostFile::open(host_path(node)?))
    }

    /// Makes a program that the target wrote into something that the loader can map.
    pub(super) fn hold(&mut self, path: &[u8], bytes: &[u8]) -> Result<Rc<HostFile>, Errno> {
        // No inode number has the top bit.
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((path, bytes)) | 1 << 63;
        self.remember(key, || HostFile::in_memory(Path::new(OsStr::from_bytes(path)), bytes))
    }

    fn remember(
        &mut self,
        key: u64,
        open: impl FnOnce() -> io::Result<HostFile>,
    ) -> Result<Rc<HostFile>, Errno> {
        if let Some(file) = self.files.get(&key).or_else(|| self.code.get(&key)) {
            return Ok(file.clone());
        }
        let file = Rc::new(open().map_err(errno)?);
        let mut head = [0; ELF_MAGIC.len()];
        file.read_at(0, &mut head);
        if head == ELF_MAGIC && self.code.len() < MOST_CODE_FILES {
            self.code.insert(key, file.clone());
            return Ok(file);
        }
        if self.files.len() >= MOST_OPEN_FILES {
            self.files.clear();
        }
        self.files.insert(key, file.clone());
        Ok(file)
    }

    pub(crate) fn code_files(&self) -> impl Iterator<Item = &Rc<HostFile>> {
        self.code.values()
    }

    /// The bytes of a regular file from `index` times [`CHUNK`]; fewer at its end.
    pub(super) fn chunk(&mut self, node: &Inode, index: u64) -> Result<&[u8], Errno> {
        let key = (node.number, index);
        if !self.chunks.contains_key(&key) {
            let mut bytes = [0; CHUNK];
            let length = self.open(node)?.read_at(index * CHUNK as u64, &mut bytes);
            if self.chunks.len() >= MOST_CHUNKS {
                self.chunks.clear();
            }
            self.chunks.insert(key, bytes[..length].into());
        }
        Ok(&self.chunks[&key])
    }
}

fn errno(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno::new)
}

pub(super) fn host_path(node: &Inode) -> io::Result<&Path> {
    match &node.origin {
        Origin::Host(path) => Ok(Path::new(OsStr::from_bytes(path))),
        _ => Err(rustix::io::Errno::NOENT.into()),
    }
}

/// Asks the host about one name, without following or opening it.
fn inspect(folder: &Node, name: &Name, is_placed: bool) -> Result<Option<Node>, Errno> {
    let path = host_path(folder).map_err(errno)?.join(OsStr::from_bytes(name));
    let metadata = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.map_err(errno)?,
    };
    let kind = match metadata.mode() & abi::S_IFMT {
        abi::S_IFREG => Kind::File,
        abi::S_IFDIR => Kind::Folder,
        abi::S_IFLNK => {
            let target = path.read_link().map_err(errno)?;
            Kind::Link { target: target.as_os_str().as_bytes().into(), direct: None }
        }
        format => Kind::Special(format),
    };
    let permissions = metadata.mode() & !abi::S_IFMT;
    let mut initial = State::since_boot(permissions);
    // Other times change when a file is merely read, or a folder gets an unrelated entry.
    if let Kind::File = kind {
        let modified = Timespec { seconds: metadata.mtime(), fraction: metadata.mtime_nsec() };
        initial = State::at(modified, permissions);
        initial.contents = Contents::of_host(metadata.len());
    }
    (initial.user, initial.group) = if is_placed {
        (folder.initial.user, folder.initial.group)
    } else {
        (metadata.uid(), metadata.gid())
    };
    initial.place = Some((folder.clone(), name.clone()));
    let origin = Origin::Host(path.into_os_string().into_vec().into());
    let number = child_number(folder.number, name);
    Ok(Some(Rc::new(Inode { number, device: DISK, kind, origin, initial })))
}

fn list(folder: &Node) -> io::Result<Vec<Entry>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut entries = synthetic::mount_points(folder);
    for entry in Dir::new(rustix::fs::open(host_path(folder)?, flags, Mode::empty())?)? {
        let entry = entry?;
        let name = Name::from(entry.file_name().to_bytes());
        let format = match entry.file_type() {
            FileType::Unknown => 0,
            known => known.as_raw_mode(),
        };
        if !matches!(&*name, b"." | b"..") {
            entries.push(Entry { number: child_number(folder.number, &name), name, format });
        }
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_of(host: &mut HostFiles, path: &Path) -> Node {
        host.starting_folder(&path.as_os_str().as_bytes().into()).unwrap()
    }

    #[test]
    fn endless_missing_names_do_not_grow_the_cache() {
        let temporary = tempfile::tempdir().unwrap();
        std::fs::write(temporary.path().join("present"), "").unwrap();
        let mut host = HostFiles::default();
        let folder = folder_of(&mut host, temporary.path());
        for index in 0..10_000 {
            assert!(host.child(&folder, index.to_string().as_bytes()).unwrap().is_none());
        }
        assert_eq!(host.folders[&folder.number].known.len(), MISSES_BEFORE_LISTING);
        assert!(host.child(&folder, b"present").unwrap().is_some());
    }

    #[test]
    fn what_was_seen_stays_when_the_host_changes() {
        let temporary = tempfile::tempdir().unwrap();
        std::fs::write(temporary.path().join("old"), "first").unwrap();
        let mut host = HostFiles::default();
        let folder = folder_of(&mut host, temporary.path());
        let old = host.child(&folder, b"old").unwrap().unwrap();
        assert_eq!(host.chunk(&old, 0).unwrap(), b"first");
        assert!(host.child(&folder, b"new").unwrap().is_none());

        std::fs::write(temporary.path().join("old"), "second").unwrap();
        std::fs::rename(temporary.path().join("old"), temporary.path().join("new")).unwrap();
        assert_eq!(host.chunk(&old, 0).unwrap(), b"first");
        let listing = host.listing(&folder).unwrap();
        assert_eq!(listing.iter().map(|entry| &*entry.name).collect::<Vec<_>>(), [b"old"]);
    }

    #[test]
    fn few_files_stay_open() {
        let temporary = tempfile::tempdir().unwrap();
        let mut host = HostFiles::default();
        let folder = folder_of(&mut host, temporary.path());
        for name in (0..2 * MOST_OPEN_FILES + 1).map(|index| index.to_string()) {
            std::fs::write(temporary.path().join(&name), &name).unwrap();
            let node = host.child(&folder, name.as_bytes()).unwrap().unwrap();
            assert_eq!(host.chunk(&node, 0).unwrap(), name.as_bytes());
            assert!(host.files.len() <= MOST_OPEN_FILES);
        }
    }
}
