//! Makes the player's end of a connection to the target.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::net::sockopt::{
    Timeout, set_socket_broadcast, set_socket_reuseaddr, set_socket_timeout,
};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, ipproto, socket_with};
use statewalk_model::{OWN_ADDRESSES, Source, address_like};
use statewalk_runner::Place;

use crate::channel::narrow;
use crate::sockets;

/// Loopback connects at once, unless the listener's queue is full.
const CONNECT_TIME: Duration = Duration::from_millis(200);

/// Where a client at `from` reaches a socket that is bound to `address`.
pub fn seen_from(address: SocketAddr, from: Source) -> SocketAddr {
    match from.host.filter(|_| address.ip().is_unspecified()) {
        Some(host) if !host.is_loopback() => {
            (address_like(OWN_ADDRESSES, host), address.port()).into()
        }
        Some(host) if host.is_ipv4() => sockets::reachable(([0; 4], address.port()).into()),
        _ => sockets::reachable(address),
    }
}

/// An unbound socket for the transport and address of `place`.
pub fn inet_socket(place: &Place) -> Result<OwnedFd> {
    let (kind, protocol) = match place {
        Place::Udp(_) => (SocketType::DGRAM, None),
        Place::Sctp(_) => (SocketType::STREAM, Some(ipproto::SCTP)),
        Place::Tcp(_) | Place::Unix(_) => (SocketType::STREAM, None),
    };
    let is_v6 = place.address().is_some_and(|address| address.is_ipv6());
    let family = if is_v6 { AddressFamily::INET6 } else { AddressFamily::INET };
    socket_with(family, kind, SocketFlags::CLOEXEC, protocol)
        .with_context(|| format!("this kernel has no socket for {place}"))
}

/// Gives nothing if the target does not take the connection yet.
pub fn connect(to: &Place, from: Source, will_stall: bool) -> Result<Option<OwnedFd>> {
    let (socket, peer) = (inet_socket(to)?, to.address().context("it has no address")?);
    if from != Source::default() {
        // With the option on both sides, a UDP client can have the port of a wildcard socket.
        set_socket_reuseaddr(&socket, true)?;
        let host = from.host.unwrap_or(sockets::reachable((wildcard(peer), 0).into()).ip());
        rustix::net::bind(&socket, &SocketAddr::new(host, from.port.unwrap_or(0))).with_context(|| {
            format!("a client cannot come `{from}` on the target's own machine; replay it without --native")
        })?;
    } else if let Place::Udp(_) = to {
        rustix::net::bind(&socket, &SocketAddr::new(peer.ip(), 0))?;
    }
    if let Place::Udp(_) = to {
        set_socket_broadcast(&socket, true)?;
        return Ok(Some(socket));
    }
    if will_stall && matches!(to, Place::Tcp(_)) {
        narrow(&socket)?;
    }
    // This bounds `connect` too: see socket(7).
    set_socket_timeout(&socket, Timeout::Send, Some(CONNECT_TIME))?;
    Ok(rustix::net::connect(&socket, &peer).ok().map(|()| socket))
}

fn wildcard(like: SocketAddr) -> IpAddr {
    if like.is_ipv4() { [0; 4].into() } else { [0u8; 16].into() }
}

/// Connects to whatever has `path` in the private file overlay. `start` is the target's folder.
pub fn connect_renamed(start: &Path, path: &[u8]) -> Option<OwnedFd> {
    let path = start.join(OsStr::from_bytes(path));
    connect_unix(path.as_os_str().as_bytes(), 0)
}

/// `owner` is a process that has the socket. Of the three types, only the socket's own connects.
pub fn connect_unix(path: &[u8], owner: i32) -> Option<OwnedFd> {
    let address = if let [0, name @ ..] = path {
        SocketAddrUnix::new_abstract_name(name)
    } else {
        // A relative path is from where the target is, or else from where it started.
        let path = Path::new(OsStr::from_bytes(path));
        let there = Path::new(&format!("/proc/{owner}/cwd")).join(path);
        SocketAddrUnix::new(if there.exists() && !path.exists() { &there } else { path })
    };
    let connect = |kind| -> io::Result<OwnedFd> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = socket_with(AddressFamily::UNIX, kind, flags, None)?;
        if kind == SocketType::DGRAM {
            // Linux chooses a name, to which the target can answer.
            rustix::net::bind(&socket, &SocketAddrUnix::new_unnamed())?;
        }
        rustix::net::connect(&socket, &address.clone()?)?;
        Ok(socket)
    };
    [SocketType::STREAM, SocketType::SEQPACKET, SocketType::DGRAM]
        .into_iter()
        .find_map(|it| connect(it).ok())
}
