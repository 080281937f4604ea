//! Prepares a mutant with something new for the corpus: trims it, then plays its whole tail.

use statewalk_conversation::Step;
use statewalk_model::{Outcome, Run};

use crate::corpus::Merit;
use crate::draft::Draft;
use crate::feedback::{Feature, Seen, changes, last_hits, signature};
use crate::fields::Fields;
use crate::mutate::replace;
use crate::played::Played;
use crate::states::Changes;
use crate::tuning::{COUNT_TRIM_RUNS, FURTHER_FLIGHTS, STATE_TRIM_RUNS, TRIM_FLOOR, TRIM_RUNS};

#[derive(Clone, Copy)]
enum Trial {
    /// Leaves out this step.
    Step(usize),
    /// Leaves out `size` bytes of the last message.
    Bytes {
        at: usize,
        size: usize,
    },
    Tail,
    Done,
}

pub struct Find {
    /// The best form so far.
    pub played: Vec<Played>,
    /// The steps after the last one with something new.
    tail: Vec<Step>,
    /// What is new, sorted. No trial may lose any of it.
    features: Vec<Feature>,
    /// The edges of the last step. Trimming keeps them too, or it would ruin a valid message.
    signature: u64,
    /// The changes of the last step, if they are what is new.
    changes: Option<Changes>,
    trial: Trial,
    trims_left: usize,
}

impl Find {
    /// Takes a run of `steps` that has something new. `rest` would have come next.
    pub fn new(steps: &[Step], run: &Run, rest: &[Step], seen: &Seen, trim: bool) -> Self {
        let mut played = Played::all(steps, run);
        let end = played.iter().rposition(|step| seen.any_new(&step.hits)).map_or(0, |at| at + 1);
        let after = played.drain(end..).map(|played| played.step);
        let mut tail: Vec<_> = after.chain(rest.iter().cloned()).collect();
        if steps.iter().any(Step::is_live) && run.outcome == Outcome::Completed {
            tail.extend(std::iter::repeat_n(Step::FORWARD, FURTHER_FLIGHTS));
        }
        let hits = played.iter().flat_map(|step| &step.hits);
        let mut features: Vec<_> =
            hits.filter(|&&hit| seen.is_new(hit)).map(|&hit| Feature::of(hit)).collect();
        features.sort_unstable();
        features.dedup();
        let has_new_edge = seen.any_new_edge(&run.hits);
        Self {
            signature: played.last().map_or(0, |step| signature(&step.hits)),
            trial: if played.is_empty() { Trial::Done } else { Trial::Step(0) },
            trims_left: usize::from(trim) * if has_new_edge { TRIM_RUNS } else { COUNT_TRIM_RUNS },
            played,
            tail,
            features,
            changes: None,
        }
    }

    /// Takes steps whose last one has a new state and no new edge. Nothing follows them.
    pub fn of_state(played: Vec<Played>, trim: bool) -> Self {
        Self {
            signature: played.last().map_or(0, |step| signature(&step.hits)),
            changes: played.last().map(|step| step.changes.clone()),
            trial: Trial::Step(0),
            trims_left: usize::from(trim) * STATE_TRIM_RUNS,
            played,
            tail: Vec::new(),
            features: Vec::new(),
        }
    }

    /// The last step with a new edge, and the first and last of those.
    pub fn last_new_edges(&self, seen: &Seen) -> Option<(usize, [u32; 2])> {
        self.played.iter().enumerate().rev().find_map(|(index, step)| {
            let mut new = step.hits.iter().map(|hit| hit.edge).filter(|&edge| !seen.has(edge));
            let first = new.next()?;
            Some((index, [first, new.next_back().unwrap_or(first)]))
        })
    }

    pub fn merit(&self) -> Merit {
        if self.changes.is_some() { Merit::State } else { Merit::Coverage }
    }

    /// Writes the next trial into `draft`, with at most `room` steps. Returns whether there is one.
    pub fn prepare(&mut self, draft: &mut Draft, room: usize, fields: &mut Fields) -> bool {
        let message = self.played.last().and_then(|last| last.step.message()).unwrap_or_default();
        loop {
            self.trial = match self.trial {
                Trial::Step(_) | Trial::Bytes { .. } if self.trims_left == 0 => Trial::Tail,
                Trial::Step(step) if step + 1 >= self.played.len() => {
                    Trial::Bytes { at: 0, size: message.len().next_power_of_two() / 4 }
                }
                Trial::Bytes { size, .. } if size < 2 || message.len() <= TRIM_FLOOR => Trial::Tail,
                Trial::Bytes { at, size } if at + size > message.len() => {
                    Trial::Bytes { at: 0, size: size / 2 }
                }
                Trial::Tail if self.tail.is_empty() => Trial::Done,
                Trial::Done => return false,
                _ => break,
            };
        }
        draft.clear();
        for (index, played) in self.played.iter().enumerate() {
            if !matches!(self.trial, Trial::Step(step) if step == index) {
                draft.push(&played.step);
            }
        }
        match (self.trial, draft.last_message()) {
            (Trial::Bytes { at, size }, Some(shorter)) => {
                replace(shorter, at..at + size, b"");
                fields.repair(message, shorter);
            }
            (Trial::Tail, _) => draft.extend(&self.tail),
            _ => {}
        }
        draft.truncate(room);
        true
    }

    /// Takes the result of the trial that was prepared last, and whether it has a new state.
    pub fn observe(&mut self, steps: &[Step], run: &Run, has_new_state: bool) {
        let is_tail = matches!(self.trial, Trial::Tail);
        // A long message may go through a new state and on. What follows it is best left out.
        let same_changes = |wanted: &Changes| {
            run.steps.last().is_some_and(|last| wanted.starts_with(changes(run, last)))
        };
        let passed = !run.tainted
            && matches!(run.outcome, Outcome::Completed | Outcome::Exited(_))
            && (is_tail || signature(last_hits(run)) == self.signature)
            && self.changes.as_ref().is_none_or(|wanted| has_new_state && same_changes(wanted))
            && self.is_kept_by(run);
        if passed {
            self.played = Played::all(steps, run);
        }
        self.trims_left = self.trims_left.saturating_sub(1);
        self.trial = match self.trial {
            Trial::Tail | Trial::Done => Trial::Done,
            again if passed => again,
            Trial::Step(step) => Trial::Step(step + 1),
            Trial::Bytes { at, size } => Trial::Bytes { at: at + size, size },
        };
    }

    fn is_kept_by(&self, run: &Run) -> bool {
        let mut found = vec![false; self.features.len()];
        for &hit in &run.hits {
            if let Ok(index) = self.features.binary_search(&Feature::of(hit)) {
                found[index] = true;
            }
        }
        !found.contains(&false)
    }
}
