//! Names the kind of a failure.

use std::borrow::Cow;

use rustix::process::Signal;
use statewalk_machine::dwarf::STACK_POINTER;
use statewalk_model::Failure;

use crate::{Evidence, sanitizer_log};

pub(crate) const ABORT: &str = "abort";
pub(crate) const AMPLIFICATION: &str = "amplification";
pub(crate) const ALARM: &str = "alarm";
pub(crate) const PANIC: &str = "panic";
pub(crate) const HANG: &str = "hang";
pub(crate) const OUT_OF_MEMORY: &str = "out-of-memory";
pub(crate) const STACK_OVERFLOW: &str = "stack-overflow";
pub(crate) const USE_AFTER_FREE: &str = "heap-use-after-free";
pub(crate) const DOUBLE_FREE: &str = "double-free";
/// The kinds whose report may have the stack of a free. The last is `malloc_usable_size`'s.
pub(crate) const OF_FREED_BLOCKS: [&str; 3] = [USE_AFTER_FREE, DOUBLE_FREE, "bad-malloc"];

/// A fault this close to the stack pointer is a push, or the first use of a new frame.
const STACK_REACH: u64 = 64 << 10;

fn signal_name(number: i32) -> Option<(&'static str, &'static str)> {
    Some(match Signal::from_named_raw(number)? {
        Signal::SEGV => ("segv", "SIGSEGV"),
        Signal::ABORT => (ABORT, "SIGABRT"),
        Signal::BUS => ("bus-error", "SIGBUS"),
        Signal::FPE => ("arithmetic-error", "SIGFPE"),
        Signal::ILL => ("illegal-instruction", "SIGILL"),
        Signal::TRAP => ("trap", "SIGTRAP"),
        Signal::PIPE => ("broken-pipe", "SIGPIPE"),
        Signal::ALARM => (ALARM, "SIGALRM"),
        Signal::VTALARM => (ALARM, "SIGVTALRM"),
        Signal::PROF => (ALARM, "SIGPROF"),
        Signal::XFSZ => ("file-size-limit", "SIGXFSZ"),
        Signal::XCPU => ("cpu-time-limit", "SIGXCPU"),
        Signal::KILL => ("killed", "SIGKILL"),
        Signal::HUP => ("hangup", "SIGHUP"),
        Signal::QUIT => ("quit", "SIGQUIT"),
        Signal::USR1 => ("user-signal", "SIGUSR1"),
        Signal::USR2 => ("user-signal", "SIGUSR2"),
        _ => return None,
    })
}

pub(crate) fn kind(evidence: &Evidence) -> Cow<'_, str> {
    if let Failure::Violation { check, .. } = evidence.failure {
        return check.name().into();
    } else if let Some(kind) = sanitizer_log::kind(&evidence.report) {
        return kind.into();
    }
    match evidence.failure {
        Failure::Signal { number, address } => {
            let pointer = evidence.post_mortem.as_ref().map(|t| t.registers[STACK_POINTER]);
            let near = pointer.is_some_and(|pointer| pointer.abs_diff(address) < STACK_REACH);
            match signal_name(number) {
                Some(_) if number == Signal::SEGV.as_raw() && near => STACK_OVERFLOW.into(),
                Some((kind, _)) => kind.into(),
                None => format!("signal-{number}").into(),
            }
        }
        Failure::Hang => HANG.into(),
        Failure::OutOfMemory { .. } => OUT_OF_MEMORY.into(),
        _ => "sanitizer-error".into(),
    }
}

/// What a report says where no sanitizer has spoken.
pub(crate) fn explanation(failure: Failure) -> Option<String> {
    Some(match failure {
        Failure::Signal { number, address } => {
            let name = signal_name(number).map_or(format!("signal {number}"), |n| n.1.into());
            if number == Signal::SEGV.as_raw() || address != 0 {
                format!("The target received {name} for address {address:#x}.")
            } else {
                format!("The target received {name}.")
            }
        }
        Failure::Hang => "The target looped without progress, or stayed blocked for an hour, and did not come back for input.".into(),
        Failure::OutOfMemory { bytes } => {
            format!("The target needed {bytes} bytes, which is past its memory limit.")
        }
        _ => return None,
    })
}
