//! Makes new steps from old ones.

mod bytes;
mod compare;
mod flights;
mod framing;
mod havoc;
mod replacements;
mod steps;
mod sweep;
mod tokens;

use compare::Solver;
pub use framing::{repair_lengths, split};
pub use havoc::Random;
pub use replacements::Replacements;
pub use steps::Material;

use crate::{Config, Technique};

/// Everything that mutation keeps from run to run.
pub struct Mutator {
    pub random: Random,
    pub tokens: tokens::Tokens,
    pub solver: Solver,
    pub sweep: sweep::Sweep,
    /// The runs so far. Long insertions grow with them.
    pub age: u64,
    havoc: havoc::Havoc,
    /// The message before it was mutated.
    original: Vec<u8>,
    /// The part of it that is being mutated.
    part: Vec<u8>,
    mutates_steps: bool,
}

impl Mutator {
    pub fn new(config: &Config, dictionary: Vec<Vec<u8>>) -> Self {
        Self {
            random: Random::new(config.seed),
            tokens: tokens::Tokens::new(dictionary, config.uses(Technique::Dictionary)),
            solver: Solver::default(),
            sweep: sweep::Sweep::default(),
            age: 0,
            havoc: havoc::Havoc::default(),
            original: Vec::new(),
            part: Vec::new(),
            mutates_steps: config.uses(Technique::Messages),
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
