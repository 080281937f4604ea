//! What one end of a flow has sent, put back in order.

use super::packet::Packet;

/// What holding a segment costs beyond its bytes, in a vector that may be half empty.
const SEGMENT_COST: usize = 2 * size_of::<Segment>() + 32;
/// A sender that is silent for this long has finished a message.
const PAUSE_MICROSECONDS: u64 = 250_000;

/// When a packet was captured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp {
    /// The packet's index in the file.
    pub number: u64,
    pub microseconds: u64,
}

pub struct Segment {
    /// Where it starts, counted from the first sequence number that was seen.
    offset: i32,
    acknowledged: Option<u32>,
    is_pushed: bool,
    pub is_truncated: bool,
    pub timestamp: Timestamp,
    pub bytes: Box<[u8]>,
}

/// One direction of a flow.
#[derive(Default)]
pub struct Direction {
    origin: Option<u32>,
    /// The sequence number of its SYN.
    pub syn: Option<u32>,
    /// In the order of the capture.
    pub segments: Vec<Segment>,
    cost: usize,
    /// Whether it sent more than is kept.
    pub has_overflowed: bool,
    pub last_data: Option<Timestamp>,
    pub fin: Option<Timestamp>,
    fin_offset: Option<i32>,
    pub reset: Option<Timestamp>,
}

/// The bytes of a TCP stream, up to the first that the capture lacks.
#[derive(Default)]
pub struct Stream {
    pub bytes: Vec<u8>,
    /// Where each segment's new bytes start, and when all up to them had been seen.
    timestamps: Vec<(usize, Timestamp)>,
    /// Where the sender had heard a reply, or had paused.
    pub turns: Vec<usize>,
    /// Where each write began, if every write was pushed.
    pub pushes: Vec<usize>,
    pub gap: Option<Gap>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    Truncated,
    Lost,
}

impl Direction {
    /// Keeps a packet while the cost is under `most`. Returns the added cost.
    pub fn add(&mut self, packet: &Packet, timestamp: Timestamp, most: usize) -> usize {
        let mut offset = 0;
        if let Some(tcp) = packet.tcp {
            if tcp.reset {
                self.reset.get_or_insert(timestamp);
                return 0;
            }
            let start = tcp.sequence.wrapping_add(tcp.syn.into());
            offset = start.wrapping_sub(*self.origin.get_or_insert(start)) as i32;
            if tcp.syn {
                self.syn.get_or_insert(tcp.sequence);
            }
            if tcp.fin && self.fin.is_none() {
                self.fin = Some(timestamp);
                self.fin_offset = Some(offset.saturating_add(packet.payload.len() as i32));
            }
            if packet.payload.is_empty() && !packet.is_truncated {
                return 0;
            }
        }
        self.last_data = Some(timestamp);
        self.has_overflowed |= self.cost >= most;
        if self.has_overflowed {
            return 0;
        }
        self.segments.push(Segment {
            offset,
            acknowledged: packet.tcp.and_then(|tcp| tcp.acknowledged),
            is_pushed: packet.tcp.is_some_and(|tcp| tcp.push),
            is_truncated: packet.is_truncated,
            timestamp,
            bytes: packet.payload.into(),
        });
        self.cost += SEGMENT_COST + packet.payload.len();
        SEGMENT_COST + packet.payload.len()
    }

    pub fn end(&self) -> Option<Timestamp> {
        self.fin.into_iter().chain(self.reset).min()
    }

    /// A byte that was sent twice is taken once.
    pub fn reassemble(&self) -> Stream {
        let mut sorted: Vec<_> = self.segments.iter().collect();
        sorted.sort_by_key(|segment| (segment.offset, segment.timestamp));
        let first = self.syn.zip(self.origin);
        let first = first.map(|(syn, origin)| syn.wrapping_add(1).wrapping_sub(origin) as i32);
        let start = i64::from(first.or(sorted.first().map(|s| s.offset)).unwrap_or_default());
        let mut stream = Stream::default();
        let mut previous: Option<&Segment> = None;
        for segment in sorted {
            let at = stream.bytes.len();
            let Ok(known) = usize::try_from(start + at as i64 - i64::from(segment.offset)) else {
                stream.gap.get_or_insert(Gap::Lost);
                return stream;
            };
            let Some(new) = segment.bytes.get(known..) else { continue };
            if !new.is_empty() || segment.is_truncated {
                stream.gap = segment.is_truncated.then_some(Gap::Truncated);
                if let Some(previous) = previous {
                    let silence = segment
                        .timestamp
                        .microseconds
                        .saturating_sub(previous.timestamp.microseconds);
                    let has_heard = previous.acknowledged.is_some()
                        && previous.acknowledged != segment.acknowledged;
                    if has_heard || previous.is_pushed && silence >= PAUSE_MICROSECONDS {
                        stream.turns.push(at);
                    }
                    stream.pushes.extend(previous.is_pushed.then_some(at));
                }
                let before = stream.timestamps.last().map(|last| last.1).unwrap_or_default();
                stream.timestamps.push((at, segment.timestamp.max(before)));
                stream.bytes.extend_from_slice(new);
                previous = Some(segment);
            }
        }
        let end = start + stream.bytes.len() as i64;
        if !self.has_overflowed && self.fin_offset.is_some_and(|fin| i64::from(fin) > end) {
            stream.gap.get_or_insert(Gap::Lost);
        }
        stream
    }
}

impl Stream {
    /// When all the bytes before `end` had been seen.
    pub fn timestamp(&self, end: usize) -> Timestamp {
        let after = self.timestamps.partition_point(|&(start, _)| start < end);
        self.timestamps[..after].last().map(|last| last.1).unwrap_or_default()
    }
}
