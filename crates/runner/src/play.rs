//! Carries out steps, and decides when the target has settled after each.

use std::rc::Rc;

use statewalk_conversation::{Connection, Step};
use statewalk_linux::{Budget, Client, ClientStatus, Instant, Kernel, Outside, Pause, control};
use statewalk_machine::Machine;

use crate::responses::Responses;
use crate::{
    Effort, Endpoint, Failure, Hit, Limits, Outcome, PostMortem, Run, RunOptions, StepRecord,
};

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000 * MILLISECOND;

/// How far the clock may jump for a target that is not yet waiting for input.
#[derive(Clone, Copy)]
pub(crate) struct Horizon {
    pub jumps: u32,
    pub nanoseconds: u64,
}

impl Horizon {
    /// Enough for a delay after a failed login. A target that has stopped reading costs this much.
    const STEP: Self = Self { jumps: 24, nanoseconds: 20 * SECOND };
    /// It is paid for once.
    pub const START: Self = Self { jumps: 4_000, nanoseconds: 120 * SECOND };
}

/// A wait stops at this many deadlines, and then covers the rest in as many strides again. Late
/// timers are nothing that a loaded machine does not cause.
const WAIT_STOPS: u64 = 8;
/// A second, doubled so often, adds up to an hour.
const DEAF_DOUBLINGS: u32 = 12;
/// A hang is confirmed with this many times the fuel.
const PATIENCE: u64 = 10;
/// About how many nanoseconds these take.
const RUN_COST: u64 = 4_000;
const FUEL_COST: u64 = 5;
const FAULT_COST: u64 = 2_000;
/// This many first writes depend more on earlier runs than on this one, and are not charged.
const FREE_FAULTS: usize = 64;
/// What marks an error among a sanitizer's warnings.
const ERROR_MARKS: [&[u8]; 3] = [b"ERROR: ", b"runtime error: ", b"WARNING: MemorySanitizer: "];

/// One of the fuzzer's connections.
#[derive(Clone, Copy, Default)]
enum Link {
    #[default]
    Unused,
    /// Opened before the first step, which saves every run the accepting.
    Early(Client),
    Open(Client),
    Closed,
}

/// Everything that a snapshot holds.
#[derive(Clone, Default)]
pub(crate) struct World {
    pub kernel: Kernel,
    pub endpoint: Option<Endpoint>,
    pub responses: Responses,
    links: Vec<Link>,
    /// What the target said when the early connection opened. It is part of the first step's reply.
    greeting: Option<Rc<[u8]>>,
}

/// Ends a step before the target has settled.
pub(crate) type Played<T = ()> = Result<T, Outcome>;

/// A world that is live in the machine, and the record of the run in progress.
pub(crate) struct Session {
    pub machine: Machine,
    pub outside: Outside,
    pub world: World,
    pub run: Run,
    limits: Limits,
    options: RunOptions,
    budget: Budget,
    /// The totals when the run began: effort, and fuel for ticks.
    began: (u64, u64),
}

impl Session {
    pub fn new(mut machine: Machine, limits: Limits) -> Self {
        machine.memory_limit = limits.memory;
        let budget = Budget { fuel: 0, effort: 0, largest_mapping: 0 };
        let (outside, world, run, options) = Default::default();
        Self { machine, outside, world, run, limits, options, budget, began: (0, 0) }
    }

    pub fn save(&mut self) -> World {
        self.world.kernel.save(&mut self.machine);
        self.world.clone()
    }

    pub fn rewind(&mut self, saved: &World) {
        self.world.kernel.rewind(&saved.kernel, &mut self.machine);
        self.world.links.clone_from(&saved.links);
        self.world.greeting.clone_from(&saved.greeting);
        self.world.endpoint = saved.endpoint;
        self.world.responses = saved.responses;
    }

    /// Lends the last run's lists to the kernel, emptied.
    pub fn begin(&mut self, options: RunOptions) {
        self.swap_lists();
        let outside = &mut self.outside;
        outside.replies.clear();
        outside.output.clear();
        outside.report.clear();
        outside.coverage.hits.clear();
        outside.states.changes.clear();
        (outside.keep_output, outside.tainted) = (options.output, false);
        self.run.steps.clear();
        self.run.comparisons.clear();
        self.run.messages = 0;
        self.options = options;
        self.began = (outside.effort(), outside.fuel_with_ticks() - outside.fuel);
        control(&mut self.machine).log_comparisons = options.comparisons.into();
    }

