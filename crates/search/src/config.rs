//! What a user can choose about a search.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// The choices. With the same ones, seeds and target, a search repeats run for run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    /// Seeds every random choice.
    pub seed: u64,
    /// The techniques to leave out.
    pub without: BTreeSet<Technique>,
    /// The shape and the bounds of the state tree.
    pub states: StateOptions,
    /// Which flights to mutate.
    pub stages: StageOptions,
}

impl Config {
    /// Whether `technique` is on.
    pub fn uses(&self, technique: Technique) -> bool {
        let is_left_out = |technique| self.without.contains(&technique);
        !is_left_out(technique) && !technique.group().is_some_and(is_left_out)
    }
}

/// The shape and the bounds of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateOptions {
    /// How often one value of one variable may extend a conversation's path.
    pub repeats: u8,
    /// The same within one step.
    pub repeats_per_step: u8,
    /// The most nodes.
    pub nodes: usize,
    /// The most entries that are kept only for state.
    pub entries: usize,
}

impl Default for StateOptions {
    fn default() -> Self {
        Self { repeats: 2, repeats_per_step: 2, nodes: 400_000, entries: 20_000 }
    }
}

/// How the next stage is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Schedule {
    /// Each is profiled, and then drawn by its yield and its pending points.
    #[default]
    Yield,
    /// It stays until a mutant raises the measure of progress, or regression is forced.
    DepthFirst,
    /// Each has a batch in turn.
    RoundRobin,
    /// Each is as likely as any other.
    Uniform,
}

/// How the step to mutate is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StageOptions {
    /// How to choose.
    pub schedule: Schedule,
    /// What counts as getting further.
    pub progress: Progress,
    /// Mutate only this step, counted from 0.
    pub pinned: Option<usize>,
}

/// What a mutant must raise for the search to progress with it at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    /// The flights exchanged. In a recording, those are the steps that got an answer.
    #[default]
    Flights,
    /// The length of the path through the state tree.
    Depth,
    /// The size of the largest response.
    Response,
    /// What the target passes to `statewalk_progress`.
    Reported,
}

/// A part of the search that can be left out, to measure what it is worth.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    IntoStaticStr,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Technique {
    /// Writing what the target compared into messages, and learning tokens from it.
    Comparisons,
    /// Writing tokens, given or learnt, into messages.
    Dictionary,
    /// Every change of the steps: their order, transplants and circumstances.
    Messages,
    /// Shortening new entries.
    Trimming,
    /// All four uses of state that follow. States are counted even so.
    States,
    /// Keeping a conversation because it reaches a new state.
    StateEntries,
    /// Giving more runs to conversations with rare paths through the state tree.
    StateEnergy,
    /// Mutating first the bytes that led to a new state.
    KeyBytes,
    /// Trying each kind of message in each state, and each state's ways out.
    StateCover,
    /// Following only the variables that a later message has been shown to read.
    StateTrials,
    /// Choosing the flight to mutate by its yield. Without it, points are drawn from all at random.
    Stages,
    /// Finding lengths, mutating one field and keeping the lengths around it right.
    Fields,
    /// Giving a mutant the checksum that the target computes for it.
    Checksums,
    /// Words from the target's files and replies, and mutating text as tokens and numbers.
    Words,
    /// Repeating values that the target has issued, and keeping them right.
    References,
    /// Trying the messages of one conversation in the states of others.
    Transplants,
    /// A second and a third client.
    Clients,
    /// Closing, half-closing and reconnecting.
    Disconnects,
    /// Splitting a message across reads, and joining it to others.
    Segments,
    /// Letting time pass.
    Waits,
    /// A client that stops reading.
    Stalls,
    /// Other orders of threads.
    ThreadOrders,
    /// System calls that fail. They are used only on request.
    FailingCalls,
    /// Sharing time among the mutations by what each has yielded.
    MutatorYield,
    /// Snapshots below the first. Leaving it out is up to the player.
    Snapshots,
    /// Rewinding in place, rather than forking for each run. That is up to the player too.
    Rewinding,
    /// The runs that look for checksums and for values that the target has issued.
    Probes,
    /// Trying all 256 values of a byte whose change has reached a new edge before.
    Sweeps,
    /// Repeating a punctuation mark until the message is as long as a buffer of the target's.
    Fills,
    /// Playing steps that are known to change a state variable in new orders.
    Reordering,
    /// Random mutants. Without them, a batch ends when its other jobs have nothing left.
    RandomMutants,
    /// The target's other sockets.
    Sockets,
    /// Answering what the target dials.
    Backends,
    /// Clients on other hosts and ports.
    Sources,
    /// Making the files and folders that a message names.
    Files,
    /// The signals of an operator: to reload, to open the logs again and to stop.
    Signals,
    /// Mutating what a peer's TLS library is about to encrypt. Leaving it out is up to the seeds.
    Plaintext,
    /// Repeating a message or a session a thousand times, and searching from there.
    Repetition,
    /// Passing comparisons on what the target has unmasked or decoded.
    Encodings,
    /// Sending a message that reaches the code in focus in other states.
    Approaches,
    /// Bringing the operands of a comparison in the code in focus nearer to each other.
    Boundaries,
}

impl Technique {
    /// Every technique.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The wider technique whose absence leaves this one out too.
    fn group(self) -> Option<Self> {
        use Technique::*;
        match self {
            StateEntries | StateEnergy | KeyBytes | StateCover => Some(States),
            Encodings | Boundaries => Some(Comparisons),
            Transplants | Clients | Disconnects | Segments | Waits | Stalls | ThreadOrders
            | Sockets | Backends | Sources | Files | Signals | Repetition | Approaches => {
                Some(Messages)
            }
            Comparisons | Dictionary | Messages | Trimming | States | Stages | Fields
            | Checksums | Words | References | FailingCalls | MutatorYield | Snapshots
            | StateTrials | Rewinding | Probes | Sweeps | Fills | Reordering | RandomMutants
            | Plaintext => None,
        }
    }
}

/// A name that no [`Technique`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no technique; choose among {names}", names = names())]
pub struct UnknownTechnique(String);

fn names() -> String {
    Technique::ALL.iter().map(|technique| technique.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Technique {
    type Err = UnknownTechnique;

    fn from_str(name: &str) -> Result<Self, UnknownTechnique> {
        let found = Self::ALL.iter().find(|known| known.name().eq_ignore_ascii_case(name.trim()));
        found.copied().ok_or_else(|| UnknownTechnique(name.to_owned()))
    }
}
