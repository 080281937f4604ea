//! Chooses the entry and the step for the next batch.

use std::collections::VecDeque;

use super::energy::batch_cost;
use crate::corpus::{Corpus, Spot};
use crate::mutate::Random;
use crate::tuning::*;

/// Where a batch searches. The default is a fresh start, with no entry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub entry: Option<usize>,
    /// The steps before this one lead to the snapshot.
    pub step: usize,
    /// The batch tries other messages here, ahead of the entry's own.
    pub follow: bool,
    /// How many steps after this one its effect is known to show.
    pub delay: usize,
    /// The spot that pays for the batch.
    pub spot: Option<usize>,
    /// No batch has been here before.
    pub first: bool,
}

#[derive(Default)]
pub struct Places {
    /// The cost that each spot has had.
    served: Vec<u64>,
    /// Spots that reached a new edge and have had no batch, oldest first.
    fresh: VecDeque<usize>,
}

impl Places {
    pub fn choose(&mut self, corpus: &Corpus, random: &mut Random) -> Place {
        let added = self.served.len()..corpus.spots.len();
        self.fresh.extend(added.filter(|&spot| corpus.spots[spot].pioneer));
        self.served.resize(corpus.spots.len(), 0);
        if corpus.spots.is_empty() {
            return Place::default();
        }
        let spot = loop {
            let spot = self.draw(corpus, random);
            // One run may cost more than a whole batch should. The median spot always passes.
            let batches = corpus.measure(spot).cost / batch_cost(corpus);
            if random.below(batches.saturating_add(1) as usize) == 0 {
                break spot;
            }
        };
        let Spot { entry, step, delay, .. } = corpus.spots[spot];
        let first = self.served[spot] == 0;
        let mut place =
            Place { entry: Some(entry), step, follow: false, delay, spot: Some(spot), first };
        if first {
            return place;
        }
        if random.chance(FOLLOW_CHANCE) && !corpus.measure(spot).closed && step + 1 < MAX_STEPS {
            (place.step, place.follow) = (step + 1, true);
        } else if random.chance(ANY_STEP_CHANCE) {
            place.step = random.below(corpus.steps(entry).len());
        }
        place
    }

    fn draw(&mut self, corpus: &Corpus, random: &mut Random) -> usize {
        if random.chance(FRESH_CHANCE) {
            // The newest go deep and the oldest go wide.
            let newest = random.chance(50);
            while let Some(spot) =
                if newest { self.fresh.pop_back() } else { self.fresh.pop_front() }
            {
                if self.served[spot] == 0 {
                    return spot;
                }
            }
        }
        let favoured = random.chance(FAVOURED_CHANCE);
        let rivals = (0..TOURNAMENT).map(|_| match random.pick(&corpus.favoured) {
            Some(&spot) if favoured => spot,
            _ => random.below(corpus.spots.len()),
        });
        rivals.min_by_key(|&spot| self.served[spot]).unwrap_or(0)
    }

    /// Notes what a batch cost, and whether it reached a new edge.
    pub fn charge(&mut self, place: Place, cost: u64, paid: bool) {
        if let Some(spot) = place.spot {
            let served = self.served[spot].saturating_add(cost);
            self.served[spot] = (served / if paid { REWARD_DIVISOR } else { 1 }).max(1);
        }
    }
}
