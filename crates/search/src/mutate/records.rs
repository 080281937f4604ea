//! Mutates one field of a message, and keeps the lengths around it right.

use std::ops::Range;

use super::text::any_argument;
use super::{Material, Mutation, Mutator};
use crate::draft::Draft;
use crate::fields::framing::{argument_at, starts_as_text};
use crate::fields::{Layout, Length};
use crate::random::{Random, weighted_enum};
use crate::tuning::{GROWTH, HUGE_CHANCE, HUGE_MESSAGE, MAX_MESSAGE};

/// Chance of changing two fields. One alone more often leaves the message valid.
const TWO_CHANGES_CHANCE: usize = 25;
/// Chance that a name is from a recent message, whose object likely still exists.
const RECENT_NAME_CHANCE: usize = 60;
/// Chance that a message's first name is taken, which is mostly the one that it acts on.
const FIRST_NAME_CHANCE: usize = 60;
/// Chance that a record is repeated at most twice. One duplicate is enough for most bugs.
const FEW_COPIES_CHANCE: usize = 85;
/// Chance that a borrowed record replaces one. Mostly it is added, as that one may be required.
const REPLACE_RECORD_CHANCE: usize = 30;
/// Chance of giving content to a zero, rather than appending an optional field.
const FILL_ZERO_CHANCE: usize = 70;
/// Chance that an appended field has a length of two bytes. Both widths are common.
const WIDE_LENGTH_CHANCE: usize = 40;
/// The most copies of a record, when they are not few.
const MOST_COPIES: usize = 64;
/// How many lengths are drawn in search of one that encloses no other.
const LEAF_DRAWS: usize = 4;
/// How far into a message a zero is looked for.
const SCANNED_BYTES: usize = 512;
/// A longer name would soon take a conversation's messages to their limit.
const LONGEST_NAME: usize = MAX_MESSAGE / 8;
/// Guesses at how many bytes of a record lie before its length and after its body, each as likely.
const RECORD_MARGINS: [(usize, usize); 6] = [(0, 0), (0, 0), (1, 0), (1, 0), (0, 1), (2, 0)];

weighted_enum! {
    enum Change {
        /// A few small bytes are put between records.
        Insert = 7,
        /// Mutates the bytes that a length counts.
        Inside = 22,
        Substitute = 18,
        Resize = 8,
        /// Changes the length and not its bytes.
        WrongLength = 5,
        /// Removes a record: the length, its bytes, and perhaps a type before them or flags after.
        Drop = 7,
        Repeat = 7,
        Borrow = 12,
        /// A copy of a record, with another type and other bytes.
        Invent = 10,
        /// Treats a zero as the length of an empty field, and gives that content: `00` becomes `01 61`.
        Populate = 11,
    }
}

/// A length's record. Unless a list shows where that starts, its bounds are a guess.
fn record(length: &Length, size: usize, random: &mut Random) -> Range<usize> {
    if length.start < length.place.start {
        return length.start..length.body.end;
    }
    let (before, after) = RECORD_MARGINS[random.below(RECORD_MARGINS.len())];
    length.start.saturating_sub(before)..size.min(length.body.end + after)
}

/// A length that encloses no other, if one of a few draws finds such.
fn any_leaf<'a>(layout: &'a Layout, random: &mut Random) -> Option<&'a Length> {
    let is_leaf = |&at: &usize| {
        let next = layout.lengths.get(at + 1);
        next.is_none_or(|next| next.place.start >= layout.lengths[at].body.end)
    };
    let at = (0..LEAF_DRAWS).map(|_| random.below(layout.lengths.len())).find(is_leaf)?;
    layout.lengths.get(at)
}

/// The name or key that all messages of a run get, so that they act on the same object. It may be none.
#[derive(Default)]
pub struct OneName(Vec<u8>);

impl OneName {
    /// Takes one from the conversation, with this `chance` in percent.
    pub fn choose(&mut self, chance: usize, mutator: &mut Mutator, material: Material<'_>) {
        let name = mutator.random.chance(chance).then(|| mutator.any_name(material)).flatten();
        name.unwrap_or_default().clone_into(&mut self.0);
    }

    /// Puts it into the draft's last message.
    pub fn give(&self, mutator: &mut Mutator, draft: &mut Draft) {
        mutator.adapt(draft, Some(&self.0[..]).filter(|it| !it.is_empty()));
    }
}

impl Mutator {
    pub(super) fn mutate_fields(&mut self, message: &mut Vec<u8>, material: Material<'_>) {
        let mut piece = std::mem::take(&mut self.part);
        for _ in 0..1 + usize::from(self.random.chance(TWO_CHANGES_CHANCE)) {
            piece.clear();
            self.change_field(message, &mut piece, material);
        }
        self.part = piece;
    }

