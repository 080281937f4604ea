//! Stopping and continuing processes.

use linux_raw_sys::general as abi;

use super::{DEFAULT, Recipient, STOPS, bit, send};
use crate::Kernel;
use crate::process::{self, CONTINUED};
use crate::wait::Channel;

/// Does what `signal` does as soon as it is sent, whatever the process blocks or handles.
pub(super) fn prepare(kernel: &mut Kernel, process: usize, signal: u32) {
    let is_stopped = kernel.processes[process].signals.is_stopped;
    match signal {
        abi::SIGKILL => kernel.processes[process].signals.is_stopped = false,
        abi::SIGCONT => {
            discard(kernel, process, STOPS);
            if is_stopped {
                announce(kernel, process, CONTINUED);
            }
        }
        _ if bit(signal) & STOPS != 0 => discard(kernel, process, bit(abi::SIGCONT)),
        _ => {}
    }
}

fn discard(kernel: &mut Kernel, process: usize, signals: u64) {
    kernel.processes[process].signals.queue.discard(signals);
    for index in 0..kernel.threads.end() {
        if kernel.threads.get(index).is_some_and(|thread| thread.process == process) {
            kernel.threads[index].signals.queue.discard(signals);
        }
    }
}

/// Whether `signal` is one that stops a process, and is left to do so.
pub(super) fn is_stop(kernel: &Kernel, process: usize, signal: u32) -> bool {
    bit(signal) & STOPS != 0 && kernel.processes[process].signals.action(signal).handler == DEFAULT
}

/// Acts on a signal for which [`is_stop`] holds, and says whether the process has stopped.
pub(super) fn stop(kernel: &mut Kernel, process: usize, signal: u32) -> bool {
    let group = kernel.processes[process].group;
    // No shell could continue an orphaned group, so the terminal's signals leave it alone.
    let has_shell = kernel.processes.iter().any(|(_, member)| {
        let parent = kernel.process_index(member.parent).map(|index| &kernel.processes[index]);
        member.group == group
            && parent
                .is_some_and(|parent| parent.group != group && parent.session == member.session)
    });
    let stops = signal == abi::SIGSTOP || has_shell;
    if stops {
        announce(kernel, process, (signal as i32) << 8 | process::STOPPED);
    }
    stops
}

fn announce(kernel: &mut Kernel, index: usize, status: i32) {
    let child = &mut kernel.processes[index];
    (child.signals.is_stopped, child.signals.news) = (status != CONTINUED, Some(status));
    let (info, parent) = (process::child_info(child, abi::SIGCHLD, status), child.parent);
    if let Some(parent) = kernel.process_index(parent) {
        let signals = &kernel.processes[parent].signals;
        if !signals.ignores_sigchld() && !signals.action(abi::SIGCHLD).has(abi::SA_NOCLDSTOP) {
            send(kernel, Recipient::Process(parent), info);
        }
        kernel.wake_all(Channel::Child);
    }
}
