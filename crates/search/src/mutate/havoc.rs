//! Random numbers and blind byte mutation. This is the only module that knows LibAFL.

use libafl::mutators::{Mutator, mutations as m};
use libafl::state::{HasMaxSize, HasRand};
use libafl_bolts::rands::{Rand, StdRand};

/// The one source of randomness in a search.
pub struct Random {
    rand: StdRand,
    /// LibAFL's mutators look for the size limit beside the generator.
    max_size: usize,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { rand: StdRand::with_seed(seed), max_size: 0 }
    }

    /// A number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: usize) -> usize {
        self.rand.below_or_zero(bound)
    }

    /// A number from 1 to `most`, with each order of magnitude as likely as the next.
    pub fn size(&mut self, most: usize) -> usize {
        let bits = self.below(most.max(1).ilog2() as usize + 2);
        1 + self.below(most.min(1 << bits))
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    /// One of `choices`, each as likely as its weight.
    pub fn weighted<T: Copy, const N: usize>(&mut self, choices: &[(usize, T); N]) -> T {
        let mut draw = self.below(choices.iter().map(|(weight, _)| weight).sum());
        for &(weight, choice) in choices {
            if draw < weight {
                return choice;
            }
            draw -= weight;
        }
        choices[0].1
    }
}

impl HasRand for Random {
    type Rand = StdRand;

    fn rand(&self) -> &StdRand {
        &self.rand
    }

    fn rand_mut(&mut self) -> &mut StdRand {
        &mut self.rand
    }
}

impl HasMaxSize for Random {
    fn max_size(&self) -> usize {
        self.max_size
    }

    fn set_max_size(&mut self, max_size: usize) {
        self.max_size = max_size;
    }
}

/// The mutators that keep a buffer.
#[derive(Default)]
pub struct Havoc {
    insert_copy: m::BytesInsertCopyMutator,
    swap: m::BytesSwapMutator,
}

impl Havoc {
    /// Applies one mutation, which does not take `bytes` past `max_size`.
    pub fn mutate(&mut self, random: &mut Random, bytes: &mut Vec<u8>, max_size: usize) {
        random.max_size = max_size;
        // One that does not fit the message leaves it as it is, which the caller checks for.
        _ = match random.below(24) {
            0 | 1 => m::BitFlipMutator.mutate(random, bytes),
            2 => m::ByteFlipMutator.mutate(random, bytes),
            3 => m::ByteIncMutator.mutate(random, bytes),
            4 => m::ByteDecMutator.mutate(random, bytes),
            5..=7 => m::ByteRandMutator.mutate(random, bytes),
            8 => m::ByteAddMutator.mutate(random, bytes),
            9 => m::WordAddMutator.mutate(random, bytes),
            10 => m::DwordAddMutator.mutate(random, bytes),
            11 => m::ByteInterestingMutator.mutate(random, bytes),
            12 => m::WordInterestingMutator.mutate(random, bytes),
            13 => m::DwordInterestingMutator.mutate(random, bytes),
            14 | 15 => m::BytesDeleteMutator.mutate(random, bytes),
            16 => m::BytesExpandMutator.mutate(random, bytes),
            17 => m::BytesInsertMutator.mutate(random, bytes),
            18 => m::BytesRandInsertMutator.mutate(random, bytes),
            19 => m::BytesSetMutator.mutate(random, bytes),
            20 => m::BytesRandSetMutator.mutate(random, bytes),
            21 => m::BytesCopyMutator.mutate(random, bytes),
            22 => self.insert_copy.mutate(random, bytes),
            _ => self.swap.mutate(random, bytes),
        };
    }
}
