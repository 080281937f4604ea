//! Lists what a target holds of the kernel's: processes, threads and descriptors.

use std::collections::BTreeSet;

use linux_raw_sys::general::RLIMIT_NOFILE;

use crate::Kernel;

/// One thing that can leak. A process has threads and a thread has descriptors, so each kind
/// comes before those that it explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holding {
    /// A process, living or not yet waited for, by its id.
    Process(i32),
    /// A thread, by its id.
    Thread(i32),
    /// A process's id, and one of its descriptors.
    Descriptor(i32, i32),
}

impl Kernel {
    /// All that the target holds.
    pub fn holdings(&self) -> BTreeSet<Holding> {
        let mut all: BTreeSet<_> =
            self.threads.iter().map(|(_, it)| Holding::Thread(it.id)).collect();
        for (_, process) in self.processes.iter() {
            all.insert(Holding::Process(process.id));
            all.extend(
                process.descriptors.iter().map(|(fd, _)| Holding::Descriptor(process.id, fd)),
            );
        }
        all
    }

    /// Whether some process is within a few descriptors of its limit.
    pub fn lacks_descriptors(&self) -> bool {
        const FEW: u64 = 8;
        let mut all = self.processes.iter().map(|(_, process)| process);
        all.any(|it| it.descriptors.iter().count() as u64 + FEW >= it.limit(RLIMIT_NOFILE))
    }

    /// Whether some thread has read a request and waits for something that may yet come, such as
    /// what another client brings.
    pub fn has_pending_request(&self) -> bool {
        self.threads.iter().any(|(_, thread)| self.is_in_request(thread))
    }
}
