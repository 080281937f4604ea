//! `replay`: chooses how to play what is named, and plays a single finding or conversation.

use anyhow::Result;
use statewalk_campaign::Campaign;
use statewalk_model::text::printable_line;

use super::outcome::{self, Outcome};
use super::regression;
use crate::options::TargetOptions;
use crate::options::against::AgainstOptions;
use crate::options::ignore::IgnoreOptions;
use crate::output;
use clap::Args;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Args)]
pub struct ReplayArgs {
    /// A finding's folder, a conversation in any seed format, a folder of either, or a campaign
    pub file: PathBuf,
    #[command(flatten)]
    pub native: super::native::NativeOptions,
    #[command(flatten)]
    pub ignore: IgnoreOptions,
    /// Exit with 0 for a finding that does not fail, even where that does not prove it fixed
    #[arg(long)]
    pub allow_diverged: bool,
    #[command(flatten)]
    pub debugger: super::debugger::DebuggerOptions,
    #[command(flatten)]
    pub options: TargetOptions,
    #[command(flatten)]
    pub against: AgainstOptions,
    /// The program and its arguments [default: those recorded in the campaign]
    #[arg(help_heading = None, last = true)]
    pub target: Vec<OsString>,
}

pub fn replay(args: &ReplayArgs) -> Result<bool> {
    let ignored = args.ignore.read()?;
    if args.native.leaks {
        return super::leaks::replay(args, &ignored);
    }
    let file = Campaign::conversation_file(&args.file);
    args.debugger.check(&args.file)?;
    if regression::is_collection(&args.file) {
        return regression::replay(args, &ignored);
    }
    let first = outcome::play(&file, args, &ignored, true)?;
    let folders =
        if args.file.is_dir() { Campaign::failure_folders(&args.file)? } else { Vec::new() };
    match &first {
        _ if folders.len() > 1 => output::print(&format!("\n{}", first.line(&args.file))),
        Outcome::Passed if Campaign::cause_of(&file)?.is_some() => output::print("fixed"),
        Outcome::Ignored(cause) => output::print(&format!("\nignored: {cause}")),
        Outcome::Lead(cause) => output::print(&format!("\nlead: {cause}")),
        Outcome::Diverged(why) => output::print(&format!("diverged: {}", printable_line(why))),
        Outcome::Passed | Outcome::Failed(_) | Outcome::Unplayed(_) => {}
    }
    let mut outcomes = vec![first];
    for other in folders.iter().skip(1).filter(|_| !(args.native.native && args.debugger.gdb)) {
        let outcome = outcome::quietly(other, args, &ignored);
        output::print(&outcome.line(other));
        outcomes.push(outcome);
    }
    outcome::conclude(&outcomes, args)
}
