//! The address and port that a connection comes from.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

/// The target's machine has these addresses on `eth0`. All here are reserved for documentation.
pub const OWN_ADDRESSES: (Ipv4Addr, Ipv6Addr) =
    (Ipv4Addr::new(198, 51, 100, 77), Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0x77));
/// Another machine on the same link.
pub const NEIGHBOUR: (Ipv4Addr, Ipv6Addr) =
    (Ipv4Addr::new(198, 51, 100, 9), Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 9));
/// A machine behind a router.
pub const DISTANT_HOST: (Ipv4Addr, Ipv6Addr) =
    (Ipv4Addr::new(203, 0, 113, 9), Ipv6Addr::new(0x2001, 0xdb8, 1, 0, 0, 0, 0, 9));

/// The one of two addresses that has the family of `ip`.
pub fn address_like((v4, v6): (Ipv4Addr, Ipv6Addr), ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() { v4.into() } else { v6.into() }
}

/// What a `from` step says. What it leaves out is as for any other connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The client's address. Any but a loopback address reaches the target through `eth0`.
    pub host: Option<IpAddr>,
    /// The client's port.
    pub port: Option<u16>,
}

/// The step's line.
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("from")?;
        self.host.map_or(Ok(()), |host| write!(out, " {host}"))?;
        self.port.map_or(Ok(()), |port| write!(out, " port {port}"))
    }
}
