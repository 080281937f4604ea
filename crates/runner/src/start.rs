//! What is known about a target's start, and about its death.

use std::path::PathBuf;

use statewalk_machine::{Module, PostMortem};
use statewalk_model::{Endpoint, Failure, Role, Traffic};

use crate::Place;

/// A target that is waiting for its first step.
#[derive(Clone, Debug)]
pub struct Startup {
    /// The program's absolute path.
    pub program: PathBuf,
    /// Where conversations go.
    pub role: Role,
    /// The socket of a server, as it would be on the real kernel.
    pub served: Option<Place>,
    /// Every TCP and UDP socket on which it takes input, and each group that those have joined.
    pub endpoints: Vec<Endpoint>,
    /// What it dialled, other than a client's first connection.
    pub traffic: Traffic,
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
    /// About the nanoseconds that a fresh start takes, as in [`Run::cost`](statewalk_model::Run::cost).
    pub cost: u64,
}

/// Why a target could not be brought to its first step.
#[derive(Debug, thiserror::Error)]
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
    /// It bound nothing that matches [`Target::listen`](statewalk_model::Target::listen), only these.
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
