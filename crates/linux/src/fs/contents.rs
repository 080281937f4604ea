//! A regular file's bytes, in chunks that snapshots share.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use syscalls::Errno;

use super::HostFiles;
use super::node::Inode;

/// The unit in which files are copied from the host and between snapshots.
pub(super) const CHUNK: usize = 4096;

/// Chunks are held in groups of this many, so that a write copies two short tables.
const GROUP: u64 = 128;

type Group = BTreeMap<u64, Rc<[u8; CHUNK]>>;

/// The chunks that were written. The others are the host's, or holes.
#[derive(Clone, Debug, Default)]
pub(super) struct Contents {
    size: u64,
    /// How much of the host's file has never been cut off.
    inherited: u64,
    groups: BTreeMap<u64, Rc<Group>>,
}

impl Contents {
    pub fn of_host(size: u64) -> Self {
        Self { size, inherited: size, groups: BTreeMap::new() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether these are still exactly the bytes of `node` on the host.
    pub fn is_as_on_host(&self, node: &Inode) -> bool {
        let original = node.initial.contents.size;
        original > 0
            && self.groups.is_empty()
            && (self.size, self.inherited) == (original, original)
    }

    /// Whether writing at `offset` takes no more memory.
    pub fn holds(&self, offset: u64) -> bool {
        self.written(offset / CHUNK as u64).is_some()
    }

    fn written(&self, index: u64) -> Option<&[u8; CHUNK]> {
        self.groups.get(&(index / GROUP))?.get(&index).map(|chunk| &**chunk)
    }

    /// The bytes from `offset` to the end of its chunk or of the file, or the first of them.
    pub fn piece<'a>(
        &'a self,
        host: &'a mut HostFiles,
        node: &Inode,
        offset: u64,
    ) -> Result<&'a [u8], Errno> {
        let (index, start) = (offset / CHUNK as u64, offset as usize % CHUNK);
        let up_to = |end: u64| end.saturating_sub(offset).min((CHUNK - start) as u64) as usize;
        if let Some(chunk) = self.written(index) {
            return Ok(&chunk[start..start + up_to(self.size)]);
        }
        if offset < self.inherited
            && let Some(rest @ [_, ..]) = host.chunk(node, index)?.get(start..)
        {
            return Ok(&rest[..rest.len().min(up_to(self.inherited))]);
        }
        Ok(&[0; CHUNK][..up_to(self.size)])
    }

    /// A whole chunk, with zeros for whatever is past the end or cannot be read.
    pub fn chunk(&self, host: &mut HostFiles, node: &Inode, index: u64) -> [u8; CHUNK] {
        let mut chunk = [0; CHUNK];
        let piece = self.piece(host, node, index * CHUNK as u64).unwrap_or_default();
        chunk[..piece.len()].copy_from_slice(piece);
        chunk
    }

    /// The chunks among `indices` that may differ in `other`. Shared groups are not looked into.
    pub fn difference(&self, other: &Self, indices: &Range<u64>) -> BTreeSet<u64> {
        let mut changed = BTreeSet::new();
        for (one, two) in [(self, other), (other, self)] {
            if one.inherited < two.inherited {
                let (first, end) =
                    (one.inherited / CHUNK as u64, two.inherited.div_ceil(CHUNK as u64));
                changed.extend(first.max(indices.start)..end.min(indices.end));
            }
            for (number, group) in one.groups.range(indices.start / GROUP..=indices.end / GROUP) {
                if two.groups.get(number).is_some_and(|twin| Rc::ptr_eq(group, twin)) {
                    continue;
                }
                let differing = group.range(indices.clone()).filter(|&(&index, chunk)| {
                    two.written(index).is_none_or(|twin| !std::ptr::eq(twin, &**chunk))
                });
                changed.extend(differing.map(|(&index, _)| index));
            }
        }
        changed
    }

    /// How much of it is still read from the host.
    pub fn inherited(&self) -> u64 {
        self.inherited
    }

    /// Writes `bytes`, which lie within one chunk.
    pub fn write(
        &mut self,
        host: &mut HostFiles,
        node: &Inode,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Errno> {
        let (index, start) = (offset / CHUNK as u64, offset as usize % CHUNK);
        let mut before: &[u8] = &[];
        if !self.holds(offset) && index * (CHUNK as u64) < self.inherited {
            before = self.piece(host, node, index * CHUNK as u64)?;
        }
        let before = before.to_vec();
        let group = Rc::make_mut(self.groups.entry(index / GROUP).or_default());
        let chunk = Rc::make_mut(group.entry(index).or_insert_with(|| Rc::new([0; CHUNK])));
        chunk[..before.len()].copy_from_slice(&before);
        chunk[start..start + bytes.len()].copy_from_slice(bytes);
        self.size = self.size.max(offset + bytes.len() as u64);
        Ok(())
    }

    /// Cuts or extends the file, and says how many chunks that has freed.
    pub fn resize(&mut self, size: u64) -> usize {
        let shrinks = size < self.size;
        self.size = size;
        self.inherited = self.inherited.min(size);
        if !shrinks {
            return 0;
        }
        let last = size / CHUNK as u64;
        let later = self.groups.split_off(&(last / GROUP + 1));
        let mut freed = later.values().map(|group| group.len()).sum();
        if let Some(group) = self.groups.get_mut(&(last / GROUP)).map(Rc::make_mut) {
            freed += group.split_off(&size.div_ceil(CHUNK as u64)).len();
            if let Some(chunk) = group.get_mut(&last) {
                Rc::make_mut(chunk)[size as usize % CHUNK..].fill(0);
            }
        }
        freed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appending_after_a_snapshot_copies_one_chunk() {
        let mut host = HostFiles::default();
        let node = host.root();
        let mut log = Contents::default();
        for _ in 0..1000 {
            log.write(&mut host, &node, log.size(), &[b'a'; CHUNK / 2]).unwrap();
        }
        log.resize(log.size() - 10);
        let snapshot = log.clone();
        log.write(&mut host, &node, log.size(), b"line\n").unwrap();
        let address = |contents: &Contents, index| contents.written(index).unwrap().as_ptr();
        let copied = (0..500).filter(|&index| address(&log, index) != address(&snapshot, index));
        assert_eq!(copied.collect::<Vec<_>>(), [499]);
        assert_eq!(log.piece(&mut host, &node, snapshot.size() - 1).unwrap(), b"aline\n");
        assert_eq!(snapshot.piece(&mut host, &node, snapshot.size() - 1).unwrap(), b"a");
        assert_eq!(log.resize(0), 500);
    }
}
