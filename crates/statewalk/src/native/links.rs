//! The player's end of each connection. Nothing here blocks.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::OsStr;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, Shutdown, SocketAddrUnix, SocketFlags, SocketType,
};
use statewalk_conversation::Connection;

use super::plan::Place;
use super::sockets::{self, Socket};

/// Loopback connects at once, unless the listener's queue is full.
const CONNECT_TIME: Duration = Duration::from_millis(200);
const LONGEST_DATAGRAM: usize = 65_507;

struct Link {
    socket: OwnedFd,
    /// For datagrams, where they go.
    peer: Option<SocketAddr>,
    unsent: VecDeque<u8>,
}

enum Listener {
    Tcp(TcpListener),
    /// With the senders that have a connection.
    Udp(UdpSocket, Vec<SocketAddr>),
}

pub struct Links {
    is_isolated: bool,
    open: BTreeMap<Connection, Link>,
    listeners: HashMap<Place, Listener>,
    /// The inodes of the TCP sockets that the target had after start-up.
    first: Option<Vec<u64>>,
}

impl Links {
    pub fn new(is_isolated: bool) -> Self {
        Self { is_isolated, open: BTreeMap::new(), listeners: HashMap::new(), first: None }
    }

    pub fn note_start(&mut self) {
        let any = Place::Tcp((Ipv4Addr::UNSPECIFIED, 0).into());
        self.first.get_or_insert_with(|| sockets::like(&any).iter().map(|s| s.inode).collect());
    }

    fn add(&mut self, connection: Connection, socket: OwnedFd, peer: Option<SocketAddr>) {
        // Each message is to arrive by itself. Only TCP has the option.
        let _ = rustix::net::sockopt::set_tcp_nodelay(&socket, true);
        self.open.insert(connection, Link { socket, peer, unsent: VecDeque::new() });
    }

