//! Whose turn it is, and how long a turn lasts.

use crate::random::Random;
use crate::wait::Channel;
use crate::{Kernel, signal};

/// A turn's fuel: about a quarter of a millisecond of instrumented code.
pub(crate) const TURN_FUEL: u64 = 50_000;
/// A shuffled turn has up to 2 to this power of fuel.
const SHUFFLED_FUEL_POWER: u64 = 12;
/// A shuffle ends after this many turns. Short ones take no virtual time, so a thread that spins
/// until a timeout would never be done.
const SHUFFLED_TURNS: u32 = 256;

/// A random order of short turns.
#[derive(Clone, Copy)]
pub(crate) struct Shuffle {
    random: Random,
    turns_left: u32,
}

impl Kernel {
    /// Has threads take short turns for a while, in the order that `seed` stands for; or with
    /// none, their usual ones.
    pub fn shuffle_threads(&mut self, seed: Option<u32>) {
        self.shuffle =
            seed.map(|seed| Shuffle { random: Random(seed.into()), turns_left: SHUFFLED_TURNS });
    }

    /// The thread that runs next, and its fuel.
    pub(crate) fn next_turn(&mut self) -> Option<(usize, u64)> {
        let Some(Shuffle { mut random, turns_left }) = self.shuffle else {
            return self.next_runnable().map(|thread| (thread, TURN_FUEL));
        };
        let runnable = || (0..self.threads.end()).filter(|&index| self.is_runnable(index));
        let count = runnable().count() as u64;
        let thread = runnable().nth(random.next().checked_rem(count)? as usize)?;
        // Each order of magnitude is as likely as the next.
        let fuel = 1 + random.next() % (1 << (random.next() % (SHUFFLED_FUEL_POWER + 1)));
        self.shuffle = (turns_left > 1).then(|| Shuffle { random, turns_left: turns_left - 1 });
        Some((thread, if count > 1 { fuel } else { TURN_FUEL }))
    }

    /// Whether a turn ends at every call, since that may have woken another thread.
    pub(crate) fn yields_at_calls(&self) -> bool {
        self.reorders || self.shuffle.is_some()
    }

    /// Has threads run in another order from now on: backwards, and by turns of one call.
    pub fn reorder_threads(&mut self) {
        self.reorders = true;
    }

    pub(crate) fn next_runnable(&self) -> Option<usize> {
        let end = self.threads.end();
        if self.reorders {
            let turn = self.turn.min(end);
            return (turn..end).chain(0..turn).rfind(|&index| self.is_runnable(index));
        }
        let after = (self.turn + 1).min(end);
        (after..end).chain(0..after).find(|&index| self.is_runnable(index))
    }

    pub(crate) fn is_runnable(&self, index: usize) -> bool {
        let Some(thread) = self.threads.get(index).filter(|thread| !self.is_stopped(thread)) else {
            return false;
        };
        let Some(blocked) = &thread.blocked else { return true };
        let pending = signal::pending(self, thread);
        let signalled = match blocked.wait.channel {
            _ if blocked.wait.ignores_signals() => false,
            Some(Channel::Signals(wanted)) if pending & wanted != 0 => true,
            _ => pending != 0 && signal::due(self, thread) != 0,
        };
        blocked.woken || signalled || blocked.wait.is_over(self, index)
    }
}
