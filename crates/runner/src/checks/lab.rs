//! The `check` step: plays the conversation before it again and again, from its start.

use statewalk_linux::{Noted, Topic};
use statewalk_model::{
    Check, Effort, Failure, Outcome, Run, RunOptions, Step, StepRecord, Variant,
};

use super::history::History;
use super::{
    Violation, amplification, departure, disclosure, flood, holdings, injection, leaks, traces,
};
use crate::drivers::sockets::ConnectionState;
use crate::play::{MILLISECOND, SECOND};
use crate::session::{Session, StepResult, World};
use crate::{Runner, Snapshot};

/// What has not happened after this long is taken never to.
pub(super) const LONG_WAIT: u64 = 2 * 3_600 * SECOND;
/// The target's timers may burn this much in such a wait. A finding needs more than an hour.
const WAIT_FUEL: u64 = 150_000_000;
const SHORTEST_WAIT: u64 = 3_700 * SECOND;

/// An experiment is given up after so much fuel, about five seconds.
const MOST_FUEL: u64 = 1_000_000_000;

/// A target on which an experiment is done. A method gives nothing if the target does not survive it.
pub(super) struct Lab<'a> {
    pub session: &'a mut Session,
    start: World,
    options: RunOptions,
    /// Whether a play was stopped for its cost, or has ended the target, so that the experiment has shown nothing.
    is_cut: bool,
    /// What has been played since the last rewind.
    history: History,
    /// That, when the target has first crashed.
    crash: Option<Vec<Step>>,
    /// The effort of the session at which it is given up.
    pub most_effort: u64,
    /// What the conversation must be held to when it is played for its record.
    pub bounds: Option<amplification::Bounds>,
}

/// What has come of an experiment.
pub enum Screened {
    /// Its check has no objection.
    Nothing,
    /// It has one.
    Violation,
    /// The target has crashed on the way. These steps do to it what the experiment did.
    Crash(Vec<Step>),
}

/// How a wait has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waited {
    /// What was waited for has happened.
    Happened,
    /// It has not.
    InVain,
    /// It has not, but the target's timers have left too little time to be sure.
    TooShort,
}

impl Waited {
    /// Why a wait in vain proves nothing, if so.
    pub fn doubt(self) -> Option<&'static str> {
        (self == Self::TooShort).then_some("the target's timers are too costly for a long wait")
    }
}

