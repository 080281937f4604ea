//! The first few runs of a batch, which find the checksums and the issued values in its message.
//!
//! Each changes the message a little, and looks whether the target still takes the same edges.

use rustc_hash::FxHashSet;
use statewalk_conversation::{Reference, Step};
use statewalk_model::{Comparison, Run};

use super::{Batch, Context, Job};
use crate::config::Technique;
use crate::feedback::{last_hits, signature};
use crate::mutate::{Mutator, patch_checksum};
use crate::schedule::Plan;
use crate::tuning::{MOST_SUSPECTS, PROBE_CHANCE, PROBED_BYTES};

/// How many operands are looked at in search of the suspected checksums.
const MOST_OPERANDS: usize = 16 * MOST_SUSPECTS;

enum Test {
    /// What does the message do as it is?
    Baseline,
    /// Does a change of the byte at this offset fail a comparison that passed?
    Flip(usize),
    /// Is all as before once this operand is replaced by the other?
    Patch(usize, Comparison, usize),
    /// Does the value at this offset matter?
    Reference(Reference, usize),
}

#[derive(Default)]
pub struct Probe {
    /// A stack: the last is played next.
    tests: Vec<Test>,
    /// The edges of the unchanged message, and the comparisons that it fails.
    signature: u64,
    failing_sites: FxHashSet<u32>,
    /// Whether the target checks a checksum in the message.
    pub has_checksum: bool,
}

impl Probe {
    pub fn is_over(&self) -> bool {
        self.tests.is_empty()
    }

    fn found_checksum(&mut self) {
        self.has_checksum = true;
        self.tests.retain(|test| matches!(test, Test::Reference(..)));
    }
}

impl Job for Probe {
    fn begin(&mut self, cx: &mut Context<'_>) {
        *self = Self::default();
        if cx.batch.choice.plan != Plan::Mutate {
            return;
        }
        let Batch { choice, source, message, surroundings, .. } = &*cx.batch;
        let Mutator { references, checksums, words, random, .. } = cx.mutator;
        let is_new = choice.is_unvisited && !choice.extends && !source[0].is_live();
        if is_new && cx.config.uses(Technique::References) {
            let suspects = references.suspects(message, &surroundings.heard, words).into_iter();
            self.tests.extend(suspects.take(MOST_SUSPECTS).map(|(it, at)| Test::Reference(it, at)));
        }
        let seeks_checksum = cx.config.uses(Technique::Checksums)
            && (is_new || !checksums.is_empty() || random.chance(PROBE_CHANCE));
        if seeks_checksum && !message.is_empty() {
            self.tests.extend((0..PROBED_BYTES).map(|_| Test::Flip(random.below(message.len()))));
        }
        self.tests.extend((!self.is_over()).then_some(Test::Baseline));
    }

    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(test) = self.tests.last() else { return false };
        cx.draft.push_edited(&cx.batch.source[0], |message| match test {
            Test::Baseline => {}
            Test::Flip(at) => message[*at] ^= 1,
            Test::Patch(at, comparison, operand) => {
                message[*at] ^= 1;
                patch_checksum(message, comparison, *operand);
            }
            Test::Reference(reference, at) => message[at + reference.name.len() - 1] ^= 1,
        });
        true
    }

    fn observe(&mut self, cx: &mut Context<'_>, run: &Run) {
        let message = cx.draft.steps().first().and_then(Step::message).unwrap_or_default();
        let is_same = signature(last_hits(run)) == self.signature;
        match self.tests.pop() {
            Some(Test::Baseline) => {
                self.signature = signature(last_hits(run));
                self.failing_sites.extend(run.comparisons.iter().map(|comparison| comparison.site));
            }
            Some(Test::Flip(_)) if cx.mutator.checksums.failed(&run.comparisons).is_some() => {
                self.found_checksum();
            }
            Some(Test::Flip(at)) if !is_same => {
                let new =
                    run.comparisons.iter().filter(|it| !self.failing_sites.contains(&it.site));
                let operands = new.flat_map(|&comparison| [(comparison, 0), (comparison, 1)]);
                let lies_elsewhere = |(comparison, operand): &(Comparison, usize)| {
                    let mut patched = message.to_vec();
                    patch_checksum(&mut patched, comparison, *operand) && patched[at] == message[at]
                };
                let suspects =
                    operands.take(MOST_OPERANDS).filter(lies_elsewhere).take(MOST_SUSPECTS);
                self.tests.extend(suspects.map(|(it, operand)| Test::Patch(at, it, operand)));
            }
            Some(Test::Patch(_, comparison, operand)) if is_same => {
                cx.mutator.checksums.learn(comparison.site, operand);
                self.found_checksum();
            }
            Some(Test::Reference(reference, _)) if !is_same => {
                cx.mutator.references.learn(reference)
            }
            Some(Test::Flip(_) | Test::Patch(..) | Test::Reference(..)) | None => {}
        }
    }
}
