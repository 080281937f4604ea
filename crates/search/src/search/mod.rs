//! The loop: decides what each run is for.

mod observe;
mod share;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::RunOptions;

use crate::batch::Batch;
use crate::corpus::Corpus;
use crate::draft::{Draft, size_of_messages};
use crate::find::Find;
use crate::mutate::{Mutator, Words};
use crate::schedule::{DeadEnds, Place, Places, Ration, Record, stage_of};
use crate::seeds::{self, Origin, Seeds};
use crate::states::StateSpace;
use crate::{Attempt, Config, Entry, Event, Lessons, Player, StageStats, Stats, Technique};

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

/// A search for conversations that reach new code or fail. `S` is its player's snapshot.
pub struct Search<S> {
    snapshot: Option<S>,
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
    dead_ends: DeadEnds,
    seeds: Seeds,
    /// The runs of the search that this one continues.
    earlier_runs: u64,
    /// What is to be learnt before the next batch.
    lessons: Option<Lessons>,
    batch: Option<Batch>,
    draft: Draft,
    /// Set when the last run has left the next one in `draft`, for the same snapshot.
    sequel: Option<(Purpose, RunOptions)>,
    stats: Stats,
    last_cost: u64,
    /// How many entries the caller has been told of.
    announced: usize,
}

impl<S> Search<S> {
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
            dead_ends: DeadEnds::default(),
            seeds: Seeds::new(seeds),
            earlier_runs: 0,
            lessons: None,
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
            self.state.seeds.push_first(steps.clone());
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

    /// Once [`bytes`](Self::bytes) has reached `bytes`, the state trees stop growing, and a
    /// conversation is kept only for a new edge, value or transition.
    #[must_use]
    pub fn with_memory(mut self, bytes: u64) -> Self {
        self.state.corpus.room = usize::try_from(bytes).unwrap_or(usize::MAX);
        self
    }

    /// Whether it has used up what [`with_memory`](Self::with_memory) gave it.
    pub fn is_full(&self) -> bool {
        self.state.corpus.is_full
    }

    /// Queues a conversation from elsewhere. It is kept if it reaches something new.
    pub fn add_seed(&mut self, seed: Conversation) {
        if !seed.steps.is_empty() {
            self.state.seeds.push(Origin::Imported, seed.steps);
        }
    }

    /// Plays exactly one run. If it both fails and completes an entry, a later call reports the
    /// entry.
    pub fn step(&mut self, player: &mut impl Player<Snapshot = S>) -> Option<Event> {
        self.step_with(player, |_| {})
    }

    /// Like [`step`](Self::step), and calls `before` ahead of anything that the target is sent:
    /// before the run, and with no steps before a snapshot is taken.
    pub fn step_with(
        &mut self,
        player: &mut impl Player<Snapshot = S>,
        mut before: impl FnMut(Attempt<'_>),
    ) -> Option<Event> {
        if let Some(snapshot) = &self.snapshot {
            self.state.dead_ends.update(player, snapshot, &self.state.corpus.seen);
        }
        let sequel = self.state.sequel.take();
        let (purpose, options) = sequel.unwrap_or_else(|| self.prepare(player, &mut before));
        let state = &mut self.state;
        // A player that cannot even start still uses up a budget of runs.
        state.stats.runs += 1;
        let snapshot = self.snapshot.as_ref()?;
        let (prefix, steps) = (&self.prefix[..], state.draft.steps());
        before(Attempt { prefix_id: self.prefix_id, prefix, steps });
        let run = player.run(snapshot, steps, options);
        // Each byte is copied several times before the target sees it.
        let price = run.cost.saturating_add(size_of_messages(steps) as u64);
        // Trimming is the price of any find, and would tell against the ways that make many.
        if !matches!(purpose, Purpose::Trial(_)) {
            state.mutator.ways.charge(price);
        }
        let failed = state.account(&purpose, prefix, run, price);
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
    /// that fail alike are stopped early and seldom reported, and where they come from gets fewer runs.
    pub fn mark_known(&mut self) {
        if self.state.ration.mark_known() {
            self.state.penalize();
            self.state.dead_ends.accept();
        }
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        let State { corpus, seeds, stats, .. } = &self.state;
        Stats {
            edges: corpus.seen.edges(),
            pending_seeds: seeds.pending(),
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
        player: &mut impl Player<Snapshot = S>,
        before: &mut impl FnMut(Attempt<'_>),
    ) -> (Purpose, RunOptions) {
        let state = &mut self.state;
        if let Some(over) = state.batch.take_if(|batch| batch.is_over()) {
            state.close(&over);
        }
        if state.batch.is_none()
            && let Some((origin, mut steps)) = state.seeds.pop()
        {
            if origin == Origin::Earlier {
                // It was within the allowance for state when it was found.
                state.corpus.states.pace(state.age());
                state.corpus.check_room();
            }
            seeds::prepend(&state.corpus.fixed, &mut steps);
            state.mutator.ways.current = None;
            state.draft.clear();
            state.draft.extend(&steps);
            self.move_to(Place::default(), player, before);
            let stops_at_dead_ends = matches!(origin, Origin::Starter | Origin::Alone { .. });
            return (
                Purpose::Seed(origin),
                RunOptions { stops_at_dead_ends, ..RunOptions::default() },
            );
        }
        let next = state.batch.take().unwrap_or_else(|| self.start_batch(player, before));
        let State { batch, draft, corpus, mutator, .. } = &mut self.state;
        (Purpose::Mutant, batch.insert(next).prepare(draft, &self.prefix, corpus, mutator))
    }

    fn start_batch(
        &mut self,
        player: &mut impl Player<Snapshot = S>,
        before: &mut impl FnMut(Attempt<'_>),
    ) -> Batch {
        self.state.take_lessons();
        let age = self.state.age();
        let State { corpus, places, mutator, .. } = &mut self.state;
        corpus.refresh();
        corpus.refresh_states(age);
        corpus.check_room();
        mutator.age = age;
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
        player: &mut impl Player<Snapshot = S>,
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
