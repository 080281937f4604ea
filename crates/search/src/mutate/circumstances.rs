//! Changes what happens around a message: who else talks, when it arrives, and what goes wrong.
//!
//! Each function fills an empty draft with steps that replace the first step of the source.

use statewalk_conversation::{Connection, Destination, Step};

use super::{Donor, Material, Mutation, Mutator};
use crate::draft::{Draft, Route, Service};
use crate::tuning::*;

/// A message is split at up to this many places.
const MOST_CUTS: usize = 4;
/// The seeds for the order of threads. More would only make saved conversations harder to read.
const THREAD_ORDERS: usize = 1 << 16;

// Chances, in percent.

/// Two open clients take turns. That is cheaper than logging in a new one.
const TURNS_CHANCE: usize = 40;
/// The other client speaks before the step. Mostly it reacts to the step instead.
const OTHER_FIRST_CHANCE: usize = 30;
/// One of two clients hangs up, while the other may still refer to its session.
const CLOSE_CHANCE: usize = 20;
/// The one that hangs up is the newcomer, so that the rest of the conversation can go on.
const OTHER_CLOSES_CHANCE: usize = 60;
/// The first client sends one more message, to see what the other has changed.
const GO_ON_CHANCE: usize = 40;
/// Time passes after a second client has spoken. Waits are costly, so this is rare.
const CLIENT_WAIT_CHANCE: usize = 8;
/// Time passes after a hang-up or a stall, so that the timers that clean up fire.
const TIMEOUT_CHANCE: usize = 10;
/// The hang-up arrives with the message, so that the reply goes to a closed socket.
const TOGETHER_CHANCE: usize = 15;
/// The hang-up comes in the middle of the message, which leaves a parser with half of it.
const PARTIAL_CLOSE_CHANCE: usize = 15;
/// The hang-up closes only the sending side. Most servers treat that as a close.
const SHUTDOWN_CHANCE: usize = 20;
/// The client logs in again, which is how it meets what its old session left behind.
const RECONNECT_CHANCE: usize = 70;
/// A message is split across reads rather than joined to others. Both are about as useful.
const SPLIT_CHANCE: usize = 55;
/// It is joined to the conversation's next message, as a client that pipelines would.
const JOIN_NEXT_CHANCE: usize = 40;
/// Otherwise it is joined to many copies of itself, which can fill a queue of requests.
const JOIN_COPIES_CHANCE: usize = 20;
/// The wait comes before the step. Mostly it comes after, as the step may start a timer.
const WAIT_FIRST_CHANCE: usize = 15;
/// The wait comes in the middle of the message, for timeouts on reading.
const PARTIAL_WAIT_CHANCE: usize = 10;
/// A stalled client hangs up rather than reads on, with replies still queued for it.
const STALL_CLOSE_CHANCE: usize = 35;
/// Only the order of threads changes, since one step may keep several threads busy.
const LONE_ORDER_CHANCE: usize = 15;
/// The racing step is a copy, as two threads in the same code are likeliest to meet.
const RACE_COPY_CHANCE: usize = 70;
/// The racing step is on another connection, as one thread mostly serves one connection.
const RACE_CLIENT_CHANCE: usize = 85;
/// A new client repeats this conversation's login. Another's may be as a different user.
const OWN_LOGIN_CHANCE: usize = 40;
/// The login is followed by the message for which its conversation was kept.
const LOGIN_STEP_CHANCE: usize = 70;

/// Whether the fuzzer has `connection` open after `steps`.
pub(super) fn is_open<'a>(
    connection: Connection,
    steps: impl DoubleEndedIterator<Item = &'a Step>,
) -> bool {
    let mut newest_first = steps.rev();
    let last = newest_first.find_map(|step| match *step {
        Step::Send { connection: own, .. } | Step::Open { connection: own, .. } => {
            (own == connection).then_some(true)
        }
        Step::Close { connection: own } => (own == connection).then_some(false),
        _ => None,
    });
    last.unwrap_or(false)
}

/// A connection that is open at the snapshot, other than the step's own.
fn other_open(material: Material<'_>) -> Option<Connection> {
    let own = material.route().connection();
    (0..MOST_CLIENTS as Connection).find(|&it| it != own && is_open(it, material.prefix.iter()))
}

impl Mutator {
    pub(super) fn add_client(&mut self, draft: &mut Draft, material: Material<'_>) {
        let (step, own) = (&material.source[0], material.route());
        if self.random.chance(TURNS_CHANCE) && self.take_turns(draft, material) {
            return;
        }
        let is_first = self.random.chance(OTHER_FIRST_CHANCE);
        if !is_first {
            draft.push(step);
        }
        let other = self.other_client(draft, material);
        match self.random.below(4) {
            0 => draft.push_on(other, step),
            1 | 2 => self.borrow(draft, other, material, DONOR_MUTATION_CHANCE / 2),
            _ => {}
        }
        if self.hangs_up(CLOSE_CHANCE) {
            let is_other = is_first || self.random.chance(OTHER_CLOSES_CHANCE);
            draft
                .push(&Step::Close { connection: if is_other { other } else { own }.connection() });
        }
        if is_first {
            draft.push(step);
        } else if self.random.chance(GO_ON_CHANCE) {
            self.borrow(draft, own, material, 0);
        }
        self.perhaps_wait(draft, CLIENT_WAIT_CHANCE);
    }

