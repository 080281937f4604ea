//! Carries what one search has learnt over to another, which runs beside it or after it.

use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_model::Variable;

use super::Search;
use crate::feedback::states::SavedStates;
use crate::mutate::SavedMix;
use crate::schedule::SavedSchedule;

/// What a search has learnt that playing its corpus would not teach another.
///
/// That is the state tree with its hits, the cost that each point has had, and the yields of stages
/// and mutations. Campaign folders store it, so its serde names must not change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    runs: u64,
    schedule: SavedSchedule,
    #[serde(rename = "ways")]
    mix: SavedMix,
    states: SavedStates,
}

impl Checkpoint {
    /// The runs that the search had made.
    pub fn runs(&self) -> u64 {
        // A stored figure may have been edited, and must leave room for counting on.
        self.runs.min(u64::MAX / 2)
    }

    /// How many nodes, transitions and mutation points it holds.
    pub fn size(&self) -> usize {
        self.states.size() + self.schedule.size()
    }

    /// Leaves out which states the corpus reaches, for a search that plays that corpus itself.
    pub fn forget_corpus(&mut self) {
        self.states.forget_corpus();
    }

    /// Leaves only the yields, for a search of another build of the target.
    pub fn forget_target(&mut self) {
        self.states = SavedStates::default();
        self.schedule.forget_points();
    }
}

impl<S> Search<S> {
    /// Continues a search that made `runs` runs. After the seeds, each conversation of its `corpus`
    /// is played, and is kept if it still has something new.
    #[must_use]
    pub fn continuing(
        mut self,
        runs: u64,
        corpus: impl ExactSizeIterator<Item = Conversation> + 'static,
    ) -> Self {
        self.earlier_runs = runs;
        self.seeds.earlier = Box::new(corpus);
        self
    }

    /// What it knows that its corpus does not show. `variables` are the player's.
    pub fn checkpoint(&mut self, variables: &[Variable]) -> Checkpoint {
        // A checkpoint that is not merged yet would be lost if the caller saved one without it.
        if let Some(waiting) = self.checkpoint.as_ref().filter(|_| self.batch.is_none()) {
            return waiting.clone();
        }
        let mut states = self.feedback.states.save();
        states.set_names(variables);
        let (schedule, mix) = (self.scheduler.save(&self.corpus), self.mutator.mix.save());
        Checkpoint { runs: self.age(), schedule, mix, states }
    }

    /// Merges another search's checkpoint before the next batch. Only the parts about what this
    /// corpus reaches by then are taken.
    pub fn learn(&mut self, mut checkpoint: Checkpoint, variables: &[Variable]) {
        checkpoint.states.set_indices(variables);
        self.checkpoint = Some(checkpoint);
    }
    /// Its runs, with those of the search that it continues.
    pub(super) fn age(&self) -> u64 {
        self.earlier_runs.saturating_add(self.stats.runs)
    }

    /// The state tree may be rebuilt, so the caller must move to a snapshot afterwards.
    pub(super) fn merge_checkpoint(&mut self) {
        let Some(Checkpoint { schedule, mix, states, .. }) = self.checkpoint.take() else { return };
        self.feedback.states.follow_demotions(&states);
        self.refresh_states();
        self.feedback.states.merge(&states);
        self.scheduler.merge(&schedule, &self.corpus);
        self.mutator.mix.merge(&mix);
    }
}
