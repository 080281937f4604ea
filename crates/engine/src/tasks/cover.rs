//! Chooses few conversations of a corpus that reach all that it does.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;
use statewalk_model::Run;
use statewalk_search::{Feature, StateOptions, StateSpace};

use super::{Kind, Task};
use crate::session::{Session, diagnosis};
use crate::size::Size;

/// What a run from the start has reached, with states as `statewalk states` counts them.
pub(super) fn features(run: &Run) -> HashSet<Feature> {
    let mut states = StateSpace::unbounded(StateOptions::default());
    states.count(run);
    let transitions = states.transitions().into_iter().map(|arrow| Feature::Transition {
        variable: arrow.variable,
        from: arrow.from,
        to: arrow.to,
    });
    run.hits.iter().map(|hit| Feature::Edge(hit.edge)).chain(transitions).collect()
}

/// Chooses few conversations that reach all the edges and transitions of a corpus.
#[derive(Serialize, Deserialize)]
pub struct Cover {
    /// The conversations.
    pub corpus: Vec<Conversation>,
}

impl Task for Cover {
    const KIND: Kind = Kind::Cover;
    type Event = ();
    type Output = Chosen;

    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation> {
        self.corpus.iter_mut()
    }
}

/// The choice.
#[derive(Serialize, Deserialize)]
pub struct Chosen {
    /// Their places in the corpus.
    pub entries: Vec<usize>,
    /// The edges that they reach.
    pub edges: u64,
    /// The state transitions that they make.
    pub transitions: u64,
    /// How many of the conversations made the target fail.
    pub failures: u64,
}

pub(crate) fn perform(session: &mut Session, Cover { corpus }: Cover) -> Result<Chosen> {
    diagnosis::require_coverage(session)?;
    let (mut numbers, mut reached) = (HashMap::new(), Vec::new());
    let failures = session.play_each(&corpus, |run| {
        let number = |feature| {
            let next = numbers.len() as u32;
            *numbers.entry(feature).or_insert(next)
        };
        reached.push(features(run).into_iter().map(number).collect());
    })?;
    let sizes: Vec<_> = corpus.iter().map(Size::of).collect();
    let edges = numbers.keys().filter(|feature| matches!(feature, Feature::Edge(_))).count();
    let entries = choose(&reached, &sizes, numbers.len());
    Ok(Chosen {
        entries,
        edges: edges as u64,
        transitions: (numbers.len() - edges) as u64,
        failures,
    })
}

/// A set cover from which no member can go. The smallest of all is NP-hard to find, so this takes
/// whichever adds most, the shorter first, and then drops those that later ones have made needless.
fn choose(reached: &[Vec<u32>], sizes: &[Size], feature_count: usize) -> Vec<usize> {
    let mut holders = vec![0_u32; feature_count];
    let rank = |index: usize, gain: usize| (gain, Reverse((sizes[index], index)));
    let mut queue: BinaryHeap<_> = (0..reached.len()).map(|i| rank(i, reached[i].len())).collect();
    let mut chosen = Vec::new();
    while let Some((promised, Reverse((_, index)))) = queue.pop() {
        // An entry's gain only falls as others are chosen. So if the top entry still has the gain
        // with which it was queued, no other can have more.
        match reached[index].iter().filter(|&&feature| holders[feature as usize] == 0).count() {
            0 => {}
            gain if gain < promised => queue.push(rank(index, gain)),
            _ => {
                reached[index].iter().for_each(|&feature| holders[feature as usize] += 1);
                chosen.push(index);
            }
        }
    }
    chosen.retain(|&index| {
        let is_needed = reached[index].iter().any(|&feature| holders[feature as usize] == 1);
        if !is_needed {
            reached[index].iter().for_each(|&feature| holders[feature as usize] -= 1);
        }
        is_needed
    });
    chosen.sort_unstable();
    chosen
}
