//! The list of commands. Each one's arguments are in its file under `commands`.

use clap::{Parser, Subcommand};

use crate::commands;

/// A stateful greybox fuzzer for network protocol implementations
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 no finding, 1 a finding, 2 could not run.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a first statewalk.toml for the project in this folder
    Init(commands::InitArgs),
    /// Run a build command with compilers that instrument the target
    Build(commands::BuildArgs),
    /// Play each seed once, with a transcript and a diagnosis
    Check(commands::CheckArgs),
    /// Fuzz a target
    Run(Box<commands::RunArgs>),
    /// Make seeds of what a live peer sends the target, or of a test suite's traffic
    Record(commands::RecordArgs),
    /// Make seeds of captures, AFLNet's files, corpora and text
    Import(commands::ImportArgs),
    /// Write conversations in AFLNet's replayable form or as pcap
    Export(commands::ExportArgs),
    /// Show the numbers and findings of a campaign
    Status(commands::StatusArgs),
    /// Write a campaign as one HTML page, or its findings as SARIF, JUnit or Markdown
    Report(commands::ReportArgs),
    /// Play a finding or a conversation from a fresh start, or a folder of them as a test
    Replay(Box<commands::ReplayArgs>),
    /// Make a finding, a conversation or a corpus smaller
    Minimize(commands::MinimizeArgs),
    /// List a target's state variables, or measure the states that a corpus reaches
    States(commands::StatesArgs),
    /// Show the lines that a corpus reaches, and the largest parts that it does not
    Coverage(commands::CoverageArgs),
    /// Print statewalk.h, the header for reporting states by hand
    Header,
    /// Fuzz with AFLNet's command line, and write its output folders too
    Aflnet(Box<commands::AflnetArgs>),
    /// Print a script that completes commands and options in a shell
    Completions(commands::CompletionsArgs),
    /// Print a man page, or write them all
    Man(commands::ManArgs),
    #[command(hide = true)]
    Worker { board: i32, parent: i32 },
    #[command(hide = true)]
    Native { parent: i32 },
}
