//! Prepares a mutant with something new for the corpus: trims it, then plays its whole tail.
//!
//! Unlike the other jobs it waits for no turn: its trials follow the mutant's run at once.

use statewalk_conversation::Step;
use statewalk_model::{Outcome, Run};

use crate::corpus::ExecutedStep;
use crate::draft::Draft;
use crate::feedback::states::Changes;
use crate::feedback::{EdgeSet, Feature, changes, is_lost, last_hits, signature};
use crate::fields::Fields;
use crate::fields::framing::replace;
use crate::tuning::{COUNT_TRIM_RUNS, FURTHER_FLIGHTS, STATE_TRIM_RUNS, TRIM_FLOOR, TRIM_RUNS};

#[derive(Clone, Copy)]
enum Trial {
    /// Leaves out this step.
    Step(usize),
    /// Leaves out bytes of the last message: from this offset, so many.
    Bytes(usize, usize),
    /// Plays the steps that followed, to have them in the entry too.
    Tail,
    Done,
}

pub struct Trim {
    /// The best form so far.
    pub played: Vec<ExecutedStep>,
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

impl Trim {
    /// Takes a run of `steps` that has something new. `rest` would have come next.
    pub fn new(steps: &[Step], run: &Run, rest: &[Step], seen: &EdgeSet, trim: bool) -> Self {
        let mut played = ExecutedStep::all(steps, run);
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
        let runs = if has_new_edge { TRIM_RUNS } else { COUNT_TRIM_RUNS };
        Self { tail, features, ..Self::of(played, if trim { runs } else { 0 }) }
    }

    /// Takes steps whose last one has a new state and no new edge. Nothing follows them.
    pub fn of_state(played: Vec<ExecutedStep>, trim: bool) -> Self {
        let changes = played.last().map(|step| step.changes.clone());
        Self { changes, ..Self::of(played, if trim { STATE_TRIM_RUNS } else { 0 }) }
    }

    fn of(played: Vec<ExecutedStep>, trims_left: usize) -> Self {
        let signature = played.last().map_or(0, |step| signature(&step.hits));
        let trial = if played.is_empty() { Trial::Done } else { Trial::Step(0) };
        Self { played, tail: vec![], features: vec![], signature, changes: None, trial, trims_left }
    }

    /// The last step with a new edge, and the first and last of those.
    pub fn last_new_edges(&self, seen: &EdgeSet) -> Option<(usize, [u32; 2])> {
        self.played.iter().enumerate().rev().find_map(|(index, step)| {
            let mut new = step.hits.iter().map(|hit| hit.edge).filter(|&edge| !seen.has(edge));
            let first = new.next()?;
            Some((index, [first, new.next_back().unwrap_or(first)]))
        })
    }

    /// Whether the trial that was drafted last leaves something out, rather than plays the tail.
    pub fn is_shortening(&self) -> bool {
        !matches!(self.trial, Trial::Tail)
    }

    /// Whether it is kept for a state rather than for edges.
    pub fn is_for_state(&self) -> bool {
        self.changes.is_some()
    }

    /// Writes the next trial into `draft`, with at most `room` steps. Returns whether there is one.
    pub fn next(&mut self, draft: &mut Draft, room: usize, fields: &mut Fields) -> bool {
        let message = self.played.last().and_then(|last| last.step.message()).unwrap_or_default();
        loop {
            self.trial = match self.trial {
                Trial::Step(_) | Trial::Bytes(..) if self.trims_left == 0 => Trial::Tail,
                Trial::Step(step) if step + 1 >= self.played.len() => {
                    Trial::Bytes(0, message.len().next_power_of_two() / 4)
                }
                Trial::Bytes(_, size) if size < 2 || message.len() <= TRIM_FLOOR => Trial::Tail,
                Trial::Bytes(at, size) if at + size > message.len() => Trial::Bytes(0, size / 2),
                Trial::Tail if self.tail.is_empty() => Trial::Done,
                Trial::Done => return false,
                Trial::Step(_) | Trial::Bytes(..) | Trial::Tail => break,
            };
        }
        draft.clear();
        for (index, played) in self.played.iter().enumerate() {
            if !matches!(self.trial, Trial::Step(step) if step == index) {
                draft.push(&played.step);
            }
        }
        match (self.trial, draft.last_message()) {
            (Trial::Bytes(at, size), Some(shorter)) => {
                replace(shorter, at..at + size, b"");
                fields.repair(message, shorter);
            }
            (Trial::Tail, _) => draft.extend(&self.tail),
            (Trial::Step(_) | Trial::Bytes(..) | Trial::Done, _) => {}
        }
        draft.truncate(room);
        true
    }

    /// Takes the result of the trial that was drafted last, and whether it has a new state.
    pub fn observe(&mut self, steps: &[Step], run: &Run, has_new_state: bool) {
        let is_tail = !self.is_shortening();
        // A shorter message passes if its changes of state are the start of the original's. That
        // lets trimming cut off whatever came after the new state.
        let same_changes = |wanted: &Changes| {
            run.steps.last().is_some_and(|last| wanted.starts_with(changes(run, last)))
        };
        let passed = !run.tainted
            && !is_lost(run)
            && (is_tail || signature(last_hits(run)) == self.signature)
            && self.changes.as_ref().is_none_or(|wanted| has_new_state && same_changes(wanted))
            && self.is_kept_by(run);
        if passed {
            self.played = ExecutedStep::all(steps, run);
        }
        self.trims_left = self.trims_left.saturating_sub(1);
        self.trial = match self.trial {
            Trial::Tail | Trial::Done => Trial::Done,
            again if passed => again,
            Trial::Step(step) => Trial::Step(step + 1),
            Trial::Bytes(at, size) => Trial::Bytes(at + size, size),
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
