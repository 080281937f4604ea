//! The search against mock targets, with fixed seeds and budgets of runs.

mod checkpoint;
mod contract;
mod mock;
mod puzzles;
