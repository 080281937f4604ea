//! Acts on the result of a run: counts it, and keeps, trims or plays again what it found.

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Failure, Outcome, Run, RunOptions};

use super::keep::Reason;
use super::{Purpose, Search};
use crate::config::{Progress, Technique};
use crate::corpus::{ExecutedStep, as_edits};
use crate::event::Event;
use crate::feedback::states::Novelty;
use crate::feedback::{NewFeatures, changes, hits, is_lost};
use crate::jobs::{Batch, Trim};
use crate::mutate::Mutator;
use crate::schedule::{Plan, Throttle};
use crate::seeds::{self, Origin};
use crate::tuning::KNOWN_FAILURE_CHARGE;

impl<S> Search<S> {
    /// Counts a run, and charges its batch `price`. Returns its failure, if the caller should see it.
    pub(super) fn account(&mut self, purpose: &Purpose, run: &Run, price: u64) -> Option<Event> {
        self.stats.messages += run.messages;
        self.stats.cost = self.stats.cost.saturating_add(run.cost);
        self.last_cost = run.cost;
        self.charge(price, is_lost(run));
        self.dead_ends.observe(run);
        self.mutator.waits.observe(self.draft.steps(), run);
        match (run.outcome, purpose) {
            (Outcome::Failed(failure), _) => {
                self.stats.failed += 1;
                // A seed's earlier steps can make it another bug, such as another early free.
                if !self.throttle.reports(run, failure) && !matches!(purpose, Purpose::Seed(_)) {
                    self.penalize();
                    return None;
                }
                // Stopping spares a violation nothing, and its last edges may be those with which
                // a runtime prints any trace.
                let edges = &self.feedback.edges;
                match failure {
                    Failure::Violation { .. } => self.dead_ends.forget(),
                    _ => self.dead_ends.consider(self.draft.steps(), run, edges),
                }
                Some(Event::Failed { conversation: self.conversation(run), failure })
            }
            (Outcome::Cut, Purpose::Rerun) => {
                self.dead_ends.consider(self.draft.steps(), run, &self.feedback.edges);
                self.dead_ends.accept();
                let is_reported = self.throttle.reports_costly(run, &self.feedback.edges);
                is_reported.then(|| Event::Costly { conversation: self.conversation(run) })
            }
            _ => None,
        }
    }

    /// The steps from a fresh start to the end of `run`.
    fn conversation(&self, run: &Run) -> Conversation {
        let steps = self.draft.steps().iter().zip(&run.steps);
        let is_idle = |step: &Step| step.is_live() || matches!(step, Step::Variant(_));
        let played = steps.filter(|(step, record)| !(record.skipped && is_idle(step)));
        let played = played.map(|(step, record)| as_edits(step, record));
        Conversation { steps: self.prefix.iter().cloned().chain(played).collect() }
    }

    /// Charges a batch that is over to its point.
    pub(super) fn close(&mut self, batch: &Batch) {
        let entry = batch.choice.entry.filter(|_| self.config.uses(Technique::StateEnergy));
        let energy = entry.map_or(1.0, |entry| {
            let offspring = &mut self.corpus.entries[entry].offspring;
            offspring.mutants += batch.offspring.mutants;
            offspring.on_path += batch.offspring.on_path;
            self.feedback.states.energy(&batch.path, *offspring)
        });
        self.scheduler.raised = batch.raised.map(|entry| (entry, batch.choice.step));
        self.scheduler.charge(batch.choice, batch.result, energy, self.feedback.edges.count());
    }

    fn charge(&mut self, cost: u64, is_lost: bool) {
        if let Some(batch) = &mut self.batch {
            self.jobs.charge(batch, cost, is_lost);
        }
    }

    /// Steers away from the last run, which failed in a known way.
    pub(super) fn penalize(&mut self) {
        let penalty = self.last_cost.saturating_mul(KNOWN_FAILURE_CHARGE - 1);
        self.charge(penalty, true);
        self.mutator.mix.charge(penalty);
        self.mutator.tokens.blame();
    }

