//! Processes and their threads.

mod binding;
pub(crate) mod bpf;
mod credentials;
mod exec;
mod exit;
mod futex;
mod limits;
mod locks;
mod seccomp;
mod settings;
mod spawn;

use std::rc::Rc;

pub(crate) use binding::{end_eager_binding, retry_binding_lazily};
pub(crate) use credentials::*;
pub use exec::{Launch, LaunchError};
pub(crate) use exec::{SHELL, execve, execveat};
pub(crate) use exit::*;
pub(crate) use futex::*;
pub(crate) use limits::*;
pub(crate) use seccomp::{Sandbox, intercept, seccomp};
pub(crate) use settings::*;
pub(crate) use spawn::*;
use statewalk_machine::{Context, Space};

use crate::call::{Address, Attempt};
use crate::descriptors::Descriptors;
use crate::fs::sharing::Views;
use crate::fs::{FsContext, OpenNode};
use crate::memory::Layout;
use crate::random::Random;
use crate::signal::{ProcessSignals, ThreadSignals};
use crate::time::Timers;
use crate::wait::Wait;

/// What a process was started from.
#[derive(Debug, Default)]
pub(crate) struct Program {
    /// The executable's absolute path, with links resolved.
    pub path: Vec<u8>,
    /// The executable itself, whatever becomes of that path.
    pub node: Option<OpenNode>,
    pub arguments: Vec<Vec<u8>>,
    /// Each as `NAME=value`.
    pub environment: Vec<Vec<u8>>,
    /// The sanitizer options that the first process started with, even if the environment changed.
    pub sanitizer_options: Rc<crate::SanitizerOptions>,
    /// The auxiliary vector, as `/proc/self/auxv` gives it.
    pub auxiliary: Vec<u64>,
}

#[derive(Clone)]
pub(crate) struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub program: Rc<Program>,
    /// The process's memory at the last switch away from it. This is stale while the process runs.
    pub space: Space,
    pub layout: Layout,
    pub binding: Option<Rc<binding::EagerBinding>>,
    pub views: Views,
    pub descriptors: Descriptors,
    pub fs: FsContext,
    pub credentials: Rc<Credentials>,
    pub limits: Rc<ResourceLimits>,
    pub settings: Settings,
    pub signals: ProcessSignals,
    pub timers: Timers,
    pub random: Random,
    /// The edge counters that its modules have announced.
    pub counters: Rc<Vec<crate::shim::Counters>>,
    /// The signal that tells its parent of its end.
    pub exit_signal: u32,
    /// The thread that lent it its memory with `vfork`, and waits to have it back.
    pub lender: Option<i32>,
    /// Its wait status, once it has ended.
    pub status: Option<i32>,
}

#[derive(Clone)]
pub(crate) struct Thread {
    pub id: i32,
    /// Its index in [`Kernel::processes`](crate::Kernel::processes).
    pub process: usize,
    /// What `PR_SET_NAME` sets, padded with zeros.
    pub name: [u8; 16],
    pub context: Context,
    /// The call that it is in the middle of.
    pub blocked: Option<Blocked>,
    /// The socket on which it last took input from outside. That may have been closed since.
    pub serves: Option<crate::files::FileId>,
    /// The last call that blocked, until that has returned.
    pub waiting: Option<crate::blockage::Waiting>,
    pub signals: ThreadSignals,
    /// The word to clear and wake when it ends.
    pub clear_id: Address,
    pub robust_list: Address,
    pub sandbox: Sandbox,
}

/// A call that could not finish yet.
#[derive(Clone, Debug)]
pub(crate) struct Blocked {
    pub wait: Wait,
    pub attempt: Attempt,
    /// Another thread has ended the wait.
    pub woken: bool,
    /// It waits at the start of a hooked function, and not in a system call.
    pub is_at_hook: bool,
}
