//! `record`: makes seeds of what a live peer says to the target, or of a command's traffic.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use statewalk_conversation::{Conversation, ImportOptions, Report, import};
use statewalk_engine::tasks::record::Record;
use statewalk_model::text::{counted, quoted};
use statewalk_native::Recording;

use super::inputs;
use super::tasks::{perform_with, show};
use crate::options::TargetOptions;
use crate::options::split::SplitOptions;
use crate::output;

/// The options that a user might expect `--from` to heed, and that mean nothing to it.
const OF_TARGET: [&str; 8] =
    ["target", "peer", "peer_input", "listen", "directory", "user", "placed", "clock"];

#[derive(Args)]
pub struct RecordArgs {
    /// The folder of seeds to add to
    #[arg(short, long, value_name = "SEEDS")]
    pub out: PathBuf,
    /// A test suite or script that starts its own servers, in place of --peer and a program
    #[arg(long, value_name = "COMMAND", conflicts_with_all = OF_TARGET)]
    from: Option<String>,
    /// What the peer reads on its standard input: a file, or a folder with one for each seed
    #[arg(long, value_name = "FILE")]
    pub peer_input: Vec<PathBuf>,
    #[command(flatten)]
    pub options: TargetOptions,
    #[command(flatten)]
    split: SplitOptions,
    /// The program and its arguments
    #[arg(help_heading = None, last = true)]
    pub target: Vec<OsString>,
}

pub fn record(args: &RecordArgs) -> Result<bool> {
    match &args.from {
        Some(command) => from_command(args, command).map(|()| false),
        None => from_peer(args),
    }
}

fn from_peer(args: &RecordArgs) -> Result<bool> {
    const USAGE: &str = "give --peer COMMAND and a program after `--`, or --from COMMAND";
    ensure!(!args.target.is_empty(), "there is no target; {USAGE}");
    let target = args.options.target(&args.target)?;
    ensure!(target.peer.is_some(), "--peer is required with a target; {USAGE}");
    let seeds = inputs::all_seeds(&[], &Default::default(), &args.peer_input)?;
    let task = Record { live: seeds.into_iter().map(|seed| seed.steps).collect() };
    let mut save = saver(&args.out)?;
    perform_with(&target, &task, show, |seed| {
        save(&seed).map(|path| output::note(&format!("saved {}", quoted(&path))))
    })
}

fn from_command(args: &RecordArgs, command: &str) -> Result<()> {
    let mut save = saver(&args.out)?;
    let Recording { capture, status } = statewalk_native::record(command)?;
    if let Some(status @ 1..) = status {
        output::warning(&format!(
            "the command ended with status {status}\nIt runs in a network of its own, so it must \
             start the servers that it talks to."
        ));
    }
    let options = ImportOptions { takes_every_port: true, ..args.split.options(None) };
    let (mut seen, mut outcome) = (HashSet::new(), Ok(()));
    let imported = import(BufReader::new(capture), "", &options, &mut |report| match report {
        Report::Found(found) if outcome.is_ok() && seen.insert(found.conversation.to_string()) => {
            outcome = save(&found.conversation)
                .map(|path| output::print(&format!("{}: {}", quoted(&path), found.origin)));
        }
        Report::Note(note) => output::note(&format!("note: {note}")),
        Report::Found(_) | Report::Read(_) => {}
    });
    imported.map_err(|why| {
        anyhow!("the command gave no seed: {why}\nOnly TCP and UDP are recorded.")
    })?;
    outcome?;
    let count = counted(seen.len() as u64, "conversation");
    output::note(&format!("saved {count} in {}", quoted(&args.out)));
    Ok(())
}

/// Makes the folder, and gives a function that adds a seed to it under the next free name.
fn saver(out: &Path) -> Result<impl FnMut(&Conversation) -> Result<PathBuf>> {
    let (folder, mut number) = (quoted(out), 0u64);
    fs::create_dir_all(out).with_context(|| format!("cannot create the folder {folder}"))?;
    Ok(move |seed: &Conversation| {
        loop {
            number += 1;
            let path = out.join(format!("recorded-{number}"));
            match File::create_new(&path)
                .and_then(|mut it| it.write_all(seed.to_string().as_bytes()))
            {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                written => {
                    return written
                        .map(|()| path)
                        .with_context(|| format!("cannot write to {folder}"));
                }
            }
        }
    })
}
