//! The ways in which a conversation can be repeated.

use std::rc::Rc;

use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Counter, FIRST_REVERSED, Repeat, Variant};
use statewalk_runner::Runner;
use statewalk_search::{Entry, size_of_messages, with_counters};

/// A conversation with more steps or bytes is too dear to repeat a thousand times.
pub const MOST_STEPS: usize = 64;
const MOST_BYTES: usize = 8 << 10;

/// What a round is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    /// One message, on a connection that stays.
    Message,
    /// A conversation, whose clients then leave.
    Session,
    /// A client that comes, and stays.
    Crowd,
}

/// Steps that may leave something behind each time that they are played.
#[derive(Clone)]
pub struct Candidate {
    pub shape: Shape,
    /// What is played once, before them.
    pub before: Rc<[Step]>,
    pub repeat: Repeat,
}

/// Whether `entry` is only a client's talk. Waits and signals would make a native replay take hours.
pub fn is_plain(entry: &Entry) -> bool {
    let steps = Variant::split(&entry.conversation.steps).1;
    let is_talk = |step: &Step| {
        use Step::*;
        matches!(step, Send { .. } | Open { .. } | Close { .. } | Shutdown { .. } | Refer(_))
            || matches!(step, Listen { .. } | ListenUnix(_) | Create(_) | From(_))
    };
    !entry.is_slow()
        && steps.len() <= MOST_STEPS
        && size_of_messages(steps) <= MOST_BYTES
        && steps.iter().all(is_talk)
}

impl Candidate {
    fn new(shape: Shape, before: &[Step], steps: Vec<Step>) -> Self {
        let repeat = Repeat { times: 1, counter: Counter::default(), steps };
        Self { shape, before: before.into(), repeat }
    }

    /// Those of `entry` that have one of the `shapes`. Any message of a seed may be the one that
    /// piles up. Of another entry, only the last is new.
    pub fn all_of(entry: &Entry, shapes: &[Shape], runner: &mut Runner) -> Vec<Self> {
        let whole = &entry.conversation.steps[..];
        let (variant, steps) = Variant::split(whole);
        let sends = (0..whole.len()).rev().filter(|&at| is_request(&whole[at]));
        let message = |at: usize| Self::new(Shape::Message, &whole[..at], vec![whole[at].clone()]);
        let mut all = Vec::new();
        // A session may leave something behind only if it ends in the middle.
        for at in sends.take(if entry.is_seed { usize::MAX } else { 1 }) {
            all.push(message(at));
            let end = if all.len() == 1 { whole.len() } else { at + 1 };
            let Some(snapshot) = runner.snapshot(&whole[..end]) else { continue };
            let closes = snapshot.open_connections().map(|connection| Step::Close { connection });
            let session = whole[variant.len()..end].iter().cloned().chain(closes);
            all.push(Self::new(Shape::Session, variant, session.collect()));
        }
        // Many servers send away a client that has not introduced itself.
        let hello = steps.first().filter(|it| matches!(it, Step::Send { connection: 0, .. }));
        for first in [Some(&Step::open(0)), hello].into_iter().flatten() {
            let steps = vec![first.clone(), Step::Detach { connection: 0 }];
            all.push(Self::new(Shape::Crowd, variant, steps));
        }
        all.retain(|it| shapes.contains(&it.shape));
        // A slow target may have time only for the short ones.
        all.sort_by_key(|it| it.repeat.steps.len());
        all
    }

    /// The same with a counter at each likely place of its last message, unless that is one of the
    /// `fixed` steps.
    pub fn with_counters(&self, fixed: &[Step]) -> Vec<Self> {
        let last = self.repeat.steps.iter().rposition(is_request);
        let Some(at) = last.filter(|&at| !fixed.contains(&self.repeat.steps[at])) else {
            return Vec::new();
        };
        let counting = |(message, counter)| {
            let mut new = self.clone();
            *new.repeat.steps[at].message_mut()? = message;
            new.repeat.counter = counter;
            Some(new)
        };
        let message = self.repeat.steps[at].message().unwrap_or_default();
        with_counters(message).into_iter().filter_map(counting).collect()
    }

    /// From the start of the target, with so many rounds.
    pub fn conversation(&self, times: u32) -> Conversation {
        Conversation { steps: [&self.before[..], &[self.repeat.with_times(times).step()]].concat() }
    }
}

fn is_request(step: &Step) -> bool {
    matches!(step, Step::Send { connection: ..FIRST_REVERSED, .. })
}
