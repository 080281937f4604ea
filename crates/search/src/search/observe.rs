//! Acts on the result of a run: counts it, and keeps, trims or plays again what it found.

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Outcome, Run, RunOptions};

use super::{Purpose, State};
use crate::batch::Batch;
use crate::corpus::{Corpus, Merit};
use crate::feedback::{changes, hits};
use crate::find::Find;
use crate::mutate::Mutator;
use crate::played::{Played, as_edits};
use crate::schedule::Ration;
use crate::seeds::{self, Origin};
use crate::states::{self, Novelty};
use crate::tuning::KNOWN_FAILURE_CHARGE;
use crate::{Event, Progress, Technique};

impl State {
    /// Counts a run, and charges its batch `price`. Returns its failure, if the caller should see it.
    pub(super) fn account(
        &mut self,
        purpose: &Purpose,
        prefix: &[Step],
        run: &Run,
        price: u64,
    ) -> Option<Event> {
        self.stats.messages += run.messages;
        self.stats.cost = self.stats.cost.saturating_add(run.cost);
        self.stats.cut += u64::from(run.outcome == Outcome::Cut);
        self.last_cost = run.cost;
        self.charge(price, matches!(run.outcome, Outcome::Failed(_) | Outcome::Cut));
        self.dead_ends.observe(run);
        self.mutator.waits.observe(self.draft.steps(), run);
        match (run.outcome, purpose) {
            (Outcome::Failed(failure), _) => {
                self.stats.failed += 1;
                // A seed's earlier steps can make it another bug, such as another early free.
                if !self.ration.reports(run, failure) && !matches!(purpose, Purpose::Seed(_)) {
                    self.penalize();
                    return None;
                }
                self.dead_ends.consider(self.draft.steps(), run, &self.corpus.seen);
                Some(Event::Failed { conversation: self.conversation(prefix, run), failure })
            }
            (Outcome::Cut, Purpose::Rerun) => {
                self.dead_ends.consider(self.draft.steps(), run, &self.corpus.seen);
                self.dead_ends.accept();
                let is_reported = self.ration.reports_costly(run, &self.corpus.seen);
                is_reported.then(|| Event::Costly { conversation: self.conversation(prefix, run) })
            }
            _ => None,
        }
    }

    /// The steps from a fresh start to the end of `run`.
    fn conversation(&self, prefix: &[Step], run: &Run) -> Conversation {
        let played = self
            .draft
            .steps()
            .iter()
            .zip(&run.steps)
            .filter(|(step, record)| !(record.skipped && step.is_live()));
        let played = played.map(|(step, record)| as_edits(step, record));
        Conversation { steps: prefix.iter().cloned().chain(played).collect() }
    }

    /// Charges a batch that is over to its spot.
    pub(super) fn close(&mut self, batch: &Batch) {
        let mut energy = 1.0;
        if let Some(entry) = batch.place.entry.filter(|_| self.config.uses(Technique::StateEnergy))
        {
            let offspring = &mut self.corpus.entries[entry].offspring;
            offspring.mutants += batch.offspring.mutants;
            offspring.on_path += batch.offspring.on_path;
            let end = batch.path.last().copied().unwrap_or_else(|| self.corpus.states.start());
            energy = states::energy(self.corpus.states.rarity(end), *offspring);
        }
        self.places.raised = batch.raised.map(|entry| (entry, batch.place.step));
        self.places.charge(&self.corpus, batch.place, batch.result, energy);
    }

    fn charge(&mut self, cost: u64, is_lost: bool) {
        if let Some(batch) = &mut self.batch {
            batch.charge(cost, is_lost);
        }
    }

    /// Steers away from the last run, which failed in a known way.
    pub(super) fn penalize(&mut self) {
        let penalty = self.last_cost.saturating_mul(KNOWN_FAILURE_CHARGE - 1);
        self.charge(penalty, true);
        self.mutator.ways.charge(penalty);
        self.mutator.tokens.blame();
    }

