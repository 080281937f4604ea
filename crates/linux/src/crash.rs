//! The evidence of a failure, taken before a signal handler can disturb it.

use std::rc::Rc;

use statewalk_machine::{Machine, Mapping, Module, PostMortem, Protection, Registers};

use crate::call::Call;
use crate::{Kernel, Outside};

/// How much stack is kept: enough for hundreds of frames.
const STACK_BYTES: u64 = 256 << 10;

/// A thread at the moment that it failed.
#[derive(Clone, Debug)]
pub struct Crash {
    /// The signal, or 0 for a thread that was only stopped.
    pub signal: u32,
    /// The address that faulted, or 0.
    pub address: u64,
    /// Its registers.
    pub registers: Registers,
    /// The memory from its stack pointer upwards.
    pub stack: Vec<u8>,
    /// Its process's executable mappings.
    pub code: Vec<Mapping>,
    /// Whether the signal has ended the process. If not, a handler has it.
    pub fatal: bool,
    pub(crate) thread: i32,
}

impl Kernel {
    /// The first crash that no signal handler has returned from.
    pub fn crash(&self) -> Option<&Rc<Crash>> {
        self.crash.as_ref()
    }

    /// Forgets the crash, as the program has survived it.
    pub fn forgive_crash(&mut self) {
        self.crash = None;
    }

    /// The thread that ran last, as it is now.
    pub fn inspect(&mut self, machine: &mut Machine, outside: &mut Outside) -> Option<Crash> {
        let process = self.threads.get(self.turn)?.process;
        self.switch_to(process, machine, outside);
        Some(self.evidence(self.turn, machine, 0, 0))
    }

    /// `thread` must be of the active process.
    pub(crate) fn evidence(
        &self,
        thread: usize,
        machine: &Machine,
        signal: u32,
        address: u64,
    ) -> Crash {
        let registers = self.threads[thread].context.registers;
        let wanted =
            registers.stack_pointer()..registers.stack_pointer().saturating_add(STACK_BYTES);
        let mut stack = Vec::new();
        // After an overflow the pointer is in the guard, below the first readable mapping.
        if let Some(mapping) =
            machine.overlapping(&wanted).iter().find(|mapping| !mapping.protection.is_empty())
        {
            let (start, end) = (mapping.start.max(wanted.start), mapping.end.min(wanted.end));
            stack.resize((start - wanted.start) as usize, 0);
            stack
                .extend_from_slice(machine.view(start, (end - start) as usize).unwrap_or_default());
        }
        let code = machine
            .mappings()
            .iter()
            .filter(|mapping| mapping.protection.contains(Protection::EXECUTE));
        Crash {
            signal,
            address,
            registers,
            stack,
            code: code.cloned().collect(),
            fatal: false,
            thread: self.threads[thread].id,
        }
    }
}

impl Call<'_> {
    /// The caller, as it is now.
    pub fn evidence(&self) -> Crash {
        self.kernel.evidence(self.thread, self.machine, 0, 0)
    }
}

impl From<Crash> for PostMortem {
    fn from(crash: Crash) -> Self {
        Self {
            registers: crash.registers.dwarf_order(),
            modules: Module::all_of(&crash.code),
            stack: crash.stack,
            calls: Vec::new(),
        }
    }
}
