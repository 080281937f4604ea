//! The campaign folder on disk, the link to other machines, and the triage of findings.

mod afl;
mod dot;
mod error;
mod finding;
mod fingerprint;
mod fleet;
mod folder;
mod history;
mod native_result;
mod overview;
mod recorded_target;
mod states;
mod status;
mod stored;
mod text;
mod triage;

pub use error::Error;
pub use finding::{Finding, FindingSummary, Recheck, Verdict};
pub use fingerprint::build_of;
pub use fleet::{
    Address, Arrival, BadAddress, Fleet, FleetEvent, FleetStatus, Member, hide_logins,
};
pub use folder::{Campaign, SavedCorpus};
pub use history::{History, Sample};
pub use native_result::NativeResult;
pub use overview::{FindingFiles, Overview};
pub use recorded_target::RecordedTarget;
pub use states::{Demoted, StateMachine, StateRecord, TreeNode, Unreached};
pub use status::{StageStatus, Status};
pub use text::{decode as decode_text, printable, printable_line};
pub use triage::{Cause, Evidence, Inventory, Triage, is_toolchain_source};
