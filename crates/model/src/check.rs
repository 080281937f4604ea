//! The checks for bugs that do not crash, and what the user has chosen about them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::Rule;

/// One kind of bug that statewalk looks for by itself. Its name is the kind of its findings.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Check {
    /// A server exits, or stops listening.
    Exit,
    /// A server no longer answers a new client.
    Hang,
    /// Each repetition of a conversation leaves more memory allocated.
    MemoryLeak,
    /// The same for descriptors, threads and children.
    DescriptorLeak,
    /// A small message costs much memory or work.
    Amplification,
    /// A server takes any number of one message, and cannot finish with them.
    Flood,
    /// A reply holds uninitialized memory, or an address.
    Disclosure,
    /// A message names a file outside the folder that is served.
    PathTraversal,
    /// A message has a shell run a command.
    CommandInjection,
    /// Go's runtime reports a panic.
    Panic,
    /// Python or Java reports an exception.
    Exception,
    /// A rule of the user's is broken.
    Rule,
}

impl Check {
    /// Every check.
    pub const ALL: &[Self] = Self::VARIANTS;
    /// A path that starts so lies outside any folder that a server is meant to serve.
    pub const PLANTED_FILE: &str = "/tmp/sw-planted";
    /// What such a file holds. No message has it.
    pub const PLANTED_TEXT: &str = "statewalk has planted this file";
    /// A command that no server is meant to run.
    pub const PLANTED_COMMAND: &str = "/tmp/sw-command";

    /// What ASan fills new heap blocks with.
    pub const HEAP_FILL: [u8; 2] = [0xbe; 2];

    /// Its name in conversations and on the command line.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The names of all, for an error to list.
    pub fn names() -> String {
        Self::ALL.iter().map(|check| check.name()).collect::<Vec<_>>().join(", ")
    }
}

/// What the user has chosen about the checks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    /// Those that are left out.
    pub without: BTreeSet<Check>,
    /// What counts as amplification.
    pub amplification: AmplificationLimit,
    /// The user's own.
    pub rules: Vec<Rule>,
}

impl Checks {
    /// Whether `check` is on.
    pub fn has(&self, check: Check) -> bool {
        !self.without.contains(&check)
    }
}

/// What one message may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AmplificationLimit {
    /// In bytes.
    pub memory: u64,
    /// In fuel, as [`StepRecord::fuel`](crate::StepRecord::fuel) counts it.
    pub fuel: u64,
}

impl AmplificationLimit {
    /// The most bytes that a conversation may send for its cost to count as amplification.
    pub const MOST_SENT: usize = (64 << 20) / 1000;

    /// Work that grows faster than a message is a lead from here on. If it is quadratic, a message
    /// that is 8 times as long passes the limit.
    pub fn lead_fuel(self) -> u64 {
        self.fuel / 64
    }
}

impl Default for AmplificationLimit {
    fn default() -> Self {
        Self { memory: 64 << 20, fuel: 1_000_000_000 / crate::FUEL_COST }
    }
}

/// A signal that an operator sends to a server.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
)]
#[strum(ascii_case_insensitive)]
pub enum OperatorSignal {
    /// Most often: read the configuration again.
    #[strum(to_string = "HUP", serialize = "SIGHUP")]
    Hangup = 1,
    /// Most often: open the logs again, or print statistics.
    #[strum(to_string = "USR1", serialize = "SIGUSR1")]
    User = 10,
    /// Shut down.
    #[strum(to_string = "TERM", serialize = "SIGTERM")]
    Terminate = 15,
}

impl OperatorSignal {
    /// Every one.
    pub const ALL: &[Self] = Self::VARIANTS;
}
