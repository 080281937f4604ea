//! Finds regions that are masked by exclusive or with a key.

use memchr::memmem;

use super::region::{Kind, Region};
use crate::fields::framing::{line_ending, replace};

/// The size of a key. Keys of one and of two bytes repeat with this period too.
const KEY_BYTES: usize = 4;
/// The last offset at which a frame's header is taken to have a key.
const LAST_KEY_IN_HEADER: usize = 10;
/// How far before an operand its key is looked for.
const KEY_DISTANCE: usize = 512;
/// The bytes of an operand, beyond one period, that show a key to repeat.
const EVIDENCE: usize = 3;
/// In seven bits, this says that the count follows in two bytes.
const ESCAPE: u8 = 126;

/// The size of a masked payload, just before its key: seven bits below a flag, or the escape and
/// then two bytes. [`crate::fields`] finds neither, as what they count lies beyond the key.
#[derive(Clone, Copy, Debug)]
pub struct Count {
    at: usize,
    width: usize,
}

impl Count {
    /// The count that ends at `end`, and its value.
    fn before(message: &[u8], end: usize) -> Option<(Self, usize)> {
        match message[..end] {
            [.., first, high, low] if first & 0x7f == ESCAPE => {
                Some((Self { at: end - 3, width: 3 }, u16::from_be_bytes([high, low]).into()))
            }
            [.., only] => Some((Self { at: end - 1, width: 1 }, (only & 0x7f).into())),
            [] => None,
        }
    }

    pub fn set(self, message: &mut Vec<u8>, size: usize) {
        let (flag, [high, low]) = (message[self.at] & 0x80, (size as u16).to_be_bytes());
        let bytes: &[u8] =
            if size < ESCAPE.into() { &[flag | low] } else { &[flag | ESCAPE, high, low] };
        replace(message, self.at..self.at + self.width, bytes);
    }
}

/// The payload after a key at `at`, which reaches at least to `least_end`.
fn after_key(message: &[u8], at: usize, least_end: usize) -> Region {
    let start = at + KEY_BYTES;
    let count = Count::before(message, at)
        .filter(|(_, size)| (least_end..=message.len()).contains(&(start + size)));
    let end = count.map_or(message.len(), |(_, size)| start + size);
    let (key, count) = (message[at..start].to_vec(), count.map(|(count, _)| count));
    Region { range: start..end, kind: Kind::Mask, key, count }
}

/// A region for each place in the message's header at which a key could be.
pub fn after_header(message: &[u8]) -> impl Iterator<Item = Region> {
    let places = (0..(message.len() + 1).saturating_sub(KEY_BYTES)).take(LAST_KEY_IN_HEADER + 1);
    let places = places.filter(|&at| message[at..at + KEY_BYTES] != [0; KEY_BYTES]);
    places.map(|at| after_key(message, at, message.len().min(at + KEY_BYTES + 1)))
}

/// The region from `at` on, if `operand` is there under a key that repeats after `period` bytes.
pub fn around(message: &[u8], at: usize, operand: &[u8], period: usize) -> Region {
    let key: Vec<u8> = message[at..].iter().zip(operand).take(period).map(|(a, b)| a ^ b).collect();
    let is_key_at = |&place: &usize| {
        let phase = KEY_BYTES - (at - place) % KEY_BYTES;
        key.iter().cycle().skip(phase).take(KEY_BYTES).eq(&message[place..place + KEY_BYTES])
    };
    let places = at.saturating_sub(KEY_DISTANCE)..(at + 1).saturating_sub(KEY_BYTES);
    match places.rev().find(is_key_at).filter(|_| key.len() == KEY_BYTES) {
        Some(place) => after_key(message, place, at + 1),
        None => {
            let end = (message.len() - line_ending(message).len()).max(at + key.len());
            Region { range: at..end, kind: Kind::Mask, key, count: None }
        }
    }
}

/// Each byte of a message combined with the one that is a period later, which cancels any key that
/// repeats with that period.
pub struct Differences([(usize, Vec<u8>); 2]);

impl Differences {
    pub fn of(message: &[u8]) -> Self {
        Self([KEY_BYTES, 1].map(|period| (period, differences(message, period))))
    }

    /// Where `operand` stands in the message under some key, and the key's period.
    pub fn find(&self, operand: &[u8]) -> Option<(usize, usize)> {
        self.0.iter().find_map(|(period, haystack)| {
            let needle = differences(operand, *period);
            let is_telling = needle.iter().filter(|&&byte| byte != 0).count() >= EVIDENCE;
            Some((is_telling.then(|| memmem::find(haystack, &needle))??, *period))
        })
    }
}

fn differences(bytes: &[u8], period: usize) -> Vec<u8> {
    bytes.iter().zip(bytes.iter().skip(period)).map(|(a, b)| a ^ b).collect()
}
