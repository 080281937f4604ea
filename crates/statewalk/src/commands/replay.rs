//! `replay`: chooses how to play what is named, and plays a single conversation.

use anyhow::Result;
use statewalk_campaign::{Campaign, Cause};

use super::errand::{converse, show};
use super::regression;
use super::stored::Stored;
use crate::cli::ReplayArgs;
use crate::output;
use crate::protocol::{Message, Task};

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
    let stored = Stored::read(&file, &args.target, &args.options)?;
    let failure = if args.native.native {
        super::native::replay(&file, stored, args, output::print)?
    } else {
        emulated(stored, args)?
    };
    if let Some(cause) = failure.as_ref().filter(|cause| ignored.covers(cause)) {
        output::print(&format!("\nignored: {cause}"));
        return Ok(false);
    }
    Ok(failure.is_some())
}

fn emulated(
    Stored { steps, target, expected, transcript }: Stored,
    args: &ReplayArgs,
) -> Result<Option<Cause>> {
    let mut failure = None;
    let task = Task::Replay { steps: steps.clone(), expected: expected.clone(), transcript };
    converse(&target, task, |message| {
        match message {
            Message::Failed(cause) => failure = Some(cause),
            other => show(other),
        }
        Ok(())
    })?;
    args.debugger.examine(&target, steps, failure.as_ref())?;
    if let (Some(expected), Some(cause)) = (expected, &failure)
        && expected.key != cause.key
    {
        output::warning(&format!("the finding was saved as {expected}"));
    }
    Ok(failure)
}
