//! The whole conversations that wait to be played.

use std::collections::VecDeque;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::Variant;

use crate::corpus::Entry;
use crate::draft::Route;
use crate::fields::Fields;
use crate::fields::framing::split;
use crate::tuning::MAX_STEPS;

/// Where such a conversation came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The user gave it at the start. It is kept even if it is no different in coverage.
    Given,
    /// A given session in one message, cut into several. Snapshots between them make it cheap.
    Split,
    /// It has failed in an earlier build. It is kept, and the search stays near it for a while.
    Fixed,
    /// It came later, and is kept only for something new.
    Imported,
    /// It is from the corpus of the search that this one continues, and is kept likewise.
    Earlier,
    /// It replaces seeds where there are none, and is kept only for something new.
    Starter,
    /// It is the first to open a socket, answer a dial or make a file, and is kept only for something new.
    Derived,
    /// The one connection on which a point reached new edges, such as these, without the others.
    /// If it reaches them too, it takes the point's place.
    Isolated { point: usize, edges: [u32; 2] },
}

impl Origin {
    /// Whether the search has made it from its own runs.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Derived | Self::Isolated { .. })
    }
}

/// First messages for a target of which nothing is known: lines, blocks of lines, and binary
/// with and without lengths. Distinct bytes let a comparison show which of them it read.
pub const STARTERS: [&[u8]; 7] = [
    b"word\r\n",
    b"one two 3 45\n",
    b"first /second third\r\nname: value\r\n\r\n",
    b"\x0babcdefghijk",
    b"\x01\x0aabcdefghij",
    b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
    b"\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0b\x0c\x0e\x0f\x10\x11\x12abcdefghijklmnopqrstuvwxyz",
];

/// A first message for when the corpus has none.
pub fn starter() -> Step {
    Step::send(STARTERS[0])
}

pub struct Seeds {
    queue: VecDeque<(Origin, Vec<Step>)>,
    /// How many in the queue the search has made from its own runs.
    own: usize,
    /// The corpus of an earlier search. Its entries come after the queue, and are read only then,
    /// as they may be many.
    pub earlier: Box<dyn ExactSizeIterator<Item = Conversation>>,
}

impl Seeds {
    pub fn new(given: Vec<Conversation>) -> Self {
        Self { queue: queue(given), own: 0, earlier: Box::new(std::iter::empty()) }
    }

    /// How many of those that the search was given are yet to be played.
    pub fn pending(&self) -> usize {
        self.queue.len() - self.own + self.earlier.len()
    }

    pub fn push_first(&mut self, given: Vec<Step>) {
        self.queue.push_front((Origin::Given, given));
    }

    /// Queues those that have no variant again, once with each of `variants`.
    pub fn repeat_with(&mut self, variants: &[Variant]) {
        let mut plain = self.queue.clone();
        plain.retain(|(_, steps)| Variant::of(steps).is_none());
        for variant in variants {
            for (origin, steps) in &plain {
                self.push(*origin, [&[variant.step()], &steps[..]].concat());
            }
        }
    }

    pub fn push(&mut self, origin: Origin, steps: Vec<Step>) {
        self.own += usize::from(origin.is_own());
        self.queue.push_back((origin, steps));
    }

    pub fn pop(&mut self) -> Option<(Origin, Vec<Step>)> {
        let next = self.queue.pop_front();
        self.own -= usize::from(next.as_ref().is_some_and(|(origin, _)| origin.is_own()));
        let mut earlier = self.earlier.by_ref().filter(|it| !it.steps.is_empty());
        next.or_else(|| Some((Origin::Earlier, earlier.next()?.steps)))
    }
}

/// The given seeds, followed by what is made from them or in their place.
fn queue(mut seeds: Vec<Conversation>) -> VecDeque<(Origin, Vec<Step>)> {
    seeds.retain(|seed| !seed.steps.is_empty());
    let sessions = seeds.iter().filter_map(|seed| match seed.steps.as_slice() {
        [Step::Send { connection: 0, bytes }] => split(bytes),
        _ => None,
    });
    let steps = |parts: Vec<&[u8]>| parts.into_iter().take(MAX_STEPS).map(Step::send).collect();
    let mut made: Vec<_> = sessions.map(|parts| (Origin::Split, steps(parts))).collect();
    if seeds.is_empty() {
        made.extend(STARTERS.map(|message| (Origin::Starter, vec![Step::send(message)])));
    }
    seeds.into_iter().map(|seed| (Origin::Given, seed.steps)).chain(made).collect()
}

/// The messages on the connection of the entry's step `at` since that was opened, moved to
/// connection 0, with those that were sent in pieces made whole. None if it has no other form.
pub fn session_alone(entry: &Entry, at: usize, fields: &mut Fields) -> Option<Vec<Step>> {
    let steps = &entry.conversation.steps;
    let step = steps.get(at).filter(|step| step.message().is_some() && !entry.is_live())?;
    let route = Route::of(step);
    let is_boundary = |step: &Step| {
        Route::of(step) == route && matches!(step, Step::Open { .. } | Step::Close { .. })
    };
    let start = steps[..at].iter().rposition(is_boundary).map_or(0, |open| open + 1);
    let end = steps[at..].iter().position(is_boundary).map_or(steps.len(), |close| at + close);
    let (mut alone, mut is_answered, mut count_at) = (Vec::<Vec<u8>>::new(), true, 0);
    for index in (start..end).filter(|&index| Route::of(&steps[index]) == route) {
        let Some(message) = steps[index].message() else { continue };
        match alone.last_mut().filter(|_| !is_answered) {
            Some(last) if fields.continues(last, message) => last.extend(message),
            _ => alone.push(message.into()),
        }
        is_answered = entry.metrics[index].exchanged;
        count_at = if index <= at { alone.len() } else { count_at };
    }
    let (variant, _) = Variant::split(steps);
    let alone = variant.iter().cloned().chain(alone.into_iter().map(Step::send));
    (variant.len() + count_at <= at).then(|| alone.collect())
}
