//! What counts as new in a run.
//!
//! A kind of feedback is a file here, a field of [`Feedback`] and a field of [`NewFeatures`]. The compiler
//! then points to `new` and `observe`, and to the search's `keep`, `observe_seed` and
//! `is_worth_keeping`.

mod boundaries;
mod edges;
mod progress;
pub mod states;

pub use boundaries::{Boundaries, Boundary};
pub use edges::EdgeSet;
use progress::BestProgress;
use states::{Novelty, StateSpace};
use statewalk_model::{Hit, Outcome, Run, StateChange, StepRecord};

use crate::config::Config;

/// One thing that a conversation can be the first to reach. A variable is given by its index in
/// the runner's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Feature {
    /// An edge, however often it was taken.
    Edge(u32),
    /// An edge, with the bucket of how often one step took it.
    EdgeCount { edge: u32, bucket: u8 },
    /// An edge, in a context that the target's annotations have set.
    EdgeInContext { context: u32, edge: u32 },
    /// An annotated value, with the base 2 logarithm of how often one step had it.
    ValueCount { variable: u32, value: i64, magnitude: u32 },
    /// A change of a state variable from one value, or from none, to another.
    Transition { variable: u32, from: Option<i64>, to: i64 },
}

impl Feature {
    pub(crate) fn of(hit: Hit) -> Self {
        Self::EdgeCount { edge: hit.edge, bucket: edges::bucket(hit) }
    }
}

/// What the corpus reaches, by each kind of feedback.
pub struct Feedback {
    pub edges: EdgeSet,
    pub states: StateSpace,
    pub progress: BestProgress,
}

/// What a run has that the corpus lacks.
#[derive(Clone, Copy)]
pub struct NewFeatures {
    pub has_edge: bool,
    /// Some edge's count is in a new bucket. That holds for a new edge too.
    pub has_count: bool,
    /// The greatest novelty of state, and the last step that has it.
    pub state: Option<(Novelty, usize)>,
    /// The measure of progress, if it beats the best so far.
    pub progress: Option<u64>,
}

impl NewFeatures {
    /// Whether a state variable has a new value or transition.
    pub fn has_first_state(self) -> bool {
        matches!(self.state, Some((Novelty::First, _)))
    }
}

impl Feedback {
    pub fn new(config: &Config) -> Self {
        Self {
            edges: EdgeSet::default(),
            states: StateSpace::new(config.states),
            progress: BestProgress { measure: config.stages.progress, best: 0 },
        }
    }

    /// Judges a run from a snapshot before which `flights` were exchanged. What is new stays new
    /// until an entry has it.
    pub fn observe(&mut self, run: &Run, flights: u64) -> NewFeatures {
        let Self { edges, states, progress } = self;
        let state = if run.tainted { None } else { states.observe(run) };
        let has_count = edges.any_new(&run.hits);
        NewFeatures {
            has_edge: has_count && edges.any_new_edge(&run.hits),
            has_count,
            state,
            progress: progress.beaten_by(run, flights, states.depth()),
        }
    }
}

pub fn hits<'a>(run: &'a Run, step: &StepRecord) -> &'a [Hit] {
    run.hits.get(step.hits.clone()).unwrap_or_default()
}

pub fn changes<'a>(run: &'a Run, step: &StepRecord) -> &'a [StateChange] {
    run.states.get(step.states.clone()).unwrap_or_default()
}

/// The hits of the step that ended the run.
pub fn last_hits(run: &Run) -> &[Hit] {
    run.steps.last().map_or(&[], |step| hits(run, step))
}

/// A hash of the set of edges, whatever their order and counts.
pub fn signature(hits: &[Hit]) -> u64 {
    hits.iter().fold(0, |sum, hit| {
        let spread = (u64::from(hit.edge) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        sum.wrapping_add((spread ^ spread >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9))
    })
}

/// Whether a run failed or was cut.
pub fn is_lost(run: &Run) -> bool {
    matches!(run.outcome, Outcome::Failed(_) | Outcome::Cut)
}

/// Whether a step carried a flight, or got an answer.
pub fn is_exchange(record: &StepRecord) -> bool {
    let flight = record.flight.as_ref();
    flight.map_or(!record.reply.is_empty(), |flight| flight.step.message().is_some())
}
