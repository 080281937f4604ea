//! Chooses the steps that a mutant borrows from other conversations.

use statewalk_conversation::Step;

use crate::corpus::Corpus;
use crate::draft::{Route, Service};
use crate::random::Random;
use crate::schedule::Queue;
use crate::tuning::{ANSWERED_CHANCE, DONOR_DRAWS, FAVOURED_CHANCE, MAX_MESSAGE};

/// Chance that a message is borrowed from the same service. Two may well share a protocol.
const SAME_SERVICE_CHANCE: usize = 85;
/// A service that few entries talk to takes this many times the usual draws.
const SERVICE_ROUNDS: usize = 4;

/// A step that reached new coverage, in its conversation.
#[derive(Clone, Copy)]
pub struct Donor<'a> {
    pub before: &'a [Step],
    /// The step and those after it. Never empty.
    pub steps: &'a [Step],
}

static EMPTY: [Step; 1] = [Step::Send { connection: 0, bytes: Vec::new() }];
const NOTHING: Donor<'_> = Donor { before: &[], steps: &EMPTY };

impl<'a> Donor<'a> {
    pub fn step(self) -> &'a Step {
        &self.steps[0]
    }

    pub fn service(self) -> Service {
        Service::of(Route::of(self.step()), self.before)
    }

    pub fn message(self) -> &'a [u8] {
        self.step().message().unwrap_or_default()
    }
}

/// The corpus, with the queue that says which of its steps are worth borrowing.
#[derive(Clone, Copy)]
pub struct Donors<'a> {
    pub corpus: &'a Corpus,
    pub queue: &'a Queue,
}

impl<'a> Donors<'a> {
    /// Any message, or an empty one if a few draws find none.
    pub fn draw(self, random: &mut Random) -> Donor<'a> {
        self.suiting(random, |_| true).unwrap_or(NOTHING)
    }

    /// One that likely suits `route`: the peer's input and the wire speak different protocols,
    /// and so may each socket and backend.
    pub fn draw_for(self, route: Route, service: Service, random: &mut Random) -> Donor<'a> {
        let is_input = route == Route::Input;
        let suits = |it: Donor<'_>| (Route::of(it.step()) == Route::Input) == is_input;
        let same = if is_input { None } else { self.of_service(service, random) };
        same.filter(|&it| suits(it)).or_else(|| self.suiting(random, suits)).unwrap_or(NOTHING)
    }

    /// Most often one that was sent to `service`, if the corpus talks to several.
    pub fn of_service(self, service: Service, random: &mut Random) -> Option<Donor<'a>> {
        let is_wanted = self.corpus.has_services && random.chance(SAME_SERVICE_CHANCE);
        let rounds = if is_wanted { SERVICE_ROUNDS } else { 0 };
        (0..rounds).find_map(|_| self.suiting(random, |it| it.service() == service))
    }

    fn suiting(self, random: &mut Random, suits: impl Fn(Donor<'_>) -> bool) -> Option<Donor<'a>> {
        let mut donors = (0..DONOR_DRAWS).filter_map(|_| {
            let among = if random.chance(ANSWERED_CHANCE) && !self.queue.answered.is_empty() {
                &self.queue.answered
            } else if random.chance(FAVOURED_CHANCE) {
                &self.queue.favoured
            } else {
                &self.queue.covering
            };
            let point = &self.queue.points[*random.pick(among)?];
            let all = self.corpus.entries[point.entry].literal_steps();
            // What a wait or a hang-up shows was set up by the message before it.
            let at = all[..=point.step].iter().rposition(|step| step.message().is_some())?;
            let (before, steps) = all.split_at(at);
            Some(Donor { before, steps })
        });
        let is_message = |step: &Step| step.message().is_some_and(|it| it.len() <= MAX_MESSAGE);
        donors.find(|&donor| is_message(donor.step()) && suits(donor))
    }
}
