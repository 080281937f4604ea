//! What to do to a real target, and what to expect of it: the emulated run, with its choices made.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use statewalk_conversation::{Connection, Reference};
use statewalk_runner::{Act, Cue, Endpoint, Role, Startup, Transport};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Tcp(SocketAddr),
    Udp(SocketAddr),
    /// An abstract name starts with a zero.
    Unix(Vec<u8>),
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tcp(address) => write!(out, "tcp://{address}"),
            Self::Udp(address) => write!(out, "udp://{address}"),
            Self::Unix(path) => write!(out, "\"{}\"", statewalk_conversation::escape(path)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Sockets,
    Inetd,
    Flights,
    Function,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Action {
    Start,
    /// A socket that `is_new` was opened after start-up, and may get another port each time.
    Connect {
        connection: Connection,
        to: Place,
        is_new: bool,
    },
    Accept {
        connection: Connection,
        at: Place,
    },
    Send {
        connection: Connection,
        bytes: Vec<u8>,
    },
    Shutdown {
        connection: Connection,
    },
    Close {
        connection: Connection,
    },
    Wait(Duration),
    Release(Vec<u8>),
    Refer {
        name: Vec<u8>,
        after: Vec<u8>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Move {
    pub action: Action,
    /// Where the target dials in response, so that must be listened on first.
    pub dials: Vec<Place>,
    /// How many bytes it sends in response.
    pub reply: usize,
    /// How long it sleeps before it is back for input.
    pub sleep: Duration,
    /// Whether it then polls, and so never blocks.
    pub polls: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub input: Input,
    pub moves: Vec<Move>,
}

impl Plan {
    pub fn new(startup: &Startup, cues: Vec<Cue>) -> Self {
        let place = |endpoint: Endpoint| match endpoint.transport {
            Transport::Udp => Place::Udp(endpoint.address),
            Transport::Unix => {
                let known = startup.unix_sockets.iter().find(|(known, _)| *known == endpoint);
                Place::Unix(known.map(|(_, path)| path.clone()).unwrap_or_default())
            }
            _ => Place::Tcp(endpoint.address),
        };
        let mut moves: Vec<Move> = Vec::new();
        for cue in cues {
            let action = match cue.act {
                Act::Start => Action::Start,
                Act::Connect(connection, to, is_new) => {
                    let is_new = is_new && to.transport != Transport::Unix;
                    Action::Connect { connection, to: place(to), is_new }
                }
                Act::Accept(connection, at) => {
                    let mut earlier = moves.iter_mut();
                    let cause = earlier.rfind(|made| !matches!(made.action, Action::Accept { .. }));
                    cause.into_iter().for_each(|cause| cause.dials.push(place(at)));
                    Action::Accept { connection, at: place(at) }
                }
                Act::Send(connection, bytes) => Action::Send { connection, bytes },
                Act::Shutdown(connection) => Action::Shutdown { connection },
                Act::Close(connection) => Action::Close { connection },
                Act::Wait(nanoseconds) => Action::Wait(Duration::from_nanos(nanoseconds)),
                Act::Release(bytes) => Action::Release(bytes),
                Act::Refer(Reference { name, after }) => Action::Refer { name, after },
            };
            let sleep = Duration::from_nanos(cue.slept);
            moves.push(Move {
                action,
                dials: Vec::new(),
                reply: cue.reply,
                sleep,
                polls: cue.polls,
            });
        }
        let input = match startup.role {
            Role::Inetd => Input::Inetd,
            Role::Harness => Input::Flights,
            Role::Function => Input::Function,
            _ => Input::Sockets,
        };
        Self { input, moves }
    }

    /// The same up to the first thing that is said to the target, or opened to it.
    pub fn start_only(&self) -> Self {
        let is_start = |made: &&Move| matches!(made.action, Action::Start | Action::Accept { .. });
        Self { input: self.input, moves: self.moves.iter().take_while(is_start).cloned().collect() }
    }
}
