//! Recognizes a region that has passed its test in another message, by the bytes before it.
//!
//! A message whose decoded part passes every comparison logs no operand from it, and neither does
//! one that trimming has left with little in it.

use super::candidates::candidates;
use super::region::{Kind, Region};
use crate::fields::framing::line_ending;

/// The bytes before a region by which it is recognized. In a frame they are the key.
const ANCHOR_BYTES: usize = 4;
/// Bounds the memory and the work for one message.
const MOST_KNOWN: usize = 64;

#[derive(Default)]
pub struct KnownRegions(Vec<(Vec<u8>, Region)>);

fn anchor(message: &[u8], start: usize) -> Option<&[u8]> {
    message.get(start.saturating_sub(ANCHOR_BYTES)..start)
}

impl KnownRegions {
    pub fn learn(&mut self, message: &[u8], region: &Region) {
        // Most of what is percent-encoded stands as it is, and gets its share of runs that way.
        if matches!(region.kind, Kind::Percent | Kind::Form) {
            return;
        }
        let before = anchor(message, region.range.start).unwrap_or_default();
        self.0.retain(|(known, it)| known != before || it.kind != region.kind);
        if self.0.len() == MOST_KNOWN {
            self.0.remove(0);
        }
        self.0.push((before.to_vec(), region.clone()));
    }

    /// The regions of `message` that follow the same bytes as a known one.
    pub fn find(&self, message: &[u8]) -> Vec<Region> {
        if self.0.is_empty() || message.is_empty() {
            return Vec::new();
        }
        let is_known = |region: &Region| {
            let before = anchor(message, region.range.start);
            self.0.iter().any(|(known, it)| before == Some(known) && it.kind == region.kind)
        };
        // A key that the message does not hold is tried at the offset where it was found.
        let keyed = self
            .0
            .iter()
            .map(|(_, it)| it)
            .filter(|it| it.kind == Kind::Mask && it.count.is_none());
        let keyed = keyed.map(|it| Region { range: it.range.start..message.len(), ..it.clone() });
        let all = candidates(message).into_iter().map(|it| it.region).chain(keyed);
        let found: Vec<_> = all.filter(is_known).collect();
        if found.is_empty() { self.emptied(message).into_iter().collect() } else { found }
    }

    /// The place of a region of text that is gone from the end of `message`.
    fn emptied(&self, message: &[u8]) -> Option<Region> {
        let end = message.len() - line_ending(message).len();
        let is_before = |known: &[u8]| anchor(message, end) == Some(known);
        let (_, region) =
            self.0.iter().find(|(known, it)| it.kind != Kind::Mask && is_before(known))?;
        Some(Region::new(end..end, region.kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_is_known_by_what_precedes_it() {
        let mut known = KnownRegions::default();
        known.learn(b"Basic YWJj", &Region::new(6..10, Kind::Base64));
        let found = known.find(b"Host: YWJj\nAuthorization: Basic YQ==\n");
        assert_eq!(found.iter().map(|it| it.range.clone()).next_back(), Some(32..36));
        assert_eq!((found.len(), known.find(b"Bearer YWJj").len()), (1, 0));
        assert_eq!(known.find(b"Basic \r\n")[0].range, 6..6);
    }
}
