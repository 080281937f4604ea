//! Notes the system calls that a check is interested in, each with the stack that made it.

use std::collections::BTreeSet;
use std::rc::Rc;

use linux_raw_sys::general::PATH_MAX;
use syscalls::Sysno;

use crate::call::{Call, Reply, Stop};
use crate::process::Program;
use crate::{Crash, Holding};

/// Later calls are not noted. Each holds a copy of a stack.
const MOST_NOTED: usize = 2048;
/// A mapping that is smaller than this is no news.
const LEAST_RESERVATION: u64 = 1 << 20;

/// Which calls a [`Journal`] notes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Those that send or print.
    Writes,
    /// Those that look up a path.
    Paths,
    /// Those that start a process or a program.
    Programs,
    /// Those that make a [`Holding`].
    Holdings,
    /// Those that ask for much memory.
    Reservations,
}

/// The calls on one topic, oldest first.
pub struct Journal {
    topic: Topic,
    /// The calls so far.
    pub calls: Vec<Noted>,
}

/// One system call.
pub struct Noted {
    /// The caller, as it made the call.
    pub thread: Crash,
    program: Rc<Program>,
    /// The path that it named, or nothing.
    pub path: Vec<u8>,
    /// For a call that has started a program, its arguments.
    pub arguments: Vec<Vec<u8>>,
    /// What it has made.
    pub made: BTreeSet<Holding>,
    /// The bytes of memory that it has got.
    pub reserved: u64,
    /// The length of [`Outside::replies`](crate::Outside::replies) after it.
    pub sent: usize,
    /// The same of [`Outside::output`](crate::Outside::output).
    pub printed: usize,
}

impl Journal {
    /// An empty one.
    pub fn of(topic: Topic) -> Self {
        Self { topic, calls: Vec::new() }
    }
}

impl Noted {
    /// The path of the caller's executable.
    pub fn program(&self) -> &[u8] {
        &self.program.path
    }
}

/// The argument in which a call has its path.
fn path_argument(name: Sysno) -> Option<usize> {
    use Sysno::*;
    match name {
        open | creat | stat | lstat | access | readlink | unlink | execve => Some(0),
        openat | newfstatat | statx | faccessat | faccessat2 | unlinkat | execveat => Some(1),
        _ => None,
    }
}

/// Called before a call is made. What is to be noted only if the call changes it is noted as it is now.
pub(crate) fn begin(call: &Call, name: Sysno, arguments: &[u64; 6]) -> Option<Box<Noted>> {
    use Sysno::*;
    let journal = call.outside.journal.as_ref().filter(|it| it.calls.len() < MOST_NOTED)?;
    let is_wanted = match journal.topic {
        Topic::Writes => {
            matches!(name, write | writev | sendto | sendmsg | sendmmsg | sendfile | splice)
        }
        Topic::Paths => path_argument(name).is_some(),
        Topic::Programs => matches!(name, fork | vfork | clone | clone3 | execve | execveat),
        Topic::Holdings => true,
        Topic::Reservations => matches!(name, mmap | mremap | brk),
    };
    let path = || call.read_string(arguments[path_argument(name)?], PATH_MAX as usize).ok();
    is_wanted.then(|| {
        Box::new(Noted {
            thread: call.evidence(),
            program: call.process().program.clone(),
            path: path().unwrap_or_default(),
            arguments: Vec::new(),
            made: if journal.topic == Topic::Holdings {
                call.kernel.holdings()
            } else {
                BTreeSet::new()
            },
            reserved: call.outside.reserved,
            sent: 0,
            printed: 0,
        })
    })
}

/// Called after a call for which [`begin`] gave `noted`. The caller may be gone.
pub(crate) fn end(call: &mut Call, mut noted: Box<Noted>, reply: &Reply) {
    let outside = &mut *call.outside;
    let Some(journal) = &mut outside.journal else { return };
    (noted.sent, noted.printed) = (outside.replies.len(), outside.output.len());
    noted.reserved = outside.reserved.wrapping_sub(noted.reserved);
    let program = call.kernel.processes.get(call.process).map(|process| &process.program);
    if let Some(started) = program.filter(|now| !Rc::ptr_eq(now, &noted.program)) {
        noted.arguments.clone_from(&started.arguments);
    }
    let is_news = match journal.topic {
        Topic::Writes | Topic::Paths => true,
        Topic::Programs => !matches!(reply, Err(Stop::Error(_))),
        Topic::Holdings => {
            noted.made = &call.kernel.holdings() - &noted.made;
            !noted.made.is_empty()
        }
        Topic::Reservations => noted.reserved >= LEAST_RESERVATION,
    };
    journal.calls.extend(is_news.then_some(*noted));
}
