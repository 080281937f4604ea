//! Minimizes one conversation, keeping its cause, or else its edges and states.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use statewalk_campaign::{Cause, Evidence};
use statewalk_conversation::{Conversation, Step};
use statewalk_runner::{Effort, Failure, Outcome, Run, RunOptions};

use super::cover::features;
use super::proof::Confirmed;
use super::shrink::{Trial, shrink};
use super::{Session, diagnosis, references, send};
use crate::protocol::{Message, Steps};
use crate::units::grouped;

/// The runs that a campaign spends on minimizing one finding.
pub const AUTOMATIC_RUNS: u64 = 5_000;
/// A run that costs more than this, about a millisecond, counts as several. So a hang gets few.
const RUN_COST: u64 = 1_000_000;
/// The cost of a run that the CPU timer cut says nothing of the seconds that it took.
const TAINTED_COST: u64 = 2_500 * RUN_COST;
/// A step of a trial gets this many times the fuel of the finding's costliest, and at least so much.
const FUEL_HEADROOM: u64 = 4;
const LEAST_FUEL: u64 = 200_000;
/// A run that the CPU timer has found running costs at least this.
const TIMED_COST: u64 = 20 * RUN_COST;
/// About how many trials fail as the finding does, and how many fresh starts follow them.
const USUAL_FAILURES: u64 = 20;
const USUAL_STARTS: u64 = 8;
/// How often progress is told in the course of a budget.
const REPORTS: u64 = 200;

/// Counts costs and never time, so that a minimization repeats.
struct Budget {
    spent: u64,
    total: u64,
}

impl Budget {
    fn of(runs: u64) -> Self {
        Self { spent: 0, total: runs.saturating_mul(RUN_COST) }
    }

    fn is_spent(&self) -> bool {
        self.spent >= self.total
    }

    fn charge(&mut self, run: &Run) {
        let cost = if run.tainted { TAINTED_COST } else { run.cost.max(RUN_COST) };
        let (before, stride) = (self.spent, (self.total / REPORTS).max(1));
        self.spent = before.saturating_add(cost);
        if before / stride != self.spent / stride {
            send(&Message::Progress(self.spent.min(self.total) / RUN_COST));
        }
    }
}

/// How the smaller forms of a finding are played. Most do not fail as it does, and some loop or
/// fill memory instead, so each gets little more effort than the finding needs.
struct Trials<'a> {
    cause: &'a Cause,
    effort: Effort,
    /// The edges that the finding takes.
    edges: HashSet<u32>,
}

impl<'a> Trials<'a> {
    fn of(found: &'a Confirmed) -> Self {
        let needed = found.run.steps.iter().map(|step| step.fuel).max().unwrap_or(0);
        let effort = match found.run.outcome {
            Outcome::Failed(Failure::Hang | Failure::OutOfMemory { .. }) => Effort::Full,
            // Code that burns no fuel has taken a while, and the CPU timer would cut it.
            _ if found.run.cost > TIMED_COST => Effort::Full,
            _ => Effort::Quick { fuel: needed.saturating_mul(FUEL_HEADROOM).max(LEAST_FUEL) },
        };
        let edges = found.run.hits.iter().map(|hit| hit.edge).collect();
        Self { cause: &found.cause, effort, edges }
    }
}

/// Whether only a start with the sanitizer's costlier checks can show `cause`.
pub fn needs_detail(cause: &Cause) -> bool {
    cause.kind == "stack-use-after-return" || cause.freed.is_some()
}

impl Session {
    /// About what a campaign will spend on minimizing `found`.
    pub fn minimizing_cost(&self, found: &Confirmed) -> u64 {
        let trials = found.run.cost.saturating_mul(USUAL_FAILURES).min(AUTOMATIC_RUNS * RUN_COST);
        trials + USUAL_STARTS * self.runner.startup().cost
    }

    /// A smaller form of `found` with the same cause, if one is found within `runs`.
    pub fn minimize(&mut self, found: &Confirmed, runs: u64) -> Result<Option<Confirmed>> {
        self.minimize_within(found, &mut Budget::of(runs))
    }

    fn minimize_within(
        &mut self,
        found: &Confirmed,
        budget: &mut Budget,
    ) -> Result<Option<Confirmed>> {
        // Literal flights hold keys and checksums, and almost nothing can be taken from them.
        let steps = found.edits.as_ref().unwrap_or(&found.steps);
        let trials = Trials::of(found);
        let mut forms = shrink(steps, |candidate, unchanged| {
            self.try_for_cause(candidate, unchanged, &trials, budget)
        });
        if steps.iter().any(|step| matches!(step, Step::Refer(_))) {
            let smallest = forms.last().unwrap_or(steps);
            let run = self.run_fresh(smallest, RunOptions::default(), false)?;
            forms.extend(Some(references::complete(smallest, run, steps)).filter(|it| it != steps));
        }
        // With fewer bytes a hang may be just a slow step, so the larger form is a fallback.
        for form in forms.iter().rev() {
            let smaller = self.confirm(form, Some(&found.cause))?;
            if let Some(mut smaller) = smaller.filter(|new| new.cause.is_same_failure(&found.cause))
            {
                // Edits that are no longer live must still replace the earlier ones.
                smaller.edits = found.edits.as_ref().map(|_| form.clone());
                return Ok(Some(smaller));
            }
        }
        Ok(None)
    }

