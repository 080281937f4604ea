//! Changes a message by the distance between the operands of a comparison in focus. If that compares
//! a length, or a number in the message, one such leap arrives where small mutations take many steps.

use super::{Context, Job};
use crate::fields::Coding;
use crate::fields::framing::replace;
use crate::schedule::Plan;
use crate::tuning::HUGE_MESSAGE;

/// The tries in one batch, each at a random place.
pub(super) const LEAPS: u64 = 64;

#[derive(Default)]
pub struct Leap {
    left: u64,
}

impl Job for Leap {
    fn begin(&mut self, cx: &mut Context<'_>) {
        let choice = cx.batch.choice;
        let is_due = choice.to_boundary.is_some() && choice.plan == Plan::Mutate && !choice.extends;
        self.left = if is_due && !cx.batch.message.is_empty() { LEAPS } else { 0 };
    }

    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(distance) = cx.batch.choice.to_boundary.filter(|_| self.left > 0) else {
            return false;
        };
        self.left -= 1;
        let (original, random) =
            (cx.batch.source[0].message().unwrap_or_default(), &mut cx.mutator.random);
        // The compiler writes `<= 128` as `< 129`, so the last value to pass may be one short.
        let amount = (distance as usize).saturating_add(random.below(3)).saturating_sub(1).max(1);
        let (at, goes_up) = (random.below(original.len()), random.coin());
        let is_length = original.len().saturating_add(amount) <= HUGE_MESSAGE && random.coin();
        let codings = [
            Coding::Big(2),
            Coding::Little(2),
            Coding::Big(4),
            Coding::Little(4),
            Coding::Big(1),
            Coding::Variable,
        ];
        let coding = codings[random.below(codings.len())];
        cx.draft.send(cx.batch.route(), original);
        let Some(message) = cx.draft.last_message() else { return true };
        if !is_length {
            if let Some((value, width)) = coding.read(&original[at..]) {
                let value =
                    if goes_up { value.wrapping_add(amount) } else { value.saturating_sub(amount) };
                replace(message, at..at + width, coding.write(value, &mut [0; 24]));
            }
        } else if goes_up || amount > original.len() - at {
            // More of a byte that is there is likeliest to be valid there.
            message.splice(at..at, std::iter::repeat_n(original[at], amount));
        } else {
            message.drain(at..at + amount);
        }
        cx.mutator.fields.repair(original, message);
        true
    }
}
