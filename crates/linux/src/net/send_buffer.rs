//! How much a stream takes while nobody reads it, and where a write is cut.
//!
//! The figures are measured on Linux. tests/conformance/send_buffers.c holds them against it.

use linux_raw_sys::net as abi;

use super::inbox::OVERHEAD;
use super::socket::{DEFAULT_CAPACITY, Link, Socket};
use crate::Kernel;

/// The `SO_SNDBUF` that Linux gives a new TCP connection with Ethernet's segment size.
const TCP_SEND_BUFFER: usize = 69_120;
/// The least `SO_RCVBUF`.
pub(super) const LEAST_RECEIVE_BUFFER: usize = 2304;
/// About what a TCP connection on loopback holds, where segments and buffers are far larger.
const LOOPBACK_CAPACITY: usize = 2 << 20;
/// A write to a Unix stream goes in pieces of at most this size, each whole or not at all.
const LONGEST_UNIX_PIECE: usize = 36_544;

/// The bytes on their way from a writer to a reader.
#[derive(Clone, Copy)]
pub(super) struct SendBuffer {
    capacity: i64,
    /// It is negative while the reader is still to take that many bytes.
    queued: i64,
    /// For a Unix socket, the size of a piece. TCP can cut a write anywhere.
    piece: Option<usize>,
}

impl SendBuffer {
    /// How much of a write of `length` bytes it takes now.
    pub fn takes(self, length: usize) -> usize {
        let free = usize::try_from(self.capacity - self.queued).unwrap_or(0);
        length.min(free.next_multiple_of(self.piece.unwrap_or(1)))
    }

    /// Linux reports a socket as writable only when much is free, and programs rely on it: a
    /// small write that follows `POLLOUT` neither blocks nor falls short.
    pub fn is_writable(self) -> bool {
        match self.piece {
            None => self.queued * 3 <= self.capacity * 2,
            Some(_) => self.queued * 4 <= self.capacity,
        }
    }

    /// What a write of `count` bytes adds to the queue.
    pub fn weight(self, count: usize) -> i64 {
        (if self.piece.is_some() { count.max(OVERHEAD) } else { count }) as i64
    }
}

impl Socket {
    /// `SO_SNDBUF`, as `getsockopt` gives it.
    pub(super) fn send_buffer_size(&self) -> usize {
        let default = if self.is_tcp() { TCP_SEND_BUFFER } else { DEFAULT_CAPACITY };
        self.options.size(abi::SO_SNDBUF).unwrap_or(default)
    }

    /// `SO_RCVBUF`, as `getsockopt` gives it.
    pub(super) fn receive_buffer_size(&self) -> usize {
        self.options.size(abi::SO_RCVBUF).unwrap_or(DEFAULT_CAPACITY)
    }
}

impl Kernel {
    /// The buffer that a stream socket writes to.
    pub(super) fn send_buffer(&self, socket: &Socket) -> SendBuffer {
        let size = socket.send_buffer_size();
        let (queued, tcp_capacity) = match socket.link {
            Link::Guest(other) => {
                let other = self.socket(other);
                let capacity = LOOPBACK_CAPACITY.max(size + other.receive_buffer_size());
                (other.inbox.weight() as i64, capacity)
            }
            // Half of `SO_SNDBUF` goes to bookkeeping. The client has the smallest buffer.
            _ => (socket.reader.queued(), size / 2 + LEAST_RECEIVE_BUFFER),
        };
        let piece = (!socket.is_tcp()).then(|| (size / 2 - 64).min(LONGEST_UNIX_PIECE));
        let capacity = if socket.is_tcp() { tcp_capacity } else { size };
        SendBuffer { capacity: capacity as i64, queued, piece }
    }
}