    /// A name, a key or a path that the conversation has.
    pub fn any_name<'a>(&mut self, material: Material<'a>) -> Option<&'a [u8]> {
        let random = &mut self.random;
        let message = if random.chance(RECENT_NAME_CHANCE) {
            material.earlier(random)
        } else {
            material.own(random)
        };
        Some(&message[self.name_in(message)?]).filter(|name| name.len() <= LONGEST_NAME)
    }

    /// Puts `name` in place of one in the draft's last message, so that both act on the same object.
    pub fn adapt(&mut self, draft: &mut Draft, name: Option<&[u8]>) {
        let Some((message, name)) = draft.last_message().zip(name) else { return };
        if let Some(old) = self.name_in(message) {
            self.fields.layout(message).splice(message, old.clone(), name, &old);
        }
    }

    /// Where `message` has a name, a key or a path.
    fn name_in(&mut self, message: &[u8]) -> Option<Range<usize>> {
        let is_first = self.random.chance(FIRST_NAME_CHANCE);
        if starts_as_text(message) {
            let first = memchr::memchr(b' ', message).filter(|_| is_first);
            let first = first.map(|at| argument_at(message, at + 1));
            return first.or_else(|| Some(any_argument(message, &mut self.random)));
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
        let leaf = if self.random.coin() { any_leaf(&layout, &mut self.random) } else { None };
        let (length, change) =
            (leaf.or(self.random.pick(&layout.lengths)), Change::draw(&mut self.random));
        let Some(length) = length.filter(|_| !matches!(change, Change::Populate)) else {
            return self.populate(message, piece, material);
        };
        let body = length.body.start.max(length.place.end)..length.body.end;
        let whole = record(length, message.len(), &mut self.random);
        let around = length.place.start..length.body.end;
        let beside = if self.random.coin() { whole.start } else { whole.end };
        let (range, scope) = match change {
            Change::WrongLength => {
                let (value, random) = (length.body.len(), &mut self.random);
                let longer = value + random.size(1 << 16);
                let wrong = [0, value + 1, value.saturating_sub(1), longer, 0xffff_ffff];
                let growth = length.set(message, wrong[random.below(wrong.len())]);
                return layout.adjust(message, growth, |outer| outer.encloses(&around));
            }
            Change::Inside | Change::Populate => {
                piece.extend(&message[body.clone()]);
                for _ in 0..self.random.size(3) {
                    self.change(piece, body.len() + GROWTH, material.donors);
                }
                (body.clone(), body)
            }
            Change::Substitute => {
                self.add_body(piece, &message[body.clone()], material);
                (body.clone(), body)
            }
            Change::Resize if self.random.coin() => {
                (body.start + self.random.below(body.len())..body.end, body)
            }
            Change::Resize => {
                let is_huge = self.random.chance(HUGE_CHANCE) && length.place.len() != 2;
                let count = match is_huge {
                    true => HUGE_MESSAGE >> (3 * self.random.below(2)),
                    false => self.random.size(self.longest_stretch()),
                };
                let from = self.random.below(body.len());
                let pattern = message[body.clone()].get(from..).filter(|_| self.random.coin());
                let pattern = pattern.filter(|pattern| !pattern.is_empty()).unwrap_or(b"A");
                let missing = count.saturating_sub(message.len()).max(1);
                piece.extend(pattern.iter().cycle().take(missing));
                (body.end..body.end, body)
            }
            Change::Drop => (whole, around),
            Change::Insert => {
                piece.resize(self.random.size(4), 0);
                *piece.last_mut().unwrap_or(&mut 0) = self.random.below(3) as u8;
                (beside..beside, around)
            }
            Change::Repeat => {
                let most = if self.random.chance(FEW_COPIES_CHANCE) { 2 } else { MOST_COPIES };
                for _ in 0..self.random.size(most).min(MAX_MESSAGE / whole.len().max(1)) {
                    piece.extend(&message[whole.clone()]);
                }
                (whole.end..whole.end, around)
            }
            Change::Borrow => {
                self.add_record(piece, material);
                let replaces = self.random.chance(REPLACE_RECORD_CHANCE);
                (if replaces { whole } else { beside..beside }, around)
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

    fn populate(&mut self, message: &mut Vec<u8>, piece: &mut Vec<u8>, material: Material<'_>) {
        let layout = self.fields.layout(message);
        let zeros = || (0..message.len().min(SCANNED_BYTES)).filter(|&at| message[at] == 0);
        let zero = zeros().nth(self.random.below(zeros().count()));
        let range = match zero.filter(|_| self.random.chance(FILL_ZERO_CHANCE)) {
            Some(at) => at..at + 1,
            None => message.len()..message.len(),
        };
        piece.extend((range.is_empty() && self.random.chance(WIDE_LENGTH_CHANCE)).then_some(0));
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
            layout.splice(message, range.clone(), piece, &range);
        }
    }

    /// Adds bytes for a length to count in place of `old`.
    fn add_body(&mut self, piece: &mut Vec<u8>, old: &[u8], material: Material<'_>) {
        let other = match self.random.below(8) {
            0 => return,
            1 | 2 => return self.add_small_bytes(piece),
            3 if self.mix.has(Mutation::Text) => return self.add_word(piece, old),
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
        if random.coin() {
            piece.resize(start + count - 1, 0);
            return piece.push((random.size(256) - 1) as u8);
        }
        piece.extend(random.coin().then_some(0));
        piece.push(count as u8);
        piece.extend((0..count).map(|_| b'a' + random.below(4) as u8));
    }
}
