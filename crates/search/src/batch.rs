//! Some hundreds of runs from one snapshot: first edits from comparisons, then random mutants.

use statewalk_conversation::{Edit, Step};
use statewalk_model::{Effort, Outcome, Run, RunOptions};

use crate::corpus::Corpus;
use crate::draft::{Draft, Route, size_of_messages};
use crate::feedback::{hits, signature};
use crate::inquiry::Inquiry;
use crate::mutate::{Material, Mutator, Way};
use crate::played::Reach;
use crate::schedule::{Energy, Place, Yield};
use crate::seeds::starter;
use crate::states::{KeyBytes, NodeId, Offspring};
use crate::tuning::*;
use crate::{Config, Surroundings, Technique};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Plays the step as it is, to see that quick effort is enough and what it compares.
    Baseline,
    /// Logs what the subject compares.
    Log,
    /// Tries this edit of the subject.
    Edit(usize),
    Mutate,
    /// Plays known steps that change state, in a new order.
    Reorder,
}

fn options(effort: Effort, comparisons: bool) -> RunOptions {
    RunOptions { effort, comparisons, stops_at_dead_ends: true, ..RunOptions::default() }
}

pub struct Batch {
    pub place: Place,
    /// What the last mutant was given.
    pub options: RunOptions,
    effort: Effort,
    surroundings: Surroundings,
    inquiry: Inquiry,
    /// How often the last mutant's checksums have been mended.
    repairs: usize,
    /// The bytes of the messages before the snapshot.
    prefix_size: usize,
    pub result: Yield,
    /// The entry with which it has raised the measure of progress. That ends it.
    pub raised: Option<usize>,
    /// The flights that were exchanged before the snapshot.
    pub flights: u64,
    /// How many of its mutants kept to the entry's path through the state tree.
    pub offspring: Offspring,
    /// The entry's node after each of its steps from the snapshot on.
    pub path: Vec<NodeId>,
    /// The bytes to mutate first, and the mutants since they last paid or widened.
    key: KeyBytes,
    key_misses: usize,
    /// The step to mutate and those after it. Never empty.
    source: Vec<Step>,
    /// How many of them the last mutant stands for.
    used: usize,
    energy: Energy,
    runs: u64,
    /// The part of its cost that does not bring its end nearer.
    forgiven: u64,
    phase: Phase,
    compares: bool,
    /// The message whose comparisons are being solved, with its edges and fuel.
    subject: Vec<u8>,
    signature: u64,
    fuel: u64,
    /// The edit that went furthest on the same edges, and so further round some loop.
    best: Option<usize>,
    climbs: usize,
}

impl Batch {
    pub fn new(
        mut place: Place,
        corpus: &mut Corpus,
        mutator: &mut Mutator,
        config: &Config,
        surroundings: Surroundings,
    ) -> Self {
        let changes =
            place.entry.map_or(&[][..], |entry| &corpus.entries[entry].changes[place.step..]);
        let path = corpus.states.path(changes);
        let spot = place.spot.map(|spot| &corpus.spots[spot]);
        let key =
            spot.filter(|spot| place.first && spot.step == place.step).map(|spot| spot.key.clone());
        let (prefix, own) =
            place.entry.map_or(&[][..], |entry| corpus.steps(entry)).split_at(place.step);
        let stand_in = if place.follow { mutator.stand_in(corpus, prefix) } else { None };
        place.follow = stand_in.is_some();
        let mut source: Vec<_> = stand_in.into_iter().chain(own.iter().cloned()).collect();
        if source.is_empty() {
            source.push(starter());
        }
        if let Some(entry) =
            place.entry.filter(|_| !place.follow).map(|entry| &corpus.entries[entry])
        {
            // The flight at a snapshot is always the same, so it is mutated as bytes.
            if let (Step::Forward(edit @ Edit::Splices(_)), Some(bytes)) =
                (&mut source[0], entry.material().get(place.step).and_then(Step::message))
            {
                *edit = Edit::Replace(bytes.into());
            }
            let measures = &entry.measures[place.step..];
            place.delay = place
                .delay
                .max(measures.iter().take_while(|step| step.reach != Reach::Target).count());
        }
        let before =
            place.entry.map_or(&[][..], |entry| &corpus.entries[entry].measures[..place.step]);
        let energy = Energy::of(place, corpus);
        mutator.solver.reset();
        let subject = source[0].message().unwrap_or_default().to_vec();
        let follow = place.follow;
        mutator.fields.begin(&subject, &[]);
        mutator.weigh_ways(Material {
            corpus,
            prefix,
            surroundings: &surroundings,
            source: &source,
            follow,
        });
        let reorders = place.reorders && follow && config.uses(Technique::Transplants);
        let is_new = place.is_unvisited && !follow && !source[0].is_live();
        let heard = (is_new && config.uses(Technique::References)).then_some(&surroundings.heard);
        let probes = config.uses(Technique::Checksums)
            && !reorders
            && (is_new || !mutator.checksums.is_empty() || mutator.random.chance(PROBE_CHANCE));
        Self {
            place,
            options: RunOptions::default(),
            inquiry: Inquiry::new(&subject, heard, probes, mutator),
            surroundings,
            repairs: 0,
            prefix_size: size_of_messages(prefix),
            effort: Effort::Quick { fuel: energy.fuel },
            result: Yield::default(),
            raised: None,
            flights: before.iter().filter(|step| step.exchanged).count() as u64,
            offspring: Offspring::default(),
            path,
            key: key.unwrap_or_default(),
            key_misses: 0,
            compares: config.uses(Technique::Comparisons) && source[0].message().is_some(),
            subject,
            source,
            used: 0,
            energy,
            runs: 0,
            forgiven: 0,
            phase: if reorders { Phase::Reorder } else { Phase::Baseline },
            signature: 0,
            fuel: 0,
            best: None,
            climbs: 0,
        }
    }

