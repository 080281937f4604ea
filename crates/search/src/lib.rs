//! Feedback, scheduling and mutation: pure, seeded and without I/O.
//!
//! Each folder imports only from those below it in this list:
//!
//! - `variants`: proposes settings for the target, and learns from how it starts with them.
//! - `search`: the loop, which plays one run at a time and decides what to keep.
//! - `jobs`: the strategies that make the next run from a snapshot.
//! - `network`: the first conversations with each socket, backend and served file.
//! - `mutate`: the mutations, and what they learn about the protocol.
//! - `schedule`: which step of which entry is mutated next, and for how long.
//! - `corpus`: the conversations that are kept.
//! - `feedback`: what counts as new in a run: edges, states and progress.
//! - `counters`: where a repeated message can have a key of its own each time.
//! - `reshape`: other forms of a message, for the checks to try.
//! - `encodings`: the parts of a message that the target decodes.
//! - `fields`: the lengths and records in a message.
//!
//! A **mutation point** is one step of one entry. A **batch** is some hundreds of runs from the
//! snapshot before such a step. A **discovery** is the first entry or point to reach an edge, or a
//! value or transition of a state variable.

mod config;
mod corpus;
mod counters;
mod draft;
mod encodings;
mod event;
mod feedback;
mod fields;
mod jobs;
mod mutate;
mod network;
mod player;
mod random;
pub mod reshape;
mod schedule;
mod search;
mod seeds;
mod tuning;
pub mod variants;

pub use config::{
    Config, Progress, Schedule, StageOptions, StateOptions, Technique, UnknownTechnique,
};
pub use corpus::Entry;
pub use counters::with_counters;
pub use draft::size_of_messages;
pub use event::{Attempt, Event, Stats};
pub use feedback::Feature;
pub use feedback::states::{Demotion, StateCounts, StateNode, StateSpace, Transition};
pub use fields::framing::split as split_session;
pub use jobs::JobYield;
pub use player::{Player, Surroundings};
pub use schedule::{Goal, StageStats};
pub use search::{Checkpoint, Search};
