//! The arguments of each command.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand, ValueEnum};
use statewalk_campaign::Address;
use statewalk_instrument::Sanitizer;
use statewalk_model::{Listen, RoleChoice, Target};
use statewalk_search::Technique;

use crate::commands::{AflnetArgs, CompletionsArgs, ManArgs};
use crate::ignore::IgnoreOptions;
use crate::split_options::SplitOptions;
use crate::stage_options::StageChoices;
use crate::state_options::{RepeatCaps, TreeOptions, VariableOptions};
use crate::surroundings::Surroundings;
use crate::units;

pub const DEFAULT_OUT: &str = "statewalk-out";
/// Unlike an argument, a variable is hidden from the host's other users.
const PASSWORD_VARIABLE: &str = "STATEWALK_REDIS_PASSWORD";

pub fn with_password(address: Address) -> Address {
    address.or_password(std::env::var(PASSWORD_VARIABLE).ok())
}

/// A stateful greybox fuzzer for network protocol implementations
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 no finding, 1 a finding, 2 could not run.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a build command with compilers that instrument the target
    Build(BuildArgs),
    /// Play each seed once, with a transcript and a diagnosis
    Check(CheckArgs),
    /// Fuzz a target
    Run(RunArgs),
    /// Save what a live peer sends the target, as a seed
    Record(RecordArgs),
    /// Make seeds of captures, AFLNet's files, corpora and text
    Import(crate::commands::ImportArgs),
    /// Write conversations in AFLNet's replayable form or as pcap
    Export(crate::commands::ExportArgs),
    /// Show the numbers and findings of a campaign
    Status(StatusArgs),
    /// Write a campaign as one HTML page, or its findings as SARIF
    Report(crate::commands::ReportArgs),
    /// Play a finding or a conversation from a fresh start, or a folder of them as a test
    Replay(ReplayArgs),
    /// Make a finding, a conversation or a corpus smaller
    Minimize(crate::commands::MinimizeArgs),
    /// List a target's state variables, or measure the states that a corpus reaches
    States(StatesArgs),
    /// Show the lines that a corpus reaches, and the largest parts that it does not
    Coverage(crate::commands::CoverageArgs),
    /// Print statewalk.h, the header for reporting states by hand
    Header,
    /// Fuzz with AFLNet's command line, and write its output folders too
    Aflnet(Box<AflnetArgs>),
    /// Print a script that completes commands and options in a shell
    Completions(CompletionsArgs),
    /// Print a man page, or write them all
    Man(ManArgs),
    #[command(hide = true)]
    Worker { board: i32, parent: i32 },
    #[command(hide = true)]
    Native { parent: i32 },
}

