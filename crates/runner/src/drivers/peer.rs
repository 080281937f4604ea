//! Runs the live peer.
//!
//! It has a kernel of its own in the same snapshot. So its ids, ports, files and time cannot touch
//! the target's, and the target behaves the same with the peer taken away. It is rewound only
//! when it is about to run, which most runs never need.

use std::rc::Rc;

use statewalk_conversation::{Connection, Edit, Step};
use statewalk_linux::{
    Budget, Client, ClientStatus, Kernel, Launch, Outside, Pause, control, tls_hooks,
};
use statewalk_machine::Bank;
use statewalk_model::{Destination, FUEL_COST, Flight, Limits, Side, Transport};

use super::sockets::ConnectionState;
use crate::PeerFailure;
use crate::boot::FIRST_EPHEMERAL_PORT;
use crate::drivers::flights::Bridge;
use crate::play::{Horizon, jump};
use crate::session::Session;

/// About the nanoseconds of a turn, beyond its calls: a stock program burns no fuel.
const TURN_COST: u64 = 100_000;
/// The peer may take this many times the default fuel of a step.
const PATIENCE: u64 = 4;
const OUTGROWN: &str = "starting a sanitized or fixed-address program only for some inputs";

#[derive(Default)]
pub(crate) struct Peer {
    pub is_wanted: bool,
    /// It needs addresses that the target has too, so the two take turns in one bank.
    pub shares_bank: bool,
    /// Whether `kernel` belongs to the live world.
    pub is_current: bool,
    pub cost: u64,
    pub(super) kernel: Kernel,
    pub outside: Outside,
}

impl Session {
    /// Brings the peer to where it has dialled the target, or listens, or wants its input.
    pub(super) fn launch_peer(
        &mut self,
        launch: &Launch,
        holds_plaintext: bool,
    ) -> Result<(), PeerFailure> {
        (self.peer.kernel, self.peer.is_current) = (Kernel::default(), true);
        if holds_plaintext {
            self.peer.kernel.hold_plaintext();
        }
        self.with_peer(|session| {
            let Self { peer, machine, world, .. } = session;
            let loaded = peer.kernel.launch(machine, &mut peer.outside, launch.clone());
            loaded.map_err(|error| PeerFailure::Load(error.to_string()))?;
            world.relay.input = Some(peer.kernel.connect_streams(0, &[0]));
            peer.kernel.note_refusals(true);
            let dialled = session.driver.dialled();
            let serves = dialled.is_some();
            let listens = |kernel: &Kernel| {
                kernel
                    .endpoints()
                    .iter()
                    .any(|own| Some(own.transport) == dialled.map(|to| to.transport))
            };
            session.run_peer(Horizon::START, listens);

            let (kernel, relay) = (&mut session.peer.kernel, &session.world.relay);
            let refused = kernel.note_refusals(false);
            let wants_input = relay.input.is_some_and(|input| kernel.client_status(input).awaited);
            if listens(kernel) || !serves && !relay.bridges.is_empty() {
                Ok(())
            } else if let (Some(&dialled), false) = (refused.last(), serves) {
                Err(PeerFailure::Misdialled(dialled))
            } else if wants_input || kernel.held().is_some() {
                Ok(())
            } else if relay.is_gone {
                Err(PeerFailure::Ended)
            } else {
                Err(if serves { PeerFailure::NeverListened } else { PeerFailure::NeverDialled })
            }
        })
    }

    /// Moves the peer to the target's bank if it has outgrown its own. No snapshot may exist yet.
    pub fn move_outgrown_peer(&mut self) {
        self.machine.select(Bank::Peer);
        self.peer.shares_bank = self.machine.is_outgrown();
        self.machine.select(Bank::Main);
        self.peer.outside.unsupported.remove(OUTGROWN);
    }

    /// Does `action` with the peer's memory live.
    pub(super) fn with_peer<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        let Self { peer, machine, world, outside, .. } = self;
        if peer.shares_bank {
            world.kernel.leave(machine, outside);
        } else {
            world.kernel.collect_coverage(machine, outside);
            machine.select(Bank::Peer);
        }
        if let (false, Some(saved)) = (std::mem::replace(&mut peer.is_current, true), &world.peer) {
            peer.kernel.rewind(saved, machine);
        }
        let logs = std::mem::take(&mut control(machine).log_comparisons);
        let choice = machine.breakpoints.choice.take();
        let trips = std::mem::take(&mut machine.tripwires.are_on);
        machine.hooks.choice = Some(tls_hooks);
        let hooked = machine.hooks.mapped;
        let result = action(self);

