//! What the fuzzer does to a target, in order.

/// Names one of the fuzzer's connections. Most conversations use only connection 0.
pub type Connection = u8;

/// One action, after which the target runs until it has settled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
    },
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
}

impl Step {
    /// A message on connection 0.
    pub fn send(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Send { connection: 0, bytes: bytes.into() }
    }

    /// The bytes that this step sends, if it sends any.
    pub fn message(&self) -> Option<&[u8]> {
        match self {
            Self::Send { bytes, .. } => Some(bytes),
            _ => None,
        }
    }
}

/// A list of steps, played against a target that has just started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conversation {
    /// The steps, in order.
    pub steps: Vec<Step>,
}
