//! What happens when a thread comes to a signal.

use std::hash::BuildHasher;
use std::rc::Rc;

use linux_raw_sys::general as abi;
use rustc_hash::FxBuildHasher;
use statewalk_machine::Fault;
use syscalls::Errno;
use zerocopy::IntoBytes;

use super::{Action, DEFAULT, IGNORE, Info, bit, death, due, frame, stopping};
use crate::call::Call;
use crate::process;
use crate::wait::Wait;

/// The signals that mean a program has gone wrong.
pub(super) const CRASHES: u64 = bit(abi::SIGSEGV)
    | bit(abi::SIGBUS)
    | bit(abi::SIGILL)
    | bit(abi::SIGFPE)
    | bit(abi::SIGABRT)
    | bit(abi::SIGTRAP)
    | bit(abi::SIGSYS);
/// A handler that has returned to the same fault this often is not going to mend it.
const MOST_REPEATS: u32 = 8;

/// The signal that the caller will take next. Ignored ones before it are dropped. One that stops
/// the process does so here, as no call is interrupted by it.
fn next_signal(call: &mut Call) -> Option<u32> {
    loop {
        let thread = call.thread();
        let ready = due(call.kernel, thread);
        let own = thread.signals.queue.set & ready;
        let signal =
            (ready != 0).then(|| if own != 0 { own } else { ready }.trailing_zeros() + 1)?;
        let is_stop = stopping::is_stop(call.kernel, call.process, signal);
        if !is_stop && !call.process().signals.ignores(signal) {
            return Some(signal);
        }
        call.take_signal(bit(signal));
        if is_stop && stopping::stop(call.kernel, call.process, signal) {
            return None;
        }
    }
}

/// Whether a signal keeps the caller from blocking.
pub(crate) fn is_interrupted(call: &mut Call) -> bool {
    next_signal(call).is_some()
}

/// Ends or restarts a call that was about to block, if there is a signal for it.
pub(crate) fn interrupt(call: &mut Call, wait: &Wait) -> bool {
    let Some(signal) = next_signal(call).filter(|_| !wait.ignores_signals()) else {
        return false;
    };
    let restart = wait.restartable && call.process().signals.action(signal).has(abi::SA_RESTART);
    let progress = call.attempt.progress;
    let registers = &mut call.thread_mut().context.registers;
    if progress > 0 {
        registers.set_call_result(progress);
    } else if restart {
        registers.restart_call();
    } else {
        registers.set_call_result(-i64::from(Errno::EINTR.into_raw()) as u64);
    }
    true
}

/// Acts on every signal that the caller does not block, and says whether it may go on.
pub(crate) fn deliver(call: &mut Call) -> bool {
    while let Some(info) = next_signal(call).and_then(|signal| call.take_signal(bit(signal))) {
        let action = call.process().signals.action(info.signal);
        if !act(call, &info, action, 0) {
            return false;
        }
    }
    !call.process().signals.is_stopped
}

/// Acts on a fault, and says whether the thread is still alive.
pub(crate) fn fault(call: &mut Call, fault: Fault) -> bool {
    let digest = FxBuildHasher.hash_one(call.thread().context.registers.as_bytes());
    let signals = &mut call.thread_mut().signals;
    let repeats = if signals.last_fault.0 == digest { signals.last_fault.1 + 1 } else { 0 };
    signals.last_fault = (digest, repeats);
    // A fault cannot be blocked or ignored.
    let blocked = signals.mask & bit(fault.signal) != 0;
    let action = call.process().signals.action(fault.signal);
    let hopeless = blocked || action.handler == IGNORE || repeats >= MOST_REPEATS;
    let info = Info::new(fault.signal, fault.code, [fault.address, 0]);
    let error = frame::ERROR_USER | if fault.write { frame::ERROR_WRITE } else { 0 };
    act(call, &info, if hopeless { Action::default() } else { action }, error)
}

/// Sends the SIGSYS of a seccomp filter, which cannot be blocked or ignored.
pub(crate) fn forbid_call(call: &mut Call, fields: [u64; 2], error: i32, may_be_handled: bool) {
    let action = call.process().signals.action(abi::SIGSYS);
    let is_blocked = call.thread().signals.mask & bit(abi::SIGSYS) != 0;
    let is_handled = may_be_handled && !is_blocked && action.handler != IGNORE;
    let info = Info { error, ..Info::new(abi::SIGSYS, abi::SYS_SECCOMP as i32, fields) };
    act(call, &info, if is_handled { action } else { Action::default() }, 0);
}

/// `error` is the processor's error code for a fault, and otherwise 0.
fn act(call: &mut Call, info: &Info, action: Action, error: u64) -> bool {
    // A fault counts even if it has a handler.
    let is_crash = bit(info.signal) & CRASHES != 0
        || action.handler == DEFAULT && death::is_failure(call, info);
    let is_first = is_crash && call.kernel.crash.is_none();
    if is_first {
        let address = if error != 0 { info.fields[0] } else { 0 };
        call.kernel.crash =
            Some(Rc::new(call.kernel.evidence(call.thread, call.machine, info.signal, address)));
        crate::cores::at_signal(call);
    }
    if action.handler == DEFAULT {
        die(call, info.signal, is_crash);
        return false;
    }
    let Ok(frame) = frame::push(call, info, action, error) else {
        return act(call, &Info::from_kernel(abi::SIGSEGV), Action::default(), 0);
    };
    call.process_mut().signals.caught |= bit(info.signal);
    if is_first {
        call.thread_mut().signals.crash_frame = frame;
    }
    if action.has(abi::SA_RESETHAND) {
        call.process_mut().signals.set_action(info.signal, Action { handler: DEFAULT, ..action });
    }
    true
}

fn die(call: &mut Call, signal: u32, is_crash: bool) {
    if let Some(crash) = call.kernel.crash.as_mut().filter(|_| is_crash) {
        Rc::make_mut(crash).fatal = true;
    }
    process::end_process(call, signal as i32);
}
