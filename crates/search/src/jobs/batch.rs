//! What the jobs at one snapshot share: the steps to mutate, and a budget of some hundreds of runs.

use statewalk_conversation::{Edit, Step};
use statewalk_model::{Effort, RunOptions, Variant};

use crate::corpus::Reach;
use crate::draft::{Draft, Route, size_of_messages};
use crate::feedback::states::{NodeId, Offspring, StateSpace};
use crate::mutate::{Donors, Material, Mutation, Mutator};
use crate::player::Surroundings;
use crate::schedule::{BatchYield, Budget, Choice};
use crate::seeds::starter;
use crate::tuning::{
    BYTE_FUEL, CIRCUMSTANCE_FUEL, LARGE_CONVERSATION, MAX_STEPS, WHOLE_EXCHANGE_CHANCE,
};

pub struct Batch {
    pub choice: Choice,
    pub(super) surroundings: Surroundings,
    /// The step to mutate and those after it. Never empty.
    pub(super) source: Vec<Step>,
    /// The message of `source[0]`. `Solve` edits it each time that it passes one more byte of a
    /// keyword which the target compares in a loop.
    pub(super) message: Vec<u8>,
    /// How many steps of `source` the last mutant stands for.
    pub(super) used: usize,
    /// The bytes of the messages, and the flights exchanged, before the snapshot.
    prefix_size: usize,
    pub flights: u64,
    /// The entry's node in the state tree after each of its steps from the snapshot on.
    pub path: Vec<NodeId>,
    pub offspring: Offspring,
    pub(super) budget: Budget,
    pub(super) effort: Effort,
    /// What the last run was given.
    pub options: RunOptions,
    pub(super) runs: u64,
    pub result: BatchYield,
    /// The part of `result`'s cost that is not taken from `budget`, so that the batch gets more runs.
    pub(super) forgiven: u64,
    /// The entry with which the batch has raised the measure of progress, which ends it.
    pub raised: Option<usize>,
    /// A mutant has come nearer to a boundary than the step that the batch mutates for that.
    pub is_surpassed: bool,
}

impl Batch {
    pub fn new(
        mut choice: Choice,
        surroundings: Surroundings,
        donors: Donors<'_>,
        states: &mut StateSpace,
        mutator: &mut Mutator,
    ) -> Self {
        let (entry, step) = (choice.entry.map(|at| &donors.corpus.entries[at]), choice.step);
        let (prefix, own) = entry.map_or(&[][..], |it| &it.conversation.steps).split_at(step);
        let (before, ahead) = entry.map_or(&[][..], |it| &it.metrics).split_at(step);
        let placeholder =
            choice.extends.then(|| mutator.placeholder(donors, Variant::split(prefix).1)).flatten();
        choice.extends = placeholder.is_some();
        let mut source: Vec<_> = placeholder.into_iter().chain(own.iter().cloned()).collect();
        if source.is_empty() {
            source.push(starter());
        }
        if let Some(entry) = entry.filter(|_| !choice.extends) {
            // The flight at a snapshot is always the same, so it is mutated as bytes.
            if let (Step::Forward(edit @ Edit::Splices(_)), Some(bytes)) =
                (&mut source[0], entry.literal_steps().get(step).and_then(Step::message))
            {
                *edit = Edit::Replace(bytes.into());
            }
            let before_target = ahead.iter().take_while(|step| step.reach != Reach::Target).count();
            choice.delay = choice.delay.max(before_target);
            // The peer stands by an edit of its own buffer, so the handshake can go on to its end.
            // Only then may the target use what was edited, such as a name in the first message.
            let is_peers = matches!(source[0], Step::Forward(_))
                && ahead.first().is_some_and(|step| step.reach == Reach::Feed);
            if is_peers
                && (choice.first && entry.is_seed || mutator.random.chance(WHOLE_EXCHANGE_CHANCE))
            {
                choice.delay = ahead.len() - 1;
            }
        }
        let budget = Budget::of(choice, donors.corpus, donors.queue);
        let batch = Self {
            choice,
            surroundings,
            message: source[0].message().unwrap_or_default().to_vec(),
            source,
            used: 0,
            prefix_size: size_of_messages(prefix),
            flights: before.iter().filter(|step| step.exchanged).count() as u64,
            path: states.path(entry.map_or(&[], |entry| &entry.changes[step..])),
            offspring: Offspring::default(),
            budget,
            effort: Effort::Quick { fuel: budget.fuel },
            options: RunOptions::default(),
            runs: 0,
            result: BatchYield::default(),
            forgiven: 0,
            raised: None,
            is_surpassed: false,
        };
        mutator.fields.begin(&batch.message, &[]);
        mutator.weigh_mutations(batch.material(donors));
        batch
    }

