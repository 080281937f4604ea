//! Runs guest code on this thread and takes the processor back at its next trap.

use std::ffi::c_int;
use std::{io, mem, ptr};

use linux_raw_sys::prctl::{PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, PR_SYS_DISPATCH_ON};

use super::{Context, context, switch};
use crate::HostError;

/// The signal of the CPU timer.
pub(super) const TICK: c_int = libc::SIGVTALRM;
/// The timer's period. It only backs up the shim's fuel, so it can be long.
const TICK_NANOSECONDS: i64 = 25_000_000;
const SIGNALS: [c_int; 7] =
    [libc::SIGSYS, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, TICK];
/// Room for two signal frames, each with the largest FPU state there is.
const SIGNAL_STACK_BYTES: usize = 128 << 10;
/// In `AT_HWCAP2`: programs may write the FS base without a system call.
const HWCAP2_FSGSBASE: u64 = 1 << 1;
/// In a page fault's error code.
const PAGE_FAULT_WRITE: u64 = 1 << 1;

/// An instruction that the processor refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The signal that Linux sends for it.
    pub signal: u32,
    /// That signal's `si_code`.
    pub code: i32,
    /// The address accessed, or that of the instruction.
    pub address: u64,
    /// Whether the access was a write.
    pub write: bool,
}

/// Why guest code stopped.
pub(crate) enum Exit {
    Syscall,
    /// A system call that came by way of [`direct_entry`].
    DirectCall,
    Tick,
    Fault(Fault),
}

/// The kernel's `struct sigaction`. libc would put its own restorer in, outside the code that
/// may make real system calls.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: u64,
    restorer: usize,
    mask: u64,
}

fn set_action(signal: c_int, action: &Action) -> Action {
    let mut old = Action::default();
    // SAFETY: both pointers are to the structure that this call takes, and every action passed
    // here is either `switch`'s or one that was installed before it.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, action, &mut old, 8usize) };
    old
}

/// The calling thread, set up to run guests. Dropping it puts everything back.
pub(crate) struct Cpu {
    _signal_stack: Vec<u8>,
    old_stack: libc::stack_t,
    old_actions: [Action; SIGNALS.len()],
    timer: Option<libc::timer_t>,
    pub traps_timestamps: bool,
}

impl Cpu {
    /// The caller holds the process's one machine.
    pub fn new() -> Result<Self, HostError> {
        // SAFETY: reading the auxiliary vector has no precondition.
        if unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE == 0 {
            return Err(HostError::Processor("the FSGSBASE instructions"));
        }
        let fpu =
            context::FpuLayout::of_host().ok_or(HostError::Processor("a known XSAVE layout"))?;

        let mut signal_stack = vec![0u8; SIGNAL_STACK_BYTES];
        let stack = libc::stack_t {
            ss_sp: signal_stack.as_mut_ptr().cast(),
            ss_flags: 0,
            ss_size: SIGNAL_STACK_BYTES,
        };
        let mut old_stack = stack;
        // SAFETY: the stack lives in `Self`, which takes it out of use before freeing it. No
        // guest runs yet, so nothing else uses the switch's state.
        unsafe {
            libc::sigaltstack(&stack, &mut old_stack);
            switch::prepare(fpu, stack.ss_sp as u64, SIGNAL_STACK_BYTES as u64);
        }
        let action = Action {
            handler: switch::handler(),
            // The handler rarely returns, so nothing would unblock a deferred signal.
            flags: (libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART)
                as u64
                | u64::from(linux_raw_sys::general::SA_RESTORER),
            restorer: switch::restorer(),
            mask: 0,
        };
        let old_actions = SIGNALS.map(|signal| set_action(signal, &action));
        let mut cpu = Self {
            _signal_stack: signal_stack,
            old_stack,
            old_actions,
            timer: None,
            traps_timestamps: false,
        };
        unblock_signals();

        cpu.arm()?;
        // SAFETY: the handler completes the host's own reads of the counter.
        cpu.traps_timestamps = unsafe { libc::prctl(libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV) } == 0;
        Ok(cpu)
    }

    /// Turns on the trapping of calls and the timer. A forked child inherits neither.
    pub fn arm(&mut self) -> Result<(), HostError> {
        let code = switch::code();
        // SAFETY: the selector is a static, and allows system calls except while a guest runs.
        let dispatch = unsafe {
            libc::prctl(
                PR_SET_SYSCALL_USER_DISPATCH as c_int,
                u64::from(PR_SYS_DISPATCH_ON),
                code.start,
                code.len(),
                switch::selector(),
            )
        };
        if dispatch != 0 {
            return Err(HostError::Dispatch(io::Error::last_os_error()));
        }
        self.start_timer().map_err(HostError::Timer)
    }

    fn start_timer(&mut self) -> io::Result<()> {
        let period = libc::timespec { tv_sec: 0, tv_nsec: TICK_NANOSECONDS };
        let setting = libc::itimerspec { it_interval: period, it_value: period };
        // SAFETY: an all-zero `sigevent` is valid, and every pointer is to a local.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = TICK;
            event.sigev_notify_thread_id = libc::gettid();
            let mut timer = ptr::null_mut();
            if libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0 {
                return Err(io::Error::last_os_error());
            }
            self.timer = Some(timer);
            libc::timer_settime(timer, 0, &setting, ptr::null_mut());
        }
        Ok(())
    }

    /// Runs `context` until it traps, and leaves its state there.
    pub fn enter(&mut self, context: &mut Context) -> Exit {
        // SAFETY: `self` shows that this thread has the handlers and dispatch in place, and a
        // `Context`'s FPU image is always one that XRSTOR accepts.
        let caught = unsafe { switch::enter(context) };
        match caught.signal as c_int {
            0 => Exit::DirectCall,
            libc::SIGSYS => Exit::Syscall,
            TICK => Exit::Tick,
            signal => Exit::Fault(Fault {
                signal: caught.signal,
                code: caught.code,
                address: caught.address,
                write: matches!(signal, libc::SIGSEGV | libc::SIGBUS)
                    && caught.error & PAGE_FAULT_WRITE != 0,
            }),
        }
    }
}

/// A parent may have left them blocked, and a blocked fault kills.
fn unblock_signals() {
    // SAFETY: the set is a local that `sigemptyset` initializes.
    unsafe {
        let mut set: libc::sigset_t = mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in SIGNALS {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

impl Drop for Cpu {
    fn drop(&mut self) {
        // SAFETY: this undoes `new` on the same thread, as `Cpu` is not `Send`. A last tick is
        // delivered when `timer_delete` returns, while its handler is still there.
        unsafe {
            libc::prctl(libc::PR_SET_TSC, libc::PR_TSC_ENABLE);
            if let Some(timer) = self.timer {
                libc::timer_delete(timer);
            }
            libc::prctl(
                PR_SET_SYSCALL_USER_DISPATCH as c_int,
                u64::from(PR_SYS_DISPATCH_OFF),
                0u64,
                0u64,
                0u64,
            );
            libc::sigaltstack(&self.old_stack, ptr::null_mut());
        }
        for (signal, action) in SIGNALS.into_iter().zip(&self.old_actions) {
            set_action(signal, action);
        }
    }
}
