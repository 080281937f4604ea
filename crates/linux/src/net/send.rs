//! Sending, on every kind of socket.

use linux_raw_sys::general::SIGPIPE;
use linux_raw_sys::net as abi;
use syscalls::Errno;

use super::connect::connect_tcp;
use super::control::{Ancillary, Identity};
use super::inbox::Packet;
use super::name::RawName;
use super::ports::find_unix;
use super::reader::reply;
use super::socket::{DEFAULT_CAPACITY, Domain, Kind, Link};
use super::{netlink, udp};
use crate::buffers::Source;
use crate::call::{Call, Reply, Stop};
use crate::events;
use crate::files::{Events, FileId};

/// `sendto` connects first. linux-raw-sys lacks the constant.
const MSG_FASTOPEN: u32 = 0x2000_0000;
/// A packet on a Unix socket must be this much smaller than its sender's `SO_SNDBUF`.
const UNIX_PACKET_MARGIN: usize = 32;

/// A message on its way out.
pub(super) struct Outgoing<'a> {
    pub source: Source<'a>,
    pub to: Option<&'a RawName>,
    pub ancillary: Ancillary,
    pub flags: u32,
    /// Whether it may block partway and go on from `attempt.progress`, or must stop short.
    pub resumable: bool,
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
        (Domain::Inet | Domain::Inet6, _) => udp::send(call, file, message),
        (Domain::Netlink, _) => {
            let requests = whole(call, message.source, DEFAULT_CAPACITY)?;
            netlink::answer(call, file, &requests)?;
            Ok(requests.len() as u64)
        }
    }
}

/// The bytes of a message that cannot be split.
pub(super) fn whole(call: &mut Call, source: Source, longest: usize) -> Reply<Vec<u8>> {
    if source.len() > longest {
        return Err(Errno::EMSGSIZE.into());
    }
    let mut bytes = Vec::new();
    source.drain(call.machine, 0, longest, &mut bytes)?;
    call.outside.charge_copy(bytes.len());
    Ok(bytes)
}

/// A packet for a Unix socket, with a reference to each of the files that it passes.
fn unix_packet(call: &mut Call, file: FileId, bytes: Vec<u8>, ancillary: &Ancillary) -> Packet {
    ancillary.rights.iter().for_each(|&passed| call.kernel.retain(passed));
    Packet {
        bytes,
        from: call.kernel.socket(file).local.clone(),
        sent: call.kernel.now,
        sender: ancillary.sender.unwrap_or_else(|| Identity::real(call)),
        rights: ancillary.rights.clone(),
        ..Packet::default()
    }
}

fn send_stream(call: &mut Call, file: FileId, message: &Outgoing) -> Reply {
    let is_tcp = call.kernel.socket(file).is_tcp();
    if is_tcp && message.flags & MSG_FASTOPEN != 0 && !call.attempt.repeated {
        connect_tcp(call.kernel, file, message.to.ok_or(Errno::EINVAL)?)?;
    }
    let socket = call.kernel.socket(file);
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
            let count = match length - done {
                rest if socket.reader.is_prompt() => rest,
                rest => call.kernel.send_buffer(socket).takes(rest),
            };
            if count > 0
                && let Err(stop) = reply(call, file, client, message.source, done..done + count)
            {
                return so_far(done, stop);
            }
            let sent = wait_for_room(call, file, message, done + count);
            if matches!(sent, Err(Stop::Error(Errno::EAGAIN))) {
                call.outside.traffic.count_refusal();
            }
            return sent;
        }
        _ => {
            // The first bytes to a closed end are taken, and answered with a reset.
            message.source.drain(call.machine, done, 1, &mut Vec::new())?;
            call.kernel.socket_mut(file).reset(Errno::EPIPE);
            return Ok(length as u64);
        }
    };
    let room = call.kernel.send_buffer(socket).takes(length - done);
    if room > 0 {
        let mut bytes = Vec::new();
        let count = match message.source.drain(call.machine, done, room, &mut bytes) {
            Ok(count) => count,
            Err(stop) => return so_far(done, stop),
        };
        call.outside.charge_copy(count);
        let packet = match done {
            _ if is_tcp => Packet { bytes, ..Packet::default() },
            0 => unix_packet(call, file, bytes, &message.ancillary),
            _ => unix_packet(call, file, bytes, &Ancillary::default()),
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
    let longest = socket.send_buffer_size() - UNIX_PACKET_MARGIN;
    let client = match (message.to, &socket.link) {
        (_, &Link::Client(client)) => Some(client),
        (Some(name), _) if socket.kind == Kind::Datagram => call.kernel.unix_client(name.path()?),
        _ => None,
    };
    if let Some(client) = client.filter(|_| !socket.shut_write) {
        let length =
            Some(message.source.len()).filter(|&it| it <= longest).ok_or(Errno::EMSGSIZE)?;
        return reply(call, file, client, message.source, 0..length).map(|()| length as u64);
    }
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
    let bytes = whole(call, message.source, longest)?;
    let receiver = call.kernel.socket(other);
    if !receiver.accepts_from(file) {
        return Err(Errno::EPERM.into());
    } else if receiver.shut_read {
        return Err(Errno::EPIPE.into());
    } else if !receiver.has_room_for(call.kernel.socket(file)) {
        if call.kernel.socket(file).link == Link::Guest(other) {
            return Err(call.wait_on_socket(file, Events::OUT, message.flags));
        }
        return Err(events::retry_soon(
            call,
            call.patience(file, abi::SO_SNDTIMEO, message.flags)?,
        )
        .into());
    }
    let packet = unix_packet(call, file, bytes, &message.ancillary);
    call.kernel.socket_mut(other).deliver(packet);
    Ok(message.source.len() as u64)
}