        let Self { peer, machine, world, .. } = self;
        machine.hooks.choice = None;
        world.relay.has_hooks |= machine.hooks.mapped > hooked;
        control(machine).log_comparisons = logs;
        machine.breakpoints.choice = choice;
        machine.tripwires.are_on = trips;
        if peer.shares_bank {
            peer.kernel.leave(machine, &mut peer.outside);
        } else {
            peer.kernel.collect_coverage(machine, &mut peer.outside);
            if machine.is_outgrown() {
                peer.outside.unsupported.insert(OUTGROWN.into());
            }
            machine.select(Bank::Main);
        }
        peer.outside.coverage.hits.clear();
        peer.outside.states.discard();
        result
    }

    pub fn save_peer(&mut self) {
        if self.peer.is_current {
            let saved = self.with_peer(|session| session.peer.kernel.save(&mut session.machine));
            self.world.peer = Some(Rc::new(saved));
        }
    }

    pub(super) fn has_peer(&self) -> bool {
        self.peer.is_wanted && !self.world.relay.is_gone
    }

    /// Lets the peer catch up with the target's clock.
    pub fn wake_peer(&mut self) {
        if self.has_peer() {
            self.with_peer(|session| session.run_peer(Horizon::STEP, |_| true));
        }
    }

    /// Writes to the peer's standard input, or closes it. Says whether it was open.
    pub fn give_input(&mut self, bytes: Option<&[u8]>) -> bool {
        let Some(input) = self.world.relay.input.filter(|_| self.has_peer()) else { return false };
        self.with_peer(|session| {
            match bytes {
                Some(bytes) => session.peer.kernel.send(input, bytes),
                None => {
                    session.peer.kernel.shut_down(input);
                    session.world.relay.input = None;
                }
            }
            session.run_peer(Horizon::STEP, |_| false);
        });
        true
    }

    /// Does to the peer what `step` would do to a target.
    pub fn give_peer(&mut self, step: &Step) {
        self.with_peer(|session| {
            let Self { peer: Peer { kernel, outside, .. }, machine, world, .. } = session;
            let mut client =
                |connection| world.relay.bridge(connection).and_then(|bridge| bridge.client);
            match *step {
                Step::Forward(Edit::Replace(ref bytes)) => {
                    kernel.release_flight(machine, outside, bytes)
                }
                Step::Send { connection, ref bytes } => {
                    client(connection).into_iter().for_each(|client| kernel.send(client, bytes))
                }
                Step::Shutdown { connection } => {
                    _ = client(connection).map(|client| kernel.shut_down(client))
                }
                Step::Close { connection } => {
                    client(connection).into_iter().for_each(|client| kernel.disconnect(client))
                }
                Step::Open { connection, to } => session.open_to_peer(connection, to.port),
                _ => {}
            }
            session.run_peer(Horizon::STEP, |_| false);
        });
    }

    /// The target's usual dial reaches the peer on whatever port that has.
    fn open_to_peer(&mut self, connection: Connection, port: Option<u16>) {
        let Some(dialled) = self.connection(connection).client().map(Client::own_end) else {
            return;
        };
        let mut endpoints = self.peer.kernel.endpoints();
        endpoints.retain(|endpoint| endpoint.transport == dialled.transport);
        let same =
            endpoints.iter().find(|endpoint| endpoint.address.port() == dialled.address.port());
        let endpoint = same.or(endpoints.first().filter(|_| port.is_none()));
        let client = endpoint.and_then(|&endpoint| self.peer.kernel.connect(endpoint));
        match self.world.relay.bridge(connection).filter(|_| client.is_some()) {
            Some(bridge) => bridge.client = client,
            None => self.world.relay.push(Side::Target, Step::Close { connection }),
        }
    }

    /// Runs the peer until it has sent something, waits for more, or `done`, and queues what it did.
    fn run_peer(&mut self, horizon: Horizon, done: impl Fn(&Kernel) -> bool) {
        let Self { peer: Peer { kernel, outside, cost, .. }, machine, world, .. } = self;
        for endpoint in world.kernel.endpoints() {
            kernel.answer((Some(endpoint.transport), Some(endpoint.address.port())));
        }
        kernel.advance_to(world.kernel.now());
        (outside.keep_output, outside.tainted) = (self.options.output, false);
        let (end, began) = (kernel.now().after(horizon.nanoseconds), outside.fuel_with_ticks());
        let fuel =
            Limits::default().fuel * PATIENCE * u64::from(horizon.jumps / Horizon::STEP.jumps);
        let budget = Budget { fuel: outside.fuel_with_ticks() + fuel, ..Budget::ENDLESS };
        let ticks = outside.ticks;
        outside.forget_excuses();
        for _ in 0..=horizon.jumps {
            let polling = match kernel.run(machine, outside, budget) {
                Pause::Idle => false,
                Pause::Polling => true,
                // Its other processes go on.
                Pause::Crashed => {
                    kernel.forgive_crash();
                    continue;
                }
                pause => {
                    outside.tainted |= pause == Pause::OutOfFuel && outside.ticks != ticks;
                    world.relay.is_gone = true;
                    break;
                }
            };
            let mut clients = world
                .relay
                .bridges
                .iter()
                .filter_map(|bridge| bridge.client)
                .chain(world.relay.input);
            let is_settled = !outside.replies.is_empty()
                || kernel.has_dialled()
                || kernel.held().is_some()
                || clients.any(|client| kernel.client_status(client).awaited);
            if is_settled || done(kernel) || !jump(kernel, polling, end) {
                break;
            }
        }
        world.relay.pacing.peer_deadline = kernel.next_deadline().filter(|_| !world.relay.is_gone);
        *cost += TURN_COST + (outside.fuel_with_ticks() - began) * FUEL_COST;
        self.outside.tainted |= outside.tainted;
        self.run.peer_output.append(&mut outside.output);
        self.run.peer_output.append(&mut outside.report);
        self.take_from_peer();
    }

    fn take_from_peer(&mut self) {
        while let Some(client) = self.peer.kernel.take_dial() {
            self.bridge_dial(client);
        }
        let Self { peer: Peer { kernel, outside, .. }, machine, world, driver, .. } = self;
        let relay = &mut world.relay;
        // The target must be let through to a port before it is told of it, as in FTP's active mode.
        for endpoint in kernel.endpoints() {
            let port = endpoint.address.port();
            // A UDP client binds a port too, only to hear answers there.
            let is_client = endpoint.transport == Transport::Udp
                && (port >= FIRST_EPHEMERAL_PORT || kernel.is_asking(endpoint));
            if !is_client && !driver.dials(port) && !relay.ports.contains(&port) {
                relay.ports.push(port);
                relay.push(Side::Target, Step::Listen { port: Some(port) });
            }
        }
        relay.push_replies(Side::Target, outside, |relay, serial| {
            let link = |bridge: &Bridge| {
                Some((bridge.connection, bridge.client.filter(|client| client.serial() == serial)?))
            };
            relay.bridges.iter().find_map(link)
        });
        outside.replies.clear();
        outside.end_replies();
        for bridge in 0..relay.bridges.len() {
            if let Some(client) = relay.bridges[bridge].client {
                let status = kernel.client_status(client);
                relay.push_ending(
                    Side::Target,
                    bridge,
                    ClientStatus { closed: status.closed || relay.is_gone, ..status },
                );
            }
        }
        // A buffer goes first, so that all of what follows it on the wire is one flight.
        let is_buffer = |flight: &Rc<Flight>| matches!(flight.step, Step::Forward(_));
        if kernel.held().is_some() && !relay.queue.front().is_some_and(is_buffer) {
            let bytes = kernel.held_flight(machine, outside).into();
            relay.queue.push_front(Rc::new(Flight {
                to: Side::Peer,
                step: Step::Forward(Edit::Replace(bytes)),
            }));
        }
    }

    /// Gives a connection that the peer has dialled the next free number.
    fn bridge_dial(&mut self, client: Client) {
        let port = client.own_end().address.port();
        let usual = self.driver.served().map(|endpoint| endpoint.address.port());
        let mut numbers = self.driver.numbers_of_peer();
        let bridged: Vec<_> =
            self.world.relay.bridges.iter().map(|bridge| bridge.connection).collect();
        let is_free = |&number: &Connection| match *self.connection(number) {
            _ if bridged.contains(&number) => false,
            ConnectionState::Unused => true,
            // It was opened for just this.
            _ => number == 0 && usual == Some(port),
        };
        let Some(connection) = numbers.find(is_free) else {
            return self.peer.kernel.disconnect(client);
        };
        self.world.relay.bridges.push(Bridge {
            connection,
            client: Some(client),
            endings: Default::default(),
        });
        if matches!(self.connection(connection), ConnectionState::Unused) {
            self.world
                .relay
                .push(Side::Target, Step::Open { connection, to: Destination::port(Some(port)) });
        }
    }
}
