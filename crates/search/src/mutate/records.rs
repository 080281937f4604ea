//! Mutates one field of a message, and keeps the lengths around it right.

use std::ops::Range;

use super::framing::{argument_at, starts_as_text};
use super::text::any_argument;
use super::{Material, Mutator, Random, Way, replace};
use crate::fields::{Layout, Length};
use crate::tuning::{GROWTH, HUGE_CHANCE, HUGE_MESSAGE, MAX_MESSAGE};

#[derive(Clone, Copy)]
enum Change {
    /// The bytes that a length counts.
    Inside,
    Substitute,
    Resize,
    /// The length alone.
    Lie,
    /// A record: the length, its bytes, and perhaps a type before them or flags after.
    Drop,
    Repeat,
    Borrow,
    /// A copy of a record, with another type and other bytes.
    Invent,
    /// A zero is taken for the length of something that is empty.
    Fill,
    /// A few small bytes are put between records.
    Wedge,
}

const CHANGES: [(usize, Change); 10] = [
    (7, Change::Wedge),
    (22, Change::Inside),
    (18, Change::Substitute),
    (8, Change::Resize),
    (5, Change::Lie),
    (7, Change::Drop),
    (7, Change::Repeat),
    (12, Change::Borrow),
    (10, Change::Invent),
    (11, Change::Fill),
];

/// A length's record. Unless a list shows where that starts, its bounds are a guess.
fn record(length: &Length, size: usize, random: &mut Random) -> Range<usize> {
    if length.start < length.place.start {
        return length.start..length.body.end;
    }
    let (before, after) = [(0, 0), (0, 0), (1, 0), (1, 0), (0, 1), (2, 0)][random.below(6)];
    length.start.saturating_sub(before)..size.min(length.body.end + after)
}

/// A length that encloses no other, if one of a few draws finds such.
fn any_leaf<'a>(layout: &'a Layout, random: &mut Random) -> Option<&'a Length> {
    let is_leaf = |&at: &usize| {
        let next = layout.lengths.get(at + 1);
        next.is_none_or(|next| next.place.start >= layout.lengths[at].body.end)
    };
    let at = (0..4).map(|_| random.below(layout.lengths.len())).find(is_leaf)?;
    layout.lengths.get(at)
}

impl Mutator {
    pub(super) fn mutate_fields(&mut self, message: &mut Vec<u8>, material: Material<'_>) {
        let mut piece = std::mem::take(&mut self.part);
        for _ in 0..1 + usize::from(self.random.chance(25)) {
            piece.clear();
            self.change_field(message, &mut piece, material);
        }
        self.part = piece;
    }

