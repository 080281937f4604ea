//! Carries out steps, and decides when the target has settled after each.

use statewalk_conversation::{Connection, FIRST_REVERSED, Reference, Step};
use statewalk_linux::{Client, ClientStatus, Instant, Kernel, Pause};
use statewalk_model::{Effort, Endpoint, Failure, Outcome, Role, StepRecord, Transport};

use crate::Action;
use crate::session::{Played, Session, World};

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
    /// It is paid for once.
    pub const START: Self = Self { jumps: 4_000, nanoseconds: 120 * SECOND };
}

/// One of the fuzzer's connections.
#[derive(Clone, Copy, Default)]
pub(crate) enum Link {
    #[default]
    Unused,
    /// Opened before the first step, which saves every run the accepting.
    Early(Client),
    Open(Client),
    Closed,
}

impl Link {
    pub fn client(self) -> Option<Client> {
        match self {
            Self::Early(client) | Self::Open(client) => Some(client),
            Self::Unused | Self::Closed => None,
        }
    }
}

impl Session {
    pub fn step(&mut self, step: &Step, record: &mut StepRecord) -> Played {
        // What is heard of a step must not depend on what the run's earlier steps have sent.
        self.outside.reply_start = self.outside.replies.len();
        if let Some(greeting) = self.world.greeting.take() {
            self.outside.replies.extend_from_slice(&greeting);
        }
        // This marks where the step's own replies begin.
        self.outside.reply_ends.push((u64::MAX, self.outside.replies.len()));
        if step.is_modifier() {
            self.modify(step, record);
            return Ok(());
        }
        let start = self.world.kernel.now();
        self.outside.activity = Default::default();
        let fills = std::mem::take(&mut self.world.fills) && matches!(step, Step::Send { .. });
        if let Some(rehearsal) = &mut self.rehearsal {
            rehearsal.begin_step(self.run.steps.len(), fills);
        }
        let played = if fills { self.fill(step, record) } else { self.act(step, record) };
        let played = played.and_then(|()| self.rule_out_blockage(start));
        if !std::mem::take(&mut self.world.is_held) {
            self.world.kernel.shuffle_threads(None);
            self.world.kernel.fail_call(0);
        }
        played
    }

