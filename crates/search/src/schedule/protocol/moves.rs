//! The ways in which a message has changed a variable, each with some messages that do it.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use statewalk_model::StateChange;

use super::{Sample, Situation, Values};
use crate::random::Random;
use crate::tuning::STATE_STEP_CHANGES;

/// So many moves are drawn in search of one that starts from a variable's present value.
const DRAWS: usize = 6;

/// A message, and the situation in which it was sent.
pub type Seen = (Sample, Situation);

/// One series of changes to a variable within a step.
pub struct Move {
    /// The value before, unless there had been no change.
    from: Option<i64>,
    samples: Vec<Seen>,
    /// The values that its first sample left, of all the variables that it changed.
    pub effects: Vec<(u32, i64)>,
}

impl Move {
    pub fn sample(&self, random: &mut Random) -> Seen {
        self.samples[random.below(self.samples.len())]
    }
}

#[derive(Default)]
pub struct Moves {
    by_variable: BTreeMap<u32, Vec<Move>>,
    /// The index of each move among its variable's, by its hash.
    known: FxHashMap<u64, usize>,
    /// The kinds of message that change some variable.
    pub changing: Vec<Seen>,
}

impl Moves {
    /// Takes a step that made `changes` to the values `before`. Tells whether it has a new move.
    pub fn offer(
        &mut self,
        sample: Seen,
        is_kind: bool,
        changes: &[StateChange],
        before: &Values,
    ) -> bool {
        let mut series: BTreeMap<u32, (Option<i64>, FxHasher, usize, i64)> = BTreeMap::new();
        for &StateChange { variable, owner, value, .. } in changes {
            let from = before.get(&(owner, variable)).copied();
            let (_, hasher, length, last) =
                series.entry(variable).or_insert((from, FxHasher::default(), 0, value));
            (*length, *last) = (*length + 1, value);
            if *length <= STATE_STEP_CHANGES {
                (variable, from, value, *length).hash(hasher);
            }
        }
        // To assign a variable the value that it has is no move.
        series.retain(|_, &mut (from, _, length, last)| length > 1 || from != Some(last));
        let mut is_new = false;
        for (&variable, (from, hasher, ..)) in &series {
            let moves = self.by_variable.entry(variable).or_default();
            let index = *self.known.entry(hasher.finish()).or_insert(moves.len());
            if index == moves.len() {
                let effects = series.iter().map(|(&variable, it)| (variable, it.3)).collect();
                moves.push(Move { from: *from, samples: vec![sample], effects });
                is_new = true;
            } else if is_kind {
                moves[index].samples.push(sample);
            }
        }
        self.changing.extend((is_kind && !series.is_empty()).then_some(sample));
        is_new
    }

    pub fn any_variable(&self, random: &mut Random) -> Option<u32> {
        self.by_variable.keys().nth(random.below(self.by_variable.len())).copied()
    }

    /// A move of `variable`, most often one that has been made from the value `now`.
    pub fn draw(&self, variable: u32, now: Option<i64>, random: &mut Random) -> Option<&Move> {
        let moves = self.by_variable.get(&variable)?;
        let fitting = (0..DRAWS).filter_map(|_| random.pick(moves)).find(|it| it.from == now);
        fitting.or_else(|| random.pick(moves))
    }
}
