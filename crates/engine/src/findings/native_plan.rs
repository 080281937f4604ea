//! Plays conversations to learn how to play them on the real kernel.

use std::time::Duration;

use anyhow::{Result, anyhow};
use statewalk_conversation::Step;
use statewalk_model::{Effort, Failure, Outcome, RunOptions, Variant};
use statewalk_runner::LoggedAction;
use statewalk_symbols::Cause;

use statewalk_native::Plan;

use crate::session::{Session, diagnosis};

/// A sleep that is shorter than this is not worth a fresh start to be rid of.
const LONG_SLEEP: Duration = Duration::from_millis(200);
/// If the finding is lost when the sleeps after all steps are skipped, at most so many steps have
/// their sleep skipped one at a time.
const MOST_SINGLE_TRIALS: usize = 8;

/// One emulated run, from a fresh start.
struct LoggedRun {
    actions: Vec<LoggedAction>,
    outcome: Outcome,
    steps_played: usize,
    cause: Option<Cause>,
}

impl LoggedRun {
    /// How long the target slept in the steps whose indices are `wanted`.
    fn sleep(&self, wanted: impl Fn(usize) -> bool) -> Duration {
        let actions = self.actions.iter().filter(|logged| logged.step.is_some_and(&wanted));
        actions.map(|logged| Duration::from_nanos(logged.slept)).sum()
    }

    /// The indices of the steps with a long sleep. That of a hang is the finding itself.
    fn slow_steps(&self) -> Vec<usize> {
        let is_hang = self.outcome == Outcome::Failed(Failure::Hang);
        let all = 0..self.steps_played.saturating_sub(is_hang.into());
        all.filter(|&index| self.sleep(|step| step == index) >= LONG_SLEEP).collect()
    }

    /// Whether it ends as `other` does, and sleeps much less.
    fn improves_on(&self, other: &Self) -> bool {
        let replies = |run: &Self| run.actions.iter().map(|logged| logged.reply).sum::<usize>();
        let ends_alike = match (&self.cause, &other.cause) {
            (Some(own), Some(other)) => own.is_same_bug(other),
            (None, None) => self.outcome == other.outcome && replies(self) == replies(other),
            _ => false,
        };
        ends_alike && self.sleep(|_| true) + LONG_SLEEP / 2 <= other.sleep(|_| true)
    }
}

impl Session {
    /// How to play `steps` natively, and how they fail here.
    pub fn plan(&mut self, steps: &[Step]) -> Result<(Plan, Option<Cause>)> {
        let (before, check) = Step::split_check(steps);
        let effort = check.map_or(Effort::Patient, |check| self.effort_for_actions(check.name()));
        let LoggedRun { actions, mut cause, .. } = self.shortest(before, effort)?;
        if check.is_some() {
            cause = self.examine(steps, None)?.failure.map(|it| Cause::clone(&it.cause));
        }
        Ok((Plan::new(self.runner.last_startup(), actions).with_variant(Variant::of(steps)), cause))
    }

    /// The text of a finding's `replay.py`.
    pub fn script(&mut self, steps: &[Step], cause: &Cause) -> Result<String> {
        let (steps, effort) = (Step::split_check(steps).0, self.effort_for_actions(&cause.kind));
        let mut run = self.shortest(steps, effort)?;
        // With less patience, a slow step before the last may have ended the run.
        if run.steps_played < steps.len() && effort != Effort::Patient {
            run = self.shortest(steps, Effort::Patient)?;
        }
        let plan = Plan::new(self.runner.last_startup(), run.actions);
        let settings = super::settings::describe(steps, &self.target);
        Ok(statewalk_native::write_script(&plan, cause, &settings, &self.target, &self.secrets))
    }

    /// The actions are known once the last step has begun. For a failure of some kinds that step
    /// is slow, and gets less fuel.
    fn effort_for_actions(&self, kind: &str) -> Effort {
        match kind {
            "hang" => Effort::Full,
            "out-of-memory" | "amplification" => {
                Effort::Quick { fuel: self.target.limits.fuel / 10 }
            }
            _ => Effort::Patient,
        }
    }

    /// A run of `steps` without the sleeps that make no difference to its end.
    ///
    /// When a target has not come back to a connection, statewalk lets its timers fire for up to
    /// 20 s. That is free in virtual time, but a real target would take those 20 s for each step.
    fn shortest(&mut self, steps: &[Step], effort: Effort) -> Result<LoggedRun> {
        let mut best = self.log_once(steps, effort, &[])?;
        let slow = best.slow_steps();
        let Some((_, earlier)) = slow.split_last() else { return Ok(best) };
        // A failure often comes from a timer in the last of them.
        let groups = [&slow[..], earlier].into_iter().filter(|group| group.len() > 1);
        let mut hurried = Vec::new();
        for group in groups.chain(slow.chunks(1).take(MOST_SINGLE_TRIALS)) {
            if group.iter().all(|step| hurried.contains(step)) {
                continue;
            }
            let more = [&hurried, group].concat();
            let trial = self.log_once(steps, effort, &more)?;
            if trial.improves_on(&best) {
                (best, hurried) = (trial, more);
            }
        }
        Ok(best)
    }

    fn log_once(&mut self, steps: &[Step], effort: Effort, hurried: &[usize]) -> Result<LoggedRun> {
        self.board.set_running(steps);
        let options = RunOptions { effort, ..RunOptions::default() };
        let actions = self.runner.log_actions(steps, options, hurried).map_err(|error| {
            anyhow!(diagnosis::failed_start(&error, &self.target, &mut self.triage))
        })?;
        let run = self.runner.last_run();
        let (outcome, steps_played) = (run.outcome, run.steps.len());
        let evidence = self.evidence();
        let cause = evidence.map(|evidence| Cause::clone(&self.cause(&evidence)));
        Ok(LoggedRun { actions, outcome, steps_played, cause })
    }
}
