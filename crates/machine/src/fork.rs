//! A real fork of the whole process, to measure what rewinding in place saves.

use std::io::{self, PipeWriter, Read, Write};

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::Machine;

/// Which side of [`Machine::fork`] this is.
pub enum Forked {
    /// The copy. It has only the calling thread.
    Child(Child),
    /// The original, once the copy has ended, with what that answered.
    Parent(Vec<u8>),
}

/// Dropping it ends the process with no answer.
pub struct Child(PipeWriter);

impl Child {
    /// Gives the parent `answer`, and ends the process.
    pub fn answer(mut self, answer: &[u8]) {
        let _ = self.0.write_all(answer);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // SAFETY: it only ends the process, without the destructors that are the parent's to run.
        unsafe { libc::_exit(0) }
    }
}

impl Machine {
    /// Forks the process. The child can run guests, and nothing that they do reaches the parent.
    pub fn fork(&mut self) -> io::Result<Forked> {
        let (mut reader, writer) = io::pipe()?;
        // SAFETY: glibc keeps its allocator usable in the child. A lock that another thread holds
        // could only block it.
        let id = unsafe { libc::fork() };
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let Some(id) = Pid::from_raw(id) else {
            let child = Child(writer);
            return self.arm().map(|()| Forked::Child(child)).map_err(io::Error::other);
        };
        drop(writer);
        let mut answer = Vec::new();
        let read = reader.read_to_end(&mut answer);
        waitpid(Some(id), WaitOptions::empty())?;
        read.map(|_| Forked::Parent(answer))
    }
}
