//! Feedback from the target's state variables, after SGFuzz.
//!
//! Every run walks the state transition tree. Beside it, each variable has a tree of its own
//! changes alone, so that a quiet variable's new sequence is not lost among a busy one's.

mod annotations;
mod energy;
mod key_bytes;
mod lessons;
mod movers;
mod quota;
mod tree;
mod variables;
mod view;

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use statewalk_model::{Hit, Run, StateChange, StateKind};

use annotations::{Annotations, context_after};
pub use energy::{Offspring, energy};
pub use key_bytes::KeyBytes;
pub use lessons::StateLessons;
pub use movers::Movers;
use quota::Quota;
pub use tree::NodeId;
use tree::{PairId, ROOT, Tree};
pub use variables::Demotion;
use variables::Variables;
pub use view::{StateCounts, StateNode, Transition};

use crate::feedback::{changes, hits};
use crate::tuning::COUNTED_NODES_SHARE;

/// The shape and the bounds of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateOptions {
    /// How often one value of one variable may extend a conversation's path.
    pub repeats: u8,
    /// The same within one step.
    pub repeats_per_step: u8,
    /// The most nodes.
    pub nodes: usize,
    /// The most entries that are kept only for state.
    pub entries: usize,
}

impl Default for StateOptions {
    fn default() -> Self {
        Self { repeats: 2, repeats_per_step: 2, nodes: 400_000, entries: 20_000 }
    }
}

/// What a step has that no entry of the corpus has, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Novelty {
    /// A node of the tree.
    Node,
    /// A sequence of one variable.
    Sequence { lane: usize },
    /// A value, a transition, or what an annotation asks for. There are few of those.
    First,
}

/// A step's changes. Entries share those of a common prefix.
pub type Changes = Rc<[StateChange]>;

#[derive(Clone, Copy)]
struct LanePlace {
    last: Option<PairId>,
    /// In the variable's own tree, while the corpus has been there.
    node: Option<NodeId>,
}

/// Where some steps have led.
#[derive(Default)]
struct Cursor {
    /// The last node that the tree had room for.
    node: NodeId,
    outgrown: bool,
    /// The length of its path, whether or not the tree had room.
    depth: u64,
    lanes: Vec<LanePlace>,
    /// For each pair: its repeats in all, and in the step with that number.
    repeats: Vec<(u8, u8, u32)>,
    step: u32,
    context: u32,
}

impl Cursor {
    fn copy(&mut self, other: &Self) {
        self.depth = other.depth;
        self.lanes.clone_from(&other.lanes);
        self.repeats.clone_from(&other.repeats);
        (self.node, self.outgrown, self.step, self.context) =
            (other.node, other.outgrown, other.step, other.context);
    }

    /// Whether `pair` is within its caps. It is counted if so.
    fn admit(&mut self, pair: PairId, options: StateOptions) -> bool {
        self.repeats.resize(self.repeats.len().max(pair as usize + 1), (0, 0, 0));
        let (all, here, step) = &mut self.repeats[pair as usize];
        if std::mem::replace(step, self.step) != self.step {
            *here = 0;
        }
        let within = *all < options.repeats && *here < options.repeats_per_step;
        (*all, *here) = (*all + u8::from(within), *here + u8::from(within));
        within
    }
}

/// What a walk does besides moving the cursor.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Nothing: the steps are the corpus's own.
    Follow,
    /// A run: it adds nodes and counts hits.
    Count,
    /// An entry: what it passes is new no longer.
    Keep,
}

/// The states that runs have reached.
pub struct StateSpace {
    options: StateOptions,
    tree: Tree,
    /// Each variable's own tree. Its paths begin with a pair of that variable.
    sequences: Tree,
    variables: Variables,
    demoted: usize,
    annotations: Annotations,
    quota: Quota,
    /// Where the snapshot is, and the runs from it that its nodes have not been credited with.
    start: Cursor,
    runs_from_start: u64,
    cursor: Cursor,
}

impl StateSpace {
    pub(crate) fn new(options: StateOptions) -> Self {
        let mut space = Self::ruler(options);
        (space.options, space.variables.demotes) = (options, true);
        space
    }

    /// A space with these repeat caps, no budget and no demotion, for measuring a corpus.
    pub fn ruler(options: StateOptions) -> Self {
        Self {
            options: StateOptions { nodes: usize::MAX, ..options },
            tree: Tree::default(),
            sequences: Tree::default(),
            variables: Variables::default(),
            demoted: 0,
            annotations: Annotations::default(),
            quota: Quota::new(options.entries),
            start: Cursor::default(),
            runs_from_start: 0,
            cursor: Cursor::default(),
        }
    }

