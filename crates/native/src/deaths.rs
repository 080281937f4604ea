//! Judges the signals that are no faults, by the rule that the emulated kernel has.

use std::collections::HashSet;

use procfs_core::process::Status;
use rustix::process::{Pid, Signal, getpgid};
use statewalk_machine::native::Thread;
use statewalk_runner::{Death, Living};

use crate::{processes, sockets};

pub struct Deaths {
    is_under_inetd: bool,
    /// Each process, with each signal for which it has run a handler.
    caught: HashSet<(i32, u32)>,
}

impl Deaths {
    pub fn new(is_under_inetd: bool) -> Self {
        Self { is_under_inetd, caught: HashSet::new() }
    }

    /// Whether the signal that has stopped `thread` is about to kill it, and that is a failure.
    pub fn is_failing(&mut self, thread: Thread, signal: i32) -> bool {
        let signal = signal as u32;
        let Some(status) = Death::follows(signal).then(|| processes::status(thread)).flatten()
        else {
            return false;
        };
        let is_in = |set: u64| set >> (signal - 1) & 1 != 0;
        if is_in(status.sigcgt) {
            self.caught.insert((status.tgid, signal));
        }
        let sender = thread.signal_sender().unwrap_or(status.tgid);
        !is_in(status.sigcgt | status.sigign) && self.is_failure(signal, status.tgid, sender)
    }

    /// Whether `thread` fails by sending SIGKILL to `recipient`, an id as `kill` takes it.
    pub fn is_failing_by_kill(&self, thread: Thread, recipient: i32) -> bool {
        let Some(Status { tgid: process, .. }) = processes::status(thread) else { return false };
        let group = getpgid(Pid::from_raw(process)).map_or(0, |id| -id.as_raw_nonzero().get());
        let is_own = recipient != -1 && [process, thread.0, 0, group].contains(&recipient);
        is_own && self.is_failure(Signal::KILL.as_raw() as u32, process, process)
    }

    fn is_failure(&self, signal: u32, victim: i32, sender: i32) -> bool {
        let listeners = sockets::listeners();
        let ids = processes::threads().into_iter().map(|seen| seen.process);
        let living: Vec<_> =
            ids.map(|id| Living { id, listens: listeners.contains(&id) }).collect();
        let (was_caught, is_under_inetd) =
            (self.caught.contains(&(victim, signal)), self.is_under_inetd);
        Death { signal, victim, sender, was_caught, is_under_inetd, living: &living }.is_failure()
    }
}
