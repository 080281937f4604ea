//! `minimize`: a smaller finding, conversation or corpus.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use statewalk_campaign::Campaign;
use statewalk_conversation::Conversation;
use statewalk_runner::Target;

use super::errand::{converse, show};
use super::stored::{Corpus, Stored};
use super::{destination, native, regression};
use crate::cli::TargetOptions;
use crate::output::{self, quoted};
use crate::protocol::{Message, Size, Steps, Task};
use crate::units::{self, counted, grouped};

#[derive(Args)]
pub struct MinimizeArgs {
    /// A finding's folder, a conversation, a folder of conversations or a campaign folder
    #[arg(value_name = "PATH")]
    input: PathBuf,
    /// The new file, or for a corpus the new folder [default: a finding is changed in place]
    #[arg(short, long)]
    out: Option<PathBuf>,
    /// The budget for one finding or conversation; a slow run counts as several
    #[arg(long, value_name = "N", value_parser = units::budget, default_value = "50000")]
    runs: u64,
    #[command(flatten)]
    options: TargetOptions,
    /// The program and its arguments [default: those recorded in the campaign]
    #[arg(help_heading = None, last = true)]
    target: Vec<OsString>,
}

pub fn minimize(args: &MinimizeArgs) -> Result<()> {
    if regression::is_collection(&args.input) { corpus(args) } else { one(args) }
}

fn one(args: &MinimizeArgs) -> Result<()> {
    let file = Campaign::edits_file(&args.input)
        .unwrap_or_else(|| Campaign::conversation_file(&args.input));
    let Stored { steps, target, expected, .. } = Stored::read(&file, &args.target, &args.options)?;
    match &args.out {
        Some(out) => {
            ensure!(!out.exists(), "{} exists; name a new file with -o", quoted(out));
            destination::check(out)?;
        }
        None => {
            ensure!(
                args.input.is_dir() && expected.is_some(),
                "only a finding's folder is changed in place; name a new file with -o"
            );
            ensure!(
                is_recorded(&target, &file)?,
                "a finding is changed in place only with its own target; name a new file with -o"
            );
        }
    }
    let before = steps.0.clone();
    let task = Task::Minimize { steps, expected, runs: args.runs };
    let (after, kept) = match (work(&target, task, args.runs)?, &args.out) {
        (Message::Minimized(proof), out) => {
            let after = proof.edits.as_ref().unwrap_or(&proof.steps).0.clone();
            let kept = proof.cause.to_string();
            if out.is_none() {
                Campaign::replace_in(&args.input, &proof.finding())?;
                if after != before && fs::remove_file(args.input.join(native::RECORD)).is_ok() {
                    output::note(
                        "the steps have changed, so try `statewalk replay --native` again",
                    );
                }
            }
            (after, kept)
        }
        (Message::Entry(Steps(after)), _) => (after, "its edges and states".into()),
        _ => bail!("the worker gave no conversation; this is a bug in statewalk"),
    };
    if let Some(out) = &args.out {
        write_new(out, &after)?;
    }
    let saved = quoted(args.out.as_ref().unwrap_or(&file));
    let [before, after] = [&before, &after].map(Size::of);
    output::print(&format!("from {before} to {after}, keeping {kept}\nsaved {saved}"));
    Ok(())
}

/// Whether a `replay.py` that is written for `target` would agree with the record beside `file`.
fn is_recorded(target: &Target, file: &Path) -> Result<bool> {
    let Some(record) = Campaign::target_of(file)? else { return Ok(true) };
    let recorded = record.restore().context("cannot find the current folder")?;
    Ok(recorded.command == target.command
        && recorded.directory == target.directory
        && recorded.clock == target.clock
        && recorded.listen == target.listen
        && recorded.role == target.role)
}

fn corpus(args: &MinimizeArgs) -> Result<()> {
    // Two bugs can share all their edges, and a choice by coverage would drop one.
    ensure!(
        Campaign::read_corpus(&args.input)?.is_some()
            || Campaign::causes_in(&args.input)?.is_empty(),
        "{} holds findings, and a choice by coverage could drop a bug; \
         minimize each finding's folder by itself",
        quoted(&args.input)
    );
    let out = args.out.as_ref().context("name a new folder for the smaller corpus with -o")?;
    let is_free = match fs::read_dir(out) {
        Ok(mut members) => members.next().is_none(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    ensure!(is_free, "{} is in use; name a new or empty folder with -o", quoted(out));
    let stored = Corpus::read(std::slice::from_ref(&args.input), &args.target)?;
    let (corpus, target) = (stored.steps(), args.options.apply(stored.target)?);
    ensure!(!corpus.is_empty(), "{} holds no conversation to choose from", quoted(&args.input));
    let total = corpus.len() as u64;
    let Message::Chosen { entries, edges, transitions } =
        work(&target, Task::Cover { corpus: corpus.clone() }, total)?
    else {
        bail!("the worker chose nothing; this is a bug in statewalk");
    };
    fs::create_dir_all(out).with_context(|| format!("cannot create the folder {}", quoted(out)))?;
    for &index in &entries {
        write_new(&out.join(format!("{index:06}")), &corpus[index].0)?;
    }
    output::print(&format!(
        "kept {} of {}, with all {} and {}\nsaved {}",
        grouped(entries.len() as u64),
        counted(total, "conversation"),
        counted(edges, "edge"),
        counted(transitions, "state transition"),
        quoted(out),
    ));
    Ok(())
}

/// Has a worker do `task`, which takes up to `runs`, and returns its result.
fn work(target: &Target, task: Task, runs: u64) -> Result<Message> {
    // It draws nothing unless standard error is a terminal.
    let bar = ProgressBar::new(runs)
        .with_style(ProgressStyle::with_template("minimizing {wide_bar} {human_pos}/{human_len}")?)
        .with_finish(ProgressFinish::AndClear);
    let mut result = None;
    converse(target, task, |message| {
        match message {
            Message::Progress(done) => bar.set_position(done),
            Message::Minimized(_) | Message::Entry(_) | Message::Chosen { .. } => {
                result = Some(message);
            }
            text => bar.suspend(|| show(text)),
        }
        Ok(())
    })?;
    result.context("the worker gave no result; this is a bug in statewalk")
}

fn write_new(path: &Path, conversation: &Conversation) -> Result<()> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(conversation.to_string().as_bytes()))
        .with_context(|| format!("cannot write {}", quoted(path)))
}