    pub(super) fn observe(&mut self, purpose: Purpose, run: &Run) {
        let novelty = if run.tainted { None } else { self.corpus.states.observe(run) };
        let novelty = novelty.filter(|_| self.config.uses(Technique::StateEntries));
        // A full corpus has no room for mere sequences.
        let novelty = novelty.filter(|&(it, _)| it == Novelty::First || !self.corpus.is_full);
        let has_new_count = self.corpus.seen.any_new(&run.hits);
        let has_new_edge = has_new_count && self.corpus.seen.any_new_edge(&run.hits);
        let (entries, progress) = (self.corpus.entries.len(), self.progress(run, has_new_edge));
        let is_mutant = matches!(purpose, Purpose::Mutant);
        if has_new_edge && self.config.uses(Technique::Words) {
            self.learn_words(run);
        }
        match purpose {
            Purpose::Seed(origin) => {
                let was_record = origin == Origin::Earlier && progress.is_some();
                self.observe_seed(origin, run, has_new_edge || novelty.is_some() || was_record);
            }
            Purpose::Trial(mut find) => {
                find.observe(self.draft.steps(), run, matches!(novelty, Some((Novelty::First, _))));
                self.refine(find);
            }
            Purpose::Mutant => {
                let Some(batch) = &mut self.batch else { return };
                if self.dead_ends.grants_test(run, &self.corpus.seen, self.stats.cost) {
                    let options = RunOptions { stops_at_dead_ends: false, ..batch.options };
                    self.sequel = Some((Purpose::Mutant, options));
                    return;
                }
                if !has_new_edge && batch.repair(&mut self.draft, run, &self.mutator) {
                    self.sequel = Some((Purpose::Mutant, batch.options));
                    return;
                }
                batch.observe(self.draft.steps(), run, &self.corpus, &mut self.mutator);
                self.observe_mutant(&purpose, run, novelty, [has_new_count, has_new_edge]);
            }
            Purpose::Rerun => {
                self.ration.charge_rerun(run.cost);
                self.observe_mutant(&purpose, run, novelty, [has_new_count, has_new_edge]);
            }
            Purpose::Salvage => {
                self.observe_mutant(&purpose, run, novelty, [has_new_count, has_new_edge])
            }
        }
        let Some(progress) = progress.filter(|_| self.sequel.is_none()) else { return };
        if let Some(Batch { place, raised, .. }) = &mut self.batch {
            if is_mutant && self.corpus.entries.len() == entries {
                let played = Played::all(self.draft.steps(), run);
                if !played.is_empty() {
                    self.corpus.add(place.entry, place.step, played, Merit::Progress);
                }
            }
            *raised = (self.corpus.entries.len() > entries).then_some(entries);
        }
        if self.corpus.entries.len() > entries {
            self.record.raise(progress);
        }
    }

    fn learn_words(&mut self, run: &Run) {
        let Mutator { words, random, .. } = &mut self.mutator;
        for (step, record) in self.draft.steps().iter().zip(&run.steps) {
            let reply = run.replies.get(record.reply.clone()).unwrap_or_default();
            words.learn(step.message().unwrap_or_default(), reply, random);
        }
    }

    /// The measure of a run that has got further than any entry.
    fn progress(&self, run: &Run, has_new_edge: bool) -> Option<u64> {
        let counts = self.config.uses(Technique::Stages) && self.config.stages.pinned.is_none();
        let has_ended_well =
            matches!(run.outcome, Outcome::Completed | Outcome::Exited(_)) && !run.tainted;
        // A server that answers anything can be sent ever more messages, which is no progress.
        let is_idle_talk = self.config.stages.progress == Progress::Flights
            && self.batch.is_some()
            && !self.draft.steps().iter().any(Step::is_live)
            && !has_new_edge;
        let flights = self.batch.as_ref().map_or(0, |batch| batch.flights);
        self.record
            .beaten_by(run, flights, self.corpus.states.depth())
            .filter(|_| counts && has_ended_well && !is_idle_talk)
    }

    fn observe_seed(&mut self, origin: Origin, run: &Run, has_news: bool) {
        if matches!(run.outcome, Outcome::Failed(_) | Outcome::Cut) {
            if self.drop_last_step(run) {
                self.sequel = Some((Purpose::Seed(origin), RunOptions::default()));
            }
            return;
        }
        if let Origin::Alone { spot, edges } = origin {
            let played = Played::all(self.draft.steps(), run);
            let has_edges = |step: &Played| {
                edges.iter().all(|&edge| step.hits.iter().any(|hit| hit.edge == edge))
            };
            if let Some(step) = played.iter().position(has_edges).filter(|_| !run.tainted) {
                self.corpus.add(None, 0, played, Merit::Coverage);
                self.corpus.supersede(spot, step);
            }
            return;
        }
        let wanted = matches!(origin, Origin::Given | Origin::Split)
            || has_news
            || !self.corpus.is_full && self.corpus.seen.any_new(&run.hits);
        let played = Played::all(self.draft.steps(), run);
        if wanted && !run.tainted && !played.is_empty() {
            let is_seed = matches!(origin, Origin::Given | Origin::Imported | Origin::Earlier);
            let spots = self.corpus.spots.len();
            self.corpus.add(None, 0, played, if is_seed { Merit::Seed } else { Merit::Coverage });
            if origin == Origin::Imported {
                // The search that found it is the first to look around there.
                self.corpus.spots[spots..].iter_mut().for_each(|spot| spot.pioneer = false);
            }
        }
        if origin == Origin::Given {
            self.stats.seed_edges = self.corpus.seen.edges();
        }
    }

