//! Open files: what descriptors refer to, and the one readiness model of them all.

use linux_raw_sys::general as abi;

use crate::events::{self, Epoll, EventCounter, PipeEnd, Timer};
use crate::signal::SignalFile;
use crate::{Kernel, fs, net};

/// An open file's index in [`Kernel::files`]. It is valid while the file has a reference.
pub(crate) type FileId = usize;

bitflags::bitflags! {
    /// What a file is ready for. `poll` and `epoll` use the same bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Events: u32 {
        const IN = abi::POLLIN;
        const PRI = abi::POLLPRI;
        const OUT = abi::POLLOUT;
        const ERR = abi::POLLERR;
        const HUP = abi::POLLHUP;
        const RDNORM = abi::POLLRDNORM;
        const RDBAND = abi::POLLRDBAND;
        const WRNORM = abi::POLLWRNORM;
        const WRBAND = abi::POLLWRBAND;
        const RDHUP = abi::POLLRDHUP;
        const READABLE = abi::POLLIN | abi::POLLRDNORM;
        const WRITABLE = abi::POLLOUT | abi::POLLWRNORM;
    }
}

/// An open file description, shared by the descriptors that were duplicated from one another.
#[derive(Clone, Debug)]
pub(crate) struct File {
    /// The access mode and status flags, as `F_GETFL` gives them.
    pub flags: u32,
    /// Descriptors, and whatever else keeps it open.
    pub references: u32,
    pub object: Object,
}

impl File {
    pub fn is_nonblocking(&self) -> bool {
        self.flags & abi::O_NONBLOCK != 0
    }
}

/// What is open.
#[derive(Clone, Debug)]
pub(crate) enum Object {
    /// Anything with a path: a file, a folder or a device.
    Node(fs::OpenNode),
    Socket(net::Socket),
    Pipe(PipeEnd),
    Terminal(crate::terminal::TerminalEnd),
    Counter(EventCounter),
    Timer(Timer),
    Signals(SignalFile),
    Epoll(Epoll),
}

impl Kernel {
    /// Opens `object`. The caller holds its one reference.
    pub(crate) fn open(&mut self, object: Object, flags: u32) -> FileId {
        self.files.insert(File { flags, references: 1, object })
    }

    pub(crate) fn retain(&mut self, file: FileId) {
        self.files[file].references += 1;
    }

    /// Drops a reference, and closes the file with the last one.
    pub(crate) fn release(&mut self, file: FileId) {
        self.files[file].references -= 1;
        if self.files[file].references > 0 {
            return;
        }
        events::forget(self, file);
        self.wake_waiters_of(file);
        match self.files[file].object {
            Object::Node(_) => fs::close(self, file),
            Object::Socket(_) => net::close(self, file),
            _ => events::close(self, file),
        }
        self.files.remove(file);
    }

    /// What `file` is ready for now, as the running thread sees it.
    pub(crate) fn readiness(&self, file: FileId) -> Events {
        self.readiness_for(self.turn, file)
    }

    /// What `file` is ready for, as `thread` sees it. Used by select, poll, epoll and blocked calls.
    pub(crate) fn readiness_for(&self, thread: usize, file: FileId) -> Events {
        match self.files[file].object {
            Object::Node(_) => fs::readiness(self, file),
            Object::Socket(_) => net::readiness(self, file),
            _ => events::readiness(self, thread, file),
        }
    }
}
