//! Feedback, scheduling and mutation: pure, seeded and without I/O.

mod batch;
mod config;
mod corpus;
mod draft;
mod event;
mod feedback;
mod fields;
mod find;
mod inquiry;
mod lessons;
mod mutate;
mod played;
mod player;
mod schedule;
mod search;
mod seeds;
mod states;
mod tuning;

pub use config::{Config, Technique, UnknownTechnique};
pub use corpus::Entry;
pub use draft::size_of_messages;
pub use event::{Attempt, Event, Stats};
pub use lessons::Lessons;
pub use mutate::split as split_session;
pub use player::{Player, Surroundings};
pub use schedule::{Progress, Schedule, StageOptions, StageStats};
pub use search::Search;
pub use states::{Demotion, StateCounts, StateNode, StateOptions, StateSpace, Transition};
