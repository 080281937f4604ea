//! What a blocked call waits for. It is checked without the process's memory.

use smallvec::SmallVec;

use crate::files::{Events, FileId};
use crate::shim::Held;
use crate::time::Instant;
use crate::{Kernel, events, net};

/// Conditions of which any one ends a wait. A signal, or an explicit wake, ends every wait.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wait {
    /// Files, each with all the events that end the wait, errors and hang-ups included. The
    /// handler must not block again while one of these events is ready.
    pub files: SmallVec<[(FileId, Events); 2]>,
    /// If not 0, `files` is one stream socket, and the wait is for this many unread bytes or its end.
    pub bytes: usize,
    pub deadline: Option<Instant>,
    /// Whether `SA_RESTART` applies. If not, a signal handler makes the call fail with EINTR.
    pub restartable: bool,
    /// What another thread can wake this one by.
    pub channel: Option<Channel>,
    /// The lock that it is for, if its futex word is or may be one.
    pub lock: Option<Lock>,
}

/// A lock that a thread waits for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Lock {
    /// A mutex, and the id of its owner, which may have ended.
    HeldBy(i32),
    /// A read-write lock, whose readers are not known.
    ReadWrite,
    /// A POSIX semaphore, which may serve as a lock.
    Semaphore,
    /// A word with the value that the mutexes of Rust and others have when they are contended.
    Word,
}

/// Something other than a file or the clock that threads wait on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    /// A futex word, the bits that may wake it, and the waiter's place in the queue.
    Futex { address: u64, bits: u32, turn: Instant },
    /// A child changing state.
    Child,
    /// A child giving back the memory that `vfork` lent it. No signal ends this wait.
    Memory,
    /// Any of these signals becoming pending, blocked or not.
    Signals(u64),
    /// A System V semaphore growing, or becoming zero.
    Semaphore { set: i32, index: u16, for_zero: bool },
    /// A named pipe being opened from the other side.
    Partner { pipe: usize, reads: bool },
    /// A file lock being given up.
    Lock,
    /// The fuzzer handing back a flight. No signal ends this wait.
    Flight(Held),
    /// A variant changing the files that have been withheld. No signal ends this wait.
    Variant,
}

impl Wait {
    /// A blocking read or write: until `file` has one of `events`, an error or a hang-up.
    pub fn file(file: FileId, events: Events, deadline: Option<Instant>) -> Self {
        Self {
            files: smallvec::smallvec![(file, events | Events::ERR | Events::HUP)],
            deadline,
            restartable: deadline.is_none(),
            ..Self::default()
        }
    }

    pub fn until(deadline: Option<Instant>) -> Self {
        Self { deadline, ..Self::default() }
    }

    pub fn on(channel: Channel, deadline: Option<Instant>) -> Self {
        Self {
            deadline,
            restartable: deadline.is_none(),
            channel: Some(channel),
            ..Self::default()
        }
    }

    pub fn ignores_signals(&self) -> bool {
        matches!(self.channel, Some(Channel::Memory | Channel::Flight(_) | Channel::Variant))
    }

    pub fn is_over(&self, kernel: &Kernel, thread: usize) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= kernel.now)
            || self.files.iter().any(|&(file, events)| match self.bytes {
                0 => kernel.readiness_for(thread, file).intersects(events),
                count => net::ends_read(kernel, file, count),
            })
    }

    /// Whether input on `file` would end the wait, directly or through an epoll instance.
    pub fn wants_input(&self, kernel: &Kernel, file: FileId) -> bool {
        self.files.iter().any(|&(waited, events)| {
            events.intersects(Events::READABLE)
                && (waited == file || events::watches_input(kernel, waited, file))
        })
    }
}
