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
mod run;
mod runner;
mod serving;
mod session;
mod start;
mod stuck;
mod target;
mod tree;
mod trial;
mod waiting;

pub use experiment::Usual;
pub use flights::{Flight, Side};
pub use modules::Covered;
pub use patience::PATIENCE;
pub use rehearsal::{Act, Cue};
pub use responses::ResponseCodes;
pub use run::{Effort, Failure, Outcome, Run, RunOptions, StepRecord};
pub use runner::{Reset, Runner, Snapshot};
pub use session::FUEL_COST;
pub use start::{Module, PeerFailure, PostMortem, Role, StartError, StartFailure, Startup};
pub use statewalk_instrument::abi::Comparison;
pub use statewalk_instrument::states::{
    Change as StateChange, Kind as StateKind, Selection, Site, Variable,
};
pub use statewalk_linux::{
    Death, Endpoint, FileWatch, Hit, Launch, Living, Placement, REPORT_PATH, SanitizerOptions,
    Transport,
};
pub use target::{Limits, Listen, RoleChoice, Target, Variation};
