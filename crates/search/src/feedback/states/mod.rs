//! Feedback from the target's state variables, after SGFuzz.
//!
//! Every run walks the state transition tree. Beside it, each variable has a tree of its own
//! changes alone, so that a quiet variable's new sequence is not lost among a busy one's.

mod annotations;
mod cursor;
mod energy;
mod key_ranges;
mod quota;
mod saved;
mod tree;
mod variables;
mod view;

use std::rc::Rc;

use annotations::{Annotations, context_after};
use cursor::Cursor;
pub use energy::Offspring;
pub use key_ranges::KeyRanges;
use quota::Quota;
pub use saved::SavedStates;
use statewalk_model::{Hit, Run, StateChange, StateKind};
pub use tree::NodeId;
use tree::{PairId, Tree};
pub use variables::Demotion;
use variables::Variables;
pub use view::{StateCounts, StateNode, Transition};

use crate::config::StateOptions;
use crate::feedback::{changes, hits};
use crate::tuning::COUNTED_NODES_SHARE;

/// What a step has that no entry of the corpus has, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Novelty {
    /// A node of the tree.
    Node,
    /// A sequence of one variable, given by its index among the tracked ones.
    Sequence { slot: usize },
    /// A value or a transition that no run has had, or a new value from an annotation in the
    /// target. These are few, so the level of the quota does not limit them.
    First,
}

/// A step's changes. Entries share those of a common prefix.
pub type Changes = Rc<[StateChange]>;

/// What a walk does besides moving the cursor.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The steps are an entry's, and were counted before: nothing else changes.
    Follow,
    /// A run: it adds nodes and counts hits.
    Count,
    /// A new entry: what it passes is marked as reached by the corpus.
    Keep,
}

/// The states that runs have reached.
#[derive(Default)]
pub struct StateSpace {
    options: StateOptions,
    tree: Tree,
    /// Each variable's own tree. Its paths begin with a pair of that variable.
    sequences: Tree,
    variables: Variables,
    demoted: usize,
    /// How often the set of variables in the trees has changed.
    pub(crate) rebuilds: u64,
    annotations: Annotations,
    pub(crate) quota: Quota,
    /// Where the snapshot is, and the runs from it that its nodes have not been credited with.
    start: Cursor,
    runs_from_start: u64,
    cursor: Cursor,
}

impl StateSpace {
    pub(crate) fn new(options: StateOptions) -> Self {
        let mut space = Self::unbounded(options);
        (space.options, space.variables.demotes) = (options, true);
        space
    }

    /// A space with these repeat caps, no budget and no demotion, for measuring a corpus.
    pub fn unbounded(options: StateOptions) -> Self {
        let options = StateOptions { nodes: usize::MAX, ..options };
        Self { options, quota: Quota::new(options.entries), ..Self::default() }
    }

    /// Counts a run. In an unbounded space, it must have been played from the start.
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

    /// About the memory that the trees take.
    pub(crate) fn bytes(&self) -> usize {
        self.tree.bytes() + self.sequences.bytes()
    }

    /// The node at which the last run ended.
    pub(crate) fn position(&self) -> NodeId {
        self.cursor.node()
    }

    /// The length of the last run's path.
    pub(crate) fn depth(&self) -> u64 {
        self.cursor.depth
    }

    /// Notes that runs now begin after `prefix`.
    pub(crate) fn move_to(&mut self, prefix: &[Changes]) {
        let runs = std::mem::take(&mut self.runs_from_start);
        self.start.paths().iter().for_each(|path| self.tree.hit_path(path.node, runs));
        self.cursor.copy(&Cursor::default());
        prefix.iter().for_each(|step| _ = self.walk(step, &[], Mode::Follow));
        self.start.copy(&self.cursor);
    }

    /// The node after each of the steps of an entry that follow the snapshot.
    pub(crate) fn path(&mut self, steps: &[Changes]) -> Vec<NodeId> {
        self.cursor.copy(&self.start);
        let follow = |step: &Changes| {
            self.walk(step, &[], Mode::Follow);
            self.cursor.node()
        };
        steps.iter().map(follow).collect()
    }

    /// The energy of an entry that goes on from the snapshot along `path`.
    pub(crate) fn energy(&self, path: &[NodeId], offspring: Offspring) -> f64 {
        energy::energy(self.tree.rarity(*path.last().unwrap_or(&self.start.node())), offspring)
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
        let is_demoted = |slot: usize| self.variables.tracked[slot].demotion.is_some();
        self.quota.admits(novelty)
            && !matches!(novelty, Novelty::Sequence { slot } if is_demoted(slot))
    }

