//! Chooses the length of a wait by what it costs.
//!
//! The target wakes for every timer in a wait. An hour is free in a server with none, and costs
//! as much as thousands of runs in one that wakes ten times a second.

use statewalk_conversation::Step;
use statewalk_model::{Outcome, Run};

use crate::random::Random;
use crate::tuning::{CUT_WAIT_FACTOR, USUAL_WAIT_FUEL, WAITS};

/// The fuel that each of [`WAITS`] has taken of late.
#[derive(Default)]
pub struct Waits([u64; WAITS.len()]);

fn index_of(step: &Step) -> Option<usize> {
    let &Step::Wait { milliseconds } = step else { return None };
    WAITS.iter().position(|&(_, length)| length == milliseconds)
}

impl Waits {
    /// A wait that costs ten times the usual is taken one time in ten, and else a shorter one is.
    pub fn draw(&self, random: &mut Random) -> Step {
        let mut milliseconds = random.weighted(&WAITS);
        for longer in (1..WAITS.len()).rev() {
            if WAITS[longer].1 == milliseconds && self.is_too_costly(longer, random) {
                milliseconds = WAITS[longer - 1].1;
            }
        }
        Step::Wait { milliseconds }
    }

    /// How many of `steps`, which a mutant has inherited, to play. The mutant ends before any `fill`,
    /// and before a costly wait by the odds of [`Self::draw`].
    pub fn affordable(&self, steps: &[Step], random: &mut Random) -> usize {
        let ends_it = |step: &Step| {
            *step == Step::Fill || index_of(step).is_some_and(|it| self.is_too_costly(it, random))
        };
        steps.iter().position(ends_it).unwrap_or(steps.len())
    }

    fn is_too_costly(&self, index: usize, random: &mut Random) -> bool {
        let odds = (self.0[index] / USUAL_WAIT_FUEL) as usize;
        odds > 1 && random.below(odds) != 0
    }

    /// The fuel that lets each wait among `steps` come to its end.
    pub fn fuel_for(&self, steps: &[Step]) -> u64 {
        steps.iter().filter_map(index_of).map(|index| 2 * self.0[index]).max().unwrap_or(0)
    }

    /// Learns from a run of `steps`.
    pub fn observe(&mut self, steps: &[Step], run: &Run) {
        for (position, (step, record)) in steps.iter().zip(&run.steps).enumerate() {
            let Some(index) = index_of(step) else { continue };
            let is_cut = run.outcome == Outcome::Cut && position + 1 == run.steps.len();
            let fuel = record.fuel * if is_cut { CUT_WAIT_FACTOR } else { 1 };
            // The timers depend on the state, and the costliest state must be provided for.
            self.0[index] = fuel.max(self.0[index] / 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use statewalk_model::StepRecord;

    use super::*;

    #[test]
    fn long_waits_become_rare_where_time_is_costly() {
        let fuel_of_draws = |fuel_per_second: u64| {
            let (mut waits, mut random) = (Waits::default(), Random::new(1));
            let (mut total, mut hours) = (0, 0);
            for _ in 0..100_000 {
                let step @ Step::Wait { milliseconds } = waits.draw(&mut random) else { panic!() };
                let fuel = u64::from(milliseconds) * fuel_per_second / 1000;
                let steps = vec![StepRecord { fuel, ..StepRecord::default() }];
                waits.observe(&[step], &Run { steps, ..Run::default() });
                (total, hours) = (total + fuel, hours + u64::from(milliseconds > 3_600_000));
            }
            (total / 100_000, hours)
        };
        assert!(fuel_of_draws(0).1 > 5_000);
        let (mean, hours) = fuel_of_draws(10_000);
        assert!(mean < 4 * USUAL_WAIT_FUEL && (1..20).contains(&hours), "{mean}, {hours}");
    }
}
