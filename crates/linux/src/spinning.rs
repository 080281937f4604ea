//! Tells a thread that spins from one that works.
//!
//! A thread spins if it comes back to the same registers and memory, with only calls that change
//! nothing in between. Then nothing but time or another thread can end its loop, so the clock may
//! jump. For a thread that works the clock never does.

use smallvec::SmallVec;
use statewalk_machine::{Context, Machine, Space};
use syscalls::Sysno;

use crate::Kernel;
use crate::call::{Call, Reply, Stop};

/// This many bytes at the top of the stack are compared along with the registers. That is cheap,
/// and spares most working threads the comparison of all their memory.
const STACK_TOP: usize = 256;

/// A thread as it was at the end of some turn.
struct Sample {
    context: Context,
    stack_top: [u8; STACK_TOP],
    /// Its memory when it first came back to these registers.
    memory: Option<Space>,
}

/// One thread's run of turns in which it neither blocked nor changed anything in the kernel.
struct Streak {
    thread: usize,
    turns: u64,
    /// Taken anew after 1, 2, 4 and so on turns, to find a cycle of any length (Brent's method).
    sample: Option<Box<Sample>>,
    is_spinning: bool,
}

/// The streaks since any thread last changed something in the kernel.
#[derive(Default)]
pub(crate) struct Streaks {
    all: SmallVec<[Streak; 2]>,
    /// Whether a thread has read the clock in them.
    pub reads_clock: bool,
    /// Whether one has polled a file in vain. Then the outside can end its loop too.
    pub polls: bool,
}

impl Streaks {
    pub fn clear(&mut self) {
        self.all.clear();
        (self.reads_clock, self.polls) = (false, false);
    }

    /// Has each thread prove anew that it spins, as the clock has jumped.
    pub fn restart(&mut self) {
        for streak in &mut self.all {
            (streak.turns, streak.sample, streak.is_spinning) = (1, None, false);
        }
    }

    /// Notes a call that has returned or blocked.
    pub fn note_call(&mut self, name: Sysno, reply: &Reply) {
        use Sysno::*;
        match (name, reply) {
            (clock_gettime | gettimeofday | time | times | getrusage, _) => self.reads_clock = true,
            (sched_yield | getpid | getppid | gettid, _)
            | (poll | ppoll | select | pselect6 | epoll_wait | epoll_pwait, Ok(_))
            | (read | readv | recvfrom | recvmsg | wait4, Ok(0))
            | (_, Err(Stop::Error(_))) => {}
            _ => self.clear(),
        }
    }

    /// Whether the clock stands still for `thread`. It does so around each sample, or a thread
    /// that only watches the clock would never be the same twice.
    pub fn holds_clock(&self, thread: usize) -> bool {
        let Some(streak) = self.all.iter().find(|streak| streak.thread == thread) else {
            return false;
        };
        self.reads_clock && (streak.turns - 1..=streak.turns + 1).any(u64::is_power_of_two)
    }

    /// Notes that the caller has used up a turn. Says whether every thread that can run spins.
    pub fn end_turn(&mut self, call: &mut Call) -> bool {
        let thread = call.thread;
        let index =
            self.all.iter().position(|streak| streak.thread == thread).unwrap_or_else(|| {
                self.all.push(Streak { thread, turns: 0, sample: None, is_spinning: false });
                self.all.len() - 1
            });
        if !self.all[index].comes_back(call) {
            return false;
        }
        // What another thread has shown holds only while memory is as it was then.
        let Call { kernel, machine, process, .. } = call;
        let runnable = (0..kernel.threads.end()).filter(|&other| kernel.is_runnable(other));
        runnable.filter(|&other| other != thread).all(|other| {
            let streak = self.all.iter().find(|it| it.thread == other && it.is_spinning);
            let memory = streak.and_then(|streak| streak.sample.as_ref()?.memory.as_ref());
            kernel.threads[other].process == *process
                && memory.is_some_and(|memory| kernel.changed_bytes(machine, memory, 1) == 0)
        })
    }
}

impl Streak {
    /// Counts a turn of the caller, and says whether it has ended exactly as an earlier one did.
    fn comes_back(&mut self, call: &mut Call) -> bool {
        self.turns += 1;
        let context = &call.kernel.threads[call.thread].context;
        let mut stack_top = [0; STACK_TOP];
        // A stack may end sooner, and then the registers have to do.
        let _ = call.machine.read(context.registers.stack_pointer(), &mut stack_top);
        let same = self.sample.as_mut().filter(|sample| {
            sample.context.has_registers_of(context) && sample.stack_top == stack_top
        });
        if let Some(sample) = same {
            match &sample.memory {
                None => {
                    sample.memory = Some(call.machine.capture());
                    return false;
                }
                Some(memory) if call.kernel.changed_bytes(call.machine, memory, 1) == 0 => {
                    self.is_spinning = true;
                    return true;
                }
                Some(_) => (self.sample, self.is_spinning) = (None, false),
            }
        }
        if self.turns.is_power_of_two() {
            self.sample =
                Some(Box::new(Sample { context: context.clone(), stack_top, memory: None }));
            self.is_spinning = false;
        }
        false
    }
}

impl Kernel {
    /// The bytes of the live memory that differ from `earlier`, counted up to `enough`. Edge
    /// counters are no part of the target's state, and are left out.
    pub fn changed_bytes(&self, machine: &mut Machine, earlier: &Space, enough: usize) -> usize {
        let counters =
            self.active.iter().flat_map(|&active| self.processes[active].counters.iter());
        let ignored: SmallVec<[_; 4]> = counters.map(|counters| counters.range.clone()).collect();
        machine.changed_bytes(earlier, &ignored, enough)
    }
}
