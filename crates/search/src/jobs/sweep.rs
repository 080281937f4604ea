//! Tries every value of the bytes that are known to select what a target does.
//!
//! Random mutation hits one value of one byte once in tens of thousands of runs, and a table
//! lookup hides it among thousands of comparisons.

use rustc_hash::FxHashMap;
use statewalk_model::Run;

use super::{Context, Job};
use crate::fields::framing::starts_as_text;
use crate::mutate::Replacements;
use crate::random::Random;
use crate::tuning::{SWEEP_FIELDS, SWEEP_SHARE};

#[derive(Default)]
pub struct Sweep {
    /// The next value for each field, in each stage.
    next: FxHashMap<(usize, usize), u16>,
    /// The batch's message, its stage, and the unfinished fields in it with their offsets.
    message: Vec<u8>,
    stage: usize,
    fields: Vec<(usize, usize)>,
}

impl Sweep {
    /// Takes the run of the batch's unchanged step, which shows the message to sweep.
    pub fn observe_baseline(&mut self, cx: &mut Context<'_>, run: &Run) {
        // With a peer, sweep the flight as the peer sent it. With the entry's edits, the target
        // might reject the flight before it looks at the swept byte.
        let flight = run.steps.first().and_then(|step| step.flight.as_ref()?.step.message());
        let (message, stage) =
            flight.map_or((&cx.batch.message[..], 0), |flight| (flight, cx.batch.choice.step));
        let message = if cx.batch.source[0].message().is_some() { message } else { &[] };
        self.start(message, stage, &cx.mutator.replacements, &mut cx.mutator.random);
    }

    fn start(&mut self, message: &[u8], stage: usize, known: &Replacements, random: &mut Random) {
        message.clone_into(&mut self.message);
        self.stage = stage;
        self.fields.clear();
        if starts_as_text(message) {
            return;
        }
        let (count, first) = (known.fields.len(), random.below(known.fields.len()));
        for field in (first..first + count.min(SWEEP_FIELDS)).map(|field| field % count) {
            let (around, at) = &known.fields[field];
            if self.next.get(&(field, stage)).is_none_or(|&next| next <= u8::MAX.into()) {
                let start = memchr::memmem::find(message, around);
                self.fields.extend(start.map(|start| (field, start + at)));
            }
        }
    }

    /// The offset of the field that has had the fewest values, and its next.
    fn next_value(&mut self) -> Option<(usize, u8)> {
        let next = |field| self.next.get(&(field, self.stage)).copied().unwrap_or(0);
        let &(field, at) = self.fields.iter().min_by_key(|&&(field, _)| next(field))?;
        let Ok(value) = u8::try_from(next(field)) else {
            self.fields.clear();
            return None;
        };
        self.next.insert((field, self.stage), u16::from(value) + 1);
        Some((at, value))
    }
}

impl Job for Sweep {
    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        let has_turn = cx.mutator.random.chance(SWEEP_SHARE);
        let Some((at, value)) = has_turn.then(|| self.next_value()).flatten() else { return false };
        let own = std::mem::replace(&mut self.message[at], value);
        cx.draft.send(cx.batch.route(), &self.message);
        self.message[at] = own;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_is_tried_once_in_each_stage() {
        let mut known = Replacements::default();
        known.learn(b"\0\0ab\x01cd\0\0", b"\0\0ab\x09cd\0\0");
        let mut sweep = Sweep::default();
        let mut batch = |stage, runs| {
            sweep.start(b"\0\0\0ab\x01cd", stage, &known, &mut Random::new(1));
            (0..runs).map_while(|_| sweep.next_value()).collect::<Vec<_>>()
        };
        assert_eq!(batch(0, 2), [(5, 0), (5, 1)]);
        assert_eq!(batch(0, 999), (2..=255).map(|value| (5, value)).collect::<Vec<_>>());
        assert_eq!((batch(0, 999).len(), batch(1, 999).len()), (0, 256));
    }
}