    pub fn finish(&mut self, played: Played) {
        self.swap_lists();
        let outside = &self.outside;
        let fuel = (outside.effort() - self.began.0)
            + (outside.fuel_with_ticks() - outside.fuel - self.began.1);
        let faults = self.machine.heated_pages().saturating_sub(FREE_FAULTS) as u64;
        self.run.outcome = played.err().unwrap_or_default();
        self.run.cost = RUN_COST + fuel * FUEL_COST + faults * FAULT_COST;
        // A hang is a hang whichever thread the timer favoured.
        self.run.tainted = outside.tainted && self.run.outcome != Outcome::Failed(Failure::Hang);
    }

    fn swap_lists(&mut self) {
        std::mem::swap(&mut self.run.hits, &mut self.outside.coverage.hits);
        std::mem::swap(&mut self.run.states, &mut self.outside.states.changes);
        std::mem::swap(&mut self.run.replies, &mut self.outside.replies);
        std::mem::swap(&mut self.run.output, &mut self.outside.output);
        std::mem::swap(&mut self.run.report, &mut self.outside.report);
    }

    pub fn play(&mut self, steps: &[Step], options: RunOptions) {
        self.begin(options);
        let fuel = self.limits.fuel.saturating_mul(if options.effort == Effort::Patient {
            PATIENCE
        } else {
            1
        });
        let played = steps
            .iter()
            .try_for_each(|step| self.record(fuel, |session, record| session.act(step, record)));
        self.finish(played);
    }

    /// Does `action` as one step, with this much fuel.
    pub fn record(
        &mut self,
        fuel: u64,
        action: impl FnOnce(&mut Self, &mut StepRecord) -> Played,
    ) -> Played {
        let outside = &self.outside;
        let (hits, reply, output, effort) = (
            outside.coverage.hits.len(),
            outside.replies.len(),
            outside.output.len(),
            outside.effort(),
        );
        let states = outside.states.changes.len();
        let ticked = outside.fuel_with_ticks() - outside.fuel;
        self.budget = Budget {
            fuel: outside.fuel_with_ticks().saturating_add(fuel),
            effort: match self.options.effort {
                Effort::Quick { fuel } => (effort + ticked).saturating_add(fuel),
                _ => u64::MAX,
            },
            largest_mapping: self.limits.memory,
        };
        if self.options.comparisons {
            let control = control(&mut self.machine);
            control.comparison_count = 0;
            control.site_counts.fill(0);
        }

        let mut record = StepRecord::default();
        let played = action(self, &mut record);
        let played = self.judge(played);

        self.world.kernel.collect_coverage(&mut self.machine, &mut self.outside);
        self.report_response_codes(reply, states);
        let outside = &mut self.outside;
        merge_hits(&mut outside.coverage.hits, hits);
        record.hits = hits..outside.coverage.hits.len();
        record.states = states..outside.states.changes.len();
        record.reply = reply..outside.replies.len();
        record.output = output..outside.output.len();
        record.fuel = outside.effort() - effort;
        if self.options.comparisons {
            let (control, start) = (control(&mut self.machine), self.run.comparisons.len());
            self.run
                .comparisons
                .extend(control.comparisons.iter().take(control.comparison_count as usize));
            record.comparisons = start..self.run.comparisons.len();
        }
        self.run.steps.push(record);
        played
    }

    /// A report or a crash outranks whatever the target did afterwards.
    fn judge(&self, played: Played) -> Played {
        let report = &self.outside.report;
        if played == Err(Outcome::Cut) && self.world.kernel.crash().is_none() && report.is_empty() {
            played
        } else if ERROR_MARKS
            .iter()
            .any(|mark| report.windows(mark.len()).any(|window| window == *mark))
        {
            Err(Outcome::Failed(Failure::Sanitizer))
        } else if let Some(crash) = self.world.kernel.crash() {
            Err(Outcome::Failed(Failure::Signal {
                number: crash.signal as i32,
                address: crash.address,
            }))
        } else {
            played
        }
    }

