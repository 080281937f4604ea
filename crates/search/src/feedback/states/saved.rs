//! The trees in a form that another search can merge with its own.
//!
//! Counts merge by the larger of the two, so merging the same checkpoint twice changes nothing.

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
pub struct SavedStates {
    variables: Vec<SavedVariable>,
    /// Each is an index into `variables`, and a value that the variable has had.
    pairs: Vec<(usize, i64)>,
    transitions: Vec<(Option<PairId>, PairId, u64)>,
    nodes: Vec<Node>,
    sequences: Vec<Node>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SavedVariable {
    name: String,
    demotion: Option<Demotion>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_on_trial: bool,
    /// Its index in this runner's list, where annotations are in the order of their discovery.
    #[serde(skip)]
    index: Option<u32>,
}

impl SavedStates {
    pub fn size(&self) -> usize {
        self.transitions.len() + self.nodes.len() + self.sequences.len()
    }

    /// Names each variable, since its index may be another in the search that takes this up.
    pub fn set_names(&mut self, variables: &[Variable]) {
        for slot in &mut self.variables {
            let variable = slot.index.and_then(|index| variables.get(index as usize));
            slot.name = variable.map(|it| it.name.clone()).unwrap_or_default();
        }
    }

    /// Finds each variable by its name among the runner's `variables`.
    pub fn set_indices(&mut self, variables: &[Variable]) {
        let indices: FxHashMap<_, _> = variables.iter().map(|it| &it.name).zip(0..).collect();
        self.variables.iter_mut().for_each(|slot| slot.index = indices.get(&slot.name).copied());
    }

    pub fn forget_corpus(&mut self) {
        self.sequences.clear();
        self.nodes.iter_mut().for_each(|(.., kept)| *kept = false);
    }
}

impl StateSpace {
    /// The variables are left for [`SavedStates::set_names`] to name.
    pub(crate) fn save(&self) -> SavedStates {
        let tracked = self.variables.tracked.iter().map(|it| SavedVariable {
            name: String::new(),
            demotion: it.demotion,
            is_on_trial: it.is_on_trial,
            index: Some(it.variable),
        });
        let transitions = self.variables.transitions.iter();
        let nodes = |tree: &Tree| {
            tree.nodes()[1..].iter().map(|it| (it.parent, it.pair, it.hits, it.kept)).collect()
        };
        SavedStates {
            variables: tracked.collect(),
            pairs: self.variables.pairs.iter().map(|pair| (pair.slot, pair.value)).collect(),
            transitions: transitions.map(|(&(from, to), it)| (from, to, it.count)).collect(),
            nodes: nodes(&self.tree),
            sequences: nodes(&self.sequences),
        }
    }

    /// Takes over the proofs and the demotions.
    pub(crate) fn follow_demotions(&mut self, saved: &SavedStates) {
        for SavedVariable { demotion, index, is_on_trial, .. } in &saved.variables {
            index.filter(|&it| !is_on_trial && self.is_on_trial(it)).inspect(|&it| self.prove(it));
            let slot = index.and_then(|index| self.variables.slot_of.get(&index).copied());
            if let Some((slot, why)) = slot.zip(*demotion) {
                self.variables.demote(slot, why);
            }
        }
    }

    /// Takes what `saved` say of the values that runs here have reached too.
    pub(crate) fn merge(&mut self, saved: &SavedStates) {
        let own = |&(slot, value): &(usize, i64)| {
            self.variables.pair_of.get(&(saved.variables.get(slot)?.index?, value)).copied()
        };
        let pairs: Vec<Option<PairId>> = saved.pairs.iter().map(own).collect();
        let own = |pair: PairId| *pairs.get(pair as usize)?;
        for &(from, to, count) in &saved.transitions {
            let key = from.map_or(Some(None), |from| own(from).map(Some)).zip(own(to));
            if let Some(stats) = key.and_then(|key| self.variables.transitions.get_mut(&key)) {
                stats.count = stats.count.max(count.min(MOST_COUNTED));
            }
        }
        // The paths of a tree with other variables mean nothing here.
        let differs = |there: &SavedVariable| {
            let here = there.index.filter(|it| self.variables.slot_of.contains_key(it));
            let is_followed = there.demotion.is_none() && !there.is_on_trial;
            here.is_some_and(|here| self.is_followed(here) != is_followed)
        };
        if !saved.variables.iter().any(differs) {
            let (counted, most) = (self.counted_nodes(), self.options.nodes);
            graft(&mut self.tree, &saved.nodes, own, [counted, most]);
            graft(&mut self.sequences, &saved.sequences, own, [most; 2]);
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
