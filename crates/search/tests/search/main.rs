//! The search against mock targets, with fixed seeds and budgets of runs.

mod contract;
mod layout;
mod mock;
mod puzzles;
