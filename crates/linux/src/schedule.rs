//! Threads take turns. Only fuel and calls decide whose turn it is, never real time.

use statewalk_machine::{Machine, Trap};
use statewalk_model::abi;
use syscalls::{Errno, Sysno};

use crate::blockage::Waiting;
use crate::call::{Attempt, Call, Handler, Reply, Stop};
use crate::dispatch::dispatch;
use crate::process::Blocked;
use crate::spinning::Streaks;
use crate::time::SECOND;
use crate::turns::TURN_FUEL;
use crate::{Instant, Kernel, Outside, activity, failing, journal, process, shim, signal, tls};

/// A system call takes about as long as this many comparisons.
pub const CALL_FUEL: u64 = 250;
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
/// The virtual nanoseconds of a turn that uses all its fuel: one for each comparison, which is
/// about what a build without instrumentation takes.
const FULL_TURN_TIME: u64 = TURN_FUEL;
/// For threads that spin on the clock, it jumps by this fraction of the time that they have spun,
/// and by at least so many nanoseconds.
const STRIDE_DIVISOR: u64 = 4;
const SHORTEST_STRIDE: u64 = 1_000_000;
/// Threads that have spun for this long never stop.
const LONGEST_SPIN: u64 = 3_600 * SECOND;
/// After this many calls in a row that found nothing to do, the threads are only polling.
const FRUITLESS_CALLS: u32 = 48;

/// When [`Kernel::run`] must stop. Each limit is on a total in [`Outside`].
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// On [`Outside::fuel_with_ticks`].
    pub fuel: u64,
    /// On [`Outside::effort`].
    pub effort: u64,
    /// On [`Machine::timer_ticks`], for a loop that does much between two comparisons.
    pub timer_ticks: u64,
    /// Stops the target once this holds for a sanitizer's report.
    pub is_enough_reported: Option<fn(&[u8]) -> bool>,
    /// Takes any thread that uses up its turn for one that spins on the clock.
    pub hurries: bool,
}

