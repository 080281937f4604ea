//! Sending UDP datagrams.

use std::net::SocketAddr;

use linux_raw_sys::net::{self as abi, SOL_IP, SOL_IPV6};
use statewalk_model::Endpoint;
use syscalls::Errno;

use super::client::FIRST_PORT;
use super::control::Marks;
use super::groups::is_for_many;
use super::inbox::Packet;
use super::interfaces::{ETHERNET, interface_of};
use super::name::Name;
use super::reader::{note_sent, reply};
use super::send::{Outgoing, whole};
use super::socket::Socket;
use crate::Kernel;
use crate::buffers::Source;
use crate::call::{Call, Reply};
use crate::files::FileId;

/// How many refused datagrams a socket keeps for `MSG_ERRQUEUE`.
const MOST_BOUNCED: usize = 64;

/// The start of a datagram, which was sent with `MSG_MORE`.
#[derive(Clone, Debug)]
pub(super) struct Unfinished {
    to: SocketAddr,
    bytes: Vec<u8>,
}

/// The most that fits in an IP packet beside the headers.
pub(super) fn longest_datagram(to: SocketAddr) -> usize {
    if to.is_ipv4() { 65_507 } else { 65_527 }
}

pub(super) fn send(call: &mut Call, file: FileId, message: &Outgoing) -> Reply {
    let socket = call.kernel.socket(file);
    let to = match (&socket.extras().unfinished, message.to) {
        (Some(unfinished), _) => unfinished.to,
        (None, Some(name)) => {
            Some(name.destination(socket)?).filter(|to| to.port() != 0).ok_or(Errno::EINVAL)?
        }
        (None, None) => {
            let associated = || call.kernel.associated(message.ancillary.association?);
            socket.remote_address().or_else(associated).ok_or(Errno::EDESTADDRREQ)?
        }
    };
    let marks = message.ancillary.marks.or(socket.marks(to));
    let has_more = message.flags & abi::MSG_MORE != 0;
    let is_in_parts = has_more || socket.extras().unfinished.is_some();
    let start = is_in_parts.then(|| call.kernel.socket_mut(file).extras_mut().unfinished.take());
    let mut start = start.map(|start| start.map(|start| start.bytes).unwrap_or_default());

    let mut from = call.kernel.route(file, to)?;
    if let Some(ip) = message.ancillary.source.filter(|ip| ip.is_ipv4() == to.is_ipv4()) {
        from.set_ip(ip);
    }
    let length = message.source.len();
    if start.as_ref().map_or(0, Vec::len) + length > longest_datagram(to) {
        return Err(Errno::EMSGSIZE.into());
    }
    call.kernel.take_error(file)?;
    if call.kernel.socket(file).shut_write {
        return Err(Errno::EPIPE.into());
    }
    if let Some(bytes) = &mut start {
        bytes.append(&mut whole(call, message.source, length)?);
    }
    match start {
        Some(bytes) if has_more => {
            call.kernel.socket_mut(file).extras_mut().unfinished = Some(Unfinished { to, bytes });
        }
        Some(bytes) => transmit(call, file, [from, to], marks, Source::Kernel(&bytes))?,
        None => transmit(call, file, [from, to], marks, message.source)?,
    }
    Ok(length as u64)
}

