//! Receiving, on every kind of socket.

use linux_raw_sys::net as abi;
use statewalk_model::abi::Comparison;
use syscalls::Errno;

use super::inbox::Packet;
use super::socket::{Domain, Kind, Link, ends_read};
use crate::buffers::Buffers;
use crate::call::{Call, Reply, Stop};
use crate::files::{Events, FileId};
use crate::{Kernel, shim};

/// The outcome of a receive.
#[derive(Default)]
pub(super) struct Received {
    /// What the call returns.
    pub count: usize,
    /// For `msg_flags`.
    pub flags: u32,
    /// What came with the bytes. The caller takes over the references to its files.
    pub envelope: Option<Packet>,
}

/// All of a packet but its bytes. It has no references of its own to the files.
fn envelope(packet: &Packet) -> Packet {
    Packet {
        bytes: Vec::new(),
        from: packet.from.clone(),
        rights: packet.rights.clone(),
        ..*packet
    }
}

/// With `resumable`, a read of a stream may block partway and go on from `attempt.progress`.
pub(super) fn receive(
    call: &mut Call,
    file: FileId,
    buffers: &Buffers,
    flags: u32,
    resumable: bool,
) -> Reply<Received> {
    let socket = call.kernel.socket(file);
    if flags & abi::MSG_ERRQUEUE != 0 && socket.is_inet() {
        return receive_error(call, file, buffers);
    }
    if flags & abi::MSG_OOB != 0 && !socket.is_udp() {
        return Err(
            if socket.kind == Kind::Stream { Errno::EINVAL } else { Errno::EOPNOTSUPP }.into()
        );
    }
    if socket.needs_connection() && !socket.is_linked() {
        let is_unix_stream = (socket.domain, socket.kind) == (Domain::Unix, Kind::Stream);
        return Err(if is_unix_stream { Errno::EINVAL } else { Errno::ENOTCONN }.into());
    }
    let is_sctp = socket.is_sctp;
    let mut received = match socket.kind {
        Kind::Stream => receive_stream(call, file, buffers, flags, resumable)?,
        _ => receive_packet(call, file, buffers, flags)?,
    };
    let is_whole =
        received.flags & abi::MSG_TRUNC == 0 && call.kernel.socket(file).inbox.is_at_start();
    if is_sctp && received.count > 0 && is_whole {
        received.flags |= abi::MSG_EOR;
    }
    call.outside.charge_copy(received.count);
    if let Some(envelope) = received.envelope.as_ref().filter(|_| flags & abi::MSG_PEEK != 0) {
        envelope.rights.iter().for_each(|&passed| call.kernel.retain(passed));
    }
    Ok(received)
}

/// Copies out a datagram, and says if it was cut short.
fn unpack(call: &mut Call, packet: Packet, buffers: &Buffers, flags: u32) -> Reply<Received> {
    let copied = buffers.fill(call.machine, 0, &packet.bytes)?;
    Ok(Received {
        count: if flags & abi::MSG_TRUNC != 0 { packet.bytes.len() } else { copied },
        flags: if copied < packet.bytes.len() { abi::MSG_TRUNC } else { 0 },
        envelope: Some(packet),
    })
}

fn receive_error(call: &mut Call, file: FileId, buffers: &Buffers) -> Reply<Received> {
    let socket = call.kernel.socket_mut(file);
    let packet = socket.extras_mut().bounced.pop_front().ok_or(Errno::EAGAIN)?;
    socket.error = socket.extras().bounced.front().map(|_| Errno::ECONNREFUSED);
    let received = unpack(call, packet, buffers, 0)?;
    Ok(Received { flags: received.flags | abi::MSG_ERRQUEUE, ..received })
}

fn receive_packet(call: &mut Call, file: FileId, buffers: &Buffers, flags: u32) -> Reply<Received> {
    call.kernel.take_error(file)?;
    let socket = call.kernel.socket(file);
    if let Some(first) = socket.inbox.first() {
        if flags & abi::MSG_PEEK != 0 {
            return unpack(call, first.clone(), buffers, flags);
        }
        if socket.is_sctp {
            return receive_part(call, file, buffers);
        }
        let socket = call.kernel.socket_mut(file);
        socket.edges.note_output();
        let packet = socket.inbox.pop().unwrap_or_default();
        let rights = packet.rights.clone();
        return unpack(call, packet, buffers, flags)
            .inspect_err(|_| release_all(call.kernel, &rights));
    }
    match call.wait_on_socket(file, Events::IN, flags) {
        // A datagram socket that was shut down ends a wait, but has no end of file to poll for.
        Stop::Blocked(_) if socket.is_at_end() => Ok(Received::default()),
        _ if socket.is_at_end() && socket.needs_connection() => Ok(Received::default()),
        stop => Err(stop),
    }
}

