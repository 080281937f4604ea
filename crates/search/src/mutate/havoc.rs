//! AFL's blind byte mutations, as LibAFL implements them.

use libafl::mutators::{Mutator, mutations as m};
use libafl::state::HasMaxSize;

use crate::random::Random;

/// The mutators that keep a buffer.
#[derive(Default)]
pub struct Havoc {
    insert_copy: m::BytesInsertCopyMutator,
    swap: m::BytesSwapMutator,
}

impl Havoc {
    /// Applies one mutation, which does not take `bytes` past `max_size`.
    pub fn mutate(&mut self, random: &mut Random, bytes: &mut Vec<u8>, max_size: usize) {
        random.set_max_size(max_size);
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