impl Lab<'_> {
    pub fn rewind(&mut self) {
        self.session.rewind(&self.start);
        self.history = History::default();
    }

    /// Plays `steps` from where the target is.
    pub fn play(&mut self, steps: &[Step]) -> Option<&Run> {
        self.history.begin(steps);
        self.go_on(steps)
    }

    fn go_on(&mut self, steps: &[Step]) -> Option<&Run> {
        self.session.play_steps(steps, self.options);
        self.survived()
    }

    /// Plays `steps` from the start.
    pub fn replay(&mut self, steps: &[Step]) -> Option<&Run> {
        self.rewind();
        self.play(steps)
    }

    fn survived(&mut self) -> Option<&Run> {
        let run = &self.session.run;
        let is_spent = self.session.outside.effort() > self.most_effort;
        self.is_cut |= is_spent || run.outcome != Outcome::Completed;
        if matches!(run.outcome, Outcome::Failed(Failure::Sanitizer | Failure::Signal { .. })) {
            self.crash.get_or_insert_with(|| std::mem::take(&mut self.history).into_steps());
        }
        (!is_spent && run.outcome == Outcome::Completed).then_some(run)
    }

    /// Does `action`, which only lets time pass.
    fn act(&mut self, action: impl FnOnce(&mut Session) -> StepResult) -> Option<()> {
        let session = &mut *self.session;
        session.begin(self.options);
        let start = session.world.kernel.now();
        let played = session.record(session.limits.fuel, |session, _| action(session));
        session.finish(played);
        let passed = session.world.kernel.now().since(start).div_ceil(MILLISECOND);
        self.history.begin(&[Step::Wait { milliseconds: passed.try_into().unwrap_or(u32::MAX) }]);
        self.survived().map(drop)
    }

    /// Closes all connections to a server, and frees their numbers. Other targets have no next client.
    pub fn leave(&mut self) -> Option<()> {
        self.session.driver.served().filter(|_| self.session.checker.is_lasting)?;
        // The server may dial a backend for a client that it has only now come to.
        for _ in 0..2 {
            let open = (0..=u8::MAX).zip(&self.session.world.connections);
            let open = open.filter(|(_, state)| state.client().is_some());
            let mut closes: Vec<_> =
                open.map(|(connection, _)| Step::Close { connection }).collect();
            closes.extend((!self.session.world.detached.is_empty()).then_some(Step::CloseDetached));
            if !closes.is_empty() {
                self.history.extend(&closes);
                self.go_on(&closes)?;
            }
        }
        let all = &mut self.session.world.connections;
        all.truncate(all.iter().rposition(|it| it.client().is_some()).map_or(0, |last| last + 1));
        all.iter_mut()
            .filter(|it| it.client().is_none())
            .for_each(|it| *it = ConnectionState::Unused);
        Some(())
    }

    /// Plays `steps` with new clients, who then leave. Gives what they were sent.
    pub fn round(&mut self, steps: &[Step]) -> Option<Vec<u8>> {
        let replies = self.play(steps)?.replies.clone();
        self.leave().map(|()| replies)
    }

    /// Lets at most `nanoseconds` pass, until `happened`.
    pub fn wait(
        &mut self,
        nanoseconds: u64,
        happened: impl Fn(&Session) -> bool,
    ) -> Option<Waited> {
        let mut waited = Waited::Happened;
        self.act(|session| {
            session.budget.effort = u64::MAX;
            let left = session.pass_time(nanoseconds, WAIT_FUEL, &happened)?;
            if !happened(session) {
                let is_enough = nanoseconds - left >= SHORTEST_WAIT.min(nanoseconds);
                waited = if is_enough { Waited::InVain } else { Waited::TooShort };
            }
            Ok(())
        })?;
        Some(waited)
    }

    /// Does `play`, which is one run, and gives its calls on `topic`.
    pub fn noting<T>(
        &mut self,
        topic: Topic,
        play: impl FnOnce(&mut Self) -> T,
    ) -> (T, Vec<Noted>) {
        self.session.checker.topic = Some(topic);
        let played = play(self);
        (played, self.session.end_journal())
    }

    /// The bytes in the target's heap blocks, if it has ASan.
    pub fn heap_bytes(&mut self) -> Option<u64> {
        let Session { world, machine, outside, .. } = &mut *self.session;
        world.kernel.heap_bytes(machine, outside)
    }

    /// What a cheap check makes of `steps` and their clients' leaving, if it may give leads.
    fn lead_of(&mut self, wanted: Check, steps: &[Step]) -> Option<Violation> {
        self.session.checker.wants_leads = true;
        let _ = match wanted {
            Check::Exception => traces::await_collection(self, steps),
            _ => self.round(steps).and_then(|_| departure::await_exit(self)),
        };
        self.session.checker.wants_leads = false;
        let Outcome::Failed(Failure::Violation { check, is_lead }) = self.session.run.outcome
        else {
            return None;
        };
        let evidence = String::from_utf8_lossy(&self.session.run.report).into();
        let stacks = std::mem::take(&mut self.session.checker.blamed);
        (check == wanted).then_some(Violation { is_lead, evidence, stacks })
    }

    fn experiment(&mut self, check: Check, steps: &[Step]) -> Option<Violation> {
        match check {
            Check::Exit | Check::Panic | Check::Exception | Check::Rule => {
                self.lead_of(check, steps)
            }
            Check::Hang => departure::unserved_client(self, steps),
            Check::MemoryLeak => leaks::find(self, steps),
            Check::DescriptorLeak => holdings::find(self, steps),
            Check::Amplification => amplification::find(self, steps),
            Check::Flood => flood::find(self, steps),
            Check::Disclosure => disclosure::find(self, steps),
            Check::PathTraversal => injection::traversal(self, steps),
            Check::CommandInjection => injection::command(self, steps),
        }
    }
}