impl Budget {
    /// No limit.
    pub const ENDLESS: Self = Self {
        fuel: u64::MAX,
        effort: u64::MAX,
        timer_ticks: u64::MAX,
        is_enough_reported: None,
        hurries: false,
    };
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
    /// [`Budget::fuel`] or [`Budget::timer_ticks`] is spent.
    OutOfFuel,
    /// The threads that are not blocked are in loops that nothing will end.
    Spinning,
    /// A thread has come to the tripwire with this label.
    Tripped(u32),
    /// [`Budget::is_enough_reported`] holds.
    Reported,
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
    began: Instant,
    streaks: Streaks,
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
        let mut round =
            Round { budget, began: self.now, streaks: Streaks::default(), fruitless_calls: 0 };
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
        let (mut ticks, polls) = (0, call.outside.activity.polls);
        let mut next = match call.thread_mut().blocked.take() {
            Some(blocked) if !blocked.is_at_hook => self.system_call(
                call,
                Attempt { repeated: true, woken: blocked.woken, ..blocked.attempt },
            ),
            _ => Next::Resume,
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
                _ if outside.fuel_with_ticks() > self.budget.fuel
                    || call.machine.timer_ticks
                        > self.budget.timer_ticks.saturating_add(outside.excused_ticks()) =>
                {
                    return Some(Pause::OutOfFuel);
                }
                Next::Yield => return None,
                Next::Resume if outside.fuel >= end => {
                    let has_polled = outside.activity.polls != polls;
                    return (turn_fuel == TURN_FUEL)
                        .then(|| self.end_full_turn(call, has_polled))?;
                }
                Next::Resume => {}
            }
            if !signal::deliver(call) {
                return None;
            }
            let budgeted = (self.budget.fuel - call.outside.fuel_with_ticks()).saturating_add(1);
            let fuel = (end - call.outside.fuel).min(budgeted) as i64;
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
                    self.streaks.clear();
                    if signal::fault(call, fault) { Next::Resume } else { Next::Yield }
                }
                Trap::Draw(draw) => {
                    call.outside.fuel += CALL_FUEL;
                    self.take_time(call, CALL_TIME + call.outside.call_delay);
                    self.streaks.reads_clock = true;
                    let mut value = call
                        .kernel
                        .now
                        .since(Instant::default())
                        .wrapping_mul(CYCLES_PER_NANOSECOND)
                        .to_le_bytes();
                    if draw.is_random() {
                        call.process_mut().random.fill(&mut value);
                        self.streaks.clear();
                    }
                    draw.complete(&mut call.thread_mut().context, u64::from_le_bytes(value));
                    Next::Resume
                }
                Trap::MemoryLimit => Next::Pause(Pause::OutOfMemory(call.machine.resident_bytes())),
                Trap::Tripwire(label) => Next::Pause(Pause::Tripped(label)),
                Trap::Hook(label) if tls::meet_hook(call, label) => Next::Yield,
                Trap::Hook(_) => Next::Resume,
                Trap::Tick if !call.outside.count_tick() => Next::Resume,
                Trap::Tick => {
                    ticks += 1;
                    self.after_tick(call, ticks)
                }
            };
        }
    }

    fn take_time(&self, call: &mut Call, nanoseconds: u64) {
        if !self.streaks.holds_clock(call.thread) {
            call.kernel.now = call.kernel.now.after(nanoseconds);
        }
    }

    fn end_full_turn(&mut self, call: &mut Call, has_polled: bool) -> Option<Pause> {
        if !has_polled {
            self.fruitless_calls = 0;
        }
        call.outside.activity.busiest = Some(call.thread);
        self.take_time(call, FULL_TURN_TIME);
        if self.budget.hurries || self.streaks.end_turn(call) { self.skip_spin(call) } else { None }
    }

    /// The caller burns no fuel, so real time has to decide after all.
    fn after_tick(&mut self, call: &mut Call, ticks: u32) -> Next {
        call.outside.activity.busiest = Some(call.thread);
        if self.budget.hurries || self.streaks.end_turn(call) {
            call.outside.tainted = true;
            return self.skip_spin(call).map_or(Next::Yield, Next::Pause);
        } else if ticks < TURN_TICKS {
            return Next::Resume;
        }
        // It may be spinning until another thread runs.
        call.outside.tainted |= call.kernel.next_runnable() != Some(call.thread);
        Next::Yield
    }

    /// Moves the clock to when a loop of the spinning threads may end, and never past a timer.
    fn skip_spin(&mut self, call: &mut Call) -> Option<Pause> {
        if self.streaks.polls {
            return Some(Pause::Polling);
        }
        let now = call.kernel.now;
        let stride = (now.since(self.began) / STRIDE_DIVISOR).max(SHORTEST_STRIDE);
        let next = [
            (self.streaks.reads_clock || self.budget.hurries).then(|| now.after(stride)),
            call.kernel.next_deadline(),
            call.process().timers.next_expiry(),
        ];
        match next.into_iter().flatten().min() {
            Some(next) if next.since(self.began) <= LONGEST_SPIN => call.kernel.now = now.max(next),
            _ => return Some(Pause::Spinning),
        }
        self.streaks.restart();
        None
    }

    fn system_call(&mut self, call: &mut Call, attempt: Attempt) -> Next {
        let registers = &call.thread().context.registers;
        let (number, arguments) = (registers.call_number(), registers.call_arguments());
        let name = Sysno::new(number as usize);
        call.attempt = attempt;
        call.outside.fuel += CALL_FUEL;
        call.outside.calls += u64::from(!attempt.repeated);
        self.take_time(call, CALL_TIME + call.outside.call_delay);
        let reported = call.outside.report.len();
        if let Some(byte) = call.outside.stack_fill {
            call.kernel.fill_stack(call.thread, call.machine, byte);
        }
        let noted = name.filter(|_| call.outside.journal.is_some());
        let noted = noted.and_then(|name| journal::begin(call, name, &arguments));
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
        if let Some(noted) = noted {
            journal::end(call, noted, &reply);
        }
        let fruitless = self.count_fruitless(name, &reply);
        let polls = call.outside.activity.polls;
        call.outside.activity.polls += u64::from(fruitless);
        if let Some(name) = name {
            activity::note(call, name, arguments[0], &reply);
            self.streaks.note_call(name, &reply);
            self.streaks.polls |= call.outside.activity.polls != polls;
        }
        // A heartbeat does not make a stream of what another thread is busy with.
        let only_streams = call.outside.traffic.take_pause()
            && call.outside.activity.busiest.is_none_or(|busiest| busiest == call.thread);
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
                let (thread, made) = (call.thread_mut(), [number, arguments[0]]);
                thread.blocked = Some(Blocked { wait, attempt, woken: false, is_at_hook: false });
                let earlier = thread.waiting.filter(|earlier| earlier.call == made);
                thread.waiting = earlier.or(Some(Waiting { call: made, since: attempt.began }));
                return Next::Yield;
            }
        };
        call.thread_mut().context.registers.set_call_result(value);
        call.thread_mut().signals.restore_mask();
        call.thread_mut().waiting.take_if(|waiting| waiting.call == [number, arguments[0]]);
        let report = &call.outside.report;
        if report.len() > reported && self.budget.is_enough_reported.is_some_and(|it| it(report)) {
            return Next::Pause(Pause::Reported);
        }
        match name {
            _ if only_streams => Next::Pause(Pause::Polling),
            // A thread that has used up its turn must still make the clock run ahead.
            Some(_) if call.kernel.yields_at_calls() => Next::Yield,
            Some(Sysno::sched_yield) => match self.streaks.end_turn(call) {
                true if call.kernel.awaits_message(&call.outside.activity) => {
                    Next::Pause(Pause::Polling)
                }
                true => self.skip_spin(call).map_or(Next::Yield, Next::Pause),
                false => Next::Yield,
            },
            // One failed read is how an ordinary server learns that it has everything.
            _ if fruitless && self.fruitless_calls > 4 => Next::Yield,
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
