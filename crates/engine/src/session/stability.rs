//! Measures whether a run from a snapshot equals the same conversation from a fresh start.

use anyhow::Result;
use statewalk_conversation::Step;
use statewalk_model::{Run, RunOptions};
use statewalk_search::Entry;

use super::{Session, diagnosis};
use crate::outbox::warn;

/// Sampling gets one part in this many of what the search has cost.
const SHARE: u64 = 50;
/// So many samples are taken at once, for an early warning, unless they cost more than so much.
const EARLY_SAMPLES: u64 = 8;
const EARLY_COST: u64 = 500_000_000;

/// How one conversation fared.
pub enum Sample {
    Same,
    /// The named thing differed.
    Different(&'static str),
    /// The CPU timer interfered, so the runs need not agree.
    Void,
}

/// Chooses entries by counts and costs alone, so that a campaign repeats.
#[derive(Default)]
pub struct Sampler {
    pub samples: u64,
    pub stable: u64,
    unsampled: Vec<usize>,
    spent: u64,
}

impl Sampler {
    pub fn add(&mut self, index: usize) {
        self.unsampled.push(index);
    }

    /// Says whether it has played anything. It then leaves every breakpoint armed.
    pub fn sample_if_due(
        &mut self,
        session: &mut Session,
        corpus: &[Entry],
        cost: u64,
    ) -> Result<bool> {
        let early = self.samples < EARLY_SAMPLES && self.spent < EARLY_COST;
        if self.unsampled.is_empty() || !(early || self.spent <= cost / SHARE) {
            return Ok(false);
        }
        session.runner.retire_blocks(|_| false);
        // The low digits of the cost are as good as random, and take nothing from the search.
        let pick = (cost / 7) as usize % self.unsampled.len();
        let entry = &corpus[self.unsampled.swap_remove(pick)];
        let steps = &entry.conversation.steps;
        let split = if entry.is_seed { steps.len() / 2 } else { entry.mutated_at };
        let fresh = session.run_fresh(steps, RunOptions::default(), false)?.clone();
        self.spent += session.runner.startup().cost + 2 * fresh.cost;
        match compare(session, steps, split, &fresh) {
            Sample::Void => return Ok(true),
            Sample::Same => self.stable += 1,
            Sample::Different(what) if self.stable == self.samples => {
                warn(diagnosis::unstable(what))
            }
            Sample::Different(_) => {}
        }
        self.samples += 1;
        Ok(true)
    }
}

/// Plays `steps` from the snapshot after `split` of them, and compares that with `fresh`.
pub fn compare(session: &mut Session, steps: &[Step], split: usize, fresh: &Run) -> Sample {
    if fresh.tainted {
        return Sample::Void;
    }
    // There is no snapshot after the step that ended the target.
    let split = split.min(fresh.steps.len().saturating_sub(1)).min(steps.len());
    let Some(snapshot) = session.runner.snapshot(&steps[..split]) else {
        let tainted = session.runner.last_run().tainted;
        return if tainted { Sample::Void } else { Sample::Different("outcome") };
    };
    let rewound = session.runner.run(&snapshot, &steps[split..], RunOptions::default());
    let pairs = || rewound.steps.iter().zip(&fresh.steps[split..]);
    if rewound.tainted {
        Sample::Void
    } else if rewound.outcome != fresh.outcome || split + rewound.steps.len() != fresh.steps.len() {
        Sample::Different("outcome")
    } else if pairs().any(|(a, b)| a.flight != b.flight) {
        Sample::Different("flights")
    } else if pairs().any(|(a, b)| rewound.hits[a.hits.clone()] != fresh.hits[b.hits.clone()]) {
        Sample::Different("coverage")
    } else if pairs()
        .any(|(a, b)| rewound.replies[a.reply.clone()] != fresh.replies[b.reply.clone()])
    {
        Sample::Different("replies")
    } else if pairs()
        .any(|(a, b)| rewound.states[a.states.clone()] != fresh.states[b.states.clone()])
    {
        Sample::Different("states")
    } else {
        Sample::Same
    }
}
