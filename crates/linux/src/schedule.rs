//! Threads take turns. Only fuel and calls decide whose turn it is, never real time.

use statewalk_instrument::abi;
use statewalk_machine::{Machine, Trap};
use syscalls::{Errno, Sysno};

use crate::call::{Attempt, Call, Handler, Reply, Stop};
use crate::dispatch::dispatch;
use crate::process::Blocked;
use crate::turns::TURN_FUEL;
use crate::{Instant, Kernel, Outside, failing, process, shim, signal};

/// A system call takes about as long as this many comparisons.
const CALL_FUEL: u64 = 250;
/// Code without the shim burns no fuel, so each tick of the CPU timer stands for this much.
const TICK_FUEL: u64 = 4_000_000;
/// A turn that has lasted this many ticks is ended by force.
const TURN_TICKS: u32 = 4;
/// A sanitizer takes as long to prepare this many mapped bytes as one comparison takes.
const MAPPED_BYTES_PER_FUEL: u64 = 32;
/// Changing to a process, and back at the next rewind, takes about so much for each of its
/// mappings. Its pages would be a better guide, but their number depends on when it was saved.
const SWITCHED_MAPPING_FUEL: u64 = 1_500;
/// The virtual nanoseconds that a call takes.
const CALL_TIME: u64 = 1_000;
/// The rate of the time stamp counter.
const CYCLES_PER_NANOSECOND: u64 = 3;
/// The first turn that uses all its fuel takes this long, the second twice that, and so on. A
/// thread that spins until a timeout or a sleeping thread is then soon done.
const FULL_TURN_TIME: u64 = 100_000;
/// After this many calls in a row that found nothing to do, the threads are only polling.
const FRUITLESS_CALLS: u32 = 48;

/// When [`Kernel::run`] must stop. Each limit is on a total in [`Outside`].
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// On [`Outside::fuel_with_ticks`].
    pub fuel: u64,
    /// On [`Outside::effort`].
    pub effort: u64,
}

/// Why [`Kernel::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Every thread is blocked.
    Idle,
    /// The threads that are not blocked keep asking for input that is not there, or keep sending
    /// to a client that has had enough.
    Polling,
    /// No process is left. The last ended with this status, as a shell gives it.
    Exited(i32),
    /// A process has died of [`Kernel::crash`].
    Crashed,
    /// [`Budget::fuel`] is spent.
    OutOfFuel,
    /// [`Budget::effort`] is spent.
    OutOfEffort,
    /// A process has written this many bytes, which is too many.
    OutOfMemory(u64),
}

impl Outside {
    /// The fuel, with an allowance for code that burns none.
    pub fn fuel_with_ticks(&self) -> u64 {
        self.fuel + self.ticks * TICK_FUEL
    }

    /// The fuel, with an allowance for the memory mapped and for changes of process.
    pub fn effort(&self) -> u64 {
        self.fuel + self.mapped / MAPPED_BYTES_PER_FUEL + self.switched * SWITCHED_MAPPING_FUEL
    }
}

/// What is tracked across the turns of one [`Kernel::run`].
struct Round {
    budget: Budget,
    full_turns: u64,
    fruitless_calls: u32,
}

/// What follows a trap.
enum Next {
    Resume,
    Yield,
    Pause(Pause),
}

impl Kernel {
    /// Runs threads until all are blocked, or something else happens that the caller must see to.
    pub fn run(&mut self, machine: &mut Machine, outside: &mut Outside, budget: Budget) -> Pause {
        let mut round = Round { budget, full_turns: 0, fruitless_calls: 0 };
        loop {
            if self.crash.as_ref().is_some_and(|crash| crash.fatal) {
                return Pause::Crashed;
            }
            self.fire_timers();
            let Some((thread, fuel)) = self.next_turn() else {
                let (signal, code) = (self.last_status & 0x7f, self.last_status >> 8);
                return match self.threads.iter().next() {
                    Some(_) => Pause::Idle,
                    None => Pause::Exited(if signal == 0 { code } else { 128 + signal }),
                };
            };
            if round.fruitless_calls > FRUITLESS_CALLS + self.threads.end() as u32 {
                return Pause::Polling;
            }
            let process = self.threads[thread].process;
            let last = self.active.or(self.threads.get(self.turn).map(|thread| thread.process));
            if last != Some(process) {
                outside.switched += self.processes[process].space.mapping_count() as u64;
                if outside.effort() > budget.effort {
                    return Pause::OutOfEffort;
                }
            }
            self.turn = thread;
            self.switch_to(process, machine, outside);
            let mut call = Call {
                kernel: self,
                machine,
                outside,
                thread,
                process,
                attempt: Attempt::default(),
            };
            if let Some(pause) = round.take_turn(&mut call, fuel) {
                return pause;
            }
        }
    }
}

