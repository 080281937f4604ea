//! Multicast and broadcast. They leave by `eth0`, which leads nowhere, so only copies that Linux
//! loops back arrive.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use linux_raw_sys::net::{self as abi, SOL_IP, SOL_IPV6, SOL_SOCKET};
use statewalk_model::{Endpoint, Transport};
use syscalls::Errno;

use super::interfaces::{ETHERNET, INTERFACES, Interface, LOOPBACK, interface_of};
use super::name::RawName;
use super::ports::covers;
use super::socket::{Domain, Kind, Socket};
use crate::Kernel;
use crate::call::{Address, Call, Reply};
use crate::files::FileId;

/// A group that a socket has joined, and the index of the interface.
pub(super) type Membership = (IpAddr, u32);

pub(super) fn is_broadcast(ip: IpAddr) -> bool {
    matches!(ip, IpAddr::V4(ip) if ip.is_broadcast() || ETHERNET.broadcast() == Some(ip))
}

/// Whether `ip` stands for several machines.
pub(super) fn is_for_many(ip: IpAddr) -> bool {
    ip.is_multicast() || is_broadcast(ip)
}

/// The interface that a request names by index or else by address. `eth0` stands in for any other.
fn named(index: u32, address: Ipv4Addr) -> u32 {
    match index {
        0 if address.is_loopback() => LOOPBACK.index,
        0 => ETHERNET.index,
        _ => index,
    }
}

/// Does the options that join or leave a group from any source. Gives None for the others.
pub(super) fn set_membership(
    call: &mut Call,
    file: FileId,
    option: (u32, u32),
    from: Address,
    length: usize,
) -> Option<Reply> {
    let joins = match option {
        (SOL_IP, abi::IP_ADD_MEMBERSHIP)
        | (SOL_IPV6, abi::IPV6_ADD_MEMBERSHIP)
        | (SOL_IP | SOL_IPV6, abi::MCAST_JOIN_GROUP) => true,
        (SOL_IP, abi::IP_DROP_MEMBERSHIP)
        | (SOL_IPV6, abi::IPV6_DROP_MEMBERSHIP)
        | (SOL_IP | SOL_IPV6, abi::MCAST_LEAVE_GROUP) => false,
        _ => return None,
    };
    Some(read_membership(call, option, from, length).and_then(|membership| {
        let socket = call.kernel.socket_mut(file);
        let place = socket.extras().groups.iter().position(|&joined| joined == membership);
        match place {
            _ if socket.kind == Kind::Stream => return Err(Errno::EPROTO.into()),
            None if joins && !membership.0.is_multicast() => return Err(Errno::EINVAL.into()),
            None if joins => socket.extras_mut().groups.push(membership),
            None => return Err(Errno::EADDRNOTAVAIL.into()),
            Some(_) if joins => return Err(Errno::EADDRINUSE.into()),
            Some(place) => _ = socket.extras_mut().groups.remove(place),
        }
        Ok(0)
    }))
}

fn read_membership(
    call: &Call,
    (level, name): (u32, u32),
    from: Address,
    length: usize,
) -> Reply<Membership> {
    let by_index = |index| named(index, Ipv4Addr::UNSPECIFIED);
    let is_generic = matches!(name, abi::MCAST_JOIN_GROUP | abi::MCAST_LEAVE_GROUP);
    match level {
        _ if is_generic && length >= size_of::<abi::group_req>() => {
            let at = from.wrapping_add(std::mem::offset_of!(abi::group_req, gr_group) as u64);
            let group = RawName::read(call, at, size_of::<abi::sockaddr_in6>() as i32)?;
            let domain = if level == SOL_IP { Domain::Inet } else { Domain::Inet6 };
            Ok((group.inet(domain)?.ip(), by_index(call.read(from)?)))
        }
        SOL_IP if !is_generic && length >= size_of::<abi::ip_mreq>() => {
            Ok((call.read::<[u8; 4]>(from)?.into(), read_interface(call, from, length)?))
        }
        SOL_IPV6 if !is_generic && length >= size_of::<abi::ipv6_mreq>() => {
            let group = Ipv6Addr::from(call.read::<[u8; 16]>(from)?);
            Ok((group.into(), by_index(call.read(from.wrapping_add(16))?)))
        }
        _ => Err(Errno::EINVAL.into()),
    }
}

/// The interface in an `ip_mreqn`, an `ip_mreq` or an `in_addr`, which are told by their sizes.
fn read_interface(call: &Call, from: Address, length: usize) -> Reply<u32> {
    let has_index = length >= size_of::<abi::ip_mreqn>();
    let index = if has_index { call.read(from.wrapping_add(8))? } else { 0 };
    Ok(named(index, read_interface_address(call, from, length)?))
}

