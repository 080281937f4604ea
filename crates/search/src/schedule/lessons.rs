//! The schedule in a form that another search can take up.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Places;
use super::stages::Stage;
use crate::corpus::{Corpus, Spot};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ScheduleLessons {
    stages: Vec<Stage>,
    /// The name of each spot that has had a batch, and the cost that it has had.
    spots: Vec<(u64, u64)>,
    spent: u64,
    spent_at_last_edge: u64,
}

impl ScheduleLessons {
    pub fn size(&self) -> usize {
        self.spots.len()
    }

    pub fn forget_spots(&mut self) {
        *self = Self { stages: std::mem::take(&mut self.stages), ..Self::default() };
    }
}

impl Places {
    pub fn lessons(&mut self, corpus: &Corpus) -> ScheduleLessons {
        self.name_spots(corpus);
        let spots = self.names.iter().copied().zip(self.served.iter().copied());
        ScheduleLessons {
            stages: self.stages.as_ref().map(|stages| stages.yields().into()).unwrap_or_default(),
            spots: spots.filter(|&(_, served)| served > 0).collect(),
            spent: self.spent,
            spent_at_last_edge: self.spent_at_last_edge,
        }
    }

    pub fn learn(&mut self, lessons: &ScheduleLessons, corpus: &Corpus) {
        self.name_spots(corpus);
        let theirs: FxHashMap<u64, u64> = lessons.spots.iter().copied().collect();
        for (spot, (name, served)) in self.names.iter().zip(&mut self.served).enumerate() {
            if let Some(&had) = theirs.get(name).filter(|_| *served == 0) {
                *served = had;
                self.unvisited.insert(spot);
            }
        }
        self.stages.iter_mut().for_each(|stages| stages.learn(&lessons.stages));
        if self.spent == 0 {
            self.spent = lessons.spent;
            self.spent_at_last_edge = lessons.spent_at_last_edge.min(lessons.spent);
        }
    }

    fn name_spots(&mut self, corpus: &Corpus) {
        self.follow(corpus);
        self.names.extend(corpus.spots[self.names.len()..].iter().map(|spot| name(spot, corpus)));
    }
}

/// A hash of the steps up to the spot's. It is FNV-1a, which no release of a library can change.
fn name(spot: &Spot, corpus: &Corpus) -> u64 {
    let mix = |hash: u64, bytes: &[u8]| {
        let bytes = bytes.iter().chain(b"\n");
        bytes.fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
    };
    let start = mix(0xcbf2_9ce4_8422_2325, &[spot.follow.into()]);
    corpus.steps(spot.entry).iter().take(spot.step + 1).fold(start, |hash, step| {
        match step.message() {
            Some(message) => mix(hash, message),
            None => mix(hash, step.to_string().as_bytes()),
        }
    })
}
