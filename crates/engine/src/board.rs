//! Memory that a supervisor shares with its worker.
//!
//! It carries the task, which must outlast the worker's executing itself again, and whatever
//! changes with every run: that costs no system call here, and outlasts the worker's death.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use statewalk_conversation::{Conversation, Edit, Reference, Step};
use statewalk_machine::SharedBuffer;
use statewalk_search::{Attempt, StateCounts};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

const STOP: usize = 0;
const END_IS_NEAR: usize = 1;
const TASK_LENGTH: usize = 8;
const STEPS_LENGTH: usize = 16;
const COUNTERS: usize = 64;
const STEPS: usize = 4096;
/// Pages that are never written cost nothing. Steps past this are left out.
const STEPS_CAPACITY: usize = 16 << 20;
const TASK: usize = STEPS + STEPS_CAPACITY;

/// Each record is one of these, its connection, a 32-bit length and that many bytes.
const SEND: u8 = 0;
const INPUT: u8 = 1;
const REPLACE: u8 = 2;
/// Two records of these kinds make a `refer`.
const REFER_NAME: u8 = 3;
const REFER_AFTER: u8 = 4;
/// The rarer steps are lines of a conversation file.
const LINE: u8 = 5;

/// A worker's totals.
#[derive(Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Counters {
    pub runs: u64,
    pub messages: u64,
    pub edges: u64,
    pub seed_edges: u64,
    pub total_edges: u64,
    pub variants: u64,
    pub failures: u64,
    pub exits: u64,
    pub unreproduced: u64,
    pub ignored: u64,
    pub samples: u64,
    pub stable_samples: u64,
    pub states: StateCounters,
    /// The conversations from elsewhere that it has yet to play.
    pub waiting: u64,
    /// 1 until it has played the corpus that the folder had.
    pub behind: u64,
    /// The weight of the news that it has taken from other machines.
    pub foreign: u64,
    /// How many checkpoints it has taken.
    pub checkpoints: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct StateCounters {
    pub nodes: u64,
    pub sequences: u64,
    pub values: u64,
    pub transitions: u64,
    pub entries: u64,
}

impl From<StateCounts> for StateCounters {
    fn from(counts: StateCounts) -> Self {
        Self {
            nodes: counts.nodes as u64,
            sequences: counts.sequences as u64,
            values: counts.values as u64,
            transitions: counts.transitions as u64,
            entries: counts.entries as u64,
        }
    }
}

pub struct Board {
    buffer: SharedBuffer,
    /// The prefix that is on the board, and the bytes that it takes.
    prefix: (u64, usize),
    encoded: Vec<u8>,
}

impl Board {
    /// `kind` tells the worker which type `task` has.
    pub fn create(kind: impl Serialize, task: impl Serialize) -> io::Result<Self> {
        let task = [serde_json::to_vec(&kind)?, serde_json::to_vec(&task)?].join(&b'\n');
        let mut board = Self::new(SharedBuffer::create(TASK + task.len())?);
        board.set(TASK_LENGTH, &task.len());
        board.buffer.write(TASK, &task);
        Ok(board)
    }

    pub fn inherit(descriptor: i32) -> io::Result<Self> {
        SharedBuffer::inherit(descriptor).map(Self::new)
    }

    fn new(buffer: SharedBuffer) -> Self {
        Self { buffer, prefix: (0, 0), encoded: Vec::new() }
    }

    pub fn descriptor(&self) -> i32 {
        self.buffer.descriptor()
    }

