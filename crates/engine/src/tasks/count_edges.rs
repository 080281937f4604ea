//! The runs behind `statewalk coverage`.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_model::{ModuleCounts, Run, Step, Variant};

use super::{Kind, Task};
use crate::session::{Session, diagnosis};

/// Counts the conversations that take each edge.
#[derive(Serialize, Deserialize)]
pub struct CountEdges {
    /// The conversations.
    pub corpus: Vec<Conversation>,
}

impl Task for CountEdges {
    const KIND: Kind = Kind::CountEdges;
    type Event = ();
    type Output = Counted;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.corpus.iter_mut()
    }
}

/// The counts.
#[derive(Serialize, Deserialize)]
pub struct Counted {
    /// Those of each program and library.
    pub modules: Vec<ModuleCounts>,
    /// The same without start-up, and without the conversations that signal the target.
    pub later: Vec<ModuleCounts>,
    /// How many of the conversations made the target fail.
    pub failures: u64,
}

pub(crate) fn perform(session: &mut Session, CountEdges { corpus }: CountEdges) -> Result<Counted> {
    diagnosis::require_coverage(session)?;
    let mut counts = Vec::new();
    // Nothing has been played yet, so the last run is start-up.
    let mut started: Vec<_> = edges(session.runner.last_run()).collect();
    let mut seen = HashSet::new();
    for variant in
        corpus.iter().filter_map(|it| Variant::of(&it.steps)).filter(|&it| seen.insert(it))
    {
        session.board.set_running(&[variant.step()]);
        started.extend(session.runner.try_variant(variant, false).0.edges);
    }
    add(&mut counts, started);
    let mut later = Vec::new();
    // A reload does start-up's work again, which would make every setting look like state.
    let is_signal = |step: &Step| matches!(step, Step::Signal(_));
    let mut has_signal = corpus.iter().map(|it| it.steps.iter().any(is_signal));
    let failures = session.play_each(&corpus, |run| {
        add(&mut counts, edges(run).collect());
        if has_signal.next() == Some(false) {
            add(&mut later, edges(run).collect());
        }
    })?;
    Ok(Counted { modules: session.by_module(counts), later: session.by_module(later), failures })
}

fn edges(run: &Run) -> impl Iterator<Item = u32> {
    run.hits.iter().map(|hit| hit.edge)
}

fn add(counts: &mut Vec<u32>, mut edges: Vec<u32>) {
    edges.sort_unstable();
    edges.dedup();
    counts.resize(counts.len().max(edges.last().map_or(0, |&last| last as usize + 1)), 0);
    edges.into_iter().for_each(|edge| counts[edge as usize] += 1);
}
