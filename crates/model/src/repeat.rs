//! Steps that are played many times, such as a session that leaves something behind in the target.

use std::borrow::Cow;
use std::fmt;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::Step;
use crate::text::escape;

/// The most steps that all rounds of one `repeat` may have together.
pub const MAX_REPEATED_STEPS: usize = 100_000;
/// The same for the bytes of their messages.
pub const MAX_REPEATED_BYTES: usize = 16 << 20;

/// The `repeat` step. Each time that its steps are played is a *round*.
///
/// Before and after each round, a connection that a `close` has ended counts as never opened.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Repeat {
    /// The number of rounds, from 1 to [`Self::most_times`].
    pub times: u32,
    /// What stands for the number of the round in messages.
    pub counter: Counter,
    /// One round. Each step [`can_be_repeated`](Step::can_be_repeated).
    pub steps: Vec<Step>,
}

/// The bytes that stand for the number of a round. If there are none, every round is the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counter(pub Vec<u8>);

impl Counter {
    /// `message` as it is sent in `round`. The number has the size of the name, so that lengths stay
    /// right. It is in decimal digits if the name is text, and else in binary, high byte first.
    pub fn fill_in<'a>(&self, message: &'a [u8], round: u32) -> Cow<'a, [u8]> {
        let mut filled = Cow::from(message);
        if self.0.is_empty() {
            return filled;
        }
        let (base, zero) =
            if self.0.iter().all(u8::is_ascii_graphic) { (10, b'0') } else { (256, 0) };
        for start in memmem::find_iter(message, &self.0) {
            let mut left = round;
            for digit in filled.to_mut()[start..][..self.0.len()].iter_mut().rev() {
                (*digit, left) = (zero + (left % base) as u8, left / base);
            }
        }
        filled
    }

    /// Whether some message of `steps` has it.
    pub fn is_in(&self, steps: &[Step]) -> bool {
        let mut messages = steps.iter().filter_map(Step::message);
        !self.0.is_empty() && messages.any(|message| memmem::find(message, &self.0).is_some())
    }

    /// `step` as it is played in `round`.
    pub fn step_in<'a>(&self, step: &'a Step, round: u32) -> Cow<'a, Step> {
        if let Step::Send { connection, ref bytes } = *step
            && let Cow::Owned(bytes) = self.fill_in(bytes, round)
        {
            return Cow::Owned(Step::Send { connection, bytes });
        }
        Cow::Borrowed(step)
    }
}

impl Repeat {
    /// The most rounds that its steps may have. This is 0 if even one is too much.
    pub fn most_times(&self) -> u32 {
        let bytes: usize = self.steps.iter().filter_map(Step::message).map(<[u8]>::len).sum();
        let by_steps = MAX_REPEATED_STEPS / self.steps.len().max(1);
        by_steps.min(MAX_REPEATED_BYTES / bytes.max(1)) as u32
    }

    /// The same with so many rounds, or as near to that as it may have.
    #[must_use]
    pub fn with_times(&self, times: u32) -> Self {
        Self { times: times.min(self.most_times()).max(1), ..self.clone() }
    }

    /// It as a step.
    pub fn step(self) -> Step {
        Step::Repeat(Box::new(self))
    }
}

impl fmt::Display for Repeat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "repeat {}", self.times)?;
        if !self.counter.0.is_empty() {
            write!(out, " counting \"{}\"", escape(&self.counter.0))?;
        }
        for (index, step) in self.steps.iter().enumerate() {
            write!(out, "{} {step}", if index == 0 { " {" } else { ";" })?;
        }
        out.write_str(" }")
    }
}

/// What the record of a `repeat` has beyond that of another step. Its coverage and fuel are those
/// of all rounds. Its replies, output and changes of state are those of the first and the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rounds {
    /// How many were begun.
    pub played: u32,
    /// Where the last one begins in [`Run::replies`](crate::Run::replies).
    pub last_reply: usize,
    /// The same in [`Run::output`](crate::Run::output).
    pub last_output: usize,
    /// The same in [`Run::states`](crate::Run::states).
    pub last_states: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_the_size_of_its_name() {
        let filled =
            |name: &[u8], message, round| Counter(name.into()).fill_in(message, round).to_vec();
        assert_eq!(filled(b"###", b"k### v####", 42), b"k042 v042#");
        assert_eq!(filled(b"##", b"k##", 1234), b"k34");
        assert_eq!(filled(b"\xfe\xfd", b"\x01\xfe\xfd!", 258), b"\x01\x01\x02!");
        assert_eq!(filled(b"", b"same", 7), b"same");
    }
}
