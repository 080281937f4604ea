//! Finds out by experiment whether what a thread waits for serves as a lock.
//!
//! A semaphore may guard a resource or count queued work, and a bare futex word may be a mutex or
//! a condition variable. Only a lock starts out free and is given back after use, or is marked as
//! contended again.

use std::rc::Rc;

use statewalk_machine::{Excerpt, Machine, PAGE, Space};
use zerocopy::FromBytes;

use crate::process::Process;
use crate::wait::{Channel, Lock};
use crate::{Blockage, Kernel, Outside, ipc};

/// What a probe has changed, and where its result will show.
#[derive(Clone, Copy, Debug)]
pub enum LockProbe {
    /// A futex word was set to 1. For a POSIX semaphore, `waiters` is how many it had.
    #[allow(missing_docs)]
    Word { process: i32, address: u64, waiters: Option<u32> },
    /// A System V semaphore was raised.
    #[allow(missing_docs)]
    SystemV { set: i32, index: u16 },
}

fn words(machine: &Machine, address: u64) -> Option<[u32; 2]> {
    FromBytes::read_from_bytes(machine.view(address, size_of::<[u32; 2]>()).ok()?).ok()
}

/// The target as start-up left it.
pub(crate) struct Ready {
    spaces: Vec<Space>,
    ipc: Rc<ipc::Objects>,
}

impl Ready {
    /// Whether the POSIX semaphore at `address` was above zero. A count of items starts at zero.
    fn was_free(&self, address: u64) -> bool {
        let (page, mut is_free) = (address - address % PAGE, false);
        for space in &self.spaces {
            Excerpt::default().changes(&space.excerpt(&(page..page + PAGE)), |_, bytes| {
                is_free |= bytes[(address - page) as usize..].iter().take(4).any(|&byte| byte != 0);
            });
        }
        is_free
    }
}

impl Kernel {
    /// Notes that start-up is over.
    pub fn mark_ready(&mut self, machine: &mut Machine) {
        let space = |(index, process): (usize, &Process)| match self.active {
            Some(active) if active == index => machine.capture(),
            _ => process.space.clone(),
        };
        let spaces = self.processes.iter().map(space).collect();
        self.ready = Some(Rc::new(Ready { spaces, ipc: self.ipc.clone() }));
    }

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
                ipc::semaphore_value(&self.ready.as_ref()?.ipc, set, index).filter(|&it| it > 0)?;
                ipc::raise_semaphore(self, set, index)?;
                LockProbe::SystemV { set, index }
            }
            (Channel::Futex { address, .. }, Some(Lock::Semaphore))
                if !self.ready.as_ref()?.was_free(address) =>
            {
                return None;
            }
            (Channel::Futex { address, .. }, Some(lock)) => {
                self.switch_to(process, machine, outside);
                let [_, waiters] = words(machine, address)?;
                let waiters = matches!(lock, Lock::Semaphore).then_some(waiters);
                machine.write(address, &1u32.to_le_bytes()).ok()?;
                LockProbe::Word { process: self.processes[process].id, address, waiters }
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
            LockProbe::SystemV { set, index } => {
                ipc::semaphore_value(&self.ipc, set, index) > Some(0)
            }
            LockProbe::Word { process, address, waiters } => {
                // A process for one client may have ended, and its parent shares the word then.
                let alive = |index: &usize| self.processes[*index].status.is_none();
                let oldest = self.threads.iter().map(|(_, thread)| thread.process).min();
                let Some(process) = self.process_index(process).filter(alive).or(oldest) else {
                    return false;
                };
                self.switch_to(process, machine, outside);
                match (words(machine, address), waiters) {
                    // A waiter has taken it, and it has been given back.
                    (Some([value, now]), Some(before)) => value > 0 && now < before,
                    (Some([word, _]), None) => word == 2,
                    (None, _) => false,
                }
            }
        }
    }
}
