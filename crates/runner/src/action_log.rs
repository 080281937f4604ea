//! What a run did to the target, in terms that can be done again on the real kernel.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use statewalk_conversation::{Connection, Reference};
use statewalk_model::text::escape;
use statewalk_model::{Counter, Endpoint, OperatorSignal, ServedFile, Source, Transport};

use crate::session::Session;

/// A socket's address on the real kernel.
#[allow(missing_docs, reason = "each is named by its transport")]
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Tcp(SocketAddr),
    Udp(SocketAddr),
    Sctp(SocketAddr),
    /// An abstract name starts with a zero.
    Unix(Vec<u8>),
}

impl Place {
    /// Its address, with an IPv4 one in its own form. A Unix socket has none.
    pub fn address(&self) -> Option<SocketAddr> {
        let (Self::Tcp(address) | Self::Udp(address) | Self::Sctp(address)) = self else {
            return None;
        };
        Some(SocketAddr::new(address.ip().to_canonical(), address.port()))
    }

    /// The port of that address.
    pub fn port(&self) -> Option<u16> {
        self.address().map(|address| address.port())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tcp(address) => write!(out, "tcp://{address}"),
            Self::Udp(address) => write!(out, "udp://{address}"),
            Self::Sctp(address) => write!(out, "sctp://{address}"),
            Self::Unix(path) => write!(out, "\"{}\"", escape(path)),
        }
    }
}

/// One thing that reached the target. Steps that were skipped have none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Action {
    /// It was started.
    Start,
    /// A connection was opened to it. A socket that `is_new` was opened after start-up, and may get
    /// another port each time. `from` has what sets the client apart from one on loopback.
    Connect { connection: Connection, to: Place, is_new: bool, from: Source },
    /// It dialled, and was answered.
    Accept { connection: Connection, at: Place },
    /// The message that is next went to the port from which its connection was last answered.
    Follow,
    /// A message.
    Send { connection: Connection, bytes: Vec<u8> },
    /// A message that was sent so many `times`, until replies stopped piling up.
    Fill { connection: Connection, bytes: Vec<u8>, times: usize },
    /// The client stopped reading, after `room` bytes more.
    Stall { connection: Connection, room: u32 },
    /// The client read again.
    Resume { connection: Connection },
    /// The client sent no more.
    Shutdown { connection: Connection },
    /// The client hung up.
    Close { connection: Connection },
    /// The client stayed, and gave up its number.
    Detach { connection: Connection },
    /// All such clients hung up.
    CloseDetached,
    /// Its operator signalled it.
    Signal(OperatorSignal),
    /// Time passed.
    Wait(Duration),
    /// A call that waited with a buffer got these bytes.
    Release(Vec<u8>),
    /// A name in later messages came to stand for a value from a reply.
    Refer(Reference),
    /// A file or folder came to exist.
    Create(ServedFile),
}

/// One round of a `repeat`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    /// The index of that step.
    pub step: usize,
    /// Which round it is, from 1.
    pub number: u32,
    /// What stands for that number in the messages of the round's actions.
    pub counter: Counter,
}

/// An action, and what the target did before the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedAction {
    /// What was done.
    pub action: Action,
    /// The index of the step that did it. Start-up has none.
    pub step: Option<usize>,
    /// The round that it is a part of, if that step is a `repeat`.
    pub round: Option<Round>,
    /// Whether it is one of the repetitions of a `fill`.
    pub fills: bool,
    /// Whether the target was kept from running afterwards, by `together`.
    pub is_held: bool,
    /// How many bytes the target sent.
    pub reply: usize,
    /// The nanoseconds by which the clock jumped while it slept.
    pub slept: u64,
    /// Those of them that came after the last byte of the reply.
    pub slept_after_reply: u64,
    /// Whether it came back for input in the end, rather than statewalk giving up on it.
    pub came_back: bool,
    /// Whether a timer that sends a signal, such as `alarm`, was running while it slept.
    pub has_alarm: bool,
    /// Whether it ended up polling rather than blocked.
    pub polls: bool,
}