    pub fn act(&mut self, step: &Step, record: &mut StepRecord) -> Played {
        match *step {
            Step::Send { connection: 0, ref bytes } if self.role == Some(Role::Function) => {
                self.release(bytes, record)?;
            }
            Step::Send { connection, ref bytes } => self.send(connection, bytes, record)?,
            Step::Stall { connection, room } => {
                record.skipped = !self.limit_replies(connection, Some(room))?;
            }
            Step::Resume { connection } => {
                record.skipped = !self.limit_replies(connection, None)?
            }
            Step::Open { connection, port } => {
                if port.is_some() || !matches!(self.link(connection), Link::Early(_)) {
                    self.close(connection)?;
                }
                record.closed = self.open(connection, port, Horizon::STEP)?.is_none();
            }
            Step::Shutdown { connection } => {
                let client = self.link(connection).client();
                match client.filter(|&client| self.world.kernel.shut_down(client)) {
                    Some(_) => {
                        self.cue(|_| Action::Shutdown { connection });
                        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf())?;
                    }
                    None => record.skipped = true,
                }
            }
            Step::Close { connection } => record.skipped = !self.close(connection)?,
            Step::Listen { port } => record.skipped = !self.world.kernel.answer((None, port)),
            Step::Wait { milliseconds } => {
                record.unwaited = self.wait(u64::from(milliseconds) * MILLISECOND)?;
                self.wake_peer();
            }
            Step::Forward(ref edit) => self.forward(edit, record)?,
            Step::Input(_) | Step::EndInput => record.skipped = !self.give_input(step.message()),
            _ => record.skipped = true,
        }
        Ok(())
    }

    fn modify(&mut self, step: &Step, record: &mut StepRecord) {
        match step {
            Step::Together => self.world.is_held = true,
            Step::Fill => self.world.fills = true,
            &Step::Order(order) => self.world.kernel.shuffle_threads(Some(order)),
            &Step::Fail(call) => self.world.kernel.fail_call(call),
            Step::Refer(reference) => {
                self.cue(|_| Action::Refer(Reference::clone(reference)));
                record.skipped = !self.world.heard.refer(reference);
            }
            _ => record.skipped = true,
        }
    }

    /// Says whether that changed anything.
    fn limit_replies(&mut self, connection: Connection, allowance: Option<u32>) -> Played<bool> {
        let client = self.link(connection).client();
        if !client.is_some_and(|client| self.world.kernel.limit_replies(client, allowance)) {
            return Ok(false);
        }
        self.cue(|_| {
            allowance
                .map_or(Action::Resume { connection }, |room| Action::Stall { connection, room })
        });
        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf()).map(|()| true)
    }

    pub fn link(&mut self, connection: Connection) -> &mut Link {
        let (links, index) = (&mut self.world.links, usize::from(connection));
        links.resize(links.len().max(index + 1), Link::Unused);
        &mut links[index]
    }

    /// Opens connection 0 ahead of the first step, unless it is there already.
    pub fn open_early(&mut self) -> Played {
        let client = match self.link(0).client() {
            Some(client) => self.settle(client, Horizon::START).map(|_| Some(client))?,
            None => self.open(0, None, Horizon::START)?,
        };
        if let Some(client) = client {
            *self.link(0) = Link::Early(client);
        }
        self.world.greeting = Some(self.outside.replies.as_slice().into());
        Ok(())
    }

    /// Where a new connection goes.
    fn destination(&self, connection: Connection, port: Option<u16>) -> Option<Endpoint> {
        let usual = self.role.and_then(Role::served);
        let is_wanted = |endpoint: &Endpoint| match port {
            Some(port) => endpoint.address.port() == port,
            // FTP's passive mode is the model. A UDP socket is more often for asking others.
            None => {
                endpoint.transport == Transport::Tcp && !self.first_endpoints.contains(endpoint)
            }
        };
        match port {
            None if connection == 0 => usual,
            None => self.world.kernel.endpoints().into_iter().rfind(is_wanted).or(usual),
            Some(_) => usual.into_iter().chain(self.world.kernel.endpoints()).find(is_wanted),
        }
    }

    fn open(
        &mut self,
        connection: Connection,
        port: Option<u16>,
        horizon: Horizon,
    ) -> Played<Option<Client>> {
        if let Link::Early(client) = *self.link(connection) {
            *self.link(connection) = Link::Open(client);
            return Ok(Some(client));
        }
        let to = self.destination(connection, port);
        let client = to.and_then(|to| self.world.kernel.connect(to));
        if let Some((client, to)) = client.zip(to) {
            self.cue(|session| {
                let is_usual = session.role.and_then(Role::served) == Some(to);
                let is_new = !is_usual
                    && to.transport != Transport::Unix
                    && !session.first_endpoints.contains(&to);
                Action::Connect { connection, to: session.place(to), is_new }
            });
            *self.link(connection) = Link::Open(client);
            self.settle(client, horizon)?;
        }
        Ok(client)
    }

    /// Gives each connection that the target has dialled the next free number.
    fn adopt_dials(&mut self) {
        while let Some(client) = self.world.kernel.take_dial() {
            let mut numbers = match self.role {
                Some(Role::Client(_)) => 0..=FIRST_REVERSED - 1,
                _ => FIRST_REVERSED..=Connection::MAX,
            };
            match numbers.find(|&number| matches!(self.link(number), Link::Unused)) {
                Some(connection) => {
                    *self.link(connection) = Link::Open(client);
                    self.cue(|session| Action::Accept {
                        connection,
                        at: session.place(client.own_end()),
                    });
                    self.note_dial(connection, client);
                }
                None => self.world.kernel.disconnect(client),
            }
        }
    }

    /// Ends the call that waits with a buffer, and runs the target until the next.
    pub fn release(&mut self, bytes: &[u8], record: &mut StepRecord) -> Played {
        if self.world.kernel.held().is_none() {
            record.skipped = true;
            return Ok(());
        }
        self.run.messages += 1;
        self.cue(|_| Action::Release(bytes.into()));
        self.world.kernel.release_flight(&mut self.machine, &mut self.outside, bytes);
        let start = self.world.kernel.now();
        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf())?;
        self.rule_out_deafness(start)
    }

    /// Says whether there was anything to close.
    fn close(&mut self, connection: Connection) -> Played<bool> {
        let Some(client) = self.link(connection).client() else {
            return Ok(false);
        };
        *self.link(connection) = Link::Closed;
        self.cue(|_| Action::Close { connection });
        self.world.kernel.disconnect(client);
        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf()).map(|()| true)
    }

    fn send(&mut self, connection: Connection, bytes: &[u8], record: &mut StepRecord) -> Played {
        let client = match *self.link(connection) {
            Link::Unused | Link::Early(_) => self.open(connection, None, Horizon::STEP)?,
            Link::Open(client) => Some(client),
            Link::Closed => None,
        };
        let Some(client) = client.filter(|&client| self.world.kernel.can_send(client)) else {
            (record.skipped, record.closed) = (true, true);
            return Ok(());
        };
        self.run.messages += 1;
        self.cue(|_| Action::Send { connection, bytes: bytes.into() });
        self.world.kernel.send(client, &self.world.heard.resolve(bytes));
        let (start, unread) =
            (self.world.kernel.now(), self.world.kernel.client_status(client).unread);
        let mut status = self.settle(client, Horizon::STEP)?;
        // A target that takes no notice of the message at all is a case for `check`.
        if !status.awaited && !status.closed && !status.stalled && status.unread < unread {
            self.rule_out_deafness(start)?;
            status = self.world.kernel.client_status(client);
        }
        (record.closed, record.unread) = (status.closed, status.unread);
        Ok(())
    }

    /// Runs the target until it waits on `client`'s connection, or has closed it, or has taken
    /// all from it and waits on another, as FTP does on its data connection.
    fn settle(&mut self, client: Client, horizon: Horizon) -> Played<ClientStatus> {
        let mut status = None;
        self.run_until_world(horizon, |World { kernel, links, .. }, polling| {
            let status = status.insert(kernel.client_status(client));
            let mut others = links.iter().filter_map(|link| link.client());
            let mut is_elsewhere =
                || polling || others.any(|other| kernel.client_status(other).awaited);
            status.awaited
                || status.closed
                || status.stalled
                || status.unread == 0 && is_elsewhere()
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
        self.run_until_world(horizon, |world, polling| done(&world.kernel, polling))
    }

    fn run_until_world(
        &mut self,
        horizon: Horizon,
        mut done: impl FnMut(&World, bool) -> bool,
    ) -> Played {
        if self.world.is_held {
            return Ok(());
        }
        let end = self.world.kernel.now().after(horizon.nanoseconds);
        for _ in 0..=horizon.jumps {
            let polling = self.run_until_idle()?;
            let is_done = done(&self.world, polling)
                || self.world.kernel.held().is_some()
                || self.rehearsal.as_ref().is_some_and(|rehearsal| rehearsal.is_hurried())
                    && !self.world.kernel.is_deaf();
            self.cue_alarm();
            let before = self.world.kernel.now();
            let has_jumped = !is_done && jump(&mut self.world.kernel, polling, end);
            self.cue_idle(self.world.kernel.now().since(before), polling, is_done);
            if !has_jumped {
                break;
            }
        }
        Ok(())
    }

    /// Runs the target until the kernel pauses.
    pub fn run_kernel(&mut self) -> Pause {
        let pause = self.world.kernel.run(&mut self.machine, &mut self.outside, self.budget);
        self.adopt_dials();
        pause
    }

    /// Says whether the target is polling rather than blocked.
    pub fn run_until_idle(&mut self) -> Played<bool> {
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
                Pause::OutOfMemory(bytes) => Err(Outcome::Failed(Failure::OutOfMemory { bytes })),
            };
        }
    }
}

/// Moves the clock to when an idle kernel next has something to do, unless that is past `end`.
pub(crate) fn jump(kernel: &mut Kernel, polling: bool, end: Instant) -> bool {
    let soon = polling.then(|| kernel.now().after(10 * MILLISECOND));
    let next = kernel.next_deadline().into_iter().chain(soon).min().filter(|&next| next <= end);
    next.map(|next| kernel.advance_to(next)).is_some()
}