    fn observe_mutant(
        &mut self,
        purpose: &Purpose,
        run: &Run,
        novelty: Option<(Novelty, usize)>,
        [has_new_count, has_new_edge]: [bool; 2],
    ) {
        let Some(batch) = self.batch.as_mut().filter(|_| !run.tainted) else { return };
        let seen = &self.corpus.seen;
        // Keeping its new count would keep a message that repeats itself, and leaves the state again.
        let is_for_state = !has_new_edge
            && matches!(novelty, Some((Novelty::First, step)) if changes(run, &run.steps[step]).len() > 1);
        match (run.outcome, purpose) {
            (Outcome::Cut, Purpose::Mutant)
                if run.dead_end.is_none()
                    && self.ration.grants_rerun(run, seen, self.stats.cost) =>
            {
                self.sequel = Some((Purpose::Rerun, Ration::rerun_options(self.stats.cost)));
            }
            (Outcome::Cut | Outcome::Failed(_), _) => {
                let options = RunOptions { comparisons: false, ..batch.options };
                let is_new =
                    run.steps.iter().rev().skip(1).any(|step| seen.any_new(hits(run, step)));
                if is_new && self.drop_last_step(run) {
                    self.sequel = Some((Purpose::Salvage, options));
                }
            }
            // A costly run is worth neither trials nor a place for a mere count.
            (_, Purpose::Rerun) if has_new_edge => {
                let played = Played::all(self.draft.steps(), run);
                let edges = seen.edges();
                self.corpus.add(batch.place.entry, batch.place.step, played, Merit::Coverage);
                batch.reward(self.corpus.seen.edges() - edges, &mut self.mutator);
            }
            _ if !has_new_edge
                && !matches!(novelty, Some((Novelty::First, _)))
                && (self.corpus.is_full
                    || !batch.keeps_counts(self.draft.steps(), self.mutator.ways.current)) => {}
            (_, Purpose::Mutant | Purpose::Salvage) if has_new_count && !is_for_state => {
                let goes_on =
                    run.outcome == Outcome::Completed && matches!(purpose, Purpose::Mutant);
                let rest = if goes_on { batch.rest() } else { &[] };
                let trim = self.config.uses(Technique::Trimming) && !batch.is_over();
                let find = Find::new(self.draft.steps(), run, rest, seen, trim);
                self.refine(Box::new(find));
            }
            (_, Purpose::Mutant | Purpose::Salvage) => {
                let Some((novelty, last)) = novelty else { return };
                let played = Played::all(&self.draft.steps()[..=last], run);
                // New sequences are many, and not worth the runs that trimming takes.
                let trim = novelty == Novelty::First && self.config.uses(Technique::Trimming);
                self.refine(Box::new(Find::of_state(played, trim)));
            }
            _ => {}
        }
    }

    /// Cuts the draft before the step that ended `run`. Returns whether any step is left.
    fn drop_last_step(&mut self, run: &Run) -> bool {
        self.draft.truncate(run.steps.len().min(self.draft.len()).saturating_sub(1));
        self.draft.len() > 0
    }

    /// Drafts the next trial of `find`, or keeps it if there is none.
    fn refine(&mut self, mut find: Box<Find>) {
        let Some(batch) = &mut self.batch else { return };
        if find.prepare(&mut self.draft, batch.room(), &mut self.mutator.fields) {
            self.sequel =
                Some((Purpose::Trial(find), RunOptions { comparisons: false, ..batch.options }));
        } else if !find.played.is_empty() {
            let (merit, edges) = (find.merit(), self.corpus.seen.edges());
            let Mutator { fills, solver, .. } = &mut self.mutator;
            fills.offer(find.played[0].message().unwrap_or_default(), &solver.size_limits);
            let (spots, news) = (self.corpus.spots.len(), find.last_new_edges(&self.corpus.seen));
            self.corpus.add(batch.place.entry, batch.place.step, find.played, merit);
            if let Some((step, edges)) = news.filter(|_| self.corpus.fixed.is_empty()) {
                // What a client finds by itself would else pass the others on to all its offspring.
                let (step, Corpus { spots: all, entries, .. }) =
                    (batch.place.step + step, &self.corpus);
                let spot = (spots..all.len())
                    .rfind(|&at| all[at].step == step && all[at].novelty.is_none());
                let alone = seeds::session_alone(
                    &entries[entries.len() - 1],
                    step,
                    &mut self.mutator.fields,
                );
                if let Some((spot, alone)) = spot.zip(alone) {
                    self.seeds.push(Origin::Alone { spot, edges }, alone);
                }
            }
            batch.reward(self.corpus.seen.edges() - edges, &mut self.mutator);
        }
    }
}
