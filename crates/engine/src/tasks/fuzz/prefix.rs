//! Checks the fixed start of a campaign's conversations.

use anyhow::{Result, ensure};
use statewalk_conversation::{Destination, Step};
use statewalk_model::{Outcome, Role, RunOptions, Variant};

use crate::session::Session;

/// The steps of `prefix` that do something, and an `open` if they leave connection 0 closed. Fails
/// if nothing could follow them, or if they hold the step with the index `stage`, the only one that
/// is to be mutated.
pub fn effective(
    session: &mut Session,
    prefix: &[Step],
    stage: Option<usize>,
) -> Result<Vec<Step>> {
    session.require_peer(prefix.iter())?;
    ensure!(
        Variant::of(prefix).is_none(),
        "--prefix cannot hold a variant; give that with --variant"
    );
    let run = session.run_fresh(prefix, RunOptions::default(), false)?;
    let played = prefix.iter().zip(&run.steps);
    // Another client, such as an administrator, may well be gone by the end.
    let is_turned_away = played.clone().next_back().is_some_and(|(step, record)| {
        record.closed && step.message().is_some() && step.connection().is_none_or(|it| it == 0)
    });
    ensure!(
        run.outcome == Outcome::Completed && !is_turned_away,
        "the target ends or hangs up during --prefix, so nothing can follow it; see why with `statewalk check -i` on that file"
    );
    let mut steps: Vec<Step> =
        played.filter(|(_, record)| !record.skipped).map(|(step, _)| step.clone()).collect();
    if leaves_closed(session, &steps)? {
        steps.push(Step::Open { connection: 0, to: Destination::default() });
    }
    let first = steps.len() + 1;
    ensure!(
        stage.is_none_or(|stage| stage >= steps.len()),
        "that stage is part of --prefix; choose --stage {first} or a later one"
    );
    Ok(steps)
}

/// Whether a seed's first message would be skipped after `prefix`.
fn leaves_closed(session: &mut Session, prefix: &[Step]) -> Result<bool> {
    if session.is_live() || !matches!(session.runner.startup().role, Role::Server(_)) {
        return Ok(false);
    }
    let steps = [prefix, &[Step::send("\n")]].concat();
    let run = session.run_fresh(&steps, RunOptions::default(), false)?;
    Ok(run.steps.get(prefix.len()).is_some_and(|record| record.skipped))
}
