//! The signals that an operator sends to a server's main process.

use linux_raw_sys::general as abi;
use statewalk_model::OperatorSignal;

use super::{Info, Recipient, bit, send};
use crate::Kernel;

impl Kernel {
    /// Whether the server has a handler for `signal`. One that takes it with `sigwait` or a
    /// `signalfd` has it blocked instead.
    pub fn takes_signal(&self, signal: OperatorSignal) -> bool {
        self.main_process().is_some_and(|main| {
            let threads = self.threads.iter().filter(|(_, thread)| thread.process == main);
            let blocked = threads.fold(0, |set, (_, thread)| set | thread.signals.mask);
            let signals = &self.processes[main].signals;
            !signals.ignores(signal as u32)
                && (signals.handled() | blocked) & bit(signal as u32) != 0
        })
    }

    /// Sends `signal` as `kill` would from a shell.
    pub fn send_signal(&mut self, signal: OperatorSignal) {
        if let Some(main) = self.main_process() {
            let info =
                Info::new(signal as u32, abi::SI_USER as i32, [crate::process::SHELL as u64, 0]);
            send(self, Recipient::Process(main), info);
        }
    }
}
