//! `ptrace`.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{c_uint, user_regs_struct};

use crate::arch::trampoline::Trampoline;
use crate::native::checked;

/// What a function may use below its stack pointer.
const RED_ZONE: u64 = 128;
/// The kernel's own error number for a call that it makes again unless a signal handler runs.
const ERESTARTNOHAND: i64 = 514;

/// Starts `command` with no address randomization, which older sanitizers do not survive on newer
/// kernels. If it is `traced`, it stops before its first instruction. The caller must reap it.
pub fn spawn(command: &mut Command, traced: bool) -> io::Result<Thread> {
    let prepare = move || {
        // SAFETY: it takes no pointer. A host that refuses it leaves randomization on.
        unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong) };
        if traced { Thread(0).request(libc::PTRACE_TRACEME, 0) } else { Ok(()) }
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(prepare) };
    command.spawn().map(|child| Thread(child.id() as i32))
}

/// Sends SIGKILL by a call that [`Filter`](super::Filter) does not hand over, so that the process
/// which has the filter can use it.
pub fn kill(process: i32) {
    let value = libc::sigval { sival_ptr: std::ptr::null_mut() };
    // SAFETY: the value is never read as a pointer. The call fails only if the process is gone.
    unsafe { libc::sigqueue(process, libc::SIGKILL, value) };
}

/// A thread of another process, by its id. Most methods need it to be traced and stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread(pub i32);

impl Thread {
    /// Only for requests that take no pointer.
    fn request(self, request: c_uint, data: i32) -> io::Result<()> {
        // SAFETY: these requests touch none of this process's memory.
        checked(unsafe { libc::ptrace(request, self.0, 0usize, data as usize) }).map(drop)
    }

    /// Only for requests that fill a `T`, which must be plain integers.
    fn fetch<T>(self, request: c_uint) -> io::Result<T> {
        let mut value = MaybeUninit::<T>::zeroed();
        // SAFETY: the kernel writes one `T`, and any bytes are a valid one.
        unsafe {
            checked(libc::ptrace(request, self.0, 0usize, value.as_mut_ptr()))?;
            Ok(value.assume_init())
        }
    }

    /// Traces all that it starts too, and has them all killed when this process ends.
    pub fn follow(self) -> io::Result<()> {
        let options = libc::PTRACE_O_TRACEFORK
            | libc::PTRACE_O_TRACEVFORK
            | libc::PTRACE_O_TRACECLONE
            | libc::PTRACE_O_TRACEEXEC
            | libc::PTRACE_O_TRACESYSGOOD
            | libc::PTRACE_O_EXITKILL;
        self.request(libc::PTRACE_SETOPTIONS, options)
    }

    /// Begins to trace it, and has it stop.
    pub fn attach(self) -> io::Result<()> {
        self.request(libc::PTRACE_ATTACH, 0)
    }

    /// Lets it go.
    pub fn detach(self) -> io::Result<()> {
        self.request(libc::PTRACE_DETACH, 0)
    }

    /// Has it stop.
    pub fn interrupt(self) -> io::Result<()> {
        // SAFETY: it takes no pointer.
        checked(unsafe { libc::syscall(libc::SYS_tkill, self.0, libc::SIGSTOP) }).map(drop)
    }

    /// Has it make again the call that its stop has interrupted. Linux does that by itself for
    /// most calls, but lets `epoll_wait` and a few others fail with `EINTR`: see signal(7).
    pub fn restart_call(self) -> io::Result<()> {
        let mut all: user_regs_struct = self.fetch(libc::PTRACE_GETREGS)?;
        if all.orig_rax as i64 >= 0 && all.rax as i64 == -i64::from(libc::EINTR) {
            all.rax = -ERESTARTNOHAND as u64;
            self.set_registers(&all)?;
        }
        Ok(())
    }

    /// Lets it go on, with `signal` unless that is 0, and perhaps only to its next system call.
    pub fn resume(self, signal: i32, to_next_call: bool) -> io::Result<()> {
        self.request(if to_next_call { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT }, signal)
    }

    /// Its registers, by DWARF number.
    pub fn registers(self) -> io::Result<[u64; 17]> {
        self.fetch(libc::PTRACE_GETREGS).map(|all| dwarf_order(&all))
    }

    /// The number of the system call that it is in, or -1.
    pub fn system_call(self) -> io::Result<i64> {
        self.fetch(libc::PTRACE_GETREGS).map(|all: user_regs_struct| all.orig_rax as i64)
    }

    /// The address of the fault that has stopped it, or 0 for a signal that was sent.
    pub fn fault_address(self) -> io::Result<u64> {
        let info: libc::siginfo_t = self.fetch(libc::PTRACE_GETSIGINFO)?;
        // SAFETY: every member of the union is made of initialized integers.
        Ok(if info.si_code > 0 { (unsafe { info.si_addr() }) as u64 } else { 0 })
    }

    /// The id of the process that sent the signal which has stopped it, if one did.
    pub fn signal_sender(self) -> Option<i32> {
        let info: libc::siginfo_t = self.fetch(libc::PTRACE_GETSIGINFO).ok()?;
        let is_sent = [libc::SI_USER, libc::SI_QUEUE, libc::SI_TKILL].contains(&info.si_code);
        // SAFETY: every member of the union is made of initialized integers.
        is_sent.then(|| unsafe { info.si_pid() })
    }

    /// Its process's memory, at offsets that are addresses.
    pub fn memory(self) -> io::Result<File> {
        File::options().read(true).write(true).open(format!("/proc/{}/mem", self.0))
    }

    /// Has it leave what it was doing for `function`, which returns into `then`. Its registers are
    /// left on its stack, so that what they point to stays reachable.
    pub fn divert(self, function: u64, then: u64) -> io::Result<()> {
        let mut all: user_regs_struct = self.fetch(libc::PTRACE_GETREGS)?;
        let words = [then].into_iter().chain(dwarf_order(&all));
        let frame: Vec<u8> = words.flat_map(u64::to_ne_bytes).collect();
        all.rsp = (all.rsp.wrapping_sub(RED_ZONE + frame.len() as u64) & !15).wrapping_sub(8);
        self.memory()?.write_all_at(&frame, all.rsp)?;
        // With no call's number, the kernel restarts none.
        (all.rip, all.orig_rax) = (function, u64::MAX);
        self.set_registers(&all)
    }

    /// Carries out the trampoline of a nested function that it has stopped at, if it has.
    pub fn follow_trampoline(self) -> Option<()> {
        let mut all: user_regs_struct = self.fetch(libc::PTRACE_GETREGS).ok()?;
        let mut code = [0; Trampoline::LENGTH];
        self.memory().ok()?.read_exact_at(&mut code, all.rip).ok()?;
        let Trampoline { function, frame } = Trampoline::parse(&code)?;
        (all.rip, all.r11, all.r10) = (function, function, frame);
        self.set_registers(&all).ok()
    }

    fn set_registers(self, all: &user_regs_struct) -> io::Result<()> {
        // SAFETY: the kernel reads one `user_regs_struct`.
        checked(unsafe { libc::ptrace(libc::PTRACE_SETREGS, self.0, 0usize, &raw const *all) })
            .map(drop)
    }
}

fn dwarf_order(r: &user_regs_struct) -> [u64; 17] {
    [
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15, r.rip,
    ]
}
