//! What is known of lengths from outside the message itself.

use rustc_hash::{FxHashMap, FxHashSet};
use statewalk_model::Comparison;

use super::layout::Coding;

/// A header is at most this long, and its length lies in the first half.
pub const LONGEST_HEADER: usize = 32;
pub const WIDE_CODINGS: [Coding; 5] =
    [Coding::Big(4), Coding::Big(3), Coding::Big(2), Coding::Little(4), Coding::Little(2)];

/// Where a header has its length, and how many of a message's bytes that leaves out.
pub type Header = (usize, Coding, usize);

#[derive(Default)]
pub struct Evidence {
    /// The first value that each header has had in a seed, and whether it has had another.
    headers: FxHashMap<Header, (usize, bool)>,
    compared: FxHashSet<usize>,
    read: FxHashSet<usize>,
}

impl Evidence {
    pub fn add_seed(&mut self, message: &[u8]) {
        for at in 0..message.len().min(LONGEST_HEADER / 2) {
            for coding in WIDE_CODINGS {
                let Some((value @ 1.., width)) = coding.read(&message[at..]) else { continue };
                let rest = message.len().saturating_sub(value);
                if (at + width..=LONGEST_HEADER).contains(&rest) {
                    let header = self.headers.entry((at, coding, rest));
                    let (first, varies) = header.or_insert((value, false));
                    *varies |= *first != value;
                }
            }
        }
    }

    pub fn set_log(&mut self, log: &[Comparison]) {
        self.compared.clear();
        self.read.clear();
        for comparison in log {
            let value = |index| {
                let operand = comparison.operand(index);
                Coding::Little(operand.len().min(8)).read(operand).map(|(value, _)| value)
            };
            match comparison.kind {
                Comparison::READ => self.read.extend(value(0)),
                Comparison::CONSTANT => self.compared.extend(value(1)),
                Comparison::INTEGER => self.compared.extend(value(0).into_iter().chain(value(1))),
                _ => {}
            }
        }
    }

    /// Whether seeds of two sizes have this header.
    pub fn has_seen(&self, header: Header) -> bool {
        self.headers.get(&header).is_some_and(|&(_, varies)| varies)
    }

    pub fn was_compared(&self, value: usize) -> bool {
        self.compared.contains(&value)
    }

    pub fn was_read(&self, size: usize) -> bool {
        self.read.contains(&size)
    }
}
