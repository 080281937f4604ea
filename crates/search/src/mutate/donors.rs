//! Chooses the steps that a mutant borrows from other conversations.

use statewalk_conversation::Step;

use super::Random;
use crate::corpus::Corpus;
use crate::draft::Route;
use crate::tuning::{DONOR_DRAWS, FAVOURED_CHANCE, MAX_MESSAGE, WORKED_CHANCE};

/// A step that did something of note, in its conversation.
#[derive(Clone, Copy)]
pub struct Donor<'a> {
    pub before: &'a [Step],
    /// The step and those after it. Never empty.
    pub steps: &'a [Step],
}

impl<'a> Donor<'a> {
    /// Any message, as a rule.
    pub fn draw(corpus: &'a Corpus, random: &mut Random) -> Self {
        Self::suiting(corpus, random, |_| true)
    }

    /// One that likely suits `route`: the peer's input and the wire speak different protocols.
    pub fn draw_for(route: Route, corpus: &'a Corpus, random: &mut Random) -> Self {
        let is_input = route == Route::Input;
        Self::suiting(corpus, random, |step| (Route::of(step) == Route::Input) == is_input)
    }

    pub fn step(self) -> &'a Step {
        &self.steps[0]
    }

    pub fn message(self) -> &'a [u8] {
        self.step().message().unwrap_or_default()
    }

    fn suiting(corpus: &'a Corpus, random: &mut Random, suits: impl Fn(&Step) -> bool) -> Self {
        static NOTHING: [Step; 1] = [Step::Send { connection: 0, bytes: Vec::new() }];
        let mut donors = (0..DONOR_DRAWS).filter_map(|_| {
            let among = if random.chance(WORKED_CHANCE) && !corpus.worked.is_empty() {
                &corpus.worked
            } else if random.chance(FAVOURED_CHANCE) {
                &corpus.favoured
            } else {
                &corpus.varied
            };
            let spot = &corpus.spots[*random.pick(among)?];
            let all = corpus.entries[spot.entry].material();
            // What a wait or a hang-up shows was set up by the message before it.
            let at = all[..=spot.step].iter().rposition(|step| step.message().is_some())?;
            let (before, steps) = all.split_at(at);
            Some(Self { before, steps })
        });
        let is_message = |step: &Step| step.message().is_some_and(|it| it.len() <= MAX_MESSAGE);
        let found = donors.find(|donor| is_message(donor.step()) && suits(donor.step()));
        found.unwrap_or(Self { before: &[], steps: &NOTHING })
    }
}
