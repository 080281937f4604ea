//! Starts a target, and plays steps from its snapshots.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use statewalk_conversation::{Heard, Step};
use statewalk_linux::Cores;
use statewalk_machine::{CoreFile, HostFile, PostMortem, heap_bytes, saved_bytes};
use statewalk_model::{
    Failure, OperatorSignal, Outcome, Role, Run, RunOptions, Target, Variable, Variant,
};

use crate::boot::{boot, launch, new_session, place_peer, unsupported_calls};
use crate::environment::without_fake_frames;
use crate::play::Horizon;
use crate::responses::Responses;
use crate::session::{Session, World, is_error};
use crate::tree::{ROOT, Tree};
use crate::{StartError, Startup};

/// A snapshot looks at every page that is hot, and only rewinds let pages go cold. So past this
/// many steps each snapshot is followed by a rewind, or the time would grow with their square.
const UNBROKEN_STEPS: usize = 64;

/// The target as some steps left it. Holding one keeps it alive past its eviction from the tree.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) world: Rc<World>,
    /// With [`Reset::FirstSnapshot`], the steps that lead to it.
    steps: Option<Rc<[Step]>>,
}

/// How [`Runner::run`] gets the target to a snapshot. All but the first are for comparing with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reset {
    /// It rewinds the target in place.
    #[default]
    Rewind,
    /// It rewinds to the start, and plays the snapshot's steps again.
    FirstSnapshot,
    /// It keeps the target at the snapshot, and plays the run in a forked copy of the process.
    Fork,
}

impl Snapshot {
    pub(crate) fn of(session: &mut Session) -> Self {
        Self { world: Rc::new(session.save()), steps: None }
    }

    /// The target's last replies.
    pub fn heard(&self) -> &Heard {
        &self.world.heard
    }

    /// The operator's signals that the target takes.
    pub fn signals(&self) -> Vec<OperatorSignal> {
        OperatorSignal::ALL
            .iter()
            .copied()
            .filter(|&it| self.world.kernel.takes_signal(it))
            .collect()
    }

    /// How many threads the target has, in all its processes.
    pub fn thread_count(&self) -> usize {
        self.world.kernel.thread_count()
    }
}

/// A started target. A process has one at a time: a second waits for the first to be dropped.
pub struct Runner {
    pub(crate) target: Target,
    startup: Startup,
    is_instrumented: bool,
    tree: Tree<Snapshot>,
    /// The bytes of guest pages that the first snapshot holds. The budget is for the others.
    pub(crate) root_bytes: u64,
    /// What the caller has taken of the budget for snapshots.
    reserved: u64,
    /// Decided once, as later starts know of the annotations that runs have reached.
    pub(crate) responses: Responses,
    reset: Reset,
    /// With [`Reset::Fork`], the snapshot of the last run.
    parent: Option<Rc<World>>,
    /// The target as it starts with its sanitizer's costlier checks, once that has been asked for.
    detailed: Option<World>,
    /// The same for the variant that was last played so.
    detailed_variant: Option<World>,
    /// How the latest fresh start took its input, before any variant.
    pub(crate) fresh_role: Option<Role>,
    failed_start: Option<Box<StartError>>,
    pub(crate) session: Session,
}

/// It grows by what a step leaves in files, pipes and sockets.
fn besides_pages() -> i64 {
    heap_bytes() - saved_bytes() as i64
}

fn has_returned_frame(error: &StartError) -> bool {
    String::from_utf8_lossy(&error.report).contains("stack-use-after-return")
}

impl Runner {
    /// Starts the target and runs it until it waits for input.
    ///
    /// The process may be executed again first, as [`Machine::new`] describes.
    pub fn start(target: &Target) -> Result<Self, Box<StartError>> {
        let mut session = new_session(target)?;
        if target.peer.is_some() {
            place_peer(&mut session, target);
        }
        let mut startup = boot(&mut session, target, false)?;
        // Only a start shows whether any module announces counters.
        let is_instrumented = session.outside.coverage.edge_count() > 0;
        if let Some(choice) =
            crate::modules::choice(&target.covered, &startup.program, is_instrumented)
        {
            session.machine.breakpoints.choice = Some(choice);
            startup = boot(&mut session, target, false)?;
        }
        let responses = Responses::new(target.responses, session.outside.states.variables());
        session.world.responses = responses;
        session.set_origin(Rc::new(target.clone()), false, None);
        let tree = Tree::new(Snapshot::of(&mut session));
        session.checker.is_lasting = session.outlives_clients();
        Ok(Self {
            target: target.clone(),
            startup,
            is_instrumented,
            tree,
            root_bytes: saved_bytes(),
            reserved: 0,
            responses,
            reset: Reset::default(),
            parent: None,
            detailed: None,
            detailed_variant: None,
            fresh_role: session.driver.role,
            failed_start: None,
            session,
        })
    }