/// The actions so far.
#[derive(Default)]
pub(crate) struct ActionLog {
    pub actions: Vec<LoggedAction>,
    /// The bytes of replies that they account for.
    replied: usize,
    /// The steps that end as soon as the target waits for any input, on whatever socket.
    hurried: Vec<usize>,
    step: Option<usize>,
    fills: bool,
    /// The round in progress, and the message of its step before the counter is filled in.
    pub round: Option<(Round, Option<Vec<u8>>)>,
}

impl ActionLog {
    pub fn new(hurried: &[usize]) -> Self {
        Self { hurried: hurried.into(), ..Self::default() }
    }

    /// Forgets the actions so far, as the target is started anew.
    pub fn restart(&mut self) {
        *self = Self::new(&self.hurried);
    }

    /// The actions from now on are of the step with this index.
    pub fn begin_step(&mut self, index: usize, fills: bool) {
        (self.step, self.fills) = (Some(index), fills);
    }

    pub fn is_hurried(&self) -> bool {
        self.step.is_some_and(|step| self.hurried.contains(&step))
    }

    /// Gives the last action what is new of `replies` bytes.
    pub fn count_replies(&mut self, replies: usize) {
        if let Some(last) = self.actions.last_mut().filter(|_| replies > self.replied) {
            last.reply += replies - self.replied;
            last.slept_after_reply = 0;
        }
        self.replied = self.replied.max(replies);
    }

    /// Notes that of `replies` bytes only the first are `kept`.
    pub fn forget_replies(&mut self, replies: usize, kept: usize) {
        self.count_replies(replies);
        self.replied = kept;
    }
}

impl LoggedAction {
    pub(crate) fn add_sleep(&mut self, nanoseconds: u64) {
        self.slept += nanoseconds;
        self.slept_after_reply += nanoseconds;
    }
}

impl Session {
    /// Where `endpoint` would be on the real kernel.
    pub fn place(&self, endpoint: Endpoint) -> Place {
        match endpoint.transport {
            Transport::Tcp => Place::Tcp(endpoint.address),
            Transport::Udp => Place::Udp(endpoint.address),
            Transport::Sctp => Place::Sctp(endpoint.address),
            Transport::Unix => {
                Place::Unix(self.world.kernel.unix_path(endpoint).unwrap_or_default())
            }
        }
    }

    /// Notes what is about to be done, if this run logs its actions.
    pub fn log_action(&mut self, action: impl FnOnce(&Self) -> Action) {
        if self.action_log.is_some() {
            let mut action = action(self);
            let action_log = self.action_log.get_or_insert_default();
            action_log.count_replies(self.outside.replies.len());
            let (round, template) = action_log.round.clone().unzip();
            if let (Action::Send { bytes, .. } | Action::Release(bytes), Some(template)) =
                (&mut action, template.flatten())
            {
                *bytes = template;
            }
            action_log.actions.push(LoggedAction {
                action,
                step: action_log.step,
                round,
                fills: action_log.fills,
                is_held: self.world.is_held,
                reply: 0,
                slept: 0,
                slept_after_reply: 0,
                came_back: false,
                has_alarm: false,
                polls: false,
            });
        }
    }

    /// Notes that the target has gone idle, and that the clock has then jumped by `slept`.
    pub fn log_idle(&mut self, slept: u64, polls: bool, came_back: bool) {
        let Some(action_log) = &mut self.action_log else { return };
        action_log.count_replies(self.outside.replies.len());
        if let Some(logged) = action_log.actions.last_mut() {
            logged.add_sleep(slept);
            (logged.polls, logged.came_back) = (polls, came_back);
        }
    }

    /// Notes what only the emulated kernel can tell of a sleep that is about to begin.
    pub fn log_alarm(&mut self) {
        if let Some(logged) = self.action_log.as_mut().and_then(|it| it.actions.last_mut()) {
            logged.has_alarm |= self.world.kernel.has_alarm();
        }
    }

    pub fn last_logged(&mut self) -> Option<&mut LoggedAction> {
        self.action_log.as_mut()?.actions.last_mut()
    }
}
