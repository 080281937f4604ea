//! The ways in which a target fails.

use serde::{Deserialize, Serialize};

use crate::Check;

/// What went wrong in the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Failure {
    /// A sanitizer wrote [`Run::report`](crate::Run::report).
    Sanitizer,
    /// A fatal signal, `abort` included, whether or not the target had a handler for it.
    Signal {
        /// The signal's number.
        number: i32,
        /// The address that faulted, or 0.
        address: u64,
    },
    /// A step used up its fuel, or left a thread spinning or blocked for good.
    Hang,
    /// The target passed its memory limit.
    OutOfMemory {
        /// What it had in use, or asked for.
        bytes: u64,
    },
    /// A check has found a bug, and [`Run::report`](crate::Run::report) has its evidence.
    Violation {
        /// Which one.
        check: Check,
        /// Whether it is only worth a look, and not proved.
        is_lead: bool,
    },
}
