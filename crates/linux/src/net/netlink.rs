//! `NETLINK_ROUTE`: it tells of the interfaces, their addresses and the routes to those, and lets nothing be changed.

use std::net::IpAddr;

use linux_raw_sys::if_arp::{IF_OPER_UNKNOWN, IF_OPER_UP};
use linux_raw_sys::net::net_device_flags::IFF_LOWER_UP;
use linux_raw_sys::net::{AF_INET, AF_INET6};
use linux_raw_sys::netlink as abi;
use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::inbox::Packet;
use super::interfaces::{INTERFACES, Interface, LOOPBACK, QUEUE_LENGTH, interface_of};
use super::name::Name;
use crate::call::{Call, Reply};
use crate::files::FileId;

const GET_LINK: u16 = abi::RTM_GETLINK as u16;
const GET_ADDRESS: u16 = abi::RTM_GETADDR as u16;
const GET_ROUTE: u16 = abi::RTM_GETROUTE as u16;

/// An `nlmsghdr`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    length: u32,
    kind: u16,
    flags: u16,
    sequence: u32,
    port: u32,
}

fn own_port(name: &Option<Name>) -> Option<u32> {
    match *name {
        Some(Name::Netlink { port, .. }) => Some(port),
        _ => None,
    }
}

/// Binds to `port`, or for 0 to the process's id or else to a negative number, as Linux does.
pub(super) fn bind(call: &mut Call, file: FileId, port: u32, groups: u32) -> Reply<u32> {
    let is_free = |&port: &u32| {
        call.kernel.bound_sockets().all(|(_, socket)| own_port(&socket.local) != Some(port))
    };
    let port = match own_port(&call.kernel.socket(file).local) {
        Some(own) => Some(own).filter(|&own| own == port).ok_or(Errno::EINVAL)?,
        None if port != 0 => Some(port).filter(is_free).ok_or(Errno::EADDRINUSE)?,
        None => {
            let spare = (i32::MIN..-4096).rev();
            let ports = [call.process().id].into_iter().chain(spare);
            ports.map(|port| port as u32).find(is_free).ok_or(Errno::EADDRINUSE)?
        }
    };
    call.kernel.give_name(file, Name::Netlink { port, groups });
    Ok(port)
}

pub(super) fn ensure_port(call: &mut Call, file: FileId) -> Reply<u32> {
    own_port(&call.kernel.socket(file).local).map_or_else(|| bind(call, file, 0, 0), Ok)
}

/// Queues the answers to the messages in `requests`.
pub(super) fn answer(call: &mut Call, file: FileId, mut requests: &[u8]) -> Reply<()> {
    let port = ensure_port(call, file)?;
    while let Ok((header, _)) = Header::read_from_prefix(requests)
        && let Some(body) = requests.get(size_of::<Header>()..header.length as usize)
    {
        let socket = call.kernel.socket_mut(file);
        for bytes in datagrams(header, body, port) {
            if socket.inbox.weight() >= socket.receive_capacity() {
                socket.fail(Errno::ENOBUFS);
            } else if !bytes.is_empty() {
                socket.deliver(Packet {
                    bytes,
                    from: Some(Name::Netlink { port: 0, groups: 0 }),
                    ..Packet::default()
                });
            }
        }
        requests = requests.get((header.length as usize).next_multiple_of(4)..).unwrap_or_default();
    }
    Ok(())
}