    /// Makes connection 0, and gives its other end.
    pub fn pair(&mut self, port: u16) -> Result<TcpStream> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let near = TcpStream::connect(listener.local_addr()?)?;
        let (far, from) = listener.accept()?;
        ensure!(from == near.local_addr()?, "another program took the target's connection");
        self.add(0, near.into(), None);
        Ok(far)
    }

    /// Gives where it has connected, if the target is there yet.
    pub fn connect(
        &mut self,
        connection: Connection,
        to: &Place,
        is_new: bool,
    ) -> Result<Option<Place>> {
        let old = self.first.as_deref().filter(|_| is_new);
        let Some(found) = sockets::find(to, old)? else { return Ok(None) };
        let (socket, peer) = match &found.local {
            Place::Tcp(address) => {
                let stream =
                    TcpStream::connect_timeout(&sockets::reachable(*address), CONNECT_TIME);
                let Ok(stream) = stream else { return Ok(None) };
                (stream.into(), None)
            }
            Place::Udp(address) => {
                let peer = sockets::reachable(*address);
                (UdpSocket::bind((peer.ip(), 0))?.into(), Some(peer))
            }
            Place::Unix(path) => {
                let Ok(socket) = connect_unix(path, &found) else { return Ok(None) };
                (socket, None)
            }
        };
        // The port may have changed hands since the look.
        if !self.is_isolated {
            let is_rival = |other: &Socket| {
                other.local == found.local
                    && other.remote.is_none()
                    && other.owner.is_none()
                    && other.inode != found.inode
            };
            ensure!(!sockets::like(to).iter().any(is_rival), "another program has taken {to}");
        }
        self.add(connection, socket, peer);
        Ok(Some(found.local))
    }

    pub fn listen(&mut self, at: &Place) -> Result<()> {
        let Some(address) = at.address().filter(|_| !self.listeners.contains_key(at)) else {
            return Ok(());
        };
        let address = sockets::reachable(address);
        let bind = || -> std::io::Result<Listener> {
            if let Place::Udp(_) = at {
                let socket = UdpSocket::bind(address)?;
                return socket.set_nonblocking(true).map(|()| Listener::Udp(socket, Vec::new()));
            }
            let socket = TcpListener::bind(address)?;
            socket.set_nonblocking(true).map(|()| Listener::Tcp(socket))
        };
        let listener =
            bind().with_context(|| format!("cannot listen on {at}, which the target dials"))?;
        self.listeners.insert(at.clone(), listener);
        Ok(())
    }

    /// Says whether the target has dialled.
    pub fn accept(&mut self, connection: Connection, at: &Place) -> Result<bool> {
        let is_isolated = self.is_isolated;
        let (socket, peer) = match self.listeners.get_mut(at) {
            Some(Listener::Tcp(listener)) => {
                let Ok((stream, from)) = listener.accept() else { return Ok(false) };
                // One that has been closed already has no inode, and nobody to hear anything.
                let is_foreign = |other: &Socket| {
                    other.local.address() == Some(from)
                        && other.remote == stream.local_addr().ok()
                        && other.owner.is_none()
                        && other.inode != 0
                };
                let is_seen = || sockets::like(at).iter().any(is_foreign);
                if !is_isolated && is_seen() && is_seen() {
                    return Ok(false);
                }
                (stream.into(), None)
            }
            Some(Listener::Udp(socket, known)) => {
                let local = socket.local_addr()?;
                let is_own = |from: &SocketAddr| is_isolated || holds_port(at, *from);
                let sender = socket.peek_from(&mut []).ok().map(|(_, from)| from).filter(is_own);
                let connected = sockets::like(at)
                    .into_iter()
                    .filter(|other| other.owner.is_some() && other.remote == Some(local))
                    .filter_map(|other| other.local.address());
                let new = sender.into_iter().chain(connected).find(|from| !known.contains(from));
                let Some(peer) = new else { return Ok(false) };
                known.push(peer);
                (socket.try_clone()?.into(), Some(peer))
            }
            None => return Ok(false),
        };
        self.add(connection, socket, peer);
        Ok(true)
    }

    /// Says whether the connection is there.
    pub fn send(&mut self, connection: Connection, bytes: &[u8]) -> bool {
        let Some(link) = self.open.get_mut(&connection) else { return false };
        match link.peer {
            Some(peer) if !self.is_isolated && !holds_port(&Place::Udp(peer), peer) => false,
            Some(peer) => {
                let longest = LONGEST_DATAGRAM + if peer.is_ipv6() { 20 } else { 0 };
                let bytes = &bytes[..bytes.len().min(longest)];
                rustix::net::sendto(&link.socket, bytes, SendFlags::DONTWAIT, &peer).is_ok()
            }
            None => {
                link.unsent.extend(bytes);
                link.flush();
                true
            }
        }
    }

    pub fn shut_down(&mut self, connection: Connection) {
        if let Some(link) = self.open.get(&connection) {
            let _ = rustix::net::shutdown(&link.socket, Shutdown::Write);
        }
    }

    pub fn close(&mut self, connection: Connection) {
        self.open.remove(&connection);
    }

    pub fn close_all(&mut self) {
        self.open.clear();
    }

    /// Sends what waits, and gives what has come. Says whether anything moved.
    pub fn exchange(&mut self, mut take: impl FnMut(&[u8])) -> bool {
        let (mut buffer, mut moved) = ([0; 1 << 16], false);
        let is_isolated = self.is_isolated;
        // What is taken from a shared socket could be the first sign of another dial.
        let is_news = |link: &Link, listeners: &HashMap<Place, Listener>| {
            listeners.iter().any(|(at, listener)| match listener {
                Listener::Udp(socket, known) if link.peer.is_some_and(|p| known.contains(&p)) => {
                    socket.peek_from(&mut []).is_ok_and(|(_, from)| {
                        !known.contains(&from) && (is_isolated || holds_port(at, from))
                    })
                }
                _ => false,
            })
        };
        for link in self.open.values_mut() {
            moved |= link.flush();
            if !is_news(link, &self.listeners)
                && let Ok((length @ 1.., _)) =
                    rustix::net::recv(&link.socket, &mut buffer[..], RecvFlags::DONTWAIT)
            {
                take(&buffer[..length]);
                moved = true;
            }
        }
        moved
    }
}

impl Link {
    fn flush(&mut self) -> bool {
        if self.unsent.is_empty() {
            return false;
        }
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        match rustix::net::send(&self.socket, self.unsent.make_contiguous(), flags) {
            Ok(length) => drop(self.unsent.drain(..length)),
            Err(Errno::AGAIN | Errno::INTR) => return false,
            Err(_) => self.unsent.clear(),
        }
        true
    }
}

/// Whether the target, and no other program, gets datagrams for `address`.
fn holds_port(kind: &Place, address: SocketAddr) -> bool {
    let mut all = sockets::like(kind);
    all.retain(|socket| {
        socket.local.address().is_some_and(|bound| {
            bound.port() == address.port()
                && (bound.ip().is_unspecified() || bound.ip() == address.ip())
        })
    });
    !all.is_empty() && all.iter().all(|socket| socket.owner.is_some())
}

fn connect_unix(path: &[u8], found: &Socket) -> rustix::io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    let connect = |address| rustix::net::connect(&socket, &address);
    if let [0, name @ ..] = path {
        connect(SocketAddrUnix::new_abstract_name(name)?)?;
    } else {
        // A relative path is from where the target is, or else from where it started.
        let path = Path::new(OsStr::from_bytes(path));
        let there = Path::new(&format!("/proc/{}/cwd", found.owner.unwrap_or(0))).join(path);
        let path = if there.exists() && !path.exists() { &there } else { path };
        connect(SocketAddrUnix::new(path)?)?;
    }
    Ok(socket)
}
