//! Lets virtual time pass. The target wakes for every timeout and timer on the way.

use std::time::Duration;

use statewalk_linux::CALL_FUEL;
use statewalk_model::Outcome;

use crate::Action;
use crate::play::MILLISECOND;
use crate::session::{Session, StepResult};

/// A wait ends early once the target has burnt this much fuel in it. An hour of a timer that fires
/// every 10 ms fits.
const WAIT_FUEL: u64 = 400_000_000;
/// The longest that the target is kept from running while time passes, as on a busy machine.
const LONGEST_DELAY: u64 = 100 * MILLISECOND;

impl Session {
    /// The `wait` step. Returns the nanoseconds that did not pass, for want of fuel.
    pub fn wait(&mut self, nanoseconds: u64) -> StepResult<u64> {
        self.log_action(|_| Action::Wait(Duration::from_nanos(nanoseconds)));
        // After `together`, what comes due at the very end is left for the next step.
        let held = if self.world.is_held { nanoseconds.min(LONGEST_DELAY) } else { 0 };
        let missing = match nanoseconds - held {
            0 if self.world.is_held => 0,
            time => self.pass_time(time, WAIT_FUEL, |_| false)?,
        };
        let kernel = &mut self.world.kernel;
        kernel.advance_to(kernel.now().after(held));
        Ok(missing)
    }

    /// Runs the target for `nanoseconds`, or until `done`, or until it has burnt `fuel`. Each
    /// time that it wakes it has a new hang budget. Returns the nanoseconds that are left.
    pub fn pass_time(
        &mut self,
        nanoseconds: u64,
        fuel: u64,
        mut done: impl FnMut(&Self) -> bool,
    ) -> StepResult<u64> {
        let end = self.world.kernel.now().after(nanoseconds);
        let most_fuel = self.outside.fuel_with_ticks().saturating_add(fuel);
        loop {
            self.renew_budget(1);
            let is_polling = self.run_until_idle()?;
            // A timer that wakes nobody costs time too.
            self.outside.fuel += CALL_FUEL;
            if self.outside.effort() > self.budget.effort {
                return Err(Outcome::Cut);
            }
            let now = self.world.kernel.now();
            if done(self) || now >= end || self.outside.fuel_with_ticks() > most_fuel {
                return Ok(end.since(now));
            }
            let soon = is_polling.then(|| now.after(LONGEST_DELAY));
            let next = self.world.kernel.next_deadline().into_iter().chain(soon);
            self.world.kernel.advance_to(next.fold(end, Ord::min));
        }
    }
}
