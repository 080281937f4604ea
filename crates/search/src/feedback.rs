//! Turns what a run did into features, and remembers which were seen.

use statewalk_model::{Hit, Run, StateChange, StepRecord};

/// Something that a step did. The top byte is the domain, and each domain lays out the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Feature(u64);

#[derive(Clone, Copy)]
enum Domain {
    /// An edge and the bucket of its count.
    Edge = 1,
}

impl Feature {
    fn new(domain: Domain, value: u64) -> Self {
        Self((domain as u64) << 56 | value)
    }

    pub fn of(hit: Hit) -> Self {
        Self::new(Domain::Edge, u64::from(hit.edge) << 8 | u64::from(bucket(hit)))
    }
}

/// One bit for each of 1, 2, 3, 4 to 7, 8 to 15, 16 to 31, 32 to 127 and more.
fn bucket(hit: Hit) -> u8 {
    const BUCKETS: [u8; 256] = {
        let mut table = [0; 256];
        let mut count = 1;
        while count < 256 {
            table[count] = match count {
                1..=3 => 1 << (count - 1),
                4..=31 => 2 << count.ilog2(),
                32..=127 => 64,
                _ => 128,
            };
            count += 1;
        }
        table
    };
    BUCKETS[usize::from(hit.count)]
}

/// The features that were seen. Edges have a dense table, as every hit of every run is looked up.
#[derive(Default)]
pub struct Seen {
    buckets: Vec<u8>,
    edges: usize,
}

impl Seen {
    pub fn edges(&self) -> usize {
        self.edges
    }

    fn buckets(&self, hit: Hit) -> u8 {
        self.buckets.get(hit.edge as usize).copied().unwrap_or(0)
    }

    pub fn has(&self, edge: u32) -> bool {
        self.buckets(Hit { edge, count: 1 }) != 0
    }

    pub fn is_new(&self, hit: Hit) -> bool {
        bucket(hit) & !self.buckets(hit) != 0
    }

    pub fn any_new(&self, hits: &[Hit]) -> bool {
        hits.iter().any(|&hit| self.is_new(hit))
    }

    pub fn any_new_edge(&self, hits: &[Hit]) -> bool {
        hits.iter().any(|&hit| self.buckets(hit) == 0)
    }

    pub fn add(&mut self, hits: &[Hit]) {
        for &hit in hits {
            let edge = hit.edge as usize;
            if edge >= self.buckets.len() {
                self.buckets.resize(edge + 1, 0);
            }
            self.edges += usize::from(self.buckets[edge] == 0);
            self.buckets[edge] |= bucket(hit);
        }
    }
}

pub fn hits<'a>(run: &'a Run, step: &StepRecord) -> &'a [Hit] {
    run.hits.get(step.hits.clone()).unwrap_or_default()
}

pub fn changes<'a>(run: &'a Run, step: &StepRecord) -> &'a [StateChange] {
    run.states.get(step.states.clone()).unwrap_or_default()
}

/// The hits of the step that ended the run.
pub fn last_hits(run: &Run) -> &[Hit] {
    run.steps.last().map_or(&[], |step| hits(run, step))
}

/// A hash of the set of edges, whatever their order and counts.
pub fn signature(hits: &[Hit]) -> u64 {
    hits.iter().fold(0, |sum, hit| {
        let spread = (u64::from(hit.edge) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        sum.wrapping_add((spread ^ spread >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_new_once_for_each_bucket() {
        let mut seen = Seen::default();
        let mut new = Vec::new();
        for count in 1..=255 {
            let hit = Hit { edge: 7, count };
            if seen.is_new(hit) {
                new.push(count);
            }
            seen.add(&[hit]);
        }
        assert_eq!(new, [1, 2, 3, 4, 8, 16, 32, 128]);
        assert_eq!(seen.edges(), 1);
    }
}
