//! Carries flights between the target and its peer. Each side sees only the fuzzer's connections.

use std::collections::VecDeque;
use std::rc::Rc;

use statewalk_conversation::{Connection, Edit, MAX_MESSAGE_BYTES, Step};
use statewalk_linux::{Client, ClientStatus, Outside};
use statewalk_model::{Destination, Flight, Side, StepRecord};

use super::pacing::Pacing;
use super::plaintext::Restart;
use super::sockets::ConnectionState;
use crate::session::{Session, StepResult};

/// The most flights that may wait. A side that floods the other loses the rest.
const MOST_WAITING: usize = 1024;

/// How much of one side's end of a connection the other has been sent.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    #[default]
    Open,
    Finished,
    Closed,
}

/// The peer's side of a connection.
#[derive(Clone, Copy)]
pub(crate) struct Bridge {
    pub connection: Connection,
    /// None until a connection that the target dialled has been forwarded.
    pub client: Option<Client>,
    /// By the side that is told.
    pub endings: [Ending; 2],
}

/// The part of a snapshot that lies between the two sides.
#[derive(Clone, Default)]
pub(crate) struct Relay {
    pub queue: VecDeque<Rc<Flight>>,
    pub bridges: Vec<Bridge>,
    pub input: Option<Client>,
    /// The peer's ports that the target has been told of.
    pub ports: Vec<u16>,
    /// The peer has exited, or has been given up on.
    pub is_gone: bool,
    pub pacing: Pacing,
    /// The peer has loaded a TLS library that has hooks.
    pub has_hooks: bool,
    /// Such a peer can start again, until a step has been played.
    pub restart: Option<Rc<Restart>>,
}

impl Relay {
    pub fn rewind(&mut self, saved: &Self) {
        self.queue.clone_from(&saved.queue);
        self.bridges.clone_from(&saved.bridges);
        self.ports.clone_from(&saved.ports);
        self.restart.clone_from(&saved.restart);
        self.has_hooks = saved.has_hooks;
        (self.input, self.is_gone, self.pacing) = (saved.input, saved.is_gone, saved.pacing);
    }

    pub fn bridge(&mut self, connection: Connection) -> Option<&mut Bridge> {
        self.bridges.iter_mut().find(|bridge| bridge.connection == connection)
    }

    pub fn push(&mut self, to: Side, step: Step) {
        self.pacing.silence = 0;
        if self.queue.len() < MOST_WAITING {
            self.queue.push_back(Rc::new(Flight { to, step }));
        }
    }

    /// Queues what a side has sent. A flight is one datagram, or all that waits of a stream.
    pub fn push_replies(
        &mut self,
        to: Side,
        from: &Outside,
        link: impl Fn(&Self, u64) -> Option<(Connection, Client)>,
    ) {
        let mut start = 0;
        for &(serial, end) in &from.reply_ends {
            let bytes = &from.replies[std::mem::replace(&mut start, end)..end];
            let Some((connection, client)) = link(self, serial) else { continue };
            let joins = |flight: &&mut Rc<Flight>| {
                let Step::Send { connection: same, bytes: earlier } = &flight.step else {
                    return false;
                };
                (flight.to, *same) == (to, connection)
                    && !client.keeps_boundaries()
                    && earlier.len() + bytes.len() <= MAX_MESSAGE_BYTES
            };
            match self.queue.iter_mut().rfind(|flight| flight.to == to).filter(joins) {
                Some(flight) => Rc::make_mut(flight)
                    .step
                    .message_mut()
                    .into_iter()
                    .for_each(|all| all.extend_from_slice(bytes)),
                None if bytes.is_empty() => {
                    self.push(to, Step::Send { connection, bytes: Vec::new() })
                }
                None => bytes
                    .chunks(MAX_MESSAGE_BYTES)
                    .for_each(|part| self.push(to, Step::Send { connection, bytes: part.into() })),
            }
        }
    }

