//! Carries what one search has learnt over to another, which runs beside it or after it.

use statewalk_conversation::Conversation;
use statewalk_model::Variable;

use super::{Search, State};
use crate::Lessons;

impl<S> Search<S> {
    /// Continues a search that made `runs` runs. After the seeds, each conversation of its `corpus`
    /// is played, and is kept if it still has something new.
    #[must_use]
    pub fn continuing(
        mut self,
        runs: u64,
        corpus: impl ExactSizeIterator<Item = Conversation> + 'static,
    ) -> Self {
        self.state.earlier_runs = runs;
        self.state.seeds.earlier = Box::new(corpus);
        self
    }

    /// What it knows that its corpus does not show. `variables` are the player's.
    pub fn lessons(&mut self, variables: &[Variable]) -> Lessons {
        // Those that are still waiting must not be lost to whoever stores these.
        if let Some(waiting) = self.state.lessons.as_ref().filter(|_| self.state.batch.is_none()) {
            return waiting.clone();
        }
        let State { corpus, places, mutator, .. } = &mut self.state;
        let mut states = corpus.states.lessons();
        states.name(variables);
        let (schedule, ways) = (places.lessons(corpus), mutator.ways.lessons());
        Lessons { runs: self.state.age(), schedule, ways, states }
    }

    /// Takes another search's lessons before its next batch. They count for what its own corpus
    /// reaches by then.
    pub fn learn(&mut self, mut lessons: Lessons, variables: &[Variable]) {
        lessons.states.number(variables);
        self.state.lessons = Some(lessons);
    }
}

impl State {
    /// Its runs, with those of the search that it continues.
    pub(super) fn age(&self) -> u64 {
        self.earlier_runs.saturating_add(self.stats.runs)
    }

    /// The caller then moves to a snapshot.
    pub(super) fn take_lessons(&mut self) {
        let Some(Lessons { schedule, ways, states, .. }) = self.lessons.take() else { return };
        self.corpus.states.follow_demotions(&states);
        self.corpus.refresh_states(self.age());
        self.corpus.states.learn(&states);
        self.places.learn(&schedule, &self.corpus);
        self.mutator.ways.learn(&ways);
    }
}