    pub(super) fn observe(&mut self, purpose: Purpose, run: &Run) {
        let (new, entries) = (self.new_features(run), self.corpus.entries.len());
        let is_mutant = matches!(purpose, Purpose::Mutant);
        if new.has_edge && self.config.uses(Technique::Words) {
            self.learn_words(run);
        }
        let may_lead_on = match purpose {
            // A datagram takes the same edges whether or not anybody hears it.
            Purpose::Seed(Origin::Given | Origin::Split | Origin::Derived) => true,
            Purpose::Seed(_) => new.has_count,
            _ => new.has_edge && is_mutant,
        };
        if may_lead_on {
            self.derive_from_run(run);
        }
        match purpose {
            Purpose::Seed(origin) => self.observe_seed(origin, run, new),
            Purpose::Trim(mut trim) => {
                trim.observe(self.draft.steps(), run, new.has_first_state());
                self.trim(trim);
            }
            Purpose::Mutant => {
                let passes = self.dead_ends.grants_test(run, &self.feedback.edges, self.stats.cost);
                let Some((jobs, mut cx)) = self.context() else { return };
                if passes || !new.has_edge && jobs.repair(&mut cx, run) {
                    let options = RunOptions { stops_at_dead_ends: !passes, ..cx.batch.options };
                    self.follow_up = Some((Purpose::Mutant, options));
                    return;
                }
                jobs.observe(&mut cx, run);
                if !new.has_count && new.state.is_none() && new.progress.is_none() {
                    self.keep_if_nearer(run);
                }
                self.observe_mutant(&purpose, run, new);
            }
            Purpose::Rerun => {
                self.throttle.charge_rerun(run.cost);
                self.observe_mutant(&purpose, run, new);
            }
            Purpose::Salvage => self.observe_mutant(&purpose, run, new),
        }
        let Some(progress) = new.progress.filter(|_| self.follow_up.is_none()) else { return };
        if is_mutant && self.corpus.entries.len() == entries {
            let played = ExecutedStep::all(self.draft.steps(), run);
            if !played.is_empty() {
                self.keep(played, Reason::Progress);
            }
        }
        let raised = (self.corpus.entries.len() > entries).then_some(entries);
        self.batch.iter_mut().for_each(|batch| batch.raised = raised);
        if raised.is_some() {
            self.feedback.progress.best = progress;
        }
    }

    /// Keeps a mutant that has come nearer to a boundary, and has the focus go on from it.
    fn keep_if_nearer(&mut self, run: &Run) {
        let Some(batch) = self.batch.as_mut().filter(|_| !is_lost(run) && !run.tainted) else {
            return;
        };
        let Some((boundary, distance, last)) = self.boundaries.approach(run) else { return };
        let played = ExecutedStep::all(&self.draft.steps()[..=last], run);
        if let Some(last) = played.len().checked_sub(1) {
            batch.is_surpassed = batch.choice.to_boundary.is_some();
            self.scheduler.focus.follow(
                (boundary, distance),
                self.corpus.entries.len(),
                batch.choice.step + last,
            );
            self.keep(played, Reason::Progress);
        }
    }

    /// What is new in `run`, less what the options or a full corpus have no use for.
    fn new_features(&mut self, run: &Run) -> NewFeatures {
        let new = self.feedback.observe(run, self.batch.as_ref().map_or(0, |batch| batch.flights));
        let has_room = new.has_first_state() || !self.is_full;
        NewFeatures {
            state: new.state.filter(|_| has_room && self.config.uses(Technique::StateEntries)),
            progress: new.progress.filter(|_| self.counts_progress(run, new.has_edge)),
            ..new
        }
    }

    fn learn_words(&mut self, run: &Run) {
        let Mutator { words, random, .. } = &mut self.mutator;
        for (step, record) in self.draft.steps().iter().zip(&run.steps) {
            let reply = run.replies.get(record.reply.clone()).unwrap_or_default();
            words.learn(step.message().unwrap_or_default(), reply, random);
        }
    }

    /// Whether `run` may raise the measure of progress.
    fn counts_progress(&self, run: &Run, has_new_edge: bool) -> bool {
        let counts = self.config.uses(Technique::Stages) && self.config.stages.pinned.is_none();
        // A server that answers anything can be sent ever more messages, which is no progress.
        let is_mere_repetition = self.config.stages.progress == Progress::Flights
            && self.batch.is_some()
            && !self.draft.steps().iter().any(Step::is_live)
            && !has_new_edge;
        counts && !is_lost(run) && !run.tainted && !is_mere_repetition
    }

