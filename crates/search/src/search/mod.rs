//! The loop: decides what each run is for.

mod checkpoint;
mod derive;
mod keep;
mod observe;

pub use checkpoint::Checkpoint;
use statewalk_conversation::{Conversation, Step};
use statewalk_model::{RunOptions, Variant};

use crate::config::{Config, Technique};
use crate::corpus::{Corpus, Entry};
use crate::draft::{Draft, size_of_messages};
use crate::event::{Attempt, Event, Stats};
use crate::feedback::states::StateSpace;
use crate::feedback::{Boundaries, Feedback};
use crate::jobs::{Batch, Context, JobYield, Jobs, Trim};
use crate::mutate::{Donors, Mutator, Words};
use crate::network::{Backends, Files, Sockets};
use crate::player::Player;
use crate::schedule::{
    Choice, DeadEnds, Focus, Goal, Plan, Scheduler, StageStats, Throttle, stage_of,
};
use crate::seeds::{Origin, Seeds};

/// What the caller wants to be called before the target is sent anything.
type Before<'a> = &'a mut dyn FnMut(Attempt<'_>);

/// Why the draft is played.
enum Purpose {
    Seed(Origin),
    Mutant,
    /// A mutant that was cut, in full.
    Rerun,
    /// The steps of a mutant before the one that failed or was cut.
    Salvage,
    /// A shorter form of a mutant that has something new.
    Trim(Box<Trim>),
}

/// A search for conversations that reach new code or fail. `S` is its player's snapshot.
pub struct Search<S> {
    /// Where runs start, the steps that led there, and a number that changes with those.
    snapshot: Option<S>,
    prefix: Vec<Step>,
    prefix_id: u64,
    /// An entry that begins with those steps.
    parent: Option<usize>,
    config: Config,
    corpus: Corpus,
    mutator: Mutator,
    scheduler: Scheduler,
    feedback: Feedback,
    boundaries: Boundaries,
    jobs: Jobs,
    /// The bytes past which only discoveries are kept, and whether they have been reached.
    memory: u64,
    is_full: bool,
    stages: Vec<StageStats>,
    throttle: Throttle,
    dead_ends: DeadEnds,
    seeds: Seeds,
    sockets: Sockets,
    backends: Backends,
    files: Files,
    /// The runs of the search that this one continues.
    earlier_runs: u64,
    /// Another search's, to be merged before the next batch.
    checkpoint: Option<Checkpoint>,
    batch: Option<Batch>,
    draft: Draft,
    /// Set when the last run has left the next one in `draft`, for the same snapshot.
    follow_up: Option<(Purpose, RunOptions)>,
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
        Self {
            snapshot: None,
            prefix: Vec::new(),
            prefix_id: 0,
            parent: None,
            mutator,
            corpus: Corpus::default(),
            scheduler: Scheduler::new(&config),
            feedback: Feedback::new(&config),
            boundaries: Boundaries::default(),
            jobs: Jobs::default(),
            memory: u64::MAX,
            is_full: false,
            stages: Vec::new(),
            config,
            throttle: Throttle::default(),
            dead_ends: DeadEnds::default(),
            seeds: Seeds::new(seeds),
            sockets: Sockets::default(),
            backends: Backends::default(),
            files: Files::default(),
            earlier_runs: 0,
            checkpoint: None,
            batch: None,
            draft: Draft::default(),
            follow_up: None,
            stats: Stats::default(),
            last_cost: 0,
            announced: 0,
        }
    }

    /// Starts every conversation with `steps`, which are never mutated. The target must survive
    /// them and skip none. Call this before the first run.
    #[must_use]
    pub fn with_fixed_start(mut self, steps: Vec<Step>) -> Self {
        if !steps.is_empty() {
            self.seeds.push_first(steps.clone());
        }
        self.corpus.fixed = steps;
        self
    }

    /// Plays its seeds with each of `variants` too. Call this before the first run.
    #[must_use]
    pub fn with_variants(mut self, variants: &[Variant]) -> Self {
        self.seeds.repeat_with(variants);
        self
    }

    /// Gives it the words in the target's files, in their order there.
    #[must_use]
    pub fn with_words(mut self, words: Vec<Vec<u8>>) -> Self {
        if self.config.uses(Technique::Words) {
            self.mutator.words = Words::new(words);
            self.mutator.solver.uses_names = true;
        }
        self
    }

    /// Has a variable that the compiler wrapper chose count only for its new values, until
    /// [`prove`](Self::prove) is called for it.
    #[must_use]
    pub fn with_trials(mut self) -> Self {
        if self.config.uses(Technique::StateTrials) {
            self.feedback.states.hold_trials();
        }
        self
    }

    /// Says that a later message reads the variable with this index in the runner's list.
    pub fn prove(&mut self, variable: u32) {
        self.feedback.states.prove(variable);
        // A batch holds nodes of the tree, so the next one builds it again.
        if self.batch.is_none() {
            self.refresh_states();
        }
    }

    /// Directs most of its runs at `goal`. Call this before the first run.
    #[must_use]
    pub fn with_goal(mut self, goal: Goal) -> Self {
        if self.config.uses(Technique::Boundaries) {
            self.boundaries = Boundaries::new(goal.code.clone());
        }
        self.scheduler.focus = Focus::new(goal);
        self
    }

    /// Queues the conversation of a finding that is fixed, to search for a while around it.
    pub fn revisit(&mut self, fixed: Conversation) {
        let steps = Step::split_check(&fixed.steps).0;
        if !steps.is_empty() {
            self.seeds.push(Origin::Fixed, steps.into());
        }
    }

    /// Has it also make the target's system calls fail.
    #[must_use]
    pub fn with_failing_calls(mut self) -> Self {
        if self.config.uses(Technique::FailingCalls) {
            self.mutator.mix.add_failing_calls();
        }
        self
    }

    /// Once [`bytes`](Self::bytes) has reached `bytes`, the state trees stop growing, and a
    /// conversation is kept only for a new edge, value or transition.
    #[must_use]
    pub fn with_memory(mut self, bytes: u64) -> Self {
        self.memory = bytes;
        self
    }

    /// Whether it has used up what [`with_memory`](Self::with_memory) gave it.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Queues a conversation from elsewhere. It is kept if it reaches something new.
    pub fn add_seed(&mut self, seed: Conversation) {
        if !seed.steps.is_empty() {
            self.seeds.push(Origin::Imported, seed.steps);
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
            self.dead_ends.update(player, snapshot, &self.feedback.edges);
        }
        let follow_up = self.follow_up.take();
        let (purpose, options) = follow_up.unwrap_or_else(|| self.prepare(player, &mut before));
        // A player that cannot even start still uses up a budget of runs.
        self.stats.runs += 1;
        let snapshot = self.snapshot.as_ref()?;
        let (prefix, steps) = (&self.prefix[..], self.draft.steps());
        before(Attempt { prefix_id: self.prefix_id, prefix, steps });
        let run = player.run(snapshot, steps, options);
        // Each byte is copied several times before the target sees it.
        let price = run.cost.saturating_add(size_of_messages(steps) as u64);
        // Charging a mutation for trimming would tell against those that add many entries.
        if !matches!(purpose, Purpose::Trim(_)) {
            self.mutator.mix.charge(price);
        }
        let is_trim = matches!(&purpose, Purpose::Trim(trim) if trim.is_shortening());
        let failed = self.account(&purpose, run, price);
        let (entries, edges) = (self.corpus.entries.len(), self.feedback.edges.count());
        self.observe(purpose, run);
        if let Some(stage) = self.stage() {
            self.stages.resize(self.stages.len().max(stage + 1), StageStats::default());
            self.stages[stage].runs += 1;
            let edges = (self.feedback.edges.count() - edges) as u64;
            self.stages[stage].edges += edges;
            let entries = (self.corpus.entries.len() - entries) as u64;
            self.jobs.count(is_trim, run.cost, entries, edges);
        }
        if failed.is_some() || self.announced == self.corpus.entries.len() {
            return failed;
        }
        self.announced += 1;
        Some(Event::Added { index: self.announced - 1 })
    }

    /// Says that the cause of the last [`Event::Failed`] is known. Runs that fail alike are then
    /// stopped early and seldom reported, and their mutation points get fewer runs.
    pub fn mark_known(&mut self) {
        if self.throttle.mark_known() {
            self.penalize();
            self.dead_ends.accept();
        }
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        Stats {
            edges: self.feedback.edges.count(),
            pending_seeds: self.seeds.pending(),
            corpus: self.corpus.entries.len(),
            ..self.stats
        }
    }

    /// The stage of the last run, counted from 0, unless that played a seed.
    pub fn stage(&self) -> Option<usize> {
        self.batch.as_ref().map(|batch| stage_of(batch.choice.step))
    }

    /// The totals of each stage, up to the last that has had a run.
    pub fn stages(&self) -> impl Iterator<Item = StageStats> {
        let stages = self.stages.iter().enumerate();
        stages.map(|(stage, &stats)| StageStats { queue: self.scheduler.queued(stage), ..stats })
    }

    /// What each job has cost and found in this search.
    pub fn jobs(&self) -> Vec<JobYield> {
        self.jobs.yields()
    }

    /// Whether some entry takes `edge`.
    pub fn has_reached(&self, edge: u32) -> bool {
        self.feedback.edges.has(edge)
    }

    /// About the bytes that the entries, their points and the state trees take.
    pub fn bytes(&self) -> u64 {
        (self.corpus.bytes + self.scheduler.queue.bytes() + self.feedback.states.bytes()) as u64
    }

    /// The steps that start every conversation.
    pub fn fixed_start(&self) -> &[Step] {
        &self.corpus.fixed
    }

    /// The entries, oldest first.
    pub fn corpus(&self) -> &[Entry] {
        &self.corpus.entries
    }

    /// The indices of some entries that reach every edge between them. They may repeat.
    pub fn favoured_entries(&self) -> impl Iterator<Item = usize> {
        let queue = &self.scheduler.queue;
        queue.favoured.iter().map(|&point| queue.points[point].entry)
    }

    /// The states that runs have reached.
    pub fn states(&self) -> &StateSpace {
        &self.feedback.states
    }

    /// Drafts the next seed or mutant, and moves to its snapshot.
    fn prepare(
        &mut self,
        player: &mut impl Player<Snapshot = S>,
        before: Before<'_>,
    ) -> (Purpose, RunOptions) {
        if self.batch.as_ref().is_some_and(|batch| !batch.is_over())
            && let Some(options) = self.next_run()
        {
            return (Purpose::Mutant, options);
        }
        if let Some(over) = self.batch.take() {
            self.close(&over);
            self.feedback.states.quota.is_mutating = false;
        }
        if let Some((origin, steps)) = self.seeds.pop() {
            if origin == Origin::Earlier {
                // It was within the allowance for state when it was found.
                self.feedback.states.quota.pace(self.age());
                self.check_memory();
            }
            self.draft_seed(origin, &steps, player, before);
            let stops_at_dead_ends =
                matches!(origin, Origin::Starter | Origin::Derived | Origin::Isolated { .. });
            let options = RunOptions { stops_at_dead_ends, ..RunOptions::default() };
            return (Purpose::Seed(origin), options);
        }
        self.start_batch(player, before);
        let options = self.next_run().expect("every plan has a job with a first run");
        (Purpose::Mutant, options)
    }

    /// Drafts a whole conversation. One of the search's own goes on from an entry that begins alike,
    /// as a login may cost a hundred times what follows it.
    fn draft_seed(
        &mut self,
        origin: Origin,
        steps: &[Step],
        player: &mut impl Player<Snapshot = S>,
        before: Before<'_>,
    ) {
        let (variant, steps) = Variant::split(steps);
        let fixed =
            if steps.starts_with(&self.corpus.fixed) { &[][..] } else { &self.corpus.fixed };
        let steps = [variant, fixed, steps].concat();
        let known = steps.split_last().filter(|_| origin.is_own());
        let known = known.and_then(|(_, start)| self.corpus.longest_start(start));
        if !known.is_some_and(|(entry, step)| self.move_to(Choice::at(entry, step), player, before))
        {
            self.move_to(Choice::default(), player, before);
        }
        self.mutator.mix.current = None;
        self.draft.clear();
        self.draft.extend(&steps[self.prefix.len()..]);
    }

    fn start_batch(&mut self, player: &mut impl Player<Snapshot = S>, before: Before<'_>) {
        self.merge_checkpoint();
        self.scheduler.queue.refresh(&self.corpus);
        self.refresh_states();
        self.check_memory();
        self.mutator.age = self.age();
        let Self { corpus, feedback, scheduler, mutator, .. } = self;
        let mut choice = scheduler.choose(corpus, &feedback.states, &mut mutator.random);
        feedback.states.quota.is_mutating = choice.plan != Plan::Reorder;
        let steps = choice.entry.map_or(&[][..], |entry| corpus.steps(entry));
        let first = corpus.fixed_count(steps).min(steps.len());
        if choice.step < first {
            choice = Choice { step: first, extends: true, delay: 0, ..choice };
        }
        if !self.move_to(choice, player, before) {
            // The target ends within the prefix. Any entry can be mutated from the start.
            choice = Choice { step: first, extends: false, ..choice };
            if !self.move_to(choice, player, before) {
                // The target no longer starts with the entry's variant.
                let step = self.corpus.fixed.len();
                let is_plain = |it: &Entry| it.conversation.steps.starts_with(&self.corpus.fixed);
                let entry = self.corpus.entries.iter().position(is_plain).filter(|_| step > 0);
                choice = Choice { entry, step: entry.map_or(0, |_| step), ..Choice::default() };
                self.move_to(choice, player, before);
            }
        }
        let surroundings = self.snapshot.as_ref().map(|snapshot| player.surroundings(snapshot));
        let surroundings = surroundings.unwrap_or_default();
        self.derive_from_snapshot(choice, &surroundings);
        let Self { corpus, scheduler, feedback, mutator, batch, .. } = self;
        let (donors, states) = (Donors { corpus, queue: &scheduler.queue }, &mut feedback.states);
        *batch = Some(Batch::new(choice, surroundings, donors, states, mutator));
        if let Some((jobs, mut cx)) = self.context() {
            jobs.begin(&mut cx);
        }
    }

    /// Returns whether there is a snapshot at `choice`.
    fn move_to(
        &mut self,
        choice: Choice,
        player: &mut impl Player<Snapshot = S>,
        before: Before<'_>,
    ) -> bool {
        self.parent = choice.entry;
        let entry = choice.entry.map(|at| &self.corpus.entries[at]);
        self.feedback.states.move_to(entry.map_or(&[], |it| &it.changes[..choice.step]));
        let prefix = entry.map_or(&[][..], |it| &it.conversation.steps[..choice.step]);
        if self.snapshot.is_none() || self.prefix != prefix {
            prefix.clone_into(&mut self.prefix);
            self.prefix_id += 1;
            before(Attempt { prefix_id: self.prefix_id, prefix, steps: &[] });
            self.snapshot = player.snapshot(prefix);
        }
        self.snapshot.is_some()
    }

    /// The jobs and what they work with, while there is a batch.
    fn context(&mut self) -> Option<(&mut Jobs, Context<'_>)> {
        let Self { config, corpus, scheduler, feedback, mutator, batch, draft, jobs, .. } = self;
        let (donors, states) = (Donors { corpus, queue: &scheduler.queue }, &feedback.states);
        Some((
            jobs,
            Context {
                config,
                batch: batch.as_mut()?,
                draft,
                mutator,
                donors,
                states,
                protocol: &scheduler.protocol,
            },
        ))
    }

    fn next_run(&mut self) -> Option<RunOptions> {
        self.context().and_then(|(jobs, mut cx)| jobs.next(&mut cx))
    }
}
