//! The world that is live in the machine, and the record of the run in progress.

use std::rc::Rc;

use statewalk_conversation::{Connection, Heard, Step};
use statewalk_linux::{Budget, Client, Kernel, Objects, Outside, control};
use statewalk_machine::{Machine, PostMortem};
use statewalk_model::{
    Effort, Endpoint, FUEL_COST, Failure, Hit, Limits, Outcome, Run, RunOptions, Source,
    StepRecord, Variant,
};

use crate::checks::{Checker, Ledger};
use crate::dead_ends::EdgePlaces;
use crate::drivers::Driver;
use crate::drivers::flights::Relay;
use crate::drivers::peer::Peer;
use crate::drivers::sockets::ConnectionState;
use crate::early_start::EarlyStart;
use crate::responses::Responses;
use crate::traffic::Greeting;
use crate::variant::Origin;

/// A loop may do much between two comparisons. So a step is also out of fuel after one tick of the
/// CPU timer for so much of its budget, which is ten times the usual pace.
const FUEL_PER_TICK: u64 = 500_000;
/// No step is out of fuel before so many ticks, and fewer are not counted as cost: where they fall
/// differs between two plays.
const FEWEST_TICKS: u64 = 40;
const TICK_COST: u64 = 25_000_000;
/// About how many nanoseconds these take.
const RUN_COST: u64 = 4_000;
const FAULT_COST: u64 = 4_000;
/// This many first writes depend more on earlier runs than on this one, and are not charged.
const FREE_FAULTS: usize = 64;
/// What marks an error among a sanitizer's warnings.
const ERROR_MARKS: [&[u8]; 3] = [b"ERROR: ", b"runtime error: ", b"WARNING: MemorySanitizer: "];

/// Everything that a snapshot holds.
#[derive(Clone, Default)]
pub(crate) struct World {
    pub kernel: Kernel,
    pub responses: Responses,
    pub connections: Vec<ConnectionState>,
    /// The connections that are open and have no number.
    pub detached: Rc<Vec<Client>>,
    pub greeting: Option<Rc<Greeting>>,
    /// The peer's kernel, unless [`Peer`] has a newer one.
    pub peer: Option<Rc<Kernel>>,
    pub relay: Relay,
    pub heard: Heard,
    /// The target is not to run in the next step.
    pub is_held: bool,
    /// The next step follows a `fill`.
    pub fills: bool,
    /// What a `from` has said of the next step.
    pub source: Source,
    /// How it was started, once start-up is over.
    pub origin: Option<Rc<Origin>>,
    /// Whether no step but a variant has been played.
    pub is_fresh: bool,
    /// Whether it has had a signal or a failing call, after which it may well exit.
    pub is_excused: bool,
    pub ledger: Ledger,
    pub objects: Objects,
}

/// An `Err` ends the step, and the run, before the target has settled.
pub(crate) type StepResult<T = ()> = Result<T, Outcome>;

/// A world that is live in the machine, and the record of the run in progress.
pub(crate) struct Session {
    pub machine: Machine,
    pub outside: Outside,
    pub world: World,
    pub run: Run,
    pub driver: Driver,
    /// The sockets that it opened during start-up.
    pub first_endpoints: Vec<Endpoint>,
    /// What it cannot start without, and so is answered from its start.
    pub first_backends: Vec<Endpoint>,
    /// The dials that have been answered in the step in progress.
    pub new_dials: Vec<(Connection, Endpoint)>,
    /// The nanoseconds from its first socket until it has closed those that only start-up uses.
    pub closes_sockets_for: u64,
    pub peer: Peer,
    pub limits: Limits,
    pub options: RunOptions,
    pub budget: Budget,
    /// The hang budget of the step in progress.
    pub step_fuel: u64,
    /// The fuel after which any step is cut, whatever its effort.
    pub fuel_limit: Option<u64>,
    /// What a step that is not patient gets, if that is more than the hang budget.
    pub allowed_fuel: u64,
    /// What all runs have cost.
    pub spent: u64,
    /// Whether the last run hung in a call rather than in a loop.
    pub is_stuck: bool,
    /// Whether the last run stopped a sanitizer in the middle of its report.
    pub is_reporting: bool,
    pub edge_places: EdgePlaces,
    pub checker: Checker,
    /// What the next start is to have otherwise.
    pub variation: Option<crate::Variation>,
    /// The variant that is being started, and the snapshot from which it is.
    pub variant: Option<(Variant, Option<Rc<EarlyStart>>)>,
    pub marker_trace: Option<crate::marker_trace::MarkerTrace>,
    pub action_log: Option<crate::action_log::ActionLog>,
    /// The address of the world that it was rewound to, until it plays anything.
    pub rewound_to: Option<usize>,
    /// The totals when the run began: effort, fuel for ticks, and ticks of the CPU timer, to which
    /// each step adds those that it is excused.
    began: (u64, u64, u64),
}

