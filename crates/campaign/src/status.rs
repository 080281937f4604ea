//! The numbers of a campaign.

use serde::{Deserialize, Serialize};

use crate::{Demoted, FindingSummary, FleetStatus};

/// What `statewalk status` shows. Counters carry on from one `statewalk run` to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// The seed of the search.
    pub seed: u64,
    /// The runs that the search made.
    pub runs: u64,
    /// The messages that those runs delivered.
    pub messages: u64,
    /// The time that the campaign has run.
    pub elapsed_seconds: f64,
    /// How many of `runs` came before the latest `statewalk run`.
    pub earlier_runs: u64,
    /// The same for `elapsed_seconds`.
    pub earlier_seconds: f64,
    /// The [`build_of`](statewalk_symbols::build_of) the target.
    pub build: String,
    /// The processor time of the workers.
    pub cpu_seconds: f64,
    /// The most memory that a worker had resident.
    pub peak_memory_bytes: u64,
    /// The edges that were reached.
    pub edges: u64,
    /// The edges that the seeds alone reached.
    pub seed_edges: u64,
    /// The edges in the target.
    pub total_edges: u64,
    /// The conversations in `corpus/`.
    pub corpus: u64,
    /// The different variants with which those begin.
    pub variants: u64,
    /// The nodes of the state tree.
    pub state_nodes: u64,
    /// The distinct sequences of states.
    pub state_sequences: u64,
    /// The distinct values, of all state variables together.
    pub state_values: u64,
    /// The distinct changes of a variable from one value, or from none, to another.
    pub state_transitions: u64,
    /// The entries of the corpus that were kept only for state.
    pub state_entries: u64,
    /// The variables that were taken out of the tree.
    pub demoted_variables: Vec<Demoted>,
    /// The share of sampled corpus entries that ran the same from a snapshot and a fresh start.
    pub stability: f64,
    /// How many entries were sampled. With none, `stability` is 1.
    pub stability_samples: u64,
    /// The stages that have been fuzzed.
    pub stages: Vec<StageStatus>,
    /// The processor time that went to changing snapshots, between stages and within them.
    pub switch_seconds: f64,
    /// What each job of the search has cost and found.
    pub jobs: Vec<JobStatus>,
    /// The runs that failed, whatever the cause.
    pub failures: u64,
    /// The runs in which the target exited, whatever its status.
    pub exits: u64,
    /// The suspected findings that did not fail again from a fresh start.
    pub unreproduced: u64,
    /// The runs that failed for a cause that `--ignore` names.
    pub ignored: u64,
    /// What `--ignore` named in the latest `statewalk run`.
    pub ignored_names: Vec<String>,
    /// The workers that run side by side.
    pub workers: u64,
    /// The workers that died and were replaced.
    pub worker_deaths: u64,
    /// The system calls that the target made and that are not emulated.
    pub unsupported_calls: Vec<String>,
    /// The other machines, if the latest `statewalk run` joined any.
    pub fleet: Option<FleetStatus>,
    /// Every finding in the folder.
    pub findings: Vec<FindingSummary>,
    /// Every lead.
    pub leads: Vec<FindingSummary>,
}

impl Status {
    /// Takes its findings and its leads from `all`.
    pub fn list(&mut self, all: &[FindingSummary]) {
        (self.leads, self.findings) = all.iter().cloned().partition(|it| it.cause.is_lead);
    }
}

/// The totals of the runs that mutated one step of their conversations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StageStatus {
    /// The step, counted from 1.
    pub stage: u64,
    /// Their processor time.
    pub seconds: f64,
    /// How many there were.
    pub runs: u64,
    /// The edges that they were the first to reach.
    pub edges: u64,
    /// The findings that they made.
    pub findings: u64,
    /// The mutation points in the stage's queue.
    pub queue: u64,
}

/// The totals of one strategy of the search.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobStatus {
    /// Its name for `--without`.
    pub name: String,
    /// Its runs.
    pub runs: u64,
    /// What they cost, in estimated nanoseconds.
    pub cost: u64,
    /// The entries that it added to the corpus.
    pub entries: u64,
    /// The edges that those were the first to reach.
    pub edges: u64,
}
