//! A target's own filters of system calls. They bind the guest only.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::{Errno, Sysno};

use super::bpf::{Data, Encoded, Program};
use crate::call::{Address, Call, Reply, Stop};
use crate::signal;

// From linux/seccomp.h and linux/audit.h.
const SET_STRICT: u32 = 0;
const SET_FILTER: u32 = 1;
const ASK_ACTION: u32 = 2;
const ALL_THREADS: u32 = 1;
/// `SECCOMP_FILTER_FLAG_TSYNC`, `_LOG`, `_SPEC_ALLOW` and `_TSYNC_ESRCH`.
const KNOWN_FLAGS: u32 = ALL_THREADS | 2 | 4 | 16;
const KILL_PROCESS: u32 = 0x8000_0000;
const KILL_THREAD: u32 = 0;
const TRAP: u32 = 0x0003_0000;
const ERRNO: u32 = 0x0005_0000;
const NOTIFY: u32 = 0x7fc0_0000;
const TRACE: u32 = 0x7ff0_0000;
const LOG: u32 = 0x7ffc_0000;
const ALLOW: u32 = 0x7fff_0000;
const ACTION: u32 = 0xffff_0000;
const X86_64: u32 = 0xc000_003e;

const HIGHEST_ERRNO: u32 = 4095;
const LONGEST_PROGRAM: u16 = 4096;
/// For all the filters of a thread, each of which counts as four more.
const MOST_INSTRUCTIONS: usize = 32_768;

/// What a thread may call.
#[derive(Clone, Debug, Default)]
pub(crate) enum Sandbox {
    #[default]
    Open,
    Strict,
    /// The oldest first.
    Filters(Rc<[Rc<Program>]>),
}

impl Sandbox {
    /// As `PR_GET_SECCOMP` gives it.
    pub(super) fn mode(&self) -> u64 {
        match self {
            Self::Open => 0,
            Self::Strict => 1,
            Self::Filters(_) => 2,
        }
    }
}

/// `PR_SET_SECCOMP`, whose modes are one more than the operations.
pub(super) fn set_mode(call: &mut Call, mode: u64, program: Address) -> Reply {
    match mode {
        1 => seccomp(call, SET_STRICT, 0, 0),
        2 => seccomp(call, SET_FILTER, 0, program),
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(crate) fn seccomp(call: &mut Call, operation: u32, flags: u32, argument: Address) -> Reply {
    match (operation, flags, argument) {
        (SET_STRICT, 0, 0) if matches!(call.thread().sandbox, Sandbox::Open) => {
            call.thread_mut().sandbox = Sandbox::Strict;
        }
        (SET_FILTER, ..) if flags & !KNOWN_FLAGS == 0 => add_filter(call, flags, argument)?,
        (ASK_ACTION, 0, _) => match call.read(argument)? {
            KILL_PROCESS | KILL_THREAD | TRAP | ERRNO | TRACE | LOG | ALLOW => {}
            _ => return Err(Errno::EOPNOTSUPP.into()),
        },
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(0)
}

fn add_filter(call: &mut Call, flags: u32, header: Address) -> Reply<()> {
    let [length, array]: [u64; 2] = call.read(header)?;
    let (length, process) = (length as u16, call.process());
    if length == 0 || length > LONGEST_PROGRAM {
        return Err(Errno::EINVAL.into());
    } else if !process.settings.no_new_privileges && !process.credentials.may(abi::CAP_SYS_ADMIN) {
        return Err(Errno::EACCES.into());
    }
    let read = |index| call.read(array.wrapping_add(index * size_of::<Encoded>() as u64));
    let code = (0..length.into()).map(read).collect::<Reply<Vec<Encoded>>>()?;
    let mut programs = match &call.thread().sandbox {
        Sandbox::Open => Vec::new(),
        Sandbox::Strict => return Err(Errno::EINVAL.into()),
        Sandbox::Filters(programs) => programs.to_vec(),
    };
    programs.push(Rc::new(Program::new(&code).ok_or(Errno::EINVAL)?));
    if programs.iter().map(|program| program.len() + 4).sum::<usize>() > MOST_INSTRUCTIONS {
        return Err(Errno::ENOMEM.into());
    }
    let sandbox = Sandbox::Filters(programs.into());
    for index in 0..call.kernel.threads.end() {
        let is_sibling = call.kernel.threads.get(index).is_some_and(|t| t.process == call.process);
        if index == call.thread || is_sibling && flags & ALL_THREADS != 0 {
            call.kernel.threads[index].sandbox = sandbox.clone();
        }
    }
    Ok(())
}

/// The answer to a call that the caller's sandbox does not let through.
#[inline]
pub(crate) fn intercept(call: &mut Call, name: Sysno, arguments: &[u64; 6]) -> Option<Reply> {
    if let Sandbox::Open = call.thread().sandbox { None } else { judge(call, name, arguments) }
}

#[cold]
fn judge(call: &mut Call, name: Sysno, arguments: &[u64; 6]) -> Option<Reply> {
    use Sysno::{clock_getres, clock_gettime, getcpu, gettimeofday, time};
    // A filter knows nothing of a sanitizer's calls, and would keep it from reporting.
    let is_instrumented = !call.process().counters.is_empty();
    // On Linux the vDSO answers these.
    let is_unseen = matches!(name, clock_gettime | clock_getres | gettimeofday | time | getcpu);
    if is_instrumented || is_unseen || call.attempt.repeated {
        return None;
    }
    let (number, address) =
        (name.id() as u32, call.thread().context.registers.instruction_pointer());
    let [a, b, c, d, e, f] = *arguments;
    let identity = u64::from(number) | u64::from(X86_64) << 32;
    let data: Data = zerocopy::transmute!([identity, address, a, b, c, d, e, f]);
    let verdict = match &call.thread().sandbox {
        Sandbox::Filters(programs) => {
            let verdicts = programs.iter().rev().map(|program| program.run(&data));
            verdicts.min_by_key(|verdict| (verdict & ACTION) as i32)?
        }
        _ if matches!(name, Sysno::read | Sysno::write | Sysno::exit | Sysno::rt_sigreturn) => {
            ALLOW
        }
        _ => {
            super::end_process(call, abi::SIGKILL as i32);
            return Some(Err(Stop::Diverted));
        }
    };
    let (action, value) = (verdict & ACTION, verdict & !ACTION);
    let has_siblings =
        || call.kernel.threads.iter().filter(|(_, t)| t.process == call.process).count() > 1;
    Some(match action {
        ALLOW | LOG => return None,
        ERRNO if value == 0 => Ok(0),
        ERRNO => Err(Errno::new(value.min(HIGHEST_ERRNO) as i32).into()),
        TRACE | NOTIFY => Err(Errno::ENOSYS.into()),
        KILL_THREAD if has_siblings() => super::exit(call, 0),
        _ => {
            signal::forbid_call(call, [address, identity], value as i32, action == TRAP);
            Err(Stop::Diverted)
        }
    })
}
