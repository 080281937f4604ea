//! `run`: gathers the inputs, and hands them to the supervisor.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use statewalk_campaign::Campaign;
use statewalk_conversation::{
    Conversation, Dictionary, ImportOptions, RawFiles, Step, read_dictionary,
};
use statewalk_engine::tasks::Seed;
use statewalk_engine::tasks::fuzz::{Options, Reached};
use statewalk_engine::{Finished, Ignored, Supervisor, Update};
use statewalk_model::Check;
use statewalk_model::text::quoted;
use statewalk_search::{Config, split_session};

use super::inputs;
use crate::options::against::AgainstOptions;
use crate::options::change::ChangeOptions;
use crate::options::checks::Part;
use crate::options::ignore::IgnoreOptions;
use crate::options::split::SplitOptions;
use crate::options::stages::StageChoices;
use crate::options::states::TreeOptions;
use crate::options::variants::VariantChoices;
use crate::options::with_password;
use crate::options::{DEFAULT_OUT, TargetOptions, units};
use crate::output;
use crate::view::View;
use clap::Args;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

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
    /// Leave out parts of the search or checks, such as comparisons,memory-leak
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub without: Vec<Part>,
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
    pub variants: VariantChoices,
    #[command(flatten)]
    pub change: ChangeOptions,
    #[command(flatten)]
    pub against: AgainstOptions,
    #[command(flatten)]
    pub split: SplitOptions,
    /// The program and its arguments
    #[arg(help_heading = None, last = true, required = true)]
    pub target: Vec<OsString>,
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

pub fn run(args: &RunArgs) -> Result<bool> {
    run_with(args, || {})
}

/// Calls `opened` once the campaign folder is this process's.
pub fn run_with(args: &RunArgs, opened: impl FnOnce()) -> Result<bool> {
    let start = Instant::now();
    let address = args.split.fleet()?.map(with_password);
    let mut target = args.options.target(&args.target)?;
    target.limits.snapshot_memory = args.worker_memory.unwrap_or(target.limits.snapshot_memory);
    let mut without = BTreeSet::new();
    for part in &args.without {
        match *part {
            Part::Technique(technique) => without.insert(technique),
            Part::Check(check) => target.checks.without.insert(check),
        };
    }
    inputs::refuse_script(&target)?;
    let reading = args.split.options(Some(&target));
    let seeds = inputs::all_seeds(&args.seeds, &reading, &args.peer_input)?;
    let seeds: Vec<_> = seeds.into_iter().map(|seed| seed.steps).collect();
    let prefix = args.prefix.as_deref().map(|path| prefix(path, &reading)).transpose()?;
    let mut dictionary = Vec::new();
    for path in &args.dictionaries {
        dictionary.extend(tokens(path)?);
    }

    let variants = args.variants.options(&target)?;
    let mut ignored = args.ignore.read()?;
    if !target.checks.has(Check::Hang) {
        // A step that never ends must be stopped all the same.
        ignored = Ignored::from_names([ignored.names(), &[Check::Hang.to_string()]].concat());
    }
    let baseline = args.change.baseline(&args.out)?;
    let direction = args.change.direction(&mut dictionary)?;
    let focus = direction.focus.clone();
    let counterpart = args.against.counterpart(&target, None)?;
    ensure!(
        counterpart.is_some() || !args.against.is_used(),
        "--mask and --fail-on-difference need --against"
    );
    let campaign = Campaign::open(&args.out)?;
    opened();
    let config = Config {
        // Short enough to type, and to survive JSON readers that use floating point.
        seed: args.seed.unwrap_or_else(|| RandomState::new().hash_one(start) >> 32),
        without,
        states: args.tree.options(),
        stages: args.stages.options(),
    };
    let options = Options {
        config,
        fail_calls: args.fail_calls,
        seeds,
        prefix,
        variants,
        dictionary,
        runs: args.runs,
        stop_on_finding: args.stop_on_finding,
        ignored,
        direction,
        sends_samples: counterpart.is_some(),
    };
    let mut view = View::new(&target, &args.out, !args.variants.vary.is_empty());
    let mut show = |update: Update<'_>| view.show(update);
    let campaign = (campaign, args.out.as_path());
    let finished =
        Supervisor::new(campaign, baseline, &target, options, args.jobs, address, &mut show)
            .and_then(|it| it.against(counterpart).run(start, args.time));
    view.clear();
    let Finished { has_found, reached } = finished?;
    if let Some(Reached { all, later }) = reached {
        let changes = statewalk_report::coverage::changes(&focus, &all, &later, &target.directory);
        output::print(&crate::view::changes(&changes));
        changes.record(&args.out)?;
    }
    Ok(has_found)
}

fn tokens(path: &Path) -> Result<Vec<Vec<u8>>> {
    const MOST_WARNINGS: usize = 10;
    let (Dictionary { tokens, bad_lines }, name) = (read_dictionary(path)?, quoted(path));
    for bad in bad_lines.iter().take(MOST_WARNINGS) {
        output::warning(&format!("{name}: {bad}; that line is left out"));
    }
    if bad_lines.len() > MOST_WARNINGS {
        output::warning(&format!("{name}: {} lines in all are left out", bad_lines.len()));
    } else if tokens.is_empty() {
        output::warning(&format!("{name} holds no tokens"));
    }
    Ok(tokens)
}

/// Reads `--prefix` in the same way as the seeds, so that a seed that starts with it is recognized.
fn prefix(path: &Path, options: &ImportOptions) -> Result<Conversation> {
    let mut options = options.clone();
    options.raw = RawFiles::Cut;
    let mut found = inputs::seeds_with(&[path.into()], &options)?;
    let (name, count) = (quoted(path), found.len());
    let Some(Seed { steps: mut only, .. }) = found.pop().filter(|_| count == 1) else {
        bail!("--prefix takes one conversation, and {name} holds {count}; name a file with one");
    };
    // The search cuts a raw seed where no rule did.
    if let (None, [Step::Send { connection: 0, bytes }]) = (&options.split, &only.steps[..])
        && let Some(parts) = split_session(bytes)
    {
        only.steps = parts.into_iter().map(Step::send).collect();
    }
    Ok(only)
}