/// The answer to one request and what ends it. Either may be empty.
fn datagrams(request: Header, body: &[u8], port: u32) -> [Vec<u8>; 2] {
    let message = |kind: u32, flags: u32, body: &[u8]| {
        let length = (size_of::<Header>() + body.len()) as u32;
        let header = Header { length, kind: kind as u16, flags: flags as u16, port, ..request };
        [header.as_bytes(), body].concat()
    };
    let flags = u32::from(request.flags);
    let acknowledgement = |error: Option<Errno>| match error {
        Some(error) => message(
            abi::NLMSG_ERROR,
            0,
            &[(-error.into_raw()).as_bytes(), request.as_bytes(), body].concat(),
        ),
        None if flags & abi::NLM_F_ACK == 0 => Vec::new(),
        None => {
            message(abi::NLMSG_ERROR, abi::NLM_F_CAPPED, &[&[0; 4], request.as_bytes()].concat())
        }
    };
    if flags & abi::NLM_F_REQUEST == 0
        || u32::from(request.kind) < abi::NLMSG_MIN_TYPE
        || body.is_empty()
    {
        return [Vec::new(), acknowledgement(None)];
    }
    // Types come in fours: new, delete, get and set.
    if request.kind % 4 != GET_LINK % 4 {
        return [Vec::new(), acknowledgement(Some(Errno::EPERM))];
    }
    if flags & abi::NLM_F_DUMP != 0 {
        let (kind, entries) = match request.kind {
            GET_LINK => (abi::RTM_NEWLINK, INTERFACES.map(link).to_vec()),
            GET_ADDRESS => (abi::RTM_NEWADDR, addresses(body[0].into())),
            _ => (abi::RTM_BASE, Vec::new()),
        };
        let listing =
            entries.iter().flat_map(|entry| message(kind as u32, abi::NLM_F_MULTI, entry));
        return [listing.collect(), message(abi::NLMSG_DONE, abi::NLM_F_MULTI, &[0; 4])];
    }
    let error = match request.kind {
        GET_LINK => match find_link(body) {
            Some(found) => {
                return [message(abi::RTM_NEWLINK as u32, 0, &link(found)), acknowledgement(None)];
            }
            None => Errno::ENODEV,
        },
        GET_ROUTE => match route(body) {
            Some(found) => {
                return [message(abi::RTM_NEWROUTE as u32, 0, &found), acknowledgement(None)];
            }
            None => Errno::ENETUNREACH,
        },
        _ => Errno::EOPNOTSUPP,
    };
    [Vec::new(), acknowledgement(Some(error))]
}

/// The interface that an `ifinfomsg` gives the index of, or that an attribute after it names.
fn find_link(body: &[u8]) -> Option<&'static Interface> {
    let (info, attributes) = body.split_at_checked(size_of::<abi::ifinfomsg>())?;
    INTERFACES.into_iter().find(|interface| {
        let named = [(abi::IFLA_IFNAME as u16).as_bytes(), &terminated(interface.name)].concat();
        info[4..].starts_with(interface.index.as_bytes())
            || attributes.windows(named.len()).any(|part| part == named)
    })
}

/// The data of the attribute of this `kind`.
fn find_attribute(mut attributes: &[u8], kind: u16) -> Option<&[u8]> {
    loop {
        let ([length, own], _) = <[u16; 2]>::read_from_prefix(attributes).ok()?;
        let data = attributes.get(size_of::<abi::rtattr>()..length.into())?;
        if own == kind {
            return Some(data);
        }
        attributes = attributes.get(usize::from(length).next_multiple_of(4)..)?;
    }
}

/// An `rtmsg` with its attributes, for the destination that the one in `request` asks about.
/// Only this machine's own addresses have a route.
fn route(request: &[u8]) -> Option<Vec<u8>> {
    use abi::rtattr_type_t::{RTA_DST, RTA_OIF, RTA_PREFSRC, RTA_TABLE};
    let (&[family, ..], attributes) = request.split_first_chunk::<{ size_of::<abi::rtmsg>() }>()?;
    let to = find_attribute(attributes, RTA_DST as u16)?;
    let (ip, table) = match family.into() {
        AF_INET => (IpAddr::from(<[u8; 4]>::try_from(to).ok()?), abi::rt_class_t::RT_TABLE_MAIN),
        AF_INET6 => (IpAddr::from(<[u8; 16]>::try_from(to).ok()?), abi::rt_class_t::RT_TABLE_LOCAL),
        _ => return None,
    };
    let source = match interface_of(ip)?.address_like(ip) {
        IpAddr::V4(source) => source.octets().to_vec(),
        IpAddr::V6(source) => source.octets().to_vec(),
    };
    let (bits, kind) = (8 * to.len() as u8, abi::RTN_LOCAL as u8);
    let mut body = vec![family, bits, 0, 0, table as u8, 0, 0, kind, 0, 0, 0, 0];
    add_attribute(&mut body, RTA_TABLE as u16, (table as u32).as_bytes());
    add_attribute(&mut body, RTA_DST as u16, to);
    add_attribute(&mut body, RTA_OIF as u16, LOOPBACK.index.as_bytes());
    add_attribute(&mut body, RTA_PREFSRC as u16, &source);
    Some(body)
}

