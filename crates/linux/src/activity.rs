//! What threads have done with the outside world, noted as their calls return.

use syscalls::{Errno, Sysno};

use crate::call::{Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::files::Object;

/// Tells which thread serves a step, and whether the target still deals with the outside.
#[derive(Clone, Copy, Debug, Default)]
pub struct Activity {
    /// The id of the thread that last took input from outside.
    pub reader: Option<i32>,
    /// The id of the thread that last started a process or a thread.
    pub(crate) forker: Option<i32>,
    /// The id of the thread that made the last of the contacts.
    pub talker: Option<i32>,
    /// The index of the thread that last used up a turn.
    pub(crate) busiest: Option<usize>,
    /// The calls that moved bytes to or from outside, or dialled a network address.
    pub contacts: u64,
    /// The calls that looked for input, or for room to answer, and found none.
    pub polls: u64,
}

/// Notes a call that has returned or blocked. The caller may be gone.
pub(crate) fn note(call: &mut Call, name: Sysno, first_argument: u64, reply: &Reply) {
    use Sysno::*;
    let network_socket = || {
        let file = call.file(first_argument as Fd).ok()?;
        let Object::Socket(own) = &call.kernel.files[file].object else { return None };
        own.has_outside_peer().then_some(())
    };
    match (name, reply) {
        (read | readv | recvfrom | recvmsg | recvmmsg, Ok(1..)) if network_socket().is_some() => {
            call.outside.activity.reader = Some(call.thread().id);
            call.thread_mut().serves = call.file(first_argument as Fd).ok();
            note_contact(call);
        }
        (write | writev | sendto | sendmsg | sendmmsg | sendfile, Ok(1..)) | (connect, _)
            if network_socket().is_some() =>
        {
            note_contact(call);
        }
        (
            write | writev | sendto | sendmsg | sendmmsg | sendfile,
            Err(Stop::Error(Errno::EAGAIN)),
        ) => {
            call.outside.activity.polls += u64::from(network_socket().is_some());
        }
        (fork | vfork | clone, Ok(_)) => call.outside.activity.forker = Some(call.thread().id),
        _ => {}
    }
}

fn note_contact(call: &mut Call) {
    call.outside.activity.talker = Some(call.thread().id);
    call.outside.activity.contacts += 1;
}
