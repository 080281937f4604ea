//! The trees in a form that another search can merge with its own.
//!
//! Counts merge by the larger of the two, so hearing the same thing twice changes nothing.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use statewalk_model::Variable;

use super::tree::{NodeId, PairId, ROOT, Tree};
use super::{Demotion, StateSpace};

/// A stored count is cut to this, so that counting on cannot overflow.
const MOST_COUNTED: u64 = u64::MAX / 2;

/// Its parent, its pair, its hits and whether a corpus reaches it. The first has number 1.
type Node = (NodeId, PairId, u64, bool);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateLessons {
    variables: Vec<Lane>,
    /// The place of a variable among those, and a value of it.
    pairs: Vec<(usize, i64)>,
    transitions: Vec<(Option<PairId>, PairId, u64)>,
    nodes: Vec<Node>,
    sequences: Vec<Node>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Lane {
    name: String,
    demotion: Option<Demotion>,
    /// Its index in this runner's list, where annotations are in the order of their discovery.
    #[serde(skip)]
    index: Option<u32>,
}

impl StateLessons {
    pub fn size(&self) -> usize {
        self.transitions.len() + self.nodes.len() + self.sequences.len()
    }

    pub fn name(&mut self, variables: &[Variable]) {
        for lane in &mut self.variables {
            let variable = lane.index.and_then(|index| variables.get(index as usize));
            lane.name = variable.map(|it| it.name.clone()).unwrap_or_default();
        }
    }

    pub fn number(&mut self, variables: &[Variable]) {
        let indices: FxHashMap<_, _> = variables.iter().map(|it| &it.name).zip(0..).collect();
        self.variables.iter_mut().for_each(|lane| lane.index = indices.get(&lane.name).copied());
    }

    pub fn forget_corpus(&mut self) {
        self.sequences.clear();
        self.nodes.iter_mut().for_each(|(.., kept)| *kept = false);
    }
}

impl StateSpace {
    /// Their variables are yet to be named.
    pub(crate) fn lessons(&self) -> StateLessons {
        let lanes = self.variables.lanes.iter();
        let transitions = self.variables.transitions.iter();
        let nodes = |tree: &Tree| {
            tree.nodes()[1..].iter().map(|it| (it.parent, it.pair, it.hits, it.kept)).collect()
        };
        StateLessons {
            variables: lanes
                .map(|it| Lane {
                    name: String::new(),
                    demotion: it.demotion,
                    index: Some(it.variable),
                })
                .collect(),
            pairs: self.variables.pairs.iter().map(|pair| (pair.lane, pair.value)).collect(),
            transitions: transitions.map(|(&(from, to), it)| (from, to, it.count)).collect(),
            nodes: nodes(&self.tree),
            sequences: nodes(&self.sequences),
        }
    }

    pub(crate) fn follow_demotions(&mut self, lessons: &StateLessons) {
        for Lane { demotion, index, .. } in &lessons.variables {
            let lane = index.and_then(|index| self.variables.lane_of.get(&index).copied());
            if let Some((lane, why)) = lane.zip(*demotion) {
                self.variables.demote(lane, why);
            }
        }
    }

    /// Takes what `lessons` say of the values that runs here have reached too.
    pub(crate) fn learn(&mut self, lessons: &StateLessons) {
        let own = |&(lane, value): &(usize, i64)| {
            self.variables.pair_of.get(&(lessons.variables.get(lane)?.index?, value)).copied()
        };
        let pairs: Vec<Option<PairId>> = lessons.pairs.iter().map(own).collect();
        let own = |pair: PairId| *pairs.get(pair as usize)?;
        for &(from, to, count) in &lessons.transitions {
            let key = from.map_or(Some(None), |from| own(from).map(Some)).zip(own(to));
            if let Some(traffic) = key.and_then(|key| self.variables.transitions.get_mut(&key)) {
                traffic.count = traffic.count.max(count.min(MOST_COUNTED));
            }
        }
        // The paths of a tree that still has a variable which is demoted here mean nothing here.
        let is_followed_there = |(variable, _): (u32, Demotion)| {
            lessons.variables.iter().any(|it| it.index == Some(variable) && it.demotion.is_none())
        };
        if !self.demotions().any(is_followed_there) {
            let (counted, most) = (self.counted_nodes(), self.options.nodes);
            graft(&mut self.tree, &lessons.nodes, own, [counted, most]);
            graft(&mut self.sequences, &lessons.sequences, own, [most; 2]);
        }
    }
}

/// `limits` are the sizes up to which the tree takes a node that is not kept, and one that is.
fn graft(
    tree: &mut Tree,
    nodes: &[Node],
    own: impl Fn(PairId) -> Option<PairId>,
    limits: [usize; 2],
) {
    let mut places = vec![Some(ROOT)];
    for &(parent, pair, hits, kept) in nodes {
        let above = places.get(parent as usize).copied().flatten().zip(own(pair));
        let place =
            above.and_then(|(node, pair)| tree.child(node, pair, limits[usize::from(kept)]));
        if let Some(node) = place {
            tree.hit(node, hits.min(MOST_COUNTED).saturating_sub(tree.nodes()[node as usize].hits));
            if kept {
                tree.keep(node);
            }
        }
        places.push(place);
    }
}
