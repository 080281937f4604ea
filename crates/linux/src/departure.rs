//! Keeps the stacks with which a server exits or gives up a listening socket.

use crate::call::Call;
use crate::descriptors::Fd;
use crate::files::Object;
use crate::{Crash, Kernel};

/// What has happened in one step.
#[derive(Default)]
pub struct Departure {
    /// The status with which the oldest process has exited, and its thread then.
    pub exit: Option<(i32, Box<Crash>)>,
    /// The thread that has last closed a socket on which clients could come.
    pub closing: Option<Box<Crash>>,
}

impl Kernel {
    /// The index of the oldest process that has not ended. It is the server's main one.
    pub(crate) fn main_process(&self) -> Option<usize> {
        let living = self.processes.iter().filter(|(_, process)| process.status.is_none());
        living.min_by_key(|(_, process)| process.id).map(|(index, _)| index)
    }
}

/// Called before the caller's process exits with `status`.
pub(crate) fn note_exit(call: &mut Call, status: i32) {
    if call.outside.departure.exit.is_none() && call.kernel.main_process() == Some(call.process) {
        call.outside.departure.exit = Some((status, call.evidence().into()));
    }
}

/// Called before `fd` is closed or shut down.
pub(crate) fn note_closing(call: &mut Call, fd: Fd) {
    let Ok(file) = call.file(fd).map(|file| &call.kernel.files[file]) else { return };
    if file.references == 1 && matches!(&file.object, Object::Socket(it) if it.takes_clients()) {
        call.outside.departure.closing = Some(call.evidence().into());
    }
}
