//! Changes the order of a conversation's steps, and brings in those of others.

use statewalk_conversation::Step;

use super::{Donors, Material, Mutation, Mutator};
use crate::draft::{Draft, Route, Service};
use crate::random::weighted_enum;
use crate::tuning::*;

weighted_enum! {
    enum Transplant {
        /// Repeats the conversation's own messages, with the same name or key put into each.
        Repeat = 6,
        Replace = 18,
        Insert = 16,
        Append = 20,
        /// Some steps of another conversation, in its order.
        Splice = 10,
        /// Some bugs need several known messages in a row, with no new edge between them.
        Chain = 10,
    }
}

impl Mutator {
    /// A step to try after `prefix`, in place of any that the entry has there.
    pub fn placeholder(&mut self, donors: Donors<'_>, prefix: &[Step]) -> Option<Step> {
        if !self.mix.has(Mutation::Transplant) {
            let own = self.random.pick(prefix).filter(|step| !step.is_live());
            return own.filter(|_| self.mix.has(Mutation::Steps)).cloned();
        }
        let mut draft = Draft::default();
        let last = prefix.iter().rfind(|step| matches!(step, Step::Send { .. }));
        let service = last.map_or(Service::USUAL, |last| Service::of(Route::of(last), prefix));
        let same = donors.of_service(service, &mut self.random);
        let step = same.unwrap_or_else(|| donors.draw(&mut self.random)).step();
        match last {
            Some(last) if Route::of(step) != Route::Input => draft.push_on(Route::of(last), step),
            _ => draft.push(step),
        }
        draft.steps().first().cloned()
    }

    /// Deletes, repeats or swaps steps. Returns how many steps of the source it used.
    pub(super) fn change_steps(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let Material { source, extends, .. } = material;
        let span = self.random.size(STEP_SPAN);
        let other = span.min(source.len() - 1);
        match self.random.below(4) {
            0 if other > 0 && !extends => draft.push(&source[other]),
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

    /// Brings in messages of other conversations. Returns how many steps of the source it used.
    pub(super) fn transplant(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let (step, route) = (&material.source[0], material.route());
        let span = self.random.size(STEP_SPAN);
        match Transplant::draw(&mut self.random) {
            Transplant::Splice if route != Route::Input => {
                let donor = material.donors.draw_for(route, material.service(), &mut self.random);
                let (theirs, ours) = (Route::of(donor.step()), route);
                for step in donor.steps.iter().take(span + 1) {
                    // Its other connections stay other connections.
                    let own = Route::of(step);
                    let other = if own == ours { theirs } else { own };
                    draft.push_on(if own == theirs { ours } else { other }, step);
                }
            }
            Transplant::Chain | Transplant::Splice => {
                draft.push(step);
                let name = if self.random.coin() { self.any_name(material) } else { None };
                for _ in 0..=span {
                    self.borrow_as_it_is(draft, route, material);
                    self.adapt(draft, name);
                }
                return self.perhaps_finish(draft, material);
            }
            Transplant::Repeat if !step.is_live() => {
                draft.push(step);
                let name = self.any_name(material);
                let all = material.prefix.iter().chain(material.source);
                let own = all.filter(|own| Route::of(own) == route);
                let own = own.filter_map(Step::message).filter(|it| it.len() <= MAX_MESSAGE);
                // The first message most often opens the session, and the last ends it.
                let inner = own.clone().count().saturating_sub(2);
                for message in own.skip(1).take(inner) {
                    if self.random.below(inner) < STEP_SPAN {
                        draft.send(route, message);
                        self.adapt(draft, name);
                    }
                }
                return self.perhaps_finish(draft, material);
            }
            Transplant::Insert if !material.extends => {
                self.borrow(draft, route, material, DONOR_MUTATION_CHANCE);
                draft.push(step);
            }
            Transplant::Append if !material.extends => {
                draft.push(step);
                self.borrow(draft, route, material, DONOR_MUTATION_CHANCE);
            }
            Transplant::Replace | Transplant::Insert | Transplant::Append | Transplant::Repeat => {
                self.borrow(draft, route, material, DONOR_MUTATION_CHANCE)
            }
        }
        1
    }

    /// At times adds the remaining steps and a close: many bugs show only when a session is freed.
    fn perhaps_finish(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        if material.source[0].is_live() || !self.random.chance(FINISH_CHANCE) {
            return 1;
        }
        draft.extend(&material.source[1..]);
        if self.mix.has(Mutation::Disconnect) && material.surroundings.has_connections {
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
        if self.random.chance(ADAPTATION_CHANCE) {
            let name = self.any_name(material);
            self.adapt(draft, name);
        } else {
            self.mutate_last(draft, material, chance);
        }
    }

    fn borrow_as_it_is(&mut self, draft: &mut Draft, route: Route, material: Material<'_>) {
        let is_own = !self.mix.has(Mutation::Transplant)
            || !material.source[0].is_live() && self.random.chance(OWN_DONOR_CHANCE);
        let message = if is_own { material.own(&mut self.random) } else { self.borrowed(material) };
        draft.send(route, message);
    }
}