    /// A name, a key or a path that the conversation has.
    pub(super) fn any_name<'a>(&mut self, material: Material<'a>) -> Option<&'a [u8]> {
        let random = &mut self.random;
        let message =
            if random.chance(60) { material.earlier(random) } else { material.own(random) };
        Some(&message[self.name_in(message)?]).filter(|name| name.len() <= MAX_MESSAGE / 8)
    }

    /// Puts `name` in place of one that `message` has, so that it is about the same thing.
    pub(super) fn adapt(&mut self, message: &mut Vec<u8>, name: Option<&[u8]>) {
        if let Some((name, old)) = name.and_then(|name| Some((name, self.name_in(message)?))) {
            self.fields.layout(message).splice(message, old.clone(), name, &old);
        }
    }

    /// Most often, what a message is about comes first.
    fn name_in(&mut self, message: &[u8]) -> Option<Range<usize>> {
        let is_first = self.random.chance(60);
        if starts_as_text(message) {
            let first = memchr::memchr(b' ', message).filter(|_| is_first);
            return Some(first.map_or_else(
                || any_argument(message, &mut self.random),
                |at| argument_at(message, at + 1),
            ));
        }
        let layout = self.fields.layout(message);
        let is_text = |length: &&Length| {
            !length.body.is_empty() && starts_as_text(&message[length.body.clone()])
        };
        let first = layout.lengths.iter().find(is_text).filter(|_| is_first);
        let length = first.or_else(|| any_leaf(&layout, &mut self.random))?;
        Some(length.body.start.max(length.place.end)..length.body.end)
    }

    fn change_field(&mut self, message: &mut Vec<u8>, piece: &mut Vec<u8>, material: Material<'_>) {
        let layout = self.fields.layout(message);
        let leaf = if self.random.chance(50) { any_leaf(&layout, &mut self.random) } else { None };
        let (length, change) =
            (leaf.or(self.random.pick(&layout.lengths)), self.random.weighted(&CHANGES));
        let Some(length) = length.filter(|_| !matches!(change, Change::Fill)) else {
            return self.fill(message, &layout, piece, material);
        };
        let body = length.body.start.max(length.place.end)..length.body.end;
        let whole = record(length, message.len(), &mut self.random);
        let around = length.place.start..length.body.end;
        let beside = if self.random.chance(50) { whole.start } else { whole.end };
        let (range, scope) = match change {
            Change::Lie => {
                let (value, random) = (length.body.len(), &mut self.random);
                let lies = [
                    0,
                    value + 1,
                    value.saturating_sub(1),
                    value + random.size(1 << 16),
                    0xffff_ffff,
                ];
                let growth = length.set(message, lies[random.below(lies.len())]);
                return layout.adjust(message, growth, |outer| {
                    outer.holds(&around) && outer.place.end <= around.start
                });
            }
            Change::Inside | Change::Fill => {
                piece.extend(&message[body.clone()]);
                for _ in 0..self.random.size(3) {
                    self.change(piece, body.len() + GROWTH, material.corpus);
                }
                (body.clone(), body)
            }
            Change::Substitute => {
                self.add_body(piece, &message[body.clone()], material);
                (body.clone(), body)
            }
            Change::Resize if self.random.chance(50) => {
                (body.start + self.random.below(body.len())..body.end, body)
            }
            Change::Resize => {
                let is_huge = self.random.chance(HUGE_CHANCE) && length.place.len() != 2;
                let most = if is_huge { HUGE_MESSAGE } else { self.longest_stretch() };
                let count = if is_huge {
                    most >> (3 * self.random.below(2))
                } else {
                    self.random.size(most)
                };
                let from = self.random.below(body.len());
                let pattern = message[body.clone()].get(from..).filter(|_| self.random.chance(50));
                let pattern = pattern.filter(|pattern| !pattern.is_empty()).unwrap_or(b"A");
                piece.extend(
                    pattern.iter().cycle().take(count.saturating_sub(message.len()).max(1)),
                );
                (body.end..body.end, body)
            }
            Change::Drop => (whole, around),
            Change::Wedge => {
                piece.resize(self.random.size(4), 0);
                *piece.last_mut().unwrap_or(&mut 0) = self.random.below(3) as u8;
                (beside..beside, around)
            }
            Change::Repeat => {
                let most = if self.random.chance(85) { 2 } else { 64 };
                for _ in 0..self.random.size(most).min(MAX_MESSAGE / whole.len().max(1)) {
                    piece.extend(&message[whole.clone()]);
                }
                (whole.end..whole.end, around)
            }
            Change::Borrow => {
                self.add_record(piece, material);
                (if self.random.chance(30) { whole } else { beside..beside }, around)
            }
            Change::Invent => {
                piece.extend(&message[whole.start..body.start]);
                if let Some(kind) = (length.place.start - whole.start).checked_sub(1) {
                    piece[kind] = (self.random.size(256) - 1) as u8;
                }
                let (head, shift) = (piece.len(), whole.start);
                self.add_body(piece, &message[body.clone()], material);
                let place = length.place.start - shift..length.place.end - shift;
                Length { place, ..length.clone() }.set(piece, piece.len() - head);
                piece.extend(&message[body.end..whole.end]);
                (beside..beside, around)
            }
        };
        let most = if matches!(change, Change::Resize) { HUGE_MESSAGE } else { MAX_MESSAGE };
        if message.len() + piece.len() <= most.max(message.len()) + range.len() {
            layout.splice(message, range, piece, &scope);
        }
    }

    fn fill(
        &mut self,
        message: &mut Vec<u8>,
        layout: &Layout,
        piece: &mut Vec<u8>,
        material: Material<'_>,
    ) {
        let zeros = || (0..message.len().min(512)).filter(|&at| message[at] == 0);
        let zero = zeros().nth(self.random.below(zeros().count()));
        // Where there is none, or at times, something that may be left out at the end is added.
        let range = match zero.filter(|_| self.random.chance(70)) {
            Some(at) => at..at + 1,
            None => message.len()..message.len(),
        };
        piece.extend((range.is_empty() && self.random.chance(40)).then_some(0));
        piece.push(0);
        let head = piece.len();
        match self.random.below(3) {
            0 => self.add_record(piece, material),
            1 => self.add_body(piece, b"", material),
            _ => {
                piece.push(self.random.size(64) as u8);
                self.add_small_bytes(piece);
            }
        }
        piece.truncate(head + 127);
        piece[head - 1] = (piece.len() - head) as u8;
        if message.len() < MAX_MESSAGE {
            let growth = (piece.len() - range.len()) as isize;
            replace(message, range.clone(), piece);
            layout.adjust(message, growth, |length| {
                length.place.end <= range.start && length.holds(&range)
            });
        }
    }

    /// Adds bytes for a length to count in place of `old`.
    fn add_body(&mut self, piece: &mut Vec<u8>, old: &[u8], material: Material<'_>) {
        let other = match self.random.below(8) {
            0 => return,
            1 | 2 => return self.add_small_bytes(piece),
            3 if self.ways.has(Way::Text) => return self.add_word(piece, old),
            4 | 5 => material.earlier(&mut self.random),
            _ => self.borrowed(material),
        };
        let layout = self.fields.layout(other);
        let leaf = any_leaf(&layout, &mut self.random).or(layout.lengths.last());
        piece.extend(leaf.map_or(old, |leaf| &other[leaf.body.clone()]));
    }

    fn add_record(&mut self, piece: &mut Vec<u8>, material: Material<'_>) {
        let other = self.borrowed(material);
        match self.random.pick(&self.fields.layout(other).lengths) {
            Some(length) => piece.extend(&other[record(length, other.len(), &mut self.random)]),
            None => self.add_small_bytes(piece),
        }
    }

    /// Adds a few bytes that may pass for a number, or for a string after its length.
    fn add_small_bytes(&mut self, piece: &mut Vec<u8>) {
        let (random, start) = (&mut self.random, piece.len());
        let count = random.size(8);
        if random.chance(50) {
            piece.resize(start + count - 1, 0);
            return piece.push((random.size(256) - 1) as u8);
        }
        piece.extend(random.chance(50).then_some(0));
        piece.push(count as u8);
        piece.extend((0..count).map(|_| b'a' + random.below(4) as u8));
    }
}
