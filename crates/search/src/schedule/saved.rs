//! The schedule in a form that another search can take up.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::stages::Stage;
use super::state_share::StateShare;
use super::{Point, Scheduler};
use crate::corpus::Corpus;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedSchedule {
    stages: Vec<Stage>,
    /// The name of each point that has had a batch, and the cost that it has had.
    #[serde(rename = "spots")]
    points: Vec<(u64, u64)>,
    #[serde(flatten)]
    state_share: StateShare,
}

impl SavedSchedule {
    pub fn size(&self) -> usize {
        self.points.len()
    }

    pub fn forget_points(&mut self) {
        *self = Self { stages: std::mem::take(&mut self.stages), ..Self::default() };
    }
}

impl Scheduler {
    pub fn save(&mut self, corpus: &Corpus) -> SavedSchedule {
        self.name_points(corpus);
        let points = self.names.iter().copied().zip(self.served.iter().copied());
        SavedSchedule {
            stages: self.stages.as_ref().map(|stages| stages.yields().into()).unwrap_or_default(),
            points: points.filter(|&(_, served)| served > 0).collect(),
            state_share: self.state_share,
        }
    }

    pub fn merge(&mut self, saved: &SavedSchedule, corpus: &Corpus) {
        self.name_points(corpus);
        let theirs: FxHashMap<u64, u64> = saved.points.iter().copied().collect();
        for (point, (name, served)) in self.names.iter().zip(&mut self.served).enumerate() {
            if let Some(&had) = theirs.get(name).filter(|_| *served == 0) {
                *served = had;
                self.unvisited.insert(point);
            }
        }
        self.stages.iter_mut().for_each(|stages| stages.merge(&saved.stages));
        self.state_share.merge(saved.state_share);
    }

    fn name_points(&mut self, corpus: &Corpus) {
        self.sync(corpus);
        let new = &self.queue.points[self.names.len()..];
        self.names.extend(new.iter().map(|point| name(point, corpus)));
    }
}

/// A hash of the steps up to the point's. It is FNV-1a, which no release of a library can change.
fn name(point: &Point, corpus: &Corpus) -> u64 {
    let mix = |hash: u64, bytes: &[u8]| {
        let bytes = bytes.iter().chain(b"\n");
        bytes.fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
    };
    let start = mix(0xcbf2_9ce4_8422_2325, &[point.extends.into()]);
    let steps = corpus.steps(point.entry).iter().take(point.step + 1);
    steps.fold(start, |hash, step| match step.message() {
        Some(message) => mix(hash, message),
        None => mix(hash, step.to_string().as_bytes()),
    })
}

/// Averages a figure with another search's, or takes that if this search has `no_basis` for one.
pub fn blend(own: &mut f64, other: f64, no_basis: bool) {
    // A stored figure may have been edited.
    let other = other.clamp(0.0, u64::MAX as f64);
    *own = if no_basis { other } else { own.midpoint(other) };
}
