//! `run`: gathers the inputs, and hands them to the supervisor.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use anyhow::Result;
use statewalk_campaign::{Campaign, RecordedTarget};
use statewalk_conversation::{Step, read_dictionary};

use super::inputs;
use crate::cli::RunArgs;
use crate::output::{self, quoted};
use crate::protocol::Fuzz;
use crate::supervisor::Supervisor;

pub fn run(args: &RunArgs) -> Result<bool> {
    run_with(args, || {})
}

/// Calls `opened` once the campaign folder is this process's.
pub fn run_with(args: &RunArgs, opened: impl FnOnce()) -> Result<bool> {
    let start = Instant::now();
    let target = args.options.target(&args.target)?;
    inputs::refuse_script(&target)?;
    let mut seeds: Vec<_> =
        inputs::all_seeds(&args.seeds, &args.split.options(Some(&target)), &args.peer_input)?
            .into_iter()
            .map(|s| s.steps)
            .collect();
    let prefix = args.prefix.as_deref().map(prefix).transpose()?;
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
    // Earlier findings are played too, so that the exit status tells whether they are fixed.
    let findings = campaign.findings().iter().map(|finding| campaign.finding_folder(finding));
    seeds.extend(inputs::entries(campaign.corpus_files()?.into_iter().chain(findings)));
    let known = || campaign.findings().iter().map(|finding| finding.cause.key.clone()).collect();
    let task = Fuzz {
        // Short enough to type, and to survive JSON readers that use floating point.
        seed: args.seed.unwrap_or_else(|| RandomState::new().hash_one(start) >> 32),
        without: args.without.iter().map(ToString::to_string).collect(),
        tree: args.tree,
        stages: args.stages,
        seeds,
        prefix,
        dictionary,
        runs: args.runs,
        stop_unless: args.stop_on_finding.then(known),
        saved: known(),
        ignored,
    };
    Supervisor::new(campaign, &args.out, RecordedTarget::new(&target), task, start)?.run(args.time)
}

fn prefix(path: &std::path::Path) -> Result<crate::protocol::Steps> {
    let mut found = inputs::seeds(&[path.into()])?;
    let (name, count) = (crate::output::quoted(path), found.len());
    match found.pop() {
        Some(mut only) if count == 1 => {
            let steps = &mut only.steps.0.steps;
            // A login of several lines is a step for each, as it is in the seeds.
            if let [Step::Send { connection: 0, bytes }] = &steps[..]
                && let Some(parts) = statewalk_search::split_session(bytes)
            {
                *steps = parts.into_iter().map(Step::send).collect();
            }
            Ok(only.steps)
        }
        _ => anyhow::bail!(
            "--prefix takes one conversation, and {name} holds {count}; name a file with one"
        ),
    }
}
