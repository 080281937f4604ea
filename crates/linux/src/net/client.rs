//! The fuzzer's side of the network.

use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;

use linux_raw_sys::general::O_RDWR;
use statewalk_model::{Endpoint, Transport};

use super::inbox::Packet;
use super::interfaces::{ETHERNET, LOOPBACK};
use super::name::Name;
use super::options::Options;
use super::ports::EPHEMERAL_PORTS;
use super::reader::Reader;
use super::socket::{Domain, Kind, Link, Socket};
use super::udp::longest_datagram;
use crate::Kernel;
use crate::descriptors::{Descriptor, Fd};
use crate::files::{FileId, Object};

/// Clients have ports of their own, so that the guest's do not depend on how many there were.
pub(super) const FIRST_PORT: u16 = *EPHEMERAL_PORTS.end() + 1;

/// One of the fuzzer's connections. It is valid in the kernel that made it and in later clones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Client {
    /// The fuzzer's address, and the guest's.
    pub(super) from: SocketAddr,
    pub(super) to: SocketAddr,
    serial: u64,
    /// For a stream, the guest's end. The serial number tells it from a later file.
    pub(super) file: Option<FileId>,
}

impl Client {
    /// What marks its replies in [`Outside::reply_ends`](crate::Outside::reply_ends).
    pub fn serial(self) -> u64 {
        self.serial
    }

    /// The fuzzer's end, which is what the guest dialled if it did.
    pub fn own_end(self) -> Endpoint {
        let transport = if self.file.is_some() { Transport::Tcp } else { Transport::Udp };
        Endpoint { transport, address: self.from }
    }
}

/// What the target has done with a client's connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientStatus {
    /// It has closed its end, or has shut it down both ways.
    pub closed: bool,
    /// It will send no more.
    pub finished: bool,
    /// The bytes that it has yet to read.
    pub unread: usize,
    /// One of its threads is waiting for more.
    pub awaited: bool,
    /// Its send buffer is too full to be writable, as the client has stopped reading or is behind.
    pub stalled: bool,
}

impl Kernel {
    /// The TCP listeners and the UDP sockets that were bound and not connected, oldest first.
    pub fn endpoints(&self) -> Vec<Endpoint> {
        let mut endpoints = Vec::new();
        for (_, socket) in self.bound_sockets() {
            let transport = if socket.is_tcp() && socket.is_listening() {
                Transport::Tcp
            } else if socket.is_udp() && socket.asked.is_some() && socket.remote.is_none() {
                Transport::Udp
            } else {
                continue;
            };
            let endpoint = Endpoint { transport, address: socket.address() };
            if endpoint.address.port() != 0 && !endpoints.contains(&endpoint) {
                endpoints.push(endpoint);
            }
        }
        endpoints
    }

    /// The Unix stream sockets that listen, oldest first, with their paths.
    fn unix_listeners(&self) -> impl Iterator<Item = (FileId, &[u8])> {
        self.bound_sockets().filter_map(|(file, socket)| match &socket.local {
            Some(Name::Unix(name)) if socket.kind == Kind::Stream && socket.is_listening() => {
                Some((file, &name.path[..]))
            }
            _ => None,
        })
    }

    /// The endpoint and path of each Unix listener. An abstract name starts with a zero.
    pub fn unix_endpoints(&self) -> impl Iterator<Item = (Endpoint, &[u8])> {
        (1..=u16::MAX).zip(self.unix_listeners()).map(|(place, (_, path))| {
            (
                Endpoint {
                    transport: Transport::Unix,
                    address: (Ipv4Addr::LOCALHOST, place).into(),
                },
                path,
            )
        })
    }

