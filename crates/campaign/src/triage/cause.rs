//! Decides what counts as the same bug.

use std::borrow::Cow;
use std::fmt;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use statewalk_runner::Failure;

use super::symbols::{Frame, Owner};
use super::{Evidence, sanitizer_log, unwind};
use crate::printable_line;

const ABORT: &str = "abort";
const ALARM: &str = "alarm";
const PANIC: &str = "panic";
const EXIT: &str = "exit";
const HANG: &str = "hang";
pub(super) const OUT_OF_MEMORY: &str = "out-of-memory";
const STACK_OVERFLOW: &str = "stack-overflow";

/// A fault this close to the stack pointer is a push, or the first use of a new frame.
const STACK_REACH: u64 = 64 << 10;
/// A function that is on an overflowed stack this often is part of the recursion.
const RECURSION_DEPTH: usize = 4;

/// Words in the names of helpers that give up on behalf of their callers.
const ABORT_HELPERS: &[&str] = &["abort", "assert", "assertion", "die", "fatal", "panic"];

/// Functions of Rust's standard library through which every panic passes.
const PANIC_PATH: &[&str] = &["rust_panic", "rust_begin_unwind", "core::panicking::panic_fmt"];

/// What went wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// The sanitizer's name for the error, or `segv`, `abort`, `hang`, `out-of-memory` and so on.
    pub kind: String,
    /// The function of the target that is to blame, or `unknown`.
    pub function: String,
    /// Its file and line, if the target has debug information.
    pub location: Option<String>,
    /// Two failures are one finding if their keys are equal.
    pub key: String,
}

impl Cause {
    /// `stacks` has the failure's stack, and for a hang those of other moments.
    pub(super) fn new(kind: &str, stacks: &[Vec<Frame>], logged_at: Option<String>) -> Self {
        let panics = |frame: &Frame| PANIC_PATH.iter().any(|name| frame.name().ends_with(name));
        let kind = if kind == ABORT && stacks.iter().flatten().any(panics) { PANIC } else { kind };
        let stacks: Vec<_> = stacks.iter().map(|stack| own_frames(stack)).collect();
        let own = stacks.first().map(Vec::as_slice).unwrap_or_default();
        let first_unless = |helper: fn(&Frame) -> bool| {
            own.iter().copied().find(|frame| !helper(frame)).or(own.first().copied())
        };
        let blamed = match kind {
            HANG => looping_frame(&stacks),
            STACK_OVERFLOW => recursing_frame(own),
            ABORT | PANIC | EXIT => first_unless(is_abort_helper),
            OUT_OF_MEMORY => first_unless(|frame| frame.name().ends_with("alloc")),
            _ => own.first().copied(),
        };
        let Some(frame) = blamed else {
            let key = format!("{kind} {}", logged_at.as_deref().unwrap_or("unknown"));
            return Self {
                kind: kind.into(),
                function: "unknown".into(),
                location: logged_at,
                key,
            };
        };
        // These strike at whichever line happens to be running when a budget ends.
        let anywhere = matches!(kind, HANG | STACK_OVERFLOW | OUT_OF_MEMORY);
        let place = match (&frame.file, frame.line) {
            (Some(file), _) if anywhere => base_name(file).into(),
            (Some(file), Some(line)) => format!("{}:{line}", base_name(file)),
            _ if anywhere && frame.function.is_some() => base_name(&frame.module).into(),
            _ => {
                let address = frame.start.filter(|_| anywhere).unwrap_or(frame.address);
                format!("{}+{address:#x}", base_name(&frame.module))
            }
        };
        Self {
            kind: kind.into(),
            function: frame.name().into(),
            location: frame.location(),
            // A timer goes off wherever the target happens to be, so the place says nothing.
            key: if kind == ALARM {
                kind.into()
            } else {
                format!("{kind} {} {place}", frame.name())
            },
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{} in {}", self.kind, self.function);
        if let Some(location) = &self.location {
            text = format!("{text} at {location}");
        }
        out.write_str(&printable_line(text.as_bytes()))
    }
}

/// Keys leave out folders, so that they hold for a build in another place.
fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The target's own frames, innermost first: those with source if there are any.
fn own_frames(stack: &[Frame]) -> Vec<&Frame> {
    let of = |owner| stack.iter().filter(|frame| frame.owner == owner).collect::<Vec<_>>();
    [Owner::Source, Owner::Binary]
        .into_iter()
        .map(of)
        .find(|own| !own.is_empty())
        .unwrap_or_default()
}

fn is_abort_helper(frame: &Frame) -> bool {
    let name = frame.name().to_ascii_lowercase();
    let mut words = name.rsplit(|c: char| !c.is_ascii_alphabetic());
    let last = words.find(|word| !["", "fail", "failed", "error"].contains(word));
    last.is_some_and(|word| ABORT_HELPERS.contains(&word))
}

/// The deepest frame that never returned between the moments at which the stacks were taken.
fn looping_frame<'a>(stacks: &[Vec<&'a Frame>]) -> Option<&'a Frame> {
    let (first, others) = stacks.split_first()?;
    let mut deepest = first.first().copied();
    for (depth, &frame) in first.iter().rev().enumerate() {
        let peers = || others.iter().map(|stack| stack.iter().rev().nth(depth));
        if !peers().all(|peer| peer.is_some_and(|peer| peer.shares_function(frame))) {
            break;
        }
        deepest = Some(frame);
        let place = |frame: &Frame| frame.line.map_or(frame.address, u64::from);
        if !peers().flatten().all(|peer| place(peer) == place(frame)) {
            break;
        }
    }
    deepest
}

/// One function of the cycle, the same wherever in the cycle the stack ran out.
fn recursing_frame<'a>(own: &[&'a Frame]) -> Option<&'a Frame> {
    let depth = |frame: &Frame| own.iter().filter(|other| other.shares_function(frame)).count();
    let cycle = own.iter().copied().filter(|frame| depth(frame) >= RECURSION_DEPTH);
    cycle.min_by_key(|frame| (frame.name(), frame.start)).or(own.first().copied())
}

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

pub(super) fn kind(evidence: &Evidence) -> Cow<'_, str> {
    if let Some(kind) = sanitizer_log::kind(&evidence.report) {
        return kind.into();
    }
    match evidence.failure {
        Failure::Signal { number, address } => {
            let pointer = evidence.post_mortem.as_ref().map(|t| t.registers[unwind::STACK_POINTER]);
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
pub(super) fn explanation(failure: Failure) -> Option<String> {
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
