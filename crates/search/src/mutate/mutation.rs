//! The kinds of random mutation, and how a mutant is made from the steps that follow a snapshot.
//!
//! A new variant of [`Mutation`] needs an arm in `profile`, `weigh_mutations` and `mutate`.

use statewalk_conversation::Step;
use strum::{IntoStaticStr, VariantArray};

use super::{Donors, Mutator};
use crate::config::Technique;
use crate::draft::{Draft, Route, Service};
use crate::fields::framing::starts_as_text;
use crate::player::Surroundings;
use crate::random::Random;
use crate::tuning::*;

/// These multiply the share of a mutation at a step that suits it badly, or very badly.
const SELDOM: f64 = 1.0 / 8.0;
const RARELY: f64 = 1.0 / 16.0;
/// The share of `Fields` in text with lengths is divided by this, since `Text` does most there.
const TEXT_FIELDS_DIVISOR: f64 = 3.0;

/// A kind of random mutation. Saved campaigns know each by its name, which must not change.
#[derive(Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
pub enum Mutation {
    Bytes,
    Fields,
    Text,
    Reference,
    Steps,
    Transplant,
    Clients,
    Disconnect,
    Segments,
    Wait,
    Stall,
    #[strum(serialize = "Order")]
    ThreadOrder,
    #[strum(serialize = "Fail")]
    FailingCall,
    Socket,
    Backend,
    Source,
    Signal,
}

/// How the search treats a mutation and its mutants.
#[derive(Default)]
pub struct Profile {
    /// Its share of the time before any yield is known. All shares add up to about 130.
    pub share: f64,
    /// The `--without` name that leaves it out.
    pub technique: Option<Technique>,
    /// It only edits the step's own message, and brings in no value from a reply.
    pub is_local: bool,
    /// It has the target do far more than answer a message, so its runs get more fuel.
    pub is_costly: bool,
    /// It changes how often edges are taken, so a new count is no reason to keep its mutant.
    pub is_noisy: bool,
}

impl Mutation {
    pub fn profile(self) -> Profile {
        use Technique::*;
        let plain = |share, it| Profile { share, technique: Some(it), ..Profile::default() };
        let noisy = |share, it| Profile { is_noisy: true, ..plain(share, it) };
        match self {
            Self::Bytes => Profile { share: 36.0, is_local: true, ..Profile::default() },
            Self::Fields => Profile { is_local: true, ..plain(20.0, Fields) },
            Self::Text => Profile { is_local: true, ..plain(30.0, Words) },
            Self::Reference => plain(1.5, References),
            Self::Steps => plain(4.0, Messages),
            Self::Transplant => plain(14.0, Transplants),
            Self::Clients => Profile { is_costly: true, ..plain(7.0, Clients) },
            Self::Disconnect => Profile { is_costly: true, ..plain(4.0, Disconnects) },
            Self::Segments => plain(2.5, Segments),
            Self::Wait => Profile { is_costly: true, ..noisy(3.5, Waits) },
            Self::Stall => noisy(2.0, Stalls),
            Self::ThreadOrder => Profile { is_costly: true, ..noisy(2.0, ThreadOrders) },
            Self::FailingCall => noisy(8.0, FailingCalls),
            Self::Socket => Profile { is_costly: true, ..plain(6.0, Sockets) },
            Self::Backend => Profile { is_costly: true, ..plain(10.0, Backends) },
            Self::Source => Profile { is_costly: true, ..noisy(0.5, Sources) },
            Self::Signal => Profile { is_costly: true, ..noisy(0.5, Signals) },
        }
    }
}

/// What a mutant is made from.
#[derive(Clone, Copy)]
pub struct Material<'a> {
    pub donors: Donors<'a>,
    /// The steps that led to the snapshot.
    pub prefix: &'a [Step],
    pub surroundings: &'a Surroundings,
    /// The step to mutate and those after it. Never empty.
    pub source: &'a [Step],
    /// The first of `source` is a placeholder: the batch tries other messages after the prefix.
    pub extends: bool,
}

impl<'a> Material<'a> {
    /// Where the step's bytes go, or for one such as a wait, where the last message went.
    pub(super) fn route(self) -> Route {
        let step = &self.source[0];
        let has_route = !step.is_modifier() && !matches!(step, Step::Wait { .. });
        let last = || self.prefix.iter().rfind(|step| matches!(step, Step::Send { .. }));
        Route::of(if has_route { step } else { last().unwrap_or(step) })
    }

    pub fn service(self) -> Service {
        Service::of(self.route(), self.prefix)
    }