    fn observe_seed(&mut self, origin: Origin, run: &Run, new: NewFeatures) {
        if is_lost(run) {
            if self.drop_last_step(run) {
                self.follow_up = Some((Purpose::Seed(origin), RunOptions::default()));
            }
            return;
        }
        if let Origin::Isolated { point, edges } = origin {
            let played = ExecutedStep::all(self.draft.steps(), run);
            let has_edges = |step: &ExecutedStep| {
                edges.iter().all(|&edge| step.hits.iter().any(|hit| hit.edge == edge))
            };
            if let Some(step) = played.iter().position(has_edges).filter(|_| !run.tainted) {
                self.keep(played, Reason::Coverage);
                let (entry, step) = (self.corpus.entries.len() - 1, self.prefix.len() + step);
                self.scheduler.queue.supersede(point, entry, step);
            }
            return;
        }
        let NewFeatures { has_edge, has_count, state, progress } = new;
        let wanted = matches!(origin, Origin::Given | Origin::Split | Origin::Fixed)
            || has_edge
            || has_count && !self.is_full
            || state.is_some()
            || progress.is_some() && origin == Origin::Earlier;
        let played = ExecutedStep::all(self.draft.steps(), run);
        if wanted && !run.tainted && !played.is_empty() {
            let is_seed = matches!(origin, Origin::Given | Origin::Imported | Origin::Earlier);
            let points = self.scheduler.queue.points.len();
            if origin == Origin::Fixed {
                self.scheduler.focus.revisit(self.corpus.entries.len(), played.len());
            }
            self.keep(played, if is_seed { Reason::Seed } else { Reason::Coverage });
            if origin == Origin::Imported {
                // The search that found it gives it its first batches.
                let added = &mut self.scheduler.queue.points[points..];
                added.iter_mut().for_each(|point| point.is_discovery = false);
            }
        }
        if origin == Origin::Given {
            self.stats.seed_edges = self.feedback.edges.count();
        }
    }

    fn observe_mutant(&mut self, purpose: &Purpose, run: &Run, new: NewFeatures) {
        let Some(batch) = self.batch.as_ref().filter(|_| !run.tainted) else { return };
        let (seen, cost) = (&self.feedback.edges, self.stats.cost);
        let is_mutant = matches!(purpose, Purpose::Mutant);
        let is_out_of_fuel = run.outcome == Outcome::Cut && run.dead_end.is_none();
        if is_mutant && is_out_of_fuel && self.throttle.grants_rerun(run, seen, cost) {
            self.follow_up = Some((Purpose::Rerun, Throttle::rerun_options(cost)));
        } else if is_lost(run) {
            let options = RunOptions { comparisons: false, ..batch.options };
            let is_new = run.steps.iter().rev().skip(1).any(|step| seen.any_new(hits(run, step)));
            // A long walk often ends in a costly step, and is as good as any up to there.
            let is_walk = batch.choice.plan == Plan::Reorder && self.is_worth_keeping(batch, new);
            let state = new.state.filter(|&(_, last)| is_walk && last + 1 < run.steps.len());
            if is_new && self.drop_last_step(run) {
                self.follow_up = Some((Purpose::Salvage, options));
            } else if let Some((_, last)) = state {
                let played = ExecutedStep::all(&self.draft.steps()[..=last], run);
                if !played.is_empty() {
                    self.keep_mutant(played, Reason::State);
                }
            }
        } else if matches!(purpose, Purpose::Rerun) {
            // A costly run is not worth trimming, nor keeping for a mere count.
            if new.has_edge {
                self.keep_mutant(ExecutedStep::all(self.draft.steps(), run), Reason::Coverage);
            }
        } else if self.is_worth_keeping(batch, new) {
            let trims = self.config.uses(Technique::Trimming);
            // If a step passes through a new state, trimming for its new count would keep it from
            // ending in that state.
            let goes_through = |step: usize| changes(run, &run.steps[step]).len() > 1;
            let is_for_state = !new.has_edge
                && matches!(new.state, Some((Novelty::First, at)) if goes_through(at));
            let trim = if new.has_count && !is_for_state {
                let goes_on = run.outcome == Outcome::Completed && is_mutant;
                let rest = if goes_on { batch.rest() } else { &[] };
                Trim::new(self.draft.steps(), run, rest, seen, trims && !batch.is_over())
            } else {
                let Some((_, last)) = new.state else { return };
                let played = ExecutedStep::all(&self.draft.steps()[..=last], run);
                // New sequences are many, and not worth the runs that trimming takes.
                Trim::of_state(played, trims && new.has_first_state())
            };
            self.trim(Box::new(trim));
        }
    }

