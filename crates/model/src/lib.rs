//! The plain data that the other crates share: a target, the steps that are played against it, and
//! what a run of them showed.

pub mod abi;
mod check;
mod destination;
mod edit;
mod endpoint;
mod failure;
mod flight;
mod protocol;
mod reference;
mod repeat;
mod rule;
mod run;
mod served_file;
mod source;
pub mod states;
mod step;
mod target;
pub mod text;
mod trace;
mod traffic;
mod variant;

pub use abi::Comparison;
pub use check::{AmplificationLimit, Check, Checks, OperatorSignal};
pub use destination::{Destination, is_group};
pub use edit::{Edit, Splice};
pub use endpoint::{DNS_PORT, Endpoint, Listen, Role, Transport};
pub use failure::Failure;
pub use flight::{Flight, Side};
pub use protocol::{Protocol, ResponseCodes, UnknownProtocol};
pub use reference::{Heard, MAX_REFERENCE_BYTES, Reference};
pub use repeat::{Counter, MAX_REPEATED_BYTES, MAX_REPEATED_STEPS, Repeat, Rounds};
pub use rule::{Ban, Rule, compile_pattern};
pub use run::{Effort, FUEL_COST, Hit, ModuleCounts, Outcome, Run, RunOptions, StepRecord};
pub use served_file::{Missing, ServedFile};
pub use source::{DISTANT_HOST, NEIGHBOUR, OWN_ADDRESSES, Source, address_like};
pub use states::{Change as StateChange, Kind as StateKind, Selection, Site, Variable};
pub use step::{Connection, FIRST_REVERSED, MAX_MESSAGE_BYTES, Step};
pub use target::{Covered, Limits, Placement, RoleChoice, Target};
pub use trace::{Handling, Trace, TracedFrame};
pub use traffic::{Piece, Traffic};
pub use variant::{Setting, TrialStart, Variant};
