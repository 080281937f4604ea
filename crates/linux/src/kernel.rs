//! The kernel value, and how it is saved and put back.

use std::rc::Rc;

use statewalk_machine::Machine;

use crate::files::{File, FileId};
use crate::process::{Process, Thread};
use crate::table::Table;
use crate::time::Instant;
use crate::turns::Shuffle;
use crate::wait::Channel;
use crate::{Crash, Outside, events, fs, ipc, net};

/// The first process's id. Some programs treat low ids as the system's.
pub(crate) const FIRST_ID: i32 = 1000;

/// All that an operating system knows of its programs.
#[derive(Clone, Default)]
pub struct Kernel {
    pub(crate) now: Instant,
    /// The nanoseconds for which no thread has run.
    pub(crate) idle_time: u64,
    /// What the wall clock showed at boot, in nanoseconds since 1970.
    pub(crate) boot_time: u64,
    pub(crate) files: Table<File>,
    pub(crate) pipes: Table<events::Pipe>,
    pub(crate) terminals: Table<crate::terminal::Terminal>,
    pub(crate) processes: Table<Process>,
    pub(crate) threads: Table<Thread>,
    pub(crate) fs: Rc<fs::FileSystem>,
    pub(crate) net: Rc<net::Network>,
    pub(crate) ipc: Rc<ipc::Objects>,
    pub(crate) ready: Option<Rc<crate::lock_probe::Ready>>,
    /// How many process and thread ids have been given out.
    pub(crate) ids: i32,
    /// The process whose memory is live in the machine.
    pub(crate) active: Option<usize>,
    /// The thread that ran last.
    pub(crate) turn: usize,
    /// The wait status of the process that ended last.
    pub(crate) last_status: i32,
    /// The first crash that no signal handler has returned from.
    pub(crate) crash: Option<Rc<Crash>>,
    /// Whether `statewalk_flight` returns at once.
    pub(crate) passes_flights: bool,
    /// Whether threads wait at the hooks of a TLS library.
    pub(crate) holds_plaintext: bool,
    /// Whether threads take turns backwards, and a turn ends at every call.
    pub(crate) reorders: bool,
    pub(crate) shuffle: Option<Shuffle>,
    /// How many calls that can fail are left until one does, with that one.
    pub(crate) calls_to_failure: u32,
}

impl Kernel {
    /// A copy that holds the live memory too.
    pub fn save(&mut self, machine: &mut Machine) -> Self {
        if let Some(active) = self.active {
            self.processes[active].space = machine.capture();
        }
        self.clone()
    }

    /// Becomes a kernel that [`Self::save`] gave, memory and all.
    pub fn rewind(&mut self, saved: &Self, machine: &mut Machine) {
        let Self {
            now,
            idle_time,
            boot_time,
            files,
            pipes,
            terminals,
            processes,
            threads,
            fs,
            net,
            ipc,
            ready,
            ids,
            active,
            turn,
            last_status,
            crash,
            passes_flights,
            holds_plaintext,
            reorders,
            shuffle,
            calls_to_failure,
        } = saved;
        self.boot_time = *boot_time;
        self.idle_time = *idle_time;
        self.holds_plaintext = *holds_plaintext;
        self.files.clone_from(files);
        self.pipes.clone_from(pipes);
        self.terminals.clone_from(terminals);
        self.processes.clone_from(processes);
        self.threads.clone_from(threads);
        self.fs.clone_from(fs);
        self.net.clone_from(net);
        self.ipc.clone_from(ipc);
        self.ready.clone_from(ready);
        self.crash.clone_from(crash);
        (self.passes_flights, self.reorders) = (*passes_flights, *reorders);
        (self.shuffle, self.calls_to_failure) = (*shuffle, *calls_to_failure);
        (self.now, self.ids, self.active, self.turn, self.last_status) =
            (*now, *ids, *active, *turn, *last_status);
        if let Some(active) = self.active {
            machine.activate(&self.processes[active].space);
        }
    }

    /// Makes a process's memory the live one.
    pub(crate) fn switch_to(
        &mut self,
        process: usize,
        machine: &mut Machine,
        outside: &mut Outside,
    ) {
        if self.active == Some(process) {
            return;
        }
        self.leave(machine, outside);
        self.show_shared(process, &mut outside.host);
        machine.activate(&self.processes[process].space);
        self.active = Some(process);
    }

    /// Takes the live memory back, so that the machine is free for another process or kernel.
    pub fn leave(&mut self, machine: &mut Machine, outside: &mut Outside) {
        self.collect_coverage(machine, outside);
        if let Some(active) = self.active.take() {
            self.processes[active].space = machine.capture();
            self.flush_shared(active, &mut outside.host);
        }
    }

    /// How many threads there are, in all processes.
    pub fn thread_count(&self) -> usize {
        self.threads.iter().count()
    }

    /// The virtual time.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// When a timeout or a timer is next due.
    pub fn next_deadline(&self) -> Option<Instant> {
        let running = self.threads.iter().filter(|(_, thread)| !self.is_stopped(thread));
        let waits = running.filter_map(|(_, thread)| thread.blocked.as_ref()?.wait.deadline);
        let timers =
            self.processes.iter().filter_map(|(_, process)| process.timers.next_deadline());
        waits.chain(timers).chain(events::next_deadline(self)).chain(net::next_deadline(self)).min()
    }

    /// Whether some process has a timer running that will send it a signal, as `alarm` does.
    pub fn has_alarm(&self) -> bool {
        self.processes.iter().any(|(_, process)| process.timers.next_deadline().is_some())
    }

    pub(crate) fn is_stopped(&self, thread: &Thread) -> bool {
        self.processes[thread.process].signals.is_stopped
    }

    pub(crate) fn new_id(&mut self) -> i32 {
        self.ids += 1;
        FIRST_ID + self.ids - 1
    }

    pub(crate) fn process_index(&self, id: i32) -> Option<usize> {
        self.processes.iter().find(|(_, process)| process.id == id).map(|(index, _)| index)
    }

    pub(crate) fn thread_index(&self, id: i32) -> Option<usize> {
        self.threads.iter().find(|(_, thread)| thread.id == id).map(|(index, _)| index)
    }

    /// Whether a blocked thread would wake for input on `file`.
    pub(crate) fn awaits_input(&self, file: FileId) -> bool {
        let mut blocked = self.threads.iter().filter_map(|(_, thread)| thread.blocked.as_ref());
        blocked.any(|blocked| blocked.wait.wants_input(self, file))
    }

    pub(crate) fn wake_all(&mut self, channel: Channel) {
        self.wake_if(|wait| wait.channel == Some(channel));
    }

    /// The file is about to go, so the calls that wait on it must look again.
    pub(crate) fn wake_waiters_of(&mut self, file: FileId) {
        self.wake_if(|wait| wait.files.iter().any(|&(waited, _)| waited == file));
    }

    pub(crate) fn wake_if(&mut self, chosen: impl Fn(&crate::wait::Wait) -> bool) {
        for index in 0..self.threads.end() {
            if self
                .threads
                .get(index)
                .and_then(|thread| thread.blocked.as_ref())
                .is_some_and(|blocked| chosen(&blocked.wait))
            {
                self.wake(index);
            }
        }
    }

    /// Ends a blocked thread's wait.
    pub(crate) fn wake(&mut self, thread: usize) {
        if let Some(blocked) = &mut self.threads[thread].blocked {
            blocked.woken = true;
            blocked.wait.files.clear();
            blocked.wait.channel = None;
        }
    }
}
