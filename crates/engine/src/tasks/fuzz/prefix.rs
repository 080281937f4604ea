//! Checks the fixed start of a campaign's conversations.

use anyhow::{Result, ensure};
use statewalk_conversation::Step;
use statewalk_model::{Outcome, RunOptions, Variant};

use crate::session::Session;

/// The steps of `prefix` that do something. Fails if nothing could follow them, or if they hold
/// the step with the index `stage`, the only one that is to be mutated.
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
    let steps: Vec<Step> =
        played.filter(|(_, record)| !record.skipped).map(|(step, _)| step.clone()).collect();
    let first = steps.len() + 1;
    ensure!(
        stage.is_none_or(|stage| stage >= steps.len()),
        "that stage is part of --prefix; choose --stage {first} or a later one"
    );
    Ok(steps)
}
