//! Queues the first conversations with the sockets, backends and files that runs bring to light.

use statewalk_conversation::Step;
use statewalk_model::{Run, Traffic};

use super::Search;
use crate::config::Technique;
use crate::player::Surroundings;
use crate::schedule::Choice;
use crate::seeds::Origin;

impl<S> Search<S> {
    /// Tells it what the target dialled in vain during start-up.
    #[must_use]
    pub fn with_refused_at_start(mut self, traffic: &Traffic) -> Self {
        if self.derives(Technique::Backends) {
            let made = self.backends.retries(traffic);
            self.queue_derived(made);
        }
        self
    }

    pub(super) fn derive_from_run(&mut self, run: &Run) {
        let fixed = self.corpus.fixed.len();
        if self.derives(Technique::Files) && !run.tainted {
            let made = self.files.derive(&self.prefix, fixed, self.draft.steps(), run);
            self.queue_derived(made);
        }
        if self.derives(Technique::Backends) && !run.tainted {
            let made = self.backends.derive(&self.prefix, fixed, self.draft.steps(), run);
            self.queue_derived(made);
        }
    }

    pub(super) fn derive_from_snapshot(&mut self, choice: Choice, surroundings: &Surroundings) {
        if let Some(entry) =
            choice.entry.filter(|_| choice.is_unvisited && self.derives(Technique::Sockets))
        {
            let made = self.sockets.derive(&self.corpus, (entry, choice.step), surroundings);
            self.queue_derived(made);
        }
    }

    /// New steps would move the one that `--stage` names.
    fn derives(&self, technique: Technique) -> bool {
        self.config.uses(technique) && self.config.stages.pinned.is_none()
    }

    fn queue_derived(&mut self, made: Vec<Vec<Step>>) {
        made.into_iter().for_each(|steps| self.seeds.push(Origin::Derived, steps));
    }
}
