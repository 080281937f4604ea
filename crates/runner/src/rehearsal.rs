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
    /// The client stopped reading a connection, after so many bytes more.
    Stall(Connection, u32),
    /// It read the connection again.
    Resume(Connection),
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
    /// The index of the step that did it. Start-up has none.
    pub step: Option<usize>,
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

/// The cues so far.
#[derive(Default)]
pub(crate) struct Rehearsal {
    pub cues: Vec<Cue>,
    /// The bytes of replies that they account for.
    replied: usize,
    /// The steps that end as soon as the target waits for any input, on whatever socket.
    hurried: Vec<usize>,
    step: Option<usize>,
    fills: bool,
}

impl Rehearsal {
    pub fn new(hurried: &[usize]) -> Self {
        Self { hurried: hurried.into(), ..Self::default() }
    }

    /// The cues from now on are of the step with this index.
    pub fn begin_step(&mut self, index: usize, fills: bool) {
        (self.step, self.fills) = (Some(index), fills);
    }

    pub fn is_hurried(&self) -> bool {
        self.step.is_some_and(|step| self.hurried.contains(&step))
    }

    /// Gives the last cue what is new of `replies` bytes.
    pub fn count_replies(&mut self, replies: usize) {
        if let Some(last) = self.cues.last_mut().filter(|_| replies > self.replied) {
            last.reply += replies - self.replied;
            last.slept_after_reply = 0;
        }
        self.replied = self.replied.max(replies);
    }
}

impl Cue {
    pub(crate) fn add_sleep(&mut self, nanoseconds: u64) {
        self.slept += nanoseconds;
        self.slept_after_reply += nanoseconds;
    }
}

impl Session {
    /// Notes what is about to be done, if this run is a rehearsal.
    pub fn cue(&mut self, act: impl FnOnce(&Self) -> Act) {
        if self.rehearsal.is_some() {
            let act = act(self);
            let rehearsal = self.rehearsal.get_or_insert_default();
            rehearsal.count_replies(self.outside.replies.len());
            rehearsal.cues.push(Cue {
                act,
                step: rehearsal.step,
                fills: rehearsal.fills,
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
    pub fn cue_idle(&mut self, slept: u64, polls: bool, came_back: bool) {
        let Some(rehearsal) = &mut self.rehearsal else { return };
        rehearsal.count_replies(self.outside.replies.len());
        if let Some(cue) = rehearsal.cues.last_mut() {
            cue.add_sleep(slept);
            (cue.polls, cue.came_back) = (polls, came_back);
        }
    }

    /// Notes what only the emulated kernel can tell of a sleep that is about to begin.
    pub fn cue_alarm(&mut self) {
        if let Some(cue) = self.rehearsal.as_mut().and_then(|it| it.cues.last_mut()) {
            cue.has_alarm |= self.world.kernel.has_alarm();
        }
    }

    pub fn last_cue(&mut self) -> Option<&mut Cue> {
        self.rehearsal.as_mut()?.cues.last_mut()
    }
}
