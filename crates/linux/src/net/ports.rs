//! Which socket has which name, and so who gets a connection or a datagram.

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::rc::Rc;

use linux_raw_sys::net as abi;
use statewalk_model::Transport;
use syscalls::Errno;

use super::Client;
use super::answerers::Answerers;
use super::dials::Dials;
use super::groups::{is_broadcast, is_for_many};
use super::interfaces::{ETHERNET, interface_of, loopback_like};
use super::name::{Name, RawName};
use super::socket::{Kind, Socket};
use super::unix_dials::UnixDials;
use crate::call::{Call, Reply};
use crate::files::FileId;
use crate::{Kernel, fs};

/// Linux's default for `net.ipv4.ip_local_port_range`.
pub(super) const EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;

#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    /// The sockets that have taken a name, in that order. Accepted ones only borrow theirs.
    pub(super) bound: Vec<FileId>,
    /// How many ephemeral ports have been tried.
    ports_tried: usize,
    /// How many clients the fuzzer has had.
    pub(super) clients_made: u64,
    /// The fuzzer's clients that have no connection.
    pub(super) datagram_clients: Vec<Client>,
    pub(super) answerers: Answerers,
    pub(super) dials: Dials,
    pub(super) unix_dials: UnixDials,
}

/// Whether a socket bound to `bound` gets what is sent to `ip`.
pub(super) fn covers(socket: &Socket, bound: IpAddr, ip: IpAddr) -> bool {
    let same_family = bound.is_ipv4() == ip.is_ipv4();
    bound == ip
        || (bound.is_unspecified() && (same_family || (bound.is_ipv6() && !socket.is_v6_only())))
}

/// Whether `holder` keeps `socket` from having `address`.
fn excludes(holder: &Socket, socket: &Socket, address: SocketAddr) -> bool {
    let held = holder.address();
    let both =
        |option| [holder, socket].iter().all(|one| one.options.is_on(abi::SOL_SOCKET, option));
    held.port() == address.port()
        && (covers(holder, held.ip(), address.ip()) || covers(socket, address.ip(), held.ip()))
        && holder.device().zip(socket.device()).is_none_or(|(one, other)| one.index == other.index)
        && !both(abi::SO_REUSEPORT)
        && (holder.is_listening() || !both(abi::SO_REUSEADDR))
}

impl Kernel {
    pub(super) fn bound_sockets(&self) -> impl Iterator<Item = (FileId, &Socket)> {
        self.net.bound.iter().map(|&file| (file, self.socket(file)))
    }

    pub(super) fn inet_sockets(
        &self,
        transport: Transport,
    ) -> impl Iterator<Item = (FileId, &Socket)> {
        self.bound_sockets().filter(move |(_, it)| it.is_inet() && it.transport() == transport)
    }

    pub(super) fn give_name(&mut self, file: FileId, name: Name) {
        self.socket_mut(file).local = Some(name);
        if !self.net.bound.contains(&file) {
            Rc::make_mut(&mut self.net).bound.push(file);
        }
    }

    pub(super) fn is_taken(&self, file: FileId, address: SocketAddr) -> bool {
        let socket = self.socket(file);
        self.inet_sockets(socket.transport())
            .any(|(other, holder)| other != file && excludes(holder, socket, address))
    }

    /// Gives a socket `address`, with an ephemeral port in place of 0.
    pub(super) fn bind_inet(
        &mut self,
        file: FileId,
        mut address: SocketAddr,
    ) -> Result<SocketAddr, Errno> {
        if address.port() == 0 {
            address
                .set_port(self.free_port(self.socket(file).transport()).ok_or(Errno::EADDRINUSE)?);
        } else if self.is_taken(file, address) {
            return Err(Errno::EADDRINUSE);
        }
        self.give_name(file, Name::Inet(address));
        Ok(address)
    }

    /// A socket's address, once it has a port.
    pub(super) fn ensure_port(&mut self, file: FileId) -> Result<SocketAddr, Errno> {
        let address = self.socket(file).address();
        if address.port() == 0 { self.bind_inet(file, address) } else { Ok(address) }
    }

    fn free_port(&mut self, transport: Transport) -> Option<u16> {
        (0..EPHEMERAL_PORTS.len()).find_map(|_| {
            let port =
                EPHEMERAL_PORTS.start() + (self.net.ports_tried % EPHEMERAL_PORTS.len()) as u16;
            Rc::make_mut(&mut self.net).ports_tried += 1;
            self.inet_sockets(transport)
                .all(|(_, socket)| socket.address().port() != port)
                .then_some(port)
        })
    }

