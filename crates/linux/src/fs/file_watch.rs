//! Notes which of the host's data files a target reads or finds, and can hide some of them from it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use syscalls::Errno;

use super::HostFiles;
use super::contents::CHUNK;
use super::host::{ELF_MAGIC, host_path};
use super::node::Node;
use crate::Outside;

/// How much of a file is given to whoever watches.
const MOST_BYTES: u64 = 16 << 20;

/// How many paths are noted that were only looked at.
const MOST_FOUND: usize = 4096;

/// A watch on the regular files that the target opens for reading. Programs and libraries are exempt.
pub struct FileWatch {
    is_hidden: Box<dyn Fn(&Path) -> bool>,
    opened: BTreeMap<PathBuf, Node>,
    found: BTreeSet<PathBuf>,
}

impl FileWatch {
    /// Opening a file whose path on the host `is_hidden` fails, as if it were not there.
    pub fn hiding(is_hidden: impl Fn(&Path) -> bool + 'static) -> Self {
        Self { is_hidden: Box::new(is_hidden), opened: BTreeMap::new(), found: BTreeSet::new() }
    }

    /// Notes that a path has led to `node`, or with a `name`, that a listing of `node` has that.
    pub(super) fn note_found(&mut self, node: &Node, name: Option<&[u8]>) {
        if let Some(path) = host_path(node).ok().filter(|_| self.found.len() < MOST_FOUND) {
            self.found.insert(
                name.map_or_else(|| path.into(), |name| path.join(OsStr::from_bytes(name))),
            );
        }
    }

    pub(super) fn admit(&mut self, host: &mut HostFiles, node: &Node) -> Result<(), Errno> {
        let Ok(path) = host_path(node) else { return Ok(()) };
        if !node.is_file() || host.chunk(node, 0).is_ok_and(|head| head.starts_with(ELF_MAGIC)) {
            return Ok(());
        }
        if (self.is_hidden)(path) {
            return Err(Errno::ENOENT);
        }
        self.opened.insert(path.into(), node.clone());
        Ok(())
    }
}

impl Outside {
    /// Ends the watch. Gives `each` the path of every file that was opened, and its first 16 MiB
    /// as the target saw them. Returns the other paths that the target found to exist.
    pub fn end_file_watch(&mut self, mut each: impl FnMut(&Path, &[u8])) -> BTreeSet<PathBuf> {
        let Some(FileWatch { opened, mut found, .. }) = self.file_watch.take() else {
            return BTreeSet::new();
        };
        for (path, node) in opened {
            let mut bytes = Vec::new();
            for index in 0..node.initial.contents.size().min(MOST_BYTES).div_ceil(CHUNK as u64) {
                bytes.extend_from_slice(self.host.chunk(&node, index).unwrap_or_default());
            }
            each(&path, &bytes);
            found.remove(&path);
        }
        self.code_files().for_each(|file| _ = found.remove(file.path()));
        found
    }
}