#[derive(Args)]
pub struct BuildArgs {
    /// address (the default), undefined, memory or none
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub sanitizer: Vec<Sanitizer>,
    /// Compile with gcc rather than clang, which finds no state variables
    #[arg(long)]
    pub gcc: bool,
    /// The build command, such as make
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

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

const JOIN_HELP: &str = "Share finds with the other machines at redis://HOST/NAME, or rediss:// for TLS; \
    or which connections of one host in a capture make one conversation: overlapping, host or none";

#[derive(Args)]
#[command(mut_arg("join", |arg| arg.help_heading(None).help(JOIN_HELP)))]
pub struct RunArgs {
    /// A seed file, or a folder of them
    #[arg(short = 'i', long = "seeds", value_name = "SEEDS")]
    pub seeds: Vec<PathBuf>,
    /// What the peer reads on its standard input: a seed file, or a folder of them
    #[arg(long, value_name = "FILE")]
    pub peer_input: Vec<PathBuf>,
    /// A seed file, such as a login, that starts every conversation and is never mutated
    #[arg(long, value_name = "FILE")]
    pub prefix: Option<PathBuf>,
    /// The campaign folder; an earlier campaign there is continued
    #[arg(short, long, default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    /// A dictionary file, or a folder with one token in each file
    #[arg(short = 'x', long = "dictionary", value_name = "DICT")]
    pub dictionaries: Vec<PathBuf>,
    /// The workers to run side by side, or `all` for one on each core
    #[arg(short, long, value_name = "N", default_value = "1", value_parser = jobs)]
    pub jobs: u64,
    /// The memory for each worker's snapshots, state tree and corpus [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = worker_memory)]
    pub worker_memory: Option<u64>,
    /// Stop after this long, such as 90s, 10m or 1h30m
    #[arg(long, value_parser = units::duration)]
    pub time: Option<Duration>,
    /// Stop after exactly this many runs
    #[arg(long, value_name = "N", value_parser = units::count)]
    pub runs: Option<u64>,
    /// Seed the search; with the same --clock, this repeats a campaign [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Stop at the first new finding
    #[arg(long)]
    pub stop_on_finding: bool,
    /// Leave out parts of the search, such as comparisons,dictionary
    #[arg(long, value_name = "TECHNIQUES", value_delimiter = ',')]
    pub without: Vec<Technique>,
    /// Also make system calls fail, as on a full disk or with no descriptor left
    #[arg(long)]
    pub fail_calls: bool,
    #[command(flatten)]
    pub ignore: IgnoreOptions,
    #[command(flatten)]
    pub options: TargetOptions,
    #[command(flatten)]
    pub tree: TreeOptions,
    #[command(flatten)]
    pub stages: StageChoices,
    #[command(flatten)]
    pub split: SplitOptions,
    /// The program and its arguments
    #[arg(help_heading = None, last = true, required = true)]
    pub target: Vec<OsString>,
}

#[derive(Args)]
#[command(mut_arg("peer", |arg| arg.required(true)))]
pub struct RecordArgs {
    /// The folder of seeds to add to
    #[arg(short, long, value_name = "SEEDS")]
    pub out: PathBuf,
    /// What the peer reads on its standard input: a file, or a folder with one for each seed
    #[arg(long, value_name = "FILE")]
    pub peer_input: Vec<PathBuf>,
    #[command(flatten)]
    pub options: TargetOptions,
    /// The program and its arguments
    #[arg(help_heading = None, last = true, required = true)]
    pub target: Vec<OsString>,
}

#[derive(Args)]
pub struct StatusArgs {
    /// The campaign folder, or a fleet's redis://HOST/NAME
    #[arg(default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// A finding's folder, a conversation in any seed format, a folder of either, or a campaign
    pub file: PathBuf,
    #[command(flatten)]
    pub native: crate::commands::NativeOptions,
    #[command(flatten)]
    pub ignore: IgnoreOptions,
    /// Exit with 0 for a finding that does not fail, even where that does not prove it fixed
    #[arg(long)]
    pub allow_diverged: bool,
    #[command(flatten)]
    pub debugger: crate::commands::DebuggerOptions,
    #[command(flatten)]
    pub options: TargetOptions,
    /// The program and its arguments [default: those recorded in the campaign]
    #[arg(help_heading = None, last = true)]
    pub target: Vec<OsString>,
}

#[derive(Args)]
pub struct StatesArgs {
    /// Measure these conversations: a file, a folder of them, or a campaign folder
    #[arg(short = 'i', long = "seeds", value_name = "CORPUS")]
    pub corpus: Vec<PathBuf>,
    /// Also list the variables that are not watched, and every value and assignment
    #[arg(long, conflicts_with = "corpus")]
    pub all: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub options: TargetOptions,
    #[command(flatten)]
    pub caps: RepeatCaps,
    /// The program and its arguments [default: those recorded in the campaign]
    #[arg(help_heading = None, last = true, required_unless_present = "corpus")]
    pub target: Vec<OsString>,
}

#[derive(Args)]
pub struct TargetOptions {
    /// A client for a server, or a server for a client, as it would be typed in a shell
    #[arg(long, value_name = "COMMAND", value_parser = peer)]
    peer: Option<Words>,
    /// How the target takes input [default: a server if it listens, and otherwise a client]
    #[arg(long, value_enum)]
    role: Option<RoleName>,
    /// The socket to talk to: PORT, tcp:PORT, udp:PORT or unix:N [default: the first that is bound or dialled]
    #[arg(long, value_name = "SOCKET", value_parser = units::listen)]
    pub listen: Option<Listen>,
    /// The memory past which the target has a finding, such as 512M [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub memory_limit: Option<u64>,
    /// The comparisons in one step past which a hang is suspected [default: 20M]
    #[arg(long, value_name = "N", value_parser = units::budget)]
    hang_budget: Option<u64>,
    /// Also take coverage from these programs or libraries, by breakpoints, such as libssl
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = module)]
    cover: Vec<String>,
    /// Put no breakpoints in these programs or libraries
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = module)]
    no_cover: Vec<String>,
    #[command(flatten)]
    surroundings: Surroundings,
    #[command(flatten)]
    pub variables: VariableOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum RoleName {
    Server,
    Client,
    Inetd,
}