/// Takes a datagram to a client, to the guest's sockets, or back to its sender.
fn transmit(
    call: &mut Call,
    file: FileId,
    [from, to]: [SocketAddr; 2],
    marks: Marks,
    source: Source,
) -> Reply<()> {
    let (length, transport) = (source.len(), call.kernel.socket(file).transport());
    if let Some(client) = call.kernel.datagram_client(transport, from, to) {
        call.kernel.note_answerer(client, from);
        return reply(call, file, client.serial(), source, 0..length);
    }
    let mut packet = Packet { marks, ..Packet::datagram(from, to, whole(call, source, length)?) };
    if is_for_many(to.ip()) {
        packet.interface = Some(call.kernel.socket(file).group_interface(to.ip()).index);
        for member in call.kernel.members(file, from, to) {
            call.kernel.deliver_datagram(member, packet.clone());
        }
        // A target that serves this port is announcing itself, and is no client of the group.
        if call.kernel.receiver(transport, from, to).is_some() {
            return Ok(());
        }
    } else if let Some(receiver) = call.kernel.receiver(transport, from, to)
        && call.kernel.socket(receiver).is_udp()
    {
        let receiver = call.kernel.steer(receiver, [from, to], &packet.bytes);
        call.kernel.deliver_datagram(receiver, packet);
        return Ok(());
    }
    if let Some(client) = call.kernel.dial(file, from, to) {
        return reply(call, file, client, source, 0..length);
    }
    call.outside.note_unheard(Endpoint { transport, address: to }, &packet.bytes);
    // A sender need never learn that its listeners have left, so its stream is still no hang.
    if is_for_many(to.ip()) || to.port() >= FIRST_PORT {
        note_sent(call, file, length);
    }
    // Nobody is at an address on the link to say that its port is closed.
    if !is_for_many(to.ip()) && (!ETHERNET.is_on_link(to.ip()) || interface_of(to.ip()).is_some()) {
        call.kernel.bounce(file, to, packet.bytes);
    }
    Ok(())
}

impl Socket {
    /// The hop limit and traffic class that the socket's options give a packet to `to`.
    fn marks(&self, to: SocketAddr) -> Marks {
        let is_multicast = to.ip().is_multicast();
        let (level, hops, class) = match (to, is_multicast) {
            (SocketAddr::V4(_), false) => (SOL_IP, abi::IP_TTL, abi::IP_TOS),
            (SocketAddr::V4(_), true) => (SOL_IP, abi::IP_MULTICAST_TTL, abi::IP_TOS),
            (SocketAddr::V6(_), false) => (SOL_IPV6, abi::IPV6_UNICAST_HOPS, abi::IPV6_TCLASS),
            (SocketAddr::V6(_), true) => (SOL_IPV6, abi::IPV6_MULTICAST_HOPS, abi::IPV6_TCLASS),
        };
        let byte = |name| self.options.number(level, name).map(|number| number as u8);
        Marks { hops: byte(hops).or(is_multicast.then_some(1)), class: byte(class) }
    }
}

impl Kernel {
    /// Gives a UDP socket a datagram, which is lost if it has no room.
    pub(super) fn deliver_datagram(&mut self, file: FileId, mut packet: Packet) {
        if let Some((from, to)) = packet.from.as_ref().and_then(Name::inet).zip(packet.to) {
            let Some(kept) = self.socket(file).extras().filters.keeps(from, to, &packet.bytes)
            else {
                return;
            };
            packet.bytes.truncate(kept);
        }
        let sent = self.now;
        let socket = self.socket_mut(file);
        // SCTP has no empty message.
        if !(socket.is_sctp && packet.bytes.is_empty())
            && socket.inbox.weight() < socket.receive_capacity()
        {
            socket.deliver(Packet { sent, ..packet });
        }
    }

    /// Tells a UDP socket that the port it sent to is closed, if it is one that hears of such things.
    fn bounce(&mut self, file: FileId, to: SocketAddr, bytes: Vec<u8>) {
        let sent = self.now;
        let socket = self.socket_mut(file);
        let keeps_errors = match to {
            SocketAddr::V4(_) => socket.options.is_on(SOL_IP, abi::IP_RECVERR),
            SocketAddr::V6(_) => socket.options.is_on(SOL_IPV6, abi::IPV6_RECVERR),
        };
        if keeps_errors && socket.extras().bounced.len() < MOST_BOUNCED {
            socket
                .extras_mut()
                .bounced
                .push_back(Packet { sent, ..Packet::datagram(to, to, bytes) });
        }
        if keeps_errors || socket.remote_address() == Some(to) {
            socket.fail(Errno::ECONNREFUSED);
        }
    }
}

impl Packet {
    pub fn datagram(from: SocketAddr, to: SocketAddr, bytes: Vec<u8>) -> Self {
        Self { bytes, from: Some(Name::Inet(from)), to: Some(to), ..Self::default() }
    }
}