    /// Connects a new client, unless nothing is at `endpoint`. It comes from the loopback address,
    /// or from that of `eth0` if the target listens only on that device or `endpoint` is a group that it has joined.
    pub fn connect(&mut self, endpoint: Endpoint) -> Option<Client> {
        let serial = self.net.clients_made;
        let port = FIRST_PORT + (serial % u64::from(u16::MAX - FIRST_PORT)) as u16;
        let mut to = SocketAddr::new(endpoint.address.ip().to_canonical(), endpoint.address.port());
        let kind = if endpoint.transport == Transport::Udp { Kind::Datagram } else { Kind::Stream };
        let mut sockets = self.inet_sockets(kind).map(|(_, socket)| socket);
        let serving = sockets.find(|socket| socket.address() == endpoint.address);
        let is_remote = serving.map_or(to.ip().is_multicast(), |socket| {
            socket.device().is_some_and(|one| !one.is_loopback())
        });
        drop(sockets);
        let interface = if is_remote { ETHERNET } else { LOOPBACK };
        let from = SocketAddr::new(interface.address_like(to.ip()), port);
        if to.ip().is_unspecified() {
            to.set_ip(from.ip());
        }
        let file = match endpoint.transport {
            Transport::Tcp => {
                let listener = self.steer(self.receiver(Kind::Stream, from, to)?, [from, to], &[]);
                let (local, remote) = (Some(Name::Inet(to)), Some(Name::Inet(from)));
                Some(self.admit(listener, Link::Client(serial), local, remote)?)
            }
            Transport::Unix => {
                let (listener, _) =
                    self.unix_listeners().nth(usize::from(to.port()).checked_sub(1)?)?;
                let Socket { ref local, identity, .. } = *self.socket(listener);
                let file = self.admit(listener, Link::Client(serial), local.clone(), None)?;
                // Servers commonly let only their own user in.
                self.socket_mut(file).identity = identity;
                Some(file)
            }
            Transport::Udp => self.receiver(Kind::Datagram, from, to).map(|_| None)?,
        };
        Some(self.new_client(from, to, file))
    }

    /// Gives the oldest process a connection from a new client as each of `descriptors`.
    pub fn connect_streams(&mut self, port: u16, descriptors: &[Fd]) -> Client {
        let [from, to] =
            [FIRST_PORT, port].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let socket = Socket {
            link: Link::Client(self.net.clients_made),
            local: Some(Name::Inet(to)),
            remote: Some(Name::Inet(from)),
            ..Socket::new(Domain::Inet, Kind::Stream, Options::default())
        };
        let file = self.open(Object::Socket(socket), O_RDWR);
        for &fd in descriptors {
            self.retain(file);
            let new = Descriptor { file, close_on_exec: false };
            if let Some(old) = self.processes[0].descriptors.replace(fd, Some(new)) {
                self.release(old.file);
            }
        }
        self.release(file);
        self.new_client(from, to, Some(file))
    }

    pub(super) fn new_client(
        &mut self,
        from: SocketAddr,
        to: SocketAddr,
        file: Option<FileId>,
    ) -> Client {
        let net = Rc::make_mut(&mut self.net);
        let client = Client { from, to, serial: net.clients_made, file };
        net.clients_made += 1;
        net.udp_clients.extend(file.is_none().then_some(client));
        client
    }

    /// The client that gets a guest's datagram. Several sockets may have
    /// dialled one address, and each has a client of its own.
    pub(super) fn udp_client(&self, from: SocketAddr, to: SocketAddr) -> Option<Client> {
        let hears = |client: &&Client| {
            client.from == to && (to.port() >= FIRST_PORT || client.to.port() == from.port())
        };
        self.net.udp_clients.iter().find(hears).copied()
    }

    /// The socket that gets what `client` sends.
    fn served_by(&self, client: Client) -> Option<FileId> {
        match client.file {
            Some(file) => {
                (self.try_socket(file)?.link == Link::Client(client.serial)).then_some(file)
            }
            None if self.net.udp_clients.contains(&client) => {
                let followed = self.followed(client).map(|(file, _)| file);
                followed.or_else(|| self.receiver(Kind::Datagram, client.from, client.to))
            }
            None => None,
        }
    }

    /// Whether `client` can still send: neither end has shut that direction of a stream.
    pub fn can_send(&self, client: Client) -> bool {
        self.served_by(client).is_some_and(|file| {
            let socket = self.socket(file);
            // TCP goes on delivering to a socket that was shut down for reading alone.
            let is_refused = socket.shut_read && (socket.shut_write || !socket.is_inet());
            !socket.finished && !is_refused
        })
    }

