//! Tells a death by a signal that is a failure from one that the program means.

use linux_raw_sys::general as abi;

use super::delivery::CRASHES;
use super::{IGNORED_BY_DEFAULT, Info, STOPS, bit, is_valid};
use crate::Kernel;
use crate::call::Call;
use crate::files::Object;
use crate::process::Process;

/// The signals that ask a program to shut down.
const SHUTDOWNS: u64 = bit(abi::SIGTERM) | bit(abi::SIGINT);
/// Signals that shut some programs down: the handler tidies up, then raises the signal again.
const RERAISED: u64 = bit(abi::SIGHUP) | bit(abi::SIGQUIT);
/// The usual ends of a process that serves one client: the client has left, or has taken too long.
const ENDS_OF_SERVICE: u64 = bit(abi::SIGPIPE)
    | bit(abi::SIGHUP)
    | bit(abi::SIGKILL)
    | bit(abi::SIGALRM)
    | bit(abi::SIGVTALRM)
    | bit(abi::SIGPROF);

/// A process of the target that has not ended.
#[derive(Clone, Copy, Debug)]
pub struct Living {
    /// A process that started later has a higher one.
    pub id: i32,
    /// Whether it has a socket on which new clients can reach it.
    pub listens: bool,
}

/// A process that takes a signal for which it has no handler. A native replay judges by this too.
#[derive(Clone, Copy, Debug)]
pub struct Death<'a> {
    /// The signal.
    pub signal: u32,
    /// The process's id.
    pub victim: i32,
    /// The id of the process that sent the signal. For a timer or a limit, that is the victim.
    pub sender: i32,
    /// Whether the victim has run a handler for this signal before.
    pub was_caught: bool,
    /// Whether the target is started for one connection, as by inetd.
    pub is_under_inetd: bool,
    /// All processes, with the victim.
    pub living: &'a [Living],
}

impl Death<'_> {
    /// Whether `signal` ends a process that neither handles nor ignores it.
    pub fn follows(signal: u32) -> bool {
        is_valid(signal) && bit(signal) & (IGNORED_BY_DEFAULT | STOPS) == 0
    }

    /// Whether the program cannot have meant it.
    pub fn is_failure(&self) -> bool {
        let is_in = |set: u64| bit(self.signal) & set != 0;
        if is_in(CRASHES) {
            true
        } else if is_in(SHUTDOWNS) || is_in(RERAISED) && self.was_caught {
            false
        } else if self.sender == self.victim {
            !(is_in(ENDS_OF_SERVICE) && self.server_survives())
        } else {
            // A parent may end its children as it likes, and SIGKILL has no other use.
            self.sender > self.victim && self.signal != abi::SIGKILL && !self.server_survives()
        }
    }

    /// The server survives unless the victim is the oldest process, or the last that listens.
    fn server_survives(&self) -> bool {
        let others = || self.living.iter().filter(|process| process.id != self.victim);
        let is_reachable = others().any(|process| process.listens)
            || self.living.iter().all(|process| !process.listens);
        self.is_under_inetd || is_reachable && others().any(|process| process.id < self.victim)
    }
}

impl Kernel {
    /// Notes that the processes so far, and their children, serve one connection for an inetd.
    pub fn place_under_inetd(&mut self) {
        for index in 0..self.processes.end() {
            if self.processes.get(index).is_some() {
                self.processes[index].signals.is_under_inetd = true;
            }
        }
    }
}

/// Whether the caller fails if it dies of this signal.
pub(super) fn is_failure(call: &Call, info: &Info) -> bool {
    let (kernel, victim) = (&*call.kernel, call.process());
    let listens = |process: &Process| {
        process.descriptors.iter().any(|(_, descriptor)| {
            matches!(&kernel.files[descriptor.file].object, Object::Socket(it) if it.takes_clients())
        })
    };
    let all = kernel.processes.iter().filter(|(_, process)| process.status.is_none());
    let living: Vec<_> = all.map(|(_, it)| Living { id: it.id, listens: listens(it) }).collect();
    let sender = info.sender().unwrap_or(victim.id);
    let Process { id, signals, .. } = victim;
    let (was_caught, is_under_inetd) =
        (signals.caught & bit(info.signal) != 0, signals.is_under_inetd);
    Death { signal: info.signal, victim: *id, sender, was_caught, is_under_inetd, living: &living }
        .is_failure()
}
