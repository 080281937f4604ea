//! What a search has learnt that playing its corpus would not teach another.

use serde::{Deserialize, Serialize};

use crate::mutate::WayLessons;
use crate::schedule::ScheduleLessons;
use crate::states::StateLessons;

/// The state tree with its hits, the runs that each spot has had, and the yields of the stages and
/// of the ways to mutate. Campaign folders store this, so a part that is missing reads as empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lessons {
    pub(crate) runs: u64,
    pub(crate) schedule: ScheduleLessons,
    pub(crate) ways: WayLessons,
    pub(crate) states: StateLessons,
}

impl Lessons {
    /// The runs that they come from.
    pub fn runs(&self) -> u64 {
        // A stored figure may have been edited, and must leave room for counting on.
        self.runs.min(u64::MAX / 2)
    }

    /// How many nodes, transitions and spots they tell of.
    pub fn size(&self) -> usize {
        self.states.size() + self.schedule.size()
    }

    /// Leaves out which states the corpus reaches, for a search that plays that corpus itself.
    pub fn forget_corpus(&mut self) {
        self.states.forget_corpus();
    }

    /// Leaves only the yields, for a search of another build of the target.
    pub fn forget_target(&mut self) {
        self.states = StateLessons::default();
        self.schedule.forget_spots();
    }
}

/// A figure of two searches. One that has `no_basis` yet takes the other's.
pub(crate) fn blend(own: &mut f64, other: f64, no_basis: bool) {
    // A stored figure may have been edited.
    let other = other.clamp(0.0, u64::MAX as f64);
    *own = if no_basis { other } else { own.midpoint(other) };
}
