//! What the fuzzer does to a target, in order.

use std::fmt;

use crate::text::escape;
use crate::{
    Check, Destination, Edit, OperatorSignal, Reference, Repeat, ServedFile, Source, Splice,
    Variant,
};

/// The most bytes that a message may have.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// Names one of the fuzzer's connections. Most conversations use only connection 0.
pub type Connection = u8;

/// Connections that a server dials, or that are opened to a client, are numbered from here.
pub const FIRST_REVERSED: Connection = 100;

/// One action, after which the target runs until it has settled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Sends one message. A connection that was never opened is opened first. The step is
    /// skipped if either side has closed the connection.
    Send {
        /// Where to send.
        connection: Connection,
        /// The message: one write on TCP, one datagram on UDP.
        bytes: Vec<u8>,
    },
    /// Opens a connection, closing the earlier one of that name if it is still open.
    Open {
        /// The name that later steps use.
        connection: Connection,
        /// Where to.
        to: Destination,
    },
    /// Sends no more on a connection, but still takes replies.
    Shutdown {
        /// Which one.
        connection: Connection,
    },
    /// Answers the connections that the target dials from now on, instead of refusing them.
    Listen {
        /// Only those to this port.
        port: Option<u16>,
    },
    /// Answers dials to the Unix socket with this path. An abstract name starts with a zero.
    ListenUnix(Vec<u8>),
    /// Closes a connection.
    Close {
        /// Which one.
        connection: Connection,
    },
    /// Lets virtual time pass, so that the target's timers fire.
    Wait {
        /// How long.
        milliseconds: u32,
    },
    /// Passes on the next flight: between the target and a live peer, in either direction, or
    /// from a call of `statewalk_flight`. The step is skipped if none is waiting.
    Forward(Edit),
    /// Writes to the peer's standard input.
    Input(Vec<u8>),
    /// Closes the peer's standard input.
    EndInput,
    /// From now on, what the peer's TLS library is about to encrypt is a flight too. The step is
    /// skipped if the peer has no such library.
    Plaintext,
    /// Stops reading a stream, so that the target's writes fill its send buffer, fall short and block.
    Stall {
        /// Which one.
        connection: Connection,
        /// The bytes that the client reads before it stops.
        room: u32,
    },
    /// Reads a stalled stream again.
    Resume {
        /// Which one.
        connection: Connection,
    },
    /// The next message is sent again and again, until the replies to a stalled client stop piling up.
    Fill,
    /// The target does not run after the next step, which so arrives with the one after it.
    Together,
    /// Threads take short turns in the next step, in the order that this number stands for.
    Order(u32),
    /// Of the next step's system calls that can fail, this one does. They count from 1.
    Fail(u32),
    /// From now on, some bytes in messages stand for what the target has last issued.
    Refer(Box<Reference>),
    /// The connection that the next step opens comes from here.
    From(Source),
    /// Makes a file or folder exist, with the folders above it. The step is skipped if the path exists.
    Create(Box<ServedFile>),
    /// Starts the target with other settings. Only a first step can, and any other is skipped.
    Variant(Box<Variant>),
    /// Signals the target as its operator would. The step is skipped if the target has no handler.
    Signal(OperatorSignal),
    /// Does the experiment of a check on all the steps before it. Only a last step can.
    Check(Check),
    /// Plays some steps many times.
    Repeat(Box<Repeat>),
    /// Leaves a connection open, and frees its number for another. Its replies are still read.
    Detach {
        /// Which one.
        connection: Connection,
    },
    /// Closes every connection that has been detached.
    CloseDetached,
}

impl Step {
    /// The next flight, as it is.
    pub const FORWARD: Self = Self::Forward(Edit::NONE);

    /// Opens a connection to the usual port.
    pub fn open(connection: Connection) -> Self {
        Self::Open { connection, to: Destination::USUAL }
    }

    /// A message on connection 0.
    pub fn send(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Send { connection: 0, bytes: bytes.into() }
    }

    /// The bytes that this step sends, if it sends any.
    pub fn message(&self) -> Option<&[u8]> {
        match self {
            Self::Send { bytes, .. } | Self::Input(bytes) | Self::Forward(Edit::Replace(bytes)) => {
                Some(bytes)
            }
            _ => None,
        }
    }

    /// The bytes that this step sends, for editing.
    pub fn message_mut(&mut self) -> Option<&mut Vec<u8>> {
        match self {
            Self::Send { bytes, .. } | Self::Input(bytes) | Self::Forward(Edit::Replace(bytes)) => {
                Some(bytes)
            }
            _ => None,
        }
    }

