//! `replay`: chooses how to play what is named, and plays a single finding or conversation.

use anyhow::Result;
use statewalk_campaign::Campaign;
use statewalk_model::text::printable_line;

use super::outcome::{self, Outcome};
use super::regression;
use crate::cli::ReplayArgs;
use crate::output;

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
        Outcome::Diverged(why) => output::print(&format!("diverged: {}", printable_line(&why))),
        Outcome::Passed | Outcome::Failed(_) | Outcome::Unplayed(_) => {}
    }
    let mut outcomes = vec![first];
    for other in folders.iter().skip(1) {
        let outcome = outcome::quietly(other, args, &ignored);
        output::print(&outcome.line(other));
        outcomes.push(outcome);
    }
    outcome::conclude(&outcomes, args)
}
