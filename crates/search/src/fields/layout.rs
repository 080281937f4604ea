//! The lengths in one message, and how they follow a change.

use std::io::Write;
use std::ops::Range;

use super::framing::{common_ends, replace};
use crate::tuning::HEADER_BYTES;

/// How a number is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coding {
    Big(usize),
    Little(usize),
    /// Seven bits in each byte, lowest first.
    Variable,
    Decimal,
    Hexadecimal,
}

impl Coding {
    /// The binary number that `bytes` start with, and its width.
    pub fn read(self, bytes: &[u8]) -> Option<(usize, usize)> {
        let shift_in = |value: usize, byte: &u8| value << 8 | usize::from(*byte);
        match self {
            Self::Big(width) => Some((bytes.get(..width)?.iter().fold(0, shift_in), width)),
            Self::Little(width) => Some((bytes.get(..width)?.iter().rfold(0, shift_in), width)),
            Self::Variable => {
                let width = 1 + bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
                let digits = bytes[..width].iter();
                Some((digits.rfold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)), width))
            }
            Self::Decimal | Self::Hexadecimal => None,
        }
    }

    /// `value` in this coding, cut to its width.
    pub fn write(self, value: usize, buffer: &mut [u8; 24]) -> &[u8] {
        let mut rest = &mut buffer[..];
        // Every number fits.
        _ = match self {
            Self::Big(width) => rest.write_all(&value.to_be_bytes()[8 - width..]),
            Self::Little(width) => rest.write_all(&value.to_le_bytes()[..width]),
            Self::Variable => (0..=value.max(1).ilog2() / 7).try_for_each(|digit| {
                let left = value >> (7 * digit);
                rest.write_all(&[left as u8 & 0x7f | u8::from(left > 0x7f) << 7])
            }),
            Self::Decimal => write!(rest, "{value}"),
            Self::Hexadecimal => write!(rest, "{value:x}"),
        };
        let width = 24 - rest.len();
        &buffer[..width]
    }
}

/// A number that counts some of a message's bytes.
#[derive(Clone, Debug)]
pub struct Length {
    /// Where its record starts, with any type that comes before it.
    pub start: usize,
    pub place: Range<usize>,
    pub coding: Coding,
    /// What it counts.
    pub body: Range<usize>,
}

impl Length {
    /// Writes `value` in its place. Returns by how much the message has grown.
    pub fn set(&self, message: &mut Vec<u8>, value: usize) -> isize {
        // One byte below 128 may be either coding, so half of the values that differ get each.
        let is_variable = self.coding == Coding::Big(1)
            && self.body.len() < 128
            && (value > 255 || value % 2 == 1);
        let mut buffer = [0; 24];
        let bytes =
            if is_variable { Coding::Variable } else { self.coding }.write(value, &mut buffer);
        replace(message, self.place.clone(), bytes);
        bytes.len() as isize - self.place.len() as isize
    }

    /// Whether it counts all of `range`, and lies before that.
    pub fn encloses(&self, range: &Range<usize>) -> bool {
        self.place.end <= range.start && self.holds(range)
    }

    fn holds(&self, range: &Range<usize>) -> bool {
        self.body.start <= range.start && range.end <= self.body.end
    }
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// In the message's order, so each comes after those that enclose it.
    pub lengths: Vec<Length>,
}

impl Layout {
    /// Replaces `range`, which lies in `scope`, and updates the lengths before it that hold all
    /// of `scope`.
    pub fn splice(
        &self,
        message: &mut Vec<u8>,
        range: Range<usize>,
        new: &[u8],
        scope: &Range<usize>,
    ) {
        let (start, growth) = (range.start, new.len() as isize - range.len() as isize);
        replace(message, range, new);
        self.adjust(message, growth, |length| length.place.end <= start && length.holds(scope));
    }

    /// Adds `growth` to the chosen lengths, innermost first.
    pub fn adjust(
        &self,
        message: &mut Vec<u8>,
        mut growth: isize,
        chosen: impl Fn(&Length) -> bool,
    ) {
        for length in self.lengths.iter().rev().filter(|length| chosen(length)) {
            growth += length.set(message, length.body.len().saturating_add_signed(growth));
        }
    }

    /// Updates the lengths around whatever tells `mutant` from `original`.
    pub fn repair(&self, original: &[u8], mutant: &mut Vec<u8>) {
        let (start, end) = common_ends(original, mutant);
        let changed = start..original.len() - end;
        let mut growth = mutant.len() as isize - original.len() as isize;
        for length in self.lengths.iter().rev() {
            let is_around = length.encloses(&changed);
            // After several changes, one that counts to the end and has stayed put still holds.
            let is_frame = length.body.end == original.len()
                && (length.place.end <= start && length.body.start < changed.end
                    || length.place.start < HEADER_BYTES / 2)
                && mutant.get(length.place.clone()) == original.get(length.place.clone());
            if is_around || is_frame {
                growth += length.set(mutant, length.body.len().saturating_add_signed(growth));
            }
        }
    }
}
