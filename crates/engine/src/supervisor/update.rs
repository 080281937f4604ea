//! What a campaign has to show as it goes.

use std::path::PathBuf;

use statewalk_campaign::{Demoted, FleetEvent, History, Recheck, Saved, Status};
use statewalk_model::StateKind;
use statewalk_symbols::Cause;

/// Something that has happened in a campaign.
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Update<'a> {
    /// The target serves `socket`. It `is_rebuilt` if the folder last had another build.
    Started { socket: &'a str, status: &'a Status, is_rebuilt: bool },
    /// The numbers, many times a second.
    Tick(&'a Status, &'a History),
    /// A saved finding has been played again. With no verdict, the same build fails as before.
    Rechecked(&'a Cause, Option<&'a Recheck>),
    /// A failure has been `saved`, or has joined a finding at a new place. It `is_own` unless
    /// another machine has found it.
    Failure { cause: &'a Cause, saved: Saved, is_own: bool },
    /// These suspects were saved, as their worker ended before it had confirmed them.
    Unconfirmed(&'a [PathBuf]),
    /// A variable of this kind is no longer watched.
    Demoted(&'a Demoted, StateKind),
    /// News of the link to other machines.
    Fleet(FleetEvent, &'a Status),
    /// Something for the user to know.
    Note(&'a str),
    /// Something for the user to mend. Each comes once.
    Warning(&'a str),
    /// The workers have been told to stop.
    Stopping,
    /// The final numbers.
    Ended(&'a Status),
}