    /// Has two open connections send messages in turn. Returns false if only one is open.
    fn take_turns(&mut self, draft: &mut Draft, material: Material<'_>) -> bool {
        let Some(other) = other_open(material) else { return false };
        draft.push(&material.source[0]);
        let turns = [Route::Connection(other), material.route()].into_iter().cycle();
        for route in turns.take(1 + self.random.size(STEP_SPAN)) {
            self.borrow(draft, route, material, 0);
        }
        true
    }

    pub(super) fn disconnect(&mut self, draft: &mut Draft, material: Material<'_>) {
        let connection = material.route().connection();
        if self.random.chance(TOGETHER_CHANCE) {
            draft.push(&Step::Together);
        }
        self.push_perhaps_cut(draft, &material.source[0], PARTIAL_CLOSE_CHANCE);
        if self.random.chance(SHUTDOWN_CHANCE) {
            draft.push(&Step::Shutdown { connection });
            return self.perhaps_wait(draft, TIMEOUT_CHANCE);
        }
        draft.push(&Step::Close { connection });
        self.perhaps_wait(draft, TIMEOUT_CHANCE);
        if self.random.chance(RECONNECT_CHANCE) && material.service() != Service::Backend {
            self.log_in(draft, connection, material);
        }
    }

    /// Splits the message or joins others to it. Returns how many steps of the source it used.
    pub(super) fn segment(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let (route, source) = (material.route(), material.source);
        let mut rest = source[0].message().unwrap_or_default();
        if rest.len() > 1 && self.random.chance(SPLIT_CHANCE) {
            for _ in 0..self.random.size(MOST_CUTS) {
                // Headers and terminators are where a parser must pick up again.
                let most = rest.len() - 1;
                let cut = match self.random.below(4) {
                    _ if most == 0 => break,
                    0 => self.random.size(most),
                    1 => rest.len() - self.random.size(most),
                    _ => 1 + self.random.below(most),
                };
                draft.send(route, &rest[..cut]);
                rest = &rest[cut..];
            }
            draft.send(route, rest);
            return 1;
        }
        draft.push(&source[0]);
        let next = source.get(1).filter(|next| Route::of(next) == route);
        let next = next.filter(|_| self.random.chance(JOIN_NEXT_CHANCE)).and_then(Step::message);
        let (more, times) = match next {
            Some(next) => (next, 1),
            None if self.random.chance(JOIN_COPIES_CHANCE) => (rest, self.random.size(MAX_STEPS)),
            None if !self.mix.has(Mutation::Transplant) => (material.own(&mut self.random), 1),
            None => (self.borrowed(material), 1),
        };
        if let Some(joined) = draft.last_message() {
            let room = MAX_MESSAGE.saturating_sub(joined.len());
            joined.extend(more.iter().cycle().take(room.min(more.len() * times)));
        }
        1 + usize::from(next.is_some())
    }

    pub(super) fn let_time_pass(&mut self, draft: &mut Draft, material: Material<'_>) {
        let step = &material.source[0];
        if step.is_live() || self.random.chance(WAIT_FIRST_CHANCE) {
            draft.push(&self.wait());
            return draft.push(step);
        }
        self.push_perhaps_cut(draft, step, PARTIAL_WAIT_CHANCE);
        draft.push(&self.wait());
        match self.random.below(8) {
            0 => draft.push(step),
            1 => draft.push(&self.wait()),
            2 | 3 => self.borrow(draft, material.route(), material, 0),
            _ => {}
        }
    }

    /// Has the operator signal the target before the step, or after it.
    pub(super) fn signal(&mut self, draft: &mut Draft, material: Material<'_>) {
        let signals = &material.surroundings.signals;
        let mut steps =
            [&material.source[0], &Step::Signal(signals[self.random.below(signals.len())])];
        steps.rotate_left(usize::from(self.random.coin()));
        steps.into_iter().for_each(|step| draft.push(step));
    }

    /// A write falls short only once the send buffer is full, by one large reply or many small ones.
    pub(super) fn stall(&mut self, draft: &mut Draft, material: Material<'_>) {
        let (step, route) = (&material.source[0], material.route());
        let other = other_open(material).filter(|_| self.random.chance(OTHER_STALL_CHANCE));
        let connection = other.unwrap_or(route.connection());
        draft.push(&Step::Stall { connection, room: self.random.size(MOST_STALL_READ) as u32 - 1 });
        if step.message().is_some() && self.random.chance(FILL_CHANCE) {
            draft.push(&Step::Fill);
        }
        draft.push(step);
        match self.random.below(4) {
            0 => (0..self.random.size(STEP_SPAN)).for_each(|_| draft.push(step)),
            1 => self.borrow(draft, route, material, 0),
            _ => {}
        }
        self.perhaps_wait(draft, TIMEOUT_CHANCE);
        draft.push(&match (self.hangs_up(STALL_CLOSE_CHANCE), self.random.below(4)) {
            (true, 0) => Step::Shutdown { connection },
            (true, _) => Step::Close { connection },
            // Reads a little more, so that the target's next write can be short too.
            (false, 0) => {
                Step::Stall { connection, room: 1 + self.random.below(MOST_STALL_READ) as u32 }
            }
            (false, _) => Step::Resume { connection },
        });
    }

