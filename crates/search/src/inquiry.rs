//! A few runs before a batch, which find the checksums and the issued values in its message.
//!
//! Each changes the message a little, and looks whether the target still takes the same edges.

use rustc_hash::FxHashSet;
use statewalk_conversation::{Heard, Reference};
use statewalk_model::{Comparison, Run};

use crate::feedback::{last_hits, signature};
use crate::mutate::{Mutator, patch_checksum};
use crate::tuning::{MOST_QUESTIONS, PROBED_BYTES};

enum Question {
    /// What does the message do as it is?
    Baseline,
    /// Does a change of the byte at this offset fail a comparison that passed?
    Flip(usize),
    /// Is all as before once this operand is replaced by the other?
    Patch(usize, Comparison, usize),
    /// Does the value at this offset matter?
    Doubt(Reference, usize),
}

#[derive(Default)]
pub struct Inquiry {
    /// The last comes first.
    questions: Vec<Question>,
    signature: u64,
    failing_sites: FxHashSet<u32>,
    /// Whether the target checks a checksum in the message.
    pub has_checksum: bool,
}

impl Inquiry {
    /// With `heard` it asks about references, and with `probes` about checksums.
    pub fn new(message: &[u8], heard: Option<&Heard>, probes: bool, mutator: &mut Mutator) -> Self {
        let Mutator { references, words, random, .. } = mutator;
        let suspects =
            heard.into_iter().flat_map(|heard| references.suspects(message, heard, words));
        let doubts =
            suspects.take(MOST_QUESTIONS).map(|(reference, at)| Question::Doubt(reference, at));
        let mut questions: Vec<_> = doubts.collect();
        if probes && !message.is_empty() {
            questions
                .extend((0..PROBED_BYTES).map(|_| Question::Flip(random.below(message.len()))));
        }
        questions.extend((!questions.is_empty()).then_some(Question::Baseline));
        Self { questions, ..Self::default() }
    }

    pub fn is_over(&self) -> bool {
        self.questions.is_empty()
    }

    /// Changes the batch's message for the next question.
    pub fn ask(&self, message: &mut [u8]) {
        match self.questions.last() {
            Some(&Question::Flip(at)) => message[at] ^= 1,
            Some(Question::Patch(at, comparison, operand)) => {
                message[*at] ^= 1;
                patch_checksum(message, comparison, *operand);
            }
            Some(Question::Doubt(reference, at)) => message[at + reference.name.len() - 1] ^= 1,
            _ => {}
        }
    }

    /// Takes the run of `message`, as [`Self::ask`] left that.
    pub fn answer(&mut self, message: &[u8], run: &Run, mutator: &mut Mutator) {
        let is_same = signature(last_hits(run)) == self.signature;
        match self.questions.pop() {
            Some(Question::Baseline) => {
                self.signature = signature(last_hits(run));
                self.failing_sites.extend(run.comparisons.iter().map(|comparison| comparison.site));
            }
            Some(Question::Flip(_)) if mutator.checksums.failed(&run.comparisons).is_some() => {
                self.found_checksum();
            }
            Some(Question::Flip(at)) if !is_same => {
                let new =
                    run.comparisons.iter().filter(|it| !self.failing_sites.contains(&it.site));
                let operands = new.flat_map(|&comparison| [(comparison, 0), (comparison, 1)]);
                let lies_elsewhere = |(comparison, operand): &(Comparison, usize)| {
                    let mut patched = message.to_vec();
                    patch_checksum(&mut patched, comparison, *operand) && patched[at] == message[at]
                };
                let suspects =
                    operands.take(16 * MOST_QUESTIONS).filter(lies_elsewhere).take(MOST_QUESTIONS);
                self.questions
                    .extend(suspects.map(|(it, operand)| Question::Patch(at, it, operand)));
            }
            Some(Question::Patch(_, comparison, operand)) if is_same => {
                mutator.checksums.learn(comparison.site, operand);
                self.found_checksum();
            }
            Some(Question::Doubt(reference, _)) if !is_same => mutator.references.learn(reference),
            _ => {}
        }
    }

    fn found_checksum(&mut self) {
        self.has_checksum = true;
        self.questions.retain(|question| matches!(question, Question::Doubt(..)));
    }
}
