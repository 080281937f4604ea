//! `build` and `header`: what a target needs to be instrumented.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use clap::Args;
use statewalk_instrument::Sanitizer;

use super::COULD_NOT_RUN;
use crate::output;

#[derive(Args)]
pub struct BuildArgs {
    /// address (the default), undefined, memory or none
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub sanitizer: Vec<Sanitizer>,
    /// Compile with gcc rather than clang, which finds no state variables
    #[arg(long)]
    pub gcc: bool,
    /// The build command, such as make
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

/// Returns the status of the build command, as a shell would.
pub fn build(args: &BuildArgs) -> Result<u8> {
    let status = statewalk_instrument::build(&args.command, &args.sanitizer, args.gcc)?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(COULD_NOT_RUN))
}

pub fn header() -> u8 {
    output::print(statewalk_instrument::HEADER.trim_end());
    0
}
