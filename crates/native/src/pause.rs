//! Keeps the real target from running, so that the steps of a `together` reach it at once.
//!
//! Each thread is held in a `ptrace` stop. A SIGSTOP that took effect would show to the target's
//! parent processes, and would need a SIGCONT that it might handle.

use statewalk_machine::native::Thread;

use crate::processes::Activity;

pub struct Pause {
    /// If not, the threads are traced only for the time of a pause.
    is_traced: bool,
    is_on: bool,
    /// The threads that have stopped, each with whether it is to stop again at its next call.
    stopped: Vec<(Thread, bool)>,
}

impl Pause {
    pub fn new(is_traced: bool) -> Self {
        Self { is_traced, is_on: false, stopped: Vec::new() }
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn holds(&self, thread: Thread) -> bool {
        self.stopped.iter().any(|&(stopped, _)| stopped == thread)
    }

    /// Asks `threads` to stop, which they do a little later.
    pub fn begin(&mut self, threads: &[Activity]) {
        self.is_on = true;
        for Activity { thread, .. } in threads {
            // It may have ended meanwhile.
            let _ = if self.is_traced { thread.interrupt() } else { thread.attach() };
        }
    }

    /// Takes over a thread that has stopped for SIGSTOP.
    pub fn take(&mut self, thread: Thread, to_next_call: bool) {
        let _ = thread.restart_call();
        self.stopped.push((thread, to_next_call));
        if !self.is_on {
            self.end();
        }
    }

    pub fn end(&mut self) {
        self.is_on = false;
        for (thread, to_next_call) in self.stopped.drain(..) {
            let _ = if self.is_traced { thread.resume(0, to_next_call) } else { thread.detach() };
        }
    }
}