impl Session {
    /// The target at the start of `steps`, past their variant, and the steps after that.
    fn lab<'a>(&mut self, steps: &'a [Step], options: RunOptions) -> Option<(Lab<'_>, &'a [Step])> {
        let (variant, rest) = Variant::split(steps);
        self.play_steps(variant, options);
        (self.run.outcome == Outcome::Completed).then_some(())?;
        let options = RunOptions { effort: options.effort, ..RunOptions::default() };
        let (start, most_effort) = (self.save(), self.outside.effort().saturating_add(MOST_FUEL));
        let (history, crash, bounds) = Default::default();
        let lab = Lab {
            session: self,
            start,
            options,
            is_cut: false,
            history,
            crash,
            most_effort,
            bounds,
        };
        Some((lab, rest))
    }

    fn end_journal(&mut self) -> Vec<Noted> {
        self.checker.topic = None;
        self.outside.journal.take().map(|journal| journal.calls).unwrap_or_default()
    }

    /// Plays `steps`, and then `check` as a further step.
    pub fn play_checked(&mut self, steps: &[Step], check: Check, options: RunOptions) {
        if !self.world.is_fresh || !self.checker.chosen.has(check) {
            self.play_steps(steps, options);
            if self.run.outcome == Outcome::Completed {
                self.run.steps.push(StepRecord { skipped: true, ..StepRecord::default() });
            }
            return;
        }
        let (spent, effort) = (self.spent, self.outside.effort());
        let Some((mut lab, rest)) = self.lab(steps, options) else { return };
        let found = lab.experiment(check, rest);
        let (is_cut, bounds) = (lab.is_cut, lab.bounds.filter(|_| found.is_some()));
        lab.rewind();
        match bounds {
            Some(bounds) => self.play_within(bounds, steps, options),
            None => self.play_steps(steps, options),
        }
        let (fuel, run) = (self.outside.effort() - effort, &mut self.run);
        run.cost = self.spent - spent;
        let is_whole = run.steps.len() == steps.len();
        match (found, run.outcome) {
            (None, Outcome::Completed) if is_cut => run.outcome = Outcome::Cut,
            (None, Outcome::Completed) => {}
            (Some(found), outcome)
                if is_whole && (bounds.is_some() || !matches!(outcome, Outcome::Failed(_))) =>
            {
                run.outcome = Outcome::Failed(Failure::Violation { check, is_lead: found.is_lead });
                (run.report, self.checker.blamed) = (found.evidence.into(), found.stacks);
                self.is_reporting = false;
            }
            _ => return,
        }
        run.steps.push(StepRecord { fuel, ..StepRecord::default() });
    }
}

impl Runner {
    fn rewind_to_start(&mut self, steps: &[Step]) {
        let root: Snapshot = self.root().clone();
        let start = self.start_of(&root, steps).unwrap_or(root);
        self.session.rewind(&start.world);
    }

    /// What `check` finds in `steps`. This is quicker than playing it as a step, and
    /// leaves no record. No step may take more than `fuel`.
    pub fn screen(&mut self, steps: &[Step], check: Check, fuel: u64) -> Screened {
        self.rewind_to_start(steps);
        let options = RunOptions { effort: Effort::Quick { fuel }, ..RunOptions::default() };
        let Some((mut lab, rest)) = self.session.lab(steps, options) else {
            return Screened::Nothing;
        };
        match (lab.experiment(check, rest), lab.crash) {
            (Some(_), _) => Screened::Violation,
            (None, Some(played)) => Screened::Crash([Variant::split(steps).0, &played].concat()),
            (None, None) => Screened::Nothing,
        }
    }

    /// Plays `steps` from the start, and gives the target's calls on `topic`.
    pub fn calls_in(&mut self, steps: &[Step], topic: Topic, options: RunOptions) -> Vec<Noted> {
        self.rewind_to_start(steps);
        self.session.checker.topic = Some(topic);
        self.session.play(steps, options);
        self.session.end_journal()
    }

    /// Turns `check` off.
    pub fn leave_out(&mut self, check: Check) {
        self.session.checker.chosen.without.insert(check);
    }
}
