//! Opens and accepts the player's connections, and keeps them by number.

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::UnixListener;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::event::{Timespec, poll};
use statewalk_conversation::Connection;
use statewalk_model::{Source, is_group};
use statewalk_runner::{Action, Place};

use crate::channel::{Backlog, Channel, narrow};
use crate::dialling::{self, seen_from};
use crate::plan::{Move, Plan};
use crate::served;
use crate::sockets::{self, Socket};

/// More dials than a step can make.
const BACKLOG: i32 = 128;

enum Listener {
    /// For SCTP too, which has the same calls.
    Tcp(TcpListener),
    Unix(UnixListener),
    /// With the senders that have a connection.
    Udp(UdpSocket, Vec<SocketAddr>),
}

pub struct Channels<'a> {
    plan: &'a Plan,
    is_isolated: bool,
    /// The folder in which the target is started.
    directory: &'a Path,
    open: BTreeMap<Connection, Channel>,
    /// The connections that are open and have no number.
    detached: Vec<Channel>,
    /// Where the last connection was to go, and the target's socket that it went to.
    last_found: Option<(Place, Socket)>,
    listeners: HashMap<Place, Listener>,
    /// The inodes of the TCP sockets that the target had after start-up.
    first: Option<Vec<u64>>,
}

impl<'a> Channels<'a> {
    pub fn new(plan: &'a Plan, is_isolated: bool, directory: &'a Path) -> Self {
        Self {
            plan,
            is_isolated,
            directory,
            open: BTreeMap::new(),
            detached: Vec::new(),
            last_found: None,
            listeners: HashMap::new(),
            first: None,
        }
    }

    pub fn get(&self, connection: Connection) -> Option<&Channel> {
        self.open.get(&connection)
    }

    pub fn all(&self) -> impl Iterator<Item = &Channel> {
        self.open.values()
    }

    pub fn note_start(&mut self) {
        let any = Place::Tcp((Ipv4Addr::UNSPECIFIED, 0).into());
        self.first.get_or_insert_with(|| sockets::like(&any).iter().map(|s| s.inode).collect());
    }

