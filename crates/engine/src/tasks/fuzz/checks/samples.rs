//! Picks runs for the checks that the corpus does not keep. A length that is too large, or a
//! branch that the compiler has made into arithmetic, reaches no new edge.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use memchr::memmem::Finder;
use statewalk_model::{Check, Outcome, Run};

/// Every so many runs, one is taken.
const PERIOD: u64 = 61;
/// Past so many paths, no run is taken for its reply.
const MOST_PATHS: usize = 1 << 12;

/// Why a run is taken.
pub enum Sample {
    /// Its reply has what ASan fills new blocks with.
    Filled,
    Random,
}

pub struct Samples {
    runs: u64,
    fill: Finder<'static>,
    /// The hashes of the paths on which a reply has had that fill.
    filled: HashSet<u64>,
}

/// A hash of the edges of the last step of `run`.
pub fn last_path(run: &Run) -> u64 {
    let hits = run.steps.last().map_or(&[][..], |last| &run.hits[last.hits.clone()]);
    let edges: Vec<u32> = hits.iter().map(|hit| hit.edge).collect();
    BuildHasherDefault::<DefaultHasher>::new().hash_one(edges)
}

impl Samples {
    pub fn new() -> Self {
        Self { runs: 0, fill: Finder::new(&Check::HEAP_FILL), filled: HashSet::new() }
    }

    #[inline]
    pub fn take(&mut self, run: &Run) -> Option<Sample> {
        (run.outcome == Outcome::Completed).then_some(())?;
        self.runs += 1;
        let is_filled = self.filled.len() < MOST_PATHS
            && self.fill.find(&run.replies).is_some()
            && self.filled.insert(last_path(run));
        is_filled
            .then_some(Sample::Filled)
            .or(self.runs.is_multiple_of(PERIOD).then_some(Sample::Random))
    }
}
