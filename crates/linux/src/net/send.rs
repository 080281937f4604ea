//! Sending, on every kind of socket.

use std::net::SocketAddr;
use std::ops::Range;

use linux_raw_sys::general::SIGPIPE;
use linux_raw_sys::net as abi;
use syscalls::Errno;

use super::control::{Enclosures, Identity};
use super::inbox::Packet;
use super::name::{Name, RawName};
use super::netlink;
use super::ports::find_unix;
use super::socket::{DEFAULT_CAPACITY, Domain, Kind, Link};
use crate::buffers::Source;
use crate::call::{Call, Reply, Stop};
use crate::files::{Events, FileId};
use crate::outside::STREAM_CAPACITY;
use crate::{Kernel, events};

/// How many refused datagrams a socket keeps for `MSG_ERRQUEUE`.
const MOST_BOUNCED: usize = 64;

/// A message on its way out.
pub(super) struct Outgoing<'a> {
    pub source: Source<'a>,
    pub to: Option<&'a RawName>,
    pub enclosures: Enclosures,
    pub flags: u32,
    /// Whether it may block partway and go on from `attempt.progress`, or must stop short.
    pub resumable: bool,
}

/// The most that fits in an IP packet beside the headers.
pub(super) fn longest_datagram(to: SocketAddr) -> usize {
    if to.is_ipv4() { 65_507 } else { 65_527 }
}

pub(super) fn send(call: &mut Call, file: FileId, message: &Outgoing) -> Reply {
    let socket = call.kernel.socket(file);
    if message.flags & abi::MSG_OOB != 0 {
        if socket.kind == Kind::Stream {
            call.outside.note_unsupported(format_args!("send(MSG_OOB)"));
        }
        return Err(Errno::EOPNOTSUPP.into());
    }
    match (socket.domain, socket.kind) {
        (_, Kind::Stream) => send_stream(call, file, message),
        (Domain::Unix, _) => send_unix_packet(call, file, message),
        (Domain::Inet | Domain::Inet6, _) => send_udp(call, file, message),
        (Domain::Netlink, _) => {
            let requests = whole(call, message.source, DEFAULT_CAPACITY)?;
            netlink::answer(call, file, &requests)?;
            Ok(requests.len() as u64)
        }
    }
}

/// The bytes of a message that cannot be split.
fn whole(call: &mut Call, source: Source, longest: usize) -> Reply<Vec<u8>> {
    if source.len() > longest {
        return Err(Errno::EMSGSIZE.into());
    }
    let mut bytes = Vec::new();
    source.drain(call.machine, 0, longest, &mut bytes)?;
    call.outside.charge_copy(bytes.len());
    Ok(bytes)
}

/// Hands the fuzzer the bytes of `source` in `part`.
fn reply(call: &mut Call, client: u64, source: Source, part: Range<usize>) -> Reply {
    let room =
        (call.outside.reply_start + STREAM_CAPACITY).saturating_sub(call.outside.replies.len());
    source.drain(call.machine, part.start, room.min(part.len()), &mut call.outside.replies)?;
    call.outside.reply_ends.push((client, call.outside.replies.len()));
    call.outside.charge_copy(part.len());
    Ok(part.end as u64)
}

/// A packet for a Unix socket, with a reference to each of the files that it passes.
fn unix_packet(call: &mut Call, file: FileId, bytes: Vec<u8>, enclosures: &Enclosures) -> Packet {
    enclosures.rights.iter().for_each(|&passed| call.kernel.retain(passed));
    Packet {
        bytes,
        from: call.kernel.socket(file).local.clone(),
        to: None,
        sent: call.kernel.now,
        sender: enclosures.sender.unwrap_or_else(|| Identity::real(call)),
        rights: enclosures.rights.clone(),
    }
}

fn send_stream(call: &mut Call, file: FileId, message: &Outgoing) -> Reply {
    let socket = call.kernel.socket(file);
    let is_tcp = socket.is_tcp();
    let mut done = if message.resumable { call.attempt.progress as usize } else { 0 };
    if !is_tcp && message.to.is_some() {
        return Err(if socket.is_linked() { Errno::EISCONN } else { Errno::EOPNOTSUPP }.into());
    } else if !is_tcp && !socket.is_linked() {
        return Err(Errno::ENOTCONN.into());
    }
    if socket.shut_write || !socket.is_linked() {
        if done > 0 {
            return Ok(done as u64);
        }
        let pending = if is_tcp { call.kernel.take_error(file).err() } else { None };
        let error = pending.unwrap_or(Errno::EPIPE);
        if error == Errno::EPIPE && message.flags & abi::MSG_NOSIGNAL == 0 {
            call.raise(SIGPIPE);
        }
        return Err(error.into());
    }
    let length = message.source.len();
    let other = match socket.link {
        _ if done >= length => return Ok(done as u64),
        Link::Guest(other) => other,
        Link::Client(client) => {
            let Some(allowance) = socket.allowance else {
                return reply(call, client, message.source, done..length);
            };
            let count = (allowance as usize).min(length - done);
            reply(call, client, message.source, done..done + count)?;
            call.kernel.socket_mut(file).allowance = Some(allowance - count as u32);
            return wait_for_room(call, file, message, done + count);
        }
        _ => {
            // The first bytes to a closed end are taken, and answered with a reset.
            message.source.drain(call.machine, done, 1, &mut Vec::new())?;
            call.kernel.socket_mut(file).reset(Errno::EPIPE);
            return Ok(length as u64);
        }
    };
    let room = call.kernel.socket(other).room();
    if room > 0 {
        let mut bytes = Vec::new();
        let count = match message.source.drain(call.machine, done, room, &mut bytes) {
            Ok(count) => count,
            Err(stop) => return so_far(done, stop),
        };
        call.outside.charge_copy(count);
        let packet = match done {
            _ if is_tcp => Packet { bytes, ..Packet::default() },
            0 => unix_packet(call, file, bytes, &message.enclosures),
            _ => unix_packet(call, file, bytes, &Enclosures::default()),
        };
        call.kernel.socket_mut(other).deliver(packet);
        done += count;
    }
    wait_for_room(call, file, message, done)
}

