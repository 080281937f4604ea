//! What is special about a failure whose conversation has a `repeat`.

use statewalk_conversation::Step;
use statewalk_model::{Failure, Outcome, Run};
use statewalk_runner::{Screened, Variation};

use super::proof::Confirmed;
use crate::session::Session;

/// A table that has been made this many times as large is still found to overflow.
const MORE: u32 = 4;

/// `steps` with each count changed by `change`, if that changes any.
pub fn with_counts(steps: &[Step], change: impl Fn(u32) -> u32) -> Option<Vec<Step>> {
    let changed = |step: &Step| match step {
        Step::Repeat(repeat) => repeat.with_times(change(repeat.times)).step(),
        _ => step.clone(),
    };
    Some(steps.iter().map(changed).collect()).filter(|new| new != steps)
}

/// `steps` with several times their rounds. The least count that fails in one build is too small
/// for a build that has merely a descriptor more to spare.
pub fn with_more_rounds(steps: &[Step]) -> Option<Vec<Step>> {
    with_counts(steps, |times| times.saturating_mul(MORE))
}

/// `steps` with more rounds in the `repeat` that ends them, if one does. A step that is dropped may
/// have left something behind, for which those make up. A play that fails never gets to the rest.
pub fn with_spare_rounds(steps: &[Step]) -> Vec<Step> {
    let rounds = |step: &Step| if let Step::Repeat(it) = step { it.times } else { 1 };
    let all = steps.iter().map(rounds).fold(0, u32::saturating_add);
    let mut spare = steps.to_vec();
    if let Some(Step::Repeat(last)) = spare.last_mut() {
        **last = last.with_times(all.saturating_mul(2));
    }
    spare
}

/// Drops the rounds after the one in which `run` has ended.
pub fn end_with_run(steps: &mut [Step], run: &Run) {
    if let Some((Step::Repeat(repeat), record)) = steps.last_mut().zip(run.steps.last()) {
        repeat.times = record.rounds.as_ref().map_or(repeat.times, |it| it.played);
    }
}

impl Session {
    /// If `steps` end with a check whose experiment has come to nothing in `run` because the target
    /// crashed, the steps that do to it what the experiment did.
    pub fn crash_in_experiment(&mut self, steps: &[Step], run: &Run) -> Option<Vec<Step>> {
        let (before, check) = Step::split_check(steps);
        let check = check.filter(|_| run.outcome == Outcome::Cut)?;
        match self.runner.screen(before, check, self.target.limits.fuel) {
            Screened::Crash(steps) => Some(steps),
            Screened::Nothing | Screened::Violation => None,
        }
    }

    /// Whether `found`, which has just been played, shows only that the target has stored what it
    /// was told to: it is out of memory, or is waiting for a descriptor, and is not after one round.
    pub fn follows_count(&mut self, found: &Confirmed) -> bool {
        let is_of_resources = match found.run.outcome {
            Outcome::Failed(Failure::OutOfMemory { .. }) => true,
            Outcome::Failed(Failure::Hang) => self.runner.lacks_descriptors(),
            _ => false,
        };
        let once = with_counts(&found.steps, |_| 1).filter(|_| is_of_resources);
        once.is_some_and(|once| !self.fails_as(&once, &found.cause, Variation::Seed(0), |_| true))
    }
}
