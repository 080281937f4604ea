//! Where a conversation is in the trees. Each connection has a path of its own, so that the order
//! in which two clients take turns makes no new sequence.

use statewalk_conversation::Connection;

use super::tree::{NodeId, PairId, ROOT};
use crate::config::StateOptions;

#[derive(Clone, Copy)]
pub struct VariableCursor {
    pub last: Option<PairId>,
    /// In the variable's own tree, while the corpus has been there.
    pub node: Option<NodeId>,
}

/// Where the changes of one connection's objects have led.
#[derive(Default)]
pub struct Path {
    owner: Connection,
    /// The last node that the tree had room for.
    pub node: NodeId,
    pub outgrown: bool,
    tracked: Vec<VariableCursor>,
    /// For each pair: its repeats in all, and in the step with that number.
    repeats: Vec<(u8, u8, u16)>,
}

impl Path {
    fn copy(&mut self, other: &Self) {
        self.tracked.clone_from(&other.tracked);
        self.repeats.clone_from(&other.repeats);
        (self.owner, self.node, self.outgrown) = (other.owner, other.node, other.outgrown);
    }

    pub fn variable(&mut self, slot: usize) -> &mut VariableCursor {
        let unchanged = VariableCursor { last: None, node: Some(ROOT) };
        self.tracked.resize(self.tracked.len().max(slot + 1), unchanged);
        &mut self.tracked[slot]
    }

    /// Whether `pair` is within its caps in the step with this number. It is counted if so.
    pub fn admit(&mut self, pair: PairId, step: u16, options: StateOptions) -> bool {
        self.repeats.resize(self.repeats.len().max(pair as usize + 1), (0, 0, 0));
        let (all, here, counted) = &mut self.repeats[pair as usize];
        if std::mem::replace(counted, step) != step {
            *here = 0;
        }
        let within = *all < options.repeats && *here < options.repeats_per_step;
        (*all, *here) = (*all + u8::from(within), *here + u8::from(within));
        within
    }
}

/// Where some steps have led.
#[derive(Default)]
pub struct Cursor {
    /// Only the first `used` count. The others keep their memory for the next run.
    paths: Vec<Path>,
    used: usize,
    /// The path of the last change.
    current: usize,
    /// The length of all paths, whether or not the tree had room.
    pub depth: u64,
    pub step: u16,
    pub context: u32,
}

impl Cursor {
    pub fn copy(&mut self, other: &Self) {
        self.paths.resize_with(self.paths.len().max(other.used), Path::default);
        self.paths.iter_mut().zip(other.paths()).for_each(|(own, other)| own.copy(other));
        (self.used, self.current, self.depth, self.step, self.context) =
            (other.used, other.current, other.depth, other.step, other.context);
    }

    pub fn paths(&self) -> &[Path] {
        &self.paths[..self.used]
    }

    /// The path of `owner`, which becomes the current one.
    pub fn turn_to(&mut self, owner: Connection) -> &mut Path {
        self.current = self.paths().iter().position(|it| it.owner == owner).unwrap_or_else(|| {
            self.used += 1;
            self.paths.resize_with(self.paths.len().max(self.used), Path::default);
            self.paths[self.used - 1].copy(&Path { owner, ..Path::default() });
            self.used - 1
        });
        self.path()
    }

    /// The current path. Some change must have been taken.
    pub fn path(&mut self) -> &mut Path {
        &mut self.paths[self.current]
    }

    /// The end of the current path.
    pub fn node(&self) -> NodeId {
        self.paths().get(self.current).map_or(ROOT, |path| path.node)
    }
}
