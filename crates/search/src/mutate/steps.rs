//! Makes a mutant's steps from those that follow a snapshot.

use statewalk_conversation::Step;

use super::{Mutator, Random};
use crate::corpus::Corpus;
use crate::draft::{Draft, Route};
use crate::tuning::*;

/// What a mutant is made from.
#[derive(Clone, Copy)]
pub struct Material<'a> {
    pub corpus: &'a Corpus,
    /// The steps that led to the snapshot.
    pub prefix: &'a [Step],
    /// The step to mutate and those after it. Never empty.
    pub source: &'a [Step],
    /// The first of `source` only stands in for any message.
    pub follow: bool,
}

#[derive(Clone, Copy)]
enum Change {
    Replace,
    Insert,
    Append,
    Delete,
    Repeat,
    Swap,
    Splice,
    Chain,
    Split,
    Join,
    Close,
    Reconnect,
    Interleave,
    Wait,
}

/// New connections and waits are rare, as they cost the target many times what a message does.
const CHANGES: [(usize, Change); 14] = [
    (18, Change::Replace),
    (16, Change::Insert),
    (20, Change::Append),
    (6, Change::Delete),
    (8, Change::Repeat),
    (5, Change::Swap),
    (10, Change::Splice),
    (5, Change::Chain),
    (4, Change::Split),
    (4, Change::Join),
    (3, Change::Close),
    (3, Change::Reconnect),
    (2, Change::Interleave),
    (1, Change::Wait),
];

/// A step that did something of note, and the rest of its conversation. Never empty.
pub fn donor<'a>(corpus: &'a Corpus, random: &mut Random) -> &'a [Step] {
    static NOTHING: [Step; 1] = [Step::Send { connection: 0, bytes: Vec::new() }];
    let among = if random.chance(FAVOURED_CHANCE) { &corpus.favoured } else { &corpus.varied };
    let spot = random.pick(among).map(|&spot| &corpus.spots[spot]);
    spot.map_or(&NOTHING, |spot| &corpus.entries[spot.entry].material()[spot.step..])
}

/// A donor that likely suits `route`: the peer's input and the wire speak different protocols.
pub(super) fn donor_for<'a>(route: Route, corpus: &'a Corpus, random: &mut Random) -> &'a [Step] {
    let suits = |steps: &&[Step]| (Route::of(&steps[0]) == Route::Input) == (route == Route::Input);
    (0..DONOR_DRAWS)
        .map(|_| donor(corpus, random))
        .find(suits)
        .unwrap_or_else(|| donor(corpus, random))
}

impl Mutator {
    /// Fills the empty `draft`. Returns how many steps of the source it stands for.
    pub fn mutate(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let Material { corpus, source, follow, .. } = material;
        let chance = if follow { FOLLOW_MUTATION_CHANCE } else { STEP_MUTATION_CHANCE };
        let has_bytes = source[0].message().is_some();
        let used = if self.mutates_steps && (!has_bytes || self.random.chance(chance)) {
            match source[0] {
                Step::Forward(_) => self.change_flight(draft, &source[0], corpus),
                _ => self.change_steps(draft, material),
            }
        } else {
            draft.push(&source[0]);
            self.mutate_last(draft, corpus, 100);
            1
        };
        self.add_tail(draft, source, used)
    }

    /// Fills the empty `draft` with steps that change state, mostly that of `variable`.
    pub fn reorder(&mut self, draft: &mut Draft, corpus: &Corpus, variable: Option<u32>) {
        for _ in 0..self.random.size(STEP_SPAN) {
            let mover = corpus.movers.draw(variable, &mut self.random);
            let steps = mover.map(|(entry, step)| &corpus.entries[entry].material()[step..]);
            draft.push(&steps.unwrap_or_else(|| donor(corpus, &mut self.random))[0]);
        }
        self.mutate_last(draft, corpus, MOVER_MUTATION_CHANCE);
    }

    /// Adds some of the steps of `source` after the first `used`. Returns how many are used then.
    fn add_tail(&mut self, draft: &mut Draft, source: &[Step], used: usize) -> usize {
        let wanted = self.random.weighted(&TAILS);
        let count = wanted.min(source.len() - used);
        draft.extend(&source[used..used + count]);
        if source[0].is_live() {
            // A mutant may get further than its parent did.
            draft.forward((wanted - count).min(FURTHER_FLIGHTS));
        }
        used + count
    }

