//! Socket addresses, and their form in guest memory.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;

use linux_raw_sys::net as abi;
use smallvec::SmallVec;
use syscalls::Errno;

use super::socket::{Domain, Socket};
use crate::call::{Address, Call, Reply};

const LONGEST: usize = size_of::<abi::__kernel_sockaddr_storage>();
/// A `sockaddr_in6` may lack its scope, as in RFC 2133.
const SHORTEST_INET6: usize = size_of::<abi::sockaddr_in6>() - size_of::<u32>();

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Name {
    /// An IPv4 address is kept as such, and mapped when an IPv6 socket shows it.
    Inet(SocketAddr),
    Unix(Rc<UnixName>),
    Netlink {
        port: u32,
        groups: u32,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct UnixName {
    /// An abstract name starts with a zero.
    pub path: Vec<u8>,
    /// The inode that a path was bound as.
    pub node: Option<u64>,
}

/// A `sockaddr` of any family.
#[derive(Clone, Debug, Default)]
pub(super) struct RawName(pub SmallVec<[u8; LONGEST]>);

pub(super) fn as_ipv6(ip: IpAddr) -> Ipv6Addr {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped(),
        IpAddr::V6(ip) => ip,
    }
}

impl Name {
    pub fn inet(&self) -> Option<SocketAddr> {
        match *self {
            Self::Inet(address) => Some(address),
            _ => None,
        }
    }

    /// What a socket is called until it is bound.
    pub fn unbound(socket: &Socket) -> Self {
        match socket.domain {
            Domain::Inet | Domain::Inet6 => Self::Inet(socket.address()),
            Domain::Unix => Self::Unix(Rc::new(UnixName { path: Vec::new(), node: None })),
            Domain::Netlink => Self::Netlink { port: 0, groups: 0 },
        }
    }

    /// The name as a socket of `domain` shows it.
    pub fn encode(&self, domain: Domain) -> RawName {
        let mut raw = SmallVec::new();
        let mut put = |bytes: &[u8]| raw.extend_from_slice(bytes);
        put(&(domain as u16).to_ne_bytes());
        match self {
            Self::Inet(SocketAddr::V4(address)) if domain == Domain::Inet => {
                put(&address.port().to_be_bytes());
                put(&address.ip().octets());
                put(&[0; 8]);
            }
            Self::Inet(address) => {
                put(&address.port().to_be_bytes());
                put(&[0; 4]);
                put(&as_ipv6(address.ip()).octets());
                put(&[0; 4]);
            }
            Self::Unix(name) => {
                put(&name.path);
                if name.node.is_some() {
                    put(&[0]);
                }
            }
            Self::Netlink { port, groups } => {
                put(&[0; 2]);
                put(&port.to_ne_bytes());
                put(&groups.to_ne_bytes());
            }
        }
        RawName(raw)
    }
}

impl RawName {
    pub fn read(call: &Call, address: Address, length: i32) -> Reply<Self> {
        match usize::try_from(length) {
            Ok(0) => Ok(Self::default()),
            Ok(length @ ..=LONGEST) => {
                Ok(Self(SmallVec::from_slice(call.machine.view(address, length)?)))
            }
            _ => Err(Errno::EINVAL.into()),
        }
    }

    /// Writes as much as the length at `length` allows, and then the whole length there.
    pub fn write(&self, call: &mut Call, to: Address, length: Address) -> Reply<()> {
        let room = usize::try_from(call.read::<i32>(length)?).map_err(|_| Errno::EINVAL)?;
        let shown = &self.0[..room.min(self.0.len())];
        if !shown.is_empty() {
            call.write(to, shown)?;
        }
        call.write(length, &(self.0.len() as u32))
    }

    fn field<const SIZE: usize>(&self, offset: usize) -> Result<[u8; SIZE], Errno> {
        self.0.get(offset..).and_then(<[u8]>::first_chunk).copied().ok_or(Errno::EINVAL)
    }

    pub fn family(&self) -> Result<u32, Errno> {
        Ok(u16::from_ne_bytes(self.field(0)?).into())
    }

    /// Takes it as an address in `domain`.
    pub fn inet(&self, domain: Domain) -> Result<SocketAddr, Errno> {
        let (length, family) = (self.0.len(), self.family()?);
        let ip: IpAddr = match domain {
            Domain::Inet if length >= size_of::<abi::sockaddr_in>() => {
                Ipv4Addr::from(self.field::<4>(4)?).into()
            }
            Domain::Inet6 if length >= SHORTEST_INET6 => {
                Ipv6Addr::from(self.field::<16>(8)?).to_canonical()
            }
            _ => return Err(Errno::EINVAL),
        };
        // Old programs leave the family out of the IPv4 wildcard.
        let is_bare = domain == Domain::Inet && family == abi::AF_UNSPEC && ip.is_unspecified();
        if family != domain as u32 && !is_bare {
            return Err(Errno::EAFNOSUPPORT);
        }
        Ok(SocketAddr::new(ip, u16::from_be_bytes(self.field(2)?)))
    }

    /// Takes it as somewhere that `socket` connects or sends to.
    pub fn destination(&self, socket: &Socket) -> Result<SocketAddr, Errno> {
        let is_plain = socket.is_udp() && self.family()? == abi::AF_INET;
        let mut address = self.inet(if is_plain { Domain::Inet } else { socket.domain })?;
        if address.is_ipv4() && socket.is_v6_only() {
            return Err(if is_plain { Errno::EAFNOSUPPORT } else { Errno::ENETUNREACH });
        }
        if address.ip().is_unspecified() {
            address.set_ip(super::interfaces::loopback_like(address.ip()));
        }
        Ok(address)
    }

    /// A Unix socket's path or abstract name, which may be empty.
    pub fn path(&self) -> Result<&[u8], Errno> {
        if self.family()? != abi::AF_UNIX || self.0.len() > size_of::<abi::sockaddr_un>() {
            return Err(Errno::EINVAL);
        }
        let path = &self.0[2..];
        Ok(match path.iter().position(|&byte| byte == 0) {
            Some(end @ 1..) => &path[..end],
            _ => path,
        })
    }

    /// A netlink port and its groups.
    pub fn netlink(&self) -> Result<(u32, u32), Errno> {
        if self.family()? != abi::AF_NETLINK {
            return Err(Errno::EINVAL);
        }
        Ok((u32::from_ne_bytes(self.field(4)?), u32::from_ne_bytes(self.field(8)?)))
    }
}
