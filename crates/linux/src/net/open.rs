//! Making sockets and naming them.

use std::net::SocketAddr;
use std::rc::Rc;

use linux_raw_sys::general::{O_CLOEXEC, O_NONBLOCK, O_RDWR};
use linux_raw_sys::net as abi;
use linux_raw_sys::netlink::{NETLINK_AUDIT, NETLINK_ROUTE};
use syscalls::Errno;

use super::control::Identity;
use super::name::{Name, RawName, UnixName};
use super::options::Options;
use super::socket::{Domain, Kind, Link, Socket};
use super::{netlink, sctp, unsupported};
use crate::call::{Address, Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::files::{FileId, Object};
use crate::{events, fs};

/// `SOCK_CLOEXEC` and `SOCK_NONBLOCK`, which have the values of the file flags.
pub(super) const OPEN_FLAGS: u32 = O_CLOEXEC | O_NONBLOCK;
const TYPE_MASK: u32 = 0xf;

fn create(call: &mut Call, family: u32, kind: u32, protocol: u32) -> Reply<Socket> {
    if kind & !(TYPE_MASK | OPEN_FLAGS) != 0 {
        return Err(Errno::EINVAL.into());
    }
    let name = || unsupported::describe(family, kind & TYPE_MASK, protocol);
    let domain = match family {
        abi::AF_UNIX => Domain::Unix,
        abi::AF_INET => Domain::Inet,
        abi::AF_INET6 => Domain::Inet6,
        abi::AF_NETLINK => Domain::Netlink,
        abi::AF_UNSPEC | abi::AF_MAX.. => return Err(Errno::EAFNOSUPPORT.into()),
        _ => {
            call.outside.note_unsupported(format_args!("{}", name()));
            return Err(Errno::EAFNOSUPPORT.into());
        }
    };
    if matches!(domain, Domain::Inet | Domain::Inet6)
        && let Some(socket) = sctp::create(domain, kind & TYPE_MASK, protocol)
    {
        return Ok(socket);
    }
    let (kind, own_protocol) = match (domain, kind & TYPE_MASK) {
        (Domain::Unix, abi::SOCK_STREAM) => (Kind::Stream, abi::AF_UNIX),
        (Domain::Unix, abi::SOCK_DGRAM | abi::SOCK_RAW) => (Kind::Datagram, abi::AF_UNIX),
        (Domain::Unix, abi::SOCK_SEQPACKET) => (Kind::Seqpacket, abi::AF_UNIX),
        (Domain::Netlink, abi::SOCK_DGRAM) => (Kind::Datagram, NETLINK_ROUTE),
        (Domain::Netlink, abi::SOCK_RAW) => (Kind::Raw, NETLINK_ROUTE),
        (Domain::Inet | Domain::Inet6, abi::SOCK_STREAM) => (Kind::Stream, abi::IPPROTO_TCP as u32),
        (Domain::Inet | Domain::Inet6, abi::SOCK_DGRAM) => {
            (Kind::Datagram, abi::IPPROTO_UDP as u32)
        }
        (_, abi::SOCK_RAW) => {
            call.outside.note_unsupported(format_args!("{}", name()));
            return Err(Errno::EPERM.into());
        }
        (Domain::Inet | Domain::Inet6, abi::SOCK_SEQPACKET) => {
            call.outside.note_unsupported(format_args!("{}", name()));
            return Err(Errno::ESOCKTNOSUPPORT.into());
        }
        _ => return Err(Errno::ESOCKTNOSUPPORT.into()),
    };
    if protocol != 0 && protocol != own_protocol {
        // Every login tries this, and takes the error to mean a kernel without auditing.
        let is_audit = (domain, protocol) == (Domain::Netlink, NETLINK_AUDIT);
        // Go tries multipath TCP for every listener, and falls back to plain TCP.
        if !is_audit && protocol != abi::IPPROTO_MPTCP as u32 {
            call.outside.note_unsupported(format_args!("{}", name()));
        }
        return Err(Errno::EPROTONOSUPPORT.into());
    }
    Ok(Socket::new(domain, kind, Options::default()))
}

pub(crate) fn socket(call: &mut Call, family: u32, kind: u32, protocol: u32) -> Reply {
    let socket = create(call, family, kind, protocol)?;
    Ok(call.open(Object::Socket(socket), O_RDWR | (kind & OPEN_FLAGS))? as u64)
}

pub(crate) fn socketpair(
    call: &mut Call,
    family: u32,
    kind: u32,
    protocol: u32,
    to: Address,
) -> Reply {
    let mut socket = create(call, family, kind, protocol)?;
    if socket.domain != Domain::Unix {
        return Err(Errno::EOPNOTSUPP.into());
    }
    events::announce_pair(call, to)?;
    socket.identity = Identity::effective(call);
    let [first, second] = [socket.clone(), socket]
        .map(|socket| call.kernel.open(Object::Socket(socket), O_RDWR | (kind & O_NONBLOCK)));
    for (file, other) in [(first, second), (second, first)] {
        call.kernel.socket_mut(file).link = Link::Guest(other);
        call.install(file, 0, kind & O_CLOEXEC != 0)?;
    }
    Ok(0)
}

pub(crate) fn bind(call: &mut Call, fd: Fd, name: Address, length: i32) -> Reply {
    let file = call.socket_file(fd)?;
    let name = RawName::read(call, name, length)?;
    let socket = call.kernel.socket(file);
    match socket.domain {
        Domain::Unix => bind_unix(call, file, name.path()?)?,
        Domain::Netlink => {
            let (port, groups) = name.netlink()?;
            netlink::bind(call, file, port, groups)?;
        }
        Domain::Inet | Domain::Inet6 => {
            bind_address(call, file, name.inet(socket.domain)?)?;
        }
    }
    Ok(0)
}

pub(super) fn bind_address(call: &mut Call, file: FileId, address: SocketAddr) -> Reply<()> {
    let socket = call.kernel.socket(file);
    if socket.address().port() != 0 || (address.is_ipv4() && socket.is_v6_only()) {
        return Err(Errno::EINVAL.into());
    }
    call.kernel.bind_inet(file, address)?;
    call.kernel.socket_mut(file).asked = Some(address);
    Ok(())
}

fn bind_unix(call: &mut Call, file: FileId, path: &[u8]) -> Reply<()> {
    let socket = call.kernel.socket(file);
    if socket.local.is_some() {
        return if path.is_empty() { Ok(()) } else { Err(Errno::EINVAL.into()) };
    }
    let is_free = |path: &[u8]| call.kernel.abstract_socket(socket.kind, path).is_none();
    let name = match path.first() {
        None => {
            let mut names = (0..1 << 20).map(|number| format!("\0{number:05x}").into_bytes());
            UnixName { path: names.find(|path| is_free(path)).ok_or(Errno::ENOSPC)?, node: None }
        }
        Some(0) if is_free(path) => UnixName { path: path.to_vec(), node: None },
        Some(0) => return Err(Errno::EADDRINUSE.into()),
        Some(_) => match fs::create_socket_node(call, path) {
            Err(Stop::Error(Errno::EEXIST)) => return Err(Errno::EADDRINUSE.into()),
            node => UnixName { path: path.to_vec(), node: Some(node?) },
        },
    };
    call.kernel.give_name(file, Name::Unix(Rc::new(name)));
    if call.kernel.socket(file).kind == Kind::Datagram && !call.kernel.socket(file).is_linked() {
        // The fuzzer's datagrams carry this, as servers commonly heed only their own user.
        call.kernel.socket_mut(file).extras_mut().owner = Identity::effective(call);
    }
    Ok(())
}

/// One of a socket's two names, as the guest sees it.
pub(super) fn shown(socket: &Socket, name: &Option<Name>) -> RawName {
    match name {
        Some(name) => name.encode(socket.domain),
        None => Name::unbound(socket).encode(socket.domain),
    }
}

pub(crate) fn getsockname(call: &mut Call, fd: Fd, to: Address, length: Address) -> Reply {
    let socket = call.kernel.socket(call.socket_file(fd)?);
    shown(socket, &socket.local).write(call, to, length).map(|()| 0)
}

pub(crate) fn getpeername(call: &mut Call, fd: Fd, to: Address, length: Address) -> Reply {
    let socket = call.kernel.socket(call.socket_file(fd)?);
    let is_connected =
        socket.is_linked() || socket.remote.is_some() || socket.domain == Domain::Netlink;
    if !is_connected || socket.is_over() {
        return Err(Errno::ENOTCONN.into());
    }
    shown(socket, &socket.remote).write(call, to, length).map(|()| 0)
}
