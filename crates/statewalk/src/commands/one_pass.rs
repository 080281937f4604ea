//! `check`, `record` and `states`: one worker, whose text is passed on.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use statewalk_runner::Target;

use super::errand::{converse, show};
use super::inputs;
use super::stored::Corpus;
use crate::cli::{CheckArgs, RecordArgs, StatesArgs};
use crate::output::{self, quoted};
use crate::protocol::{Message, Steps, Task};

pub fn check(args: &CheckArgs) -> Result<bool> {
    let target = args.options.target(&args.target)?;
    let seeds =
        inputs::all_seeds(&args.seeds, &args.split.options(Some(&target)), &args.peer_input)?;
    supervise(&target, Task::Check { seeds, ignored: args.ignore.read()? })
}

pub fn record(args: &RecordArgs) -> Result<bool> {
    let target = args.options.target(&args.target)?;
    let task =
        Task::Record { seeds: inputs::all_seeds(&[], &Default::default(), &args.peer_input)? };
    let folder = quoted(&args.out);
    fs::create_dir_all(&args.out).with_context(|| format!("cannot create the folder {folder}"))?;
    let mut names = (1..).map(|number: u64| args.out.join(format!("recorded-{number}")));
    supervise_with(&target, task, |Steps(seed)| {
        for path in &mut names {
            match File::create_new(&path)
                .and_then(|mut file| file.write_all(seed.to_string().as_bytes()))
            {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                written => written.with_context(|| format!("cannot write to {folder}"))?,
            }
            output::note(&format!("saved {}", quoted(&path)));
            break;
        }
        Ok(())
    })
}

pub fn states(args: &StatesArgs) -> Result<()> {
    let StatesArgs { all, json, caps, .. } = *args;
    if args.corpus.is_empty() {
        let target = args.options.target(&args.target)?;
        return supervise(&target, Task::ListVariables { all, json }).map(drop);
    }
    let stored = Corpus::read(&args.corpus, &args.target)?;
    let (corpus, mut target) = (stored.steps(), stored.target);
    // Campaigns that watched different variables must be measured alike.
    (target.variables, target.responses) = Default::default();
    supervise(&args.options.apply(target)?, Task::MeasureStates { corpus, caps, json }).map(drop)
}

fn supervise(target: &Target, task: Task) -> Result<bool> {
    supervise_with(target, task, |_| Ok(()))
}

fn supervise_with(
    target: &Target,
    task: Task,
    mut save: impl FnMut(Steps) -> Result<()>,
) -> Result<bool> {
    converse(target, task, |message| {
        match message {
            Message::Entry(steps) => save(steps)?,
            other => show(other),
        }
        Ok(())
    })
}
