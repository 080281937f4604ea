//! Which of a target's sockets a connection is opened to.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use crate::{Endpoint, Transport};

/// What an `open` step says about its socket. What it leaves out is chosen as it is played.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Destination {
    /// Without one, a port means the usual socket if that has it, and else the oldest that does.
    pub transport: Option<Transport>,
    /// The port, or the number of a Unix socket.
    pub port: Option<u16>,
    /// A multicast group that the socket has joined, or the broadcast address, to send to.
    pub group: Option<IpAddr>,
}

impl Destination {
    /// The target's usual socket. For any connection but 0, it is the newest TCP socket that the
    /// target has opened since start-up, if it has one.
    pub const USUAL: Self = Self::port(None);

    /// The socket with this port, on either transport.
    pub const fn port(port: Option<u16>) -> Self {
        Self { transport: None, port, group: None }
    }
}

/// Whether `ip` is a multicast address, or the one that broadcasts on any link.
pub fn is_group(ip: IpAddr) -> bool {
    ip.is_multicast() || ip == Ipv4Addr::BROADCAST
}

impl From<Endpoint> for Destination {
    fn from(Endpoint { transport, address }: Endpoint) -> Self {
        let group = Some(address.ip()).filter(|&ip| is_group(ip));
        Self { transport: Some(transport), port: Some(address.port()), group }
    }
}

/// As it follows `open`, with a blank before it.
impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(port) = self.port else { return Ok(()) };
        let word = self.transport.map_or("port", Transport::name);
        write!(out, " {word} {port}")?;
        self.group.map_or(Ok(()), |group| write!(out, " group {group}"))
    }
}
