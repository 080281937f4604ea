//! Keeps the edges that have only ever led to a failure. Runs are stopped there.
//!
//! A crash costs a hundred ordinary runs and a loop thousands, so one that most mutants hit would
//! take over a campaign. Some of the stopped runs are played to their end, and one that survives
//! opens the edge again.

use statewalk_conversation::Step;
use statewalk_model::{Effort, Hit, Run, RunOptions};

use crate::feedback::{EdgeSet, is_lost, last_hits};
use crate::player::Player;
use crate::tuning::{DEAD_END_SHARE, LEAST_RERUN_FUEL, MOST_DEAD_ENDS};

/// After this many runs in a row have been let through and have failed, they get half their share.
const IN_VAIN: u64 = 256;

#[derive(Default)]
pub struct DeadEnds {
    edges: Vec<u32>,
    /// The last run that failed, and the edges of its last step that the corpus lacks.
    candidate: Option<(Vec<Step>, Vec<u32>)>,
    /// Whether that failure has turned out to be known.
    is_known: bool,
    /// The dead end that the next run is let through.
    tested: Option<u32>,
    /// What those runs have cost, and the edges by which they came.
    cost: u64,
    paths: EdgeSet,
    /// How many have failed since one survived.
    failed: u64,
    /// The edges that the player is yet to open again.
    opened: Vec<u32>,
    /// How many edges the corpus had at the last look.
    corpus_edges: usize,
}

impl DeadEnds {
    /// Takes note of a run of `steps` that failed or cost too much.
    pub fn consider(&mut self, steps: &[Step], run: &Run, corpus: &EdgeSet) {
        let edges = last_hits(run).iter().map(|hit| hit.edge).filter(|&edge| !corpus.has(edge));
        let edges: Vec<u32> = edges.collect();
        let is_new = !edges.is_empty() && !edges.iter().any(|edge| self.edges.contains(edge));
        let has_room = self.edges.len() < MOST_DEAD_ENDS;
        (self.candidate, self.is_known) =
            ((is_new && has_room).then(|| (steps.into(), edges)), false);
    }

    /// Takes note of a run that failed, and is to make no dead end.
    pub fn forget(&mut self) {
        self.candidate = None;
    }

    /// Says that there is nothing more to learn from runs like the one considered last.
    pub fn accept(&mut self) {
        self.is_known = true;
    }

    /// Brings `player` up to date. `snapshot` is where the last run started.
    pub fn update<P: Player>(&mut self, player: &mut P, snapshot: &P::Snapshot, corpus: &EdgeSet) {
        if std::mem::replace(&mut self.corpus_edges, corpus.count()) != corpus.count() {
            self.opened.extend(self.edges.extract_if(.., |edge| corpus.has(*edge)));
        }
        self.opened.drain(..).for_each(|edge| player.clear_dead_end(edge));
        if let Some((steps, edges)) = self.candidate.take().filter(|_| self.is_known) {
            let effort = Effort::Quick { fuel: LEAST_RERUN_FUEL };
            let options = RunOptions { effort, ..RunOptions::default() };
            self.edges.extend(player.mark_dead_end(snapshot, &steps, options, &edges));
        }
    }

    /// Whether to play `run` again past its dead end, when all runs so far have cost `total`.
    /// One that has come there over a new edge always is.
    pub fn grants_test(&mut self, run: &Run, corpus: &EdgeSet, total: u64) -> bool {
        let is_new = |hit: &Hit| !corpus.has(hit.edge) && !self.paths.has(hit.edge);
        let is_due = || self.cost <= total / 100 * DEAD_END_SHARE || run.hits.iter().any(is_new);
        self.tested = run.dead_end.filter(|_| is_due());
        if self.tested.is_some() {
            self.paths.add(&run.hits);
        }
        self.tested.is_some()
    }

    /// Takes the result of any run. One that was let through and survived opens its dead end.
    pub fn observe(&mut self, run: &Run) {
        let Some(tested) = self.tested.take() else { return };
        let weight = if self.failed < IN_VAIN { 1 } else { 2 };
        self.cost = self.cost.saturating_add(run.cost.saturating_mul(weight));
        self.failed = if is_lost(run) { self.failed + 1 } else { 0 };
        if !is_lost(run) {
            self.opened.extend(self.edges.extract_if(.., |edge| *edge == tested));
        }
    }
}