impl Session {
    pub fn new(mut machine: Machine, limits: Limits) -> Self {
        machine.memory_limit = limits.memory;
        let (outside, world, run, options, peer, first_endpoints) = Default::default();
        Self {
            machine,
            outside,
            world,
            run,
            driver: Driver::default(),
            first_endpoints,
            first_backends: Vec::new(),
            new_dials: Vec::new(),
            closes_sockets_for: 0,
            peer,
            limits,
            options,
            budget: Budget::ENDLESS,
            step_fuel: 0,
            fuel_limit: None,
            allowed_fuel: 0,
            spent: 0,
            is_stuck: false,
            is_reporting: false,
            edge_places: EdgePlaces::default(),
            checker: Checker::default(),
            variation: None,
            variant: None,
            marker_trace: None,
            action_log: None,
            rewound_to: None,
            began: (0, 0, 0),
        }
    }

    pub fn save(&mut self) -> World {
        self.save_peer();
        self.world.kernel.save(&mut self.machine);
        self.world.clone()
    }

    pub fn rewind(&mut self, saved: &World) {
        self.world.kernel.rewind(&saved.kernel, &mut self.machine);
        self.world.connections.clone_from(&saved.connections);
        self.world.detached.clone_from(&saved.detached);
        self.world.greeting.clone_from(&saved.greeting);
        self.world.peer.clone_from(&saved.peer);
        self.world.relay.rewind(&saved.relay);
        self.peer.is_current = false;
        self.world.responses = saved.responses;
        self.world.heard.clone_from(&saved.heard);
        (self.world.is_held, self.world.fills) = (saved.is_held, saved.fills);
        (self.world.source, self.world.is_fresh) = (saved.source, saved.is_fresh);
        self.world.is_excused = saved.is_excused;
        self.world.ledger.clone_from(&saved.ledger);
        self.world.objects.rewind(&saved.objects);
        if self.world.origin.as_ref().map(Rc::as_ptr) != saved.origin.as_ref().map(Rc::as_ptr) {
            self.world.origin.clone_from(&saved.origin);
            if let Some(origin) = &saved.origin {
                self.driver = origin.driver;
                self.first_endpoints.clone_from(&origin.first_endpoints);
            }
        }
        self.rewound_to = Some(std::ptr::from_ref(saved).addr());
    }

    /// Lends the last run's lists to the kernel, emptied.
    pub fn begin(&mut self, options: RunOptions) {
        self.swap_lists();
        self.rewound_to = None;
        let outside = &mut self.outside;
        outside.replies.clear();
        outside.reply_ends.clear();
        outside.output.clear();
        outside.report.clear();
        outside.coverage.hits.clear();
        outside.states.changes.clear();
        outside.states.discard();
        (outside.keep_output, outside.tainted) = (options.output, false);
        outside.journal = self.checker.journal();
        self.run.has_exited = false;
        self.run.steps.clear();
        self.run.comparisons.clear();
        self.run.peer_output.clear();
        (self.run.messages, self.peer.cost) = (0, 0);
        self.options = options;
        (self.run.dead_end, self.is_stuck, self.is_reporting) = (None, false, false);
        let ticked = outside.fuel_with_ticks() - outside.fuel;
        self.began = (outside.effort(), ticked, self.machine.timer_ticks);
        if options.stops_at_dead_ends {
            self.machine.arm_tripwires();
        }
        control(&mut self.machine).log_comparisons = options.comparisons.into();
    }

