//! Queues the first conversations with the sockets, backends and files that runs bring to light.

use statewalk_conversation::Step;
use statewalk_model::{Run, Traffic, Variant};

use super::Search;
use crate::config::Technique;
use crate::network::Sockets;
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

    /// Queues the first conversations with the sockets and backends that `variant` adds. With it, the
    /// target has `surroundings` at its start, and has made the dials of `traffic`.
    pub fn add_variant(
        &mut self,
        variant: &Variant,
        surroundings: &Surroundings,
        traffic: &Traffic,
    ) {
        let start = [variant.step()];
        if self.derives(Technique::Sockets) {
            // Two settings may open one port for different protocols, so no port counts as known.
            let made = Sockets::default().derive(&self.corpus, (&start, &[]), surroundings);
            self.queue_derived(made);
        }
        if self.derives(Technique::Backends) {
            let made = self.backends.retries(traffic);
            self.queue_derived(made.iter().map(|steps| [&start, &steps[..]].concat()).collect());
        }
    }

    /// Queues a conversation that has reached new edges in a trial of a variant.
    pub fn add_find(&mut self, steps: Vec<Step>) {
        self.queue_derived(vec![steps]);
    }

    pub(super) fn derive_from_run(&mut self, run: &Run) {
        let start = if self.prefix.is_empty() { self.draft.steps() } else { &self.prefix };
        let fixed = self.corpus.fixed_count(start);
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
            let steps = self.corpus.steps(entry).split_at(choice.step);
            let made = self.sockets.derive(&self.corpus, steps, surroundings);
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