fn read_interface_address(call: &Call, from: Address, length: usize) -> Reply<Ipv4Addr> {
    let offset = if length >= size_of::<abi::ip_mreq>() { 4 } else { 0 };
    Ok(call.read::<[u8; 4]>(from.wrapping_add(offset))?.into())
}

/// The address that `IP_MULTICAST_IF` is set to.
pub(super) fn read_sending_address(call: &Call, from: Address, length: usize) -> Reply<Ipv4Addr> {
    if length < size_of::<Ipv4Addr>() {
        return Err(Errno::EINVAL.into());
    }
    let is_loopback = read_interface(call, from, length)? == LOOPBACK.index;
    if is_loopback { Ok(LOOPBACK.ipv4.0) } else { read_interface_address(call, from, length) }
}

impl Socket {
    /// The interface that it has been bound to by name or by index.
    pub(super) fn device(&self) -> Option<&'static Interface> {
        let index = self.options.number(SOL_SOCKET, abi::SO_BINDTOIFINDEX)? as u32;
        let found = INTERFACES.into_iter().find(|interface| interface.index == index);
        found.or((index != 0).then_some(ETHERNET))
    }

    /// The interface by which it sends to a group.
    pub(super) fn group_interface(&self, group: IpAddr) -> &'static Interface {
        let chosen = match group {
            IpAddr::V4(_) => self
                .options
                .number(SOL_IP, abi::IP_MULTICAST_IF)
                .and_then(|address| interface_of(address.to_ne_bytes().into())),
            IpAddr::V6(_) => {
                let index = self.options.number(SOL_IPV6, abi::IPV6_MULTICAST_IF);
                INTERFACES.into_iter().find(|interface| index == Some(interface.index as i32))
            }
        };
        let chosen = chosen.filter(|_| group.is_multicast());
        self.device().or(chosen).or(interface_of(self.address().ip())).unwrap_or(ETHERNET)
    }

    /// One of two options, by the family of `ip`, that are on unless they have been turned off.
    fn keeps_on(&self, ip: IpAddr, for_v4: u32, for_v6: u32) -> bool {
        let (level, name) = if ip.is_ipv4() { (SOL_IP, for_v4) } else { (SOL_IPV6, for_v6) };
        self.options.number(level, name) != Some(0)
    }
}

impl Kernel {
    /// Each multicast group that a UDP socket with a wildcard address has joined, with its port.
    /// One that may send broadcasts is taken to expect them too.
    pub fn groups(&self) -> Vec<Endpoint> {
        let mut all = Vec::new();
        for (_, socket) in self.inet_sockets(Transport::Udp) {
            let broadcasts = socket.domain == Domain::Inet
                && socket.asked.is_some_and(|asked| asked.port() != 0)
                && socket.options.is_on(SOL_SOCKET, abi::SO_BROADCAST);
            let joined = socket.extras().groups.iter().map(|&(group, _)| group);
            for group in joined.chain(broadcasts.then_some(Ipv4Addr::BROADCAST.into())) {
                let address = SocketAddr::new(group, socket.address().port());
                let endpoint = Endpoint { transport: Transport::Udp, address };
                if socket.address().ip().is_unspecified() && !all.contains(&endpoint) {
                    all.push(endpoint);
                }
            }
        }
        all
    }

    /// The sockets of this machine that get a copy of what `sender` sends to a group.
    pub(super) fn members(&self, sender: FileId, from: SocketAddr, to: SocketAddr) -> Vec<FileId> {
        let (sender, group) = (self.socket(sender), to.ip());
        let interface = sender.group_interface(group);
        let membership = (group, interface.index);
        if group.is_multicast() {
            // What goes out on `lo` comes in there, whatever the option says.
            let loops = interface.is_loopback()
                || sender.keeps_on(group, abi::IP_MULTICAST_LOOP, abi::IPV6_MULTICAST_LOOP);
            let is_for_all = group == Ipv4Addr::new(224, 0, 0, 1)
                || group == Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);
            let mut sockets = (0..self.files.end()).filter_map(|file| self.try_socket(file));
            if !loops
                || !(is_for_all || sockets.any(|one| one.extras().groups.contains(&membership)))
            {
                return Vec::new();
            }
        }
        let hears = |socket: &Socket| {
            socket.address().port() == to.port()
                && covers(socket, socket.address().ip(), group)
                && socket.remote_address().is_none_or(|remote| remote == from)
                && socket.device().is_none_or(|device| device.index == interface.index)
                && (!group.is_multicast()
                    || socket.extras().groups.contains(&membership)
                    || socket.keeps_on(group, abi::IP_MULTICAST_ALL, abi::IPV6_MULTICAST_ALL))
        };
        let members = self.inet_sockets(Transport::Udp).filter(|(_, socket)| hears(socket));
        members.map(|(file, _)| file).collect()
    }
}
