//! Tries every value of the bytes that are known to select what a target does.
//!
//! Random mutation hits one value of one byte once in tens of thousands of runs, and a table
//! lookup hides it among thousands of comparisons.

use rustc_hash::FxHashMap;

use super::framing::starts_as_text;
use super::{Random, Replacements};
use crate::draft::{Draft, Route};
use crate::tuning::SWEEP_FIELDS;

#[derive(Default)]
pub struct Sweep {
    /// The next value for each field, in each stage.
    next: FxHashMap<(usize, usize), u16>,
    /// The batch's message, its stage, and the unfinished fields in it with their offsets.
    message: Vec<u8>,
    stage: usize,
    fields: Vec<(usize, usize)>,
}

impl Sweep {
    /// Starts a batch.
    pub fn begin(
        &mut self,
        message: &[u8],
        stage: usize,
        known: &Replacements,
        random: &mut Random,
    ) {
        message.clone_into(&mut self.message);
        self.stage = stage;
        self.fields.clear();
        if starts_as_text(message) {
            return;
        }
        let (count, first) = (known.fields.len(), random.below(known.fields.len()));
        for field in (first..first + count.min(SWEEP_FIELDS)).map(|field| field % count) {
            let (around, at) = &known.fields[field];
            if self.next.get(&(field, stage)).is_none_or(|&next| next <= u8::MAX.into()) {
                self.fields
                    .extend(memchr::memmem::find(message, around).map(|start| (field, start + at)));
            }
        }
    }

    /// Drafts the batch's message with one byte changed. Says whether any value was left.
    pub fn draft(&mut self, draft: &mut Draft, route: Route) -> bool {
        let Some((at, value)) = self.next() else { return false };
        let own = std::mem::replace(&mut self.message[at], value);
        draft.send(route, &self.message);
        self.message[at] = own;
        true
    }

    /// The offset of the field that has had the fewest values, and its next.
    fn next(&mut self) -> Option<(usize, u8)> {
        let next = |field| self.next.get(&(field, self.stage)).copied().unwrap_or(0);
        let &(field, at) = self.fields.iter().min_by_key(|&&(field, _)| next(field))?;
        let Ok(value) = u8::try_from(next(field)) else {
            self.fields.clear();
            return None;
        };
        self.next.insert((field, self.stage), u16::from(value) + 1);
        Some((at, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_is_tried_once_in_each_stage() {
        let mut known = Replacements::default();
        known.learn(b"\0\0ab\x01cd\0\0", b"\0\0ab\x09cd\0\0");
        let mut sweep = Sweep::default();
        let mut batch = |stage, runs| {
            sweep.begin(b"\0\0\0ab\x01cd", stage, &known, &mut Random::new(1));
            (0..runs).map_while(|_| sweep.next()).collect::<Vec<_>>()
        };
        assert_eq!(batch(0, 2), [(5, 0), (5, 1)]);
        assert_eq!(batch(0, 999), (2..=255).map(|value| (5, value)).collect::<Vec<_>>());
        assert_eq!((batch(0, 999).len(), batch(1, 999).len()), (0, 256));
    }
}
