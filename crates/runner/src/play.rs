//! Carries out steps, and decides when the target has settled after each.

use statewalk_conversation::{Reference, ServedFile, Step};
use statewalk_linux::{Instant, Kernel, Pause};
use statewalk_model::{Effort, Failure, Outcome, Source, StepRecord};

use crate::Action;
use crate::drivers::sockets::ConnectionState;
use crate::session::{Session, StepResult, World};

pub(crate) const MILLISECOND: u64 = 1_000_000;
pub(crate) const SECOND: u64 = 1_000 * MILLISECOND;

/// How far the clock may jump for a target that is not yet waiting for input.
#[derive(Clone, Copy)]
pub(crate) struct Horizon {
    pub jumps: u32,
    pub nanoseconds: u64,
}

impl Horizon {
    /// Enough for a delay after a failed login. A target that has stopped reading costs this much.
    pub const STEP: Self = Self { jumps: 24, nanoseconds: 20 * SECOND };
    /// Start-up can be allowed much more, because it runs once and then is a snapshot.
    pub const START: Self = Self { jumps: 4_000, nanoseconds: 120 * SECOND };
}

impl Session {
    pub fn step(&mut self, step: &Step, record: &mut StepRecord) -> StepResult {
        // What is heard of a step must not depend on what the run's earlier steps have sent.
        self.outside.reply_start = self.outside.replies.len();
        let speaker = &mut self.world.objects.speaker;
        *speaker = step.connection().unwrap_or(*speaker);
        self.repeat_greeting(record);
        // This marks where the step's own replies begin.
        self.outside.reply_ends.push((u64::MAX, self.outside.replies.len()));
        if step.is_modifier() {
            return self.act(step, record);
        }
        let start = self.world.kernel.now();
        self.outside.activity = Default::default();
        let fills = std::mem::take(&mut self.world.fills) && matches!(step, Step::Send { .. });
        if let Some(action_log) = &mut self.action_log {
            action_log.begin_step(self.run.steps.len(), fills);
        }
        let played = if fills { self.fill(step, record) } else { self.act(step, record) };
        self.world.source = Source::default();
        self.world.relay.restart.take_if(|_| !record.skipped);
        let played = played.and_then(|()| self.rule_out_blockage(start));
        if !std::mem::take(&mut self.world.is_held) {
            self.world.kernel.shuffle_threads(None);
            self.world.kernel.fail_call(0);
        }
        played
    }

