//! How connections end, and what the other end sees of it.

use std::rc::Rc;

use linux_raw_sys::net as abi;
use syscalls::Errno;

use super::name::Name;
use super::socket::{Domain, Kind, Link, Socket};
use crate::Kernel;
use crate::call::{Call, Reply};
use crate::descriptors::Fd;
use crate::files::FileId;

impl Socket {
    /// Takes a TCP reset.
    pub(super) fn reset(&mut self, error: Errno) {
        (self.link, self.shut_read, self.shut_write) = (Link::Reset, true, true);
        self.fail(error);
    }

    /// Learns that the other end of its connection is gone. `abruptly` if bytes were lost.
    pub(super) fn orphan(&mut self, abruptly: bool) {
        if self.is_tcp() && abruptly && !self.is_over() {
            return self.reset(if self.finished { Errno::EPIPE } else { Errno::ECONNRESET });
        }
        (self.link, self.finished) = (Link::Orphaned, true);
        self.edges.note_state();
        if self.domain == Domain::Unix {
            self.shut_write = true;
            if abruptly {
                self.fail(Errno::ECONNRESET);
            }
        }
    }
}

/// Ends a socket's connection, or those that wait for it to accept them.
fn unlink(kernel: &mut Kernel, file: FileId, abruptly: bool) {
    let socket = kernel.socket_mut(file);
    match std::mem::replace(&mut socket.link, Link::None) {
        Link::Guest(other) if socket.needs_connection() => {
            kernel.socket_mut(other).orphan(abruptly)
        }
        Link::Listening(waiting) => {
            for connection in waiting {
                unlink(kernel, connection, true);
                kernel.release(connection);
            }
        }
        _ => {}
    }
}

/// Returns a socket to how it was before `connect` or `listen`.
pub(super) fn dissolve(kernel: &mut Kernel, file: FileId) {
    unlink(kernel, file, true);
    let socket = kernel.socket_mut(file);
    socket.remote = None;
    if socket.is_tcp() {
        let fresh = socket.fresh_copy();
        *socket = Socket {
            local: socket.local.take(),
            asked: socket.asked,
            edges: socket.edges,
            ..fresh
        };
        socket.edges.note_state();
    } else if socket.is_udp() {
        socket.local = socket.asked.map(Name::Inet);
    }
}

pub(crate) fn close(kernel: &mut Kernel, file: FileId) {
    let socket = kernel.socket(file);
    let abruptly =
        !socket.inbox.is_empty() || (socket.is_tcp() && socket.options.aborts_on_close());
    if (socket.domain, socket.kind) == (Domain::Unix, Kind::Datagram) {
        // Any number of sockets may be connected to this one.
        for other in 0..kernel.files.end() {
            if kernel.try_socket(other).is_some_and(|other| other.link == Link::Guest(file)) {
                let other = kernel.socket_mut(other);
                other.link = Link::Orphaned;
                other.edges.note_state();
            }
        }
    }
    if let Some(index) = kernel.net.bound.iter().position(|&bound| bound == file) {
        Rc::make_mut(&mut kernel.net).bound.remove(index);
    }
    unlink(kernel, file, abruptly);
    while let Some(packet) = kernel.socket_mut(file).inbox.pop() {
        packet.rights.into_iter().for_each(|passed| kernel.release(passed));
    }
}

pub(crate) fn shutdown(call: &mut Call, fd: Fd, how: u32) -> Reply {
    let file = call.socket_file(fd)?;
    crate::departure::note_closing(call, fd);
    let socket = call.kernel.socket_mut(file);
    if socket.domain == Domain::Netlink {
        return Err(Errno::EOPNOTSUPP.into());
    } else if how > abi::SHUT_RDWR {
        return Err(Errno::EINVAL.into());
    }
    let (reading, writing) = (how != abi::SHUT_WR, how != abi::SHUT_RD);
    if socket.is_tcp() && socket.is_listening() {
        if reading {
            dissolve(call.kernel, file);
        }
        return Ok(0);
    } else if socket.is_tcp() && (!socket.is_linked() || socket.is_over()) {
        return Err(Errno::ENOTCONN.into());
    }
    socket.shut_read |= reading;
    socket.shut_write |= writing;
    socket.edges.note_state();
    match socket.link {
        Link::Guest(other)
            if socket.needs_connection() && (writing || socket.domain == Domain::Unix) =>
        {
            let other = call.kernel.socket_mut(other);
            other.finished |= writing;
            other.shut_write |= reading && other.domain == Domain::Unix;
            other.edges.note_state();
        }
        // Programs wake a thread that reads a UDP socket this way, in spite of the error.
        _ if socket.is_udp() && socket.remote.is_none() => return Err(Errno::ENOTCONN.into()),
        _ => {}
    }
    Ok(0)
}
