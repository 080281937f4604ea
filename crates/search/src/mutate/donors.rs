//! Chooses the steps that a mutant borrows from other conversations.

use statewalk_conversation::Step;

use crate::corpus::Corpus;
use crate::draft::Route;
use crate::random::Random;
use crate::schedule::Queue;
use crate::tuning::{ANSWERED_CHANCE, DONOR_DRAWS, FAVOURED_CHANCE, MAX_MESSAGE};

/// A step that reached new coverage, in its conversation.
#[derive(Clone, Copy)]
pub struct Donor<'a> {
    pub before: &'a [Step],
    /// The step and those after it. Never empty.
    pub steps: &'a [Step],
}

impl<'a> Donor<'a> {
    pub fn step(self) -> &'a Step {
        &self.steps[0]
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
        self.suiting(random, |_| true)
    }

    /// One that likely suits `route`: the peer's input and the wire speak different protocols.
    pub fn draw_for(self, route: Route, random: &mut Random) -> Donor<'a> {
        let is_input = route == Route::Input;
        self.suiting(random, |step| (Route::of(step) == Route::Input) == is_input)
    }

    fn suiting(self, random: &mut Random, suits: impl Fn(&Step) -> bool) -> Donor<'a> {
        static NOTHING: [Step; 1] = [Step::Send { connection: 0, bytes: Vec::new() }];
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
        let found = donors.find(|donor| is_message(donor.step()) && suits(donor.step()));
        found.unwrap_or(Donor { before: &[], steps: &NOTHING })
    }
}