    /// What was seen during start-up.
    pub fn startup(&self) -> &Startup {
        &self.startup
    }

    /// The edges in all code loaded so far. A block with a breakpoint counts as one.
    pub fn edge_count(&self) -> usize {
        self.session.outside.coverage.edge_count()
    }

    /// Each module's file and number of edges, in the order in which edges are numbered.
    pub fn edges_by_module(&self) -> impl Iterator<Item = (Option<&Path>, usize)> {
        self.session.outside.coverage.modules()
    }

    /// Where the process that ran last has the code of each file.
    pub fn loaded_code(&self) -> Vec<statewalk_machine::Module> {
        statewalk_machine::Module::all_of(self.session.machine.mappings())
    }

    /// Whether start-up loaded any code that counts its own edges.
    pub fn is_instrumented(&self) -> bool {
        self.is_instrumented
    }

    /// The files loaded so far whose coverage comes from breakpoints.
    pub fn covered_modules(&self) -> impl Iterator<Item = &Path> {
        self.session.machine.breakpoints.modules().map(|(path, _)| path)
    }

    /// Leaves breakpoints on just the blocks that are not `known`. The others cost no time, and
    /// are missing from [`Run::hits`], until a later call says otherwise.
    pub fn retire_blocks(&mut self, known: impl Fn(u32) -> bool) {
        let Session { outside, machine, .. } = &mut self.session;
        outside.coverage.retire_blocks(&mut machine.breakpoints, known);
    }

    /// Every variable known, watched or not. The list grows on `dlopen` and with annotations.
    pub fn variables(&self) -> &[Variable] {
        self.session.outside.states.variables()
    }

    /// Why the variables of some modules could not be read.
    pub fn variable_errors(&self) -> &[String] {
        &self.session.outside.states.errors
    }

    /// Has snapshots make way for this much of the caller's own memory, down to a quarter of their
    /// budget. Then the two together stay level.
    pub fn reserve(&mut self, bytes: u64) {
        self.reserved = bytes;
    }

    /// Chooses how runs get to the snapshots that are taken from now on.
    pub fn set_reset(&mut self, reset: Reset) {
        self.reset = reset;
    }

    /// The programs and libraries that the target has opened in any run, as they were then.
    pub fn code_files(&self) -> impl Iterator<Item = &Rc<HostFile>> {
        self.session.outside.code_files()
    }

    /// Where the program or library that was loaded from `path` can be read, even after a rebuild.
    pub fn lasting_path(&self, path: &Path) -> PathBuf {
        self.session.outside.lasting_path(path)
    }

    pub(crate) fn root(&self) -> &Snapshot {
        self.tree.value(ROOT)
    }

    /// How many snapshots the tree holds.
    pub fn snapshot_count(&self) -> usize {
        self.tree.len()
    }

    /// The snapshot after `steps`, from the tree or by playing what the tree lacks. There is none
    /// if the target does not survive them. Taking a snapshot costs about as much as a run.
    pub fn snapshot(&mut self, steps: &[Step]) -> Option<Snapshot> {
        let (root_bytes, whole) = (self.root_bytes, self.target.limits.snapshot_memory);
        let budget = whole.saturating_sub(self.reserved).max(whole / 4);
        let used = |tree: &Tree<Snapshot>| tree.bytes() + saved_bytes().saturating_sub(root_bytes);
        let (mut node, depth) = self.tree.descend(steps);
        let mut snapshot = Some(self.tree.value(node).clone());
        if depth < steps.len() {
            self.session.rewind(&self.tree.value(node).world);
        }
        for (index, step) in steps.iter().enumerate().skip(depth) {
            let before = besides_pages();
            self.session.play(std::slice::from_ref(step), RunOptions::default());
            if self.session.run.outcome != Outcome::Completed || self.session.run.tainted {
                snapshot = None;
                break;
            }
            // One long conversation must not overrun the budget before anything can be evicted.
            let fits = used(&self.tree) <= budget;
            if fits || index + 1 == steps.len() {
                let saved = snapshot.insert(Snapshot::of(&mut self.session));
                if index >= depth + UNBROKEN_STEPS {
                    self.session.rewind(&saved.world);
                }
                if fits {
                    let held = u64::try_from(besides_pages() - before).unwrap_or(0);
                    node = self.tree.insert(node, step.clone(), saved.clone(), held);
                }
            }
        }
        if used(&self.tree) > budget {
            // Going well below spreads the cost of sorting over many insertions.
            self.tree.shrink(|tree| used(tree) <= budget / 4 * 3);
        }
        if let Some(snapshot) = snapshot.as_mut().filter(|_| self.reset == Reset::FirstSnapshot) {
            snapshot.steps = Some(steps.into());
        }
        // The first run would otherwise pay for the difference, and hide the cost of the change.
        snapshot.inspect(|snapshot| self.session.rewind(&snapshot.world))
    }