fn terminated(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

fn add_attribute(body: &mut Vec<u8>, kind: u16, data: &[u8]) {
    body.extend_from_slice([(size_of::<abi::rtattr>() + data.len()) as u16, kind].as_bytes());
    body.extend_from_slice(data);
    body.resize(body.len().next_multiple_of(4), 0);
}

/// An `ifinfomsg` with its attributes.
fn link(interface: &Interface) -> Vec<u8> {
    let flags = interface.flags | IFF_LOWER_UP as u32;
    let mut body =
        [[0, interface.hardware].as_bytes(), [interface.index, flags, 0].as_bytes()].concat();
    let (state, broadcast) =
        if interface.is_loopback() { (IF_OPER_UNKNOWN, 0) } else { (IF_OPER_UP, 0xff) };
    add_attribute(&mut body, abi::IFLA_IFNAME as u16, &terminated(interface.name));
    add_attribute(&mut body, abi::IFLA_TXQLEN as u16, QUEUE_LENGTH.as_bytes());
    add_attribute(&mut body, abi::IFLA_OPERSTATE as u16, &[state as u8]);
    add_attribute(&mut body, abi::IFLA_MTU as u16, interface.mtu.as_bytes());
    add_attribute(&mut body, abi::IFLA_ADDRESS as u16, &interface.hardware_address);
    add_attribute(&mut body, abi::IFLA_BROADCAST as u16, &[broadcast; 6]);
    body
}

/// The addresses of one family, or of both if `family` is neither.
fn addresses(family: u32) -> Vec<Vec<u8>> {
    let ipv4 =
        INTERFACES.map(|interface| address(interface, interface.ipv4.0.into(), interface.ipv4.1));
    let ipv6 =
        INTERFACES.map(|interface| address(interface, interface.ipv6.0.into(), interface.ipv6.1));
    match family {
        AF_INET => ipv4.to_vec(),
        AF_INET6 => ipv6.to_vec(),
        _ => [ipv4, ipv6].concat(),
    }
}

/// An `ifaddrmsg` with its attributes.
fn address(interface: &Interface, ip: IpAddr, prefix: u8) -> Vec<u8> {
    let family = if ip.is_ipv4() { AF_INET } else { AF_INET6 };
    let scope = if interface.is_loopback() {
        abi::rt_scope_t::RT_SCOPE_HOST
    } else {
        abi::rt_scope_t::RT_SCOPE_UNIVERSE
    };
    let mut body = [
        [family as u8, prefix, abi::IFA_F_PERMANENT as u8, scope as u8],
        interface.index.to_ne_bytes(),
    ]
    .concat();
    match ip {
        IpAddr::V4(ip) => {
            add_attribute(&mut body, abi::IFA_ADDRESS as u16, &ip.octets());
            add_attribute(&mut body, abi::IFA_LOCAL as u16, &ip.octets());
            if let Some(broadcast) = interface.broadcast() {
                add_attribute(&mut body, abi::IFA_BROADCAST as u16, &broadcast.octets());
            }
            add_attribute(&mut body, abi::IFA_LABEL as u16, &terminated(interface.name));
        }
        IpAddr::V6(ip) => add_attribute(&mut body, abi::IFA_ADDRESS as u16, &ip.octets()),
    }
    add_attribute(&mut body, abi::IFA_FLAGS as u16, abi::IFA_F_PERMANENT.as_bytes());
    // The address's preferred and valid lifetimes are infinite.
    add_attribute(&mut body, abi::IFA_CACHEINFO as u16, [u32::MAX, u32::MAX, 0, 0].as_bytes());
    body
}
