//! The bytes whose change led a message to a new state. They are mutated first, then ever more
//! bytes around them.

use std::ops::Range;

use crate::fields::framing::common_ends;

/// Ascending ranges that do not touch. There are none once they have grown to the whole message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRanges {
    ranges: Vec<Range<usize>>,
    length: usize,
}

impl KeyRanges {
    /// The bytes in which `mutant` differs from `parent`.
    pub fn between(parent: &[u8], mutant: &[u8]) -> Self {
        if parent.len() == mutant.len() {
            let differing = (0..mutant.len()).filter(|&at| parent[at] != mutant[at]);
            return Self::joined(differing.map(|at| at..at + 1), mutant.len());
        }
        let (start, end) = common_ends(parent, mutant);
        let end = mutant.len() - end;
        // Where bytes were only removed, those on either side stand for them.
        let range = if start == end { start.saturating_sub(1)..end + 1 } else { start..end };
        Self::joined([range].into_iter(), mutant.len())
    }

    fn joined(pieces: impl Iterator<Item = Range<usize>>, length: usize) -> Self {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for piece in pieces {
            let mut piece = piece.start..piece.end.min(length);
            while let Some(last) = ranges.pop_if(|last| last.end >= piece.start) {
                piece = last.start.min(piece.start)..last.end.max(piece.end);
            }
            ranges.push(piece);
        }
        ranges.retain(|range| range.len() < length);
        Self { ranges, length }
    }

    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    /// Extends each range by its own length on both sides.
    pub fn widen(&mut self) {
        let wider = |it: &Range<usize>| it.start.saturating_sub(it.len())..it.end + it.len();
        *self = Self::joined(self.ranges.iter().map(wider), self.length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(key: &KeyRanges) -> Vec<(usize, usize)> {
        key.ranges().iter().map(|range| (range.start, range.end)).collect()
    }

    #[test]
    fn the_key_is_what_differs_from_the_parent() {
        let between = |parent: &str, mutant: &str| {
            bounds(&KeyRanges::between(parent.as_bytes(), mutant.as_bytes()))
        };
        assert_eq!(between("USER anna", "UXXR annA"), [(1, 3), (8, 9)]);
        assert_eq!(between("USER anna", "USER hi anna"), [(5, 8)]);
        assert_eq!(between("USER anna", "USanna"), [(1, 3)]);
        assert_eq!(between("aaa", "aaaa"), [(3, 4)]);
        assert_eq!(between("abc", "xyzzy"), []);
        assert_eq!(between("abc", ""), []);
    }

    #[test]
    fn it_widens_until_it_is_the_whole_message() {
        let (parent, mut mutant) = ([0; 40], [0; 40]);
        (mutant[10], mutant[20]) = (1, 1);
        let mut key = KeyRanges::between(&parent, &mutant);
        for expected in [&[(9, 12), (19, 22)][..], &[(6, 15), (16, 25)], &[(0, 34)], &[]] {
            key.widen();
            assert_eq!(bounds(&key), expected);
        }
    }
}
