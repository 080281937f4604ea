//! Everything that decides how a target behaves, besides the conversation and the host's files.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use crate::{Covered, Endpoint, Placement, ResponseCodes, Selection, Transport};

/// A program to start, and the world to start it in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// The program and its arguments. A program without a slash is looked up in `PATH`.
    pub command: Vec<OsString>,
    /// The environment. The runner adds the sanitizer options that it needs.
    pub environment: Vec<(OsString, OsString)>,
    /// The working directory, as an absolute path.
    pub directory: PathBuf,
    /// The user that the target believes it is.
    pub user: u32,
    /// That user's group.
    pub group: u32,
    /// Whether the user was asked for, and is not just whoever started statewalk.
    pub is_user_chosen: bool,
    /// Files of the host that it finds at other paths. A later one hides an earlier one.
    pub files: Vec<Placement>,
    /// Seeds the target's randomness.
    pub seed: u64,
    /// Where its wall clock starts, in seconds since 1970.
    pub clock: u64,
    /// Which of the target's sockets to talk to.
    pub listen: Listen,
    /// What counts as a hang, and as too much memory.
    pub limits: Limits,
    /// Which state variables to watch, besides those that look like state.
    pub variables: Selection,
    /// Which modules get breakpoints, besides those of a target that is not instrumented.
    pub covered: Covered,
    /// Whether the codes in its replies count as states.
    pub responses: ResponseCodes,
    /// Whether it is a server or a client.
    pub role: RoleChoice,
    /// The command of a program that talks to it, in the same environment and directory.
    pub peer: Option<Vec<OsString>>,
}

/// What the user says of how a target takes input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RoleChoice {
    /// A server if it listens, and otherwise a client if it dials.
    #[default]
    Auto,
    /// It listens, whatever it dials.
    Server,
    /// It dials, whatever it listens on.
    Client,
    /// Its standard input and output are the connection.
    Inetd,
}

/// A change to what statewalk otherwise holds still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Variation {
    /// This is added to [`Target::seed`].
    Seed(u64),
    /// The clocks start so many nanoseconds later.
    Clock(u64),
    /// Threads take their turns in another order.
    ThreadOrder,
}

impl Target {
    /// The path and the environment with which it is started. With `detailed`, the sanitizer
    /// records where memory was allocated and freed.
    pub fn launch(&self, detailed: bool) -> Result<crate::Launch, String> {
        crate::environment::launch(self, detailed, false)
    }

    /// The same for a target that is known to be a libFuzzer harness.
    pub fn launch_harness(&self, detailed: bool) -> Result<crate::Launch, String> {
        crate::environment::launch(self, detailed, true)
    }

    /// The host's date, for [`Self::clock`]. It is rounded up, so that no file is from the future.
    pub fn present_clock() -> u64 {
        UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + 1
    }

    /// `command`, with this process's environment, directory, user and date.
    pub fn new(command: Vec<OsString>) -> std::io::Result<Self> {
        Ok(Self {
            command,
            environment: std::env::vars_os().collect(),
            directory: std::env::current_dir()?,
            user: rustix::process::geteuid().as_raw(),
            group: rustix::process::getegid().as_raw(),
            is_user_chosen: false,
            files: Vec::new(),
            seed: 0,
            clock: Self::present_clock(),
            listen: Listen::default(),
            limits: Limits::default(),
            variables: Selection::default(),
            covered: Covered::default(),
            responses: ResponseCodes::default(),
            role: RoleChoice::default(),
            peer: None,
        })
    }
}

/// The bounds on a target and on the runner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The fuel that one step may use before it is a suspected hang. A comparison takes one.
    pub fuel: u64,
    /// The bytes that the target may write to.
    pub memory: u64,
    /// The bytes that snapshots may hold, together with what [`Runner::reserve`](crate::Runner::reserve) names.
    pub snapshot_memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { fuel: 20_000_000, memory: 2 << 30, snapshot_memory: 256 << 20 }
    }
}

/// Narrows the choice among a target's sockets. The default takes the first that it bound or dialled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Listen {
    /// Only this transport.
    pub transport: Option<Transport>,
    /// Only this port.
    pub port: Option<u16>,
}

impl Listen {
    pub(crate) fn admits(&self, endpoint: &Endpoint) -> bool {
        // A bare number is a port, never the place of a Unix socket.
        let is_plain = self.port.is_none() || endpoint.transport != Transport::Unix;
        self.transport.map_or(is_plain, |transport| transport == endpoint.transport)
            && self.port.is_none_or(|port| port == endpoint.address.port())
    }
}