#[derive(Clone)]
struct Words(Vec<OsString>);

fn peer(command: &str) -> Result<Words, String> {
    Ok(Words(shell_words(command, "use --peer-input, ")?.into_iter().map(OsString::from).collect()))
}

fn jobs(text: &str) -> Result<u64, String> {
    /// Each takes four descriptors of the supervisor's, which commonly may have 1,024.
    const MOST: u64 = 240;
    if text.eq_ignore_ascii_case("all") {
        return Ok(
            std::thread::available_parallelism().map_or(1, |cores| MOST.min(cores.get() as u64))
        );
    }
    let count = text.parse().ok().filter(|count| (1..=MOST).contains(count));
    count.ok_or_else(|| format!("give a number of workers from 1 to {MOST}, or `all`"))
}

fn worker_memory(text: &str) -> Result<u64, String> {
    const LEAST: u64 = 8 << 20;
    units::size(text)
        .and_then(|size| if size < LEAST { Err("give 8M or more".into()) } else { Ok(size) })
}

/// Splits a command as a shell would. `advice` is one more way to do without an operator.
pub fn shell_words(command: &str, advice: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(command).ok_or("a quote is not closed")?;
    // A character is neither quoted nor escaped if what comes before it is whole.
    let is_operator = |&(at, character): &(usize, char)| {
        "|<>&;".contains(character) && shlex::split(&command[..at]).is_some()
    };
    match (words.first(), command.char_indices().find(is_operator)) {
        (None, _) => Err("it is empty; name a program and its arguments".into()),
        (_, Some((_, operator))) => Err(format!(
            "no shell reads it, so `{operator}` means nothing; quote it, {advice}or write sh -c \"...\""
        )),
        _ => Ok(words),
    }
}

fn module(name: &str) -> Result<String, &'static str> {
    match name.trim() {
        name if name.is_empty() || name.contains('/') => {
            Err("give the start of a file's name, without its folder, such as libssl")
        }
        name => Ok(name.into()),
    }
}

impl TargetOptions {
    /// `command` as it would run from this shell, with these options.
    pub fn target(&self, command: &[OsString]) -> Result<Target> {
        self.apply(Target::new(command.into()).context("cannot find the current folder")?)
    }

    pub fn apply(&self, mut target: Target) -> Result<Target> {
        // A target may print its environment, and that would go into transcripts.
        target.environment.retain(|(name, _)| name != PASSWORD_VARIABLE);
        target.listen = self.listen.unwrap_or(target.listen);
        target.limits.memory = self.memory_limit.unwrap_or(target.limits.memory);
        target.limits.fuel = self.hang_budget.unwrap_or(target.limits.fuel);
        target.peer = self.peer.clone().map(|words| words.0).or(target.peer);
        target.role = self.role.map_or(target.role, |role| match role {
            RoleName::Server => RoleChoice::Server,
            RoleName::Client => RoleChoice::Client,
            RoleName::Inetd => RoleChoice::Inetd,
        });
        self.surroundings.apply(&mut target)?;
        target.covered.skip.retain(|name| !self.cover.contains(name));
        target.covered.skip.extend_from_slice(&self.no_cover);
        target.covered.add.extend_from_slice(&self.cover);
        self.variables.apply(&mut target)?;
        Ok(target)
    }
}