    pub fn finish(&mut self, played: StepResult) {
        self.swap_lists();
        let outside = &self.outside;
        let fuel = (outside.effort() - self.began.0)
            + (outside.fuel_with_ticks() - outside.fuel - self.began.1);
        let faults = self.machine.heated_pages().saturating_sub(FREE_FAULTS) as u64;
        self.run.outcome = played.err().unwrap_or_default();
        self.run.cost = RUN_COST + fuel * FUEL_COST + faults * FAULT_COST + self.peer.cost;
        let ticks = self.machine.timer_ticks.saturating_sub(self.began.2 + FEWEST_TICKS);
        self.run.cost = self.run.cost.max(ticks * TICK_COST);
        self.spent = self.spent.saturating_add(self.run.cost);
        self.machine.tripwires.are_on = false;
        // A hang is a hang whichever thread the timer favoured.
        self.run.tainted = outside.tainted && self.run.outcome != Outcome::Failed(Failure::Hang);
    }

    /// Lets a sanitizer write the rest of the report at which the last run was stopped.
    pub fn finish_report(&mut self) {
        if std::mem::take(&mut self.is_reporting) {
            self.swap_lists();
            self.budget = Budget::ENDLESS;
            self.renew_budget(1);
            self.run_kernel();
            self.collect_coverage();
            self.swap_lists();
        }
    }

    /// Gives the step in progress so many hang budgets from now on.
    pub fn renew_budget(&mut self, budgets: u64) {
        let fuel = self.step_fuel.saturating_mul(budgets);
        self.budget.fuel = self.outside.fuel_with_ticks().saturating_add(fuel);
        self.budget.timer_ticks =
            self.machine.timer_ticks + (fuel / FUEL_PER_TICK).max(FEWEST_TICKS);
    }

    /// Moves the edges taken and the changes of state so far to the run's lists.
    pub fn collect_coverage(&mut self) {
        self.world.kernel.collect_coverage(&mut self.machine, &mut self.outside);
        let World { objects, connections, .. } = &mut self.world;
        let has_left = |it: Connection| {
            matches!(connections.get(usize::from(it)), Some(ConnectionState::Closed))
        };
        self.outside.states.settle(objects, has_left);
        self.outside.coverage.collect_blocks(&mut self.machine.breakpoints);
    }

    fn swap_lists(&mut self) {
        std::mem::swap(&mut self.run.hits, &mut self.outside.coverage.hits);
        std::mem::swap(&mut self.run.states, &mut self.outside.states.changes);
        std::mem::swap(&mut self.run.replies, &mut self.outside.replies);
        std::mem::swap(&mut self.run.output, &mut self.outside.output);
        std::mem::swap(&mut self.run.report, &mut self.outside.report);
    }

    pub fn play(&mut self, steps: &[Step], options: RunOptions) {
        match Step::split_check(steps) {
            (steps, Some(check)) => self.play_checked(steps, check, options),
            (steps, None) => self.play_steps(steps, options),
        }
    }

    /// Plays `steps`, of which none is a check.
    pub fn play_steps(&mut self, steps: &[Step], options: RunOptions) {
        let (started, start_cost, steps) = match Variant::of(steps) {
            Some(variant) if self.world.takes(variant) => {
                let (started, cost) = self.begin_with(variant, options);
                (started, cost, &steps[1..])
            }
            _ => {
                self.begin(options);
                (Ok(()), 0, steps)
            }
        };
        self.world.is_fresh &= steps.is_empty();
        let allowed = if options.effort == Effort::Patient { 0 } else { self.allowed_fuel };
        let fuel = self.limits.fuel.max(allowed);
        let played =
            started.and_then(|()| steps.iter().try_for_each(|it| self.play_step(it, fuel)));
        self.finish(played);
        self.run.cost += start_cost;
        self.spent = self.spent.saturating_add(start_cost);
    }

