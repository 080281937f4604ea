//! Plays conversations against a target and owns the snapshot tree.

mod run;
mod runner;
mod start;
mod target;

pub use run::{Effort, Failure, Hit, Outcome, Run, RunOptions, StepRecord};
pub use runner::{Runner, Snapshot};
pub use start::{Module, PostMortem, StartError, StartFailure, Startup};
pub use statewalk_instrument::abi::Comparison;
pub use target::{Endpoint, Limits, Listen, Target, Transport};