fn so_far(done: usize, stop: Stop) -> Reply {
    if done > 0 { Ok(done as u64) } else { Err(stop) }
}

/// Ends a send to a stream that has taken `done` bytes, or has it wait to send the rest.
fn wait_for_room(call: &mut Call, file: FileId, message: &Outgoing, done: usize) -> Reply {
    if done == message.source.len() {
        return Ok(done as u64);
    }
    match call.wait_on_socket(file, Events::OUT, message.flags) {
        stop @ Stop::Blocked(_) if message.resumable => {
            call.attempt.progress = done as u64;
            Err(stop)
        }
        stop => so_far(done, stop),
    }
}

fn send_unix_packet(call: &mut Call, file: FileId, message: &Outgoing) -> Reply {
    call.kernel.take_error(file)?;
    let socket = call.kernel.socket(file);
    let other = match (message.to, &socket.link) {
        _ if socket.shut_write => return Err(Errno::EPIPE.into()),
        (Some(name), _) if socket.kind == Kind::Datagram => find_unix(call, Kind::Datagram, name)?,
        (_, &Link::Guest(other)) => other,
        (_, Link::Orphaned) => {
            super::teardown::dissolve(call.kernel, file);
            return Err(Errno::ECONNREFUSED.into());
        }
        _ => return Err(Errno::ENOTCONN.into()),
    };
    let bytes = whole(call, message.source, DEFAULT_CAPACITY)?;
    let receiver = call.kernel.socket(other);
    if !receiver.accepts_from(file) {
        return Err(Errno::EPERM.into());
    } else if receiver.shut_read {
        return Err(Errno::EPIPE.into());
    } else if receiver.room() == 0 {
        if call.kernel.socket(file).link == Link::Guest(other) {
            return Err(call.wait_on_socket(file, Events::OUT, message.flags));
        }
        return Err(events::retry_soon(
            call,
            call.patience(file, abi::SO_SNDTIMEO, message.flags)?,
        )
        .into());
    }
    let packet = unix_packet(call, file, bytes, &message.enclosures);
    call.kernel.socket_mut(other).deliver(packet);
    Ok(message.source.len() as u64)
}

fn send_udp(call: &mut Call, file: FileId, message: &Outgoing) -> Reply {
    let socket = call.kernel.socket(file);
    let to = match message.to {
        Some(name) => {
            Some(name.destination(socket)?).filter(|to| to.port() != 0).ok_or(Errno::EINVAL)?
        }
        None => socket.remote_address().ok_or(Errno::EDESTADDRREQ)?,
    };
    let mut from = call.kernel.route(file, to)?;
    if let Some(ip) = message.enclosures.source.filter(|ip| ip.is_ipv4() == to.is_ipv4()) {
        from.set_ip(ip);
    }
    if message.source.len() > longest_datagram(to) {
        return Err(Errno::EMSGSIZE.into());
    }
    call.kernel.take_error(file)?;
    if call.kernel.socket(file).shut_write {
        return Err(Errno::EPIPE.into());
    }
    if let Some(client) = call.kernel.udp_client(from, to) {
        return reply(call, client, message.source, 0..message.source.len());
    }
    let bytes = whole(call, message.source, longest_datagram(to))?;
    let receiver = call.kernel.receiver(Kind::Datagram, from, to);
    if receiver.is_none()
        && let Some(client) = call.kernel.dial(file, from, to)
    {
        return reply(call, client, message.source, 0..message.source.len());
    }
    match receiver {
        Some(receiver) => call.kernel.deliver_datagram(receiver, from, to, bytes),
        None => call.kernel.bounce(file, to, bytes),
    }
    Ok(message.source.len() as u64)
}

impl Kernel {
    /// Gives a UDP socket a datagram, which is lost if it has no room.
    pub(super) fn deliver_datagram(
        &mut self,
        file: FileId,
        from: SocketAddr,
        to: SocketAddr,
        bytes: Vec<u8>,
    ) {
        let packet = Packet {
            bytes,
            from: Some(Name::Inet(from)),
            to: Some(to),
            sent: self.now,
            ..Packet::default()
        };
        let socket = self.socket_mut(file);
        if socket.room() > 0 {
            socket.deliver(packet);
        }
    }

    /// Tells a UDP socket that the port it sent to is closed, if it is one that hears of such things.
    fn bounce(&mut self, file: FileId, to: SocketAddr, bytes: Vec<u8>) {
        let sent = self.now;
        let socket = self.socket_mut(file);
        let keeps_errors = match to {
            SocketAddr::V4(_) => socket.options.is_on(abi::SOL_IP, abi::IP_RECVERR),
            SocketAddr::V6(_) => socket.options.is_on(abi::SOL_IPV6, abi::IPV6_RECVERR),
        };
        if keeps_errors && socket.bounced.len() < MOST_BOUNCED {
            socket.bounced.push_back(Packet {
                bytes,
                from: Some(Name::Inet(to)),
                to: Some(to),
                sent,
                ..Packet::default()
            });
        }
        if keeps_errors || socket.remote_address() == Some(to) {
            socket.fail(Errno::ECONNREFUSED);
        }
    }
}
