//! Starts the target anew when a conversation begins with a variant.

use std::cell::RefCell;
use std::mem::discriminant;
use std::rc::Rc;

use statewalk_model::{
    Endpoint, Outcome, RunOptions, Step, StepRecord, Target, TrialStart, Variant,
};

use crate::boot::{LOAD_COST, boot};
use crate::drivers::Driver;
use crate::early_start::{EARLY_COST, EarlyStart};
use crate::marker_trace::MarkerTrace;
use crate::session::{Session, StepResult, World};
use crate::{Action, Runner, Snapshot, StartFailure, Startup};

/// A trial may take this many times the fuel of the usual start, and at least so much.
const TRIAL_PATIENCE: u64 = 10;
const LEAST_TRIAL_FUEL: u64 = 10_000_000;
/// It may write to twice the memory of the usual start, and to this much more.
const TRIAL_MEMORY: u64 = 64 << 20;
/// Stands for the status of a target that failed to start, but did not exit.
const NO_STATUS: i32 = 1;

/// How a world was started. All its snapshots share this.
pub(crate) struct Origin {
    /// As the user has it.
    pub target: Rc<Target>,
    pub detailed: bool,
    pub variant: Option<(Variant, Startup)>,
    pub driver: Driver,
    pub first_endpoints: Vec<Endpoint>,
    pub early_starts: RefCell<Vec<Rc<EarlyStart>>>,
}

impl Origin {
    pub fn has(&self, variant: &Variant) -> bool {
        self.variant.as_ref().is_some_and(|(own, _)| own == variant)
    }
}

/// A start that did not lead to a target which takes input as the usual one does.
struct FailedStart {
    status: i32,
    output: Vec<u8>,
}

impl World {
    /// Whether `variant` would be its first step, or is the only one that it has had.
    pub fn takes(&self, variant: &Variant) -> bool {
        self.is_fresh
            && self.origin.as_ref().is_some_and(|it| it.variant.is_none() || it.has(variant))
    }
}

impl Session {
    /// Notes that the world has just been started so.
    pub fn set_origin(
        &mut self,
        target: Rc<Target>,
        detailed: bool,
        variant: Option<(Variant, Startup)>,
    ) {
        let (driver, first_endpoints) = (self.driver, self.first_endpoints.clone());
        let early_starts = RefCell::default();
        let origin = Origin { target, detailed, variant, driver, first_endpoints, early_starts };
        (self.world.origin, self.world.is_fresh) = (Some(Rc::new(origin)), true);
    }

    /// Begins a run from a fresh world, and plays `variant` as its first step. Gives the cost of the
    /// start too, which is none if the world has that variant already.
    pub fn begin_with(&mut self, variant: &Variant, options: RunOptions) -> (StepResult, u64) {
        let mut started = (Ok(()), 0);
        if let Some(origin) = self.world.origin.clone().filter(|it| !it.has(variant)) {
            let limit = self.fuel_limit.take();
            let before = self.spent;
            started.0 = self.boot_variant(&origin, variant);
            started.1 = std::mem::replace(&mut self.spent, before) - before;
            self.fuel_limit = limit;
        }
        // The edges of start-up earn nothing, and a failure there is no finding.
        self.begin(options);
        let mut record = StepRecord { skipped: started.0.is_err(), ..StepRecord::default() };
        if options.output {
            let startup = self.world.origin.as_ref().and_then(|it| it.variant.as_ref());
            match (&started.0, startup) {
                (Err(failed), _) => self.outside.output.clone_from(&failed.output),
                (Ok(()), Some((_, startup))) => {
                    self.outside.output.clone_from(&startup.output);
                    record.traffic = startup.traffic.clone();
                    record.traffic.pieces.clear();
                }
                (Ok(()), None) => {}
            }
            record.output = 0..self.outside.output.len();
        }
        self.run.steps.push(record);
        (started.0.map_err(|failed| Outcome::Exited(failed.status)), started.1)
    }

