//! Plays conversations against a target and owns the snapshot tree.

mod action_log;
mod aging;
mod altering;
mod backends;
mod boot;
mod checks;
mod dead_ends;
mod drivers;
mod early_start;
mod environment;
mod experiment;
mod fill;
mod forking;
mod marker_trace;
mod modules;
mod play;
mod reach;
mod responses;
mod rounds;
mod runner;
mod serving;
mod session;
mod start;
mod traffic;
mod tree;
mod trial;
mod variant;
mod waiting;

pub use action_log::{Action, LoggedAction, Place, Round};
pub use aging::{Aging, Growth};
pub use checks::patience::PATIENCE;
pub use checks::{Reshaping, Screened};
pub use environment::launch;
pub use experiment::{Usual, Variation};
pub use runner::{Reset, Runner, Snapshot};
pub use start::{PeerFailure, StartError, StartFailure, Startup};
pub use statewalk_linux::{
    Death, FileWatch, Launch, Living, Noted, REPORT_PATH, SanitizerOptions, Topic,
};
