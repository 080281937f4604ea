//! Plays conversations against a target and owns the snapshot tree.

mod boot;
mod dead_ends;
mod environment;
mod experiment;
mod fill;
mod flights;
mod forking;
mod modules;
mod patience;
mod peer;
mod play;
mod rehearsal;
mod responses;
mod runner;
mod serving;
mod session;
mod start;
mod stuck;
mod tree;
mod trial;
mod waiting;

pub use environment::launch;
pub use experiment::{Usual, Variation};
pub use patience::PATIENCE;
pub use rehearsal::{Action, Cue, Place};
pub use runner::{Reset, Runner, Snapshot};
pub use start::{PeerFailure, StartError, StartFailure, Startup};
pub use statewalk_linux::{Death, FileWatch, Launch, Living, REPORT_PATH, SanitizerOptions};
