//! Which calls on a socket Linux can fail, and what such a failure leaves behind.

use linux_raw_sys::net as abi;
use syscalls::{Errno, Sysno};

use super::socket::Link;
use crate::call::Call;
use crate::descriptors::Fd;

/// Gives `error` back if the call `name` on `fd` can fail with it now, and changes the socket to
/// match. A call that is not on a socket always can.
pub(crate) fn fail(call: &mut Call, name: Sysno, fd: Fd, error: Errno) -> Option<Errno> {
    use Sysno::*;
    let is_on_socket = matches!(name, bind | listen | connect | getpeername | getsockname);
    if !is_on_socket && error != Errno::ETIMEDOUT {
        return Some(error);
    }
    let file = call.socket_file(fd).ok()?;
    let own = call.kernel.socket(file);
    // Only a connection to another machine can be lost.
    let is_remote = own.is_tcp() && matches!(own.link, Link::Client(_)) && !own.is_over();
    let can_fail = match name {
        bind => own.local.is_none(),
        // Another socket can take the port in between only if both allow that.
        listen => {
            own.is_tcp()
                && own.link == Link::None
                && (own.local.is_none() || own.options.is_on(abi::SOL_SOCKET, abi::SO_REUSEADDR))
        }
        connect => own.is_inet() && own.link == Link::None,
        getpeername => is_remote,
        // What has arrived is read before an error is, and so is the end of the stream.
        read | readv | recvfrom | recvmsg => is_remote && own.inbox.is_empty() && !own.is_at_end(),
        write | writev | sendto | sendmsg | sendfile => is_remote && !own.shut_write,
        _ => false,
    };
    if can_fail && is_remote {
        let lost = call.kernel.socket_mut(file);
        lost.reset(Errno::ECONNRESET);
        // A timeout is told once, by this call. A reset is left for the next read or write.
        lost.error = lost.error.filter(|_| name == getpeername);
    }
    can_fail.then_some(error)
}
