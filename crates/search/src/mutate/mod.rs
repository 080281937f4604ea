//! Makes new steps from old ones.

mod bytes;
mod checksums;
mod circumstances;
mod compare;
mod donors;
mod fills;
mod flights;
mod framing;
mod havoc;
mod mutant;
mod records;
mod references;
mod replacements;
mod steps;
mod sweep;
mod text;
mod tokens;
mod waits;
mod ways;
mod words;

pub use checksums::patch as patch_checksum;
use compare::Solver;
use donors::Donor;
pub use framing::{split, starts_as_text};
pub use havoc::Random;
pub use mutant::Material;
pub use replacements::Replacements;
pub use ways::{Way, WayLessons};
pub use words::Words;

use crate::fields::Fields;
use crate::{Config, Technique};

/// Everything that mutation keeps from run to run.
pub struct Mutator {
    pub random: Random,
    pub ways: ways::Ways,
    pub tokens: tokens::Tokens,
    pub words: Words,
    pub fields: Fields,
    pub checksums: checksums::Checksums,
    pub references: references::References,
    pub solver: Solver,
    pub sweep: sweep::Sweep,
    pub fills: fills::Fills,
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
            ways: ways::Ways::new(config),
            tokens: tokens::Tokens::new(dictionary, config.uses(Technique::Dictionary)),
            words: Words::default(),
            fields: Fields::new(config.uses(Technique::Fields)),
            checksums: Default::default(),
            references: Default::default(),
            solver: Solver::default(),
            sweep: sweep::Sweep::default(),
            fills: fills::Fills::default(),
            waits: waits::Waits::default(),
            age: 0,
            havoc: havoc::Havoc::default(),
            original: Vec::new(),
            part: Vec::new(),
        }
    }
}

/// Replaces `range` with `new`, which may be of another size, within the buffer.
pub fn replace(message: &mut Vec<u8>, range: std::ops::Range<usize>, new: &[u8]) {
    let (old_len, end) = (message.len(), range.start + new.len());
    let new_len = old_len - range.len() + new.len();
    message.resize(old_len.max(new_len), 0);
    message.copy_within(range.end..old_len, end);
    message[range.start..end].copy_from_slice(new);
    message.truncate(new_len);
}
