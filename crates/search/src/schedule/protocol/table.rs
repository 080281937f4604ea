//! Which kinds of message have been tried in which state.
//!
//! A state is the values of all of a connection's variables while the target waits for its next
//! message. Those multiply, so a state in which some variable has a new value goes before the others.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Sample;
use crate::random::Random;
use crate::schedule::{Choice, Plan};
use crate::tuning::MAX_STEPS;

/// No more states are taken in, unless they have a new value.
const MOST_STATES: usize = 4096;
/// A state gets a batch once so many kinds of message are new to it.
const FEWEST_UNTRIED: usize = 16;

/// A walk starts from the best of so many states.
const START_DRAWS: usize = 8;

struct State {
    /// The message that first led to it.
    after: Sample,
    has_new_value: bool,
}

#[derive(Default)]
pub struct Table {
    states: Vec<State>,
    known: FxHashSet<u64>,
    values: FxHashSet<(u32, i64)>,
    /// How many of the kinds have been tried after a step of an entry.
    tried: FxHashMap<(usize, usize), usize>,
    chosen: (usize, usize),
}

impl Table {
    /// What has been tried after each step stays known.
    pub fn forget_states(&mut self) {
        *self = Self { tried: std::mem::take(&mut self.tried), ..Self::default() };
    }

    /// Takes the state that a message has left, as each variable with its value.
    pub fn offer(&mut self, after: Sample, values: impl Iterator<Item = (u32, i64)>) {
        if after.step + 1 >= MAX_STEPS {
            return;
        }
        let (mut hash, mut has_new_value) = (0_u64, false);
        for pair in values {
            // A sum, as the values come in no order. The hash is nearly linear unless it is squared.
            hash = hash.wrapping_add(FxBuildHasher.hash_one(pair).wrapping_pow(2));
            has_new_value |= self.values.insert(pair);
        }
        let has_room = has_new_value || self.states.len() < MOST_STATES;
        if has_room && self.known.insert(hash) {
            self.states.push(State { after, has_new_value });
        }
    }

    /// The state in which least has been tried, if any has much left of so many `kinds`.
    pub fn choose(&mut self, kinds: usize) -> Option<Choice> {
        let tried = |state: &State| self.tried.get(&(state.after.entry, state.after.step)).copied();
        let open = self.states.iter().map(|state| (state, tried(state)));
        let open = open.filter(|(_, tried)| tried.is_none_or(|it| it + FEWEST_UNTRIED <= kinds));
        let (state, tried) = open.min_by_key(|(state, tried)| (!state.has_new_value, *tried))?;
        let (Sample { entry, step, .. }, tried) = (state.after, tried.unwrap_or(0));
        self.chosen = (entry, step);
        let plan = Plan::Cover { tried };
        Some(Choice {
            entry: Some(entry),
            step: step + 1,
            extends: true,
            plan,
            ..Choice::default()
        })
    }

    /// The entry and the step of one of the first ways into some state. Those are short, and so
    /// leave a walk most of the repeat cap.
    pub fn any_start(&self, random: &mut Random) -> Option<(usize, usize)> {
        let drawn = (0..START_DRAWS).filter_map(|_| random.pick(&self.states));
        let state = drawn.min_by_key(|state| (!state.has_new_value, state.after.step))?;
        Some((state.after.entry, state.after.step + 1))
    }

    /// Notes that the batch that was last chosen has tried so many more kinds.
    pub fn advance(&mut self, kinds: usize) {
        // A state in which nothing can be tried must not be chosen for ever.
        *self.tried.entry(self.chosen).or_default() +=
            if kinds == 0 { FEWEST_UNTRIED } else { kinds };
    }
}
