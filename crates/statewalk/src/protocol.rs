//! What a supervisor and its worker tell each other. Both are the same executable.

use std::ffi::OsString;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use statewalk_campaign::{
    Cause, Demoted, Finding, Needs, Recheck, RecordedTarget, StageStatus, StateRecord,
};
use statewalk_conversation::Conversation;
use statewalk_runner::Target;
use statewalk_search::{Checkpoint, size_of_messages};

use crate::ignore::Ignored;
use crate::stage_options::StageChoices;
use crate::state_options::{RepeatCaps, TreeOptions};
use crate::units::counted;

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

/// How large a conversation is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    steps: usize,
    /// Those of its messages.
    bytes: usize,
}

impl Size {
    pub fn of(conversation: &Conversation) -> Self {
        Self { steps: conversation.steps.len(), bytes: size_of_messages(&conversation.steps) }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [steps, bytes] = [self.steps, self.bytes].map(|count| count as u64);
        write!(out, "{} with {}", counted(steps, "step"), counted(bytes, "byte"))
    }
}

/// A finding, with all that its folder holds.
#[derive(Serialize, Deserialize)]
pub struct Proof {
    pub cause: Cause,
    pub steps: Steps,
    pub edits: Option<Steps>,
    pub report: String,
    /// More files, each a name and a text.
    pub attachments: Vec<(String, String)>,
    pub target: RecordedTarget,
    pub needs: Needs,
}

impl Proof {
    pub fn finding(self) -> Finding {
        let Self { cause, steps, edits, report, attachments, target, needs } = self;
        let (conversation, edits) = (steps.0, edits.map(|edits| edits.0));
        Finding { cause, conversation, edits, report, attachments, target, needs }
    }
}

/// A target with all of its environment, for another process of statewalk. It is never stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct WholeTarget {
    pub record: RecordedTarget,
    environment: Vec<(OsString, OsString)>,
}

impl WholeTarget {
    pub fn new(target: &Target) -> Self {
        Self { record: RecordedTarget::new(target), environment: target.environment.clone() }
    }

    pub fn restore(&self) -> std::io::Result<Target> {
        let mut target = self.record.restore()?;
        target.environment.clone_from(&self.environment);
        Ok(target)
    }
}

/// All that a worker is told.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub target: WholeTarget,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Rehearse {
        conversations: Vec<Steps>,
    },
    Check {
        seeds: Vec<Seed>,
        ignored: Ignored,
    },
    Minimize {
        steps: Steps,
        expected: Option<Cause>,
        runs: u64,
    },
    Cover {
        corpus: Vec<Steps>,
    },
    Record {
        seeds: Vec<Seed>,
    },
    Fuzz(Box<Fuzz>, Briefing),
    /// With the `file` of a saved failure, it gives that a verdict.
    Replay {
        steps: Steps,
        expected: Option<Cause>,
        file: Option<OsString>,
    },
    Core {
        steps: Steps,
        cause: Cause,
    },
    Coverage {
        corpus: Vec<Steps>,
    },
    ListVariables {
        all: bool,
        json: bool,
    },
    MeasureStates {
        corpus: Vec<Steps>,
        caps: RepeatCaps,
        json: bool,
    },
}

impl Task {
    /// The conversations that it is to play.
    pub fn conversations_mut(&mut self) -> Vec<&mut Steps> {
        match self {
            Self::Check { seeds, .. } | Self::Record { seeds } => {
                seeds.iter_mut().map(|seed| &mut seed.steps).collect()
            }
            Self::Fuzz(task, _) => task.seeds.iter_mut().chain(&mut task.prefix).collect(),
            Self::MeasureStates { corpus, .. } => corpus.iter_mut().collect(),
            Self::Cover { corpus } => corpus.iter_mut().collect(),
            Self::Minimize { steps, .. } => vec![steps],
            Self::Replay { steps, .. } => vec![steps],
            Self::Core { steps, .. } => vec![steps],
            Self::Coverage { corpus } => corpus.iter_mut().collect(),
            Self::Rehearse { conversations } => conversations.iter_mut().collect(),
            Self::ListVariables { .. } => Vec::new(),
        }
    }
}

/// What the user has asked of a campaign.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fuzz {
    pub seed: u64,
    pub without: Vec<String>,
    pub fail_calls: bool,
    pub tree: TreeOptions,
    pub stages: StageChoices,
    pub seeds: Vec<Steps>,
    /// The start of every conversation.
    pub prefix: Option<Steps>,
    pub dictionary: Vec<Vec<u8>>,
    pub runs: Option<u64>,
    pub stop_on_finding: bool,
    pub ignored: Ignored,
}