    /// Plays and records one step, with this much fuel, and does the cheap checks on it.
    pub fn play_step(&mut self, step: &Step, fuel: u64) -> StepResult {
        if let Step::Repeat(repeat) = step {
            return self.repeat(repeat, fuel, |_| true);
        }
        let played = self.record(fuel, |session, record| session.step(step, record));
        self.watch_step(step, played)
    }

    /// Does `action` as one step, with this much fuel.
    pub fn record(
        &mut self,
        fuel: u64,
        action: impl FnOnce(&mut Self, &mut StepRecord) -> StepResult,
    ) -> StepResult {
        let outside = &self.outside;
        let (hits, reply, output, effort) = (
            outside.coverage.hits.len(),
            outside.replies.len(),
            outside.output.len(),
            outside.effort(),
        );
        let (states, peer_output) = (outside.states.changes.len(), self.run.peer_output.len());
        let (ticked, reserved) = (outside.fuel_with_ticks() - outside.fuel, outside.reserved);
        let quick =
            if let Effort::Quick { fuel } = self.options.effort { Some(fuel) } else { None };
        self.budget = Budget {
            effort: (quick.or(self.fuel_limit))
                .map_or(u64::MAX, |fuel| (effort + ticked).saturating_add(fuel)),
            is_enough_reported: quick.map(|_| is_error as _),
            ..Budget::ENDLESS
        };
        self.step_fuel = fuel;
        self.outside.forget_excuses();
        self.outside.departure = Default::default();
        self.renew_budget(1);
        if self.options.comparisons {
            let control = control(&mut self.machine);
            control.comparison_count = 0;
            control.site_counts.fill(0);
        }

        let mut record = StepRecord::default();
        let played = action(self, &mut record);
        let played = self.judge(played);
        self.take_from_target();
        self.began.2 += self.outside.excused_ticks();

        self.collect_coverage();
        self.report_response_codes(reply, states);
        self.record_traffic(&mut record, reply);
        let outside = &mut self.outside;
        merge_hits(&mut outside.coverage.hits, hits);
        record.hits = hits..outside.coverage.hits.len();
        record.states = states..outside.states.changes.len();
        self.world.heard.hear(outside.replies.get(reply..).unwrap_or_default());
        outside.end_replies();
        record.reply = reply..outside.replies.len();
        record.failed_call = outside.failed_call.take();
        record.output = output..outside.output.len();
        record.peer_output = peer_output..self.run.peer_output.len();
        record.progress = std::mem::take(&mut outside.progress);
        record.fuel = outside.effort() - effort;
        record.reserved = outside.reserved.wrapping_sub(reserved);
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
    fn judge(&self, played: StepResult) -> StepResult {
        let report = &self.outside.report;
        if played == Err(Outcome::Cut) && self.world.kernel.crash().is_none() && report.is_empty() {
            played
        } else if is_error(report) {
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

    pub fn post_mortem(&mut self) -> Option<PostMortem> {
        match self.run.outcome {
            Outcome::Failed(Failure::Violation { .. }) => {
                return self.checker.blamed.first().cloned();
            }
            Outcome::Failed(_) | Outcome::Cut => {}
            Outcome::Completed | Outcome::Exited(_) => return None,
        }
        let kernel = &mut self.world.kernel;
        let crash = kernel.crash().map(|crash| (**crash).clone());
        crash.or_else(|| kernel.inspect(&mut self.machine, &mut self.outside)).map(PostMortem::from)
    }
}

/// Whether a sanitizer's report has more than warnings.
pub(crate) fn is_error(report: &[u8]) -> bool {
    ERROR_MARKS.iter().any(|mark| report.windows(mark.len()).any(|window| window == *mark))
}

/// Makes the hits from `start` on ascending and distinct. They are, unless processes took turns.
fn merge_hits(hits: &mut Vec<Hit>, start: usize) {
    // With no early exit, this is done with vector instructions.
    let pairs = hits[start..].iter().zip(hits[start..].iter().skip(1));
    if pairs.fold(true, |is_sorted, (a, b)| is_sorted & (a.edge < b.edge)) {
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
