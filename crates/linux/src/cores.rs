//! Takes core files at the moments that may turn out to be a run's failure.

use statewalk_machine::{CoreFile, Dying, Machine};

use crate::call::Call;
use crate::{Kernel, Outside};

/// The core files of one run.
pub struct Cores {
    /// Whether a sanitizer's report so far tells of an error.
    pub is_error: fn(&[u8]) -> bool,
    /// From the last crash, before any handler ran.
    pub at_signal: Option<CoreFile>,
    /// From when a sanitizer began to report an error, with the failing frame still on the stack.
    pub at_report: Option<CoreFile>,
}

/// Called once the thread's crash has been noted.
pub(crate) fn at_signal(call: &mut Call) {
    if let (Some(cores), Some(crash)) = (&mut call.outside.cores, &call.kernel.crash) {
        let core = call.kernel.core_file(call.thread, call.machine, crash.signal, crash.address);
        cores.at_signal = Some(core);
    }
}

/// Called after each write to the report.
pub(crate) fn at_report(call: &mut Call) {
    if let Some(cores) = &mut call.outside.cores
        && cores.at_report.is_none()
        && (cores.is_error)(&call.outside.report)
    {
        // The sanitizer may be reporting a signal that it has caught.
        let caught = cores.at_signal.take_if(|_| call.kernel.crash.is_some());
        cores.at_report =
            caught.or_else(|| Some(call.kernel.core_file(call.thread, call.machine, 0, 0)));
    }
}

impl Kernel {
    /// The process of the thread that ran last, as it is now.
    pub fn present_core_file(
        &mut self,
        machine: &mut Machine,
        outside: &mut Outside,
    ) -> Option<CoreFile> {
        self.switch_to(self.threads.get(self.turn)?.process, machine, outside);
        Some(self.core_file(self.turn, machine, 0, 0))
    }

    /// `thread` must be of the active process.
    fn core_file(
        &self,
        thread: usize,
        machine: &mut Machine,
        signal: u32,
        address: u64,
    ) -> CoreFile {
        let failed = &self.threads[thread];
        let process = &self.processes[failed.process];
        let own = self.threads.iter().filter(|(_, thread)| thread.process == failed.process);
        let mut threads: Vec<_> = own.map(|(_, thread)| (thread.id, &thread.context)).collect();
        threads.sort_by_key(|&(id, _)| (id != failed.id, id));
        machine.core_file(&Dying {
            ids: [process.id, process.parent, process.group, process.session],
            signal,
            address,
            name: failed.name,
            arguments: &process.program.arguments,
            auxiliary: &process.program.auxiliary,
            threads,
        })
    }
}
