//! Signals: what is pending, and what each process does about it.

mod calls;
mod death;
mod delivery;
mod file;
mod frame;
mod operator;
mod stopping;

use std::rc::Rc;

pub(crate) use calls::*;
pub use death::{Death, Living};
pub(crate) use delivery::{deliver, fault, forbid_call, interrupt, is_interrupted};
pub(crate) use file::{SignalFile, signalfd, signalfd4};
pub(crate) use frame::rt_sigreturn;
use linux_raw_sys::general as abi;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::Kernel;
use crate::call::{Address, Call};
use crate::process::Thread;

const HIGHEST: u32 = 64;
const UNBLOCKABLE: u64 = bit(abi::SIGKILL) | bit(abi::SIGSTOP);
const IGNORED_BY_DEFAULT: u64 =
    bit(abi::SIGCHLD) | bit(abi::SIGCONT) | bit(abi::SIGURG) | bit(abi::SIGWINCH);
const STOPS: u64 = bit(abi::SIGSTOP) | bit(abi::SIGTSTP) | bit(abi::SIGTTIN) | bit(abi::SIGTTOU);
/// The most real-time signals that one queue holds.
const LONGEST_QUEUE: usize = 1024;
const DEFAULT: Address = 0;
const IGNORE: Address = 1;

/// A signal's place in a set.
const fn bit(signal: u32) -> u64 {
    1 << (signal - 1)
}

pub(crate) fn is_valid(signal: u32) -> bool {
    (1..=HIGHEST).contains(&signal)
}

/// The start of a `siginfo_t`, which is all that is ever filled.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Info {
    pub signal: u32,
    error: i32,
    code: i32,
    padding: u32,
    fields: [u64; 4],
}

impl Info {
    pub fn new(signal: u32, code: i32, [first, second]: [u64; 2]) -> Self {
        Self { signal, code, fields: [first, second, 0, 0], ..Self::new_zeroed() }
    }

    pub fn from_kernel(signal: u32) -> Self {
        Self::new(signal, abi::SI_KERNEL as i32, [0, 0])
    }

    /// Names a process and its user, and carries a value or an exit status.
    pub fn from_process(
        signal: u32,
        code: i32,
        process: &crate::process::Process,
        value: u64,
    ) -> Self {
        Self::new(
            signal,
            code,
            [u64::from(process.id as u32) | u64::from(process.credentials.user.real) << 32, value],
        )
    }

    /// The id of the process that sent it, if one did.
    fn sender(&self) -> Option<i32> {
        let is_sent = [abi::SI_USER as i32, abi::SI_QUEUE, abi::SI_TKILL].contains(&self.code);
        is_sent.then_some(self.fields[0] as i32)
    }

    /// The whole structure.
    pub fn padded(&self) -> [u8; abi::SI_MAX_SIZE as usize] {
        let mut bytes = [0; abi::SI_MAX_SIZE as usize];
        bytes[..size_of::<Self>()].copy_from_slice(self.as_bytes());
        bytes
    }
}

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Action {
    handler: Address,
    flags: u64,
    restorer: Address,
    mask: u64,
}

impl Action {
    fn has(&self, flag: u32) -> bool {
        self.flags & u64::from(flag) != 0
    }
}

/// A `stack_t`.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Stack {
    base: Address,
    flags: u32,
    padding: u32,
    size: u64,
}

impl Stack {
    fn holds(&self, pointer: Address) -> bool {
        self.flags & abi::SS_AUTODISARM == 0
            && pointer > self.base
            && pointer - self.base <= self.size
    }

    /// As a thread whose stack pointer is `pointer` is told of it.
    fn seen_from(&self, pointer: Address) -> Self {
        let state = if self.size == 0 {
            abi::SS_DISABLE
        } else {
            u32::from(self.holds(pointer)) * abi::SS_ONSTACK
        };
        Self { flags: self.flags | state, ..*self }
    }
}

/// Signals that have been sent and not yet taken.
#[derive(Clone, Debug, Default)]
struct Queue {
    set: u64,
    entries: Vec<Info>,
}

impl Queue {
    fn push(&mut self, info: Info) {
        let queues = info.signal >= abi::SIGRTMIN && self.entries.len() < LONGEST_QUEUE;
        if queues || self.set & bit(info.signal) == 0 {
            self.set |= bit(info.signal);
            self.entries.push(info);
        }
    }

    /// The lowest signal in `wanted`.
    fn take(&mut self, wanted: u64) -> Option<Info> {
        let signal = (self.set & wanted).trailing_zeros() + 1;
        let info = self.entries.remove(self.entries.iter().position(|info| info.signal == signal)?);
        self.set = self.entries.iter().fold(0, |set, info| set | bit(info.signal));
        Some(info)
    }