    pub fn kind<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        self.line(0)
    }

    pub fn task<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        self.line(1)
    }

    fn line<T: DeserializeOwned>(&self, number: usize) -> serde_json::Result<T> {
        let lines = self.bytes(TASK, self.get(TASK_LENGTH));
        serde_json::from_slice(lines.split(|&byte| byte == b'\n').nth(number).unwrap_or_default())
    }

    pub fn request_stop(&mut self) {
        self.set(STOP, &1_u8);
    }

    pub fn stop_requested(&self) -> bool {
        self.get::<u8>(STOP) != 0
    }

    /// Has the worker confirm and minimize all that it has put off, as `--time` will soon be over.
    pub fn announce_end(&mut self) {
        self.set(END_IS_NEAR, &1_u8);
    }

    pub fn is_end_near(&self) -> bool {
        self.get::<u8>(END_IS_NEAR) != 0
    }

    pub fn counters(&self) -> Counters {
        self.get(COUNTERS)
    }

    pub fn set_counters(&mut self, counters: &Counters) {
        self.set(COUNTERS, counters);
    }

    /// Notes what the search is about to play. Only the part after the snapshot is copied anew.
    pub fn set_attempt(&mut self, attempt: Attempt<'_>) {
        if self.prefix.0 != attempt.prefix_id {
            self.prefix = (attempt.prefix_id, self.write_steps(0, attempt.prefix));
        }
        self.write_steps(self.prefix.1, attempt.steps);
    }

    /// Notes a conversation that is about to be played outside the search.
    pub fn set_running(&mut self, steps: &[Step]) {
        self.prefix = (0, 0);
        self.write_steps(0, steps);
    }

    /// What the worker was playing. It may have scribbled here as it died.
    pub fn running(&self) -> Conversation {
        let bytes = self.bytes(STEPS, self.get::<usize>(STEPS_LENGTH).min(STEPS_CAPACITY));
        let mut rest = bytes.as_slice();
        Conversation { steps: std::iter::from_fn(|| decode(&mut rest)).collect() }
    }

    fn write_steps(&mut self, start: usize, steps: &[Step]) -> usize {
        self.encoded.clear();
        steps.iter().for_each(|step| encode(step, &mut self.encoded));
        self.encoded.truncate(STEPS_CAPACITY - start);
        self.buffer.write(STEPS + start, &self.encoded);
        let end = start + self.encoded.len();
        self.set(STEPS_LENGTH, &end);
        end
    }

    fn bytes(&self, offset: usize, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.buffer.read(offset, &mut bytes);
        bytes
    }

    fn get<T: FromBytes + IntoBytes>(&self, offset: usize) -> T {
        let mut value = <T as FromZeros>::new_zeroed();
        self.buffer.read(offset, value.as_mut_bytes());
        value
    }

    fn set(&mut self, offset: usize, value: &(impl IntoBytes + Immutable)) {
        self.buffer.write(offset, value.as_bytes());
    }
}

fn encode(step: &Step, out: &mut Vec<u8>) {
    let mut record = |tag, connection, bytes: &[u8]| {
        out.extend([tag, connection]);
        out.extend((bytes.len() as u32).to_le_bytes());
        out.extend_from_slice(bytes);
    };
    match step {
        Step::Send { connection, bytes } => record(SEND, *connection, bytes),
        Step::Input(bytes) => record(INPUT, 0, bytes),
        Step::Forward(Edit::Replace(bytes)) => record(REPLACE, 0, bytes),
        Step::Refer(reference) => {
            record(REFER_NAME, 0, &reference.name);
            record(REFER_AFTER, 0, &reference.after);
        }
        _ => record(LINE, 0, step.to_string().as_bytes()),
    }
}

/// The next record's tag, connection and bytes.
fn take_record<'a>(rest: &mut &'a [u8]) -> Option<(u8, u8, &'a [u8])> {
    let (&[tag, connection, length @ ..], after) = rest.split_first_chunk::<6>()?;
    let (bytes, after) = after.split_at_checked(u32::from_le_bytes(length) as usize)?;
    *rest = after;
    Some((tag, connection, bytes))
}

fn decode(rest: &mut &[u8]) -> Option<Step> {
    let (tag, connection, bytes) = take_record(rest)?;
    Some(match tag {
        SEND => Step::Send { connection, bytes: bytes.into() },
        INPUT => Step::Input(bytes.into()),
        REPLACE => Step::Forward(Edit::Replace(bytes.into())),
        REFER_NAME => {
            let (_, _, after) = take_record(rest)?;
            Step::Refer(Box::new(Reference { name: bytes.into(), after: after.into() }))
        }
        LINE => {
            let file = [Conversation::default().to_string().as_bytes(), bytes].concat();
            Conversation::parse(&file).ok()?.steps.pop()?
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_running_conversation_can_be_read_back() {
        let mut board = Board::new(SharedBuffer::create(TASK).unwrap());
        let first = [Step::send("a"), Step::Close { connection: 2 }, Step::open(2)];
        let second = [
            Step::Wait { milliseconds: 9 },
            Step::Refer(Box::new(Reference { name: "c".into(), after: "id=".into() })),
            Step::send(""),
            Step::FORWARD,
            Step::Input("b".into()),
        ];
        for (prefix_id, prefix, steps) in
            [(1, &first[..], &second[..]), (1, &first, &first[..1]), (2, &second, &first)]
        {
            let attempt = Attempt { prefix_id, prefix, steps };
            board.set_attempt(attempt);
            assert_eq!(board.running(), attempt.to_conversation());
        }
    }
}
