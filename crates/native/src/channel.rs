//! The player's end of one connection. Nothing here blocks.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, Shutdown, sockopt};
use statewalk_machine::native::{set_segment_size, unsent_bytes};
use statewalk_runner::Place;

use crate::processes;
use crate::sockets::{self, Socket};

const LONGEST_DATAGRAM: usize = 65_507;
/// The segment size of TCP on Ethernet.
const ETHERNET_SEGMENT: i32 = 1460;

pub struct Channel {
    socket: OwnedFd,
    /// Where the target's end is.
    pub peer: Place,
    /// Where that was at first, and where the last datagram came from.
    first_peer: Place,
    answerer: Option<SocketAddr>,
    unsent: VecDeque<u8>,
    /// For a stalled stream, the bytes that are still to be read.
    room: Option<usize>,
    /// Whether the target's last byte has been read.
    has_ended: bool,
    /// A process that had the target's end, and the inode of that.
    holder: Option<(i32, u64)>,
}

/// The bytes that the target has written to a stalled stream: those that have arrived, and those
/// that it holds. A byte that is not acknowledged yet is in both, so their sum tells nothing.
pub type Backlog = [u64; 2];

/// What the target has done with a connection.
#[derive(Clone, Copy)]
pub struct Status {
    pub is_closed: bool,
    /// One of its threads waits for more.
    pub is_awaited: bool,
    /// It is known to have read all that was sent.
    pub is_read: bool,
}

/// Makes a TCP socket that has yet to connect or accept like the client that statewalk emulates:
/// on Ethernet, with the smallest receive buffer. On loopback a stalled one would take megabytes.
pub fn narrow(socket: &impl AsFd) -> std::io::Result<()> {
    // Linux raises the size to its least.
    sockopt::set_socket_recv_buffer_size(socket, 1)?;
    set_segment_size(socket.as_fd(), ETHERNET_SEGMENT)
}

impl Channel {
    pub fn new(socket: OwnedFd, peer: Place) -> Self {
        // Each message is to arrive by itself. Only TCP has the option.
        let _ = sockopt::set_tcp_nodelay(&socket, true);
        Self {
            socket,
            first_peer: peer.clone(),
            peer,
            answerer: None,
            unsent: VecDeque::new(),
            room: None,
            has_ended: false,
            holder: None,
        }
    }

    pub fn aim(&mut self, follows: bool) {
        let answerer = self.answerer.filter(|_| follows);
        self.peer = answerer.map_or_else(|| self.first_peer.clone(), Place::Udp);
    }

    /// Says whether that was possible.
    pub fn send(&mut self, bytes: &[u8]) -> bool {
        if let Place::Udp(peer) = self.peer {
            let longest = LONGEST_DATAGRAM + if peer.is_ipv6() { 20 } else { 0 };
            let bytes = &bytes[..bytes.len().min(longest)];
            return rustix::net::sendto(&self.socket, bytes, SendFlags::DONTWAIT, &peer).is_ok();
        }
        self.unsent.extend(bytes);
        self.flush();
        true
    }

    /// Sends what waits. Says whether anything moved.
    pub fn flush(&mut self) -> bool {
        if self.unsent.is_empty() {
            return false;
        }
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        match rustix::net::send(&self.socket, self.unsent.make_contiguous(), flags) {
            Ok(length) => drop(self.unsent.drain(..length)),
            Err(Errno::AGAIN | Errno::INTR) => return false,
            Err(_) => self.unsent.clear(),
        }
        true
    }

    /// Reads what has come, as far as a stall allows.
    pub fn receive<'a>(&mut self, buffer: &'a mut [u8]) -> &'a [u8] {
        let most = buffer.len().min(self.room.unwrap_or(usize::MAX));
        if most == 0 {
            return &[];
        }
        match rustix::net::recvfrom(&self.socket, &mut buffer[..most], RecvFlags::DONTWAIT) {
            Ok((length @ 1.., _, from)) => {
                self.answerer = from.and_then(|from| from.try_into().ok());
                self.room = self.room.map(|room| room - length);
                return &buffer[..length];
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => self.has_ended = true,
        }
        &[]
    }

    /// Reads only so many bytes more, or with none, everything again.
    pub fn limit(&mut self, room: Option<u32>) {
        self.room = room.map(|room| room as usize);
    }

    /// Whether an exchange may still move anything.
    pub fn is_active(&self) -> bool {
        !self.has_ended && self.room != Some(0)
    }

    /// What tells when an exchange would move something.
    pub fn readiness(&self) -> PollFd<'_> {
        let sends = if self.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        PollFd::new(&self.socket, PollFlags::IN | sends)
    }

    pub fn shut_down(&self) {
        let _ = rustix::net::shutdown(&self.socket, Shutdown::Write);
    }

    /// A client that has stopped reading resets the connection, even with nothing unread.
    pub fn close(self) {
        if self.room == Some(0) {
            let _ = sockopt::set_socket_linger(&self.socket, Some(Duration::ZERO));
        }
    }

    /// There is none unless the stream is stalled.
    pub fn backlog(&mut self) -> Option<Backlog> {
        let arrived = rustix::io::ioctl_fionread(&self.socket).unwrap_or(0);
        // What is still to be read counts down, and so shows each write too.
        let arrived = arrived.wrapping_sub(self.room? as u64);
        Some([arrived, self.far_unsent()])
    }

    /// The bytes that the target's end has yet to get rid of. A `fill` asks thousands of times,
    /// and one reading of /proc/net/tcp takes milliseconds, so the socket itself is asked if it can be.
    fn far_unsent(&mut self) -> u64 {
        if !matches!(self.peer, Place::Tcp(_)) {
            return 0;
        }
        let copy = self.holder.and_then(|(process, inode)| processes::copy_socket(process, inode));
        copy.and_then(|copy| unsent_bytes(copy.as_fd()).ok()).unwrap_or_else(|| {
            let end = self.far_ends().pop();
            self.holder = end.as_ref().and_then(|end| Some((end.owner?, end.inode)));
            end.map_or(0, |end| end.unsent)
        })
    }

    /// `awaited` has the inodes of the sockets on which the target waits for input.
    pub fn status(&self, awaited: &[u64]) -> Status {
        let ends = self.far_ends();
        let is_awaited = |end: &Socket| awaited.contains(&end.inode);
        let is_unix = matches!(self.peer, Place::Unix(_));
        Status {
            is_closed: ends.iter().all(|end| end.owner.is_none())
                && (self.has_ended || ends.is_empty() && !is_unix),
            is_awaited: match is_unix {
                true => !ends.is_empty() && ends.iter().all(is_awaited),
                false => ends.iter().any(is_awaited),
            },
            is_read: !is_unix && ends.iter().all(|end| end.unread == 0),
        }
    }

    /// The sockets that may be the target's end. /proc does not tell apart the connections to one
    /// Unix socket, and several UDP sockets may share a port.
    fn far_ends(&self) -> Vec<Socket> {
        if let Place::Unix(path) = &self.peer {
            return sockets::accepted(path);
        }
        let near = rustix::net::getsockname(&self.socket).ok();
        let near = near.and_then(|name| SocketAddr::try_from(name).ok()).map(|it| it.port());
        let mut all = sockets::like(&self.peer);
        all.retain(|end| {
            end.local.port() == self.peer.port()
                && match end.remote {
                    Some(remote) => Some(remote.port()) == near,
                    None => matches!(self.peer, Place::Udp(_)),
                }
        });
        all
    }
}
