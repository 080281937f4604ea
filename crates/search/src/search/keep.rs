//! Adds an entry: to the corpus, to each kind of feedback, to the queue and to what mutation knows.

use super::Search;
use crate::config::Technique;
use crate::corpus::{Entry, ExecutedStep};
use crate::draft::size_of_messages;
use crate::feedback::Feedback;
use crate::feedback::states::{KeyRanges, Novelty};
use crate::schedule::Point;

/// Why a conversation is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Seed,
    Coverage,
    State,
    /// It raised the measure of progress, or came nearer to a boundary.
    Progress,
}

impl<S> Search<S> {
    /// Keeps the steps that led to the snapshot, and then `steps`.
    pub(super) fn keep(&mut self, steps: Vec<ExecutedStep>, reason: Reason) {
        let Self { corpus, feedback, mutator, config, .. } = self;
        // The best progress is raised by `observe`, which knows the run.
        let Feedback { edges, states, progress: _ } = feedback;
        let (queue, entry) = (&mut self.scheduler.queue, corpus.entries.len());
        let (start, mutated_at) = (self.parent.map(|at| &corpus.entries[at]), self.prefix.len());
        let mut new = start.map_or_else(Entry::default, |start| start.prefix(mutated_at));
        let parent = start.filter(|_| self.batch.is_some());
        (new.is_seed, new.mutated_at) = (reason == Reason::Seed, mutated_at);
        let covers = steps.iter().any(|step| edges.any_new(&step.hits));
        let first_edge = steps.iter().position(|step| edges.any_new_edge(&step.hits));
        let cause = steps.iter().position(|it| it.step.message().is_some() || it.step.is_live());
        let is_delayed = |(effect, cause): &(usize, usize)| parent.is_some() && cause < effect;
        if let Some((effect, cause)) = first_edge.zip(cause).filter(is_delayed) {
            // The cause lies in the mutated step, as when a server buffers or stores what it gets.
            let mut point = Point::new(entry, mutated_at + cause, true);
            point.delay = effect - cause;
            queue.points.push(point);
        }
        let old = parent.and_then(|parent| parent.literal_steps().get(mutated_at)?.message());
        let mutated = old.zip(steps.first().and_then(ExecutedStep::message));
        if let Some((old, new)) = mutated.filter(|_| first_edge.is_some()) {
            mutator.replacements.learn(old, new);
        }
        let key = mutated.filter(|_| config.uses(Technique::KeyBytes));
        let mut key = key.map(|(old, new)| KeyRanges::between(old, new)).unwrap_or_default();
        let (mut greatest, last) = (None, mutated_at + steps.len().saturating_sub(1));
        states.begin_entry();
        for step in steps {
            let (index, first_point) = (new.metrics.len(), queue.points.len());
            if matches!(reason, Reason::Seed | Reason::Coverage) {
                queue.offer(corpus, &new, &step, edges);
            }
            self.scheduler.focus.offer(entry, index, &step.hits);
            let (novelty, improved) = states.keep(&step.changes, &step.hits);
            let key = std::mem::take(&mut key);
            if novelty.is_some() {
                let is_discovery = novelty == Some(Novelty::First);
                let wanted = config.uses(Technique::StateEntries)
                    && (is_discovery || !covers && index == last);
                let mut point =
                    Point::new(entry, new.feeds().next().unwrap_or(index), is_discovery);
                point.novelty = novelty;
                if wanted && queue.points.len() == first_point {
                    queue.points.push(point.clone());
                }
                let own = queue.points.get_mut(first_point);
                if let Some(own) = own.filter(|it| it.step == mutated_at) {
                    own.key = key;
                }
                if wanted && is_discovery {
                    queue.best_scores.extend(improved.into_iter().map(|it| (it, first_point)));
                    point.extends = true;
                    queue.points.push(point);
                }
            }
            greatest = greatest.max(novelty);
            new.push(step);
        }
        if let Some(novelty) = greatest.filter(|_| !covers && reason != Reason::Progress) {
            states.quota.charge(novelty, size_of_messages(new.literal_steps()));
        }
        new.is_discovery = first_edge.is_some() || greatest == Some(Novelty::First);
        corpus.add(&new);
    }

    pub(super) fn check_memory(&mut self) {
        if !self.is_full && self.bytes() >= self.memory {
            self.is_full = true;
            self.feedback.states.stop_growing();
        }
    }

    /// Between batches: widens the budget for state, and rebuilds the tree after a demotion.
    pub(super) fn refresh_states(&mut self) {
        let entries = self.corpus.entries.iter().map(|entry| &entry.changes[..]);
        self.feedback.states.refresh(self.age(), entries);
    }
}
