//! The table of an address space's mappings.

use std::ops::Range;
use std::rc::Rc;

use super::PAGE;
use crate::HostFile;

bitflags::bitflags! {
    /// What a mapping allows, with the bits of `mmap`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Protection: u32 {
        /// Reading.
        const READ = libc::PROT_READ as u32;
        /// Writing, which on x86-64 allows reading too.
        const WRITE = libc::PROT_WRITE as u32;
        /// Executing.
        const EXECUTE = libc::PROT_EXEC as u32;
    }
}

/// What a page holds until it is written.
#[derive(Clone, Debug)]
pub enum Backing {
    /// Zeros.
    Zero,
    /// A private copy of a file.
    File {
        /// The file.
        file: Rc<HostFile>,
        /// The offset in it of the mapping's start.
        offset: u64,
    },
}

impl PartialEq for Backing {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Zero, Self::Zero) => true,
            (Self::File { file, offset }, Self::File { file: other, offset: other_offset }) => {
                Rc::ptr_eq(file, other) && offset == other_offset
            }
            _ => false,
        }
    }
}

/// A range of pages that are mapped alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
    /// What the guest may do.
    pub protection: Protection,
    /// Whether the guest asked for `MAP_SHARED`.
    pub shared: bool,
    /// Its initial contents.
    pub backing: Backing,
}

impl Mapping {
    /// Private zeros.
    pub fn anonymous(range: Range<u64>, protection: Protection) -> Self {
        Self {
            start: range.start,
            end: range.end,
            protection,
            shared: false,
            backing: Backing::Zero,
        }
    }

    /// Its addresses.
    pub fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    /// The same kind of mapping over `range`, which starts inside this one or at its end.
    pub fn over(&self, range: Range<u64>) -> Self {
        let mut other = Self { start: range.start, end: range.end, ..self.clone() };
        if let Backing::File { offset, .. } = &mut other.backing {
            *offset = offset.saturating_add(range.start - self.start);
        }
        other
    }

    /// Where its file ends, if that is before the mapping does. An access beyond is a bus error.
    pub(super) fn backed_end(&self) -> u64 {
        match &self.backing {
            Backing::Zero => self.end,
            Backing::File { file, offset } => self
                .end
                .min(self.start + file.size().saturating_sub(*offset).next_multiple_of(PAGE)),
        }
    }
}

/// A range whose mapping the host must change.
pub(super) struct Change {
    /// What it must become. A hole is anonymous memory that allows nothing.
    pub mapping: Mapping,
    /// Whether the backing changes, and not just the protection.
    pub rebacked: bool,
}

/// Mappings in order of address. Neighbours that could be one are one.
#[derive(Clone, Default)]
pub(super) struct Mappings(Rc<Vec<Mapping>>);

impl Mappings {
    pub fn all(&self) -> &[Mapping] {
        &self.0
    }

    pub fn find(&self, address: u64) -> Option<&Mapping> {
        let index = self.0.partition_point(|mapping| mapping.end <= address);
        self.0.get(index).filter(|mapping| mapping.start <= address)
    }

    pub fn protection_at(&self, address: u64) -> Protection {
        self.find(address).map_or(Protection::empty(), |mapping| mapping.protection)
    }

    fn indices(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.0.partition_point(|mapping| mapping.end <= range.start);
        first..first + self.0[first..].partition_point(|mapping| mapping.start < range.end)
    }

    pub fn overlapping(&self, range: &Range<u64>) -> &[Mapping] {
        &self.0[self.indices(range)]
    }

    /// The mappings in `range`, cut to fit it.
    pub fn within(&self, range: &Range<u64>) -> impl Iterator<Item = Mapping> {
        let cut = |mapping: &Mapping| {
            mapping.over(mapping.start.max(range.start)..mapping.end.min(range.end))
        };
        self.overlapping(range).iter().map(cut)
    }

    /// Makes `inside` the only mappings in `range`.
    pub fn replace(&mut self, range: &Range<u64>, inside: impl IntoIterator<Item = Mapping>) {
        // Touching neighbours are taken out too, since they may now join.
        let around = range.start.saturating_sub(1)..range.end + 1;
        let indices = self.indices(&around);
        let old = &self.0[indices.clone()];
        let before = old
            .first()
            .filter(|first| first.start < range.start)
            .map(|first| first.over(first.start..range.start));
        let after = old
            .last()
            .filter(|last| last.end > range.end)
            .map(|last| last.over(range.end..last.end));
        let mut new: Vec<Mapping> = Vec::with_capacity(3);
        for mapping in before.into_iter().chain(inside).chain(after) {
            match new.last_mut() {
                Some(last) if last.over(last.end..mapping.end) == mapping => last.end = mapping.end,
                _ => new.push(mapping),
            }
        }
        if new != old {
            Rc::make_mut(&mut self.0).splice(indices, new);
        }
    }

    /// The highest start in `region` of `length` free bytes.
    pub fn highest_gap(&self, region: &Range<u64>, length: u64) -> Option<u64> {
        let mut top = region.end;
        for mapping in self.overlapping(region).iter().rev() {
            if top.saturating_sub(mapping.end) >= length {
                break;
            }
            top = mapping.start;
        }
        top.checked_sub(length).filter(|&start| start >= region.start)
    }

    /// What the host must change to go from these mappings to `to`, in order.
    pub fn changes(&self, to: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        if Rc::ptr_eq(&self.0, &to.0) {
            return changes;
        }
        let (mut old, mut new, mut at) = (self.all(), to.all(), 0);
        loop {
            while old.first().is_some_and(|first| new.first() == Some(first)) {
                (at, old, new) = (old[0].end, &old[1..], &new[1..]);
            }
            let boundary = |rest: &[Mapping]| {
                rest.first().map(|next| if next.start > at { next.start } else { next.end })
            };
            let Some(end) = boundary(old).into_iter().chain(boundary(new)).min() else {
                return changes;
            };
            let [was, mapping] = [&mut old, &mut new].map(|rest| match rest.first() {
                Some(next) if next.start <= at => {
                    *rest = &rest[usize::from(next.end == end)..];
                    next.over(at..end)
                }
                _ => Mapping::anonymous(at..end, Protection::empty()),
            });
            let rebacked = was.backing != mapping.backing;
            if rebacked || was.protection != mapping.protection {
                changes.push(Change { mapping, rebacked });
            }
            at = end;
        }
    }
}