impl Fuzz {
    /// Whether `conversation`, once it has the prefix, may be the one that was `played`.
    pub fn plays_as(&self, conversation: &Conversation, played: &Conversation) -> bool {
        played == conversation
            || self.prefix.is_some() && played.steps.ends_with(&conversation.steps)
    }
}

/// Where the campaign stands as a worker starts.
#[derive(Default, Serialize, Deserialize)]
pub struct Briefing {
    pub folder: OsString,
    /// The files of the corpus, and then those of conversations that have failed.
    pub earlier: Vec<OsString>,
    /// The files of the suspects that are yet to be confirmed.
    pub suspected: Vec<OsString>,
    /// The conversations during which workers have died. They are not played again.
    pub fatal: Vec<Steps>,
    /// The ids of the findings that are yet to get a verdict, and their folders.
    pub unchecked: Vec<(String, OsString)>,
    /// The failures of the findings that have had their verdict, or are new, and still fail.
    pub known: Vec<Cause>,
    /// Whether the folder keeps this worker's states and schedule.
    pub is_keeper: bool,
    /// Whether other workers or machines share their finds with this one.
    pub has_company: bool,
}

/// What a search needs to carry on, besides the corpus.
#[derive(Serialize, Deserialize)]
pub struct Schedule {
    /// The build of the target and the options that shape the state tree.
    pub basis: String,
    pub lessons: Checkpoint,
}

/// What others have found: one line of JSON on a worker's standard input.
#[derive(Serialize, Deserialize)]
pub enum News {
    Entry(Steps),
    /// A failure that has been saved.
    Finding(Box<Cause>),
    Lessons(Box<Checkpoint>),
    /// From another machine, and so not yet believed.
    Foreign {
        steps: Steps,
        is_finding: bool,
    },
}

impl News {
    /// How much may wait for one worker, whose own finds need time and memory too.
    pub const MOST_WEIGHT: u64 = 64;

    /// What it counts for if it is from another machine: 1, and more for a large conversation.
    pub fn weight(&self) -> u64 {
        match self {
            Self::Foreign { steps, .. } => 1 + (size_of_messages(&steps.0.steps) >> 14) as u64,
            _ => 0,
        }
    }
}

/// One line of JSON on the worker's standard output.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The target is fit to be fuzzed, on this socket.
    Started {
        socket: String,
        build: String,
    },
    /// What the finding with this id does now.
    Verdict {
        id: String,
        recheck: Recheck,
    },
    /// The failure in this folder, as the present build has it.
    Refreshed {
        folder: OsString,
        proof: Box<Proof>,
    },
    /// The verdict on a failure that was replayed, and did not show.
    Judged(Recheck),
    /// The target, with the variables that the corpus has been shown to need.
    Recorded(Box<RecordedTarget>),
    /// Every finding has its verdict.
    Checked,
    /// The seeds and the earlier conversations have been played.
    CaughtUp,
    Schedule(Box<Schedule>),
    /// All the conversations that are yet to be confirmed.
    Suspects(Vec<Steps>),
    /// This suspect fails as a finding that has been reported.
    Explained(Steps),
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
    /// The edges of one more conversation have been counted.
    Counted,
    /// The next bytes of a core file.
    CorePiece(Vec<u8>),
    CoreEnd {
        program: Option<OsString>,
    },
    Coverage(Vec<statewalk_report::coverage::ModuleCounts>),
    /// A new entry of the corpus, or a recording.
    Entry(Steps),
    /// A new entry that other workers should have too.
    Pioneer(Steps),
    /// It is not the worker's own if another machine has found it.
    Finding {
        proof: Box<Proof>,
        is_own: bool,
    },
    /// A smaller form of a finding.
    Minimized(Box<Proof>),
    /// How a replayed conversation failed.
    Failed(Box<Cause>),
    /// How to play a conversation natively, and how it fails here.
    Rehearsed {
        plan: crate::native::plan::Plan,
        cause: Option<Box<Cause>>,
    },
    /// How much of a minimization is done, in runs.
    Progress(u64),
    /// The entries of a corpus that reach all that it does, and how much that is.
    Chosen {
        entries: Vec<usize>,
        edges: u64,
        transitions: u64,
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