    /// A message from anywhere in the same conversation.
    pub(super) fn own(self, random: &mut Random) -> &'a [u8] {
        let steps = self.prefix.iter().chain(&self.source[usize::from(self.extends)..]);
        let mut messages = steps.filter_map(Step::message).filter(|it| it.len() <= MAX_MESSAGE);
        let count = messages.clone().count();
        messages.nth(random.below(count)).unwrap_or_default()
    }

    /// A message of the same conversation, recent ones most often.
    pub(super) fn earlier(self, random: &mut Random) -> &'a [u8] {
        let steps = self.prefix.iter().chain(&self.source[..usize::from(!self.extends)]).rev();
        let messages = steps.filter_map(Step::message).filter(|it| it.len() <= MAX_MESSAGE);
        let count = messages.clone().count();
        messages.clone().nth(random.size(count) - 1).unwrap_or_default()
    }
}

impl Mutator {
    /// Starts a batch: multiplies each mutation's share by how well it suits the step.
    pub fn weigh_mutations(&mut self, material: Material<'_>) {
        let Material { surroundings, source, extends, .. } = material;
        let message = source[0].message();
        let is_text = message.is_some_and(starts_as_text);
        let has_lengths = message.is_some_and(|it| !self.fields.layout(it).lengths.is_empty());
        let (is_direct, is_flight) = (!source[0].is_live(), matches!(source[0], Step::Forward(_)));
        let has_reply = surroundings.heard.replies().len() > 0;
        let can_connect = is_direct && surroundings.has_connections;
        let when = |suits: bool| f64::from(u8::from(suits));
        self.mix.begin(|mutation| match mutation {
            Mutation::Bytes => when(message.is_some()),
            Mutation::Fields if is_text => when(has_lengths) / TEXT_FIELDS_DIVISOR,
            Mutation::Fields => when(message.is_some()) * if has_lengths { 1.0 } else { SELDOM },
            Mutation::Text => when(is_text),
            Mutation::Reference => when(is_direct && message.is_some() && has_reply),
            Mutation::Transplant if extends => FOLLOW_TRANSPLANTS,
            Mutation::Steps | Mutation::Transplant | Mutation::FailingCall => 1.0,
            Mutation::Clients | Mutation::Disconnect => when(can_connect),
            Mutation::Segments => when(!is_flight && message.is_some()),
            Mutation::Wait => when(is_direct).max(SELDOM),
            Mutation::Stall => when(is_direct && surroundings.has_streams),
            // The step itself may start a thread.
            Mutation::ThreadOrder => when(surroundings.threads > 1).max(RARELY),
            Mutation::Socket => when(is_direct && !surroundings.sockets.is_empty()),
            Mutation::Backend => when(is_direct && !surroundings.backends.is_empty()),
            Mutation::Source => when(can_connect && !surroundings.sources.is_empty()),
            Mutation::Signal => when(is_direct && !surroundings.signals.is_empty()),
        });
    }

    /// Fills the empty `draft`. Returns how many steps of the source it stands for.
    pub fn mutate(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let (step, mut used) = (&material.source[0], 1);
        let is_flight = matches!(step, Step::Forward(_));
        match self.mix.choose(&mut self.random) {
            Mutation::Bytes => draft.push_edited(step, |it| self.mutate_bytes(it, material.donors)),
            Mutation::Fields => draft.push_edited(step, |it| self.mutate_fields(it, material)),
            Mutation::Text => draft.push_edited(step, |it| self.mutate_text(it, material)),
            Mutation::Reference => draft.push_edited(step, |it| self.quote_reply(it, material)),
            Mutation::Steps if is_flight => self.change_flight(draft, material),
            Mutation::Transplant if is_flight => self.transplant_flight(draft, material),
            Mutation::Steps => used = self.change_steps(draft, material),
            Mutation::Transplant => used = self.transplant(draft, material),
            Mutation::Clients => self.add_client(draft, material),
            Mutation::Disconnect => self.disconnect(draft, material),
            Mutation::Segments => used = self.segment(draft, material),
            Mutation::Wait => self.let_time_pass(draft, material),
            Mutation::Stall => self.stall(draft, material),
            Mutation::ThreadOrder => self.reorder_threads(draft, material),
            Mutation::FailingCall => self.fail_a_call(draft, material),
            Mutation::Socket => self.use_other_socket(draft, material),
            Mutation::Backend => self.act_as_backend(draft, material),
            Mutation::Source => self.change_source(draft, material),
            Mutation::Signal => self.signal(draft, material),
        }
        self.add_tail(draft, material.source, used)
    }

    /// Mutates the draft's last message, by `chance`.
    pub fn mutate_last(&mut self, draft: &mut Draft, material: Material<'_>, chance: usize) {
        if let Some(message) = draft.last_message().filter(|_| self.random.chance(chance)) {
            let is_text = starts_as_text(message);
            let shaped = if is_text { Mutation::Text } else { Mutation::Fields };
            match self.mix.has(shaped) && self.random.coin() {
                true if is_text => self.mutate_text(message, material),
                true => self.mutate_fields(message, material),
                false => self.mutate_bytes(message, material.donors),
            }
        }
    }

    /// A message of the corpus that reached new coverage, and suits the step's route.
    pub(super) fn borrowed<'a>(&mut self, material: Material<'a>) -> &'a [u8] {
        material.donors.draw_for(material.route(), material.service(), &mut self.random).message()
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
