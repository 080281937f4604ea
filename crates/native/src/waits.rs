//! What the real target's blocked threads wait for, from the system calls that /proc shows them in.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;

use rustix::net::sockopt::{Timeout, socket_timeout};
use statewalk_machine::native::Thread;
use statewalk_model::abi;
use syscalls::Sysno;

use crate::processes::{self, Activity};

/// The most descriptors of one `poll` or `select` that are looked at.
const MOST_DESCRIPTORS: u64 = 4096;
/// How deep Linux lets epoll instances watch one another.
const DEEPEST_EPOLL: u32 = 5;
/// The size of a `struct pollfd`: a descriptor, the events that are asked for, and those found.
const POLLFD_BYTES: usize = 8;
/// `POLLIN` and `POLLRDNORM`. The events of epoll have the same values.
const INPUT_EVENTS: u32 = 0x41;

#[derive(Default)]
pub struct Waits {
    /// The inodes of the sockets on which input would wake a thread.
    pub sockets: Vec<u64>,
    /// Whether a thread may wake by itself. So may any whose wait is not understood. A timer that
    /// sends a signal, as `alarm` does, cannot be seen from outside and does not count.
    pub is_timed: bool,
}

/// The system call that a thread is in.
struct Call {
    thread: Thread,
    number: usize,
    arguments: [u64; 6],
}

/// One thread's wait.
struct Wait {
    /// The descriptors that it wants input from.
    inputs: Vec<i32>,
    has_timeout: bool,
}

impl Waits {
    pub fn of(threads: &[Activity]) -> Self {
        let mut all = Self::default();
        for seen in threads {
            let wait = Call::of(seen.thread).and_then(|call| call.wait(seen.process));
            let Wait { inputs, has_timeout } =
                wait.unwrap_or(Wait { inputs: Vec::new(), has_timeout: true });
            all.is_timed |= has_timeout;
            inputs.into_iter().for_each(|fd| all.add(seen.thread, fd, 0));
        }
        all
    }

    fn add(&mut self, thread: Thread, fd: i32, depth: u32) {
        let Ok(link) = fs::read_link(format!("/proc/{}/fd/{fd}", thread.0)) else { return };
        let details =
            || fs::read_to_string(format!("/proc/{}/fdinfo/{fd}", thread.0)).unwrap_or_default();
        match link.to_str() {
            Some("anon_inode:[timerfd]") => {
                self.is_timed |= !details().contains("it_value: (0, 0)");
            }
            Some("anon_inode:[eventpoll]") if depth < DEEPEST_EPOLL => {
                for watched in details().lines().filter_map(epoll_input) {
                    self.add(thread, watched, depth + 1);
                }
            }
            _ => self.sockets.extend(processes::socket_inode(&link)),
        }
    }
}

/// Whether a thread is in a call that waits. A signal that has stopped it leaves that call on show.
/// One whose calls this process may not see is taken to be.
pub fn is_waiting(seen: &Activity) -> bool {
    match Call::of(seen.thread) {
        Some(call) => call.wait(seen.process).is_some(),
        None => fs::read(format!("/proc/{}/syscall", seen.thread.0))
            .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied),
    }
}

impl Call {
    /// There is none for a thread that is running, or that this process may not trace.
    fn of(thread: Thread) -> Option<Self> {
        let text = fs::read_to_string(format!("/proc/{}/syscall", thread.0)).ok()?;
        let mut words = text.split_whitespace();
        let (number, mut arguments) = (words.next()?.parse().ok()?, [0; 6]);
        for argument in &mut arguments {
            *argument = u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
        }
        Some(Self { thread, number, arguments })
    }

    /// Gives nothing for a call that is not known to wait.
    fn wait(&self, process: i32) -> Option<Wait> {
        use Sysno::*;
        if self.number == abi::CALL as usize {
            return Some(Wait { inputs: Vec::new(), has_timeout: false });
        }
        let [first, second, third, fourth, fifth, _] = self.arguments;
        let fd = first as i32;
        // A timeout is either milliseconds, negative for none, or a pointer, null for none.
        let (inputs, has_timeout) = match Sysno::new(self.number)? {
            read | readv | recvfrom | recvmsg | accept | accept4 => {
                (vec![fd], has_receive_timeout(process, fd))
            }
            recvmmsg => (vec![fd], fifth != 0 || has_receive_timeout(process, fd)),
            poll => (self.polled(first, second)?, third as i32 >= 0),
            ppoll => (self.polled(first, second)?, third != 0),
            select | pselect6 => (self.selected(first, second)?, fifth != 0),
            epoll_wait | epoll_pwait => (vec![fd], fourth as i32 >= 0),
            epoll_pwait2 => (vec![fd], fourth != 0),
            futex | semtimedop => (Vec::new(), fourth != 0),
            rt_sigtimedwait => (Vec::new(), third != 0),
            wait4 | waitid | pause | rt_sigsuspend | flock | semop => (Vec::new(), false),
            write | writev | sendto | sendmsg | sendfile | connect => (Vec::new(), true),
            nanosleep | clock_nanosleep | restart_syscall => (Vec::new(), true),
            _ => return None,
        };
        Some(Wait { inputs, has_timeout })
    }

    /// The descriptors that an array of `count` `pollfd`s wants input from.
    fn polled(&self, array: u64, count: u64) -> Option<Vec<i32>> {
        let bytes = self.read(array, count.min(MOST_DESCRIPTORS) as usize * POLLFD_BYTES)?;
        let input = |&[a, b, c, d, low, high, ..]: &[u8; POLLFD_BYTES]| {
            let events = u32::from(u16::from_ne_bytes([low, high]));
            (events & INPUT_EVENTS != 0).then(|| i32::from_ne_bytes([a, b, c, d]))
        };
        Some(bytes.as_chunks().0.iter().filter_map(input).collect())
    }

    /// The descriptors below `end` in an `fd_set`, which may be null.
    fn selected(&self, end: u64, set: u64) -> Option<Vec<i32>> {
        let end = if set == 0 { 0 } else { u64::from(end as u32).min(MOST_DESCRIPTORS) as usize };
        let bits = self.read(set, end.div_ceil(8))?;
        Some((0..end).filter(|fd| bits[fd / 8] >> (fd % 8) & 1 != 0).map(|fd| fd as i32).collect())
    }

    fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.thread.memory().ok()?.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }
}

/// The descriptor in a line of an epoll instance's `fdinfo`, if it is watched for input.
fn epoll_input(line: &str) -> Option<i32> {
    let ["tfd:", fd, "events:", events, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let events = u32::from_str_radix(events, 16).ok()?;
    fd.parse().ok().filter(|_| events & INPUT_EVENTS != 0)
}

/// Whether `SO_RCVTIMEO` may end a read of a process's descriptor.
fn has_receive_timeout(process: i32, fd: i32) -> bool {
    let copy = processes::copy_descriptor(process, fd);
    copy.is_none_or(|copy| socket_timeout(copy, Timeout::Recv).is_ok_and(|time| time.is_some()))
}