    /// Whether a mutant is to be trimmed and kept. One with only progress is kept as it is.
    fn is_worth_keeping(&self, batch: &Batch, new: NewFeatures) -> bool {
        let NewFeatures { has_edge, has_count, state, progress: _ } = new;
        let keeps_counts = || batch.keeps_counts(self.draft.steps(), self.mutator.mix.current);
        has_edge
            || new.has_first_state()
            || (has_count || state.is_some()) && !self.is_full && keeps_counts()
    }

    /// Cuts the draft before the step that ended `run`. Returns whether any step is left.
    fn drop_last_step(&mut self, run: &Run) -> bool {
        self.draft.truncate(run.steps.len().min(self.draft.len()).saturating_sub(1));
        self.draft.len() > 0
    }

    /// Drafts the next trial of `trim`, or keeps its mutant if there is none.
    fn trim(&mut self, mut trim: Box<Trim>) {
        let Some(batch) = &self.batch else { return };
        if trim.next(&mut self.draft, batch.room(), &mut self.mutator.fields) {
            let options = RunOptions { comparisons: false, ..batch.options };
            self.follow_up = Some((Purpose::Trim(trim), options));
        } else if let Some(first) = trim.played.first() {
            self.jobs
                .fill
                .offer(first.message().unwrap_or_default(), &self.mutator.solver.size_limits);
            let (start, points) = (batch.choice.step, self.scheduler.queue.points.len());
            let new_edges = trim.last_new_edges(&self.feedback.edges);
            let reason = if trim.is_for_state() { Reason::State } else { Reason::Coverage };
            self.keep_mutant(trim.played, reason);
            if let Some((step, edges)) = new_edges.filter(|_| self.corpus.fixed.is_empty()) {
                self.isolate(start + step, points, edges);
            }
        }
    }

    fn keep_mutant(&mut self, steps: Vec<ExecutedStep>, reason: Reason) {
        let before = self.feedback.edges.count();
        self.keep(steps, reason);
        let edges = self.feedback.edges.count() - before;
        if let Some((jobs, mut cx)) = self.context() {
            jobs.reward(&mut cx, edges);
        }
    }

    /// Queues the connection on which `step` of the newest entry reached `edges`, without the other
    /// connections. If they played no part, the entry's mutants would carry them for nothing.
    fn isolate(&mut self, step: usize, first_point: usize, edges: [u32; 2]) {
        let (all, entries) = (&self.scheduler.queue.points, &self.corpus.entries);
        let point =
            (first_point..all.len()).rfind(|&at| all[at].step == step && all[at].novelty.is_none());
        let alone =
            seeds::session_alone(&entries[entries.len() - 1], step, &mut self.mutator.fields);
        // A walk through states may well meet a command that needs none of them.
        let is_for_states = self.batch.as_ref().is_some_and(|batch| {
            batch.choice.plan != Plan::Mutate
                || self.scheduler.queue.novelty(batch.choice).is_some()
        });
        let bare = match self.corpus.steps(entries.len() - 1).get(step) {
            Some(Step::Send { bytes, .. }) if is_for_states && step > 0 => {
                Some(vec![Step::send(bytes.clone())])
            }
            _ => None,
        };
        for (point, steps) in [alone, bare].into_iter().filter_map(|steps| point.zip(steps)) {
            self.seeds.push(Origin::Isolated { point, edges }, steps);
        }
    }
}
