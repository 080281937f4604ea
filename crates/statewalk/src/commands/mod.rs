//! The commands. Those that return a `bool` say whether there was a finding.

mod aflnet;
mod check;
mod coverage;
mod debugger;
mod destination;
mod disclosure;
mod export;
mod import;
pub mod inputs;
mod leaks;
mod manuals;
mod minimize;
mod native;
mod outcome;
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

use std::os::unix::process::ExitStatusExt;

use anyhow::Result;

pub use aflnet::{AflnetArgs, aflnet};
pub use check::{check, record};
pub use coverage::{CoverageArgs, coverage};
pub use debugger::DebuggerOptions;
pub use export::{ExportArgs, export};
pub use import::{ImportArgs, import};
pub use manuals::{CompletionsArgs, ManArgs, completions, man};
pub use minimize::{MinimizeArgs, minimize};
pub use native::NativeOptions;
pub use replay::replay;
pub use report::{ReportArgs, report};
pub use run::run;
pub use states::states;
pub use status::status;

use crate::cli::BuildArgs;
use crate::output;

/// Returns the status of the build command, as a shell would.
pub fn build(args: &BuildArgs) -> Result<u8> {
    let status = statewalk_instrument::build(&args.command, &args.sanitizer, args.gcc)?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(crate::COULD_NOT_RUN))
}

pub fn header() -> u8 {
    output::print(statewalk_instrument::HEADER.trim_end());
    0
}