    /// Rewinds to `from` and plays `steps`. Changing snapshots costs more than staying with one.
    pub fn run(&mut self, from: &Snapshot, steps: &[Step], options: RunOptions) -> &Run {
        let varied = self.start_of(from, steps);
        let from = varied.as_ref().unwrap_or(from);
        if self.reset == Reset::Fork && self.run_in_child(from, steps, options) {
            return &self.session.run;
        }
        match &from.steps {
            Some(earlier) => {
                self.session.rewind(&self.tree.value(ROOT).world);
                self.session.play(earlier, RunOptions::default());
            }
            None => self.session.rewind(&from.world),
        }
        self.session.play(steps, options);
        &self.session.run
    }

    /// The first run from a snapshot is left to this process. It makes the pages that such runs
    /// write to writable, so that a child pays only for copying them.
    fn run_in_child(&mut self, from: &Snapshot, steps: &[Step], options: RunOptions) -> bool {
        let last = self.parent.replace(from.world.clone());
        if options.output || !last.is_some_and(|last| Rc::ptr_eq(&last, &from.world)) {
            return false;
        }
        if self.session.rewound_to != Some(Rc::as_ptr(&from.world).addr()) {
            self.session.rewind(&from.world);
        }
        self.session.play_in_child(steps, options)
    }

    /// Loads the target anew and plays `steps`, with no snapshot involved. With `detailed`, the
    /// sanitizer also records where memory was allocated and freed, which can move addresses.
    pub fn run_fresh(
        &mut self,
        steps: &[Step],
        options: RunOptions,
        detailed: bool,
    ) -> Result<&Run, Box<StartError>> {
        self.restart(detailed)?;
        self.session.play(steps, options);
        Ok(&self.session.run)
    }

    pub(crate) fn restart(&mut self, detailed: bool) -> Result<(), Box<StartError>> {
        let limit = self.session.fuel_limit.take();
        // A variant may have left another.
        self.session.driver.role = Some(self.startup.role);
        let mut started = self.start_anew(detailed);
        if detailed
            && self.failed_start.is_none()
            && started.as_ref().is_err_and(|it| has_returned_frame(it))
        {
            self.failed_start = started.err();
            started = self.start_anew(detailed);
        }
        self.session.fuel_limit = limit;
        self.session.spent += started?.cost - self.session.run.cost;
        self.session.world.responses = self.responses;
        Ok(())
    }

    fn start_anew(&mut self, detailed: bool) -> Result<Startup, Box<StartError>> {
        let target = match self.failed_start.as_ref().filter(|_| detailed) {
            Some(_) => without_fake_frames(&self.target),
            None => self.target.clone(),
        };
        let booted = boot(&mut self.session, &target, detailed);
        self.fresh_role = self.session.driver.role;
        booted.inspect(|_| self.session.set_origin(Rc::new(target), detailed, None))
    }

    /// The stack use after return in start-up, if a detailed start has met one. Later ones do
    /// without that check, or they could show no other failure.
    pub fn failed_start(&self) -> Option<&StartError> {
        self.failed_start.as_deref()
    }

    /// Like [`Self::run_fresh`] with `detailed`, but from a snapshot of that start.
    pub fn run_detailed(
        &mut self,
        steps: &[Step],
        options: RunOptions,
    ) -> Result<&Run, Box<StartError>> {
        let variant = Variant::of(steps);
        let has_variant = |world: &&World| {
            world.origin.as_ref().zip(variant).is_some_and(|(origin, it)| origin.has(it))
        };
        let known = self.detailed_variant.as_ref().filter(has_variant);
        let is_new = variant.is_some() && known.is_none();
        match known.or(self.detailed.as_ref()) {
            Some(start) => self.session.rewind(start),
            None => {
                let before = saved_bytes();
                self.restart(true)?;
                self.detailed = Some(self.session.save());
                self.root_bytes += saved_bytes().saturating_sub(before);
            }
        }
        if is_new {
            self.session.play(&steps[..1], options);
            if self.session.run.outcome != Outcome::Completed {
                return Ok(&self.session.run);
            }
            self.detailed_variant = Some(self.session.save());
        }
        self.session.play(steps, options);
        Ok(&self.session.run)
    }

