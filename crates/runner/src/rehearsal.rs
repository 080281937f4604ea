//! What a run did to the target, in terms that can be done again on the real kernel.

use statewalk_conversation::{Connection, Reference};

use crate::Endpoint;
use crate::session::Session;

/// One thing that reached the target. Steps that were skipped have none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Act {
    /// It was started.
    Start,
    /// A connection was opened to it. The flag says that the socket is newer than start-up.
    Connect(Connection, Endpoint, bool),
    /// It dialled this, and was answered.
    Accept(Connection, Endpoint),
    /// A message.
    Send(Connection, Vec<u8>),
    /// The end of what is sent.
    Shutdown(Connection),
    /// The end of a connection.
    Close(Connection),
    /// So many nanoseconds passed.
    Wait(u64),
    /// A call that waited with a buffer got these bytes.
    Release(Vec<u8>),
    /// A name in later messages came to stand for a value from a reply.
    Refer(Reference),
}

/// An act, and what the target did before the next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cue {
    /// What was done.
    pub act: Act,
    /// How many bytes it sent.
    pub reply: usize,
    /// The nanoseconds by which the clock jumped while it slept.
    pub slept: u64,
    /// Whether it ended up polling rather than blocked.
    pub polls: bool,
}

/// The cues so far.
#[derive(Default)]
pub(crate) struct Rehearsal {
    pub cues: Vec<Cue>,
    /// The bytes of replies that they account for.
    replied: usize,
}

impl Rehearsal {
    /// Gives the last cue what is new of `replies` bytes.
    pub fn count_replies(&mut self, replies: usize) {
        if let Some(last) = self.cues.last_mut() {
            last.reply += replies.saturating_sub(self.replied);
        }
        self.replied = self.replied.max(replies);
    }
}

impl Session {
    /// Notes what is about to be done, if this run is a rehearsal.
    pub fn cue(&mut self, act: impl FnOnce(&Self) -> Act) {
        if self.rehearsal.is_some() {
            let act = act(self);
            let rehearsal = self.rehearsal.get_or_insert_default();
            rehearsal.count_replies(self.outside.replies.len());
            rehearsal.cues.push(Cue { act, reply: 0, slept: 0, polls: false });
        }
    }

    pub fn last_cue(&mut self) -> Option<&mut Cue> {
        self.rehearsal.as_mut()?.cues.last_mut()
    }
}
