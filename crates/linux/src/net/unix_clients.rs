//! The fuzzer's clients of Unix sockets: streams, sequenced packets and datagrams.

use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;

use statewalk_model::{Endpoint, Transport};

use super::Client;
use super::inbox::Packet;
use super::name::{Name, UnixName};
use super::socket::{DEFAULT_CAPACITY, Kind, Link, Socket};
use crate::Kernel;
use crate::files::FileId;

/// The abstract name to which a datagram's answer is sent. It is as long as one that Linux chooses.
fn name_of(client: Client) -> Vec<u8> {
    format!("\0f{:04x}", client.from.port()).into_bytes()
}

impl Socket {
    /// Whether it is a Unix datagram socket that anyone can send to.
    pub(super) fn is_unix_mailbox(&self) -> bool {
        matches!(self.local, Some(Name::Unix(_)))
            && self.kind == Kind::Datagram
            && !self.is_linked()
    }
}

impl Kernel {
    /// Whether `endpoint` is a Unix datagram socket of a target that has dialled a network address.
    /// A client binds one to hear answers, so it is no sign of a server.
    pub fn may_be_for_answers(&self, endpoint: Endpoint) -> bool {
        let file = self.unix_socket(endpoint.address.port());
        self.net.dials.has_tried && file.is_some_and(|file| self.socket(file).is_unix_mailbox())
    }

    /// The Unix sockets that take clients. Streams come first, oldest first, so
    /// that the other types never change the number of a stream.
    fn unix_sockets(&self) -> impl Iterator<Item = FileId> {
        let of_kind = |kind| {
            let takes_clients =
                |it: &Socket| it.is_listening() && !it.is_inet() || it.is_unix_mailbox();
            let all =
                self.bound_sockets().filter(move |(_, it)| it.kind == kind && takes_clients(it));
            all.map(|(file, _)| file)
        };
        [Kind::Stream, Kind::Seqpacket, Kind::Datagram].into_iter().flat_map(of_kind)
    }

    /// The endpoint of each Unix socket that takes clients.
    pub fn unix_endpoints(&self) -> impl Iterator<Item = Endpoint> {
        (1..=u16::MAX).zip(self.unix_sockets()).map(|(number, _)| Endpoint {
            transport: Transport::Unix,
            address: (Ipv4Addr::LOCALHOST, number).into(),
        })
    }

    /// Where a client finds a Unix socket. An abstract name starts with a zero.
    /// Some servers bind a temporary name, and then rename it.
    pub fn unix_path(&self, endpoint: Endpoint) -> Option<Vec<u8>> {
        let Name::Unix(name) =
            self.socket(self.unix_socket(endpoint.address.port())?).local.as_ref()?
        else {
            return None;
        };
        let Some(last) = name.node.and_then(|node| self.fs.name_of(node)) else {
            return Some(name.path.clone());
        };
        let folder = name.path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        Some([&name.path[..folder], last].concat())
    }

    fn unix_socket(&self, number: u16) -> Option<FileId> {
        self.unix_sockets().nth(usize::from(number).checked_sub(1)?)
    }

    /// `port` tells the client from the fuzzer's others.
    pub(super) fn connect_unix(&mut self, endpoint: Endpoint, port: u16) -> Option<Client> {
        let mut file = self.unix_socket(endpoint.address.port())?;
        let Socket { ref local, identity, kind, .. } = *self.socket(file);
        if kind != Kind::Datagram {
            file = self.admit(file, Link::Client(self.net.clients_made), local.clone(), None)?;
            // Servers commonly let only their own user in.
            self.socket_mut(file).identity = identity;
        }
        let from = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let mailbox = (kind == Kind::Datagram).then_some(file);
        Some(self.add_client(Client { mailbox, ..self.client_of(file, from, endpoint.address) }))
    }

    /// The serial number of the client that has this name.
    pub(super) fn unix_client(&self, path: &[u8]) -> Option<u64> {
        let mut all = self.net.datagram_clients.iter().filter(|it| it.transport == Transport::Unix);
        all.find(|&&client| name_of(client) == path).map(|client| client.serial())
    }

    pub(super) fn send_unix_datagram(&mut self, client: Client, file: FileId, bytes: &[u8]) {
        let name = UnixName { path: name_of(client), node: None };
        let packet = Packet {
            // More than a sender's buffer holds cannot be sent.
            bytes: bytes[..bytes.len().min(DEFAULT_CAPACITY / 2)].into(),
            from: Some(Name::Unix(Rc::new(name))),
            sender: self.socket(file).extras().owner,
            ..Packet::default()
        };
        self.deliver_datagram(file, packet);
    }
}