    /// Adds to what it has cost. A run `is_lost` if it failed or was cut.
    pub fn charge(&mut self, cost: u64, is_lost: bool) {
        self.result.cost = self.result.cost.saturating_add(cost);
        if is_lost && self.place.first && !matches!(self.phase, Phase::Mutate | Phase::Reorder) {
            self.forgiven = self.forgiven.saturating_add(cost).min(SOLVING_ALLOWANCE);
        }
    }

    pub fn is_over(&self) -> bool {
        self.raised.is_some()
            || self.runs >= self.energy.runs
            || self.result.cost - self.forgiven >= self.energy.cost
    }

    /// The most steps that a run may have.
    pub fn room(&self) -> usize {
        let own = self.source.len() - usize::from(self.place.follow);
        MAX_STEPS.saturating_sub(self.place.step).max(own).max(1)
    }

    /// The steps that the last mutant left unplayed.
    pub fn rest(&self) -> &[Step] {
        &self.source[self.used..]
    }

    /// Writes the next mutant into `draft`.
    pub fn prepare(
        &mut self,
        draft: &mut Draft,
        prefix: &[Step],
        corpus: &Corpus,
        mutator: &mut Mutator,
    ) -> RunOptions {
        draft.clear();
        mutator.tokens.begin();
        mutator.ways.current = None;
        let route = Route::of(&self.source[0]);
        let (source, follow) = (&self.source[..], self.place.follow);
        let material =
            Material { corpus, prefix, surroundings: &self.surroundings, source, follow };
        (self.used, self.repairs) = (1, 0);
        match self.phase {
            _ if !self.inquiry.is_over() => {
                draft.push(&self.source[0]);
                draft.messages().for_each(|message| self.inquiry.ask(message));
                self.options = options(self.effort, true);
                return self.options;
            }
            Phase::Baseline => draft.push(&self.source[0]),
            Phase::Log => draft.send(route, &self.subject),
            Phase::Edit(index) => {
                draft.send(route, &self.subject);
                if let Some(message) = draft.last_message() {
                    let layout = mutator.fields.layout(&self.subject);
                    mutator.solver.edits()[index].apply_exactly(&layout, message);
                }
            }
            Phase::Mutate if mutator.fills.is_pending() => mutator.fills.draft(draft, route),
            Phase::Mutate
                if mutator.random.chance(SWEEP_SHARE) && mutator.sweep.draft(draft, route) => {}
            Phase::Mutate if !self.key.ranges().is_empty() => {
                draft.push(&self.source[0]);
                let range = mutator.random.pick(self.key.ranges()).cloned();
                if let Some((message, range)) = draft.last_message().zip(range) {
                    mutator.mutate_range(message, range, corpus);
                }
                self.key_misses += 1;
                if self.key_misses.is_multiple_of(KEY_PATIENCE) {
                    self.key.widen();
                }
            }
            Phase::Reorder => {
                let novelty = self.place.spot.and_then(|spot| corpus.spots[spot].novelty);
                mutator.reorder(
                    draft,
                    material,
                    novelty.and_then(|novelty| corpus.states.variable(novelty)),
                );
            }
            Phase::Mutate => self.used = mutator.mutate(draft, material),
        }
        let reach = self.source.len().min(1 + self.place.delay);
        if !mutator.ways.current.is_some_and(|way| way.is_costly() || way == Way::Stall) {
            let tail = draft.steps().get(reach..).unwrap_or_default();
            let kept = reach + mutator.waits.affordable(tail, &mut mutator.random);
            if kept < draft.len() {
                draft.truncate(kept);
                // Nothing follows the mutant then, should it join the corpus.
                self.used = self.source.len();
            }
        }
        if self.used < reach {
            draft.extend(&self.source[self.used..reach]);
            self.used = reach;
        }
        if draft.steps().last().is_some_and(|last| Route::of(last) == Route::Input) {
            draft.forward(self.place.delay.max(1));
        }
        let way = mutator.ways.current;
        let is_own = !follow && matches!(way, None | Some(Way::Bytes | Way::Fields | Way::Text));
        let (heard, room) = (&self.surroundings.heard, self.room());
        draft.truncate(room);
        mutator.references.attach(draft, room, heard, is_own, &mut mutator.random);
        let comparisons = self.compares && matches!(self.phase, Phase::Baseline | Phase::Log)
            || self.inquiry.has_checksum;
        let extra = size_of_messages(draft.steps()).saturating_sub(self.subject.len()) as u64
            * BYTE_FUEL
            + if way.is_some_and(Way::is_costly) { CIRCUMSTANCE_FUEL } else { 0 };
        let extra = extra.min(2 * CIRCUMSTANCE_FUEL).max(mutator.waits.fuel_for(draft.steps()));
        let effort = match self.effort {
            Effort::Quick { fuel } => Effort::Quick { fuel: fuel.saturating_add(extra) },
            effort => effort,
        };
        self.options = options(effort, comparisons);
        self.options
    }

