//! Changes what happens around a message: who else talks, when it arrives, and what goes wrong.
//!
//! Each function fills an empty draft with steps that stand for the first of the source.

use statewalk_conversation::{Connection, Step};

use super::{Donor, Material, Mutator, Way};
use crate::draft::{Draft, Route};
use crate::tuning::*;

/// Whether the fuzzer has `connection` open after `steps`.
fn is_open<'a>(connection: Connection, steps: impl DoubleEndedIterator<Item = &'a Step>) -> bool {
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

impl Mutator {
    pub(super) fn add_client(&mut self, draft: &mut Draft, material: Material<'_>) {
        let (step, own) = (&material.source[0], material.route());
        if self.random.chance(40) && self.take_turns(draft, material) {
            return;
        }
        let is_first = self.random.chance(30);
        if !is_first {
            draft.push(step);
        }
        let other = self.other_client(draft, material);
        match self.random.below(4) {
            0 => draft.push_on(other, step),
            1 | 2 => self.borrow(draft, other, material, DONOR_MUTATION_CHANCE / 2),
            _ => {}
        }
        if self.hangs_up(20) {
            let connection =
                if is_first || self.random.chance(60) { other } else { own }.connection();
            draft.push(&Step::Close { connection });
        }
        if is_first {
            draft.push(step);
        } else if self.random.chance(40) {
            self.borrow(draft, own, material, 0);
        }
        self.perhaps_wait(draft, 8);
    }

    /// Has the clients that are there already say some things in turn. Says whether there are two.
    fn take_turns(&mut self, draft: &mut Draft, material: Material<'_>) -> bool {
        let (step, own) = (&material.source[0], material.route());
        let mut others = (0..MOST_CLIENTS as Connection).filter(|&other| other != own.connection());
        let Some(other) = others.find(|&other| is_open(other, material.prefix.iter())) else {
            return false;
        };
        draft.push(step);
        let turns = [Route::Connection(other), own].into_iter().cycle();
        for route in turns.take(1 + self.random.size(STEP_SPAN)) {
            self.borrow(draft, route, material, 0);
        }
        true
    }

    pub(super) fn disconnect(&mut self, draft: &mut Draft, material: Material<'_>) {
        let connection = material.route().connection();
        if self.random.chance(15) {
            draft.push(&Step::Together);
        }
        self.push_or_begin(draft, &material.source[0], 15);
        if self.random.chance(20) {
            draft.push(&Step::Shutdown { connection });
            return self.perhaps_wait(draft, 10);
        }
        draft.push(&Step::Close { connection });
        self.perhaps_wait(draft, 10);
        if self.random.chance(70) {
            self.introduce(draft, connection, material);
        }
    }

    /// Splits the message or joins others to it. Returns how many steps of the source it used.
    pub(super) fn segment(&mut self, draft: &mut Draft, material: Material<'_>) -> usize {
        let (route, source) = (material.route(), material.source);
        let mut rest = source[0].message().unwrap_or_default();
        if rest.len() > 1 && self.random.chance(55) {
            for _ in 0..self.random.size(4) {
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
        let next = source.get(1).filter(|next| Route::of(next) == route && self.random.chance(40));
        let next = next.and_then(Step::message);
        let (more, times) = match next {
            Some(next) => (next, 1),
            None if self.random.chance(20) => (rest, self.random.size(MAX_STEPS)),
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
        if step.is_live() || self.random.chance(15) {
            return draft.extend(&[self.wait(), step.clone()]);
        }
        self.push_or_begin(draft, step, 10);
        draft.push(&self.wait());
        match self.random.below(8) {
            0 => draft.push(step),
            1 => draft.push(&self.wait()),
            2 | 3 => self.borrow(draft, material.route(), material, 0),
            _ => {}
        }
    }

    /// A write falls short only once the send buffer is full, by one large reply or many small ones.
    pub(super) fn stall(&mut self, draft: &mut Draft, material: Material<'_>) {
        let (step, route) = (&material.source[0], material.route());
        let mut others = (0..MOST_CLIENTS as Connection).filter(|&it| it != route.connection());
        let other = others.find(|&other| is_open(other, material.prefix.iter()));
        let other = other.filter(|_| self.random.chance(OTHER_STALL_CHANCE));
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
        self.perhaps_wait(draft, 10);
        draft.push(&match (self.hangs_up(35), self.random.below(4)) {
            (true, 0) => Step::Shutdown { connection },
            (true, _) => Step::Close { connection },
            // Enough, as often as not, for the socket to be writable and fall short again.
            (false, 0) => {
                Step::Stall { connection, room: 1 + self.random.below(MOST_STALL_READ) as u32 }
            }
            (false, _) => Step::Resume { connection },
        });
    }

    /// Threads race only if several have work, so a second step often arrives with the first.
    pub(super) fn shuffle(&mut self, draft: &mut Draft, material: Material<'_>) {
        let (step, own) = (&material.source[0], material.route());
        let order = Step::Order(self.random.below(1 << 16) as u32);
        if step.is_live() || self.random.chance(30) {
            return draft.extend(&[order, step.clone()]);
        }
        let has_other = self.ways.has(Way::Clients) && self.random.chance(85);
        let other = if has_other { self.other_client(draft, material) } else { own };
        draft.extend(&[order, Step::Together, step.clone()]);
        if self.hangs_up(20) {
            draft.push(&Step::Close { connection: other.connection() });
        } else if self.random.chance(50) {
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

    fn hangs_up(&mut self, chance: usize) -> bool {
        self.ways.has(Way::Disconnect) && self.random.chance(chance)
    }

    fn perhaps_wait(&mut self, draft: &mut Draft, chance: usize) {
        if self.ways.has(Way::Wait) && self.random.chance(chance) {
            draft.push(&self.wait());
        }
    }

    /// Adds `step`, or by `chance` only the start of its message.
    fn push_or_begin(&mut self, draft: &mut Draft, step: &Step, chance: usize) {
        draft.push(step);
        if let Some(message) = draft.last_message().filter(|_| self.random.chance(chance)) {
            message.truncate(1 + self.random.below(message.len()));
        }
    }

    /// A connection other than the step's own, which is opened and introduced if need be.
    fn other_client(&mut self, draft: &mut Draft, material: Material<'_>) -> Route {
        let own = usize::from(material.route().connection());
        let other = ((own + self.random.size(MOST_CLIENTS - 1)) % MOST_CLIENTS) as Connection;
        if !is_open(other, material.prefix.iter().chain(draft.steps())) {
            self.introduce(draft, other, material);
        }
        Route::Connection(other)
    }

    /// Opens `connection`, and says on it what has got a client in: in this conversation, or in
    /// another up to that one's step of note.
    fn introduce(&mut self, draft: &mut Draft, connection: Connection, material: Material<'_>) {
        let Donor { before, steps } = match self.random.chance(40) {
            true if !material.follow => Donor { before: material.prefix, steps: material.source },
            _ => Donor::draw(material.corpus, &mut self.random),
        };
        let (theirs, ours) = (Route::of(&steps[0]), Route::Connection(connection));
        let opens = |step: &Step| matches!(step, Step::Open { .. }) && Route::of(step) == theirs;
        let session = &before[before.iter().rposition(opens).unwrap_or(0)..];
        let is_said = |step: &&Step| {
            Route::of(step) == theirs && step.message().is_some_and(|it| it.len() <= MAX_MESSAGE)
        };
        let first = session.iter().filter(is_said).take(self.random.size(MOST_INTRODUCTION));
        let last = steps.iter().take(usize::from(session.is_empty() || self.random.chance(70)));
        draft.push(&Step::open(connection));
        for step in first.chain(last.filter(is_said)) {
            draft.push_on(ours, step);
            self.mutate_last(draft, material, INTRODUCTION_MUTATION_CHANCE);
        }
    }
}
