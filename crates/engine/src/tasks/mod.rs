//! What a worker can be asked to do. Each task is a type, in a file with its `perform`.

pub mod check;
pub mod core_file;
pub mod count_edges;
pub mod cover;
pub mod fuzz;
pub mod list_variables;
pub mod measure_states;
pub mod minimize;
pub(crate) mod observe;
pub mod plan_native;
pub mod record;
pub mod replay;
pub mod survey;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;

/// Work for a worker, with the types of its answers.
pub trait Task: Serialize + DeserializeOwned {
    /// Tells the worker which task it has been sent.
    const KIND: Kind;
    /// What it reports while it works.
    type Event: Serialize + DeserializeOwned + Send + 'static;
    /// Its result.
    type Output: Serialize + DeserializeOwned + Send + 'static;

    /// The conversations that it is to play. The worker puts the target's secrets back into them.
    fn conversations(&mut self) -> impl Iterator<Item = &mut Conversation>;
}

/// The tasks.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each has the name of its task")]
pub enum Kind {
    Check,
    CoreFile,
    CountEdges,
    Cover,
    Fuzz,
    ListVariables,
    MeasureStates,
    Minimize,
    Observe,
    Record,
    PlanNative,
    Replay,
    Survey,
}

/// A conversation, and what to call it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seed {
    /// The file that it is from, as the user would name it.
    pub name: String,
    /// The conversation.
    pub steps: Conversation,
}