    /// Mends a checksum that `run` failed. Says whether the draft is to be played again.
    pub fn repair(&mut self, draft: &mut Draft, run: &Run, mutator: &Mutator) -> bool {
        self.repairs += 1;
        self.inquiry.is_over()
            && self.inquiry.has_checksum
            && self.repairs <= MOST_REPAIRS
            && run.outcome == Outcome::Completed
            && mutator.checksums.repair(draft, &run.comparisons)
    }

    /// Whether a new count of some edge, or a new sequence of states, is reason to keep `steps`.
    pub fn keeps_counts(&self, steps: &[Step], way: Option<Way>) -> bool {
        !way.is_some_and(Way::is_noisy)
            && !steps.iter().any(|step| matches!(step, Step::Wait { .. } | Step::Fill))
            && self.prefix_size + size_of_messages(steps) <= LARGE_CONVERSATION
    }

    /// Notes that the last mutant joined the corpus, so the key bytes are still paying.
    pub fn reward(&mut self, edges: usize, mutator: &mut Mutator) {
        mutator.ways.reward(edges);
        self.result.edges += edges;
        self.result.entries += 1;
        self.key_misses = 0;
    }

    /// Takes the result of the mutant that was prepared last.
    pub fn observe(&mut self, steps: &[Step], run: &Run, corpus: &Corpus, mutator: &mut Mutator) {
        self.runs += 1;
        if !self.inquiry.is_over() {
            let message = steps.first().and_then(Step::message).unwrap_or_default();
            return self.inquiry.answer(message, run, mutator);
        }
        if matches!(self.phase, Phase::Mutate | Phase::Reorder) {
            // A mutant plays only some of its entry's steps, so it is compared as far as those go.
            if let Some(&node) = self.path.get(self.used - 1).filter(|_| !self.place.follow) {
                self.offspring.mutants += 1;
                self.offspring.on_path += u64::from(node == corpus.states.position());
            }
            return;
        }
        if self.phase == Phase::Baseline {
            // The entry's own edits may get the flight turned away before any field is looked at.
            let flight = run.steps.first().and_then(|step| step.flight.as_ref()?.step.message());
            let (message, stage) =
                flight.map_or((&self.subject[..], 0), |flight| (flight, self.place.step));
            let message = if self.source[0].message().is_some() { message } else { &[] };
            mutator.sweep.begin(message, stage, &corpus.replacements, &mut mutator.random);
            mutator.fields.begin(&self.subject, &run.comparisons);
        }
        let last = run.steps.last().filter(|_| !run.tainted);
        let (edges, fuel) = last.map_or((0, 0), |step| (signature(hits(run, step)), step.fuel));
        let next = match self.phase {
            Phase::Baseline
                if run.outcome == Outcome::Cut
                    && run.dead_end.is_none()
                    && self.effort != Effort::Full =>
            {
                // If the entry's own step needs more, so will its mutants.
                if self.place.follow || self.energy.is_slow {
                    self.phase = Phase::Mutate;
                } else {
                    self.effort = Effort::Full;
                }
                return;
            }
            Phase::Baseline if self.compares && !self.place.first && mutator.random.chance(50) => {
                // A mutant shows other comparisons, and tells equal bytes apart.
                mutator.mutate_bytes(&mut self.subject, corpus);
                self.phase = Phase::Log;
                return;
            }
            Phase::Edit(index) => {
                // A longer message burns more fuel without getting anywhere.
                let same_size = mutator.solver.edits()[index].keeps_size();
                if same_size && edges == self.signature && fuel > self.fuel {
                    (self.best, self.fuel) = (Some(index), fuel);
                }
                index + 1
            }
            _ => {
                (self.signature, self.fuel) = (edges, fuel);
                let log = if run.tainted { &[][..] } else { &run.comparisons };
                let most =
                    if self.place.first && self.climbs == 0 { FIRST_EDITS } else { LATER_EDITS };
                let Mutator { solver, tokens, random, fields, ways, .. } = mutator;
                let layout = ways.has(Way::Fields).then(|| fields.layout(&self.subject));
                solver.solve((&self.subject, layout.as_deref()), log, most, tokens, random);
                0
            }
        };
        self.phase = if next < mutator.solver.edits().len() {
            Phase::Edit(next)
        } else if let Some(best) = self.best.take().filter(|_| self.climbs < CLIMBS) {
            mutator.solver.edits()[best].apply(&mut self.subject);
            self.climbs += 1;
            Phase::Log
        } else {
            Phase::Mutate
        };
    }
}