    /// Has every step cut that takes more than `fuel`, as [`Effort::Quick`](statewalk_model::Effort::Quick)
    /// counts it. Start-up is exempt.
    pub fn limit_fuel(&mut self, fuel: Option<u64>) {
        self.session.fuel_limit = fuel;
    }

    /// Lets a step take this much fuel before it is a suspected hang. The budget that confirms
    /// a hang is not changed.
    pub fn allow_fuel(&mut self, fuel: u64) {
        self.session.allowed_fuel = self.session.allowed_fuel.max(fuel);
    }

    /// The sum of [`Run::cost`] over all that it has played, fresh starts included.
    pub fn spent(&self) -> u64 {
        self.session.spent
    }

    /// Like [`Self::run_fresh`], in a world that differs in one way.
    pub fn run_varied(
        &mut self,
        steps: &[Step],
        options: RunOptions,
        detailed: bool,
        variation: crate::Variation,
    ) -> Result<&Run, Box<StartError>> {
        let usual = self.enter(self.target.clone());
        self.session.variation = Some(variation);
        let played = self.run_fresh(steps, options, detailed).map(drop);
        self.session.variation = None;
        self.leave(usual);
        played.map(|()| &self.session.run)
    }

    /// Like [`Self::run_fresh`], but gives all that was done to the target, from its start.
    /// In the steps whose indices are `hurried`, the clock does not jump for a target that waits
    /// for input of any kind.
    pub fn log_actions(
        &mut self,
        steps: &[Step],
        options: RunOptions,
        hurried: &[usize],
    ) -> Result<Vec<crate::LoggedAction>, Box<StartError>> {
        self.session.action_log = Some(crate::action_log::ActionLog::new(hurried));
        self.session.outside.replies.clear();
        self.session.log_action(|_| crate::Action::Start);
        let replies = self.run_fresh(steps, options, false).map(|run| run.replies.len());
        let mut action_log = self.session.action_log.take().unwrap_or_default();
        action_log.count_replies(replies?);
        Ok(action_log.actions)
    }

    /// The run that was played last.
    pub fn last_run(&self) -> &Run {
        &self.session.run
    }

    /// Completes [`Run::report`] of the last run, which may hold only its first line.
    pub fn finish_report(&mut self) {
        self.session.finish_report();
    }

    /// Lets the thread that has hung in the last run go on, and gives it as it is at several more
    /// points of its loop. One that is blocked has none.
    pub fn moments(&mut self) -> Vec<PostMortem> {
        self.session.moments()
    }

    /// The thread that ended the last run, if that run failed or was cut.
    pub fn post_mortem(&mut self) -> Option<PostMortem> {
        self.session.post_mortem()
    }

    /// Has the next run keep what [`Self::take_core`] needs.
    pub fn watch_for_core(&mut self) {
        self.session.outside.cores = Some(Cores { is_error, at_signal: None, at_report: None });
    }

    /// The process that failed in the last run, as it was then, if that run was watched.
    pub fn take_core(&mut self) -> Option<CoreFile> {
        let Session { world, machine, outside, run, .. } = &mut self.session;
        let cores = outside.cores.take()?;
        match run.outcome {
            Outcome::Failed(Failure::Sanitizer) => cores.at_report,
            Outcome::Failed(Failure::Signal { .. }) => cores.at_signal,
            Outcome::Failed(_) => world.kernel.present_core_file(machine, outside),
            _ => None,
        }
    }

    /// The system calls that the target has made in any run and that are not emulated.
    pub fn unsupported_calls(&self) -> Vec<String> {
        unsupported_calls(&self.session)
    }

    /// Starts the target and runs it until it exits, letting virtual time pass freely. This is
    /// how a conformance program is run. The run has one step, with everything that it printed.
    /// A fatal signal is only an exit status here, as it is to a shell.
    pub fn run_to_exit(target: &Target) -> Result<Run, Box<StartError>> {
        let mut session = new_session(target)?;
        launch(&mut session, target, true, |session| {
            loop {
                let played = session
                    .run_until(Horizon { jumps: u32::MAX, nanoseconds: u64::MAX }, |_, _| false);
                let died = session.world.kernel.crash().is_some_and(|crash| crash.fatal);
                session.world.kernel.forgive_crash();
                if !died {
                    return played;
                }
            }
        })?;
        Ok(session.run)
    }
}
