//! The part of each thread's stack that no running function uses.

use std::ops::Range;

use statewalk_machine::Machine;

use crate::Kernel;
use crate::process::Thread;

/// So much below each stack pointer is filled. Few requests go deeper.
const FILLED_BYTES: u64 = 32 << 10;

impl Kernel {
    /// `thread` must be of the active process. One that is on a coroutine's stack has none, as
    /// other data may lie right below that.
    pub(crate) fn dead_stack(&self, thread: &Thread, machine: &Machine) -> Option<Range<u64>> {
        let limit = thread.context.registers.stack_limit();
        let mapping = machine.overlapping(&(limit..limit.saturating_add(1))).first()?;
        let below = machine.overlapping(&(mapping.start - 1..mapping.start)).first();
        // glibc puts a guard below the stack of a thread, and its record of the thread above.
        let is_threads = below.is_some_and(|guard| guard.protection.is_empty())
            && (limit..mapping.end).contains(&thread.context.thread_pointer);
        let is_main = self.processes[thread.process].layout.stack.contains(&limit);
        (is_threads || is_main).then_some(mapping.start..limit)
    }

    /// Fills the dead stack of the thread at `index`, which must be of the active process.
    pub(crate) fn fill_stack(&self, index: usize, machine: &mut Machine, byte: u8) {
        let thread = &self.threads[index];
        // The child of a `vfork` runs below its parent.
        let is_lent = self.processes.iter().any(|(_, it)| it.lender == Some(thread.id));
        if let Some(dead) = self.dead_stack(thread, machine).filter(|_| !is_lent) {
            let length = (dead.end - dead.start).min(FILLED_BYTES);
            // A program may have protected a part of its stack.
            let _ =
                machine.write(dead.end - length, &[byte; FILLED_BYTES as usize][..length as usize]);
        }
    }
}