    /// The address that a socket's packets to `to` come from. Any address that a socket has been
    /// bound to, or that the fuzzer answers, counts as this machine's. Beyond the machine, only
    /// datagrams go anywhere: to the link of `eth0`, and to the fuzzer's clients.
    pub(super) fn route(&mut self, file: FileId, to: SocketAddr) -> Result<SocketAddr, Errno> {
        let ip = to.ip();
        let kind = self.socket(file).kind;
        let is_to_group = kind == Kind::Datagram && is_for_many(ip);
        let may_broadcast = self.socket(file).options.is_on(abi::SOL_SOCKET, abi::SO_BROADCAST);
        if is_to_group && is_broadcast(ip) && !may_broadcast {
            return Err(Errno::EACCES);
        }
        let is_client =
            || self.net.datagram_clients.iter().any(|it| !it.is_backend && it.from.ip() == ip);
        let is_by_ethernet = kind == Kind::Datagram
            && interface_of(ip).is_none()
            && (ETHERNET.is_on_link(ip) || is_client());
        let is_local = interface_of(ip).is_some()
            || is_to_group
            || is_by_ethernet
            || self.net.dials.answers(self.socket(file).transport(), to)
            || self
                .bound_sockets()
                .any(|(_, socket)| socket.asked.is_some_and(|asked| asked.ip() == ip));
        let own = self.socket(file).address().ip();
        if !is_local || (!own.is_unspecified() && own.is_ipv4() != ip.is_ipv4()) {
            self.note_refusal(file, to);
            return Err(Errno::ENETUNREACH);
        }
        let mut from = self.ensure_port(file)?;
        if is_to_group && (own.is_unspecified() || is_for_many(own)) {
            from.set_ip(self.socket(file).group_interface(ip).address_like(ip));
        } else if own.is_unspecified() || is_for_many(own) {
            from.set_ip(match ip.is_loopback() {
                true => loopback_like(ip),
                false if is_by_ethernet => ETHERNET.address_like(ip),
                false => ip,
            });
        }
        Ok(from)
    }

    /// The TCP listener or UDP socket that best matches a packet. Of equals it is the one bound
    /// first, where Linux would choose by a hash.
    pub(super) fn receiver(
        &self,
        transport: Transport,
        from: SocketAddr,
        to: SocketAddr,
    ) -> Option<FileId> {
        let matches = self.inet_sockets(transport).filter(|(_, socket)| {
            let bound = socket.address();
            bound.port() == to.port()
                && covers(socket, bound.ip(), to.ip())
                && socket.device().is_none_or(|one| {
                    is_for_many(to.ip()) || one.is_loopback() == to.ip().is_loopback()
                })
                && (socket.kind == Kind::Datagram || socket.is_listening())
                && socket.remote_address().is_none_or(|remote| remote == from)
        });
        let best = matches.min_by_key(|(_, socket)| {
            let bound = socket.address().ip();
            let has_device = socket.device().is_some();
            (socket.remote.is_none(), bound.is_unspecified(), !has_device, bound.is_ipv6())
        });
        best.map(|(file, _)| file)
    }

    /// Where a packet for `receiver` goes if a filter chooses among the sockets that share its port.
    pub(super) fn steer(&self, receiver: FileId, ends: [SocketAddr; 2], payload: &[u8]) -> FileId {
        let first = self.socket(receiver);
        if !first.options.is_on(abi::SOL_SOCKET, abi::SO_REUSEPORT) || first.remote.is_some() {
            return receiver;
        }
        let group = || {
            self.inet_sockets(first.transport()).filter(|(_, socket)| {
                socket.address() == first.address()
                    && socket.remote.is_none()
                    && socket.is_listening() == first.is_listening()
            })
        };
        let place = group()
            .find_map(|(_, socket)| socket.extras().filters.choose(first.kind, ends, payload));
        place.and_then(|place| group().nth(place)).map_or(receiver, |(file, _)| file)
    }

    /// The Unix socket of this `kind` with an abstract name.
    pub(super) fn abstract_socket(&self, kind: Kind, path: &[u8]) -> Option<FileId> {
        let found = self.bound_sockets().find(|(_, socket)| {
            socket.kind == kind
                && matches!(&socket.local, Some(Name::Unix(name)) if name.path == path)
        });
        found.map(|(file, _)| file)
    }
}

/// The Unix socket that `name` leads to, which must be of this `kind`.
pub(super) fn find_unix(call: &mut Call, kind: Kind, name: &RawName) -> Reply<FileId> {
    let path = name.path()?;
    if *path.first().ok_or(Errno::EINVAL)? == 0 {
        return Ok(call.kernel.abstract_socket(kind, path).ok_or(Errno::ECONNREFUSED)?);
    }
    let node = Some(fs::find_socket_node(call, path)?);
    // An inode's number may be used again, and then the newest socket has it.
    let holders = call.kernel.bound_sockets();
    match holders
        .filter(|(_, socket)| matches!(&socket.local, Some(Name::Unix(name)) if name.node == node))
        .last()
    {
        Some((file, socket)) if socket.kind == kind => Ok(file),
        Some(_) => Err(Errno::EPROTOTYPE.into()),
        None => Err(Errno::ECONNREFUSED.into()),
    }
}