    fn try_for_cause(
        &mut self,
        candidate: &[Step],
        unchanged: usize,
        trials: &Trials,
        budget: &mut Budget,
    ) -> Trial {
        if budget.is_spent() || self.board.stop_requested() {
            return Trial::OutOfBudget;
        }
        // Without the step that fails, what is left has been seen to pass.
        if unchanged == candidate.len() {
            return Trial::Fails;
        }
        self.board.set_running(candidate);
        let needed = self.play_trial(candidate, unchanged, trials);
        budget.charge(self.runner.last_run());
        let Some(needed) = needed else { return Trial::Fails };
        let Some(evidence) = Evidence::gather(&mut self.runner) else { return Trial::Fails };
        if evidence.failure == Failure::Hang && self.triage().recall(&evidence).is_none() {
            // Finding the function that loops costs about as much as the hang itself.
            budget.charge(self.runner.last_run());
        }
        let shown = self.cause(&evidence);
        if shown.is_same_failure(trials.cause) { Trial::Serves(needed) } else { Trial::Fails }
    }

    /// Plays `candidate`, and returns how many of its steps that took.
    fn play_trial(
        &mut self,
        candidate: &[Step],
        unchanged: usize,
        trials: &Trials,
    ) -> Option<usize> {
        let options = RunOptions { effort: trials.effort, ..RunOptions::default() };
        if needs_detail(trials.cause) {
            return Some(self.run_detailed(candidate, options).ok()?.steps.len());
        }
        let (snapshot, rest) =
            (self.runner.snapshot(&candidate[..unchanged])?, &candidate[unchanged..]);
        let run =
            self.runner.run(&snapshot, rest, RunOptions { stops_at_dead_ends: true, ..options });
        // A dead end of another failure is as far as this one needs to be played.
        if run.dead_end.is_some_and(|edge| trials.edges.contains(&edge)) {
            self.runner.run(&snapshot, rest, options);
        }
        Some(unchanged + self.runner.last_run().steps.len())
    }

    /// The smallest form found of `steps`, which do not fail, that reaches all that they do.
    fn minimize_reach(&mut self, steps: &[Step], budget: &mut Budget) -> Result<Vec<Step>> {
        diagnosis::require_coverage(self)?;
        let start = self.runner.snapshot(&[]).context("the target has no first snapshot")?;
        let wanted = features(self.run_fresh(steps, RunOptions::default(), false)?);
        let serves = |run: &Run| {
            !matches!(run.outcome, Outcome::Failed(_)) && wanted.is_subset(&features(run))
        };
        let mut forms = shrink(steps, |candidate, _| {
            if budget.is_spent() {
                return Trial::OutOfBudget;
            }
            self.board.set_running(candidate);
            let run = self.runner.run(&start, candidate, RunOptions::default());
            budget.charge(run);
            if serves(run) { Trial::Serves(run.steps.len()) } else { Trial::Fails }
        });
        while let Some(form) = forms.pop() {
            if serves(self.run_fresh(&form, RunOptions::default(), false)?) {
                return Ok(form);
            }
        }
        Ok(steps.into())
    }
}

/// The task of the command `minimize`, for one finding or conversation.
pub fn minimize(
    session: &mut Session,
    steps: &[Step],
    expected: Option<&Cause>,
    runs: u64,
) -> Result<()> {
    let mut budget = Budget::of(runs);
    let advice = "name the build that it was found in with `-- TARGET`";
    match (session.confirm(steps, expected)?, expected) {
        (None, Some(expected)) => bail!("it did not reproduce: {expected}\n{advice}"),
        (Some(found), Some(expected)) if !expected.may_be(&found.cause) => {
            bail!("it was saved as {expected}, and now fails as {}\n{advice}", found.cause)
        }
        (Some(found), _) => {
            let mut smallest = session.minimize_within(&found, &mut budget)?.unwrap_or(found);
            if let Some(expected) = expected {
                smallest.cause = smallest.cause.succeeding(expected);
            }
            send(&Message::Minimized(session.complete(&smallest)?));
        }
        (None, None) => {
            let steps = session.minimize_reach(steps, &mut budget)?;
            send(&Message::Entry(Steps(Conversation { steps })));
        }
    }
    if budget.is_spent() {
        let runs = grouped(runs);
        send(&Message::Note(format!(
            "the budget of {runs} ran out; a larger --runs may remove more"
        )));
    }
    Ok(())
}
