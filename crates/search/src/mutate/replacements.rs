//! Small edits that have reached new edges, to be tried in other messages with the same field.
//!
//! What a change opens in one message shows no new edge in the next, so nothing else would lead
//! there. Yet the same change in a later state can be a bug.

use rustc_hash::FxHashSet;
use statewalk_conversation::{Edit, Splice};

use crate::fields::framing::replace;
use crate::random::Random;
use crate::tuning::{DONOR_DRAWS, REMEMBERED_BYTES, REMEMBERED_CONTEXT};

/// More splices than this say little about which of them mattered.
const MOST_SPLICES: usize = 3;

#[derive(Default)]
pub struct Replacements {
    /// The old bytes and the new, each with those around them.
    all: Vec<[Vec<u8>; 2]>,
    known: FxHashSet<[Vec<u8>; 2]>,
    /// The single bytes among the old ones: each with those around it, and where it is in them.
    pub fields: Vec<(Vec<u8>, usize)>,
}

impl Replacements {
    pub fn learn(&mut self, parent: &[u8], mutant: &[u8]) {
        let Edit::Splices(splices) = Edit::between(parent, mutant) else { return };
        let is_small = |splice: &&Splice| {
            splices.len() <= MOST_SPLICES
                && splice.range.len().max(splice.bytes.len()) <= REMEMBERED_BYTES
        };
        for Splice { range, bytes } in splices.iter().filter(is_small) {
            let start = range.start.saturating_sub(REMEMBERED_CONTEXT);
            let end = parent.len().min(range.end + REMEMBERED_CONTEXT);
            let new = [&parent[start..range.start], bytes, &parent[range.end..end]].concat();
            let pair = [parent[start..end].to_vec(), new];
            let field = (pair[0].clone(), range.start - start);
            if (range.len(), bytes.len()) == (1, 1) && !self.fields.contains(&field) {
                self.fields.push(field);
            }
            if self.known.insert(pair.clone()) {
                self.all.push(pair);
            }
        }
    }

    /// Makes one of the edits, if one of a few fits. Says whether it did.
    pub fn apply(&self, message: &mut Vec<u8>, random: &mut Random) -> bool {
        let fitting = (0..DONOR_DRAWS).find_map(|_| {
            let [old, new] = random.pick(&self.all)?;
            memchr::memmem::find(message, old).map(|at| (at..at + old.len(), new))
        });
        fitting.map(|(range, new)| replace(message, range, new)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_follows_its_field_to_another_offset() {
        let mut replacements = Replacements::default();
        replacements.learn(b"first kind=1; rest", b"first kind=7; rest");
        let mut random = Random::new(1);
        let mut message = b"a 1 in a later one, kind=1; more".to_vec();
        assert!(replacements.apply(&mut message, &mut random));
        assert_eq!(message, b"a 1 in a later one, kind=7; more");
        assert!(!replacements.apply(&mut message, &mut random));
    }
}
