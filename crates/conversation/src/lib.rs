//! The input type, its file format and its importers.

mod step;

pub use step::{Connection, Conversation, Step};
