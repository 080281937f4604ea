//! Changes what becomes of a live flight, other than by mutating its bytes.

use statewalk_conversation::{Edit, Step};

use super::steps::donor_for;
use super::{Mutator, replace};
use crate::corpus::Corpus;
use crate::draft::{Draft, Route};
use crate::tuning::{DONOR_MUTATION_CHANCE, MAX_MESSAGE};

#[derive(Clone, Copy)]
enum Change {
    Drop,
    Repeat,
    Replace,
    /// Another flight is joined to this one, at either end.
    Join,
    /// Another is sent by itself, before or after.
    Inject,
    Cut,
    Wait,
}

const CHANGES: [(usize, Change); 7] = [
    (1, Change::Drop),
    (1, Change::Repeat),
    (6, Change::Replace),
    (12, Change::Join),
    (6, Change::Inject),
    (3, Change::Cut),
    (1, Change::Wait),
];

impl Mutator {
    /// Fills the empty `draft` with a change of `step`, and says that it stands for one step.
    pub(super) fn change_flight(
        &mut self,
        draft: &mut Draft,
        step: &Step,
        corpus: &Corpus,
    ) -> usize {
        let other =
            donor_for(Route::Flight, corpus, &mut self.random)[0].message().unwrap_or_default();
        let is_first = self.random.chance(50);
        match (self.random.weighted(&CHANGES), step.message()) {
            (Change::Drop, _) => draft.extend(&[Step::Forward(Edit::Drop), Step::FORWARD]),
            (Change::Repeat, _) => {
                draft.extend(&[Step::Forward(Edit::Repeat), step.clone()]);
                self.mutate_last(draft, corpus, DONOR_MUTATION_CHANCE);
            }
            (change @ (Change::Replace | Change::Join), Some(own)) => {
                draft.send(Route::Flight, other);
                self.mutate_last(draft, corpus, DONOR_MUTATION_CHANCE);
                if let (Change::Join, Some(bytes)) = (change, draft.last_message()) {
                    let at = if is_first { 0 } else { bytes.len() };
                    replace(bytes, at..at, own);
                    bytes.truncate(MAX_MESSAGE.max(own.len()));
                }
            }
            (Change::Cut, Some(own)) => {
                draft.send(Route::Flight, &own[..self.random.below(own.len())])
            }
            (Change::Wait, _) => draft.extend(&[self.wait(), step.clone()]),
            _ => {
                if is_first {
                    draft.push(step);
                }
                draft.send(Route::Connection(0), other);
                self.mutate_last(draft, corpus, DONOR_MUTATION_CHANCE);
                if !is_first {
                    draft.push(step);
                }
            }
        }
        1
    }
}
