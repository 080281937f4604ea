//! Plays steps that are known to change state in new orders. It has a batch to itself.
//!
//! New sequences of states come from this far sooner than from mutating bytes.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};
use statewalk_model::StateChange;

use super::{Context, Job};
use crate::config::Technique;
use crate::tuning::*;

/// An entry, and a step of it.
type StateStep = (usize, usize);

/// One step of the corpus for each distinct series of changes to a variable.
#[derive(Default)]
pub struct Reorder {
    known: FxHashSet<u64>,
    all: Vec<StateStep>,
    by_variable: BTreeMap<u32, Vec<StateStep>>,
}

impl Reorder {
    /// Takes a step of a new entry.
    pub fn offer(&mut self, state_step: StateStep, changes: &[StateChange]) {
        let mut patterns: BTreeMap<u32, (FxHasher, usize)> = BTreeMap::new();
        for change in changes {
            let (pattern, length) = patterns.entry(change.variable).or_default();
            *length += 1;
            if *length <= STATE_STEP_CHANGES {
                (change.variable, change.value, *length).hash(pattern);
            }
        }
        for (variable, (pattern, _)) in patterns {
            if self.known.insert(pattern.finish()) {
                self.by_variable.entry(variable).or_default().push(state_step);
                self.all.extend((self.all.last() != Some(&state_step)).then_some(state_step));
            }
        }
    }
}

/// Whether the batch is one for reordering.
pub fn is_chosen(cx: &Context<'_>) -> bool {
    let uses = |technique| cx.config.uses(technique);
    let choice = cx.batch.choice;
    choice.reorders && choice.extends && uses(Technique::Transplants) && uses(Technique::Reordering)
}

impl Job for Reorder {
    fn next(&mut self, cx: &mut Context<'_>) -> bool {
        if !is_chosen(cx) {
            return false;
        }
        let novelty = cx.donors.queue.novelty(cx.batch.choice);
        let variable = novelty.and_then(|novelty| cx.states.variable(novelty));
        let changing = variable.and_then(|variable| self.by_variable.get(&variable));
        let (entries, random) = (&cx.donors.corpus.entries, &mut cx.mutator.random);
        for _ in 0..random.size(STEP_SPAN) {
            let among = changing.filter(|_| random.chance(OWN_STATE_STEP_CHANCE));
            cx.draft.push(match random.pick(among.unwrap_or(&self.all)) {
                Some(&(entry, step)) => &entries[entry].literal_steps()[step],
                None => cx.donors.draw(random).step(),
            });
        }
        cx.mutator.mutate_last(cx.draft, cx.batch.material(cx.donors), STATE_STEP_MUTATION_CHANCE);
        true
    }
}