    /// The connection that it acts on, if it names one.
    pub fn connection(&self) -> Option<Connection> {
        match *self {
            Self::Send { connection, .. }
            | Self::Open { connection, .. }
            | Self::Shutdown { connection }
            | Self::Stall { connection, .. }
            | Self::Resume { connection }
            | Self::Close { connection } => Some(connection),
            _ => None,
        }
    }

    /// Whether it only prepares later steps. The target does not run.
    pub fn is_modifier(&self) -> bool {
        matches!(
            self,
            Self::Fill
                | Self::Together
                | Self::Order(_)
                | Self::Fail(_)
                | Self::Refer(_)
                | Self::From(_)
                | Self::Create(_)
        )
    }

    /// The steps of a conversation before its check, and that check if it ends with one.
    pub fn split_check(steps: &[Self]) -> (&[Self], Option<Check>) {
        match steps {
            [before @ .., Self::Check(check)] => (before, Some(*check)),
            _ => (steps, None),
        }
    }

    /// Whether a `repeat` may hold it.
    pub fn can_be_repeated(&self) -> bool {
        let is_whole = matches!(self, Self::Repeat(_) | Self::Variant(_) | Self::Check(_));
        !is_whole && !self.is_live() && !matches!(self, Self::Order(_) | Self::Fail(_) | Self::Fill)
    }

    /// `steps`, with those of one round in place of each `repeat`.
    pub fn flattened(steps: &[Self]) -> impl Iterator<Item = &Self> {
        steps.iter().flat_map(|step| match step {
            Self::Repeat(repeat) => &repeat.steps[..],
            _ => std::slice::from_ref(step),
        })
    }

    /// Whether it needs a peer or a harness.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Forward(_) | Self::Input(_) | Self::EndInput | Self::Plaintext)
    }
}

/// The step's line in a conversation file, without a newline.
impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, connection) = match *self {
            Self::Send { connection, .. } => ("send", connection),
            Self::Open { connection, .. } => ("open", connection),
            Self::Shutdown { connection } => ("shutdown", connection),
            Self::Close { connection } => ("close", connection),
            Self::Detach { connection } => ("detach", connection),
            Self::CloseDetached => ("close detached", 0),
            Self::Repeat(ref repeat) => return repeat.fmt(out),
            Self::Listen { port } => return write!(out, "listen{}", Destination::port(port)),
            Self::ListenUnix(ref path) => return write!(out, "listen unix \"{}\"", escape(path)),
            Self::Wait { milliseconds } => return write!(out, "wait {milliseconds}ms"),
            Self::Forward(Edit::Drop) => ("forward drop", 0),
            Self::Forward(Edit::Repeat) => ("forward repeat", 0),
            Self::Forward(_) => ("forward", 0),
            Self::Input(_) => ("input", 0),
            Self::EndInput => ("input end", 0),
            Self::Plaintext => ("plaintext", 0),
            Self::Stall { connection, .. } => ("stall", connection),
            Self::Resume { connection } => ("resume", connection),
            Self::Fill => ("fill", 0),
            Self::Together => ("together", 0),
            Self::Order(order) => return write!(out, "order {order}"),
            Self::Fail(call) => return write!(out, "fail {call}"),
            Self::Signal(signal) => return write!(out, "signal {signal}"),
            Self::Check(check) => return write!(out, "check {check}"),
            Self::From(source) => return source.fmt(out),
            Self::Create(ref file) => return file.fmt(out),
            Self::Variant(ref variant) => return variant.fmt(out),
            Self::Refer(ref reference) => {
                let [name, after] = [&reference.name, &reference.after].map(|text| escape(text));
                return write!(out, "refer \"{name}\" after \"{after}\"");
            }
        };
        out.write_str(verb)?;
        if connection != 0 {
            write!(out, " {connection}")?;
        }
        if let Self::Open { to, .. } = self {
            to.fmt(out)?;
        }
        if let Self::Stall { room: room @ 1.., .. } = self {
            write!(out, " after {room}")?;
        }
        if let Self::Forward(Edit::Splices(splices)) = self {
            for Splice { range, bytes } in splices {
                write!(out, " {range:?} \"{}\"", escape(bytes))?;
            }
        }
        self.message().map_or(Ok(()), |bytes| write!(out, " \"{}\"", escape(bytes)))
    }
}
