//! Notes which of the host's data files a target reads, and can hide some of them from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use syscalls::Errno;

use super::HostFiles;
use super::contents::CHUNK;
use super::host::{ELF_MAGIC, host_path};
use super::node::Node;
use crate::Outside;

/// How much of a file is given to whoever watches.
const MOST_BYTES: u64 = 16 << 20;

/// A watch on the regular files that the target opens for reading. Programs and libraries are exempt.
pub struct FileWatch {
    is_hidden: Box<dyn Fn(&Path) -> bool>,
    opened: BTreeMap<PathBuf, Node>,
}

impl FileWatch {
    /// Opening a file whose path on the host `is_hidden` fails, as if it were not there.
    pub fn hiding(is_hidden: impl Fn(&Path) -> bool + 'static) -> Self {
        Self { is_hidden: Box::new(is_hidden), opened: BTreeMap::new() }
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
    /// as the target saw them.
    pub fn end_file_watch(&mut self, mut each: impl FnMut(&Path, &[u8])) {
        for (path, node) in self.file_watch.take().into_iter().flat_map(|watch| watch.opened) {
            let mut bytes = Vec::new();
            for index in 0..node.initial.contents.size().min(MOST_BYTES).div_ceil(CHUNK as u64) {
                bytes.extend_from_slice(self.host.chunk(&node, index).unwrap_or_default());
            }
            each(&path, &bytes);
        }
    }
}
