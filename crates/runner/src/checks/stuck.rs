//! Finds out whether a target that is blocked will stay so for good.

use statewalk_linux::{Blockage, Client, Instant};
use statewalk_model::{Effort, Failure, Outcome, Transport};

use crate::checks::patience::EXTENSION;
use crate::play::SECOND;
use crate::session::{Session, StepResult, World};

/// What has not happened after this long never does.
const FOREVER: u64 = 3_600 * SECOND;
/// A thread that only sleeps again and again gets so many hang budgets beyond the hour. At the
/// default they hold one sleep for each byte of the largest message.
const NAP_BUDGETS: u64 = 25;

impl World {
    pub(super) fn clients(&self) -> impl Iterator<Item = Client> {
        self.connections
            .iter()
            .filter_map(|state| state.client())
            .chain(self.detached.iter().copied())
    }

    /// The clients whose connections are open, and that the target neither reads nor writes to.
    fn neglected(&self) -> impl Iterator<Item = Client> {
        self.clients().filter(|&client| {
            let status = self.kernel.client_status(client);
            !status.awaited && !status.closed && !status.stalled
        })
    }
}

impl Session {
    /// Fails if a thread has blocked since `start`, on a lock, a child or one of the target's own
    /// pipes, and stays so when every client has left, a new one has come, and an hour has passed.
    pub fn rule_out_blockage(&mut self, start: Instant) -> StepResult {
        let (world, reader) = (&self.world, self.outside.activity.reader);
        let is_neglecting = || world.neglected().next().is_some() || world.kernel.is_deaf();
        let mut suspects = world.kernel.blockages(start, &self.outside.activity, is_neglecting);
        if world.is_held {
            return Ok(());
        }
        suspects.retain(|it| it.is_on_lock || !self.was_sent_away());
        suspects.retain(|it| !it.needs_probe || self.try_out(|session| session.probe(it)));
        if suspects.is_empty() {
            return Ok(());
        }
        match self.try_out(|session| session.keep_lasting(&mut suspects)) {
            Ok(()) => {}
            Err(Outcome::Cut) => return Err(Outcome::Cut),
            // Whatever else ends the target is for a conversation of its own to show.
            Err(_) => return Ok(()),
        }
        // Others may wait for the thread that waits for a lock, or for the one that has the message.
        let rank = |suspect: &&Blockage| (!suspect.is_on_lock, Some(suspect.thread) != reader);
        suspects.iter().min_by_key(rank).map_or(Ok(()), |stuck| self.fail_in(Some(stuck.thread)))
    }

    /// Gives the `suspects` every reason to go on, and drops those that do.
    fn keep_lasting(&mut self, suspects: &mut Vec<Blockage>) -> StepResult {
        let neglected: Vec<_> = self.world.neglected().collect();
        for client in self.world.clients().collect::<Vec<_>>() {
            self.world.kernel.disconnect(client);
        }
        self.pass_time(0, 0, |_| true)?;
        let served = self.driver.served();
        if let Some(endpoint) = served.filter(|endpoint| endpoint.transport != Transport::Udp)
            && let Some(visitor) = self.world.kernel.connect(endpoint)
        {
            self.pass_time(0, 0, |_| true)?;
            self.world.kernel.disconnect(visitor);
        }
        let left = self.pass_time(FOREVER, self.idle_fuel(), |session| {
            let kernel = &session.world.kernel;
            let is_neglecting =
                kernel.is_deaf() || neglected.iter().any(|&client| kernel.is_left_open(client));
            suspects.retain(|it| {
                kernel.persists(it)
                    && (it.is_hopeless || is_neglecting)
                    && !kernel.may_be_in_use(it)
            });
            suspects.is_empty()
        })?;
        if suspects.is_empty() { Ok(()) } else { self.require_hour(left) }
    }

    /// Whether the target treats what `suspect` waits for as a lock.
    fn probe(&mut self, suspect: &Blockage) -> bool {
        let Self { world, machine, outside, .. } = self;
        outside.activity = Default::default();
        world.kernel.begin_probe(suspect, machine, outside).is_some_and(|probe| {
            self.pass_time(0, 0, |_| true).is_ok()
                // A later request of the client may have put an item into a queue.
                && self.outside.activity.reader.is_none()
                && self.outside.activity.contacts <= 1
                && self.world.kernel.shows_lock(probe, &mut self.machine, &mut self.outside)
        })
    }

    /// For a target that has taken a message at `given` and not come back for more: lets time pass
    /// until it listens again, and fails if it has nothing to do with the outside for an hour.
    pub fn rule_out_deafness(&mut self, given: Instant) -> StepResult {
        if !self.world.kernel.is_deaf() || self.world.is_held {
            return Ok(());
        }
        // That names the thread to blame, if it can.
        self.rule_out_blockage(given)?;
        if self.was_sent_away() {
            return Ok(());
        }
        let (start, before) = (self.world.kernel.now(), self.outside.activity);
        let end = start.after(FOREVER);
        let is_in_touch = |session: &Self| {
            let (kernel, now) = (&session.world.kernel, session.outside.activity);
            // It streams, retries a backend or polls, and will wake to do so again.
            let is_busy = (now.contacts, now.polls) != (before.contacts, before.polls)
                && kernel.next_deadline().is_some_and(|next| next < kernel.now().after(FOREVER));
            is_busy || !kernel.is_deaf()
        };
        self.log_alarm();
        let waited = self.pass_time(FOREVER, self.idle_fuel(), is_in_touch);
        let slept = self.world.kernel.now().since(start);
        let came_back = !self.world.kernel.is_deaf();
        if let Some(logged) = self.last_logged() {
            logged.add_sleep(slept);
            logged.came_back = came_back;
        }
        let left = waited?;
        // The timers of other threads may have used up the fuel during one long sleep.
        let wakes = before.reader.and_then(|reader| self.world.kernel.deadline_of(reader));
        let is_in_long_sleep =
            wakes.is_some_and(|at| at < end && at.since(self.world.kernel.now()) > slept / 16);
        if is_in_touch(self) || is_in_long_sleep {
            return Ok(());
        }
        self.require_hour(left)?;
        // A short sleep for each line of a long message adds up, and still comes to an end.
        let naps = |session: &Self| {
            let sleep = before.reader.and_then(|reader| session.world.kernel.sleep_of(reader));
            sleep.is_some_and(|sleep| sleep < FOREVER)
        };
        if self.options.effort == Effort::Patient && naps(self) {
            let fuel = self.limits.fuel.saturating_mul(NAP_BUDGETS);
            self.pass_time(u64::MAX / 4, fuel, |session| is_in_touch(session) || !naps(session))?;
            if is_in_touch(self) {
                return Ok(());
            }
        }
        self.fail_in(before.reader)
    }

    /// The fuel that the target's timers may burn while it is watched for signs of life.
    fn idle_fuel(&self) -> u64 {
        let budgets = if self.options.effort == Effort::Patient { EXTENSION } else { 1 };
        self.limits.fuel.saturating_mul(budgets)
    }

    /// Less than the whole hour makes a suspect, but no finding. `left` is what did not pass.
    fn require_hour(&self, left: u64) -> StepResult {
        if left > 0 && self.options.effort == Effort::Patient { Err(Outcome::Cut) } else { Ok(()) }
    }

    fn fail_in(&mut self, thread: Option<i32>) -> StepResult {
        thread.into_iter().for_each(|thread| self.world.kernel.blame(thread));
        self.is_stuck = true;
        Err(Outcome::Failed(Failure::Hang))
    }
}