    /// Counts a run. For a ruler, it must have been played from the start.
    pub fn count(&mut self, run: &Run) {
        self.observe(run);
    }

    /// Counts a run from the snapshot. Gives the last step with its greatest novelty, if the
    /// budget has room for that.
    pub(crate) fn observe(&mut self, run: &Run) -> Option<(Novelty, usize)> {
        self.runs_from_start += 1;
        self.cursor.copy(&self.start);
        let novelties = run.steps.iter().enumerate().filter_map(|(index, step)| {
            Some((self.walk(changes(run, step), hits(run, step), Mode::Count)?, index))
        });
        novelties.max()
    }

    /// About what the trees take.
    pub(crate) fn bytes(&self) -> usize {
        self.tree.bytes() + self.sequences.bytes()
    }

    /// The node of the snapshot.
    pub(crate) fn start(&self) -> NodeId {
        self.start.node
    }

    /// The node at which the last run ended.
    pub(crate) fn position(&self) -> NodeId {
        self.cursor.node
    }

    /// The length of the last run's path.
    pub(crate) fn depth(&self) -> u64 {
        self.cursor.depth
    }

    /// Notes that runs now begin after `prefix`.
    pub(crate) fn move_to(&mut self, prefix: &[Changes]) {
        self.tree.hit_path(self.start.node, std::mem::take(&mut self.runs_from_start));
        self.cursor.copy(&Cursor::default());
        prefix.iter().for_each(|step| _ = self.walk(step, &[], Mode::Follow));
        self.start.copy(&self.cursor);
    }

    /// The node after each of the steps of an entry that follow the snapshot.
    pub(crate) fn path(&mut self, steps: &[Changes]) -> Vec<NodeId> {
        self.cursor.copy(&self.start);
        let follow = |step: &Changes| {
            self.walk(step, &[], Mode::Follow);
            self.cursor.node
        };
        steps.iter().map(follow).collect()
    }

    /// The rare nodes on the path to `node`, and all on it.
    pub(crate) fn rarity(&self, node: NodeId) -> (usize, usize) {
        self.tree.rarity(node)
    }

    /// Begins an entry that goes on from the snapshot.
    pub(crate) fn begin_entry(&mut self) {
        self.cursor.copy(&self.start);
    }

    /// Adds a step to that entry. Gives what it was the first to have, and the variables for
    /// which it has the best score.
    pub(crate) fn keep(
        &mut self,
        changes: &[StateChange],
        hits: &[Hit],
    ) -> (Option<Novelty>, Vec<u32>) {
        (self.walk(changes, hits, Mode::Keep), std::mem::take(&mut self.annotations.improved))
    }

    /// Whether the budget has room for an entry with `novelty`, and its variable is not demoted.
    pub(crate) fn wants(&self, novelty: Novelty) -> bool {
        let is_demoted = matches!(novelty, Novelty::Sequence { lane } if self.variables.lanes[lane].demotion.is_some());
        self.quota.admits(novelty) && !is_demoted
    }

    /// The variable that `novelty` is about, if it is about one.
    pub(crate) fn variable(&self, novelty: Novelty) -> Option<u32> {
        let Novelty::Sequence { lane } = novelty else { return None };
        Some(self.variables.lanes[lane].variable)
    }

    /// Pays for an entry that is kept only for `novelty`.
    pub(crate) fn charge(&mut self, novelty: Novelty, bytes: usize) {
        self.quota.charge(novelty, bytes);
    }

    /// Widens the budget of entries to what so many runs allow.
    pub(crate) fn pace(&mut self, runs: u64) {
        self.quota.pace(runs);
    }

    /// Holds the trees to the size that they have.
    pub(crate) fn stop_growing(&mut self) {
        self.options.nodes = self.tree.len().max(self.sequences.len());
    }

