//! A seccomp filter that hands a few kinds of call to this process. Unlike `ptrace`, it costs other
//! calls next to nothing, and it leaves LeakSanitizer free to trace the program.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{c_long, sock_filter};

use super::{Thread, checked};

/// The mode with which sanitizers open every file. Few other files get it.
const LOG_MODE: u32 = 0o660;
/// Where `seccomp_data` has the call's number, and the low half of its first argument.
const NUMBER: u32 = 0;
const ARGUMENTS: u32 = 16;
const CHANGES_OF_ID: [c_long; 11] = [
    libc::SYS_setuid,
    libc::SYS_setgid,
    libc::SYS_setreuid,
    libc::SYS_setregid,
    libc::SYS_setresuid,
    libc::SYS_setresgid,
    libc::SYS_setgroups,
    libc::SYS_chown,
    libc::SYS_fchown,
    libc::SYS_lchown,
    libc::SYS_fchownat,
];

/// A call that waits for an answer.
#[derive(Clone, Copy, Debug)]
pub struct Stopped {
    id: u64,
    /// Who made it.
    pub thread: Thread,
    /// What the stopped call asks for.
    pub request: Request,
}

/// The calls that are handed over.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Opens what may be a sanitizer's log or its options. The path is at this address.
    Open(u64),
    /// Sends SIGKILL, which `ptrace` never shows, to what this id stands for in `kill`.
    Kill(i32),
    /// The call that Linux does not have, with its arguments.
    Own([u64; 6]),
}

/// The receiving end.
pub struct Filter(OwnedFd);

impl Filter {
    /// Filters this thread, which must make no such call itself, and all that it starts. With
    /// `fakes_ids`, changes of user, group and owner succeed and do nothing. With `lifts_limits`,
    /// so does setting a limit on memory, which no sanitizer's shadow fits in.
    pub fn install(own_call: u32, fakes_ids: bool, lifts_limits: bool) -> io::Result<Self> {
        let op = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
        let load = |offset| op(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0);
        let unless = |value, skip| op(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value, skip);
        let give = |verdict| op(libc::BPF_RET | libc::BPF_K, verdict, 0);
        let (notify, allow) = (give(libc::SECCOMP_RET_USER_NOTIF), give(libc::SECCOMP_RET_ALLOW));
        let mut code = vec![load(NUMBER), unless(own_call, 1), notify];
        for (call, mode) in [(libc::SYS_open, 2), (libc::SYS_openat, 3)] {
            let mode = load(ARGUMENTS + 8 * mode);
            code.extend([unless(call as u32, 4), mode, unless(LOG_MODE, 1), notify, allow]);
        }
        for (call, signal) in [(libc::SYS_kill, 1), (libc::SYS_tgkill, 2)] {
            let (signal, kill) = (load(ARGUMENTS + 8 * signal), libc::SIGKILL as u32);
            code.extend([unless(call as u32, 4), signal, unless(kill, 1), notify, allow]);
        }
        for call in CHANGES_OF_ID.into_iter().filter(|_| fakes_ids) {
            code.extend([unless(call as u32, 1), give(libc::SECCOMP_RET_ERRNO)]);
        }
        if lifts_limits {
            // glibc's `setrlimit` is `prlimit64` with no place for the old limit, and its `getrlimit` has one.
            let (old, succeed) = (ARGUMENTS + 8 * 3, give(libc::SECCOMP_RET_ERRNO));
            code.extend([
                unless(libc::SYS_prlimit64 as u32, 9),
                load(old),
                unless(0, 7),
                load(old + 4),
                unless(0, 5),
            ]);
            code.extend([
                load(ARGUMENTS + 8),
                unless(libc::RLIMIT_DATA, 1),
                succeed,
                unless(libc::RLIMIT_AS, 1),
                succeed,
            ]);
        }
        code.push(allow);
        let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_mut_ptr() };
        rustix::thread::set_no_new_privs(true)?;
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
        // SAFETY: the kernel only reads the program, and gives a descriptor that nothing else owns.
        unsafe {
            let fd = checked(libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program))?;
            Ok(Self(OwnedFd::from_raw_fd(fd as i32)))
        }
    }

    /// `T` must be the structure that `request` takes.
    fn control<T>(&self, request: libc::Ioctl, value: &mut T) -> io::Result<c_long> {
        // SAFETY: the kernel reads or writes one `T`, which is plain integers.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *value) }.into())
    }

    /// The next call that waits, if there is one.
    pub fn receive(&self) -> Option<Stopped> {
        let mut ready = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the kernel is given one `pollfd`.
        if unsafe { libc::poll(&raw mut ready, 1, 0) } != 1 || ready.revents & libc::POLLIN == 0 {
            return None;
        }
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call).ok()?;
        let request = match c_long::from(call.data.nr) {
            libc::SYS_open => Request::Open(call.data.args[0]),
            libc::SYS_openat => Request::Open(call.data.args[1]),
            libc::SYS_kill | libc::SYS_tgkill => Request::Kill(call.data.args[0] as i32),
            _ => Request::Own(call.data.args),
        };
        Some(Stopped { id: call.id, thread: Thread(call.pid as i32), request })
    }

    /// Whether `call` still waits. A signal ends the wait, and the call is then made anew.
    pub fn is_waiting(&self, call: &Stopped) -> bool {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id }).is_ok()
    }

    /// Has the call return `value`, or with none, go on to the kernel.
    pub fn answer(&self, call: &Stopped, value: Option<i64>) {
        let flags = if value.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
        let mut answer =
            libc::seccomp_notif_resp { id: call.id, val: value.unwrap_or(0), error: 0, flags };
        // It fails only if the caller no longer waits.
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
    }

    /// Has the call return a descriptor for `file`.
    pub fn answer_with(&self, call: &Stopped, file: BorrowedFd) {
        let mut added = libc::seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: libc::O_CLOEXEC as u32,
        };
        self.answer(call, self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut added).ok());
    }
}
