//! `check`: one pass over the seeds, with a transcript.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use statewalk_engine::tasks::check::{Check, Event};
use statewalk_model::text::{counted, grouped};

use super::inputs;
use super::tasks::{perform_with, show};
use crate::options::TargetOptions;
use crate::options::ignore::IgnoreOptions;
use crate::options::split::SplitOptions;
use crate::output;

#[derive(Args)]
pub struct CheckArgs {
    /// A seed file, or a folder of them [default: one short message]
    #[arg(short = 'i', long = "seeds", value_name = "SEEDS")]
    pub seeds: Vec<PathBuf>,
    /// What the peer reads on its standard input: a seed file, or a folder of them
    #[arg(long, value_name = "FILE")]
    pub peer_input: Vec<PathBuf>,
    #[command(flatten)]
    pub ignore: IgnoreOptions,
    #[command(flatten)]
    pub options: TargetOptions,
    #[command(flatten)]
    pub split: SplitOptions,
    /// The program and its arguments
    #[arg(help_heading = None, last = true, required = true)]
    pub target: Vec<OsString>,
}

pub fn check(args: &CheckArgs) -> Result<bool> {
    let target = args.options.target(&args.target)?;
    let seeds =
        inputs::all_seeds(&args.seeds, &args.split.options(Some(&target)), &args.peer_input)?;
    let task = Check { seeds, ignored: args.ignore.read()? };
    let checked = perform_with(&target, &task, show, |event| {
        output::print(&match event {
            Event::Playing(name) => format!("\nplaying {name}"),
            Event::Failed(report) => format!("\n{}", report.trim_end()),
            Event::Ignored(cause) => format!("\nignored: {cause}"),
        });
        Ok(())
    })?;
    let verdict = match checked.failures {
        0 => "the target is ready for `statewalk run`".into(),
        count => format!("{} failed", counted(count, "conversation")),
    };
    let (reached, total) = (grouped(checked.edges), counted(checked.total_edges, "edge"));
    output::print(&format!("\nreached {reached} of {total}; {verdict}"));
    Ok(checked.failures > 0)
}