/// SCTP keeps the rest of a message that does not fit, for the next read.
fn receive_part(call: &mut Call, file: FileId, buffers: &Buffers) -> Reply<Received> {
    let Some((packet, bytes)) = call.kernel.socket(file).inbox.iter().next() else {
        return Ok(Received::default());
    };
    let (count, envelope) = (buffers.fill(call.machine, 0, bytes)?, Some(envelope(packet)));
    call.kernel.socket_mut(file).inbox.consume(count);
    Ok(Received { count, flags: 0, envelope })
}

fn receive_stream(
    call: &mut Call,
    file: FileId,
    buffers: &Buffers,
    flags: u32,
    resumable: bool,
) -> Reply<Received> {
    let socket = call.kernel.socket(file);
    let (is_tcp, wanted) = (socket.is_tcp(), buffers.len());
    let is_peek = flags & abi::MSG_PEEK != 0;
    let before = if resumable && !is_peek { call.attempt.progress as usize } else { 0 };
    let had_input = !socket.inbox.is_empty();
    // The bytes that it waits for. A peek at a Unix socket is content with any.
    let least = match flags & abi::MSG_WAITALL {
        _ if is_peek && !is_tcp => 1,
        0 => socket.low_water_mark().min(wanted).max(1),
        _ => wanted.max(1),
    };
    if matches!(socket.link, Link::Client(_)) {
        let sizes = [wanted.saturating_sub(before), socket.inbox.unread()];
        let [wanted, present] = sizes.map(|size| (size as u32).to_le_bytes());
        shim::log_comparison(call.machine, Comparison::READ, [&wanted, &present]);
    }
    // A call that cannot go on from where it was takes nothing until there is enough.
    if !resumable
        && !ends_read(call.kernel, file, least)
        && let stop @ Stop::Blocked(_) = call.wait_for_bytes(file, least, flags)
    {
        return Err(stop);
    }
    let mut received = Received { count: before, ..Received::default() };
    let mut at_boundary = false;
    for (packet, bytes) in socket.inbox.iter() {
        let other_sender =
            received.envelope.as_ref().is_some_and(|first| first.sender != packet.sender)
                && socket.options.is_on(abi::SOL_SOCKET, abi::SO_PASSCRED);
        if received.count >= wanted || at_boundary || other_sender {
            at_boundary = true;
            break;
        }
        received.count += if is_tcp && flags & abi::MSG_TRUNC != 0 {
            bytes.len().min(wanted - received.count)
        } else {
            buffers.fill(call.machine, received.count, bytes)?
        };
        if !is_tcp {
            received.envelope = Some(envelope(packet));
            at_boundary = !packet.rights.is_empty();
        } else if socket.is_sctp {
            received.envelope = Some(Packet { from: socket.remote.clone(), ..envelope(packet) });
            at_boundary = true;
        }
    }
    let is_ending = socket.is_at_end() || socket.error.is_some();
    if received.count > before && !is_peek {
        consume(call.kernel, file, received.count - before);
    }
    if received.count == 0 && !had_input {
        if !(is_tcp && call.kernel.socket(file).finished) {
            call.kernel.take_error(file)?;
        }
        return if is_ending { Ok(received) } else { Err(call.wait_for_bytes(file, 1, flags)) };
    }
    // A peek leaves its bytes where they are, and starts again from the first.
    let awaited = if is_peek { least } else { 1 };
    if (1..least).contains(&received.count)
        && resumable
        && !at_boundary
        && !ends_read(call.kernel, file, awaited)
        && let stop @ Stop::Blocked(_) = call.wait_for_bytes(file, awaited, flags)
    {
        call.attempt.progress = received.count as u64;
        return Err(stop);
    }
    Ok(received)
}

/// Takes `count` bytes off a stream, and tells those for whom that is news.
fn consume(kernel: &mut Kernel, file: FileId, count: usize) {
    let socket = kernel.socket(file);
    // TCP wakes a writer only if it had run out of room.
    let wakes_writer = match socket.link {
        Link::Guest(other) if socket.is_tcp() => {
            !kernel.send_buffer(kernel.socket(other)).is_writable()
        }
        _ => true,
    };
    let lets_more_in = socket.arrived() < socket.inbox.unread();
    let socket = kernel.socket_mut(file);
    socket.inbox.consume(count);
    if wakes_writer {
        socket.edges.note_output();
    }
    if lets_more_in {
        socket.edges.note_input();
    }
}

pub(super) fn release_all(kernel: &mut Kernel, files: &[FileId]) {
    files.iter().for_each(|&file| kernel.release(file));
}
