//! Feedback from edges: which were taken, and about how often.

use statewalk_model::Hit;

/// One bit for each of 1, 2, 3, 4 to 7, 8 to 15, 16 to 31, 32 to 127 and more.
pub fn bucket(hit: Hit) -> u8 {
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

/// Edges with the buckets of their counts. The table is dense, as every hit of every run is looked up.
#[derive(Default)]
pub struct EdgeSet {
    buckets: Vec<u8>,
    edges: usize,
}

impl EdgeSet {
    pub fn count(&self) -> usize {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_new_once_for_each_bucket() {
        let mut seen = EdgeSet::default();
        let mut new = Vec::new();
        for count in 1..=255 {
            let hit = Hit { edge: 7, count };
            if seen.is_new(hit) {
                new.push(count);
            }
            seen.add(&[hit]);
        }
        assert_eq!(new, [1, 2, 3, 4, 8, 16, 32, 128]);
        assert_eq!(seen.count(), 1);
    }
}