    /// Between batches: widens the budget, and after a demotion builds the tree again from
    /// `entries`. The caller then moves to a snapshot.
    pub(crate) fn refresh<'a>(&mut self, runs: u64, entries: impl Iterator<Item = &'a [Changes]>) {
        self.pace(runs);
        if !std::mem::take(&mut self.variables.stale) {
            return;
        }
        (self.tree, self.sequences, self.start) = Default::default();
        self.demoted = self.demotions().count();
        for steps in entries {
            self.begin_entry();
            steps.iter().for_each(|step| _ = self.walk(step, &[], Mode::Keep));
            self.tree.hit_path(self.cursor.node, 1);
        }
    }

    fn walk(&mut self, changes: &[StateChange], hits: &[Hit], mode: Mode) -> Option<Novelty> {
        let context = self.cursor.context;
        let mut novelty = None;
        self.cursor.step += 1;
        for change in changes {
            self.cursor.context = context_after(self.cursor.context, change);
            if !matches!(change.kind, StateKind::Maximum | StateKind::Minimum) {
                novelty = novelty.max(self.take(change, mode));
            }
        }
        novelty = novelty.max(changes.last().and_then(|last| self.rest(last, mode)));
        let contexts = [context, self.cursor.context];
        if mode != Mode::Follow
            && self.annotations.judge(changes, hits, contexts, mode == Mode::Keep)
        {
            // Annotations can ask for entries without end, and must leave room for the rest.
            let has_room = mode == Mode::Keep || self.quota.has_paced_room();
            novelty = novelty.max(has_room.then_some(Novelty::First));
        }
        novelty
    }

    /// A step that only passes through a value leaves no snapshot from which to go on from it. So
    /// the first that ends there is new as well.
    fn rest(&mut self, last: &StateChange, mode: Mode) -> Option<Novelty> {
        let pair = (last.kind == StateKind::Assigned && last.named)
            .then(|| self.variables.pair(last))??;
        let has_rested = &mut self.variables.pairs[pair as usize].has_rested;
        let is_first = !std::mem::replace(has_rested, *has_rested || mode == Mode::Keep);
        self.wanted(Novelty::First, mode).filter(|_| is_first)
    }

    fn wanted(&self, novelty: Novelty, mode: Mode) -> Option<Novelty> {
        (mode == Mode::Keep || self.quota.admits(novelty)).then_some(novelty)
    }

    /// Moves the cursor over one change.
    fn take(&mut self, change: &StateChange, mode: Mode) -> Option<Novelty> {
        let keeps = mode == Mode::Keep;
        let was_new = |kept: &mut bool| !std::mem::replace(kept, *kept || keeps);
        let pair = self.variables.pair(change)?;
        let lane = self.variables.pairs[pair as usize].lane;
        let mut is_first = was_new(&mut self.variables.pairs[pair as usize].kept);
        if self.variables.lanes[lane].demotion.is_some() {
            return self.wanted(Novelty::First, mode).filter(|_| is_first && change.named);
        }

        let lanes = &mut self.cursor.lanes;
        lanes.resize(lanes.len().max(lane + 1), LanePlace { last: None, node: Some(ROOT) });
        let last = lanes[lane].last.replace(pair);
        if last != Some(pair) {
            let traffic = self.variables.transition(last, pair, change.kind);
            traffic.count += u64::from(mode == Mode::Count);
            is_first |= was_new(&mut traffic.kept);
        }
        let first = self.wanted(Novelty::First, mode).filter(|_| is_first);
        if !self.cursor.admit(pair, self.options) {
            return first;
        }
        first.max(self.extend_sequence(lane, pair, mode)).max(self.extend_path(pair, mode))
    }

    fn extend_sequence(&mut self, lane: usize, pair: PairId, mode: Mode) -> Option<Novelty> {
        let (before, limit) = (self.sequences.len(), self.options.nodes);
        let node = &mut self.cursor.lanes[lane].node;
        *node = node.and_then(|node| {
            self.sequences.child(node, pair, if mode == Mode::Keep { limit } else { 0 })
        });
        let is_new = node.is_none() && before < limit || self.sequences.len() > before;
        self.wanted(Novelty::Sequence { lane }, mode).filter(|_| is_new)
    }

    /// Runs that are only counted must leave room for the corpus.
    fn counted_nodes(&self) -> usize {
        self.options.nodes.saturating_mul(COUNTED_NODES_SHARE) / 100
    }

    fn extend_path(&mut self, pair: PairId, mode: Mode) -> Option<Novelty> {
        self.cursor.depth += 1;
        let limit = match mode {
            Mode::Follow => 0,
            Mode::Count => self.counted_nodes(),
            Mode::Keep => self.options.nodes,
        };
        let child = if self.cursor.outgrown {
            None
        } else {
            self.tree.child(self.cursor.node, pair, limit)
        };
        let Some(child) = child else {
            self.cursor.outgrown = true;
            return self
                .wanted(Novelty::Node, mode)
                .filter(|_| self.tree.len() < self.options.nodes);
        };
        self.cursor.node = child;
        let is_new = !self.tree.nodes()[child as usize].kept;
        match mode {
            Mode::Follow => {}
            Mode::Count => self.tree.hit(child, 1),
            Mode::Keep => self.tree.keep(child),
        }
        self.wanted(Novelty::Node, mode).filter(|_| is_new)
    }
}
