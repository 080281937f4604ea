//! Everything that decides how a target behaves, besides the conversation and the host's files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::{Checks, Listen, ResponseCodes, Selection};

/// A program to start, and the world to start it in.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// What counts as a bug, besides a crash.
    pub checks: Checks,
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

impl Target {
    /// The start of 2200. Linux counts time in 63 bits of nanoseconds, which end in 2262.
    pub const LATEST_CLOCK: u64 = 7_258_118_400;

    /// The path of the program, as a shell would find it.
    pub fn program(&self) -> Result<PathBuf, String> {
        let program = self.command.first().ok_or("no command was given")?;
        let search =
            self.environment.iter().find(|(name, _)| name == "PATH").map(|(_, value)| &**value);
        if program.as_encoded_bytes().contains(&b'/') {
            return Ok(program.into());
        }
        let folders =
            std::env::split_paths(search.unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref()));
        folders
            .map(|folder| self.directory.join(folder).join(program))
            .find(|path| path.is_file())
            .ok_or_else(|| {
                let name = program.display();
                if self.directory.join(program).is_dir() {
                    return format!("{name}: this is a folder; name the server's program");
                }
                format!("{name}: not found in PATH; for a program in this folder, write ./{name}")
            })
    }

    /// The placement by which the target finds a file of the host at `path`, if there is one.
    pub fn placement(&self, path: &Path) -> Option<&Placement> {
        let path = self.directory.join(path);
        self.files.iter().rfind(|file| self.directory.join(&file.path) == path)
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
            checks: Checks::default(),
        })
    }
}

/// The bounds on a target and on the runner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The fuel that one step may use before it is a suspected hang. A comparison takes one.
    pub fuel: u64,
    /// The bytes that the target may write to.
    pub memory: u64,
    /// The bytes that snapshots may hold, together with the corpus and the state tree.
    pub snapshot_memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { fuel: 20_000_000, memory: 2 << 30, snapshot_memory: 256 << 20 }
    }
}

/// A file or folder of the host, and where the target finds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Absolute, or relative to the working directory.
    pub path: PathBuf,
    /// An absolute path on the host, or [`Self::EMPTY`].
    pub source: PathBuf,
}

impl Placement {
    /// The source of an empty file.
    pub const EMPTY: &str = "/dev/null";
}

/// What the user says of which modules get breakpoints. Each name is the start of a file's name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Covered {
    /// These do, even in a target that is instrumented.
    pub add: Vec<String>,
    /// These never do.
    pub skip: Vec<String>,
}

impl Covered {
    /// Whether `name` stands for the file at `path`.
    pub fn names(name: &str, path: &Path) -> bool {
        path.file_name().unwrap_or_default().to_string_lossy().starts_with(name)
    }
}
