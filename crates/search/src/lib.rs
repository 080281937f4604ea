//! Feedback, scheduling and mutation: pure, seeded and without I/O.

mod config;
mod event;
mod player;
mod search;

pub use config::{Config, Technique, UnknownTechnique};
pub use event::{Attempt, Event, Stats};
pub use player::Player;
pub use search::{Entry, Search};
