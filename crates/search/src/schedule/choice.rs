//! What the scheduler hands to a batch, and what it gets back.

use statewalk_conversation::Step;

use crate::corpus::Corpus;
use crate::random::Random;
use crate::tuning::MAX_STEPS;

/// Which jobs a batch is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Plan {
    /// All those that mutate a step.
    #[default]
    Mutate,
    /// Only playing known messages in new orders.
    Reorder,
    /// Only trying the kinds of message, of which so many have been tried in this state before.
    Cover { tried: usize },
    /// Only sending this step of an entry among other messages. `kin` is an entry and its step that runs
    /// other code of the same source file.
    Approach { entry: usize, step: usize, kin: Option<(usize, usize)> },
}

/// Where a batch searches. The default is a fresh start, with no entry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choice {
    pub entry: Option<usize>,
    /// The steps before this one lead to the snapshot.
    pub step: usize,
    /// The batch tries other messages here, ahead of the entry's own.
    pub extends: bool,
    /// How many steps after this one its effect is known to show.
    pub delay: usize,
    /// The stage that chose the point, which may lie before or after `step`.
    pub stage: Option<usize>,
    /// The mutation point that is charged the batch's cost, and credited with its finds.
    pub point: Option<usize>,
    /// This is the point's first batch in the whole campaign.
    pub first: bool,
    /// This is its first batch since `run` started. What probes learn is not saved, so a continued
    /// campaign must probe the message again.
    pub is_unvisited: bool,
    pub plan: Plan,
    /// The entry has just raised the measure of progress.
    pub is_raised: bool,
    /// How far the entry is from a boundary, if the batch is to come nearer. Every run then logs its comparisons.
    pub to_boundary: Option<u64>,
}

impl Choice {
    pub fn at(entry: usize, step: usize) -> Self {
        Self { entry: Some(entry), step, ..Self::default() }
    }

    /// A `plaintext` step says what the later steps mean, so the batch takes the one after it.
    pub(super) fn past_plaintext(self, corpus: &Corpus) -> Self {
        match self.entry.and_then(|entry| corpus.steps(entry).get(self.step..)) {
            Some([Step::Plaintext, _, ..]) => {
                Self { step: self.step + 1, delay: self.delay.saturating_sub(1), ..self }
            }
            _ => self,
        }
    }

    /// A step such as a wait has no bytes to mutate. So the batch takes the message before it and
    /// plays on to it, or tries what can follow it.
    pub(super) fn on_a_message(self, corpus: &Corpus, random: &mut Random) -> Self {
        let steps = self.entry.map_or(&[][..], |entry| corpus.steps(entry));
        let is_bare = |step: &Step| step.message().is_none() && !step.is_live();
        if self.extends || !steps.get(self.step).is_some_and(is_bare) {
            return self;
        }
        let goes_on = self.step + 1 < MAX_STEPS && !matches!(steps[self.step], Step::Close { .. });
        match steps[..self.step].iter().rposition(|step| !is_bare(step)) {
            Some(step) if !goes_on || random.coin() => {
                Self { step, delay: self.step - step + self.delay, ..self }
            }
            _ if goes_on => Self { step: self.step + 1, extends: true, delay: 0, ..self },
            _ => self,
        }
    }
}

/// What came of a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct BatchYield {
    /// What it cost, with penalties.
    pub cost: u64,
    /// The edges that it was the first to reach.
    pub edges: usize,
    /// The entries that it added.
    pub entries: usize,
    /// The kinds of message that it has covered.
    pub kinds: usize,
}
