//! Calls on descriptors for which there is no safe wrapper.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::checked;

/// Keeps from `command` every descriptor above the standard three that this process has now.
/// Descriptors that this process inherited may lack the close-on-exec flag.
pub fn inherit_nothing(command: &mut Command) -> io::Result<()> {
    // Some containers forbid `close_range`, and /proc is needed anyway.
    let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let numbers = names.filter_map(|name| name.to_str()?.parse().ok());
    let open: Vec<RawFd> = numbers.filter(|&fd| fd > libc::STDERR_FILENO).collect();
    let mark = move || {
        for &fd in &open {
            // SAFETY: it takes no pointer. It fails only for a descriptor that has been closed since.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(mark) };
    Ok(())
}

/// Sets `TCP_MAXSEG`. The other end learns of it only if the connection has yet to be made.
pub fn set_segment_size(socket: BorrowedFd, bytes: i32) -> io::Result<()> {
    set_option(socket, libc::IPPROTO_TCP, libc::TCP_MAXSEG, bytes)
}

/// Sets `PACKET_IGNORE_OUTGOING` on a packet socket.
pub fn ignore_outgoing_packets(socket: BorrowedFd) -> io::Result<()> {
    set_option(socket, libc::SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, 1)
}

fn set_option(socket: BorrowedFd, level: i32, name: i32, number: i32) -> io::Result<()> {
    let (value, length) = ((&raw const number).cast(), size_of::<i32>() as libc::socklen_t);
    // SAFETY: the kernel reads one `int`.
    let result = unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, length) };
    checked(result.into()).map(drop)
}

/// The bytes in a socket's send queue: `SIOCOUTQ`, which has the number of `TIOCOUTQ`.
pub fn unsent_bytes(socket: BorrowedFd) -> io::Result<u64> {
    let mut count: libc::c_int = 0;
    // SAFETY: the kernel writes one `int`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut count) }.into())?;
    Ok(count as u64)
}