    /// The session's run is that of start-up afterwards.
    fn boot_variant(&mut self, origin: &Origin, variant: &Variant) -> Result<(), FailedStart> {
        if let Some(log) = &mut self.action_log {
            log.restart();
            self.outside.replies.clear();
            self.log_action(|_| Action::Start);
        }
        let (responses, backends) = (self.world.responses, self.first_backends.clone());
        let closes_sockets_for = self.closes_sockets_for;
        self.driver = origin.driver;
        let early = self.early_start(origin, variant);
        self.spent += if early.is_some() { EARLY_COST } else { LOAD_COST };
        self.variant = Some((variant.clone(), early));
        let booted = boot(self, &variant.applied_to(&origin.target), origin.detailed);
        (self.variant, self.first_backends) = (None, backends);
        (self.world.responses, self.closes_sockets_for) = (responses, closes_sockets_for);
        let kind = |driver: Driver| driver.role.as_ref().map(discriminant);
        let is_alike = kind(self.driver) == kind(origin.driver);
        let failed = match booted {
            Ok(startup) if is_alike && self.run.outcome == Outcome::Completed => {
                let variant = Some((variant.clone(), startup));
                self.set_origin(origin.target.clone(), origin.detailed, variant);
                return Ok(());
            }
            Ok(startup) => FailedStart { status: NO_STATUS, output: startup.output },
            Err(error) => match error.failure {
                StartFailure::Exited(status) => FailedStart { status, output: error.output },
                other => {
                    let output = [error.output, format!("({other})\n").into_bytes()].concat();
                    FailedStart { status: NO_STATUS, output }
                }
            },
        };
        self.driver = origin.driver;
        Err(failed)
    }
}

impl Runner {
    /// What was seen during the start that led to the last run, which may be a variant's.
    pub fn last_startup(&self) -> &Startup {
        let variant = self.session.world.origin.as_ref().and_then(|it| it.variant.as_ref());
        variant.map_or(self.startup(), |(_, startup)| startup)
    }

    /// Starts the target with `variant`, with little patience, and gives its snapshot if it serves
    /// the usual socket. If it `traces`, it notes what the target does with the marker.
    pub fn try_variant(
        &mut self,
        variant: &Variant,
        traces: bool,
    ) -> (TrialStart, Option<Snapshot>) {
        let Some(origin) = self.root().world.origin.clone() else { return Default::default() };
        let usual = self.startup().cost.saturating_sub(LOAD_COST) / statewalk_model::FUEL_COST;
        let fuel = usual.saturating_mul(TRIAL_PATIENCE).max(LEAST_TRIAL_FUEL);
        let memory = (self.root_bytes * 2 + TRIAL_MEMORY).min(self.target.limits.memory);
        let (role, session) = (self.startup().role, &mut self.session);
        session.machine.memory_limit = memory;
        let limit = session.fuel_limit.replace(fuel);
        session.world.responses = self.responses;
        session.marker_trace = traces.then(MarkerTrace::default);
        session.run.hits.clear();
        let booted = session.boot_variant(&origin, variant);
        (session.fuel_limit, session.machine.memory_limit) = (limit, session.limits.memory);
        let MarkerTrace { compared, missing } = session.marker_trace.take().unwrap_or_default();
        let trial = TrialStart {
            serves: booted.is_ok() && session.driver.role == Some(role) && !session.run.tainted,
            output: booted.err().map_or_else(|| session.run.output.clone(), |it| it.output),
            edges: session.run.hits.iter().map(|hit| hit.edge).collect(),
            compared,
            missing,
        };
        let snapshot = trial.serves.then(|| Snapshot::of(session));
        (trial, snapshot)
    }

    /// The snapshot of the variant with which `steps` begin, if `from` is the first snapshot.
    /// Playing that step there costs nothing.
    pub(crate) fn start_of(&mut self, from: &Snapshot, steps: &[Step]) -> Option<Snapshot> {
        let (variant, _) = Variant::split(steps);
        let is_start = !variant.is_empty() && Rc::ptr_eq(&from.world, &self.root().world);
        if is_start { self.snapshot(variant) } else { None }
    }
}
