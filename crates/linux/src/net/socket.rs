//! A socket's state, and what it is ready for.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use linux_raw_sys::net as abi;
use statewalk_model::Transport;
use syscalls::Errno;

use super::control::Identity;
use super::extras::Extras;
use super::inbox::{Inbox, Packet};
use super::name::Name;
use super::options::Options;
use super::reader::Reader;
use crate::Kernel;
use crate::call::{Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::events::Edges;
use crate::files::{Events, FileId, Object};
use crate::time::Instant;
use crate::wait::Wait;

/// Linux's default for `net.core.rmem_default` and `wmem_default`.
pub(super) const DEFAULT_CAPACITY: usize = 208 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub(super) enum Domain {
    Unix = abi::AF_UNIX as u16,
    Inet = abi::AF_INET as u16,
    Inet6 = abi::AF_INET6 as u16,
    Netlink = abi::AF_NETLINK as u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Kind {
    Stream = abi::SOCK_STREAM as u8,
    Datagram = abi::SOCK_DGRAM as u8,
    Raw = abi::SOCK_RAW as u8,
    Seqpacket = abi::SOCK_SEQPACKET as u8,
}

/// Who is at the other end. A UDP socket has no link: each datagram finds its own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Link {
    None,
    /// The connections that wait to be accepted. It holds a reference to each.
    Listening(VecDeque<FileId>),
    /// Another socket, which changes this link when it closes.
    Guest(FileId),
    /// The fuzzer's client with this serial number.
    Client(u64),
    /// The other end has been closed.
    Orphaned,
    /// The TCP connection has been reset.
    Reset,
}

#[derive(Clone, Debug)]
pub(crate) struct Socket {
    pub(super) domain: Domain,
    pub(super) kind: Kind,
    /// An SCTP socket acts as a TCP one, or as a UDP one if it is of the one-to-many style.
    pub(super) is_sctp: bool,
    pub(super) local: Option<Name>,
    pub(super) remote: Option<Name>,
    /// The address that the guest gave to `bind`, before a connection narrowed it.
    pub(super) asked: Option<SocketAddr>,
    pub(super) link: Link,
    /// A non-blocking `connect` has yet to tell how it went.
    pub(super) connecting: bool,
    /// This end has shut down reading.
    pub(super) shut_read: bool,
    pub(super) shut_write: bool,
    /// The other end has said that it will send no more.
    pub(super) finished: bool,
    pub(super) error: Option<Errno>,
    /// How the fuzzer reads what it is sent from here.
    pub(super) reader: Reader,
    /// Under `TCP_DEFER_ACCEPT`: when `accept` gives this connection even if it has no input.
    pub(super) deferred_until: Option<Instant>,
    pub(super) inbox: Inbox,
    pub(super) extras: Option<Box<Extras>>,
    /// What `SO_PEERCRED` gives. A listener keeps its own here, for those who connect.
    pub(super) identity: Identity,
    pub(super) options: Options,
    /// Here `output` counts the room made in this socket's inbox, for those who send to it.
    pub(super) edges: Edges,
}

impl Socket {
    pub(super) fn new(domain: Domain, kind: Kind, options: Options) -> Self {
        Self {
            domain,
            kind,
            is_sctp: false,
            local: None,
            remote: None,
            asked: None,
            link: Link::None,
            connecting: false,
            shut_read: false,
            shut_write: false,
            finished: false,
            error: None,
            reader: Reader::default(),
            deferred_until: None,
            inbox: Inbox::default(),
            extras: None,
            identity: Identity::NOBODY,
            options,
            edges: Edges::default(),
        }
    }

    /// One of the same type with the same options, and no name or connection.
    pub(super) fn fresh_copy(&self) -> Self {
        Self { is_sctp: self.is_sctp, ..Self::new(self.domain, self.kind, self.options.clone()) }
    }

    /// Each transport has ports of its own.
    pub(super) fn transport(&self) -> Transport {
        match self.kind {
            _ if !self.is_inet() => Transport::Unix,
            _ if self.is_sctp => Transport::Sctp,
            Kind::Stream => Transport::Tcp,
            _ => Transport::Udp,
        }
    }

    /// Whether each message is read by itself.
    pub(super) fn keeps_boundaries(&self) -> bool {
        self.kind != Kind::Stream || self.is_sctp
    }

    pub(super) fn is_inet(&self) -> bool {
        matches!(self.domain, Domain::Inet | Domain::Inet6)
    }

    pub(crate) fn is_tcp(&self) -> bool {
        self.is_inet() && self.kind == Kind::Stream
    }

    pub(super) fn is_udp(&self) -> bool {
        self.is_inet() && self.kind == Kind::Datagram
    }

    pub(super) fn needs_connection(&self) -> bool {
        matches!(self.kind, Kind::Stream | Kind::Seqpacket)
    }

    /// Whether it listens, or is bound and takes datagrams from anyone.
    pub(crate) fn takes_clients(&self) -> bool {
        self.is_listening() || self.is_udp() && self.local.is_some() && self.remote.is_none()
    }

    pub(super) fn is_listening(&self) -> bool {
        matches!(self.link, Link::Listening(_))
    }

    /// Whether it has, or has had, a connection.
    pub(super) fn is_linked(&self) -> bool {
        !matches!(self.link, Link::None | Link::Listening(_))
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.shut_read || self.finished
    }

    /// Whether its TCP connection is over, by a reset or because both ends have finished.
    pub(super) fn is_over(&self) -> bool {
        self.is_tcp() && (self.link == Link::Reset || (self.finished && self.shut_write))
    }

    pub(super) fn is_v6_only(&self) -> bool {
        self.options.is_on(abi::SOL_IPV6, abi::IPV6_V6ONLY)
    }

    /// Its Internet address, which is a wildcard with port 0 until it is bound.
    pub(super) fn address(&self) -> SocketAddr {
        let wildcard = match self.domain {
            Domain::Inet6 => IpAddr::from(Ipv6Addr::UNSPECIFIED),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        };
        self.local.as_ref().and_then(Name::inet).unwrap_or(SocketAddr::new(wildcard, 0))
    }

    pub(super) fn remote_address(&self) -> Option<SocketAddr> {
        self.remote.as_ref()?.inet()
    }

    /// Whether a Unix socket takes one more packet from `sender`, who is charged for it.
    pub(super) fn has_room_for(&self, sender: &Self) -> bool {
        self.inbox.weight() < sender.send_buffer_size().max(DEFAULT_CAPACITY)
    }

    /// How much its inbox takes before datagrams are lost. A small `SO_RCVBUF` does not lower it:
    /// on Linux, a reader on another processor could have kept up.
    pub(super) fn receive_capacity(&self) -> usize {
        self.receive_buffer_size().max(DEFAULT_CAPACITY)
    }

    /// The unread bytes that have arrived. TCP lets in no more than an `SO_RCVBUF` that was set.
    pub(super) fn arrived(&self) -> usize {
        let limit = self.options.size(abi::SO_RCVBUF).filter(|_| self.is_tcp());
        self.inbox.unread().min(limit.map_or(usize::MAX, |size| size / 2))
    }

    /// `SO_RCVLOWAT`: the bytes that a blocking read of a stream waits for.
    pub(super) fn low_water_mark(&self) -> usize {
        self.options.size(abi::SO_RCVLOWAT).unwrap_or(1)
    }

    /// Whether it is a connection that `accept` must pass over for now.
    pub(super) fn is_deferred(&self, now: Instant) -> bool {
        self.deferred_until.is_some_and(|until| now < until)
            && self.inbox.is_empty()
            && !self.is_at_end()
    }

    pub(super) fn deliver(&mut self, packet: Packet) {
        self.inbox.push(packet, !self.keeps_boundaries());
        self.edges.note_input();
    }

    pub(super) fn fail(&mut self, error: Errno) {
        self.error = Some(error);
        self.edges.note_state();
    }
}

impl Kernel {
    pub(super) fn try_socket(&self, file: FileId) -> Option<&Socket> {
        match &self.files.get(file)?.object {
            Object::Socket(socket) => Some(socket),
            _ => None,
        }
    }

    pub(super) fn socket(&self, file: FileId) -> &Socket {
        self.try_socket(file).expect("the file was seen to be a socket")
    }

    pub(super) fn socket_mut(&mut self, file: FileId) -> &mut Socket {
        match &mut self.files[file].object {
            Object::Socket(socket) => socket,
            _ => unreachable!("the file was seen to be a socket"),
        }
    }

    /// Fails with a socket's pending error, which is told only once.
    pub(super) fn take_error(&mut self, file: FileId) -> Result<(), Errno> {
        let Some(error) = self.socket(file).error else { return Ok(()) };
        self.socket_mut(file).error = None;
        Err(error)
    }
}

impl Call<'_> {
    /// The file behind a descriptor that must be a socket's.
    pub(super) fn socket_file(&self, fd: Fd) -> Reply<FileId> {
        let file = self.file(fd)?;
        Ok(self.kernel.try_socket(file).map(|_| file).ok_or(Errno::ENOTSOCK)?)
    }

    /// Until when the call may wait, under the timeout `option`, or EAGAIN if it may not.
    pub(super) fn patience(&self, file: FileId, option: u32, flags: u32) -> Reply<Option<Instant>> {
        if flags & abi::MSG_DONTWAIT != 0 || self.kernel.files[file].is_nonblocking() {
            return Err(Errno::EAGAIN.into());
        }
        let deadline = self.deadline(self.kernel.socket(file).options.timeout(option));
        if self.is_due(deadline) { Err(Errno::EAGAIN.into()) } else { Ok(deadline) }
    }

    /// Waits until a stream has `count` unread bytes or has ended, if it may wait.
    pub(super) fn wait_for_bytes(&self, file: FileId, count: usize, flags: u32) -> Stop {
        match self.patience(file, abi::SO_RCVTIMEO, flags) {
            Ok(deadline) => Wait { bytes: count, ..Wait::file(file, Events::IN, deadline) }.into(),
            Err(stop) => stop,
        }
    }

    /// Waits until a socket is `IN` or `OUT`, if it may wait.
    pub(super) fn wait_on_socket(&self, file: FileId, events: Events, flags: u32) -> Stop {
        let option = if events == Events::IN { abi::SO_RCVTIMEO } else { abi::SO_SNDTIMEO };
        match self.patience(file, option, flags) {
            Ok(deadline) => {
                let mut wait = Wait::file(file, events, deadline);
                // An unread error queue, for one, must not end the wait over and over.
                wait.files[0].1 -= readiness(self.kernel, file);
                wait.into()
            }
            Err(stop) => stop,
        }
    }
}

