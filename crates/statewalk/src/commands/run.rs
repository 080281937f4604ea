//! `run`: gathers the inputs, and hands them to the supervisor.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use statewalk_campaign::Campaign;
use statewalk_conversation::{Conversation, ImportOptions, RawFiles, Step, read_dictionary};
use statewalk_engine::tasks::Seed;
use statewalk_engine::tasks::fuzz::Options;
use statewalk_engine::{Supervisor, Update};
use statewalk_model::text::quoted;
use statewalk_search::{Config, split_session};

use super::inputs;
use crate::cli::{RunArgs, with_password};
use crate::output;
use crate::view::View;

pub fn run(args: &RunArgs) -> Result<bool> {
    run_with(args, || {})
}

/// Calls `opened` once the campaign folder is this process's.
pub fn run_with(args: &RunArgs, opened: impl FnOnce()) -> Result<bool> {
    let start = Instant::now();
    let address = args.split.fleet()?.map(with_password);
    let mut target = args.options.target(&args.target)?;
    target.limits.snapshot_memory = args.worker_memory.unwrap_or(target.limits.snapshot_memory);
    inputs::refuse_script(&target)?;
    let reading = args.split.options(Some(&target));
    let seeds = inputs::all_seeds(&args.seeds, &reading, &args.peer_input)?;
    let seeds: Vec<_> = seeds.into_iter().map(|seed| seed.steps).collect();
    let prefix = args.prefix.as_deref().map(|path| prefix(path, &reading)).transpose()?;
    let mut dictionary = Vec::new();
    for path in &args.dictionaries {
        let tokens = read_dictionary(path)?;
        if tokens.is_empty() {
            output::warning(&format!("{} holds no tokens", quoted(path)));
        }
        dictionary.extend(tokens);
    }

    let ignored = args.ignore.read()?;
    let campaign = Campaign::open(&args.out)?;
    opened();
    let config = Config {
        // Short enough to type, and to survive JSON readers that use floating point.
        seed: args.seed.unwrap_or_else(|| RandomState::new().hash_one(start) >> 32),
        without: args.without.iter().copied().collect(),
        states: args.tree.options(),
        stages: args.stages.options(),
    };
    let options = Options {
        config,
        fail_calls: args.fail_calls,
        seeds,
        prefix,
        dictionary,
        runs: args.runs,
        stop_on_finding: args.stop_on_finding,
        ignored,
    };
    let mut view = View::new(&target, &args.out);
    let mut show = |update: Update<'_>| view.show(update);
    let found =
        Supervisor::new(campaign, &args.out, &target, options, args.jobs, address, &mut show)?
            .run(start, args.time);
    view.clear();
    found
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
