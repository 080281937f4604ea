//! The fuzzer's side of the network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::rc::Rc;

use linux_raw_sys::general::O_RDWR;
use statewalk_model::{Endpoint, NEIGHBOUR, Source, Transport, address_like};

use super::groups::{is_broadcast, is_for_many};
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
    pub(super) transport: Transport,
    pub(super) serial: u64,
    /// For a connection, the guest's end. The serial number tells it from a later file.
    pub(super) file: Option<FileId>,
    /// The Unix datagram socket that it sends to.
    pub(super) mailbox: Option<FileId>,
    /// The guest dialled it.
    pub(super) is_backend: bool,
    pub(super) keeps_boundaries: bool,
}

impl Client {
    /// What marks its replies in [`Outside::reply_ends`](crate::Outside::reply_ends).
    pub fn serial(self) -> u64 {
        self.serial
    }

    /// The fuzzer's end, which is what the guest dialled if it did.
    pub fn own_end(self) -> Endpoint {
        Endpoint { transport: self.transport, address: self.from }
    }

    /// Whether each message arrives by itself, as opposed to joining a stream.
    pub fn keeps_boundaries(self) -> bool {
        self.keeps_boundaries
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
    /// The Internet sockets that listen, or take datagrams and are not connected, oldest first.
    pub fn endpoints(&self) -> Vec<Endpoint> {
        let mut endpoints = Vec::new();
        for (_, socket) in self.bound_sockets() {
            let takes_datagrams =
                socket.is_udp() && socket.asked.is_some() && socket.remote.is_none();
            if !(takes_datagrams || socket.is_tcp() && socket.is_listening()) {
                continue;
            }
            let endpoint = Endpoint { transport: socket.transport(), address: socket.address() };
            if endpoint.address.port() != 0 && !endpoints.contains(&endpoint) {
                endpoints.push(endpoint);
            }
        }
        endpoints
    }

    /// Connects a new client from the usual address, unless nothing is at `endpoint`.
    pub fn connect(&mut self, endpoint: Endpoint) -> Option<Client> {
        self.connect_from(endpoint, Source::default())
    }

    /// Connects a new client, unless nothing is at `endpoint` or `source` cannot reach it.
    pub fn connect_from(&mut self, endpoint: Endpoint, source: Source) -> Option<Client> {
        let serial = self.net.clients_made;
        let port = FIRST_PORT + (serial % u64::from(u16::MAX - FIRST_PORT)) as u16;
        if endpoint.transport == Transport::Unix {
            return self.connect_unix(endpoint, port);
        }
        let mut to = SocketAddr::new(endpoint.address.ip().to_canonical(), endpoint.address.port());
        let host = source.host.unwrap_or_else(|| self.usual_host(endpoint, to.ip()));
        let from = SocketAddr::new(host, source.port.unwrap_or(port));
        if to.ip().is_unspecified() {
            to.set_ip(if host.is_loopback() { LOOPBACK } else { ETHERNET }.address_like(host));
        }
        let is_martian = to.ip().is_loopback() && !host.is_loopback()
            || is_for_many(to.ip()) && source.host.is_some_and(|it| it.is_loopback());
        let is_twin = |it: &Client| (it.transport, it.from) == (endpoint.transport, from);
        if is_martian
            || from == to
            || from.is_ipv4() != to.is_ipv4()
            || self.net.datagram_clients.iter().any(is_twin)
        {
            return None;
        }
        let mut file = self.receiver(endpoint.transport, from, to)?;
        if self.socket(file).needs_connection() {
            let (local, remote) = (Some(Name::Inet(to)), Some(Name::Inet(from)));
            let is_taken = |it: &Socket| {
                matches!(it.link, Link::Client(_)) && it.local == local && it.remote == remote
            };
            let mut all = (0..self.files.end()).filter_map(|file| self.try_socket(file));
            if host.is_unspecified() || source.port.is_some() && all.any(is_taken) {
                return None;
            }
            file =
                self.admit(self.steer(file, [from, to], &[]), Link::Client(serial), local, remote)?;
        }
        Some(self.add_client(self.client_of(file, from, to)))
    }

    /// The loopback address, unless only `eth0` leads to `endpoint`.
    fn usual_host(&self, endpoint: Endpoint, to: IpAddr) -> IpAddr {
        let mut sockets = self.inet_sockets(endpoint.transport).map(|(_, socket)| socket);
        match sockets.find(|socket| socket.address() == endpoint.address).map(Socket::device) {
            None if is_for_many(to) => address_like(NEIGHBOUR, to),
            Some(Some(device)) if !device.is_loopback() => ETHERNET.address_like(to),
            _ => LOOPBACK.address_like(to),
        }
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
        self.add_client(self.client_of(file, from, to))
    }

    /// The next client, whose messages go to `file`. It exists once it has been added.
    pub(super) fn client_of(&self, file: FileId, from: SocketAddr, to: SocketAddr) -> Client {
        let socket = self.socket(file);
        Client {
            from,
            to,
            transport: socket.transport(),
            serial: self.net.clients_made,
            file: socket.needs_connection().then_some(file),
            mailbox: None,
            is_backend: false,
            keeps_boundaries: socket.keeps_boundaries(),
        }
    }

    pub(super) fn add_client(&mut self, client: Client) -> Client {
        let net = Rc::make_mut(&mut self.net);
        net.clients_made += 1;
        net.datagram_clients.extend(client.file.is_none().then_some(client));
        client
    }

    /// The client that gets a guest's datagram. Several sockets may have dialled one address, and
    /// each has a client of its own. A client with no address yet hears all that is for its port.
    pub(super) fn datagram_client(
        &self,
        transport: Transport,
        from: SocketAddr,
        to: SocketAddr,
    ) -> Option<Client> {
        let hears = |client: &&Client| match client.from.ip() {
            _ if (client.transport, client.from.port()) != (transport, to.port()) => false,
            own if client.is_backend => own == to.ip() && client.to.port() == from.port(),
            own => {
                own == to.ip()
                    || own.is_unspecified()
                    || is_broadcast(to.ip()) && !own.is_loopback()
            }
        };
        self.net.datagram_clients.iter().find(hears).copied()
    }

    /// The address of the client at the other end of an SCTP association.
    pub(super) fn associated(&self, id: u32) -> Option<SocketAddr> {
        let mut all = self.net.datagram_clients.iter().filter(|it| it.transport == Transport::Sctp);
        all.find(|client| u32::from(client.from.port()) == id).map(|client| client.from)
    }

    /// The socket that gets what `client` sends.
    fn served_by(&self, client: Client) -> Option<FileId> {
        match client.file {
            Some(file) => {
                (self.try_socket(file)?.link == Link::Client(client.serial)).then_some(file)
            }
            None if !self.net.datagram_clients.contains(&client) => None,
            None if client.mailbox.is_some() => client
                .mailbox
                .filter(|&it| self.try_socket(it).is_some_and(Socket::is_unix_mailbox)),
            None => {
                let followed = self.followed(client).map(|(file, _)| file);
                followed.or_else(|| self.receiver(client.transport, client.from, client.to))
            }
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
        if client.mailbox.is_some() {
            self.send_unix_datagram(client, file, bytes);
        } else if client.file.is_none() {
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
        let is_stream = |&file: &FileId| self.socket(file).kind == Kind::Stream;
        let Some(file) = self.served_by(client).filter(is_stream) else { return false };
        let reader = self.socket(file).reader;
        self.set_reader(file, allowance.map_or_else(Reader::default, |it| reader.stalled_after(it)))
    }

    /// Has `client` stop reading its stream, with the guest's send buffer as good as full. The
    /// guest did not write those bytes, so this is only for experiments. Says whether it is a stream.
    pub fn clog(&mut self, client: Client) -> bool {
        let file = self.served_by(client).filter(|&file| self.socket(file).kind == Kind::Stream);
        file.is_some_and(|it| {
            self.set_reader(it, Reader::clogged(self.socket(it).send_buffer_size()))
        })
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
            Rc::make_mut(&mut self.net).datagram_clients.retain(|&other| other != client);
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