pub(crate) fn readiness(kernel: &Kernel, file: FileId) -> Events {
    let socket = kernel.socket(file);
    let has_room = match &socket.link {
        Link::Listening(_) if kernel.acceptable(socket).is_none() && !socket.shut_read => {
            return Events::empty();
        }
        Link::Listening(_) => return Events::READABLE,
        _ if socket.shut_write => true,
        &Link::Guest(other) if socket.kind != Kind::Stream => {
            kernel.socket(other).has_room_for(socket)
        }
        Link::Client(_) if socket.reader.is_prompt() => true,
        Link::Guest(_) | Link::Client(_) => kernel.send_buffer(socket).is_writable(),
        _ => true,
    };
    let mut events = Events::empty();
    if has_room {
        events |= Events::WRITABLE;
        events.set(Events::WRBAND, !socket.is_tcp());
    }
    if socket.is_at_end() {
        events |= Events::READABLE | Events::RDHUP;
    } else if !socket.inbox.is_empty() {
        // Only TCP lets `SO_RCVLOWAT` decide this too.
        let is_enough = !socket.is_tcp() || ends_read(kernel, file, socket.low_water_mark());
        events.set(Events::READABLE, is_enough);
    }
    let unconnected = socket.needs_connection() && !socket.is_linked();
    events.set(Events::HUP, unconnected || (socket.is_at_end() && socket.shut_write));
    events.set(Events::ERR, socket.error.is_some() || !socket.extras().bounced.is_empty());
    events
}

/// Whether a read that waits for `count` unread bytes of a stream can go on.
pub(crate) fn ends_read(kernel: &Kernel, file: FileId, count: usize) -> bool {
    let socket = kernel.socket(file);
    // Nothing more can come if the writer is itself waiting for room.
    let is_full = || match socket.link {
        Link::Guest(other) => !kernel.send_buffer(kernel.socket(other)).is_writable(),
        _ => false,
    };
    socket.inbox.unread() >= count
        || socket.is_at_end()
        || socket.error.is_some()
        || !socket.is_linked()
        || is_full()
}

pub(crate) fn edges(kernel: &Kernel, socket: &Socket) -> Edges {
    match &socket.link {
        &Link::Guest(other) => Edges { output: kernel.socket(other).edges.output, ..socket.edges },
        // A deferred connection is news only once it can be accepted.
        Link::Listening(waiting) => {
            let is_deferred = |&&file: &&FileId| kernel.socket(file).is_deferred(kernel.now);
            let deferred = waiting.iter().filter(is_deferred).count() as u32;
            Edges { input: socket.edges.input.wrapping_sub(deferred), ..socket.edges }
        }
        _ => Edges { output: 0, ..socket.edges },
    }
}
