//! The loop: decides what each run is for, and acts on its result.

use std::collections::VecDeque;

use statewalk_conversation::{Conversation, Step};
use statewalk_runner::{Outcome, Run, RunOptions, Runner};

use crate::batch::Batch;
use crate::corpus::{Corpus, Merit};
use crate::draft::{Draft, size_of_messages};
use crate::feedback::hits;
use crate::find::Find;
use crate::mutate::{Mutator, Words};
use crate::played::{Played, as_edits};
use crate::schedule::{Place, Places, Ration, Record, stage_of};
use crate::seeds::{self, Origin};
use crate::states::{self, Novelty, StateSpace};
use crate::tuning::KNOWN_FAILURE_CHARGE;
use crate::{Attempt, Config, Entry, Event, Player, Progress, StageStats, Stats, Technique};

/// Why the draft is played.
enum Purpose {
    Seed(Origin),
    Mutant,
    /// A mutant that was cut, in full.
    Rerun,
    /// The steps of a mutant before the one that failed or was cut.
    Salvage,
    Trial(Box<Find>),
}

/// A search for conversations that reach new code or fail.
pub struct Search<P: Player = Runner> {
    snapshot: Option<P::Snapshot>,
    prefix: Vec<Step>,
    prefix_id: u64,
    state: State,
}

/// All that does not depend on the player's type.
struct State {
    config: Config,
    corpus: Corpus,
    mutator: Mutator,
    places: Places,
    record: Record,
    stages: Vec<StageStats>,
    ration: Ration,
    seeds: VecDeque<(Origin, Vec<Step>)>,
    batch: Option<Batch>,
    draft: Draft,
    /// Set when the last run has left the next one in `draft`, for the same snapshot.
    sequel: Option<(Purpose, RunOptions)>,
    stats: Stats,
    last_cost: u64,
    /// How many entries the caller has been told of.
    announced: usize,
}

impl<P: Player> Search<P> {
    /// A search that first plays `seeds`. There need be no seeds and no tokens.
    pub fn new(config: Config, seeds: Vec<Conversation>, dictionary: Vec<Vec<u8>>) -> Self {
        let mut mutator = Mutator::new(&config, dictionary);
        let messages = seeds.iter().flat_map(|seed| &seed.steps).filter_map(Step::message);
        messages.for_each(|message| mutator.fields.learn_from_seed(message));
        let state = State {
            mutator,
            corpus: Corpus::new(&config),
            places: Places::new(&config),
            record: Record::new(config.stages.progress),
            stages: Vec::new(),
            config,
            ration: Ration::default(),
            seeds: seeds::queue(seeds),
            batch: None,
            draft: Draft::default(),
            sequel: None,
            stats: Stats::default(),
            last_cost: 0,
            announced: 0,
        };
        Self { snapshot: None, prefix: Vec::new(), prefix_id: 0, state }
    }

    /// Starts every conversation with `steps`, which are never mutated. The target must survive
    /// them and skip none. Call this before the first run.
    #[must_use]
    pub fn with_fixed_start(mut self, steps: Vec<Step>) -> Self {
        if !steps.is_empty() {
            self.state.seeds.push_front((Origin::Given, steps.clone()));
        }
        self.state.corpus.fixed = steps;
        self
    }

    /// Gives it the words in the target's files, in their order there.
    #[must_use]
    pub fn with_words(mut self, words: Vec<Vec<u8>>) -> Self {
        if self.state.config.uses(Technique::Words) {
            self.state.mutator.words = Words::new(words);
            self.state.mutator.solver.uses_names = true;
        }
        self
    }

    /// Has it also make the target's system calls fail.
    #[must_use]
    pub fn with_failing_calls(mut self) -> Self {
        if self.state.config.uses(Technique::FailingCalls) {
            self.state.mutator.ways.add_failing_calls();
        }
        self
    }

    /// Queues a conversation from elsewhere. It is kept if it reaches something new.
    pub fn add_seed(&mut self, seed: Conversation) {
        if !seed.steps.is_empty() {
            self.state.seeds.push_back((Origin::Imported, seed.steps));
        }
    }