    fn act(&mut self, step: &Step, record: &mut StepRecord) -> Played {
        if let Some(greeting) = self.world.greeting.take() {
            self.outside.replies.extend_from_slice(&greeting);
        }
        match *step {
            Step::Send { connection, ref bytes } => self.send(connection, bytes, record),
            Step::Open { connection } => {
                if !matches!(self.link(connection), Link::Early(_)) {
                    self.close(connection)?;
                }
                record.closed = self.open(connection, Horizon::STEP)?.is_none();
                Ok(())
            }
            Step::Close { connection } => {
                record.skipped = !self.close(connection)?;
                Ok(())
            }
            Step::Wait { milliseconds } => self.wait(u64::from(milliseconds) * MILLISECOND),
            _ => {
                record.skipped = true;
                Ok(())
            }
        }
    }

    fn link(&mut self, connection: Connection) -> &mut Link {
        let (links, index) = (&mut self.world.links, usize::from(connection));
        links.resize(links.len().max(index + 1), Link::Unused);
        &mut links[index]
    }

    /// Opens connection 0 ahead of the first step.
    pub fn open_early(&mut self) -> Played {
        if let Some(client) = self.open(0, Horizon::START)? {
            *self.link(0) = Link::Early(client);
        }
        self.world.greeting = Some(self.outside.replies.as_slice().into());
        Ok(())
    }

    fn open(&mut self, connection: Connection, horizon: Horizon) -> Played<Option<Client>> {
        if let Link::Early(client) = *self.link(connection) {
            *self.link(connection) = Link::Open(client);
            return Ok(Some(client));
        }
        let client = self.world.endpoint.and_then(|endpoint| self.world.kernel.connect(endpoint));
        *self.link(connection) = client.map_or(Link::Closed, Link::Open);
        if let Some(client) = client {
            self.settle(client, horizon)?;
        }
        Ok(client)
    }

