//! Makes a random mutant from the steps that follow a snapshot, in one of the ways.

use statewalk_conversation::Step;

use super::framing::starts_as_text;
use super::{Donor, Mutator, Random, Way};
use crate::Surroundings;
use crate::corpus::Corpus;
use crate::draft::{Draft, Route};
use crate::tuning::*;

/// What a mutant is made from.
#[derive(Clone, Copy)]
pub struct Material<'a> {
    pub corpus: &'a Corpus,
    /// The steps that led to the snapshot.
    pub prefix: &'a [Step],
    pub surroundings: &'a Surroundings,
    /// The step to mutate and those after it. Never empty.
    pub source: &'a [Step],
    /// The first of `source` only stands in for any message.
    pub follow: bool,
}

impl<'a> Material<'a> {
    /// Where the step's bytes go, or for one such as a wait, where the last message went.
    pub(super) fn route(self) -> Route {
        let step = &self.source[0];
        let has_route = !step.is_modifier() && !matches!(step, Step::Wait { .. });
        let last = || self.prefix.iter().rfind(|step| matches!(step, Step::Send { .. }));
        Route::of(if has_route { step } else { last().unwrap_or(step) })
    }

    /// A message from anywhere in the same conversation.
    pub(super) fn own(self, random: &mut Random) -> &'a [u8] {
        let steps = self.prefix.iter().chain(&self.source[usize::from(self.follow)..]);
        let mut messages = steps.filter_map(Step::message).filter(|it| it.len() <= MAX_MESSAGE);
        let count = messages.clone().count();
        messages.nth(random.below(count)).unwrap_or_default()
    }

    /// A message of the same conversation, recent ones most often.
    pub(super) fn earlier(self, random: &mut Random) -> &'a [u8] {
        let steps = self.prefix.iter().chain(&self.source[..usize::from(!self.follow)]).rev();
        let messages = steps.filter_map(Step::message).filter(|it| it.len() <= MAX_MESSAGE);
        let count = messages.clone().count();
        messages.clone().nth(random.size(count) - 1).unwrap_or_default()
    }
}

impl Mutator {
    /// Starts a batch.
    pub fn weigh_ways(&mut self, material: Material<'_>) {
        let Material { surroundings, source, follow, .. } = material;
        let message = source[0].message();
        let is_text = message.is_some_and(starts_as_text);
        let has_lengths = message.is_some_and(|it| !self.fields.layout(it).lengths.is_empty());
        let (is_direct, is_flight) = (!source[0].is_live(), matches!(source[0], Step::Forward(_)));
        let when = |suits: bool| f64::from(u8::from(suits));
        self.ways.begin(|way| match way {
            Way::Bytes => when(message.is_some()),
            Way::Fields if is_text => when(has_lengths) / 3.0,
            Way::Fields => when(message.is_some()) / if has_lengths { 1.0 } else { 8.0 },
            Way::Text => when(is_text),
            Way::Reference => {
                when(is_direct && message.is_some() && surroundings.heard.replies().len() > 0)
            }
            Way::Transplant if follow => FOLLOW_TRANSPLANTS,
            Way::Steps | Way::Transplant | Way::Fail => 1.0,
            Way::Clients | Way::Disconnect => when(is_direct && surroundings.has_connections),
            Way::Segments => when(!is_flight && message.is_some()),
            Way::Wait => 1.0 / if is_direct { 1.0 } else { 8.0 },
            Way::Stall => when(is_direct && surroundings.has_streams),
            // The step itself may start a thread.
            Way::Order => 1.0 / if surroundings.threads > 1 { 1.0 } else { 16.0 },
        });
    }

    /// Fills the empty `draft`. Returns how many steps of the source it stands for.
    pub fn mutate(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let (step, mut used) = (&material.source[0], 1);
        let is_flight = matches!(step, Step::Forward(_));
        match self.ways.choose(&mut self.random) {
            way @ (Way::Bytes | Way::Fields | Way::Text | Way::Reference) => {
                draft.push(step);
                if let Some(message) = draft.last_message() {
                    self.mutate_message(way, message, material);
                }
            }
            Way::Steps if is_flight => self.change_flight(draft, material),
            Way::Transplant if is_flight => self.transplant_flight(draft, material),
            Way::Steps => used = self.change_steps(draft, material),
            Way::Transplant => used = self.transplant(draft, material),
            Way::Clients => self.add_client(draft, material),
            Way::Disconnect => self.disconnect(draft, material),
            Way::Segments => used = self.segment(draft, material),
            Way::Wait => self.let_time_pass(draft, material),
            Way::Stall => self.stall(draft, material),
            Way::Order => self.shuffle(draft, material),
            Way::Fail => self.fail_a_call(draft, material),
        }
        self.add_tail(draft, material.source, used)
    }

    fn mutate_message(&mut self, way: Way, message: &mut Vec<u8>, material: Material<'_>) {
        match way {
            Way::Fields => self.mutate_fields(message, material),
            Way::Text => self.mutate_text(message, material),
            Way::Reference => self.quote_reply(message, &material.surroundings.heard),
            _ => self.mutate_bytes(message, material.corpus),
        }
    }

    /// Mutates the draft's last message, by `chance`.
    pub(super) fn mutate_last(&mut self, draft: &mut Draft, material: Material<'_>, chance: usize) {
        if let Some(message) = draft.last_message().filter(|_| self.random.chance(chance)) {
            let shaped = if starts_as_text(message) { Way::Text } else { Way::Fields };
            let keeps_shape = self.ways.has(shaped) && self.random.chance(50);
            self.mutate_message(if keeps_shape { shaped } else { Way::Bytes }, message, material);
        }
    }

    /// The bytes of some message that did something of note.
    pub(super) fn borrowed<'a>(&mut self, material: Material<'a>) -> &'a [u8] {
        Donor::draw_for(material.route(), material.corpus, &mut self.random).message()
    }

    /// Adds some of the steps of `source` after the first `used`. Returns how many are used then.
    fn add_tail(&mut self, draft: &mut Draft, source: &[Step], used: usize) -> usize {
        let wanted = self.random.weighted(&TAILS);
        let mut count = wanted.min(source.len() - used);
        // A step that only says how the next is played is of no use without that.
        while source[used + count - 1].is_modifier() && used + count < source.len() {
            count += 1;
        }
        draft.extend(&source[used..used + count]);
        if source[0].is_live() {
            // A mutant may get further than its parent did.
            draft.forward(wanted.saturating_sub(count).min(FURTHER_FLIGHTS));
        }
        used + count
    }
}
