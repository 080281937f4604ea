//! The fuzzer's side of the network.

use std::net::SocketAddr;
use std::rc::Rc;

use super::inbox::Packet;
use super::interfaces::loopback_like;
use super::name::Name;
use super::ports::EPHEMERAL_PORTS;
use super::send::longest_datagram;
use super::socket::{Kind, Link};
use crate::Kernel;
use crate::files::FileId;

/// Clients have ports of their own, so that the guest's do not depend on how many there were.
const FIRST_PORT: u16 = *EPHEMERAL_PORTS.end() + 1;

/// How an endpoint is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Transport {
    /// A stream of bytes for each client.
    Tcp,
    /// One datagram for each message.
    Udp,
}

/// Somewhere that the target takes input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// Its protocol.
    pub transport: Transport,
    /// The address that it is bound to, which may be a wildcard.
    pub address: SocketAddr,
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scheme = match self.transport {
            Transport::Tcp => "tcp",
            Transport::Udp => "udp",
        };
        write!(out, "{scheme}://{}", self.address)
    }
}

/// One of the fuzzer's connections. It is valid in the kernel that made it and in later clones.
#[derive(Clone, Copy, Debug)]
pub struct Client {
    from: SocketAddr,
    to: SocketAddr,
    /// For TCP, the target's end, and the serial number that tells it from a later file.
    connection: Option<(FileId, u64)>,
}

/// What the target has done with a client's connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientStatus {
    /// It has closed its end, or has shut it down both ways.
    pub closed: bool,
    /// The bytes that it has yet to read.
    pub unread: usize,
    /// One of its threads is waiting for more.
    pub awaited: bool,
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

    /// Connects a new client from the loopback address, unless nothing is at `endpoint`.
    pub fn connect(&mut self, endpoint: Endpoint) -> Option<Client> {
        let serial = self.net.clients_made;
        let port = FIRST_PORT + (serial % u64::from(u16::MAX - FIRST_PORT)) as u16;
        let mut to = SocketAddr::new(endpoint.address.ip().to_canonical(), endpoint.address.port());
        let from = SocketAddr::new(loopback_like(to.ip()), port);
        if to.ip().is_unspecified() {
            to.set_ip(from.ip());
        }
        let connection = match endpoint.transport {
            Transport::Tcp => {
                let listener = self.receiver(Kind::Stream, from, to)?;
                let (local, remote) = (Some(Name::Inet(to)), Some(Name::Inet(from)));
                Some((self.admit(listener, Link::Client(serial), local, remote)?, serial))
            }
            Transport::Udp => {
                self.receiver(Kind::Datagram, from, to)?;
                Rc::make_mut(&mut self.net).udp_clients.push(from);
                None
            }
        };
        Rc::make_mut(&mut self.net).clients_made += 1;
        Some(Client { from, to, connection })
    }

    /// The socket that gets what `client` sends.
    fn served_by(&self, client: Client) -> Option<FileId> {
        match client.connection {
            Some((file, serial)) => {
                (self.try_socket(file)?.link == Link::Client(serial)).then_some(file)
            }
            None if self.net.udp_clients.contains(&client.from) => {
                self.receiver(Kind::Datagram, client.from, client.to)
            }
            None => None,
        }
    }

    /// Sends `bytes`, which are lost if the connection is closed. Over UDP they are one datagram,
    /// cut to the most that one can hold.
    pub fn send(&mut self, client: Client, bytes: &[u8]) {
        let Some(file) = self.served_by(client) else { return };
        if client.connection.is_none() {
            let bytes = &bytes[..bytes.len().min(longest_datagram(client.to))];
            self.deliver_datagram(file, client.from, client.to, bytes.to_vec());
        } else if !bytes.is_empty() {
            self.socket_mut(file).deliver(Packet { bytes: bytes.to_vec(), ..Packet::default() });
        }
    }

    /// Closes the client's end. The target can still read what it was sent.
    pub fn disconnect(&mut self, client: Client) {
        if client.connection.is_none() {
            Rc::make_mut(&mut self.net).udp_clients.retain(|&from| from != client.from);
        } else if let Some(file) = self.served_by(client) {
            self.socket_mut(file).orphan(false);
        }
    }

    /// How far the target has got with `client`. One that was disconnected counts as closed.
    pub fn client_status(&self, client: Client) -> ClientStatus {
        let Some(file) = self.served_by(client) else {
            return ClientStatus { closed: true, unread: 0, awaited: false };
        };
        let socket = self.socket(file);
        ClientStatus {
            closed: socket.shut_read && socket.shut_write,
            unread: socket.inbox.unread(),
            awaited: self.awaits_input(file),
        }
    }
}
