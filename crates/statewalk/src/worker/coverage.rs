//! Counts the conversations that take each edge.

use anyhow::{Context, Result};
use statewalk_report::coverage::ModuleCounts;
use statewalk_runner::{Outcome, Run, RunOptions};

use super::{Session, diagnosis, send, warn};
use crate::protocol::{Message, Steps};
use crate::units::counted;

pub fn count(session: &mut Session, corpus: &[Steps]) -> Result<()> {
    diagnosis::require_coverage(session)?;
    let (mut counts, mut failures) = (Vec::new(), 0);
    // Nothing has been played yet, so the last run is start-up.
    add(&mut counts, session.runner.last_run());
    session.allow_slow_steps(corpus.iter().map(|entry| &entry.0));
    let start = session.runner.snapshot(&[]).context("the target has no first snapshot")?;
    for Steps(conversation) in corpus {
        session.board.set_running(&conversation.steps);
        let run = session.runner.run(&start, &conversation.steps, RunOptions::default());
        failures += u64::from(matches!(run.outcome, Outcome::Failed(_)));
        add(&mut counts, run);
        send(&Message::Counted);
    }
    if failures > 0 {
        let failed = counted(failures, "conversation");
        warn(format!("the target failed in {failed}, which `statewalk check -i` can show"));
    }
    counts.resize(session.runner.edge_count(), 0);
    let mut counts = counts.into_iter();
    let modules = session.runner.edges_by_module().map(|(path, edges)| ModuleCounts {
        path: path.map_or("unknown code".into(), |path| path.to_string_lossy().as_ref().into()),
        counts: counts.by_ref().take(edges).collect(),
    });
    send(&Message::Coverage(modules.collect()));
    Ok(())
}

fn add(counts: &mut Vec<u32>, run: &Run) {
    let mut edges: Vec<usize> = run.hits.iter().map(|hit| hit.edge as usize).collect();
    edges.sort_unstable();
    edges.dedup();
    counts.resize(counts.len().max(edges.last().map_or(0, |last| last + 1)), 0);
    edges.into_iter().for_each(|edge| counts[edge] += 1);
}
