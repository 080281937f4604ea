//! `report`: a campaign as a page, or its findings as SARIF.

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
    /// The file to write, or - for standard output [default: OUT/report.html or OUT/findings.sarif]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: sarif if FILE ends in .sarif or .sarif.json, and otherwise html]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The folder that source files in SARIF are named relative to [default: the repository's root]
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
}

pub fn report(args: &ReportArgs) -> Result<()> {
    let campaign = Overview::read(&args.out)?;
    campaign.problems.iter().for_each(|problem| output::warning(problem));
    let name = args.output.as_deref().unwrap_or(Path::new("")).to_string_lossy().to_lowercase();
    let named_sarif = name.ends_with(".sarif") || name.ends_with(".sarif.json");
    let format = args.format.unwrap_or(if named_sarif { Format::Sarif } else { Format::Html });
    let (text, default_name, print): (_, _, fn(&str)) = match format {
        Format::Html => {
            let replay = |it: &FindingSummary| {
                format!("statewalk replay {}", quoted(args.out.join(it.folder())))
            };
            (statewalk_report::page(&campaign, &replay), "report.html", output::print)
        }
        Format::Sarif => (sarif(args, &campaign)?, "findings.sarif", output::print_json),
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

fn sarif(args: &ReportArgs, campaign: &Overview) -> Result<String> {
    let ignored = [args.ignore.read()?, Ignored::from_names(campaign.status.ignored_names.clone())];
    let is_ignored = |cause: &Cause| ignored.iter().any(|ignored| ignored.covers(cause));
    let current = std::env::current_dir().context("cannot find the current folder")?;
    // The sources may have been built on another machine, so the folder need not exist.
    let given = args.source_root.as_ref().map(|root| current.join(root));
    let near = SourceRoot::Near { current: &current, campaign: &current.join(&args.out) };
    let root = given.as_deref().map_or(near, SourceRoot::Given);
    let log = statewalk_report::sarif(campaign, root, &is_ignored);
    log.warnings.iter().for_each(|warning| output::warning(warning));
    Ok(log.text)
}
