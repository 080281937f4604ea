//! `coverage`: the lines that a corpus reaches.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use statewalk_campaign::{Blocker, Campaign};
use statewalk_conversation::Conversation;
use statewalk_engine::tasks::count_edges::{CountEdges, Counted};
use statewalk_model::Target;
use statewalk_model::text::quoted;
use statewalk_report::coverage::{Coverage, LcovVersion};

use super::destination;
use super::stored::Corpus;
use super::tasks::{perform_with_bar, warn_of_failures};
use crate::options::{DEFAULT_OUT, TargetOptions};
use crate::output;

#[derive(Args)]
pub struct CoverageArgs {
    /// The campaign folder, or a part of it [default: statewalk-out, unless there is -i]
    out: Option<PathBuf>,
    /// Play these conversations: a file, a folder of them, a finding or a campaign folder
    #[arg(short = 'i', long = "seeds", value_name = "CORPUS")]
    corpus: Vec<PathBuf>,
    /// Write one page with the annotated sources
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a tracefile for genhtml or an editor
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    /// The release of lcov whose genhtml is to read the tracefile
    #[arg(long, value_enum, value_name = "N", default_value = "2")]
    lcov_version: Lcov,
    /// Print one JSON object, with every file and function
    #[arg(long)]
    json: bool,
    /// How many functions with unreached code, and how many blockers, to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    #[command(flatten)]
    options: TargetOptions,
    /// The program and its arguments [default: those recorded in the campaign]
    #[arg(help_heading = None, last = true)]
    target: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Lcov {
    #[value(name = "1")]
    One,
    #[value(name = "2")]
    Two,
}

pub fn coverage(args: &CoverageArgs) -> Result<()> {
    args.html.iter().chain(&args.lcov).try_for_each(|path| destination::check(path))?;
    ensure!(args.html.is_none() || args.html != args.lcov, "give --html and --lcov a file each");
    let (corpus, target) = read_inputs(args)?;

    let conversations = corpus.len();
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(conversations as u64).with_finish(ProgressFinish::AndClear);
    let bar = bar.with_style(style).with_message("playing");
    let Counted { modules, later, failures } =
        perform_with_bar(&target, &CountEdges { corpus }, &bar)?;
    bar.suspend(|| warn_of_failures(failures, "check -i"));
    bar.set_style(ProgressStyle::with_template("reading debug information")?);
    bar.force_draw();
    let coverage = Coverage::gather(&modules, &later, conversations, &target.directory);
    drop(bar);

    coverage.warnings.iter().for_each(|warning| output::warning(warning));
    let out = args.out.as_deref().unwrap_or(DEFAULT_OUT.as_ref());
    if args.corpus.is_empty() && Campaign::is_at(out) {
        // Only the report misses them, so a folder that cannot be written is no error.
        let _ = Blocker::record(&coverage.blockers, out);
    }
    if args.json {
        output::print_json(&serde_json::to_string_pretty(&coverage)?);
    } else {
        output::print(&coverage.table(args.top));
    }
    if let Some(path) = &args.html {
        write(path, &coverage.html())?;
    }
    if let Some(path) = &args.lcov {
        let tracefile = coverage.lcov(match args.lcov_version {
            Lcov::One => LcovVersion::One,
            Lcov::Two => LcovVersion::Two,
        });
        ensure!(
            !coverage.files.is_empty(),
            "no lines are known, so {} is not written",
            quoted(path)
        );
        tracefile.warnings.iter().for_each(|warning| output::warning(warning));
        write(path, &tracefile.text)?;
        if matches!(args.lcov_version, Lcov::Two) {
            output::note("it is for genhtml 2; genhtml 1 needs --lcov-version 1 to list functions");
        }
    }
    Ok(())
}

fn read_inputs(args: &CoverageArgs) -> Result<(Vec<Conversation>, Target)> {
    let out = args.out.clone().or_else(|| args.corpus.is_empty().then(|| DEFAULT_OUT.into()));
    if let Some(out) = &out
        && !(args.out.is_some() && out.exists())
        && Campaign::read_corpus(out)?.is_none()
    {
        bail!("{} holds no campaign; name one, or give conversations with -i", quoted(out));
    }
    let paths: Vec<_> = out.into_iter().chain(args.corpus.iter().cloned()).collect();
    let corpus = Corpus::read(&paths, &args.target)?;
    Ok((corpus.steps(), args.options.apply(corpus.target)?))
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", quoted(path)))?;
    output::note(&format!("wrote {}", quoted(path)));
    Ok(())
}
