//! Chooses few conversations of a corpus that reach all that it does.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use anyhow::{Context, Result};
use statewalk_runner::{Outcome, Run, RunOptions};
use statewalk_search::{Feature, StateOptions, StateSpace};

use super::{Session, diagnosis, send, warn};
use crate::protocol::{Message, Size, Steps};
use crate::units::counted;

/// What a run from the start has reached, with states as `statewalk states` counts them.
pub fn features(run: &Run) -> HashSet<Feature> {
    let mut states = StateSpace::unbounded(StateOptions::default());
    states.count(run);
    let transitions = states.transitions().into_iter().map(|arrow| Feature::Transition {
        variable: arrow.variable,
        from: arrow.from,
        to: arrow.to,
    });
    run.hits.iter().map(|hit| Feature::Edge(hit.edge)).chain(transitions).collect()
}

pub fn cover(session: &mut Session, corpus: &[Steps]) -> Result<()> {
    diagnosis::require_coverage(session)?;
    let start = session.runner.snapshot(&[]).context("the target has no first snapshot")?;
    let (mut numbers, mut reached, mut failures) = (HashMap::new(), Vec::new(), 0);
    for Steps(conversation) in corpus {
        session.board.set_running(&conversation.steps);
        let run = session.runner.run(&start, &conversation.steps, RunOptions::default());
        failures += u64::from(matches!(run.outcome, Outcome::Failed(_)));
        let number = |feature| {
            let next = numbers.len() as u32;
            *numbers.entry(feature).or_insert(next)
        };
        reached.push(features(run).into_iter().map(number).collect());
        send(&Message::Progress(reached.len() as u64));
    }
    if failures > 0 {
        let failed = counted(failures, "conversation");
        warn(format!("the target failed in {failed}, which `statewalk replay` can show"));
    }
    let sizes: Vec<_> = corpus.iter().map(|steps| Size::of(&steps.0)).collect();
    let edges = numbers.keys().filter(|feature| matches!(feature, Feature::Edge(_))).count();
    send(&Message::Chosen {
        entries: choose(&reached, &sizes, numbers.len()),
        edges: edges as u64,
        transitions: (numbers.len() - edges) as u64,
    });
    Ok(())
}

/// A set cover from which no member can go. The smallest of all is NP-hard to find, so this takes
/// whichever adds most, the shorter first, and then drops those that later ones have made needless.
fn choose(reached: &[Vec<u32>], sizes: &[Size], feature_count: usize) -> Vec<usize> {
    let mut holders = vec![0_u32; feature_count];
    let rank = |index: usize, gain: usize| (gain, Reverse((sizes[index], index)));
    let mut queue: BinaryHeap<_> = (0..reached.len()).map(|i| rank(i, reached[i].len())).collect();
    let mut chosen = Vec::new();
    while let Some((promised, Reverse((_, index)))) = queue.pop() {
        // Gains only fall, so one that has kept its promise is the best.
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