    /// Queues the end of a connection, if `status` has news of it.
    pub fn push_ending(&mut self, to: Side, bridge: usize, status: ClientStatus) {
        let Bridge { connection, ref mut endings, .. } = self.bridges[bridge];
        let (ending, step) = match status {
            ClientStatus { closed: true, .. } => (Ending::Closed, Step::Close { connection }),
            ClientStatus { finished: true, .. } => {
                (Ending::Finished, Step::Shutdown { connection })
            }
            _ => return,
        };
        if endings[to as usize] < ending {
            endings[to as usize] = ending;
            self.push(to, step);
        }
    }
}

impl Session {
    pub fn forward(&mut self, edit: &Edit, record: &mut StepRecord) -> StepResult {
        let Some(flight) = self.next_flight(*edit == Edit::Repeat) else {
            record.skipped = true;
            return Ok(());
        };
        let (to, step) = (flight.to, flight.edited(edit));
        record.flight = Some(flight);
        let played = match (to, &step) {
            (_, None) => Ok(()),
            (Side::Target, Some(Step::Forward(Edit::Replace(bytes)))) => {
                self.release(bytes, record)
            }
            (Side::Target, Some(step)) => self.act(step, record),
            (Side::Peer, Some(step)) => {
                self.give_peer(step);
                Ok(())
            }
        };
        // Whatever became of it, the flight is used up.
        record.skipped = false;
        played
    }

    /// Takes the next flight that can be delivered. With `keep`, one that is on a connection stays.
    fn next_flight(&mut self, keep: bool) -> Option<Rc<Flight>> {
        if self.world.kernel.held().is_some_and(|held| !held.wants_input) {
            let bytes = self.world.kernel.held_flight(&mut self.machine, &mut self.outside);
            return Some(Rc::new(Flight {
                to: Side::Target,
                step: Step::Forward(Edit::Replace(bytes.into())),
            }));
        }
        let Some(at) = self.world.relay.queue.iter().position(|it| self.is_deliverable(it)) else {
            return self.pause_as_flight();
        };
        let queue = &mut self.world.relay.queue;
        if keep && matches!(queue[at].step, Step::Send { .. }) {
            Some(queue[at].clone())
        } else {
            queue.remove(at)
        }
    }

    fn is_deliverable(&self, flight: &Flight) -> bool {
        let relay = &self.world.relay;
        let (Step::Send { connection, .. }
        | Step::Shutdown { connection }
        | Step::Close { connection }) = flight.step
        else {
            return flight.to == Side::Target || !relay.is_gone;
        };
        match flight.to {
            Side::Target => {
                let client = self
                    .world
                    .connections
                    .get(usize::from(connection))
                    .and_then(|state| state.client());
                client.is_some_and(|client| !self.world.kernel.client_status(client).closed)
            }
            Side::Peer => {
                let is_open = |bridge: &Bridge| {
                    bridge.connection == connection
                        && bridge.client.is_some()
                        && bridge.endings[Side::Target as usize] != Ending::Closed
                };
                !relay.is_gone && relay.bridges.iter().any(is_open)
            }
        }
    }

    /// Has the peer hear of a connection that the target has dialled.
    pub fn note_dial(&mut self, connection: Connection, client: Client) {
        if self.peer.is_wanted {
            let relay = &mut self.world.relay;
            relay.bridges.push(Bridge { connection, client: None, endings: Default::default() });
            let port = client.own_end().address.port();
            let is_usual = self.driver.dials(port);
            relay.push(
                Side::Peer,
                Step::Open { connection, to: Destination::port((!is_usual).then_some(port)) },
            );
        }
    }

    /// Queues for the peer what the target has done in this step.
    pub fn take_from_target(&mut self) {
        if !self.peer.is_wanted {
            return;
        }
        let (relay, connections) = (&mut self.world.relay, &self.world.connections);
        relay.push_replies(Side::Peer, &self.outside, |_, serial| {
            (0..=Connection::MAX).zip(connections).find_map(|(connection, link)| {
                Some((connection, link.client().filter(|client| client.serial() == serial)?))
            })
        });
        for bridge in 0..relay.bridges.len() {
            if let Some(ConnectionState::Early(client) | ConnectionState::Open(client)) =
                connections.get(usize::from(relay.bridges[bridge].connection))
            {
                relay.push_ending(Side::Peer, bridge, self.world.kernel.client_status(*client));
            }
        }
    }
}
