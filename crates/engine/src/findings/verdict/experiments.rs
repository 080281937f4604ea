//! Tries to bring a failure back that has not shown, and checks that the target still serves.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use statewalk_campaign::{Recheck, Verdict};
use statewalk_conversation::Step;
use statewalk_model::text::printable_line;
use statewalk_model::{OperatorSignal, Outcome, Run, Target};
use statewalk_runner::Variation;

use super::SavedFailure;
use crate::findings::dependence;
use crate::session::surroundings::{ReadFile, Variable, fewest};
use crate::session::{Session, diagnosis};

/// How many other random seeds are tried for a failure that came and went with them.
const OTHER_SEEDS: u64 = 24;

impl SavedFailure {
    /// Plays `steps` as the failure was found: as its user, and with no variable and no file that
    /// it did not have. Names what is new, if it fails there.
    pub fn masking_change(
        &self,
        session: &mut Session,
        steps: &[Step],
        files: &[ReadFile],
    ) -> Option<String> {
        let now = session.target.clone();
        let mut then = now.clone();
        then.environment = self.record.environment_like(&now.environment);
        (then.user, then.group) = (self.target.user, self.target.group);
        if !then.command[0].as_encoded_bytes().contains(&b'/') {
            then.command[0] = session.runner.startup().program.clone().into();
        }
        let is_new =
            |read: &&ReadFile| self.needs.files.iter().all(|it| it.digest != read.file.digest);
        let new_files: Vec<_> = files.iter().filter(is_new).collect();
        let stored = session.secrets.hide_steps(steps);
        let mut fails = |target: &Target, hidden: &[&ReadFile]| {
            let hidden: Vec<PathBuf> = hidden.iter().map(|read| read.path.clone()).collect();
            session.as_target(target.clone(), |session| {
                let steps = session.secrets.reveal_steps(&stored);
                session
                    .watching_files(hidden, |session| {
                        self.shows(session, &steps, Variation::Seed(0))
                    })
                    .0
            })
        };
        // A new build may not start without a new file, nor for a user who cannot read it here.
        let mut as_user_now = then.clone();
        (as_user_now.user, as_user_now.group) = (now.user, now.group);
        let mut trials = vec![(&as_user_now, &new_files[..])];
        trials.extend((!new_files.is_empty()).then_some((&as_user_now, &[][..])));
        trials.extend((then != as_user_now).then_some((&then, &[][..])));
        let (failing, hidden) =
            trials.into_iter().find(|(target, hidden)| fails(target, hidden))?;
        if failing.user != now.user {
            return Some(format!("it still fails for user {}, as whom it was found", failing.user));
        } else if let Some(read) = fewest(hidden.into(), |hidden| fails(failing, hidden)).first() {
            return Some(format!("it still fails without the file {}", read.file.path));
        }
        let with = |variables: &[Variable]| {
            let mut target = failing.clone();
            target.environment.retain(|old| variables.iter().all(|new| new.0 != old.0));
            target.environment.extend_from_slice(variables);
            target
        };
        let masking = fewest(now.environment.clone(), |variables| !fails(&with(variables), &[]));
        Some(match masking.first() {
            Some((name, _)) => {
                format!(
                    "only the variable {} keeps it from failing",
                    printable_line(name.as_encoded_bytes())
                )
            }
            None => "it still fails in the environment that it was found in".into(),
        })
    }

    /// Whether a failure that came and went by chance shows with other luck.
    pub fn shows_by_chance(&self, session: &mut Session, steps: &[Step]) -> bool {
        let seeds = (1..=OTHER_SEEDS).map(Variation::Seed);
        let mut variations = dependence::variations().chain(seeds);
        self.needs.is_by_chance && variations.any(|varied| self.shows(session, steps, varied))
    }

    pub(super) fn shows(
        &self,
        session: &mut Session,
        steps: &[Step],
        variation: Variation,
    ) -> bool {
        session.board.set_running(steps);
        session.fails_as(steps, &self.cause, variation, |now| self.cause.may_be(now))
    }

    /// The verdict, unless a server takes a new client after `steps`, which made `run`, as it does
    /// without the last of them.
    pub fn aftermath(
        &self,
        session: &mut Session,
        steps: &[Step],
        run: &Run,
    ) -> Result<Option<Recheck>> {
        let diverged = |how: String| Ok(Some(Verdict::Diverged.because(how)));
        let is_server = session.runner.startup().role.served().is_some();
        match run.outcome {
            Outcome::Cut => {
                return diverged("the target is still at work after the last step".into());
            }
            _ if !is_server => return Ok(None),
            Outcome::Exited(status @ 1..) => {
                return diverged(format!("the target now exits with status {status}"));
            }
            _ => {}
        }
        let steps = Step::split_check(steps).0;
        let visit = [closes(steps), vec![Step::open(0), Step::send(diagnosis::PROBE)]].concat();
        // The operator's signal is meant to stop it.
        if Step::flattened(steps).any(|step| *step == Step::Signal(OperatorSignal::Terminate)) {
            return Ok(None);
        }
        let after = session.examine(&[steps, &visit].concat(), None)?;
        if let Some(failure) = after.failure.as_ref().filter(|it| self.cause.may_be(&it.cause)) {
            let how = format!("once its connections close, as {}", failure.cause);
            return Ok(Some(Verdict::Failing.because(how)));
        }
        // Some servers serve one client and no more.
        let before = [&steps[..steps.len().saturating_sub(1)], &visit].concat();
        if is_served(&after.run) || !is_served(&session.examine(&before, None)?.run) {
            return Ok(None);
        }
        diverged(match (after.failure, after.run.outcome) {
            (Some(failure), _) => format!("the target fails afterwards, with {}", failure.cause),
            (None, Outcome::Exited(status)) => format!("the target now exits with status {status}"),
            (None, _) => "the target serves no client afterwards".into(),
        })
    }
}

/// The steps with which the clients of `steps` leave.
pub fn closes(steps: &[Step]) -> Vec<Step> {
    let connection = |step: &Step| match *step {
        Step::Send { connection, .. } | Step::Open { connection, .. } => Some(connection),
        _ => None,
    };
    let used: BTreeSet<_> = Step::flattened(steps).filter_map(connection).chain([0]).collect();
    let detaches = Step::flattened(steps).any(|step| matches!(step, Step::Detach { .. }));
    let named = used.into_iter().map(|connection| Step::Close { connection });
    named.chain(detaches.then_some(Step::CloseDetached)).collect()
}

/// Whether the last steps of `run`, which are those of a new client, were attended to.
fn is_served(run: &Run) -> bool {
    let [.., opened, sent] = &run.steps[..] else { return false };
    let is_taken = sent.skipped || sent.closed || sent.unread < diagnosis::PROBE.len();
    run.outcome == Outcome::Completed && !opened.closed && is_taken
}