    /// Plays exactly one run. If it both fails and completes an entry, a later call reports the
    /// entry.
    pub fn step(&mut self, player: &mut P) -> Option<Event> {
        self.step_with(player, |_| {})
    }

    /// Like [`step`](Self::step), and calls `before` ahead of anything that the target is sent:
    /// before the run, and with no steps before a snapshot is taken.
    pub fn step_with(
        &mut self,
        player: &mut P,
        mut before: impl FnMut(Attempt<'_>),
    ) -> Option<Event> {
        let sequel = self.state.sequel.take();
        let (purpose, options) = sequel.unwrap_or_else(|| self.prepare(player, &mut before));
        let state = &mut self.state;
        // A player that cannot even start still uses up a budget of runs.
        state.stats.runs += 1;
        let snapshot = self.snapshot.as_ref()?;
        let (prefix, steps) = (&self.prefix[..], state.draft.steps());
        before(Attempt { prefix_id: self.prefix_id, prefix, steps });
        let run = player.run(snapshot, steps, options);
        // Trimming is the price of any find, and would tell against the ways that make many.
        if !matches!(purpose, Purpose::Trial(_)) {
            state.mutator.ways.charge(run.cost.saturating_add(size_of_messages(steps) as u64));
        }
        let failed = state.account(prefix, run);
        let edges = state.corpus.seen.edges();
        state.observe(purpose, run);
        if let Some(stage) = state.batch.as_ref().map(|batch| stage_of(batch.place.step)) {
            state.stages.resize(state.stages.len().max(stage + 1), StageStats::default());
            state.stages[stage].runs += 1;
            state.stages[stage].edges += (state.corpus.seen.edges() - edges) as u64;
        }
        failed.or_else(|| {
            let index = state.announced;
            (index < state.corpus.entries.len()).then(|| {
                state.announced += 1;
                Event::Added { index }
            })
        })
    }

    /// Says that the cause of the last [`Event::Failed`] is known, so that it is not chased: runs
    /// that fail alike are seldom reported, and where they come from gets fewer runs.
    pub fn mark_known(&mut self) {
        if self.state.ration.mark_known() {
            self.state.penalize();
        }
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        let State { corpus, seeds, stats, .. } = &self.state;
        Stats {
            edges: corpus.seen.edges(),
            pending_seeds: seeds
                .iter()
                .filter(|(origin, _)| !matches!(origin, Origin::Alone { .. }))
                .count(),
            corpus: corpus.entries.len(),
            favoured: corpus.favoured_entries,
            ..*stats
        }
    }

    /// The stage of the last run, counted from 0, unless that played a seed.
    pub fn stage(&self) -> Option<usize> {
        self.state.batch.as_ref().map(|batch| stage_of(batch.place.step))
    }

    /// The totals of each stage, up to the last that has had a run.
    pub fn stages(&self) -> impl Iterator<Item = StageStats> {
        let stages = self.state.stages.iter().enumerate();
        stages.map(|(stage, &stats)| StageStats { queue: self.state.places.queued(stage), ..stats })
    }

    /// Whether some entry takes `edge`.
    pub fn has_reached(&self, edge: u32) -> bool {
        self.state.corpus.seen.has(edge)
    }

    /// About the bytes that the corpus and the state trees take.
    pub fn bytes(&self) -> u64 {
        self.state.corpus.bytes() as u64
    }

    /// The entries, oldest first.
    pub fn corpus(&self) -> &[Entry] {
        &self.state.corpus.entries
    }

    /// The states that runs have reached.
    pub fn states(&self) -> &StateSpace {
        &self.state.corpus.states
    }

    /// Drafts the next seed or mutant, and moves to its snapshot.
    fn prepare(
        &mut self,
        player: &mut P,
        before: &mut impl FnMut(Attempt<'_>),
    ) -> (Purpose, RunOptions) {
        let state = &mut self.state;
        if let Some(over) = state.batch.take_if(|batch| batch.is_over()) {
            state.close(&over);
        }
        if state.batch.is_none()
            && let Some((origin, mut steps)) = state.seeds.pop_front()
        {
            seeds::prepend(&state.corpus.fixed, &mut steps);
            state.mutator.ways.current = None;
            state.draft.clear();
            state.draft.extend(&steps);
            self.move_to(Place::default(), player, before);
            return (Purpose::Seed(origin), RunOptions::default());
        }
        let next = state.batch.take().unwrap_or_else(|| self.start_batch(player, before));
        let State { batch, draft, corpus, mutator, .. } = &mut self.state;
        (Purpose::Mutant, batch.insert(next).prepare(draft, &self.prefix, corpus, mutator))
    }

    fn start_batch(&mut self, player: &mut P, before: &mut impl FnMut(Attempt<'_>)) -> Batch {
        let State { corpus, places, mutator, stats, .. } = &mut self.state;
        corpus.refresh();
        corpus.states.refresh(stats.runs, corpus.entries.iter().map(|entry| &entry.changes[..]));
        mutator.age = stats.runs;
        let mut place = places.choose(corpus, &mut mutator.random);
        let first =
            place.entry.map_or(0, |entry| corpus.fixed.len().min(corpus.steps(entry).len()));
        if place.step < first {
            place = Place { step: first, follow: true, delay: 0, ..place };
        }
        if !self.move_to(place, player, before) {
            // The target ends within the prefix. Any entry can be mutated from the start.
            place = Place { step: first, follow: false, ..place };
            self.move_to(place, player, before);
        }
        let State { corpus, mutator, config, .. } = &mut self.state;
        let surroundings = self.snapshot.as_ref().map(|snapshot| player.surroundings(snapshot));
        Batch::new(place, corpus, mutator, config, surroundings.unwrap_or_default())
    }

    /// Returns whether there is a snapshot at `place`.
    fn move_to(
        &mut self,
        place: Place,
        player: &mut P,
        before: &mut impl FnMut(Attempt<'_>),
    ) -> bool {
        let Corpus { entries, states, .. } = &mut self.state.corpus;
        states.move_to(place.entry.map_or(&[], |at| &entries[at].changes[..place.step]));
        let prefix = place.entry.map_or(&[][..], |at| &self.state.corpus.steps(at)[..place.step]);
        if self.snapshot.is_none() || self.prefix != prefix {
            prefix.clone_into(&mut self.prefix);
            self.prefix_id += 1;
            before(Attempt { prefix_id: self.prefix_id, prefix, steps: &[] });
            self.snapshot = player.snapshot(prefix);
        }
        self.snapshot.is_some()
    }
}

impl State {
    /// Counts a run. Returns its failure, if the caller should see it.
    fn account(&mut self, prefix: &[Step], run: &Run) -> Option<Event> {
        self.stats.messages += run.messages;
        self.stats.cost = self.stats.cost.saturating_add(run.cost);
        self.stats.cut += u64::from(run.outcome == Outcome::Cut);
        self.last_cost = run.cost;
        // Each byte is copied several times before the target sees it.
        self.charge(run.cost.saturating_add(size_of_messages(self.draft.steps()) as u64));
        let Outcome::Failed(failure) = run.outcome else { return None };
        self.stats.failed += 1;
        if !self.ration.reports(run, failure) {
            self.penalize();
            return None;
        }
        let played = self
            .draft
            .steps()
            .iter()
            .zip(&run.steps)
            .filter(|(step, record)| !(record.skipped && step.is_live()));
        let played = played.map(|(step, record)| as_edits(step, record));
        let conversation = Conversation { steps: prefix.iter().cloned().chain(played).collect() };
        Some(Event::Failed { conversation, failure })
    }

    /// Charges a batch that is over to its spot.
    fn close(&mut self, batch: &Batch) {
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

    fn charge(&mut self, cost: u64) {
        if let Some(batch) = &mut self.batch {
            batch.result.cost = batch.result.cost.saturating_add(cost);
        }
    }

    /// Steers away from the last run, which failed in a known way.
    fn penalize(&mut self) {
        let penalty = self.last_cost.saturating_mul(KNOWN_FAILURE_CHARGE - 1);
        self.charge(penalty);
        self.mutator.ways.charge(penalty);
        self.mutator.tokens.blame();
    }

    fn observe(&mut self, purpose: Purpose, run: &Run) {
        let novelty = if run.tainted { None } else { self.corpus.states.observe(run) };
        let novelty = novelty.filter(|_| self.config.uses(Technique::StateEntries));
        let (entries, progress) = (self.corpus.entries.len(), self.progress(run));
        let is_mutant = matches!(purpose, Purpose::Mutant);
        self.learn_words(run);
        match purpose {
            Purpose::Seed(origin) => self.observe_seed(origin, run, novelty.is_some()),
            Purpose::Trial(mut find) => {
                find.observe(self.draft.steps(), run, matches!(novelty, Some((Novelty::First, _))));
                self.refine(find);
            }
            Purpose::Mutant => {
                let Some(batch) = &mut self.batch else { return };
                if !self.corpus.seen.any_new_edge(&run.hits)
                    && batch.repair(&mut self.draft, run, &self.mutator)
                {
                    self.sequel = Some((Purpose::Mutant, batch.options));
                    return;
                }
                batch.observe(self.draft.steps(), run, &self.corpus, &mut self.mutator);
                self.observe_mutant(&purpose, run, novelty);
            }
            Purpose::Rerun => {
                self.ration.charge_rerun(run.cost);
                self.observe_mutant(&purpose, run, novelty);
            }
            Purpose::Salvage => self.observe_mutant(&purpose, run, novelty),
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
        if !self.config.uses(Technique::Words) || !self.corpus.seen.any_new_edge(&run.hits) {
            return;
        }
        let Mutator { words, random, .. } = &mut self.mutator;
        for (step, record) in self.draft.steps().iter().zip(&run.steps) {
            let reply = run.replies.get(record.reply.clone()).unwrap_or_default();
            words.learn(step.message().unwrap_or_default(), reply, random);
        }
    }

    /// The measure of a run that has got further than any entry.
    fn progress(&self, run: &Run) -> Option<u64> {
        let counts = self.config.uses(Technique::Stages) && self.config.stages.pinned.is_none();
        let has_ended_well =
            matches!(run.outcome, Outcome::Completed | Outcome::Exited(_)) && !run.tainted;
        // A server that answers anything can be sent ever more messages, which is no progress.
        let is_idle_talk = self.config.stages.progress == Progress::Flights
            && self.batch.is_some()
            && !self.draft.steps().iter().any(Step::is_live)
            && !self.corpus.seen.any_new_edge(&run.hits);
        let flights = self.batch.as_ref().map_or(0, |batch| batch.flights);
        self.record
            .beaten_by(run, flights, self.corpus.states.depth())
            .filter(|_| counts && has_ended_well && !is_idle_talk)
    }

    fn observe_seed(&mut self, origin: Origin, run: &Run, has_new_state: bool) {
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
            || has_new_state
            || self.corpus.seen.any_new(&run.hits);
        let played = Played::all(self.draft.steps(), run);
        if wanted && !run.tainted && !played.is_empty() {
            let is_seed = matches!(origin, Origin::Given | Origin::Imported);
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

    fn observe_mutant(&mut self, purpose: &Purpose, run: &Run, novelty: Option<(Novelty, usize)>) {
        let Some(batch) = self.batch.as_mut().filter(|_| !run.tainted) else { return };
        let seen = &self.corpus.seen;
        match (run.outcome, purpose) {
            (Outcome::Cut, Purpose::Mutant)
                if self.ration.grants_rerun(run, seen, self.stats.cost) =>
            {
                self.sequel = Some((Purpose::Rerun, RunOptions::default()));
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
            (_, Purpose::Rerun) if seen.any_new_edge(&run.hits) => {
                let played = Played::all(self.draft.steps(), run);
                let edges = seen.edges();
                self.corpus.add(batch.place.entry, batch.place.step, played, Merit::Coverage);
                batch.reward(self.corpus.seen.edges() - edges, &mut self.mutator);
            }
            _ if !batch.keeps_counts(self.draft.steps(), self.mutator.ways.current)
                && !seen.any_new_edge(&run.hits)
                && !matches!(novelty, Some((Novelty::First, _))) => {}
            (_, Purpose::Mutant | Purpose::Salvage) if seen.any_new(&run.hits) => {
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
                self.seeds.extend(spot.map(|spot| Origin::Alone { spot, edges }).zip(alone));
            }
            batch.reward(self.corpus.seen.edges() - edges, &mut self.mutator);
        }
    }
}
