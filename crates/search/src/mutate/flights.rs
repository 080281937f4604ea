//! Changes what becomes of a live flight, other than by mutating its bytes.

use statewalk_conversation::{Edit, Step};

use super::{Material, Mutator};
use crate::draft::{Draft, Route};
use crate::fields::framing::replace;
use crate::tuning::{DONOR_MUTATION_CHANCE, MAX_MESSAGE};

impl Mutator {
    /// Drops, repeats or cuts the flight.
    pub(super) fn change_flight(&mut self, draft: &mut Draft, material: Material<'_>) {
        let step = &material.source[0];
        match (self.random.below(5), step.message()) {
            (0, _) => draft.extend(&[Step::Forward(Edit::Drop), Step::FORWARD]),
            (2.., Some(own)) => draft.send(Route::Flight, &own[..self.random.below(own.len())]),
            _ => {
                draft.push(&Step::Forward(Edit::Repeat));
                draft.push(step);
                self.mutate_last(draft, material, DONOR_MUTATION_CHANCE);
            }
        }
    }

    /// Puts another flight in its place, or joins one to it, or sends one beside it.
    pub(super) fn transplant_flight(&mut self, draft: &mut Draft, material: Material<'_>) {
        let (step, other) = (&material.source[0], self.borrowed(material));
        let is_first = self.random.coin();
        match (self.random.below(4), step.message()) {
            (kind @ 1.., Some(own)) => {
                draft.send(Route::Flight, other);
                self.mutate_last(draft, material, DONOR_MUTATION_CHANCE);
                if let Some(bytes) = draft.last_message().filter(|_| kind > 1) {
                    let at = if is_first { 0 } else { bytes.len() };
                    replace(bytes, at..at, own);
                    bytes.truncate(MAX_MESSAGE.max(own.len()));
                }
            }
            _ => {
                if is_first {
                    draft.push(step);
                }
                draft.send(Route::Connection(0), other);
                self.mutate_last(draft, material, DONOR_MUTATION_CHANCE);
                if !is_first {
                    draft.push(step);
                }
            }
        }
    }
}
