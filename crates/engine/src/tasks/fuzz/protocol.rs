//! What a supervisor and the workers of its campaign tell each other.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use statewalk_campaign::{Acceptance, Demoted, Finding, Recheck, RecordedTarget, StateRecord};
use statewalk_conversation::Conversation;
use statewalk_model::StateKind;
use statewalk_search::{Checkpoint, Config, size_of_messages};
use statewalk_symbols::Cause;

use crate::findings::Ignored;
use crate::outbox::{emit, hidden};
use crate::yields::Yields;

/// What the user has asked of a campaign.
#[derive(Clone, Serialize, Deserialize)]
pub struct Options {
    /// The choices of the search.
    pub config: Config,
    /// Whether system calls are made to fail.
    pub fail_calls: bool,
    /// The conversations to start from.
    pub seeds: Vec<Conversation>,
    /// The start of every conversation.
    pub prefix: Option<Conversation>,
    /// The other configurations to fuzz.
    pub variants: super::VariantOptions,
    /// Tokens to insert.
    pub dictionary: Vec<Vec<u8>>,
    /// The runs after which it ends.
    pub runs: Option<u64>,
    /// Whether it ends at the first new finding.
    pub stop_on_finding: bool,
    /// The failures that do not count.
    pub ignored: Ignored,
    /// The code to aim at.
    pub direction: super::DirectionOptions,
    /// Whether some of its runs are reported, to be played on a counterpart.
    pub sends_samples: bool,
}

impl Options {
    /// Whether `conversation`, once it has the prefix, may be the one that was `played`.
    pub(crate) fn plays_as(&self, conversation: &Conversation, played: &Conversation) -> bool {
        played == conversation
            || self.prefix.is_some() && played.steps.ends_with(&conversation.steps)
    }
}

/// Where the campaign stands as a worker starts.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StartingPoint {
    /// The folder with what the search has learnt.
    pub folder: OsString,
    /// The files of the corpus, and then those of conversations that have failed.
    pub earlier: Vec<OsString>,
    /// The files of a baseline's corpus that can wait.
    pub remainder: Vec<OsString>,
    /// The files of the suspects that are yet to be confirmed.
    pub suspected: Vec<OsString>,
    /// The conversations during which workers have died. They are not played again.
    pub fatal: Vec<Conversation>,
    /// The ids of the findings that are yet to get a verdict, and their folders.
    pub unchecked: Vec<(String, OsString)>,
    /// The failures of the findings that have had their verdict, or are new, and still fail.
    pub known: Vec<Cause>,
    /// The findings that fail in the baseline, each with its folder here.
    pub inherited: Vec<(OsString, Cause)>,
    /// Whether the folder is to keep this worker's states and schedule. It keeps those of one.
    pub saves_states: bool,
    /// Whether other workers or machines share their finds with this one.
    pub is_sharing: bool,
}

/// What a search needs to carry on, besides the corpus.
#[derive(Serialize, Deserialize)]
pub(crate) struct Schedule {
    /// The build of the target and the options that shape the state tree.
    pub basis: String,
    #[serde(rename = "lessons")]
    pub checkpoint: Checkpoint,
}

/// What others have found: one line of JSON on a worker's standard input.
#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    Entry(Conversation),
    /// A failure that has been saved.
    Finding(Box<Cause>),
    Checkpoint(Box<Checkpoint>),
    /// From another machine, and so not yet believed.
    Foreign {
        steps: Conversation,
        is_finding: bool,
    },
}

impl News {
    /// How much may wait for one worker, whose own finds need time and memory too.
    pub const MOST_WEIGHT: u64 = 64;

    /// What it counts for if it is from another machine: 1, and more for a large conversation.
    pub fn weight(&self) -> u64 {
        match self {
            Self::Foreign { steps, .. } => 1 + (size_of_messages(&steps.steps) >> 14) as u64,
            _ => 0,
        }
    }
}

/// What a worker reports to its supervisor.
#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    /// The target is fit to be fuzzed, on this socket.
    Started {
        socket: String,
        build: String,
    },
    /// What the saved finding with this id does now.
    Verdict {
        id: String,
        recheck: Recheck,
    },
    /// The failure in this folder, as the present build has it.
    Refreshed {
        folder: OsString,
        finding: Box<Finding>,
    },
    /// Every saved finding has its verdict.
    Rechecked,
    /// The seeds and the folder's corpus have been played.
    CaughtUp,
    /// A new entry of the corpus. One with new edges or states `is_shared` with other workers.
    Entry {
        steps: Conversation,
        is_shared: bool,
    },
    /// A run that was not kept, for the counterpart.
    Sample(Conversation),
    /// The edges so far, if the campaign is directed.
    Reached(Box<super::Reached>),
    /// The target, with the variables that the corpus has been shown to need.
    Recorded(Box<RecordedTarget>),
    Schedule(Box<Schedule>),
    /// All the states reached so far.
    States(StateRecord),
    Acceptance(Acceptance),
    /// A variable of this kind is no longer watched.
    Demoted(Demoted, StateKind),
    /// The worker's totals for each stage and job.
    Yields(Yields),
    UnsupportedCall(String),
    /// All the conversations that are yet to be confirmed.
    Suspects(Vec<Conversation>),
    /// This suspect fails as a finding that has been reported.
    Explained(Conversation),
    /// It is not the worker's own if another machine has found it.
    Finding {
        finding: Box<Finding>,
        is_own: bool,
    },
    /// A smaller form of a finding.
    Minimized(Box<Finding>),
}

/// Sends `event` with the target's secrets hidden. Those in a finding are hidden as it is made.
pub(super) fn send(mut event: Event) {
    let conversations = match &mut event {
        Event::Entry { steps, .. } | Event::Explained(steps) | Event::Sample(steps) => {
            std::slice::from_mut(steps)
        }
        Event::Suspects(all) => all,
        _ => &mut [],
    };
    conversations.iter_mut().for_each(|steps| *steps = hidden(steps));
    emit(event);
}
