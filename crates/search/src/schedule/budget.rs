//! Decides how much a batch may spend.

use super::{Choice, Plan, Queue};
use crate::corpus::Corpus;
use crate::tuning::*;

const USUAL_QUARTERS: u64 = 4;

/// A batch ends at whichever of `runs` and `cost` it reaches first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub runs: u64,
    pub cost: u64,
    /// The fuel for each step.
    pub fuel: u64,
    /// Whether the step is too slow for its mutants to be given all that it needs.
    pub is_slow: bool,
}

impl Budget {
    pub fn of(choice: Choice, corpus: &Corpus, queue: &Queue) -> Self {
        let ahead = choice.entry.map_or(&[][..], |at| &corpus.entries[at].metrics[choice.step..]);
        let fuels = ahead.iter().filter(|step| !step.is_slow()).map(|step| step.fuel);
        let needed = fuels.fold(queue.typical.fuel, u64::max);
        let quarters = match choice {
            Choice { plan: Plan::Reorder, .. } => REORDER_QUARTERS,
            // A first batch also has the point's comparisons to work through.
            Choice { first: true, .. } if queue.novelty(choice).is_none() => LONG_BATCH_QUARTERS,
            Choice { is_raised: true, .. } => LONG_BATCH_QUARTERS,
            _ => USUAL_QUARTERS,
        };
        let cost =
            choice.entry.map_or(batch_cost(queue), |at| cost_at(at, choice.step, corpus, queue));
        Self {
            runs: BATCH_RUNS * CHEAP_RUNS_FACTOR * quarters / USUAL_QUARTERS,
            cost: (cost / USUAL_QUARTERS).saturating_mul(quarters),
            fuel: needed.saturating_mul(FUEL_HEADROOM).max(MIN_FUEL),
            is_slow: ahead.first().is_some_and(|step| step.is_slow()),
        }
    }
}

/// What a batch should cost at a step. Some flights of a handshake cost a thousand times what
/// others do, and a batch of the usual cost would be over there before its first mutant.
pub fn cost_at(entry: usize, step: usize, corpus: &Corpus, queue: &Queue) -> u64 {
    let entry = &corpus.entries[entry];
    let own = entry.metrics.get(step).filter(|_| entry.is_live()).map_or(0, |step| step.cost);
    batch_cost(queue).max(own.saturating_mul(FEWEST_FLIGHT_RUNS).min(LONGEST_BATCH))
}

/// What a batch should cost. Until a step has been measured, only its runs bound it.
pub fn batch_cost(queue: &Queue) -> u64 {
    match queue.typical.cost {
        0 => u64::MAX,
        cost => cost.saturating_mul(BATCH_RUNS).min(LONGEST_BATCH.max(cost)),
    }
}