    /// Says whether there was anything to close.
    fn close(&mut self, connection: Connection) -> Played<bool> {
        let (Link::Early(client) | Link::Open(client)) = *self.link(connection) else {
            return Ok(false);
        };
        *self.link(connection) = Link::Closed;
        self.world.kernel.disconnect(client);
        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf())?;
        if self.world.kernel.find_deadlock() {
            Err(Outcome::Failed(Failure::Hang))
        } else {
            Ok(true)
        }
    }

    fn send(&mut self, connection: Connection, bytes: &[u8], record: &mut StepRecord) -> Played {
        let client = match *self.link(connection) {
            Link::Unused | Link::Early(_) => self.open(connection, Horizon::STEP)?,
            Link::Open(client) => Some(client),
            Link::Closed => None,
        };
        let Some(client) = client.filter(|&client| !self.world.kernel.client_status(client).closed)
        else {
            (record.skipped, record.closed) = (true, true);
            return Ok(());
        };
        self.run.messages += 1;
        self.world.kernel.send(client, bytes);
        let (polls, unread) = (self.outside.polls, self.world.kernel.client_status(client).unread);
        let mut status = self.settle(client, Horizon::STEP)?;
        // A target that takes no notice of the message at all is a case for `check`.
        if !status.awaited && !status.closed && status.unread < unread {
            self.rule_out_hang(polls)?;
            status = self.world.kernel.client_status(client);
        }
        (record.closed, record.unread) = (status.closed, status.unread);
        Ok(())
    }

    /// For a target that has not come back to its connection: fails if it is deadlocked, or
    /// sleeps for an hour with no look at any input. It had made `polls` looks before the step.
    fn rule_out_hang(&mut self, polls: u64) -> Played {
        for stride in (0..DEAF_DOUBLINGS).map(|doubling| SECOND << doubling) {
            let kernel = &mut self.world.kernel;
            if kernel.find_deadlock() {
                break;
            }
            // One look may have been the read that emptied the connection.
            if !kernel.is_deaf() || self.outside.polls > polls + 1 {
                return Ok(());
            }
            kernel.advance_to(kernel.now().after(stride));
            self.run_until_idle()?;
        }
        Err(Outcome::Failed(Failure::Hang))
    }

    fn wait(&mut self, nanoseconds: u64) -> Played {
        let end = self.world.kernel.now().after(nanoseconds);
        for stop in 0.. {
            let kernel = &mut self.world.kernel;
            let earliest = kernel.now().after(if stop < WAIT_STOPS {
                0
            } else {
                nanoseconds / WAIT_STOPS + 1
            });
            kernel.advance_to(kernel.next_deadline().unwrap_or(end).max(earliest).min(end));
            self.run_until_idle()?;
            if self.world.kernel.now() >= end {
                break;
            }
        }
        Ok(())
    }

    /// Runs the target until it waits on `client`'s connection, or has closed it.
    fn settle(&mut self, client: Client, horizon: Horizon) -> Played<ClientStatus> {
        let mut status = None;
        self.run_until(horizon, |kernel, polling| {
            let status = status.insert(kernel.client_status(client));
            status.awaited || status.closed || polling && status.unread == 0
        })?;
        Ok(status.unwrap_or_else(|| self.world.kernel.client_status(client)))
    }

    /// Runs the target, and jumps the clock whenever it is idle, until `done` or the horizon.
    /// `done` is told whether the target is polling rather than blocked.
    pub fn run_until(
        &mut self,
        horizon: Horizon,
        mut done: impl FnMut(&Kernel, bool) -> bool,
    ) -> Played {
        let end = self.world.kernel.now().after(horizon.nanoseconds);
        for _ in 0..=horizon.jumps {
            let polling = self.run_until_idle()?;
            let kernel = &mut self.world.kernel;
            if done(kernel, polling) {
                break;
            }
            let soon: Option<Instant> = polling.then(|| kernel.now().after(10 * MILLISECOND));
            match kernel.next_deadline().into_iter().chain(soon).min() {
                Some(deadline) if deadline <= end => kernel.advance_to(deadline),
                _ => break,
            }
        }
        Ok(())
    }

    /// Says whether the target is polling rather than blocked.
    fn run_until_idle(&mut self) -> Played<bool> {
        loop {
            return match self.world.kernel.run(&mut self.machine, &mut self.outside, self.budget) {
                Pause::Idle => Ok(false),
                Pause::Polling => Ok(true),
                Pause::Exited(status) => Err(Outcome::Exited(status)),
                // `judge` has the details.
                Pause::Crashed => Err(Outcome::Completed),
                // Triage needs the whole of a report that has begun.
                Pause::OutOfEffort
                    if !self.outside.report.is_empty() || self.world.kernel.crash().is_some() =>
                {
                    self.budget.effort = u64::MAX;
                    continue;
                }
                Pause::OutOfEffort => Err(Outcome::Cut),
                Pause::OutOfFuel => Err(Outcome::Failed(Failure::Hang)),
                Pause::OutOfMemory(bytes) => Err(Outcome::Failed(Failure::OutOfMemory { bytes })),
            };
        }
    }

    pub fn post_mortem(&mut self) -> Option<PostMortem> {
        let (Outcome::Failed(_) | Outcome::Cut) = self.run.outcome else { return None };
        let kernel = &mut self.world.kernel;
        let crash = kernel.crash().map(|crash| (**crash).clone());
        crash.or_else(|| kernel.inspect(&mut self.machine, &mut self.outside)).map(PostMortem::from)
    }
}

/// Makes the hits from `start` on ascending and distinct. They are, unless processes took turns.
fn merge_hits(hits: &mut Vec<Hit>, start: usize) {
    if hits[start..].is_sorted_by(|a, b| a.edge < b.edge) {
        return;
    }
    let mut step = hits.split_off(start);
    step.sort_unstable_by_key(|hit| hit.edge);
    let total = |same: &[Hit]| same.iter().fold(0u8, |sum, hit| sum.saturating_add(hit.count));
    hits.extend(
        step.chunk_by(|a, b| a.edge == b.edge)
            .map(|same| Hit { edge: same[0].edge, count: total(same) }),
    );
}
