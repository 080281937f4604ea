//! The campaign folder on disk, and the link to other machines.

mod acceptance;
mod afl;
mod blockers;
mod changes;
mod counterpart;
mod dot;
mod error;
mod finding;
mod fleet;
mod folder;
mod history;
mod native_result;
mod needs;
mod overview;
mod secrets;
mod states;
mod status;
mod stored;
mod target;

pub use acceptance::{Acceptance, AcceptanceRow, Accepted};
pub use blockers::{Blocker, Obstacle};
pub use changes::{ChangedLines, Changes};
pub use counterpart::Counterpart;
pub use error::Error;
pub use finding::{Finding, FindingSummary, OtherFailure, Recheck, Verdict};
pub use fleet::{
    Address, Arrival, BadAddress, Fleet, FleetEvent, FleetStatus, Member, hide_logins,
};
pub use folder::{Baseline, Campaign, Saved, SavedCorpus, Standing};
pub use history::{History, Sample};
pub use native_result::NativeResult;
pub use needs::{Inferred, NeededFile, Needs};
pub use overview::{FindingFiles, Overview};
pub use secrets::{Exposure, Secrets, looks_secret, may_store};
pub use states::{Demoted, StateMachine, StateRecord, TreeNode, Unreached};
pub use status::{JobStatus, StageStatus, Status};
pub use target::{RecordedTarget, Whereabouts, WholeTarget, filler};