    fn discard(&mut self, unwanted: u64) {
        self.set &= !unwanted;
        self.entries.retain(|info| bit(info.signal) & unwanted == 0);
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ProcessSignals {
    actions: Rc<[Action; HIGHEST as usize]>,
    queue: Queue,
    /// The signals for which it has run a handler.
    caught: u64,
    is_under_inetd: bool,
    pub is_stopped: bool,
    /// The wait status of a stop or a continuation that its parent has yet to take.
    pub news: Option<i32>,
}

impl Default for ProcessSignals {
    fn default() -> Self {
        Self::with(Rc::new([Action::default(); HIGHEST as usize]))
    }
}

impl ProcessSignals {
    fn with(actions: Rc<[Action; HIGHEST as usize]>) -> Self {
        Self {
            actions,
            queue: Queue::default(),
            caught: 0,
            is_under_inetd: false,
            is_stopped: false,
            news: None,
        }
    }

    fn action(&self, signal: u32) -> Action {
        self.actions[signal as usize - 1]
    }

    fn set_action(&mut self, signal: u32, action: Action) {
        Rc::make_mut(&mut self.actions)[signal as usize - 1] = action;
    }

    fn ignores(&self, signal: u32) -> bool {
        match self.action(signal).handler {
            DEFAULT => bit(signal) & IGNORED_BY_DEFAULT != 0,
            handler => handler == IGNORE,
        }
    }

    fn handled(&self) -> u64 {
        let has_handler = |&signal: &u32| !matches!(self.action(signal).handler, DEFAULT | IGNORE);
        (1..=HIGHEST).filter(has_handler).fold(0, |set, signal| set | bit(signal))
    }

    /// Whether it has asked not to hear of its children, not even through `signalfd`.
    pub fn ignores_sigchld(&self) -> bool {
        self.action(abi::SIGCHLD).handler == IGNORE
    }

    /// Whether its children vanish without being waited for.
    pub fn reaps_children(&self) -> bool {
        self.ignores_sigchld() || self.action(abi::SIGCHLD).has(abi::SA_NOCLDWAIT)
    }

    pub fn for_child(&self) -> Self {
        Self { is_under_inetd: self.is_under_inetd, ..Self::with(self.actions.clone()) }
    }

    /// A new program has no handlers, but goes on ignoring what was ignored.
    pub fn drop_handlers(&mut self) {
        let reset = |action: Action| Action {
            handler: if action.handler == IGNORE { IGNORE } else { DEFAULT },
            ..Action::default()
        };
        self.actions = Rc::new(self.actions.map(reset));
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ThreadSignals {
    pub mask: u64,
    /// The mask to go back to after a call that waits under another.
    saved_mask: Option<u64>,
    queue: Queue,
    stack: Stack,
    /// The frame of the handler that has this thread's crash.
    crash_frame: Address,
    /// A digest of the registers at the last fault, and how often in a row they were the same.
    last_fault: (u64, u32),
}

impl ThreadSignals {
    pub fn restore_mask(&mut self) {
        if let Some(mask) = self.saved_mask.take() {
            self.mask = mask;
        }
    }

    pub fn for_child(&self, keeps_stack: bool) -> Self {
        Self {
            mask: self.mask,
            stack: if keeps_stack { self.stack } else { Stack::default() },
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Recipient {
    Process(usize),
    Thread(usize),
}

/// The signals that `thread` could take if it did not block them.
pub(crate) fn pending(kernel: &Kernel, thread: &Thread) -> u64 {
    thread.signals.queue.set | kernel.processes[thread.process].signals.queue.set
}

/// The pending signals that `thread` is to act on. As on Linux, the handler of one that was sent to
/// the process runs in the main thread unless that blocks it: programs count on its being woken.
pub(crate) fn due(kernel: &Kernel, thread: &Thread) -> u64 {
    let process = &kernel.processes[thread.process];
    let mut shared = process.signals.queue.set & !thread.signals.mask;
    if shared != 0
        && thread.id != process.id
        && let Some(main) = kernel.thread_index(process.id).map(|index| &kernel.threads[index])
        && !main.blocked.as_ref().is_some_and(|blocked| blocked.wait.ignores_signals())
    {
        // The evidence for a crash is the stack of the thread that takes it.
        shared &= main.signals.mask | !process.signals.handled() | delivery::CRASHES;
    }
    shared | thread.signals.queue.set & !thread.signals.mask
}

/// Makes a signal pending. One that is ignored is dropped when a thread comes to it.
pub(crate) fn send(kernel: &mut Kernel, recipient: Recipient, info: Info) {
    if info.signal == 0 {
        return;
    }
    let process = match recipient {
        Recipient::Process(process) => process,
        Recipient::Thread(thread) => kernel.threads[thread].process,
    };
    stopping::prepare(kernel, process, info.signal);
    file::note_signal(kernel, info.signal);
    match recipient {
        Recipient::Process(process) => kernel.processes[process].signals.queue.push(info),
        Recipient::Thread(thread) => kernel.threads[thread].signals.queue.push(info),
    }
}

impl Call<'_> {
    /// Sends `signal` to the calling thread.
    pub fn raise(&mut self, signal: u32) {
        let info = Info::from_process(signal, abi::SI_USER as i32, self.process(), 0);
        send(self.kernel, Recipient::Thread(self.thread), info);
    }

    fn take_signal(&mut self, wanted: u64) -> Option<Info> {
        if self.thread().signals.queue.set & wanted != 0 {
            self.thread_mut().signals.queue.take(wanted)
        } else if self.process().signals.queue.set & wanted != 0 {
            self.process_mut().signals.queue.take(wanted)
        } else {
            None
        }
    }
}
