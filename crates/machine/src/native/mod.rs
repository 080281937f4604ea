//! Starts and traces a program on the real kernel.

mod descriptors;
mod filter;
mod symbols;

use std::io;

use rustix::process::Pid;

pub use crate::arch::trace::{Thread, kill, spawn};
pub use descriptors::{ignore_outgoing_packets, inherit_nothing, set_segment_size, unsent_bytes};
pub use filter::{Filter, Request, Stopped};
pub use symbols::function_offset;

pub(crate) fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Forks into new user, mount, process, network, IPC and host name spaces. The child gets `None`.
pub fn fork_into_namespaces() -> io::Result<Option<Pid>> {
    if std::fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("a process with threads cannot fork"));
    }
    let flags = libc::CLONE_NEWUSER
        | libc::CLONE_NEWNS
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWNET
        | libc::CLONE_NEWIPC
        | libc::CLONE_NEWUTS
        | libc::SIGCHLD;
    // SAFETY: with no stack and no shared memory this is `fork`, and no other thread holds a lock.
    let child = unsafe {
        libc::syscall(libc::SYS_clone, libc::c_long::from(flags), 0u64, 0u64, 0u64, 0u64)
    };
    Ok(Pid::from_raw(checked(child)? as i32))
}
