//! A persistent map from page addresses to their contents.
//!
//! It is a trie of fixed depth, so two maps with a common ancestor share subtrees in the same
//! places, and their difference costs only as much as it is large.

use std::ops::Range;
use std::rc::Rc;

use super::PAGE;
use super::frame::{Frame, ZEROS};

const BITS: u32 = u64::BITS.ilog2();
const LEAF_SHIFT: u32 = PAGE.ilog2();
/// Six levels cover 48 bits.
const ROOT_SHIFT: u32 = LEAF_SHIFT + 5 * BITS;

#[derive(Clone)]
enum Node {
    Leaf(Frame),
    Branch(Rc<Branch>),
}

#[derive(Clone, Default)]
struct Branch {
    /// Which of the 64 children exist.
    present: u64,
    children: Vec<Node>,
}

fn slots(mut set: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let slot = (set != 0).then(|| set.trailing_zeros())?;
        set &= set - 1;
        Some(slot)
    })
}

impl Branch {
    fn position(&self, slot: u32) -> usize {
        (self.present & ((1 << slot) - 1)).count_ones() as usize
    }

    fn child(&self, slot: u32) -> Option<&Node> {
        (self.present >> slot & 1 != 0).then(|| &self.children[self.position(slot)])
    }

    /// Says whether the page is new.
    fn insert(&mut self, shift: u32, address: u64, frame: Frame) -> bool {
        let slot = (address >> shift) as u32 % u64::BITS;
        let position = self.position(slot);
        let absent = self.present >> slot & 1 == 0;
        if absent {
            self.present |= 1 << slot;
            let child = if shift == LEAF_SHIFT {
                Node::Leaf(frame.clone())
            } else {
                Node::Branch(Rc::default())
            };
            self.children.insert(position, child);
        }
        match &mut self.children[position] {
            Node::Branch(child) => Rc::make_mut(child).insert(shift - BITS, address, frame),
            Node::Leaf(old) => {
                *old = frame;
                absent
            }
        }
    }

    /// Removes a page that is there.
    fn remove(&mut self, shift: u32, address: u64) {
        let slot = (address >> shift) as u32 % u64::BITS;
        let position = self.position(slot);
        if let Node::Branch(child) = &mut self.children[position] {
            Rc::make_mut(child).remove(shift - BITS, address);
            if child.present != 0 {
                return;
            }
        }
        self.present &= !(1 << slot);
        self.children.remove(position);
    }

    fn collect(&self, shift: u32, base: u64, range: &Range<u64>, out: &mut Vec<(u64, Frame)>) {
        for (slot, child) in slots(self.present).zip(&self.children) {
            let start = base + (u64::from(slot) << shift);
            match child {
                _ if start >= range.end || start + (1 << shift) <= range.start => {}
                Node::Leaf(frame) => out.push((start, frame.clone())),
                Node::Branch(branch) => branch.collect(shift - BITS, start, range, out),
            }
        }
    }

    /// The part in `range`, with the same subtrees wherever they lie wholly inside it.
    fn part(&self, shift: u32, base: u64, range: &Range<u64>) -> Self {
        let mut part = Self::default();
        for (slot, child) in slots(self.present).zip(&self.children) {
            let start = base + (u64::from(slot) << shift);
            let end = start + (1 << shift);
            part.children.push(match child {
                _ if start >= range.end || end <= range.start => continue,
                Node::Branch(branch) if start < range.start || end > range.end => {
                    Node::Branch(Rc::new(branch.part(shift - BITS, start, range)))
                }
                _ => child.clone(),
            });
            part.present |= 1 << slot;
        }
        part
    }

    fn difference(&self, to: &Self, shift: u32, base: u64, out: &mut Vec<(u64, Option<Frame>)>) {
        let empty = Self::default();
        for slot in slots(self.present | to.present) {
            let start = base + (u64::from(slot) << shift);
            let (old, new) = match (self.child(slot), to.child(slot)) {
                (Some(Node::Leaf(old)), Some(Node::Leaf(new))) if old.is(new) => continue,
                (Some(Node::Branch(old)), Some(Node::Branch(new))) if Rc::ptr_eq(old, new) => {
                    continue;
                }
                (Some(Node::Branch(old)), Some(Node::Branch(new))) => (&**old, &**new),
                (Some(Node::Branch(old)), _) => (&**old, &empty),
                (_, Some(Node::Branch(new))) => (&empty, &**new),
                (_, Some(Node::Leaf(new))) => {
                    out.push((start, Some(new.clone())));
                    continue;
                }
                (_, None) => {
                    out.push((start, None));
                    continue;
                }
            };
            old.difference(new, shift - BITS, start, out);
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct PageMap {
    root: Rc<Branch>,
    len: usize,
}

/// The written pages of one range at one moment, without keeping any others alive.
#[derive(Clone, Default)]
pub struct Excerpt(Rc<Branch>);

impl Excerpt {
    /// The part in `range`.
    pub fn within(&self, range: &Range<u64>) -> Self {
        Self(Rc::new(self.0.part(ROOT_SHIFT, 0, range)))
    }

    /// Passes on each page that `later` has otherwise. One that it lacks is given as zeros.
    pub fn changes(&self, later: &Self, mut each: impl FnMut(u64, &[u8; PAGE as usize])) {
        let mut changes = Vec::new();
        self.0.difference(&later.0, ROOT_SHIFT, 0, &mut changes);
        for (address, frame) in changes {
            each(address, &frame.as_ref().map_or(&ZEROS, Frame::page).0);
        }
    }
}

impl PageMap {
    pub fn excerpt(&self, range: &Range<u64>) -> Excerpt {
        Excerpt(self.root.clone()).within(range)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, address: u64) -> Option<&Frame> {
        let (mut branch, mut shift) = (&self.root, ROOT_SHIFT);
        loop {
            match branch.child((address >> shift) as u32 % u64::BITS)? {
                Node::Leaf(frame) => return Some(frame),
                Node::Branch(child) => (branch, shift) = (child, shift - BITS),
            }
        }
    }

    pub fn insert(&mut self, address: u64, frame: Frame) {
        self.len += usize::from(Rc::make_mut(&mut self.root).insert(ROOT_SHIFT, address, frame));
    }

    /// The pages in `range`, in order. It visits only those, however wide the range.
    pub fn within(&self, range: &Range<u64>) -> Vec<(u64, Frame)> {
        let mut pages = Vec::new();
        self.root.collect(ROOT_SHIFT, 0, range, &mut pages);
        pages
    }

    /// Removes the pages in `range` and returns them.
    pub fn take(&mut self, range: &Range<u64>) -> Vec<(u64, Frame)> {
        let pages = self.within(range);
        for &(address, _) in &pages {
            Rc::make_mut(&mut self.root).remove(ROOT_SHIFT, address);
        }
        self.len -= pages.len();
        pages
    }

    /// The pages that `to` has otherwise or lacks, in order, as `to` has them.
    pub fn difference(&self, to: &Self) -> Vec<(u64, Option<Frame>)> {
        let mut changes = Vec::new();
        if !Rc::ptr_eq(&self.root, &to.root) {
            self.root.difference(&to.root, ROOT_SHIFT, 0, &mut changes);
        }
        changes
    }
}
