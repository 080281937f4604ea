//! Decides how much a batch may spend.

use super::Place;
use crate::corpus::Corpus;
use crate::tuning::{
    BATCH_RUNS, CHEAP_RUNS_FACTOR, FEWEST_FLIGHT_RUNS, FUEL_HEADROOM, LONGEST_BATCH, MIN_FUEL,
};

/// A batch ends at whichever of `runs` and `cost` it reaches first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Energy {
    pub runs: u64,
    pub cost: u64,
    /// The fuel for each step.
    pub fuel: u64,
    /// Whether the step is too slow for its mutants to be given all that it needs.
    pub is_slow: bool,
}

impl Energy {
    pub fn of(place: Place, corpus: &Corpus) -> Self {
        let ahead = place.entry.map_or(&[][..], |at| &corpus.entries[at].measures[place.step..]);
        let needed = ahead
            .iter()
            .filter(|step| !step.is_slow())
            .map(|step| step.fuel)
            .fold(corpus.typical.fuel, u64::max);
        let for_state = place.spot.is_some_and(|spot| corpus.spots[spot].novelty.is_some());
        let quarters = match place {
            Place { reorders: true, .. } => 1,
            // A first batch also has the spot's comparisons to work through.
            Place { first: true, .. } if !for_state => 8,
            Place { is_raised: true, .. } => 8,
            _ => 4,
        };
        Self {
            runs: BATCH_RUNS * CHEAP_RUNS_FACTOR * quarters / 4,
            cost: (place
                .entry
                .map_or(batch_cost(corpus), |entry| cost_at(entry, place.step, corpus))
                / 4)
            .saturating_mul(quarters),
            fuel: needed.saturating_mul(FUEL_HEADROOM).max(MIN_FUEL),
            is_slow: ahead.first().is_some_and(|step| step.is_slow()),
        }
    }
}

/// What a batch should cost at a step. Some flights of a handshake cost a thousand times what
/// others do, and a batch of the usual cost would be over there before its first mutant.
pub fn cost_at(entry: usize, step: usize, corpus: &Corpus) -> u64 {
    let entry = &corpus.entries[entry];
    let own = entry.measures.get(step).filter(|_| entry.is_live()).map_or(0, |step| step.cost);
    batch_cost(corpus).max(own.saturating_mul(FEWEST_FLIGHT_RUNS).min(LONGEST_BATCH))
}

/// What a batch should cost. Until a step has been measured, only its runs bound it.
pub fn batch_cost(corpus: &Corpus) -> u64 {
    match corpus.typical.cost {
        0 => u64::MAX,
        cost => cost.saturating_mul(BATCH_RUNS).min(LONGEST_BATCH.max(cost)),
    }
}