    pub fn act(&mut self, step: &Step, record: &mut StepRecord) -> StepResult {
        match *step {
            Step::Send { connection: 0, ref bytes } if self.driver.sends_by_call() => {
                self.release(bytes, record)?;
            }
            Step::Send { connection, ref bytes } => self.send(connection, bytes, record)?,
            Step::Stall { connection, room } => {
                record.skipped = !self.limit_replies(connection, Some(room))?;
            }
            Step::Resume { connection } => {
                record.skipped = !self.limit_replies(connection, None)?
            }
            Step::Open { connection, to } => {
                if to.port.is_some()
                    || !matches!(self.connection(connection), ConnectionState::Early(_))
                {
                    self.close(connection)?;
                }
                record.closed = self.open(connection, to, Horizon::STEP)?.is_none();
                record.is_unreached = record.closed;
            }
            Step::Shutdown { connection } => {
                let client = self.connection(connection).client();
                match client.filter(|&client| self.world.kernel.shut_down(client)) {
                    Some(_) => {
                        self.log_action(|_| Action::Shutdown { connection });
                        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf())?;
                    }
                    None => record.skipped = true,
                }
            }
            Step::Close { connection } => record.skipped = !self.close(connection)?,
            Step::Detach { connection } => record.skipped = !self.detach(connection),
            Step::CloseDetached => record.skipped = !self.close_detached()?,
            Step::Listen { port } => record.skipped = !self.world.kernel.answer((None, port)),
            Step::ListenUnix(ref path) => record.skipped = !self.world.kernel.answer_unix(path),
            Step::Wait { milliseconds } => {
                record.unwaited = self.wait(u64::from(milliseconds) * MILLISECOND)?;
                self.wake_peer();
            }
            Step::Forward(ref edit) => self.forward(edit, record)?,
            Step::Input(_) | Step::EndInput => record.skipped = !self.give_input(step.message()),
            Step::Plaintext => record.skipped = !self.hold_plaintext(),
            Step::Together => self.world.is_held = true,
            Step::Fill => self.world.fills = true,
            Step::Order(order) => self.world.kernel.shuffle_threads(Some(order)),
            Step::Fail(call) => {
                self.world.kernel.fail_call(call);
                self.world.is_excused = true;
            }
            Step::Signal(signal) if self.world.kernel.takes_signal(signal) => {
                self.log_action(|_| Action::Signal(signal));
                self.world.kernel.send_signal(signal);
                self.world.is_excused = true;
                self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf())?;
            }
            Step::From(source) => self.world.source = source,
            Step::Create(ref file) => {
                record.skipped =
                    !self.world.kernel.create(&mut self.machine, &mut self.outside, file);
                if !record.skipped {
                    self.log_action(|_| Action::Create(ServedFile::clone(file)));
                }
            }
            // In their own places, a variant, a check and a repeat never come here: see `Session::play`.
            Step::Variant(_) | Step::Check(_) | Step::Repeat(_) | Step::Signal(_) => {
                record.skipped = true
            }
            Step::Refer(ref reference) => {
                self.log_action(|_| Action::Refer(Reference::clone(reference)));
                record.skipped = !self.world.heard.refer(reference);
            }
        }
        Ok(())
    }

    /// Runs the target, and jumps the clock whenever it is idle, until `done` or the horizon.
    /// `done` is told whether the target is polling rather than blocked.
    pub fn run_until(
        &mut self,
        horizon: Horizon,
        mut done: impl FnMut(&Kernel, bool) -> bool,
    ) -> StepResult {
        self.run_until_world(horizon, |world, polling| done(&world.kernel, polling))
    }

    pub fn run_until_world(
        &mut self,
        horizon: Horizon,
        mut done: impl FnMut(&World, bool) -> bool,
    ) -> StepResult {
        if self.world.is_held {
            return Ok(());
        }
        let end = self.world.kernel.now().after(horizon.nanoseconds);
        for _ in 0..=horizon.jumps {
            let polling = self.run_until_idle()?;
            let is_done = done(&self.world, polling)
                || self.world.kernel.held().is_some()
                || self.action_log.as_ref().is_some_and(|action_log| action_log.is_hurried())
                    && !self.world.kernel.is_deaf();
            self.log_alarm();
            let before = self.world.kernel.now();
            let has_jumped = !is_done && jump(&mut self.world.kernel, polling, end);
            self.log_idle(self.world.kernel.now().since(before), polling, is_done);
            if !has_jumped {
                break;
            }
        }
        Ok(())
    }

    /// Runs the target until the kernel pauses.
    pub fn run_kernel(&mut self) -> Pause {
        let pause = match self.marker_trace {
            None => self.world.kernel.run(&mut self.machine, &mut self.outside, self.budget),
            Some(_) => self.run_traced(),
        };
        self.adopt_dials();
        pause
    }

    /// Says whether the target is polling rather than blocked.
    pub fn run_until_idle(&mut self) -> StepResult<bool> {
        loop {
            let mut pause = self.run_kernel();
            if pause == Pause::OutOfFuel && self.options.effort == Effort::Patient {
                pause = self.outlast();
                self.renew_budget(1);
            }
            return match pause {
                Pause::Idle => Ok(false),
                Pause::Polling => Ok(true),
                Pause::Exited(status) => Err(Outcome::Exited(status)),
                // `judge` has the details.
                Pause::Crashed => Err(Outcome::Completed),
                Pause::Reported => {
                    self.is_reporting = true;
                    Err(Outcome::Completed)
                }
                // Triage needs the whole of a report that has begun.
                Pause::OutOfEffort | Pause::Tripped(_)
                    if (self.budget.effort < u64::MAX || self.machine.tripwires.are_on)
                        && (!self.outside.report.is_empty()
                            || self.world.kernel.crash().is_some()) =>
                {
                    (self.budget.effort, self.machine.tripwires.are_on) = (u64::MAX, false);
                    continue;
                }
                Pause::OutOfEffort => Err(Outcome::Cut),
                Pause::Tripped(edge) => {
                    self.run.dead_end = Some(edge);
                    Err(Outcome::Cut)
                }
                Pause::OutOfFuel | Pause::Spinning => Err(Outcome::Failed(Failure::Hang)),
                Pause::OutOfMemory(bytes) if self.is_mostly_freed(bytes) => Err(Outcome::Cut),
                Pause::OutOfMemory(bytes) => Err(Outcome::Failed(Failure::OutOfMemory { bytes })),
            };
        }
    }

    /// Whether most of the `bytes` that have passed `--memory-limit` are only the sanitizer's.
    fn is_mostly_freed(&mut self, bytes: u64) -> bool {
        let Self { world, machine, outside, limits, .. } = self;
        machine.memory_limit == limits.memory
            && world.kernel.withheld_bytes(machine, outside).is_some_and(|it| it > bytes / 2)
    }
}

/// Moves the clock to when an idle kernel next has something to do, unless that is past `end`.
pub(crate) fn jump(kernel: &mut Kernel, polling: bool, end: Instant) -> bool {
    let soon = polling.then(|| kernel.now().after(10 * MILLISECOND));
    let next = kernel.next_deadline().into_iter().chain(soon).min().filter(|&next| next <= end);
    next.map(|next| kernel.advance_to(next)).is_some()
}
