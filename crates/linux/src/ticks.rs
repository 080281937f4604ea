//! Which ticks of the CPU timer count against a step.
//!
//! Ticks follow real time, so a run that is charged for one may not repeat. Filling fresh memory
//! burns no fuel and takes many ticks, but mapping that memory has been charged already.

use crate::Outside;

/// Faulting in and copying this much takes less than a tick, even in a slow virtual machine.
const BYTES_PER_TICK: u64 = 4 << 20;
/// Memory that is only reserved must not excuse an endless loop for long.
const MOST_EXCUSED: u64 = 512;

/// The totals of [`Outside`] when the step began, and what has been excused since.
#[derive(Default)]
pub(crate) struct Excuses {
    mapped: u64,
    used: u64,
}

impl Outside {
    /// Starts a step, which no earlier step's memory excuses.
    pub fn forget_excuses(&mut self) {
        self.excuses = Excuses { mapped: self.mapped, used: 0 };
    }

    /// How many ticks the memory that this step has mapped may take.
    pub fn excused_ticks(&self) -> u64 {
        ((self.mapped - self.excuses.mapped) / BYTES_PER_TICK).min(MOST_EXCUSED)
    }

    /// Takes a tick that found a thread with no trap in sight. Says whether it counts.
    pub(crate) fn count_tick(&mut self) -> bool {
        let counts = self.excuses.used >= self.excused_ticks();
        self.ticks += u64::from(counts);
        self.excuses.used += u64::from(!counts);
        counts
    }
}
