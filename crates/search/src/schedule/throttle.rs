//! Keeps costly runs and known failures from taking over a campaign.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use statewalk_model::{Effort, FUEL_COST, Failure, Run, RunOptions};

use crate::feedback::{EdgeSet, last_hits, signature};
use crate::tuning::*;

#[derive(Default)]
pub struct Throttle {
    /// The edges of the cut steps that were played again.
    rerun: EdgeSet,
    rerun_cost: u64,
    /// The same of those that were cut again, and their number.
    costly: EdgeSet,
    costly_runs: u64,
    /// How often each known failure has come back, by its kind and edges.
    known: FxHashMap<u64, u32>,
    last_failure: Option<u64>,
}

impl Throttle {
    /// Whether to play a cut run again in full, when all runs so far have cost `total`.
    pub fn grants_rerun(&mut self, run: &Run, corpus: &EdgeSet, total: u64) -> bool {
        // Counts wrap around in a long loop, so only edges tell cut runs apart.
        let hits = last_hits(run);
        let within = |share: u64| self.rerun_cost <= total / 100 * share;
        let unexplored = |hit| self.rerun.any_new_edge(hit) && corpus.any_new_edge(hit);
        let granted = within(RERUN_SHARE)
            || within(NOVEL_RERUN_SHARE) && self.rerun.any_new_edge(hits)
            || hits.chunks(1).any(unexplored);
        if granted {
            self.rerun.add(hits);
        }
        granted
    }

    /// How to play it then.
    pub fn rerun_options(total: u64) -> RunOptions {
        let fuel = (total / FUEL_COST / RERUN_FUEL_DIVISOR).max(LEAST_RERUN_FUEL);
        RunOptions { effort: Effort::Quick { fuel }, ..RunOptions::default() }
    }

    /// Whether a run that was cut again differs enough from the others for the caller to look at it.
    pub fn reports_costly(&mut self, run: &Run, corpus: &EdgeSet) -> bool {
        let hits = last_hits(run);
        let is_unexplored =
            hits.iter().any(|hit| !self.costly.has(hit.edge) && !corpus.has(hit.edge));
        let is_known = !is_unexplored && corpus.any_new_edge(hits);
        self.costly.add(hits);
        self.costly_runs += u64::from(!is_known);
        is_unexplored || !is_known && self.costly_runs.is_power_of_two()
    }

    pub fn charge_rerun(&mut self, cost: u64) {
        self.rerun_cost = self.rerun_cost.saturating_add(cost);
    }

    /// Whether a failure differs from the known ones enough for the caller to look at it.
    pub fn reports(&mut self, run: &Run, failure: Failure) -> bool {
        let detail = match failure {
            Failure::Signal { number, .. } => number,
            Failure::Violation { check, .. } => check as i32,
            Failure::Sanitizer | Failure::Hang | Failure::OutOfMemory { .. } => 0,
        };
        let kind = std::mem::discriminant(&failure);
        let key = FxBuildHasher.hash_one((kind, detail, signature(last_hits(run))));
        let reports = self.known.get_mut(&key).is_none_or(|repeats| {
            *repeats = (*repeats + 1) % KNOWN_FAILURE_SAMPLE;
            *repeats == 0
        });
        self.last_failure = reports.then_some(key);
        reports
    }

    /// Takes the last reported failure as known. Returns whether there was one.
    pub fn mark_known(&mut self) -> bool {
        let Some(key) = self.last_failure.take() else { return false };
        if self.known.len() == KNOWN_FAILURES {
            self.known.clear();
        }
        self.known.entry(key).or_default();
        true
    }
}
