//! Names the cause of a failure, and confirms it from a fresh start.

use std::rc::Rc;

use anyhow::Result;
use statewalk_campaign::{Cause, Evidence};
use statewalk_conversation::Step;
use statewalk_runner::{Effort, Failure, PostMortem, Run, RunOptions};

use super::Session;

/// How often a hang is interrupted to see which function it never leaves.
const MOMENTS: u64 = 16;
/// The first interruption comes at this fraction of the budget, which keeps the others cheap.
const EARLIEST_MOMENT: u64 = 8;

/// What a conversation does from a fresh start.
pub struct Verdict {
    pub run: Run,
    /// Its cause and report, if it failed.
    pub failure: Option<(Rc<Cause>, String)>,
}

impl Session {
    /// The cause of the failure in which `steps` ended.
    pub fn cause(&mut self, evidence: &Evidence, steps: &[Step]) -> Rc<Cause> {
        if evidence.failure != Failure::Hang {
            return self.triage.cause(evidence, &[]);
        }
        self.triage.recall(evidence).unwrap_or_else(|| {
            let moments = self.moments(steps);
            self.triage.cause(evidence, &moments)
        })
    }

    /// Plays `steps` from a fresh start, with the patience that tells a hang from a slow step.
    pub fn examine(&mut self, steps: &[Step], expected: Option<&Cause>) -> Result<Verdict> {
        let detailed = self.attempt(steps, true)?;
        let as_expected = |cause: &Cause| expected.is_none_or(|expected| expected.key == cause.key);
        if detailed.failure.as_ref().is_some_and(|(cause, _)| as_expected(cause)) {
            return Ok(detailed);
        }
        // Recording allocations moves addresses, which can hide an error or change its kind.
        let plain = self.attempt(steps, false)?;
        Ok(if plain.failure.is_none() && detailed.failure.is_some() { detailed } else { plain })
    }

    fn attempt(&mut self, steps: &[Step], detailed: bool) -> Result<Verdict> {
        let options = RunOptions { effort: Effort::Patient, output: true, ..RunOptions::default() };
        let run = self.run_fresh(steps, options, detailed)?.clone();
        let failure = Evidence::gather(&mut self.runner).map(|evidence| {
            let cause = self.cause(&evidence, steps.get(..run.steps.len()).unwrap_or(steps));
            let report = self.triage.report(&evidence, &cause);
            (cause, report)
        });
        Ok(Verdict { run, failure })
    }

    /// The thread that hangs in the last of `steps`, stopped at several points of its loop.
    fn moments(&mut self, steps: &[Step]) -> Vec<PostMortem> {
        let (prefix, last) = steps.split_at(steps.len().saturating_sub(1));
        let Some(snapshot) = self.runner.snapshot(prefix) else { return Vec::new() };
        let earliest = self.target.limits.fuel / EARLIEST_MOMENT;
        let moment = |index: u64| {
            // Uneven gaps, so that they match the period of no loop.
            let fuel = earliest + index.pow(4) / 3 + index;
            let options = RunOptions { effort: Effort::Quick { fuel }, ..RunOptions::default() };
            // A quick run is also cut when it maps much memory, which may be before the loop.
            let burnt = self.runner.run(&snapshot, last, options).steps.last()?.fuel;
            // Without instrumentation a loop burns no fuel, and the CPU timer cuts it.
            let is_looping = burnt >= earliest || !self.runner.is_instrumented();
            if is_looping { self.runner.post_mortem() } else { None }
        };
        (0..MOMENTS).filter_map(moment).collect()
    }
}
