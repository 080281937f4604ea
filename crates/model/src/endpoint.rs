//! Where and how a target takes input.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// Almost any program may look up a name, so a dial to this port says little about its role.
pub const DNS_PORT: u16 = 53;

/// How an endpoint is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Transport {
    /// A stream of bytes for each client.
    Tcp,
    /// One datagram for each message.
    Udp,
    /// A Unix socket of any type. Its port is its place among those, counted from 1.
    Unix,
    /// An association for each client, which keeps messages apart.
    Sctp,
}

impl Transport {
    /// Every transport.
    pub const ALL: [Self; 4] = [Self::Tcp, Self::Udp, Self::Unix, Self::Sctp];

    /// Its name in conversations and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
            Self::Unix => "unix",
            Self::Sctp => "sctp",
        }
    }
}

/// Somewhere that the target takes input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Endpoint {
    /// Its protocol.
    pub transport: Transport,
    /// The address that it is bound to, which may be a wildcard.
    pub address: SocketAddr,
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.transport {
            Transport::Unix => write!(out, "unix:{}", self.address.port()),
            other => write!(out, "{}://{}", other.name(), self.address),
        }
    }
}

/// How a target takes input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// Narrows the choice among a target's sockets. The default takes the first that it bound or dialled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Listen {
    /// Only this transport.
    pub transport: Option<Transport>,
    /// Only this port.
    pub port: Option<u16>,
}

impl Listen {
    /// Whether `endpoint` is among the choices.
    pub fn admits(&self, endpoint: &Endpoint) -> bool {
        // A bare number is a port, never the place of a Unix socket.
        let is_plain = self.port.is_none() || endpoint.transport != Transport::Unix;
        self.transport.map_or(is_plain, |transport| transport == endpoint.transport)
            && self.port.is_none_or(|port| port == endpoint.address.port())
    }
}
