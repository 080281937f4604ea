//! Adds `refer` steps for the values that a finding spells out, such as a session id. The literal
//! value works under statewalk, but a native replay has other random numbers.

use statewalk_conversation::{Heard, Reference, Step};
use statewalk_model::Run;

/// A shorter value is in messages by chance.
const SHORTEST: usize = 4;

/// `steps`, which made `run`, with a `refer` step before each message that spells out a value of
/// the kind that some step of `models` refers to. Here they play the same.
pub fn complete(steps: &[Step], run: &Run, models: &[Step]) -> Vec<Step> {
    let (mut completed, mut heard) = (Vec::new(), Heard::default());
    for (step, record) in steps.iter().zip(&run.steps) {
        for model in models {
            let (Step::Refer(model), Step::Send { bytes, .. }) = (model, step) else { continue };
            let Some(value) = heard.value_of(model).filter(|value| value.len() >= SHORTEST) else {
                continue;
            };
            let is_spelt = bytes.windows(value.len()).any(|window| window == value);
            let refer =
                Step::Refer(Box::new(Reference { name: value.into(), after: model.after.clone() }));
            if is_spelt && !completed.contains(&refer) {
                completed.push(refer);
            }
        }
        completed.push(step.clone());
        heard.hear(&run.replies[record.reply.clone()]);
    }
    completed
}