    /// A step to try after a snapshot, in place of any that the entry has there.
    pub fn stand_in(&mut self, corpus: &Corpus) -> Option<Step> {
        self.mutates_steps.then(|| donor(corpus, &mut self.random)[0].clone())
    }

    pub(super) fn mutate_last(&mut self, draft: &mut Draft, corpus: &Corpus, chance: usize) {
        if let Some(message) = draft.last_message().filter(|_| self.random.chance(chance)) {
            self.mutate_bytes(message, corpus);
        }
    }

    pub(super) fn wait(&mut self) -> Step {
        Step::Wait { milliseconds: WAITS[self.random.size(WAITS.len()) - 1] }
    }

    fn change_steps(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let Material { corpus, prefix, source, follow } = material;
        let (step, route) = (&source[0], Route::of(&source[0]));
        let (connection, borrowed) =
            (route.connection(), donor_for(route, corpus, &mut self.random));
        let span = self.random.size(STEP_SPAN);
        let change = match self.random.weighted(&CHANGES) {
            Change::Insert | Change::Append | Change::Delete if follow => Change::Replace,
            Change::Reconnect | Change::Interleave | Change::Splice if route == Route::Input => {
                Change::Chain
            }
            change => change,
        };
        match (change, step.message(), source.get(1)) {
            (Change::Replace | Change::Insert, ..) => {
                draft.push_on(route, &borrowed[0]);
                self.mutate_last(draft, corpus, DONOR_MUTATION_CHANCE);
                if matches!(change, Change::Insert) {
                    draft.push(step);
                }
            }
            (Change::Delete, _, Some(_)) => {
                let next = span.min(source.len() - 1);
                draft.push(&source[next]);
                return next + 1;
            }
            (Change::Repeat, ..) => {
                let times = if span == STEP_SPAN { self.random.size(MAX_STEPS / 2) } else { span };
                (0..=times).for_each(|_| draft.push(step));
                self.mutate_last(draft, corpus, DONOR_MUTATION_CHANCE);
            }
            (Change::Swap, _, Some(_)) => {
                let other = span.min(source.len() - 1);
                draft.push(&source[other]);
                draft.extend(&source[1..other]);
                draft.push(step);
                return other + 1;
            }
            (Change::Splice, ..) => {
                borrowed.iter().take(span + 1).for_each(|step| draft.push_on(route, step));
            }
            (Change::Chain, ..) => {
                // Some bugs need several known messages in a row, with no new edge between them.
                draft.push(step);
                for _ in 0..=span {
                    draft.push_on(route, &donor_for(route, corpus, &mut self.random)[0]);
                }
            }
            (Change::Split, Some(bytes @ [_, _, ..]), _) => {
                let cut = 1 + self.random.below(bytes.len() - 1);
                draft.send(route, &bytes[..cut]);
                draft.send(route, &bytes[cut..]);
            }
            (Change::Join, Some(bytes), next) => {
                let more = next.unwrap_or(&borrowed[0]).message().unwrap_or_default();
                draft.push(step);
                if let Some(joined) = draft.last_message() {
                    joined.extend(more.iter().take(MAX_MESSAGE.saturating_sub(bytes.len())));
                }
                return source.len().min(2);
            }
            (Change::Close, ..) => {
                draft.push(step);
                self.mutate_last(draft, corpus, DONOR_MUTATION_CHANCE);
                draft.push(&Step::Close { connection });
                if source.len() > 1 {
                    draft.push(&Step::open(connection));
                }
            }
            (Change::Reconnect | Change::Interleave, ..) => {
                // The conversation's own start is the likeliest way to be let in again.
                let other = connection ^ u8::from(matches!(change, Change::Interleave));
                draft.push(step);
                draft.push(&Step::open(other));
                let other = Route::Connection(other);
                prefix.iter().chain(source).take(span).for_each(|step| draft.push_on(other, step));
                self.mutate_last(draft, corpus, DONOR_MUTATION_CHANCE);
                draft.push_on(other, &borrowed[0]);
            }
            (Change::Wait, ..) => {
                draft.push(step);
                draft.push(&self.wait());
            }
            _ => {
                draft.push(step);
                draft.push_on(route, &borrowed[0]);
                self.mutate_last(draft, corpus, DONOR_MUTATION_CHANCE);
            }
        }
        1
    }
}
