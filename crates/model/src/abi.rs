//! How the shim in an instrumented program talks to statewalk.
//!
//! Every linked module has its own copy of the shim. Each makes the reserved system call
//! [`CALL`], which Linux answers with ENOSYS, so the same binary also runs by itself. Programs
//! outlive releases of statewalk: requests and fields are only ever added.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::states::{Kind, Place};

/// The reserved system call number. Its first argument is one of the requests below.
pub const CALL: u64 = 0x5357;

/// `CALL(HELLO, VERSION)` returns the address of the [`Control`] block.
pub const HELLO: u64 = 0;
/// `CALL(COUNTERS, start, end)` announces a module's 8-bit edge counters.
pub const COUNTERS: u64 = 1;
/// `CALL(OUT_OF_FUEL)` gives up the processor. [`Control::fuel`] is positive when it returns.
pub const OUT_OF_FUEL: u64 = 2;
/// `CALL(FLIGHT, buffer, &length, capacity)` lets statewalk snapshot, and change the buffer and
/// its 64-bit length.
pub const FLIGHT: u64 = 3;
/// `CALL(INPUT, buffer, &length, capacity)` waits for the next message, for a libFuzzer harness.
pub const INPUT: u64 = 4;
/// `CALL(PROGRESS, value)` reports how far the conversation has come.
pub const PROGRESS: u64 = 5;

/// The version of this interface that the shim announces.
pub const VERSION: u64 = 1;

/// How many comparisons one step can log.
pub const COMPARISON_CAPACITY: usize = 4096;
/// How many bytes of an operand are logged.
pub const OPERAND_CAPACITY: usize = 32;
/// The size of the table with which the shim keeps a loop from filling the log.
pub const SITE_SLOTS: usize = 4096;
/// How many changes of state can be logged in a step.
pub const STATE_CAPACITY: usize = 16384;
/// The size of the table that says which variables are watched.
pub const ALLOWANCE_SLOTS: usize = 65536;
/// How many of a step's assignments to one variable are logged.
pub const CHANGES_PER_VARIABLE: u8 = 255;

/// Memory that statewalk shares with the shim. It is outside every snapshot.
#[derive(FromBytes, IntoBytes, KnownLayout, Immutable)]
#[repr(C)]
pub struct Control {
    /// Each comparison callback takes one, and calls [`OUT_OF_FUEL`] when none is left.
    pub fuel: i64,
    /// Whether to log comparisons. It has no effect on fuel.
    pub log_comparisons: u32,
    /// How many of `comparisons` are filled.
    pub comparison_count: u32,
    /// How often each site has logged, by hash. statewalk clears it with the log.
    pub site_counts: [u8; SITE_SLOTS],
    /// The log.
    pub comparisons: [Comparison; COMPARISON_CAPACITY],
    /// How many more assignments to log, by the variable's key. It is 0 unless that is watched.
    pub allowances: [u8; ALLOWANCE_SLOTS],
    /// How many of `states` are filled.
    pub state_count: u64,
    /// The changes of state.
    pub states: [LoggedState; STATE_CAPACITY],
}

impl Control {
    /// The allowance of the variable with this [`key`](crate::states::key).
    pub fn allowance(&mut self, key: u64) -> &mut u8 {
        &mut self.allowances[(key >> 32) as usize % ALLOWANCE_SLOTS]
    }
}

/// An assignment, or an annotation's value.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, KnownLayout, Immutable)]
#[repr(C)]
pub struct LoggedState {
    /// A variable's key, SGFuzz's number of a site, or the address of an annotation's name.
    pub key: u64,
    /// The value.
    pub value: i64,
    /// One of this type's constants, an annotation's kind as `statewalk.h` numbers them, or a
    /// [place](Self::place).
    pub source: u64,
}

impl LoggedState {
    /// An assignment that the wrapper instrumented.
    pub const ASSIGNED: u64 = 0;
    /// A call of `__sfuzzer_instrument`.
    pub const SGFUZZ: u64 = 8;

    /// The low four bits of an assignment that says where its variable is.
    const PLACED: u64 = 9;

    /// Added to the width of an assignment whose `value` is the one that its variable had before.
    pub const BEFORE: u64 = 0x80;

    /// Whether `source`, which has a [place](Self::place), is such an assignment.
    pub fn is_before(source: u64) -> bool {
        source >> 4 & Self::BEFORE != 0
    }

    /// Where the variable is, if `source` is an assignment that tells.
    pub fn place(source: u64) -> Option<Place> {
        let (shift, width) = ((source >> 12) as u8 & 7, (source >> 4 & !Self::BEFORE) as u8);
        (source & 15 == Self::PLACED && (1..=64).contains(&width)).then_some(Place {
            address: source >> 16,
            shift,
            width,
        })
    }

    /// The kind of annotation that `source` is, if it is one.
    pub fn annotation(source: u64) -> Option<Kind> {
        use Kind::*;
        [Reported, Set, Count, Maximum, Minimum, Toggle, Push]
            .get((source as usize).checked_sub(1)?)
            .copied()
    }
}

/// Two operands that the target compared and found different.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    FromBytes,
    IntoBytes,
    KnownLayout,
    Immutable,
    serde::Serialize,
    serde::Deserialize,
)]
#[repr(C)]
pub struct Comparison {
    /// The low half of the address that compared.
    pub site: u32,
    /// One of this type's constants.
    pub kind: u16,
    /// The length of each operand.
    pub lengths: [u8; 2],
    /// Integers are little-endian. Strings lack their terminator.
    pub operands: [[u8; OPERAND_CAPACITY]; 2],
}

impl Comparison {
    /// Two integers of 1, 2, 4 or 8 bytes.
    pub const INTEGER: u16 = 0;
    /// Two integers of which the first is a constant, such as one case of a `switch`.
    pub const CONSTANT: u16 = 1;
    /// `memcmp` and the like: both operands have the length that was asked for.
    pub const MEMORY: u16 = 2;
    /// `strcmp` and the like: each operand has its own length.
    pub const STRING: u16 = 3;
    /// `strstr` and the like: the start of the haystack, and the needle that was not in it.
    pub const SEARCH: u16 = 4;

    /// A read from a stream, which statewalk logs itself: the bytes asked for and the bytes that
    /// were there, as integers of 4 bytes. They may be equal.
    pub const READ: u16 = 5;

    /// A name that the target looked for in a folder, which statewalk logs itself, and one that
    /// is there instead.
    pub const MISSING: u16 = 6;

    /// Operand 0 or 1.
    pub fn operand(&self, index: usize) -> &[u8] {
        &self.operands[index][..usize::from(self.lengths[index]).min(OPERAND_CAPACITY)]
    }
}
