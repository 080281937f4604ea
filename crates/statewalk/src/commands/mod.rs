//! The commands. Those that return a `bool` say whether there was a finding.

mod aflnet;
mod build;
mod check;
mod coverage;
mod debugger;
mod destination;
mod difference;
mod disclosure;
mod export;
mod import;
mod init;
pub mod inputs;
mod leaks;
mod manuals;
mod minimize;
mod native;
mod native_checks;
mod outcome;
mod record;
mod regression;
mod replay;
mod report;
mod run;
mod saving;
mod sources;
mod states;
mod status;
mod stored;
mod tasks;

pub use aflnet::{AflnetArgs, aflnet};
pub use build::{BuildArgs, build, header};
pub use check::{CheckArgs, check};
pub use coverage::{CoverageArgs, coverage};
pub use export::{ExportArgs, export};
pub use import::{ImportArgs, import};
pub use init::{InitArgs, init};
pub use manuals::{CompletionsArgs, ManArgs, completions, man};
pub use minimize::{MinimizeArgs, minimize};
pub use record::{RecordArgs, record};
pub use replay::{ReplayArgs, replay};
pub use report::{ReportArgs, report};
pub use run::{RunArgs, run};
pub use states::{StatesArgs, states};
pub use status::{StatusArgs, status};

/// The exit status when there is a finding.
pub const FOUND: u8 = 1;
/// The exit status after an error.
pub const COULD_NOT_RUN: u8 = 2;
