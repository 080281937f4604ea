//! Listening, connecting and accepting. A connection is made, or refused, at once.

use std::collections::VecDeque;

use linux_raw_sys::general::{O_CLOEXEC, O_NONBLOCK, O_RDWR};
use linux_raw_sys::net::{AF_UNSPEC, SOL_TCP, TCP_DEFER_ACCEPT};
use syscalls::Errno;

use super::control::Identity;
use super::name::{Name, RawName};
use super::open::{OPEN_FLAGS, shown};
use super::ports::find_unix;
use super::socket::{Domain, Kind, Link, Socket};
use super::{netlink, teardown};
use crate::Kernel;
use crate::call::{Address, Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::files::{Events, FileId, Object};
use crate::time::{Instant, SECOND};

/// Linux's default for `net.core.somaxconn`. A listener's own, lower, backlog would only delay
/// connections, so it is ignored.
const LONGEST_BACKLOG: usize = 4096;

impl Kernel {
    /// Makes the listener's end of a new connection, unless it takes no more.
    pub(super) fn admit(
        &mut self,
        listener: FileId,
        link: Link,
        local: Option<Name>,
        remote: Option<Name>,
    ) -> Option<FileId> {
        let parent = self.socket(listener);
        if parent.shut_read
            || !matches!(&parent.link, Link::Listening(waiting) if waiting.len() < LONGEST_BACKLOG)
        {
            return None;
        }
        // Linux gives up waiting when it next repeats its handshake, after 1, 3, 7... seconds.
        let delay = parent.options.number(SOL_TCP, TCP_DEFER_ACCEPT).filter(|&seconds| seconds > 0);
        let delay = delay.map(|seconds| ((seconds as u64 + 1).next_power_of_two() - 1) * SECOND);
        let socket = Socket {
            deferred_until: delay.map(|delay| self.now.after(delay)),
            link,
            local,
            remote,
            ..parent.fresh_copy()
        };
        let file = self.open(Object::Socket(socket), O_RDWR);
        let parent = self.socket_mut(listener);
        if let Link::Listening(waiting) = &mut parent.link {
            waiting.push_back(file);
        }
        parent.edges.note_input();
        Some(file)
    }

    /// The oldest connection that `accept` can give.
    pub(super) fn acceptable(&self, listener: &Socket) -> Option<FileId> {
        let Link::Listening(waiting) = &listener.link else { return None };
        waiting.iter().copied().find(|&file| !self.socket(file).is_deferred(self.now))
    }

    /// The connections that `TCP_DEFER_ACCEPT` holds back, each after its listener.
    pub(super) fn deferred(&self) -> impl Iterator<Item = (FileId, FileId)> {
        let queues = self.bound_sockets().filter_map(|(listener, socket)| match &socket.link {
            Link::Listening(waiting) => Some(waiting.iter().map(move |&file| (listener, file))),
            _ => None,
        });
        queues.flatten().filter(|&(_, file)| self.socket(file).is_deferred(self.now))
    }
}

/// When a connection with no input is next let through to `accept`.
pub(crate) fn next_deadline(kernel: &Kernel) -> Option<Instant> {
    kernel.deferred().filter_map(|(_, file)| kernel.socket(file).deferred_until).min()
}

pub(crate) fn listen(call: &mut Call, fd: Fd) -> Reply {
    let file = call.socket_file(fd)?;
    let socket = call.kernel.socket(file);
    if !socket.needs_connection() {
        return if socket.is_sctp { Ok(0) } else { Err(Errno::EOPNOTSUPP.into()) };
    } else if socket.is_listening() {
        return Ok(0);
    } else if socket.is_linked() || (socket.domain == Domain::Unix && socket.local.is_none()) {
        return Err(Errno::EINVAL.into());
    }
    if socket.is_inet() {
        let address = call.kernel.ensure_port(file)?;
        if call.kernel.is_taken(file, address) {
            return Err(Errno::EADDRINUSE.into());
        }
    } else {
        call.kernel.socket_mut(file).identity = Identity::effective(call);
    }
    call.kernel.socket_mut(file).link = Link::Listening(VecDeque::new());
    Ok(0)
}

pub(crate) fn accept(call: &mut Call, fd: Fd, name: Address, length: Address) -> Reply {
    accept4(call, fd, name, length, 0)
}

pub(crate) fn accept4(
    call: &mut Call,
    fd: Fd,
    name: Address,
    length: Address,
    flags: u32,
) -> Reply {
    let listener = call.socket_file(fd)?;
    if flags & !OPEN_FLAGS != 0 {
        return Err(Errno::EINVAL.into());
    }
    call.free_descriptor(0)?;
    let socket = call.kernel.socket(listener);
    let file = match call.kernel.acceptable(socket) {
        Some(file) => file,
        None if socket.is_listening() && !socket.shut_read => {
            return Err(call.wait_on_socket(listener, Events::IN, 0));
        }
        _ if socket.needs_connection() => return Err(Errno::EINVAL.into()),
        _ => return Err(Errno::EOPNOTSUPP.into()),
    };
    if let Link::Listening(waiting) = &mut call.kernel.socket_mut(listener).link {
        waiting.retain(|&other| other != file);
    }
    call.kernel.socket_mut(file).deferred_until = None;
    if name != 0 {
        let socket = call.kernel.socket(file);
        shown(socket, &socket.remote)
            .write(call, name, length)
            .inspect_err(|_| call.kernel.release(file))?;
    }
    call.kernel.files[file].flags |= flags & O_NONBLOCK;
    Ok(call.install(file, 0, flags & O_CLOEXEC != 0)? as u64)
}

pub(crate) fn connect(call: &mut Call, fd: Fd, name: Address, length: i32) -> Reply {
    call.file(fd)?;
    let name = RawName::read(call, name, length)?;
    let file = call.socket_file(fd)?;
    let socket = call.kernel.socket(file);
    if name.family()? == AF_UNSPEC && (socket.is_inet() || !socket.needs_connection()) {
        teardown::dissolve(call.kernel, file);
        return Ok(0);
    }
    match (socket.domain, socket.kind) {
        (Domain::Netlink, _) => {
            name.netlink()?;
            netlink::ensure_port(call, file)?;
        }
        (Domain::Unix, _) => connect_unix(call, file, &name)?,
        (_, Kind::Stream) => connect_tcp(call.kernel, file, &name)?,
        _ => {
            let to = name.destination(socket)?;
            let from = call.kernel.route(file, to)?;
            let socket = call.kernel.socket_mut(file);
            (socket.local, socket.remote) = (Some(Name::Inet(from)), Some(Name::Inet(to)));
        }
    }
    Ok(0)
}

pub(super) fn connect_tcp(kernel: &mut Kernel, file: FileId, name: &RawName) -> Result<(), Errno> {
    let socket = kernel.socket_mut(file);
    if std::mem::take(&mut socket.connecting) {
        if socket.link != Link::Reset {
            return Ok(());
        }
        let error = socket.error.unwrap_or(Errno::ECONNABORTED);
        teardown::dissolve(kernel, file);
        return Err(error);
    }
    if socket.link != Link::None {
        return Err(Errno::EISCONN);
    }
    let to = name.destination(socket)?;
    let from = kernel.route(file, to)?;
    let (near, far) = (Some(Name::Inet(from)), Some(Name::Inet(to)));
    let other = kernel
        .receiver(kernel.socket(file).transport(), from, to)
        .map(|listener| kernel.steer(listener, [from, to], &[]))
        .and_then(|listener| kernel.admit(listener, Link::Guest(file), far.clone(), near.clone()));
    let link = other.map(Link::Guest).or_else(|| kernel.dial(file, from, to).map(Link::Client));
    let is_nonblocking = kernel.files[file].is_nonblocking();
    let socket = kernel.socket_mut(file);
    match link {
        Some(link) => {
            (socket.link, socket.local, socket.remote) = (link, near, far);
            socket.edges.note_state();
        }
        None if is_nonblocking => socket.reset(Errno::ECONNREFUSED),
        None => return Err(Errno::ECONNREFUSED),
    }
    // Even on loopback, Linux tells the outcome only later.
    socket.connecting = is_nonblocking;
    if is_nonblocking { Err(Errno::EINPROGRESS) } else { Ok(()) }
}

fn connect_unix(call: &mut Call, file: FileId, name: &RawName) -> Reply<()> {
    let socket = call.kernel.socket(file);
    let may_dial = socket.needs_connection() && socket.link == Link::None;
    let found = match find_unix(call, socket.kind, name) {
        Err(Stop::Error(Errno::ENOENT | Errno::ECONNREFUSED))
            if may_dial && call.kernel.dial_unix(file, name.path()?) =>
        {
            return Ok(());
        }
        found => found?,
    };
    let (socket, named) = (call.kernel.socket(file), call.kernel.socket(found));
    let (near, far, identity) = (socket.local.clone(), named.local.clone(), named.identity);
    let other = if !socket.needs_connection() {
        if !named.accepts_from(file) {
            return Err(Errno::EPERM.into());
        }
        found
    } else if !named.is_listening() {
        return Err(Errno::ECONNREFUSED.into());
    } else if socket.link != Link::None {
        return Err(if socket.is_listening() { Errno::EINVAL } else { Errno::EISCONN }.into());
    } else {
        let other = call
            .kernel
            .admit(found, Link::Guest(file), far.clone(), near)
            .ok_or(Errno::ECONNREFUSED)?;
        call.kernel.socket_mut(other).identity = Identity::effective(call);
        call.kernel.socket_mut(file).identity = identity;
        other
    };
    let socket = call.kernel.socket_mut(file);
    (socket.link, socket.remote) = (Link::Guest(other), far);
    socket.edges.note_state();
    Ok(())
}

impl Socket {
    /// A connected Unix datagram socket hears from no one else.
    pub(super) fn accepts_from(&self, sender: FileId) -> bool {
        self.link == Link::None || self.link == Link::Guest(sender)
    }
}