    pub(super) fn material<'a>(&'a self, donors: Donors<'a>) -> Material<'a> {
        let Choice { entry, step, extends, .. } = self.choice;
        let prefix = entry.map_or(&[][..], |entry| &donors.corpus.steps(entry)[..step]);
        // A variant is no step to copy or to repeat.
        let (_, prefix) = Variant::split(prefix);
        Material { donors, prefix, surroundings: &self.surroundings, source: &self.source, extends }
    }

    /// Where the mutated message goes.
    pub(super) fn route(&self) -> Route {
        Route::of(&self.source[0])
    }

    pub fn is_over(&self) -> bool {
        self.raised.is_some()
            || self.is_surpassed && self.runs >= 2 * super::leap::LEAPS
            || self.runs >= self.budget.runs
            || self.result.cost - self.forgiven >= self.budget.cost
    }

    /// The most steps that a run may have.
    pub fn room(&self) -> usize {
        let own = self.source.len() - usize::from(self.choice.extends);
        MAX_STEPS.saturating_sub(self.choice.step).max(own).max(1)
    }

    /// The steps that the last mutant left unplayed.
    pub fn rest(&self) -> &[Step] {
        &self.source[self.used..]
    }

    /// Makes a job's draft ready to play: drops costly steps that it inherited, adds those that its
    /// effect needs to show, and keeps its references right. Returns the extra fuel that it needs.
    pub(super) fn complete(&mut self, draft: &mut Draft, mutator: &mut Mutator) -> u64 {
        let profile = mutator.mix.current.map(Mutation::profile);
        let is_costly = profile.as_ref().is_some_and(|it| it.is_costly);
        let needed = self.source.len().min(1 + self.choice.delay);
        if !is_costly && mutator.mix.current != Some(Mutation::Stall) {
            let tail = draft.steps().get(needed..).unwrap_or_default();
            let kept = needed + mutator.waits.affordable(tail, &mut mutator.random);
            if kept < draft.len() {
                draft.truncate(kept);
                // Nothing follows the mutant then, should it join the corpus.
                self.used = self.source.len();
            }
        }
        if self.used < needed {
            draft.extend(&self.source[self.used..needed]);
            self.used = needed;
        }
        if draft.steps().last().is_some_and(|last| Route::of(last) == Route::Input) {
            draft.forward(self.choice.delay.max(1));
        }
        let is_own = !self.choice.extends && profile.is_none_or(|it| it.is_local);
        let (heard, room) = (&self.surroundings.heard, self.room());
        draft.truncate(room);
        mutator.references.attach(draft, room, heard, is_own, &mut mutator.random);
        let growth = size_of_messages(draft.steps()).saturating_sub(self.message.len()) as u64;
        let extra = growth * BYTE_FUEL + if is_costly { CIRCUMSTANCE_FUEL } else { 0 };
        extra.min(2 * CIRCUMSTANCE_FUEL).max(mutator.waits.fuel_for(draft.steps()))
    }

    pub(super) fn set_options(&mut self, extra_fuel: u64, comparisons: bool) -> RunOptions {
        let mut effort = self.effort;
        if let Effort::Quick { fuel } = &mut effort {
            *fuel = fuel.saturating_add(extra_fuel);
        }
        self.options =
            RunOptions { effort, comparisons, stops_at_dead_ends: true, ..RunOptions::default() };
        self.options
    }

    /// Whether a new count of some edge, or a new sequence of states, is reason to keep `steps`.
    pub fn keeps_counts(&self, steps: &[Step], mutation: Option<Mutation>) -> bool {
        !mutation.is_some_and(|it| it.profile().is_noisy)
            && !steps.iter().any(|step| matches!(step, Step::Wait { .. } | Step::Fill))
            && self.prefix_size + size_of_messages(steps) <= LARGE_CONVERSATION
    }

    /// Notes whether the last mutant, which ended at `end`, kept to the entry's path of states.
    pub(super) fn count_offspring(&mut self, end: NodeId) {
        // A mutant plays only some of its entry's steps, so it is compared as far as those go.
        if let Some(&node) = self.path.get(self.used - 1).filter(|_| !self.choice.extends) {
            self.offspring.mutants += 1;
            self.offspring.on_path += u64::from(node == end);
        }
    }
}
