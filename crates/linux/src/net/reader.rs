//! How the fuzzer reads what a guest sends it.
//!
//! A client reads promptly until a step has sent it more than any ordinary reply. Then it falls
//! behind, as a real one does, so that a stream without end blocks or polls and is no hang.

use std::ops::Range;

use super::socket::Kind;
use crate::buffers::Source;
use crate::call::{Call, Reply};
use crate::files::FileId;
use crate::outside::STREAM_CAPACITY;

/// In one step, clients fall behind after `STREAM_CAPACITY` bytes and this much fuel. Large
/// blocks cost little, so a download of some tens of megabytes still ends within its step.
const BULK_FUEL: u64 = 2_000_000;
/// Clients fall behind after this many writes, which with their calls take most of a step's fuel.
const MOST_WRITES: u64 = 1 << 16;
/// A datagram counts as this many writes, since no protocol sends thousands unanswered.
const DATAGRAM_WRITES: u64 = 4;
/// Clients fall behind after this much fuel, for a stream that is computed slowly.
const MOST_FUEL: u64 = 100_000_000;
/// A guest that keeps sending to a client that is behind counts as polling after this much fuel.
/// Other threads get some turns meanwhile.
const FIRST_ROUND_FUEL: u64 = 250_000;
/// Replaces `FIRST_ROUND_FUEL` after the first round of a step.
const LATER_ROUND_FUEL: u64 = 16_000;
/// A guest that retries a write to a full buffer counts as polling after this many refusals in a
/// step, which is more than a burst of replies to a stalled client meets.
const FIRST_ROUND_REFUSALS: u64 = 512;
/// Replaces `FIRST_ROUND_REFUSALS` after the first round of a step.
const LATER_ROUND_REFUSALS: u64 = 64;
/// A step's replies have room for what is in flight when a client falls behind, or a peer would
/// get a stream with a hole in it.
const STEP_CAPACITY: usize = STREAM_CAPACITY + (1 << 20);
/// A reader makes room in a full buffer by at least one Ethernet segment.
const SEGMENT: i64 = 1448;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Pace {
    /// The client reads everything at once.
    #[default]
    Prompt,
    /// The client empties the buffer only when it next sends. `overrun` says that the guest has
    /// since filled the buffer, or kept sending for a whole round.
    Behind { overrun: bool },
    /// A `stall` step has stopped the client from reading.
    Stalled,
}

/// The fuzzer's end of a stream, or all the clients of a datagram socket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Reader {
    pace: Pace,
    /// What waits in the send buffer. It is negative while the client is still to read that much.
    queued: i64,
}

impl Reader {
    pub fn is_prompt(self) -> bool {
        self.pace == Pace::Prompt
    }

    pub fn is_stalled(self) -> bool {
        self.pace == Pace::Stalled
    }

    pub fn queued(self) -> i64 {
        self.queued
    }

    /// Reads `count` bytes more, and then stops.
    pub fn stalled_after(self, count: u32) -> Self {
        let (waiting, count) = (self.queued.max(0), i64::from(count));
        let read = if count == 0 { 0 } else { count.max(SEGMENT.min(waiting)) };
        Self { pace: Pace::Stalled, queued: waiting - read }
    }

    /// Has stopped reading, with so many bytes waiting.
    pub fn clogged(queued: usize) -> Self {
        Self { pace: Pace::Stalled, queued: queued as i64 }
    }

    /// A client that is behind empties the buffer. It is prompt again once the stream has ended.
    pub fn caught_up(self) -> Self {
        match self.pace {
            Pace::Behind { overrun: true } => {
                Self { pace: Pace::Behind { overrun: false }, queued: 0 }
            }
            Pace::Behind { overrun: false } | Pace::Prompt => Self::default(),
            Pace::Stalled => self,
        }
    }
}

/// What all clients have been sent in the current step.
#[derive(Default)]
pub(crate) struct StepTraffic {
    writes: u64,
    bytes: usize,
    /// The writes that failed with EAGAIN.
    refusals: u64,
    /// The fuel at the first write.
    began: u64,
    /// The fuel at which a guest that is still sending next counts as polling.
    round_end: Option<u64>,
    is_round_over: bool,
}

impl StepTraffic {
    /// Counts a write, and says whether prompt clients have now had enough.
    fn count(&mut self, writes: u64, bytes: usize, fuel: u64) -> bool {
        if self.writes == 0 {
            self.began = fuel;
        }
        self.writes += writes;
        self.bytes += bytes;
        let burnt = fuel - self.began;
        (self.bytes > STREAM_CAPACITY && burnt > BULK_FUEL)
            || self.writes > MOST_WRITES
            || burnt > MOST_FUEL
    }

    /// Says whether the guest has been sending for a whole round, and starts the next if so.
    fn ends_round(&mut self, fuel: u64) -> bool {
        let is_over = fuel >= *self.round_end.get_or_insert(fuel + FIRST_ROUND_FUEL);
        if is_over {
            (self.round_end, self.is_round_over) = (Some(fuel + LATER_ROUND_FUEL), true);
        }
        is_over
    }

    /// Counts a write that failed because a client's buffer is full.
    pub(super) fn count_refusal(&mut self) {
        self.refusals += 1;
        self.is_round_over |= self.refusals >= FIRST_ROUND_REFUSALS
            && self.refusals.is_multiple_of(LATER_ROUND_REFUSALS);
    }

    /// Whether the last call has shown that the guest is only feeding a client that does not read.
    pub fn take_pause(&mut self) -> bool {
        std::mem::take(&mut self.is_round_over)
    }
}

/// Hands the client with this serial number the bytes of `source` in `part`.
pub(super) fn reply(
    call: &mut Call,
    file: FileId,
    client: u64,
    source: Source,
    part: Range<usize>,
) -> Reply<()> {
    let outside = &mut *call.outside;
    let room = (outside.reply_start + STEP_CAPACITY).saturating_sub(outside.replies.len());
    source.drain(call.machine, part.start, room.min(part.len()), &mut outside.replies)?;
    outside.reply_ends.push((client, outside.replies.len()));
    outside.charge_copy(part.len());
    note_sent(call, file, part.len());
    Ok(())
}

/// Accounts for `count` bytes that have left the machine through `file`.
pub(super) fn note_sent(call: &mut Call, file: FileId, count: usize) {
    let (socket, fuel) = (call.kernel.socket(file), call.outside.fuel);
    let (is_stream, traffic) = (socket.kind == Kind::Stream, &mut call.outside.traffic);
    let has_had_enough = traffic.count(if is_stream { 1 } else { DATAGRAM_WRITES }, count, fuel);
    let Reader { mut pace, mut queued } = socket.reader;
    if pace == Pace::Prompt && !has_had_enough {
        return;
    }
    let buffer = call.kernel.send_buffer(socket);
    // A datagram never waits for its reader, which loses what it has no room for.
    if is_stream && pace != Pace::Prompt {
        queued += buffer.weight(count);
    }
    match &mut pace {
        Pace::Prompt => pace = Pace::Behind { overrun: false },
        Pace::Behind { overrun } => *overrun |= traffic.ends_round(fuel),
        Pace::Stalled if has_had_enough => {
            queued = queued.max(0);
            traffic.ends_round(fuel);
        }
        Pace::Stalled => {}
    }
    call.kernel.socket_mut(file).reader = Reader { pace, queued };
    let is_full = !call.kernel.send_buffer(call.kernel.socket(file)).is_writable();
    if let Pace::Behind { overrun } = &mut call.kernel.socket_mut(file).reader.pace {
        *overrun |= is_full;
    }
}