impl Round {
    fn take_turn(&mut self, call: &mut Call, turn_fuel: u64) -> Option<Pause> {
        let end = call.outside.fuel + turn_fuel;
        let mut ticks = 0;
        let mut next = match call.thread_mut().blocked.take() {
            Some(blocked) => self.system_call(
                call,
                Attempt { repeated: true, woken: blocked.woken, ..blocked.attempt },
            ),
            None => Next::Resume,
        };
        loop {
            let outside = &*call.outside;
            match next {
                Next::Pause(pause) => return Some(pause),
                _ if outside.effort().saturating_add(outside.ticks * TICK_FUEL)
                    > self.budget.effort =>
                {
                    return Some(Pause::OutOfEffort);
                }
                _ if outside.fuel_with_ticks() > self.budget.fuel => return Some(Pause::OutOfFuel),
                Next::Yield => return None,
                Next::Resume if outside.fuel >= end => {
                    if turn_fuel == TURN_FUEL {
                        self.end_full_turn(call);
                    }
                    return None;
                }
                Next::Resume => {}
            }
            if !signal::deliver(call) {
                return None;
            }
            let fuel = (end - call.outside.fuel) as i64;
            shim::control(call.machine).fuel = fuel;
            let trap = call.machine.run(&mut call.kernel.threads[call.thread].context);
            let left = shim::control(call.machine).fuel.clamp(0, fuel);
            call.outside.fuel += (fuel - left) as u64;
            next = match trap {
                Trap::Syscall => {
                    self.system_call(call, Attempt { began: call.kernel.now, ..Attempt::default() })
                }
                Trap::Fault(fault) => {
                    call.outside.fuel += CALL_FUEL;
                    if signal::fault(call, fault) { Next::Resume } else { Next::Yield }
                }
                Trap::Draw(draw) => {
                    call.outside.fuel += CALL_FUEL;
                    call.kernel.now = call.kernel.now.after(CALL_TIME);
                    let mut value = call
                        .kernel
                        .now
                        .since(Instant::default())
                        .wrapping_mul(CYCLES_PER_NANOSECOND)
                        .to_le_bytes();
                    if draw.is_random() {
                        call.process_mut().random.fill(&mut value);
                    }
                    draw.complete(&mut call.thread_mut().context, u64::from_le_bytes(value));
                    Next::Resume
                }
                Trap::MemoryLimit => Next::Pause(Pause::OutOfMemory(call.machine.resident_bytes())),
                Trap::Tick => {
                    call.outside.ticks += 1;
                    ticks += 1;
                    if ticks < TURN_TICKS { Next::Resume } else { self.end_turn_by_force(call) }
                }
            };
        }
    }

    fn end_full_turn(&mut self, call: &mut Call) {
        self.full_turns += 1;
        self.fruitless_calls = 0;
        call.kernel.now = call.kernel.now.after(self.full_turns * FULL_TURN_TIME);
    }

    /// The thread may be spinning until another runs, so real time has to decide after all.
    fn end_turn_by_force(&mut self, call: &mut Call) -> Next {
        if call.kernel.next_runnable() == Some(call.thread) {
            let Some(deadline) = call.kernel.next_deadline() else { return Next::Yield };
            call.kernel.advance_to(deadline);
        }
        call.outside.tainted = true;
        Next::Yield
    }

    fn system_call(&mut self, call: &mut Call, attempt: Attempt) -> Next {
        let registers = &call.thread().context.registers;
        let (number, arguments) = (registers.rax, registers.call_arguments());
        let name = Sysno::new(number as usize);
        call.attempt = attempt;
        call.outside.fuel += CALL_FUEL;
        call.outside.calls += u64::from(!attempt.repeated);
        call.kernel.now = call.kernel.now.after(CALL_TIME);
        let reply = match name {
            Some(name) => process::intercept(call, name, &arguments)
                .or_else(|| failing::due(call, name, arguments[0]).map(|error| Err(error.into())))
                .unwrap_or_else(|| dispatch(call, name, arguments)),
            None if number == abi::CALL && arguments[0] == abi::OUT_OF_FUEL => Ok(0),
            None if number == abi::CALL => shim::request.handle(call, arguments),
            None => {
                call.outside.note_unsupported(format_args!("system call {number}"));
                Err(Errno::ENOSYS.into())
            }
        };
        let fruitless = self.count_fruitless(name, &reply);
        call.outside.polls += u64::from(fruitless);
        let value = match reply {
            Ok(value) => value,
            Err(Stop::Error(errno)) => -i64::from(errno.into_raw()) as u64,
            Err(Stop::Diverted) if call.kernel.threads.get(call.thread).is_some() => {
                return Next::Resume;
            }
            Err(Stop::Diverted) => return Next::Yield,
            Err(Stop::Blocked(wait)) if signal::interrupt(call, &wait) => return Next::Resume,
            Err(Stop::Blocked(wait)) => {
                let attempt = call.attempt;
                call.thread_mut().blocked = Some(Blocked { wait, attempt, woken: false });
                return Next::Yield;
            }
        };
        call.thread_mut().context.registers.rax = value;
        call.thread_mut().signals.restore_mask();
        match name {
            _ if call.outside.intake.take_pause() => Next::Pause(Pause::Polling),
            // A thread that has used up its turn must still make the clock run ahead.
            Some(_) if call.kernel.yields_at_calls() => Next::Yield,
            // One failed read is how an ordinary server learns that it has everything.
            _ if name == Some(Sysno::sched_yield) || fruitless && self.fruitless_calls > 4 => {
                Next::Yield
            }
            _ => Next::Resume,
        }
    }

    /// Says whether the call looked for work and found none.
    fn count_fruitless(&mut self, name: Option<Sysno>, reply: &Reply) -> bool {
        use Sysno::*;
        match (name, reply) {
            (Some(clock_gettime | gettimeofday | time | rt_sigprocmask | sched_yield), _) => false,
            (
                Some(poll | ppoll | select | pselect6 | epoll_wait | epoll_pwait | epoll_pwait2),
                Ok(0),
            )
            | (
                Some(read | readv | recvfrom | recvmsg | recvmmsg | accept | accept4),
                Err(Stop::Error(Errno::EAGAIN)),
            ) => {
                self.fruitless_calls += 1;
                true
            }
            _ => {
                self.fruitless_calls = 0;
                false
            }
        }
    }
}
