//! From a failure to a finding: confirms it, minimizes it, records what it needs, and later judges
//! whether it is fixed.

mod counts;
pub mod dependence;
pub mod examine;
mod ignored;
mod limits;
pub mod minimize;
pub mod native_plan;
pub mod proof;
mod references;
mod settings;
pub mod shrink;
pub mod spellings;
mod trigger;
pub mod verdict;

pub use ignored::Ignored;
