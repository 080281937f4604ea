//! Measures the states that a corpus reaches, with no budget and no demotion.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Run, StepRecord};
use statewalk_search::{StateOptions, StateSpace};

use super::{Kind, Task};
use crate::session::reading::Witness;
use crate::session::{Session, diagnosis, warn_of_selection};

/// So many of the corpus's messages are tried, to see whether one reads a variable.
const MESSAGES: usize = 64;

/// Counts the edges and the states that a corpus reaches.
#[derive(Serialize, Deserialize)]
pub struct MeasureStates {
    /// The conversations.
    pub corpus: Vec<Conversation>,
    /// The shape of the state tree.
    pub options: StateOptions,
}

impl Task for MeasureStates {
    const KIND: Kind = Kind::MeasureStates;
    type Event = ();
    type Output = Measurement;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.corpus.iter_mut()
    }
}

/// What `statewalk states --json` prints of a corpus.
#[derive(Serialize, Deserialize)]
#[allow(missing_docs, reason = "the manual describes the keys")]
pub struct Measurement {
    pub conversations: usize,
    pub failures: u64,
    pub edges: usize,
    pub total_edges: usize,
    #[serde(flatten)]
    pub figures: Figures,
    pub variables: Vec<VariableFigures>,
}

/// The size of a state tree.
#[derive(Serialize, Deserialize)]
#[allow(missing_docs, reason = "the manual describes the keys")]
pub struct Figures {
    pub state_nodes: usize,
    pub state_sequences: usize,
    pub state_values: usize,
    pub state_transitions: usize,
}

/// What would have been measured with one variable alone.
#[derive(Serialize, Deserialize)]
#[allow(missing_docs, reason = "the manual describes the keys")]
pub struct VariableFigures {
    pub name: String,
    pub is_read: bool,
    #[serde(flatten)]
    pub figures: Figures,
}

impl Figures {
    fn of(space: &StateSpace) -> Self {
        let counts = space.counts();
        Self {
            state_nodes: counts.nodes,
            state_sequences: counts.sequences,
            state_values: counts.values,
            state_transitions: counts.transitions,
        }
    }
}

pub(crate) fn perform(session: &mut Session, task: MeasureStates) -> Result<Measurement> {
    let MeasureStates { corpus, options } = task;
    diagnosis::require_coverage(session)?;
    let (mut together, mut alone) = (StateSpace::unbounded(options), BTreeMap::new());
    let (mut reached, mut changed, mut share) = (Vec::new(), Vec::new(), Run::default());
    let (mut witnesses, mut conversation) = (BTreeMap::<u32, Vec<Witness>>::new(), 0);
    let failures = session.play_each(&corpus, |run| {
        for (step, record) in run.steps.iter().enumerate() {
            for &change in run.states[record.states.clone()].iter().rev() {
                Witness { conversation, step, change }
                    .offer(witnesses.entry(change.variable).or_default());
            }
        }
        conversation += 1;
        for edge in run.hits.iter().map(|hit| hit.edge as usize) {
            reached.resize(reached.len().max(edge + 1), false);
            reached[edge] = true;
        }
        together.count(run);
        changed.clear();
        changed.extend(run.states.iter().map(|change| change.variable));
        changed.sort_unstable();
        changed.dedup();
        for &variable in &changed {
            keep_only(variable, run, &mut share);
            alone.entry(variable).or_insert_with(|| StateSpace::unbounded(options)).count(&share);
        }
    })?;
    warn_of_selection(session);
    let steps = corpus.iter().flat_map(|it| &it.steps).filter(|step| !step.is_live());
    let mut seen = HashSet::new();
    let messages = steps.filter_map(Step::message).filter(|message| seen.insert(*message));
    let messages: Vec<_> = messages.take(MESSAGES).collect();
    let figures = |(&index, space): (&u32, _)| VariableFigures {
        name: session.runner.variables()[index as usize].name.clone(),
        is_read: witnesses[&index].iter().any(|&Witness { conversation, step, .. }| {
            let steps = Step::split_check(&corpus[conversation].steps).0;
            step < steps.len() && session.is_read(index, (steps, step), messages.iter().copied())
        }),
        figures: Figures::of(space),
    };
    let mut variables: Vec<_> = alone.iter().map(figures).collect();
    // A score, as from IJON_MAX, is no part of the tree.
    variables.retain(|variable| variable.figures.state_values > 0);
    variables.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Measurement {
        conversations: corpus.len(),
        failures,
        edges: reached.iter().filter(|&&reached| reached).count(),
        total_edges: session.runner.edge_count(),
        figures: Figures::of(&together),
        variables,
    })
}

/// Fills `share` with the steps of `run` that change `variable`, and with those changes alone.
fn keep_only(variable: u32, run: &Run, share: &mut Run) {
    share.steps.clear();
    share.states.clear();
    for step in &run.steps {
        let start = share.states.len();
        let changes = run.states[step.states.clone()].iter();
        share.states.extend(changes.filter(|change| change.variable == variable));
        if share.states.len() > start {
            share
                .steps
                .push(StepRecord { states: start..share.states.len(), ..Default::default() });
        }
    }
}