    /// Makes connection 0, and gives its other end.
    pub fn pair(&mut self, port: u16) -> Result<TcpStream> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let near = dialling::connect(
            &Place::Tcp(listener.local_addr()?),
            Source::default(),
            self.plan.stalls(0),
        )?;
        let near = TcpStream::from(near.context("cannot connect on loopback")?);
        let (far, from) = listener.accept()?;
        ensure!(from == near.local_addr()?, "another program took the target's connection");
        self.open.insert(0, Channel::new(near.into(), Place::Tcp(listener.local_addr()?)));
        Ok(far)
    }

    /// Gives where it has connected, if the target is there yet.
    pub fn connect(
        &mut self,
        connection: Connection,
        to: &Place,
        is_new: bool,
        from: Source,
    ) -> Result<Option<Place>> {
        let will_stall = self.plan.stalls(connection);
        // SCTP is played only in the private network, where whoever listens is the target.
        if let Place::Sctp(address) = to {
            let peer = Place::Sctp(seen_from(*address, from));
            let Some(socket) = dialling::connect(&peer, from, will_stall)? else { return Ok(None) };
            self.open.insert(connection, Channel::new(socket, peer));
            return Ok(Some(to.clone()));
        }
        let old = self.first.as_deref().filter(|_| is_new);
        // A search reads of every socket, which is slow with thousands. In the private network a
        // TCP port is the target's or nobody's, and then the connection is refused.
        let is_lasting = self.is_isolated && !is_new && matches!(to, Place::Tcp(_));
        let known = self.last_found.take().filter(|(place, _)| is_lasting && place == to);
        let found = known.map_or_else(|| sockets::find(to, old), |(_, socket)| Ok(Some(socket)))?;
        let Some(found) = found else {
            // /proc shows the name that a Unix socket was bound to, which may have been renamed.
            let Some(socket) = (match to {
                Place::Unix(path) if self.is_isolated => {
                    dialling::connect_renamed(self.directory, path)
                }
                _ => None,
            }) else {
                return Ok(None);
            };
            self.open.insert(connection, Channel::new(socket, to.clone()));
            return Ok(Some(to.clone()));
        };
        let peer = match (&found.local, to) {
            (_, Place::Udp(group)) if is_group(group.ip()) => to.clone(),
            (Place::Tcp(address), _) => Place::Tcp(seen_from(*address, from)),
            (Place::Udp(address), _) => Place::Udp(seen_from(*address, from)),
            (Place::Unix(_) | Place::Sctp(_), _) => found.local.clone(),
        };
        let socket = match &peer {
            Place::Unix(path) => dialling::connect_unix(path, found.owner.unwrap_or(0)),
            _ => dialling::connect(&peer, from, will_stall)?,
        };
        let Some(socket) = socket else { return Ok(None) };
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
        self.open.insert(connection, Channel::new(socket, peer));
        let at = found.local.clone();
        self.last_found = is_lasting.then(|| (to.clone(), found));
        Ok(Some(at))
    }

    pub fn listen(&mut self, at: &Place) -> Result<()> {
        if self.listeners.contains_key(at) {
            return Ok(());
        }
        let address = match at {
            Place::Tcp(address) | Place::Udp(address) | Place::Sctp(address) => {
                sockets::reachable(*address)
            }
            Place::Unix(path) => {
                let listener = served::listen(self.directory, path)
                    .with_context(|| format!("cannot listen on {at}, which the target dials"))?;
                self.listeners.insert(at.clone(), Listener::Unix(listener));
                return Ok(());
            }
        };
        let is_stalled = |made: &Move| match &made.action {
            Action::Accept { connection, at: place } => {
                place == at && self.plan.stalls(*connection)
            }
            _ => false,
        };
        let bind = || -> Result<Listener> {
            if let Place::Udp(_) = at {
                let socket = UdpSocket::bind(address)?;
                return Ok(socket
                    .set_nonblocking(true)
                    .map(|()| Listener::Udp(socket, Vec::new()))?);
            }
            let socket = TcpListener::from(dialling::inet_socket(at)?);
            rustix::net::sockopt::set_socket_reuseaddr(&socket, true)?;
            rustix::net::bind(&socket, &address)?;
            rustix::net::listen(&socket, BACKLOG)?;
            if self.plan.moves.iter().any(is_stalled) {
                narrow(&socket)?;
            }
            Ok(socket.set_nonblocking(true).map(|()| Listener::Tcp(socket))?)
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
                (stream.into(), Place::Tcp(from))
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
                (socket.try_clone()?.into(), Place::Udp(peer))
            }
            Some(Listener::Unix(listener)) => {
                let Ok((stream, _)) = listener.accept() else { return Ok(false) };
                (stream.into(), at.clone())
            }
            None => return Ok(false),
        };
        self.open.insert(connection, Channel::new(socket, peer));
        Ok(true)
    }

    /// Chooses between the port that a UDP connection was opened to, and the one that answered it.
    pub fn aim(&mut self, connection: Connection, follows: bool) {
        self.open.get_mut(&connection).into_iter().for_each(|channel| channel.aim(follows));
    }

    /// Says whether the connection is there.
    pub fn send(&mut self, connection: Connection, bytes: &[u8]) -> bool {
        let Some(channel) = self.open.get_mut(&connection) else { return false };
        match channel.peer {
            Place::Udp(peer) if !self.is_isolated && !holds_port(&channel.peer, peer) => false,
            _ => channel.send(bytes),
        }
    }

    /// Reads only so many bytes more of a connection, or with none, everything again.
    pub fn limit(&mut self, connection: Connection, room: Option<u32>) {
        self.open.get_mut(&connection).into_iter().for_each(|channel| channel.limit(room));
    }

    /// That of each stalled connection.
    pub fn backlog(&mut self) -> Vec<Backlog> {
        self.open.values_mut().filter_map(Channel::backlog).collect()
    }

    pub fn shut_down(&mut self, connection: Connection) {
        self.get(connection).into_iter().for_each(Channel::shut_down);
    }

    pub fn close(&mut self, connection: Connection) {
        self.open.remove(&connection).into_iter().for_each(Channel::close);
    }

    pub fn detach(&mut self, connection: Connection) {
        self.detached.extend(self.open.remove(&connection));
    }

    pub fn close_detached(&mut self) {
        self.detached.drain(..).for_each(Channel::close);
    }

    pub fn close_all(&mut self) {
        self.open.clear();
        self.detached.clear();
    }

    /// Sends what waits, and gives what has come. Says whether anything moved.
    pub fn exchange(&mut self, mut take: impl FnMut(&[u8])) -> bool {
        let (mut buffer, mut moved) = ([0; 1 << 16], false);
        let is_isolated = self.is_isolated;
        // What is taken from a shared socket could be the first sign of another dial.
        let is_news = |channel: &Channel, listeners: &HashMap<Place, Listener>| {
            listeners.iter().any(|(at, listener)| match listener {
                Listener::Udp(socket, known)
                    if known.iter().any(|&it| channel.peer == Place::Udp(it)) =>
                {
                    socket.peek_from(&mut []).is_ok_and(|(_, from)| {
                        !known.contains(&from) && (is_isolated || holds_port(at, from))
                    })
                }
                _ => false,
            })
        };
        // Detached connections may be thousands, of which few have anything to say.
        let active = self.detached.iter_mut().filter(|it| it.is_active()).collect::<Vec<_>>();
        let mut waits: Vec<_> = active.iter().map(|it| it.readiness()).collect();
        let _ = poll(&mut waits, Some(&Timespec::default()));
        let are_ready: Vec<_> = waits.iter().map(|it| !it.revents().is_empty()).collect();
        let ready = active.into_iter().zip(are_ready).filter_map(|(it, is)| is.then_some(it));
        for channel in self.open.values_mut().chain(ready) {
            moved |= channel.flush();
            if !is_news(channel, &self.listeners)
                && let bytes @ [_, ..] = channel.receive(&mut buffer)
            {
                take(bytes);
                moved = true;
            }
        }
        moved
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
