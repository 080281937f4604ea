//! What is known about a target's start, and about its death.

use std::path::PathBuf;

use statewalk_linux::Crash;
use statewalk_machine::{Backing, Mapping, Protection};

use crate::{Endpoint, Failure};

/// How a target takes input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It listens here.
    Server(Endpoint),
    /// It dials this.
    Client(Endpoint),
    /// Its standard input and output are the connection.
    Inetd,
    /// It holds both sides, and calls `statewalk_flight`.
    Harness,
    /// It is a libFuzzer harness, and each message is a call.
    Function,
}

impl Role {
    /// The socket that it listens on.
    pub fn served(self) -> Option<Endpoint> {
        if let Self::Server(endpoint) = self { Some(endpoint) } else { None }
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Server(endpoint) => endpoint.fmt(out),
            Self::Client(endpoint) => write!(out, "a client of {endpoint}"),
            Self::Inetd => out.write_str("standard input and output"),
            Self::Harness => out.write_str("the flights of a harness"),
            Self::Function => out.write_str("LLVMFuzzerTestOneInput"),
        }
    }
}

/// A target that is waiting for its first step.
#[derive(Clone, Debug)]
pub struct Startup {
    /// The program's absolute path.
    pub program: PathBuf,
    /// Where conversations go.
    pub role: Role,
    /// Every TCP and UDP socket on which it takes input.
    pub endpoints: Vec<Endpoint>,
    /// Its Unix sockets, with their paths.
    pub unix_sockets: Vec<(Endpoint, Vec<u8>)>,
    /// What it printed.
    pub output: Vec<u8>,
    /// What its peer printed.
    pub peer_output: Vec<u8>,
    /// Whether the peer needs addresses that the target has too, which makes its turns slow.
    pub peer_shares_addresses: bool,
    /// The instructions that may differ from run to run here, each with where it is.
    pub unrepeatable: Vec<String>,
    /// The code that it has loaded.
    pub modules: Vec<Module>,
    /// About the nanoseconds that a fresh start takes, as in [`Run::cost`](crate::Run::cost).
    pub cost: u64,
}

/// Why a target could not be brought to its first step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartFailure {
    /// This machine lacks something that statewalk needs.
    #[error("this host is not supported: {0}")]
    UnsupportedHost(String),
    /// The program is missing, or is no x86-64 Linux executable.
    #[error("cannot load the target: {0}")]
    Load(String),
    /// It exited, with this status.
    #[error("the target exited during start-up, with status {0}")]
    Exited(i32),
    /// It crashed or hung.
    #[error("the target failed during start-up")]
    Failed(Failure),
    /// It bound nothing that matches [`Target::listen`](crate::Target::listen), only these.
    #[error("the target never listened")]
    NeverListened(Vec<Endpoint>),
    /// The target has started, but its peer has not.
    #[error("{failure}")]
    Peer {
        /// Why not.
        failure: PeerFailure,
        /// How the target takes input.
        role: Role,
    },
}

/// Why a peer did not come to talk to the target.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PeerFailure {
    /// The program is missing, or is no x86-64 Linux executable.
    #[error("cannot load the peer: {0}")]
    Load(String),
    /// It exited, crashed or hung.
    #[error("the peer ended during start-up")]
    Ended,
    /// It dialled this, where the target does not listen.
    #[error("the peer dialled {0}")]
    Misdialled(Endpoint),
    /// The target is a server.
    #[error("the peer never dialled the target")]
    NeverDialled,
    /// The target is a client.
    #[error("the peer never listened on the transport that the target dials")]
    NeverListened,
    /// The target is neither.
    #[error("a peer needs a target that listens or dials on TCP or UDP")]
    NoSocket,
}

/// A [`StartFailure`] with the evidence for it.
#[derive(Debug, thiserror::Error)]
#[error("{failure}")]
pub struct StartError {
    /// What happened.
    pub failure: StartFailure,
    /// What the program that failed printed.
    pub output: Vec<u8>,
    /// What a sanitizer wrote.
    pub report: Vec<u8>,
    /// The system calls that it made and that are not emulated.
    pub unsupported_calls: Vec<String>,
    /// Where it was, if it crashed or hung.
    pub post_mortem: Option<PostMortem>,
}

/// One mapping of an executable or a shared library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The file on the host.
    pub path: PathBuf,
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
    /// The offset in the file of `start`.
    pub offset: u64,
}

/// Enough of a failed thread to unwind its stack outside the guest.
#[derive(Clone, Debug, Default)]
pub struct PostMortem {
    /// The registers by DWARF number: rbp is 6, rsp is 7 and the instruction pointer is 16.
    /// For a fault they are those of the faulting instruction, not of a handler.
    pub registers: [u64; 17],
    /// The memory from the stack pointer upwards.
    pub stack: Vec<u8>,
    /// The executable mappings.
    pub modules: Vec<Module>,
}

impl Module {
    /// The files that are mapped as code.
    pub(crate) fn all_of(mappings: &[Mapping]) -> Vec<Self> {
        let code =
            mappings.iter().filter(|mapping| mapping.protection.contains(Protection::EXECUTE));
        code.filter_map(|mapping| match &mapping.backing {
            Backing::File { file, offset } => Some(Self {
                path: file.path().to_owned(),
                start: mapping.start,
                end: mapping.end,
                offset: *offset,
            }),
            Backing::Zero => None,
        })
        .collect()
    }
}

impl From<Crash> for PostMortem {
    fn from(crash: Crash) -> Self {
        Self {
            registers: crash.registers.dwarf_order(),
            modules: Module::all_of(&crash.code),
            stack: crash.stack,
        }
    }
}

impl From<StartFailure> for Box<StartError> {
    fn from(failure: StartFailure) -> Self {
        Box::new(StartError {
            failure,
            output: Vec::new(),
            report: Vec::new(),
            unsupported_calls: Vec::new(),
            post_mortem: None,
        })
    }
}
