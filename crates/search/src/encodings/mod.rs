//! The parts of a message that the target decodes before it compares them.
//!
//! A **region** is such a part, with its encoding. A **suspect** is a region in whose decoded bytes
//! an operand stands. One run tests it: a decoded byte is changed, and the operand must follow.

mod candidates;
mod known;
mod masks;
mod operand;
mod region;
mod suspects;

pub use known::KnownRegions;
pub use operand::concerns;
pub use region::{Decoded, Kind, Region};
pub use suspects::{Suspect, only_difference, suspects, suspects_from_flip};
