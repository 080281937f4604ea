//! A step that was played, in the form in which the corpus keeps it.

use statewalk_conversation::{Edit, Step};
use statewalk_model::{Hit, Run, Side, StepRecord};

use crate::feedback::states::Changes;
use crate::feedback::{changes, hits, is_exchange};
use crate::tuning::{SLOW_MUTANT_COST, SLOW_STEP_COST};

/// Where a step has its effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Target,
    /// It gives the peer something to pass on: its input, or a buffer that it is about to encrypt.
    Feed,
    /// It is a flight to the peer, one that was dropped, or `plaintext`.
    Elsewhere,
}

/// What a step cost, and what became of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Metrics {
    pub cost: u64,
    pub fuel: u64,
    /// A message after it would not be delivered.
    pub closed: bool,
    /// It carried a flight, or got an answer.
    pub exchanged: bool,
    pub reach: Reach,
}

impl Metrics {
    /// Whether it is too slow to count when the fuel for a batch is worked out.
    pub fn is_slow(&self) -> bool {
        self.cost > SLOW_STEP_COST
    }

    /// What its mutants cost. Those of a slow step are cut if they are slow too.
    pub fn mutant_cost(&self) -> u64 {
        if self.is_slow() { SLOW_MUTANT_COST } else { self.cost }
    }
}

/// A step that was played, with what it did.
pub struct ExecutedStep {
    pub step: Step,
    /// For a flight, a step that sends the bytes that arrived.
    pub literal: Option<Step>,
    pub metrics: Metrics,
    pub hits: Vec<Hit>,
    pub changes: Changes,
}

/// `step` with a flight's new bytes turned into edits, which leave the rest of the flight live.
pub fn as_edits(step: &Step, record: &StepRecord) -> Step {
    match (step, record.flight.as_ref().and_then(|flight| flight.step.message())) {
        (Step::Forward(Edit::Replace(bytes)), Some(flight)) => {
            Step::Forward(Edit::between(flight, bytes))
        }
        _ => step.clone(),
    }
}

impl ExecutedStep {
    /// The steps of `run` that did something. They share its cost by their fuel.
    pub fn all(steps: &[Step], run: &Run) -> Vec<Self> {
        let fuel: u128 = run.steps.iter().map(|record| u128::from(record.fuel) + 1).sum();
        let (steps, _) = Step::split_check(steps);
        let played = steps.iter().zip(&run.steps).filter(|(_, record)| !record.skipped);
        let cost = |record: &StepRecord| {
            (u128::from(run.cost) * (u128::from(record.fuel) + 1) / fuel) as u64
        };
        let mut all: Vec<Self> =
            played.map(|(step, record)| Self::new(step, record, cost(record), run)).collect();
        // A run from a step for the peer goes on until the target has run.
        for index in (1..all.len()).rev() {
            if all[index - 1].metrics.reach != Reach::Target {
                all[index - 1].metrics.cost += all[index].metrics.cost;
            }
        }
        all
    }

    /// The bytes that arrived.
    pub fn message(&self) -> Option<&[u8]> {
        self.literal.as_ref().unwrap_or(&self.step).message()
    }

    fn new(step: &Step, record: &StepRecord, cost: u64, run: &Run) -> Self {
        let flight = record.flight.as_deref();
        let arrived = match (step, flight) {
            (Step::Forward(edit), Some(flight)) => flight.edited(edit),
            _ => None,
        };
        let is_buffer = matches!(arrived, Some(Step::Forward(_)));
        let reach = match flight.map(|flight| flight.to) {
            None if *step == Step::Plaintext => Reach::Elsewhere,
            None if step.is_live() => Reach::Feed,
            Some(Side::Peer) if is_buffer => Reach::Feed,
            Some(to) if to == Side::Peer || arrived.is_none() => Reach::Elsewhere,
            _ => Reach::Target,
        };
        Self {
            step: as_edits(step, record),
            literal: arrived.as_ref().and_then(Step::message).map(Step::send),
            metrics: Metrics {
                cost,
                fuel: record.fuel,
                closed: record.closed || is_buffer,
                exchanged: is_exchange(record),
                reach,
            },
            hits: hits(run, record).to_vec(),
            changes: changes(run, record).into(),
        }
    }
}
