//! Decides from one look after another whether the real target has nothing to do.

use std::time::{Duration, Instant};

use crate::processes::Activity;
use crate::waits;

/// A target with a quick periodic timer runs between any two looks. It is idle once so many looks
/// in a row, over at least this time, have found each of its threads waiting.
const TICKING_LOOKS: u32 = 5;
const TICKING_TIME: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Idleness {
    /// Whether all threads are blocked, and none has run between the last two looks.
    is_still: bool,
    /// The first of the latest looks that found all threads waiting, and their number.
    waiting: Option<(Instant, u32)>,
}

impl Idleness {
    /// Forgets the looks so far, as the target has been given work or is still at it.
    pub fn reset(&mut self) {
        *self = Self::default();
    }

    /// Takes the threads as the last two looks have found them.
    pub fn note(&mut self, before: &[Activity], now: &[Activity]) {
        let is_still = |(before, now): (&Activity, &Activity)| {
            before.is_blocked && now.is_blocked && before.switches == now.switches
        };
        // One that has run may be blocked in the middle of its work, as in a call that the seccomp
        // filter has handed over. Each tick of a timer that sends a signal stops it in its wait.
        let is_waiting = |pair @ (_, now): (&Activity, &Activity)| {
            is_still(pair) || (now.is_blocked || now.is_in_trace_stop) && waits::is_waiting(now)
        };
        let are_same = before.iter().map(|it| it.thread).eq(now.iter().map(|it| it.thread));
        let pairs = || before.iter().zip(now);
        let (since, looks) = self.waiting.unwrap_or((Instant::now(), 0));
        self.is_still = are_same && pairs().all(is_still);
        self.waiting = (are_same && pairs().all(is_waiting)).then_some((since, looks + 1));
    }

    /// `is_active` says whether the target gave any sign between the last two looks.
    pub fn is_idle(&self, is_active: bool) -> bool {
        let is_ticking = |(since, looks): (Instant, u32)| {
            looks >= TICKING_LOOKS && since.elapsed() >= TICKING_TIME
        };
        self.is_still && !is_active || self.waiting.is_some_and(is_ticking)
    }
}