    /// Sends `bytes`, which are lost if the connection is closed. Over UDP they are one datagram,
    /// cut to the most that one can hold.
    pub fn send(&mut self, client: Client, bytes: &[u8]) {
        let Some(file) = self.served_by(client).filter(|_| self.can_send(client)) else { return };
        self.set_reader(file, self.socket(file).reader.caught_up());
        if client.file.is_none() {
            let bytes = &bytes[..bytes.len().min(longest_datagram(client.to))];
            let to = self.followed(client).map_or(client.to, |(_, address)| address);
            let file = self.steer(file, [client.from, to], bytes);
            self.deliver_datagram(file, Packet::datagram(client.from, to, bytes.to_vec()));
        } else if !bytes.is_empty() {
            let (sent, socket) = (self.now, self.socket_mut(file));
            let sender = socket.identity;
            socket.deliver(Packet { bytes: bytes.to_vec(), sent, sender, ..Packet::default() });
        }
    }

    /// Says whether that is a change.
    fn set_reader(&mut self, file: FileId, reader: Reader) -> bool {
        if self.socket(file).reader == reader {
            return false;
        }
        let was_writable = self.send_buffer(self.socket(file)).is_writable();
        let socket = self.socket_mut(file);
        socket.reader = reader;
        if !was_writable {
            socket.edges.note_state();
        }
        true
    }

    /// Tells the target that `client` will send no more. Says whether that is news.
    pub fn shut_down(&mut self, client: Client) -> bool {
        let Some(file) = self.served_by(client).filter(|_| client.file.is_some()) else {
            return false;
        };
        if self.socket(file).finished {
            return false;
        }
        let socket = self.socket_mut(file);
        socket.finished = true;
        socket.edges.note_state();
        true
    }

    /// Has `client` read only so many bytes more of its stream, or with none, everything again.
    /// The guest can still fill its send buffer after that. Says whether this is a change.
    pub fn limit_replies(&mut self, client: Client, allowance: Option<u32>) -> bool {
        let Some(file) = self.served_by(client).filter(|_| client.file.is_some()) else {
            return false;
        };
        let reader = self.socket(file).reader;
        self.set_reader(file, allowance.map_or_else(Reader::default, |it| reader.stalled_after(it)))
    }

    /// A number that grows with each write to `client` while that is stalled.
    pub fn backlog(&self, client: Client) -> i64 {
        let reader = self.served_by(client).map(|file| self.socket(file).reader);
        reader.filter(|reader| reader.is_stalled()).map_or(0, Reader::queued)
    }

    /// Closes the client's end. The target can still read what it was sent. Closing with bytes
    /// unread resets a connection, and so does a TCP client that has stopped reading.
    pub fn disconnect(&mut self, client: Client) {
        if client.file.is_none() {
            Rc::make_mut(&mut self.net).udp_clients.retain(|&other| other != client);
        } else if let Some(file) = self.served_by(client) {
            let socket = self.socket_mut(file);
            let (reader, is_tcp) = (socket.reader, socket.is_tcp());
            socket.orphan(
                reader.queued() > 0 || is_tcp && reader.is_stalled() && reader.queued() == 0,
            );
        }
    }

    /// How far the target has got with `client`. One that was disconnected counts as closed.
    pub fn client_status(&self, client: Client) -> ClientStatus {
        let Some(file) = self.served_by(client) else {
            return ClientStatus {
                closed: true,
                finished: true,
                unread: 0,
                awaited: false,
                stalled: false,
            };
        };
        let socket = self.socket(file);
        let awaits_accept =
            || self.deferred().any(|(listener, held)| held == file && self.awaits_input(listener));
        ClientStatus {
            closed: socket.shut_read && socket.shut_write,
            finished: socket.shut_write,
            unread: socket.inbox.unread(),
            awaited: self.awaits_input(file) || socket.is_deferred(self.now) && awaits_accept(),
            stalled: !socket.reader.is_prompt() && !self.send_buffer(socket).is_writable(),
        }
    }
}