    /// Threads race only if several have work, so a second step often arrives with the first.
    pub(super) fn reorder_threads(&mut self, draft: &mut Draft, material: Material<'_>) {
        let (step, own) = (&material.source[0], material.route());
        let order = Step::Order(self.random.below(THREAD_ORDERS) as u32);
        if step.is_live() || self.random.chance(LONE_ORDER_CHANCE) {
            draft.push(&order);
            return draft.push(step);
        }
        let has_other = self.mix.has(Mutation::Clients) && self.random.chance(RACE_CLIENT_CHANCE);
        let other = if has_other { self.other_client(draft, material) } else { own };
        draft.extend(&[order, Step::Together]);
        draft.push(step);
        if self.hangs_up(CLOSE_CHANCE) {
            draft.push(&Step::Close { connection: other.connection() });
        } else if self.random.chance(RACE_COPY_CHANCE) {
            draft.push_on(other, step);
        } else {
            self.borrow(draft, other, material, 0);
        }
    }

    pub(super) fn fail_a_call(&mut self, draft: &mut Draft, material: Material<'_>) {
        draft.push(&Step::Fail(self.random.size(MOST_FAILING_CALL) as u32));
        draft.push(&material.source[0]);
    }

    fn wait(&mut self) -> Step {
        self.waits.draw(&mut self.random)
    }

    pub(super) fn hangs_up(&mut self, chance: usize) -> bool {
        self.mix.has(Mutation::Disconnect) && self.random.chance(chance)
    }

    pub(super) fn perhaps_wait(&mut self, draft: &mut Draft, chance: usize) {
        if self.mix.has(Mutation::Wait) && self.random.chance(chance) {
            draft.push(&self.wait());
        }
    }

    /// Adds `step`, or by `chance` only the start of its message.
    fn push_perhaps_cut(&mut self, draft: &mut Draft, step: &Step, chance: usize) {
        draft.push(step);
        if let Some(message) = draft.last_message().filter(|_| self.random.chance(chance)) {
            message.truncate(1 + self.random.below(message.len()));
        }
    }

    /// A connection other than the step's own, which is opened and logged in if need be.
    pub(super) fn other_client(&mut self, draft: &mut Draft, material: Material<'_>) -> Route {
        let own = usize::from(material.route().connection());
        let other = ((own + self.random.size(MOST_CLIENTS - 1)) % MOST_CLIENTS) as Connection;
        if !is_open(other, material.prefix.iter().chain(draft.steps())) {
            self.log_in(draft, other, material);
        }
        Route::Connection(other)
    }

    /// Opens `connection`, and repeats on it the first messages of this conversation or of another,
    /// which as a rule are a login.
    pub(super) fn log_in(
        &mut self,
        draft: &mut Draft,
        connection: Connection,
        material: Material<'_>,
    ) {
        let service = Service::Socket(material.service().destination());
        let donor = match self.random.chance(OWN_LOGIN_CHANCE) {
            true if !material.extends && service == material.service() => {
                Donor { before: material.prefix, steps: material.source }
            }
            _ => {
                let same = material.donors.of_service(service, &mut self.random);
                same.unwrap_or_else(|| material.donors.draw(&mut self.random))
            }
        };
        self.open_like(draft, connection, service.destination(), donor, material);
    }

    /// Opens `connection`, and sends on it the first messages of the donor's session.
    pub(super) fn open_like(
        &mut self,
        draft: &mut Draft,
        connection: Connection,
        to: Destination,
        Donor { before, steps }: Donor<'_>,
        material: Material<'_>,
    ) {
        let (theirs, ours) = (Route::of(&steps[0]), Route::Connection(connection));
        let opens = |step: &Step| matches!(step, Step::Open { .. }) && Route::of(step) == theirs;
        let session = &before[before.iter().rposition(opens).unwrap_or(0)..];
        let is_said = |step: &&Step| {
            Route::of(step) == theirs && step.message().is_some_and(|it| it.len() <= MAX_MESSAGE)
        };
        let first = session.iter().filter(is_said).take(self.random.size(MOST_LOGIN_MESSAGES));
        let has_last = session.is_empty() || self.random.chance(LOGIN_STEP_CHANCE);
        let last = steps.iter().take(has_last.into());
        draft.push(&Step::Open { connection, to });
        for step in first.chain(last.filter(is_said)) {
            draft.push_on(ours, step);
            self.mutate_last(draft, material, LOGIN_MUTATION_CHANCE);
        }
    }
}
