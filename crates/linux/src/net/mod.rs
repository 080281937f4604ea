//! Sockets, all in memory: between guests, and between a guest and the fuzzer's clients.

mod answerers;
mod client;
mod connect;
mod control;
mod dials;
mod extras;
mod failures;
mod filter;
mod groups;
mod inbox;
mod interfaces;
mod messages;
mod name;
mod netlink;
mod open;
mod options;
mod ports;
mod reach;
mod reader;
mod receive;
mod sctp;
mod send;
mod send_buffer;
mod socket;
mod teardown;
#[cfg(test)]
mod tests;
mod udp;
mod unix_clients;
mod unix_dials;
mod unsupported;

pub use client::{Client, ClientStatus};
pub(crate) use connect::{accept, accept4, connect, listen, next_deadline};
pub(crate) use failures::fail;
use linux_raw_sys::ioctl::{FIONREAD, SIOCATMARK, SIOCGSTAMP, TIOCOUTQ};
pub(crate) use messages::{read, recvfrom, recvmmsg, recvmsg, sendmmsg, sendmsg, sendto, write};
pub(crate) use open::{bind, getpeername, getsockname, socket, socketpair};
pub(crate) use options::{getsockopt, setsockopt};
pub(crate) use ports::Network;
pub(crate) use reader::StepTraffic;
pub(crate) use socket::{Socket, edges, ends_read, readiness};
use syscalls::Errno;
pub(crate) use teardown::{close, shutdown};

use self::socket::{Domain, Kind, Link};
use crate::call::{Address, Call, Reply};
use crate::files::FileId;
use crate::time::Timeval;

pub(crate) fn ioctl(call: &mut Call, file: FileId, request: u32, argument: Address) -> Reply {
    let socket = call.kernel.socket(file);
    let count = match (request, &socket.link) {
        (FIONREAD, Link::Listening(_)) => return Err(Errno::EINVAL.into()),
        (FIONREAD, _) if socket.kind == Kind::Datagram => socket.inbox.next_length(),
        (FIONREAD, _) => socket.arrived(),
        (TIOCOUTQ, Link::Listening(_)) if socket.is_tcp() => return Err(Errno::EINVAL.into()),
        // A Unix socket is charged for its bytes until they are read. TCP is once they arrive.
        (TIOCOUTQ, &Link::Guest(other)) if socket.domain == Domain::Unix => {
            call.kernel.socket(other).inbox.unread()
        }
        (TIOCOUTQ, Link::Client(_)) => socket.reader.queued().max(0) as usize,
        (TIOCOUTQ, _) => 0,
        // The time of the last datagram, which arrives at most a step before it is read.
        (SIOCGSTAMP, _) if socket.is_udp() => {
            let now = call.kernel.wall_clock().reading(call.kernel.now);
            return call.write(argument, &Timeval::from_nanoseconds(now)).map(|()| 0);
        }
        (SIOCATMARK, _) if socket.kind == Kind::Stream => 0,
        _ => return interfaces::ioctl(call, request, argument),
    };
    call.write(argument, &(count as i32)).map(|()| 0)
}
