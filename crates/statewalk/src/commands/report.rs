//! `report`: a campaign as a page, or its findings for a code host.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use statewalk_campaign::{FindingSummary, Overview};
use statewalk_engine::Ignored;
use statewalk_model::text::quoted;
use statewalk_report::SourceRoot;
use statewalk_symbols::Cause;

use super::destination;
use crate::options::DEFAULT_OUT;
use crate::options::ignore::IgnoreOptions;
use crate::output;

#[derive(Args)]
pub struct ReportArgs {
    /// The campaign folder
    #[arg(default_value = DEFAULT_OUT)]
    out: PathBuf,
    /// The file to write, or - for standard output [default: report.html, findings.sarif, junit.xml or summary.md, in OUT]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: by the ending of FILE, which may be .sarif, .xml or .md, and otherwise html]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The folder that source files are in, and are named relative to [default: the repository's root]
    #[arg(long, value_name = "DIR")]
    source_root: Option<PathBuf>,
    #[command(flatten)]
    ignore: IgnoreOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// One page that needs no other file
    Html,
    /// The findings, in SARIF 2.1.0
    Sarif,
    /// The findings as tests, in JUnit's XML
    Junit,
    /// A summary for a pull request
    Markdown,
}

impl Format {
    /// The one that a file's `name` suggests.
    fn of(name: &str) -> Self {
        match name.trim_end_matches(".json").rsplit_once('.') {
            Some((_, "sarif")) => Self::Sarif,
            Some((_, "xml")) => Self::Junit,
            Some((_, "md")) => Self::Markdown,
            _ => Self::Html,
        }
    }
}

pub fn report(args: &ReportArgs) -> Result<()> {
    let campaign = Overview::read(&args.out)?;
    campaign.problems.iter().for_each(|problem| output::warning(problem));
    let name = args.output.as_deref().unwrap_or(Path::new("")).to_string_lossy().to_lowercase();
    let ignored = [args.ignore.read()?, Ignored::from_names(campaign.status.ignored_names.clone())];
    let is_ignored = |cause: &Cause| ignored.iter().any(|ignored| ignored.covers(cause));
    let replay =
        |it: &FindingSummary| format!("statewalk replay {}", quoted(args.out.join(it.folder())));
    let current = std::env::current_dir().context("cannot find the current folder")?;
    // The sources may have been built on another machine, so the folder need not exist.
    let given = args.source_root.as_ref().map(|root| current.join(root));
    let near = SourceRoot::Near { current: &current, campaign: &current.join(&args.out) };
    let root = given.as_deref().map_or(near, SourceRoot::Given);
    let (text, default_name, print): (_, _, fn(&str)) =
        match args.format.unwrap_or(Format::of(&name)) {
            Format::Html => {
                (statewalk_report::page(&campaign, root, &replay), "report.html", output::print)
            }
            Format::Sarif => {
                let log = statewalk_report::sarif(&campaign, root, &is_ignored);
                log.warnings.iter().for_each(|warning| output::warning(warning));
                (log.text, "findings.sarif", output::print_json)
            }
            Format::Junit => {
                (statewalk_report::junit(&campaign, &is_ignored), "junit.xml", output::print)
            }
            Format::Markdown => (
                statewalk_report::markdown(&campaign, &is_ignored, &replay),
                "summary.md",
                output::print,
            ),
        };
    if name == "-" {
        print(text.trim_end());
        return Ok(());
    }
    let file = args.output.clone().unwrap_or_else(|| args.out.join(default_name));
    destination::spare_campaigns(&file)?;
    if let Err(cause) = fs::write(&file, text) {
        anyhow::bail!("cannot write {}: {cause}; name another file with -o", quoted(&file));
    }
    output::note(&format!("wrote {}", quoted(&file)));
    Ok(())
}
