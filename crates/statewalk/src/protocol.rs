//! What a supervisor and its worker tell each other. Both are the same executable.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use statewalk_campaign::{Cause, Demoted, RecordedTarget, StageStatus, StateRecord};
use statewalk_conversation::Conversation;

use crate::stage_options::StageChoices;
use crate::state_options::{RepeatCaps, TreeOptions};

/// A conversation that travels in its file format.
#[derive(Clone)]
pub struct Steps(pub Conversation);

impl Serialize for Steps {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Steps {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

/// A conversation, and what to call it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seed {
    pub name: String,
    pub steps: Steps,
}

/// All that a worker is told. It inherits the variables that `target` withholds.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub target: RecordedTarget,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Check { seeds: Vec<Seed> },
    Record { seeds: Vec<Seed> },
    Fuzz(Fuzz),
    Replay { steps: Steps, expected: Option<Cause> },
    ListVariables { all: bool, json: bool },
    MeasureStates { corpus: Vec<Steps>, caps: RepeatCaps, json: bool },
}

impl Task {
    /// The conversations that it is to play.
    pub fn conversations(&self) -> Vec<&Steps> {
        match self {
            Self::Check { seeds } | Self::Record { seeds } => {
                seeds.iter().map(|seed| &seed.steps).collect()
            }
            Self::Fuzz(Fuzz { seeds: all, .. }) | Self::MeasureStates { corpus: all, .. } => {
                all.iter().collect()
            }
            Self::Replay { steps, .. } => vec![steps],
            Self::ListVariables { .. } => Vec::new(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Fuzz {
    pub seed: u64,
    pub without: Vec<String>,
    pub tree: TreeOptions,
    pub stages: StageChoices,
    pub seeds: Vec<Steps>,
    pub dictionary: Vec<Vec<u8>>,
    pub runs: Option<u64>,
    /// Stop at a finding, unless its key is among these.
    pub stop_unless: Option<Vec<String>>,
}

/// One line of JSON on the worker's standard output.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The target is fit to be fuzzed, on this socket.
    Started(String),
    /// Text for standard output.
    Print(String),
    /// JSON for standard output.
    Json(String),
    Warning(String),
    Note(String),
    Demotion {
        demoted: Demoted,
        remedy: String,
    },
    /// All the states reached so far.
    States(StateRecord),
    /// The totals of each stage, and the time that changing snapshots has taken.
    Stages {
        stages: Vec<StageStatus>,
        switch_seconds: f64,
    },
    UnsupportedCall(String),
    /// A new entry of the corpus, or a recording.
    Entry(Steps),
    Finding {
        cause: Cause,
        steps: Steps,
        edits: Option<Steps>,
        report: String,
    },
    /// The last message of a worker that did its task.
    Finished {
        found: bool,
        peak_memory: u64,
    },
    /// The last message of a worker that could not.
    Error(String),
    /// The last message of a worker that is about to die.
    Panic(String),
}
