//! Minimizes a finding, keeping its cause.

use std::collections::HashSet;

use anyhow::Result;
use statewalk_conversation::Step;
use statewalk_model::{Check, Effort, Failure, Outcome, Run, RunOptions};
use statewalk_symbols::Cause;

use super::proof::Confirmed;
use super::shrink::{Trial, shrink};
use super::{counts, references};
use crate::outbox;
use crate::session::Session;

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
pub struct Budget {
    spent: u64,
    total: u64,
}

impl Budget {
    pub fn of(runs: u64) -> Self {
        Self { spent: 0, total: runs.saturating_mul(RUN_COST) }
    }

    pub fn is_spent(&self) -> bool {
        self.spent >= self.total
    }

    pub fn charge(&mut self, run: &Run) {
        let cost = if run.tainted { TAINTED_COST } else { run.cost.max(RUN_COST) };
        let (before, stride) = (self.spent, (self.total / REPORTS).max(1));
        self.spent = before.saturating_add(cost);
        if before / stride != self.spent / stride {
            outbox::progress(self.spent.min(self.total) / RUN_COST);
        }
    }
}

/// How the smaller forms of a finding are played. Most do not fail as it does, and some loop or
/// fill memory instead, so each gets little more effort than the finding needs.
pub(super) struct Trials<'a> {
    cause: &'a Cause,
    pub effort: Effort,
    /// The edges that the finding takes.
    pub edges: HashSet<u32>,
}

impl<'a> Trials<'a> {
    pub fn of(found: &'a Confirmed) -> Self {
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
    cause.kind == "stack-use-after-return"
        || cause.freed.is_some()
        || needs_allocations(&cause.kind)
}

/// Whether a failure of `kind` is keyed by the stack of an allocation.
pub fn needs_allocations(kind: &str) -> bool {
    [Check::MemoryLeak, Check::Flood].map(Check::name).contains(&kind)
}

impl Session {
    /// About what a campaign will spend on minimizing `found`.
    pub fn minimizing_cost(&self, found: &Confirmed) -> u64 {
        let trials = found.run.cost.saturating_mul(USUAL_FAILURES).min(AUTOMATIC_RUNS * RUN_COST);
        trials + USUAL_STARTS * self.runner.startup().cost
    }

    /// A smaller form of `found` with the same cause, if one is found within `budget`.
    pub fn minimize(
        &mut self,
        found: &Confirmed,
        budget: &mut Budget,
    ) -> Result<Option<Confirmed>> {
        // Literal flights hold keys and checksums, and almost nothing can be taken from them.
        let steps = found.edits.as_ref().unwrap_or(&found.steps);
        let trials = Trials::of(found);
        let mut forms = shrink(&counts::with_spare_rounds(steps), |candidate, unchanged| {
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
                if smaller.steps == found.steps && found.edits.is_none() {
                    break;
                }
                // Edits that are no longer live must still replace the earlier ones.
                smaller.edits = found.edits.as_ref().map(|_| form.clone());
                return Ok(Some(smaller));
            }
        }
        Ok(None)
    }

    pub(super) fn try_for_cause(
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
        let Some(evidence) = self.evidence() else { return Trial::Fails };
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
        // A check needs the whole conversation, and plays it to its end.
        let stops_at_dead_ends = Step::split_check(candidate).1.is_none();
        let unchanged = if stops_at_dead_ends { unchanged } else { 0 };
        let (snapshot, rest) =
            (self.runner.snapshot(&candidate[..unchanged])?, &candidate[unchanged..]);
        let run = self.runner.run(&snapshot, rest, RunOptions { stops_at_dead_ends, ..options });
        // A dead end of another failure is as far as this one needs to be played.
        if run.dead_end.is_some_and(|edge| trials.edges.contains(&edge)) {
            self.runner.run(&snapshot, rest, options);
        }
        Some(unchanged + self.runner.last_run().steps.len())
    }
}
