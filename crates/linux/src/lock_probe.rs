//! Finds out by experiment whether what a thread waits for serves as a lock.
//!
//! A semaphore may guard a resource or count queued work, and a bare futex word may be a mutex or
//! a condition variable. Only a lock is given back after use, or marked as contended again.

use statewalk_machine::Machine;

use crate::wait::{Channel, Lock};
use crate::{Blockage, Kernel, Outside, ipc};

/// What a probe has changed, and where its result will show.
#[derive(Clone, Copy, Debug)]
pub enum LockProbe {
    /// A word was set to 1. As a lock, it ends up with at least this value.
    #[allow(missing_docs)]
    Word { process: i32, address: u64, least: u32 },
    /// A System V semaphore was raised.
    #[allow(missing_docs)]
    SystemV { set: i32, index: u16 },
}

impl Kernel {
    /// Raises the semaphore that the thread of `blockage` waits for, or marks its word as locked
    /// with no waiters, and wakes it. The world is no longer a true one then.
    pub fn begin_probe(
        &mut self,
        blockage: &Blockage,
        machine: &mut Machine,
        outside: &mut Outside,
    ) -> Option<LockProbe> {
        let thread = self.thread_index(blockage.thread)?;
        let (process, wait) =
            (self.threads[thread].process, &self.threads[thread].blocked.as_ref()?.wait);
        let probe = match (wait.channel?, wait.lock) {
            (Channel::Semaphore { set, index, .. }, _) => {
                ipc::raise_semaphore(self, set, index)?;
                LockProbe::SystemV { set, index }
            }
            (Channel::Futex { address, .. }, Some(lock)) => {
                let least = if matches!(lock, Lock::Semaphore) { 1 } else { 2 };
                self.switch_to(process, machine, outside);
                machine.write(address, &1u32.to_le_bytes()).ok()?;
                LockProbe::Word { process: self.processes[process].id, address, least }
            }
            _ => return None,
        };
        self.wake(thread);
        Some(probe)
    }

    /// Whether the target, which has run on since, has treated it as a lock.
    pub fn shows_lock(
        &mut self,
        probe: LockProbe,
        machine: &mut Machine,
        outside: &mut Outside,
    ) -> bool {
        match probe {
            LockProbe::SystemV { set, index } => ipc::semaphore_value(self, set, index) > Some(0),
            LockProbe::Word { process, address, least } => {
                // A process for one client may have ended, and its parent shares the word then.
                let alive = |index: &usize| self.processes[*index].status.is_none();
                let oldest = self.threads.iter().map(|(_, thread)| thread.process).min();
                let Some(process) = self.process_index(process).filter(alive).or(oldest) else {
                    return false;
                };
                self.switch_to(process, machine, outside);
                let mut word = [0; 4];
                machine.read(address, &mut word).is_ok() && u32::from_le_bytes(word) >= least
            }
        }
    }
}
