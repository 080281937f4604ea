//! `minimize`: a smaller finding, conversation or corpus.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use statewalk_campaign::{Campaign, Counterpart};
use statewalk_conversation::Conversation;
use statewalk_engine::Size;
use statewalk_engine::tasks::Task;
use statewalk_engine::tasks::cover::{Chosen, Cover};
use statewalk_engine::tasks::minimize::{Minimize, Minimized};
use statewalk_model::Target;
use statewalk_model::text::{counted, grouped, quoted};

use super::stored::{Corpus, Stored};
use super::tasks::{perform_with_bar, warn_of_failures};
use super::{destination, native, regression};
use crate::options::TargetOptions;
use crate::options::units;
use crate::output;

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
    let is_difference = expected.as_ref().is_some_and(|cause| cause.kind == Counterpart::KIND);
    ensure!(
        !is_difference,
        "a difference is minimized as it is found; `statewalk replay` shows it"
    );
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
    let task = Minimize { steps, expected, runs: args.runs };
    let Minimized { steps: after, finding, is_budget_spent } = work(&target, &task, args.runs)?;
    if is_budget_spent {
        let runs = grouped(args.runs);
        output::note(&format!("the budget of {runs} ran out; a larger --runs may remove more"));
    }
    if let (Some(finding), None) = (&finding, &args.out) {
        Campaign::replace_in(&args.input, finding)?;
        if after != task.steps && fs::remove_file(args.input.join(native::RECORD)).is_ok() {
            output::note("the steps have changed, so try `statewalk replay --native` again");
        }
    }
    let kept = finding.map_or("its edges and states".into(), |finding| finding.cause.to_string());
    if let Some(out) = &args.out {
        write_new(out, &after)?;
    }
    let saved = quoted(args.out.as_ref().unwrap_or(&file));
    let [before, after] = [&task.steps, &after].map(Size::of);
    output::print(&format!("from {before} to {after}, keeping {kept}\nsaved {saved}"));
    Ok(())
}

/// Whether a `replay.py` that is written for `target` would agree with the record beside `file`.
fn is_recorded(target: &Target, file: &Path) -> Result<bool> {
    let Some(record) = Campaign::target_of(file)? else { return Ok(true) };
    let recorded = record.restore();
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
    let task = Cover { corpus };
    let Chosen { entries, edges, transitions, failures } = work(&target, &task, total)?;
    warn_of_failures(failures, "replay");
    fs::create_dir_all(out).with_context(|| format!("cannot create the folder {}", quoted(out)))?;
    for &index in &entries {
        write_new(&out.join(format!("{index:06}")), &task.corpus[index])?;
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
fn work<T: Task<Event = ()>>(target: &Target, task: &T, runs: u64) -> Result<T::Output> {
    let bar = ProgressBar::new(runs)
        .with_style(ProgressStyle::with_template("minimizing {wide_bar} {human_pos}/{human_len}")?)
        .with_finish(ProgressFinish::AndClear);
    perform_with_bar(target, task, &bar)
}

fn write_new(path: &Path, conversation: &Conversation) -> Result<()> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(conversation.to_string().as_bytes()))
        .with_context(|| format!("cannot write {}", quoted(path)))
}
