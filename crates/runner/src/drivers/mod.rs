//! How messages reach each kind of target: over sockets, from a live peer, or as calls.

mod calls;
pub(crate) mod flights;
mod pacing;
pub(crate) mod peer;
mod plaintext;
pub(crate) mod sockets;

use std::ops::RangeInclusive;

use statewalk_conversation::{Carrier, Connection, FIRST_REVERSED};
use statewalk_model::{Endpoint, Role, Transport};

/// The numbers of the connections that go in a target's usual direction, and of those that go
/// against it, such as a server's dial to a client.
const USUAL: RangeInclusive<Connection> = 0..=FIRST_REVERSED - 1;
const REVERSED: RangeInclusive<Connection> = FIRST_REVERSED..=Connection::MAX;

/// All that playing a step needs to know about the kind of target.
#[derive(Clone, Copy, Default)]
pub(crate) struct Driver {
    /// How the target takes input, once start-up has shown it.
    pub role: Option<Role>,
}

impl Driver {
    /// The socket on which a server listens.
    pub fn served(self) -> Option<Endpoint> {
        self.role.and_then(Role::served)
    }

    /// The socket that a client dials first.
    pub fn dialled(self) -> Option<Endpoint> {
        if let Some(Role::Client(endpoint)) = self.role { Some(endpoint) } else { None }
    }

    /// Whether the target is a client whose first dial goes to `port`.
    pub fn dials(self, port: u16) -> bool {
        self.dialled().is_some_and(|first| first.address.port() == port)
    }

    /// Whether each message is one call of a libFuzzer harness.
    pub fn sends_by_call(self) -> bool {
        self.role == Some(Role::Function)
    }

    /// The numbers for connections that the target dials.
    pub fn numbers_of_target(self) -> RangeInclusive<Connection> {
        if self.dialled().is_some() { USUAL } else { REVERSED }
    }

    /// The numbers for connections that the peer dials.
    pub fn numbers_of_peer(self) -> RangeInclusive<Connection> {
        if self.served().is_some() { USUAL } else { REVERSED }
    }

    /// How a server's replies travel. Other targets send no response codes.
    pub fn reply_carrier(self) -> Option<Carrier> {
        match self.role? {
            Role::Server(Endpoint { transport: Transport::Udp, .. }) => Some(Carrier::Datagrams),
            Role::Server(_) | Role::Inetd => Some(Carrier::Stream),
            Role::Client(_) | Role::Harness | Role::Function => None,
        }
    }
}