    /// The variable that `novelty` is about, if it is about one.
    pub(crate) fn variable(&self, novelty: Novelty) -> Option<u32> {
        let Novelty::Sequence { slot } = novelty else { return None };
        Some(self.variables.tracked[slot].variable)
    }

    /// Has each variable that the compiler wrapper chose wait for a proof that it is state.
    pub(crate) fn hold_trials(&mut self) {
        self.variables.has_trials = true;
    }

    pub(crate) fn prove(&mut self, variable: u32) {
        self.variables.prove(variable);
    }

    /// Holds the trees to the size that they have.
    pub(crate) fn stop_growing(&mut self) {
        self.options.nodes = self.tree.len().max(self.sequences.len());
    }

    /// Between batches: widens the budget, and after a demotion or a proof builds the tree again from
    /// `entries`. The caller then moves to a snapshot.
    pub(crate) fn refresh<'a>(&mut self, runs: u64, entries: impl Iterator<Item = &'a [Changes]>) {
        self.quota.pace(runs);
        if !std::mem::take(&mut self.variables.stale) {
            return;
        }
        (self.tree, self.sequences, self.start) = Default::default();
        (self.demoted, self.rebuilds) = (self.demotions().count(), self.rebuilds + 1);
        for steps in entries {
            self.begin_entry();
            steps.iter().for_each(|step| _ = self.walk(step, &[], Mode::Keep));
            self.cursor.paths().iter().for_each(|path| self.tree.hit_path(path.node, 1));
        }
    }

    fn walk(&mut self, changes: &[StateChange], hits: &[Hit], mode: Mode) -> Option<Novelty> {
        let context = self.cursor.context;
        let mut novelty = None;
        self.cursor.step = self.cursor.step.wrapping_add(1);
        for change in changes {
            self.cursor.context = context_after(self.cursor.context, change);
            if !matches!(change.kind, StateKind::Maximum | StateKind::Minimum) {
                novelty = novelty.max(self.take(change, mode));
            }
        }
        let last = changes.iter().rfind(|change| self.is_followed(change.variable));
        novelty = novelty.max(last.or(changes.last()).and_then(|last| self.end_step(last, mode)));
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
    fn end_step(&mut self, last: &StateChange, mode: Mode) -> Option<Novelty> {
        let pair = (last.kind == StateKind::Assigned && last.named)
            .then(|| self.variables.pair(last))??;
        let ends_a_step = &mut self.variables.pairs[pair as usize].ends_a_step;
        let is_first = !std::mem::replace(ends_a_step, *ends_a_step || mode == Mode::Keep);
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
        let slot = self.variables.pairs[pair as usize].slot;
        let mut is_first = was_new(&mut self.variables.pairs[pair as usize].kept);
        if !self.variables.tracked[slot].is_followed() {
            return self.wanted(Novelty::First, mode).filter(|_| is_first && change.named);
        }

        let last = self.cursor.turn_to(change.owner).variable(slot).last.replace(pair);
        if last != Some(pair) {
            let stats = self.variables.transition(last, pair, change.kind);
            stats.count += u64::from(mode == Mode::Count);
            is_first |= was_new(&mut stats.kept);
        }
        let first = self.wanted(Novelty::First, mode).filter(|_| is_first);
        let step = self.cursor.step;
        if !self.cursor.path().admit(pair, step, self.options) {
            return first;
        }
        first.max(self.extend_sequence(slot, pair, mode)).max(self.extend_path(pair, mode))
    }

    fn extend_sequence(&mut self, slot: usize, pair: PairId, mode: Mode) -> Option<Novelty> {
        let (before, limit) = (self.sequences.len(), self.options.nodes);
        let room = if mode == Mode::Keep { limit } else { 0 };
        let node = &mut self.cursor.path().variable(slot).node;
        *node = node.and_then(|node| self.sequences.child(node, pair, room));
        let is_new = node.is_none() && before < limit || self.sequences.len() > before;
        self.wanted(Novelty::Sequence { slot }, mode).filter(|_| is_new)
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
        let path = self.cursor.path();
        let parent = (!path.outgrown).then_some(path.node);
        let Some(child) = parent.and_then(|parent| self.tree.child(parent, pair, limit)) else {
            path.outgrown = true;
            let has_room = self.tree.len() < self.options.nodes;
            return self.wanted(Novelty::Node, mode).filter(|_| has_room);
        };
        path.node = child;
        let is_new = !self.tree.nodes()[child as usize].kept;
        match mode {
            Mode::Follow => {}
            Mode::Count => self.tree.hit(child, 1),
            Mode::Keep => self.tree.keep(child),
        }
        self.wanted(Novelty::Node, mode).filter(|_| is_new)
    }
}
