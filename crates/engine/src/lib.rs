//! Starts workers, which hold the target, and has them do tasks. A campaign is the one task that a
//! [`Supervisor`] shares among several.

mod board;
pub mod comparison;
mod findings;
mod outbox;
mod process;
mod protocol;
mod session;
mod size;
mod supervisor;
pub mod tasks;
mod transcript;
mod usage;
mod worker;
mod yields;

pub use findings::Ignored;
pub use findings::dependence::LABEL as DEPENDENCE_LABEL;
pub use findings::verdict::closes;
pub use process::perform;
pub use protocol::Notice;
pub use size::Size;
pub use supervisor::{Finished, Supervisor, Update};
pub use transcript::hide as hide_in_transcript;
pub use worker::main as worker_main;
