//! What no conformance program may try on a real machine: wildcards, fixed ports and other hosts.

use std::net::SocketAddr;

use linux_raw_sys::net as abi;
use statewalk_model::{Endpoint, Transport};
use syscalls::Errno;

use super::socket::{Domain, Kind, Link, Socket};
use crate::Kernel;
use crate::files::{FileId, Object};

fn address(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

fn open(kernel: &mut Kernel, kind: Kind, like: SocketAddr) -> FileId {
    let domain = if like.is_ipv4() { Domain::Inet } else { Domain::Inet6 };
    kernel.open(Object::Socket(Socket::new(domain, kind, Default::default())), 0)
}

/// Binds a new socket, which listens if it is a stream.
fn serve(kernel: &mut Kernel, kind: Kind, at: &str) -> Result<FileId, Errno> {
    let file = open(kernel, kind, address(at));
    kernel.bind_inet(file, address(at))?;
    let socket = kernel.socket_mut(file);
    socket.asked = Some(address(at));
    if kind == Kind::Stream {
        socket.link = Link::Listening(Default::default());
    }
    Ok(file)
}

fn tcp(at: &str) -> Endpoint {
    Endpoint { transport: Transport::Tcp, address: address(at) }
}

#[test]
fn the_ipv6_wildcard_covers_ipv4_unless_told_not_to() {
    let mut kernel = Kernel::default();
    let wildcard = serve(&mut kernel, Kind::Stream, "[::]:80").unwrap();
    assert_eq!(serve(&mut kernel, Kind::Stream, "127.0.0.1:80"), Err(Errno::EADDRINUSE));
    assert_eq!(serve(&mut kernel, Kind::Stream, "0.0.0.0:80"), Err(Errno::EADDRINUSE));
    assert!(serve(&mut kernel, Kind::Datagram, "0.0.0.0:80").is_ok());
    assert!(kernel.connect(tcp("127.0.0.1:80")).is_some());

    kernel.socket_mut(wildcard).options.set(abi::SOL_IPV6, abi::IPV6_V6ONLY, [1][..].into());
    assert!(kernel.connect(tcp("127.0.0.1:80")).is_none());
    assert!(serve(&mut kernel, Kind::Stream, "0.0.0.0:80").is_ok());
    let udp = Endpoint { transport: Transport::Udp, ..tcp("0.0.0.0:80") };
    assert_eq!(kernel.endpoints(), [tcp("[::]:80"), udp, tcp("0.0.0.0:80")]);
}

#[test]
fn only_this_machine_has_a_route() {
    let mut kernel = Kernel::default();
    let elsewhere = address("192.0.2.9:53");
    let file = open(&mut kernel, Kind::Datagram, elsewhere);
    assert_eq!(kernel.route(file, elsewhere), Err(Errno::ENETUNREACH));
    assert_eq!(kernel.route(file, address("127.0.0.53:53")), Ok(address("127.0.0.1:32768")));
    serve(&mut kernel, Kind::Datagram, "192.0.2.9:53").unwrap();
    assert_eq!(kernel.route(file, elsewhere), Ok(address("192.0.2.9:32768")));
    assert!(kernel.connect(kernel.endpoints()[0]).is_some());
}

#[test]
fn a_closed_client_does_not_reach_the_file_that_took_its_number() {
    let mut kernel = Kernel::default();
    let listener = serve(&mut kernel, Kind::Stream, "0.0.0.0:80").unwrap();
    let old = kernel.connect(tcp("0.0.0.0:80")).unwrap();
    kernel.release(listener);
    serve(&mut kernel, Kind::Stream, "0.0.0.0:80").unwrap();
    let new = kernel.connect(tcp("0.0.0.0:80")).unwrap();
    kernel.send(old, b"lost");
    kernel.disconnect(old);
    kernel.send(new, b"hi");
    assert!(kernel.client_status(old).closed);
    assert_eq!(kernel.client_status(new).unread, 2);
}
