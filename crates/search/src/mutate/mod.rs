//! Makes new steps from old ones.

mod bytes;
mod checksums;
mod circumstances;
mod compare;
mod donors;
mod flights;
mod havoc;
mod mix;
mod mutation;
mod network;
mod records;
mod references;
mod replacements;
mod sources;
mod steps;
mod text;
mod tokens;
mod waits;
mod ways_out;
mod words;

pub use checksums::patch as patch_checksum;
pub use compare::Solver;
use donors::Donor;
pub use donors::Donors;
pub use mix::SavedMix;
pub use mutation::{Material, Mutation};
pub use network::connection_for;
pub use records::OneName;
pub use replacements::Replacements;
pub use ways_out::WayOut;
pub use words::Words;

use crate::config::{Config, Technique};
use crate::fields::Fields;
use crate::random::Random;

/// Everything that mutation keeps from run to run.
pub struct Mutator {
    pub random: Random,
    pub mix: mix::Mix,
    pub tokens: tokens::Tokens,
    pub words: Words,
    pub fields: Fields,
    pub checksums: checksums::Checksums,
    pub references: references::References,
    pub solver: Solver,
    pub replacements: Replacements,
    pub waits: waits::Waits,
    /// The runs so far. Long insertions grow with them.
    pub age: u64,
    havoc: havoc::Havoc,
    /// The message before it was mutated.
    original: Vec<u8>,
    /// The part of it that is being mutated.
    part: Vec<u8>,
}

impl Mutator {
    pub fn new(config: &Config, dictionary: Vec<Vec<u8>>) -> Self {
        Self {
            random: Random::new(config.seed),
            mix: mix::Mix::new(config),
            tokens: tokens::Tokens::new(dictionary, config.uses(Technique::Dictionary)),
            fields: Fields::new(config.uses(Technique::Fields)),
            words: Words::default(),
            checksums: Default::default(),
            references: Default::default(),
            solver: Default::default(),
            replacements: Replacements::default(),
            waits: Default::default(),
            age: 0,
            havoc: Default::default(),
            original: Vec::new(),
            part: Vec::new(),
        }
    }
}
