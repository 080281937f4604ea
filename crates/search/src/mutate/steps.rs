//! Changes the order of a conversation's steps, and brings in those of others.

use statewalk_conversation::Step;

use super::{Donor, Material, Mutator, Way};
use crate::corpus::Corpus;
use crate::draft::{Draft, Route};
use crate::tuning::*;

#[derive(Clone, Copy)]
enum Transplant {
    Replace,
    Insert,
    Append,
    /// Some steps of another conversation, in its order.
    Splice,
    /// Some bugs need several known messages in a row, with no new edge between them.
    Chain,
    /// The conversation's own messages once more, all about one thing.
    Retrace,
}

const TRANSPLANTS: [(usize, Transplant); 6] = [
    (6, Transplant::Retrace),
    (18, Transplant::Replace),
    (16, Transplant::Insert),
    (20, Transplant::Append),
    (10, Transplant::Splice),
    (10, Transplant::Chain),
];

impl Mutator {
    /// Fills the empty `draft` with steps that change state, mostly that of `variable`.
    pub fn reorder(&mut self, draft: &mut Draft, material: Material<'_>, variable: Option<u32>) {
        let corpus = material.corpus;
        for _ in 0..self.random.size(STEP_SPAN) {
            let mover = corpus.movers.draw(variable, &mut self.random);
            let step = mover.map(|(entry, step)| &corpus.entries[entry].material()[step]);
            draft.push(step.unwrap_or_else(|| Donor::draw(corpus, &mut self.random).step()));
        }
        self.mutate_last(draft, material, MOVER_MUTATION_CHANCE);
    }

    /// A step to try after `prefix`, in place of any that the entry has there.
    pub fn stand_in(&mut self, corpus: &Corpus, prefix: &[Step]) -> Option<Step> {
        if !self.ways.has(Way::Transplant) {
            let own = self.random.pick(prefix).filter(|step| !step.is_live());
            return own.filter(|_| self.ways.has(Way::Steps)).cloned();
        }
        let mut draft = Draft::default();
        let step = Donor::draw(corpus, &mut self.random).step();
        match prefix.iter().rfind(|step| matches!(step, Step::Send { .. })) {
            Some(last) if Route::of(step) != Route::Input => draft.push_on(Route::of(last), step),
            _ => draft.push(step),
        }
        draft.steps().first().cloned()
    }

    /// Deletes, repeats or swaps. Like the next, it returns how many steps of the source it used.
    pub(super) fn change_steps(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let Material { source, follow, .. } = material;
        let span = self.random.size(STEP_SPAN);
        let other = span.min(source.len() - 1);
        match self.random.below(4) {
            0 if other > 0 && !follow => draft.push(&source[other]),
            1 if other > 0 => {
                draft.push(&source[other]);
                draft.extend(&source[1..other]);
                draft.push(&source[0]);
            }
            _ => {
                let times = if span == STEP_SPAN { self.random.size(MAX_STEPS / 2) } else { span };
                let is_small = source[0].message().is_some_and(|it| it.len() <= MAX_MESSAGE);
                (0..=if is_small { times } else { 1 }).for_each(|_| draft.push(&source[0]));
                self.mutate_last(draft, material, DONOR_MUTATION_CHANCE);
                return 1;
            }
        }
        other + 1
    }

    pub(super) fn transplant(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let (step, route) = (&material.source[0], material.route());
        let span = self.random.size(STEP_SPAN);
        match self.random.weighted(&TRANSPLANTS) {
            Transplant::Splice if route != Route::Input => {
                let donor = Donor::draw_for(route, material.corpus, &mut self.random);
                let (theirs, ours) = (Route::of(donor.step()), route);
                for step in donor.steps.iter().take(span + 1) {
                    // Its other connections stay other connections.
                    let own = Route::of(step);
                    draft.push_on(
                        if own == theirs {
                            ours
                        } else if own == ours {
                            theirs
                        } else {
                            own
                        },
                        step,
                    );
                }
            }
            Transplant::Chain | Transplant::Splice => {
                draft.push(step);
                let name = if self.random.chance(50) { self.any_name(material) } else { None };
                for _ in 0..=span {
                    self.borrow_as_it_is(draft, route, material);
                    if let Some(message) = draft.last_message() {
                        self.adapt(message, name);
                    }
                }
                return self.perhaps_finish(draft, material);
            }
            Transplant::Retrace if !step.is_live() => {
                draft.push(step);
                let name = self.any_name(material);
                let own = material
                    .prefix
                    .iter()
                    .chain(material.source)
                    .filter(|own| Route::of(own) == route);
                let own = own.filter_map(Step::message).filter(|it| it.len() <= MAX_MESSAGE);
                // The first message most often opens the session, and the last ends it.
                let inner = own.clone().count().saturating_sub(2);
                for message in own.skip(1).take(inner) {
                    if self.random.below(inner) < STEP_SPAN {
                        draft.send(route, message);
                        draft
                            .last_message()
                            .into_iter()
                            .for_each(|message| self.adapt(message, name));
                    }
                }
                return self.perhaps_finish(draft, material);
            }
            Transplant::Insert if !material.follow => {
                self.borrow(draft, route, material, DONOR_MUTATION_CHANCE);
                draft.push(step);
            }
            Transplant::Append if !material.follow => {
                draft.push(step);
                self.borrow(draft, route, material, DONOR_MUTATION_CHANCE);
            }
            _ => self.borrow(draft, route, material, DONOR_MUTATION_CHANCE),
        }
        1
    }

    /// What several messages have set up often shows only when it is taken down again.
    fn perhaps_finish(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        if material.source[0].is_live() || !self.random.chance(FINISH_CHANCE) {
            return 1;
        }
        draft.extend(&material.source[1..]);
        if self.ways.has(Way::Disconnect) && material.surroundings.has_connections {
            draft.push(&Step::Close { connection: material.route().connection() });
        }
        material.source.len()
    }

    /// Adds a message of another conversation on `route`, mutated by `chance`.
    pub(super) fn borrow(
        &mut self,
        draft: &mut Draft,
        route: Route,
        material: Material<'_>,
        chance: usize,
    ) {
        self.borrow_as_it_is(draft, route, material);
        match draft.last_message() {
            Some(message) if self.random.chance(ADAPTATION_CHANCE) => {
                let name = self.any_name(material);
                self.adapt(message, name);
            }
            _ => self.mutate_last(draft, material, chance),
        }
    }

    fn borrow_as_it_is(&mut self, draft: &mut Draft, route: Route, material: Material<'_>) {
        let is_own = !self.ways.has(Way::Transplant)
            || !material.source[0].is_live() && self.random.chance(OWN_DONOR_CHANCE);
        draft.send(
            route,
            if is_own { material.own(&mut self.random) } else { self.borrowed(material) },
        );
    }
}
