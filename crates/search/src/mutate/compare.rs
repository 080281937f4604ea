//! Turns the comparisons that a message failed into edits that may pass them.

use std::hash::BuildHasher;
use std::io::Write;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashSet};
use statewalk_model::Comparison;

use super::tokens::Tokens;
use crate::fields::framing::{is_text, line_ending, replace, word_at};
use crate::fields::{Layout, Length};
use crate::random::Random;
use crate::tuning::*;

/// Holds an operand with a separator, or an integer in decimal.
const CAPACITY: usize = 40;
/// Most comparisons are not about the message, so this many are looked at for each edit wanted.
const LOOKS_PER_EDIT: usize = 4;
/// An operand up to this is not taken for the message's size: too many other things are as small.
const SMALL_SIZE: i64 = 16;
/// The most bytes that are added to a message whose own size the target compares.
const MOST_ADDED: i64 = 256;
/// A read of more than this, which would fill up the target's first read, is not for the message.
const LARGE_READ: usize = 4 * HEADER_BYTES;
/// Values next to the wanted one, and sizes of fields, are tried at only so many places.
const COSTLY_PLACES: usize = 2;

/// Replaces a range of a message.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Edit {
    at: usize,
    removed: usize,
    bytes: [u8; CAPACITY],
    len: usize,
    /// Filler to add after `bytes`.
    padding: usize,
    filler: u8,
    /// Whether length fields follow the change of size.
    repair: bool,
}

impl Edit {
    fn new(range: Range<usize>, new: &[u8], padding: usize) -> Self {
        let mut bytes = [0; CAPACITY];
        bytes[..new.len()].copy_from_slice(new);
        let (at, removed, len) = (range.start, range.len(), new.len());
        Self { at, removed, bytes, len, padding, filler: b'A', repair: false }
    }

    pub fn keeps_size(&self) -> bool {
        self.removed == self.len + self.padding
    }

    /// Applies it where it fits, also to another message than the one it was made for.
    pub fn apply(&self, message: &mut Vec<u8>) {
        let at = self.at.min(message.len());
        replace(message, at..message.len().min(at + self.removed), &self.bytes[..self.len]);
    }

    /// Applies it to the message that it was made for, which has `layout`.
    pub fn apply_exactly(&self, layout: &Layout, message: &mut Vec<u8>) {
        self.apply(message);
        message.resize(message.len() + self.padding, self.filler);
        message[self.at + self.len..].rotate_right(self.padding);
        if self.repair {
            let growth = (self.len + self.padding) as isize - self.removed as isize;
            layout.adjust(message, growth, |length| self.is_counted_by(length));
        }
    }

    fn is_counted_by(&self, length: &Length) -> bool {
        length.encloses(&(self.at..self.at + self.removed))
    }
}

#[derive(Default)]
pub struct Solver {
    /// Whether a name that is missing from a folder gives way to those that are there.
    pub uses_names: bool,
    edits: Vec<Edit>,
    /// Hashes of the comparisons and edits that this batch has had.
    done: FxHashSet<u64>,
    /// How often each comparison was worked on in the whole search, by hash.
    tried: Vec<u8>,
    order: Vec<(usize, usize)>,
    /// The large values that the target has compared a message's size with.
    pub size_limits: Vec<usize>,
}

impl Solver {
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// Starts a batch.
    pub fn reset(&mut self) {
        self.edits.clear();
        self.done.clear();
    }

    /// Makes about `most` edits of `message`, for the least tried comparisons first. Without a
    /// layout, none is for the sake of a length.
    pub fn solve(
        &mut self,
        (message, layout): (&[u8], Option<&Layout>),
        log: &[Comparison],
        most: usize,
        tokens: &mut Tokens,
        random: &mut Random,
    ) {
        self.learn_size_limits(message, log, random);
        let Self { edits, done, tried, order, uses_names, .. } = self;
        tried.resize(TRIED_SLOTS, 0);
        edits.clear();
        order.clear();
        let rank = |comparison| usize::from(tried[slot(comparison)]) << 16 | random.below(1 << 16);
        let is_wanted =
            |&(_, index): &(usize, usize)| *uses_names || log[index].kind != Comparison::MISSING;
        order.extend(log.iter().map(rank).zip(0..).filter(is_wanted));
        order.sort_unstable();
        let first_read = log.iter().find(|it| it.kind == Comparison::READ && it.lengths[0] == 4);
        let first_read = first_read.map_or(0, |read| signed(read.operand(0)) as usize);
        let mut editor = Editor { message, layout, first_read, edits, done, tokens, random };
        for comparison in order.iter().take(LOOKS_PER_EDIT * most).map(|&(_, index)| &log[index]) {
            if editor.edits.len() >= most {
                break;
            }
            let operands = [comparison.operand(0), comparison.operand(1)];
            if editor.done.insert(FxBuildHasher.hash_one((comparison.kind, operands))) {
                editor.comparison(comparison.kind, operands);
            }
            tried[slot(comparison)] = tried[slot(comparison)].saturating_add(1);
        }
    }

    fn learn_size_limits(&mut self, message: &[u8], log: &[Comparison], random: &mut Random) {
        let sizes = [message.len(), message.len() - line_ending(message).len()];
        let is_size = |value: i64| value > SMALL_SIZE && sizes.contains(&(value as usize));
        for comparison in log {
            let [first, second] = [comparison.operand(0), comparison.operand(1)];
            if !matches!(comparison.kind, Comparison::INTEGER | Comparison::CONSTANT)
                || ![first, second].iter().all(|operand| (2..=8).contains(&operand.len()))
            {
                continue;
            }
            let (first, second) = (signed(first), signed(second));
            let limit = first.max(second) as usize;
            if is_size(first.min(second))
                && (MIN_STRETCH..=MAX_MESSAGE).contains(&limit)
                && !self.size_limits.contains(&limit)
            {
                if self.size_limits.len() == SIZE_LIMITS {
                    self.size_limits.swap_remove(random.below(SIZE_LIMITS));
                }
                self.size_limits.push(limit);
            }
        }
    }
}

/// The comparison's counter in `tried`. It tells apart the cases of a switch and the rows of a
/// table, but not the values of variables.
fn slot(comparison: &Comparison) -> usize {
    let operands = match comparison.kind {
        Comparison::INTEGER => [&[][..]; 2],
        Comparison::CONSTANT => [comparison.operand(0), &[]],
        _ => [comparison.operand(0), comparison.operand(1)],
    };
    FxBuildHasher.hash_one((comparison.site, operands)) as usize % TRIED_SLOTS
}

struct Editor<'a> {
    message: &'a [u8],
    layout: Option<&'a Layout>,
    first_read: usize,
    edits: &'a mut Vec<Edit>,
    done: &'a mut FxHashSet<u64>,
    tokens: &'a mut Tokens,
    random: &'a mut Random,
}

impl Editor<'_> {
    fn comparison(&mut self, kind: u16, [first, second]: [&[u8]; 2]) {
        match kind {
            Comparison::CONSTANT => self.integer(second, first, true),
            Comparison::INTEGER => {
                self.integer(second, first, false);
                self.integer(first, second, false);
            }
            Comparison::SEARCH => self.guess(second),
            Comparison::READ if self.layout.is_some() => self.short_read(first, second),
            Comparison::READ => {}
            Comparison::MISSING => _ = self.text(first, second, false),
            _ => {
                // Nothing says which operand came from the message.
                let overruns = kind == Comparison::MEMORY;
                if !(self.text(first, second, overruns) | self.text(second, first, overruns)) {
                    self.guess(first);
                    self.guess(second);
                }
            }
        }
    }

    fn integer(&mut self, seen: &[u8], wanted: &[u8], constant: bool) {
        let width = seen.len();
        if !(1..=8).contains(&width) || wanted.len() != width {
            return;
        }
        let (seen, wanted) = (signed(seen), signed(wanted));
        // The target may have widened a narrower field, with or without its sign.
        let fits = |value: i64, bytes: usize| {
            bytes == width || value >> (8 * bytes) == 0 || value >> (8 * bytes - 1) == -1
        };
        let narrowest = (1..=width).find(|&bytes| fits(seen, bytes) && fits(wanted, bytes));
        let widths = [8, 4, 3, 2, 1].into_iter().filter(|&bytes| bytes <= width);
        for bytes in widths.filter(|&bytes| Some(bytes) >= narrowest) {
            for big_endian in [false, true].into_iter().take(bytes.min(2)) {
                let encode = |value: i64| match big_endian {
                    true => (value << (64 - 8 * bytes)).to_be_bytes(),
                    false => value.to_le_bytes(),
                };
                let pattern = encode(seen);
                let places =
                    self.places([pattern[0]; 2], |rest| rest.starts_with(&pattern[..bytes]));
                for (nth, at) in places.enumerate() {
                    self.add(at..at + bytes, &encode(wanted)[..bytes], 0);
                    // The comparison may be for order. Single bytes get there by chance.
                    if bytes > 1 && nth < COSTLY_PLACES {
                        self.add(at..at + bytes, &encode(wanted.wrapping_add(1))[..bytes], 0);
                        self.add(at..at + bytes, &encode(wanted.wrapping_sub(1))[..bytes], 0);
                    }
                    if constant && !fits(wanted, 1) && Some(bytes) == narrowest {
                        self.tokens.learn(&encode(wanted)[..bytes], self.random);
                    }
                }
            }
        }
        let unsigned = |value: i64| i128::from(value as u64 & u64::MAX >> (64 - 8 * width));
        self.decimal(unsigned(seen), unsigned(wanted));
        if seen < 0 || wanted < 0 {
            self.decimal(seen.into(), wanted.into());
        }
        self.resize(seen, wanted);
        self.resize_fields(seen, wanted);
    }

    /// Gives the target the bytes that it waits for, or has it ask for fewer.
    fn short_read(&mut self, wanted: &[u8], present: &[u8]) {
        let [4, 4] = [wanted.len(), present.len()] else { return };
        let (missing, end) = (signed(wanted) as usize, self.message.len());
        // Its first read shows what it asks for between messages, such as a whole buffer.
        let is_idle = missing == self.first_read
            || missing.wrapping_add(end) == self.first_read && missing > LARGE_READ;
        if signed(present) > 0 {
            self.integer(wanted, present, false);
        } else if missing <= MOST_PADDING && !is_idle {
            for filler in [0, b'A'] {
                self.push(Edit { filler, ..Edit::new(end..end, b"", missing) });
            }
        }
    }

    /// If `seen` is what some length holds, makes its bytes as many as `wanted`, or one more.
    fn resize_fields(&mut self, seen: i64, wanted: i64) {
        let lengths = self.layout.into_iter().flat_map(|layout| &layout.lengths);
        let lengths = lengths.filter(|length| length.body.len() as i64 == seen);
        let Ok(wanted @ 0..=MOST_PADDING) = usize::try_from(wanted) else { return };
        for Length { place, body, .. } in lengths.take(COSTLY_PLACES) {
            for size in [wanted, wanted + 1] {
                let kept = (body.start + size).clamp(body.start.max(place.end), body.end);
                let edit = Edit::new(kept..body.end, b"", size.saturating_sub(body.len()));
                self.push(Edit { repair: true, ..edit });
            }
        }
    }

    fn decimal(&mut self, seen: i128, wanted: i128) {
        let (mut old, mut new) = ([0; CAPACITY], [0; CAPACITY]);
        let (message, old) = (self.message, digits(seen, &mut old));
        let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
        let whole = |rest: &[u8]| {
            let before = || message[..message.len() - rest.len()].iter().rfind(|&&it| it != b'0');
            rest.starts_with(old) && !is_digit(rest.get(old.len())) && !is_digit(before())
        };
        for at in self.places([old[0]; 2], whole) {
            for value in [wanted, wanted + 1, wanted - 1] {
                self.add(at..at + old.len(), digits(value, &mut new), 0);
            }
        }
    }

    /// If `seen` may be the size of the message or of its line, makes that size `wanted`.
    fn resize(&mut self, seen: i64, wanted: i64) {
        let end = self.message.len() - line_ending(self.message).len();
        let is_size = seen == end as i64 || seen == self.message.len() as i64;
        match wanted.saturating_sub(seen) {
            more @ 1..=MOST_ADDED if is_size => {
                self.add(end..end, b"", more as usize);
                self.add(end..end, b"", more as usize + 1);
            }
            fewer @ ..=-1 if is_size && fewer.unsigned_abs() <= end as u64 => {
                self.add(end - fewer.unsigned_abs() as usize..end, b"", 0);
            }
            _ => {}
        }
    }

    /// Replaces `seen`, in any case of letters, with `wanted`. Returns whether it was found.
    fn text(&mut self, seen: &[u8], wanted: &[u8], overruns: bool) -> bool {
        let (message, mut found) = (self.message, false);
        let shared = |rest: &[u8]| {
            rest.iter().zip(seen).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count()
        };
        // A fixed number of bytes can reach past the message, or past the end of its line.
        let matches = |rest: &[u8]| match shared(rest) {
            0 => false,
            count if count == seen.len() => true,
            count => overruns && (count == rest.len() || seen[count] == 0),
        };
        let Some(first) = seen.first() else { return false };
        for at in self.places([first.to_ascii_lowercase(), first.to_ascii_uppercase()], matches) {
            let end = at + shared(&message[at..]);
            let word = word_at(message, at).end;
            let line = (message.len() - line_ending(message).len()).max(at);
            self.add(at..end, wanted, 0);
            self.add(at..word, wanted, 0);
            self.add(at..end.min(line), wanted, 0);
            // The lengths may be compared where that is not logged.
            self.add(at..line, wanted, 0);
            self.add(at..message.len(), wanted, 0);
            if overruns {
                self.add(at..at, wanted, 0);
            }
            found = true;
        }
        if found {
            self.tokens.learn(wanted, self.random);
        }
        found
    }

    /// Puts `wanted` where a keyword or a missing argument is likeliest.
    fn guess(&mut self, wanted: &[u8]) {
        if wanted.is_empty() {
            return;
        }
        let message = self.message;
        let end = message.len() - line_ending(message).len();
        let anywhere = word_at(message, self.random.below(end + 1));
        for range in [word_at(message, 0), word_at(message, end), end..end, anywhere] {
            self.add(range, wanted, 0);
        }
        let mut spaced = [b' '; CAPACITY];
        spaced[1..=wanted.len()].copy_from_slice(wanted);
        self.add(end..end, &spaced[..=wanted.len()], 0);
        if is_text(wanted) {
            self.tokens.learn(wanted, self.random);
        }
    }

    /// Some offsets from which the rest of the message starts with one of `firsts` and passes
    /// `test`: the first, and a fair sample of the next.
    fn places<F: Fn(&[u8]) -> bool>(
        &mut self,
        firsts: [u8; 2],
        test: F,
    ) -> impl Iterator<Item = usize> + use<F> {
        let (mut places, mut count) = ([0; PLACES], 0);
        let searched = &self.message[..self.message.len().min(SEARCHED_BYTES)];
        let starts = memchr::memchr2_iter(firsts[0], firsts[1], searched).take(SEARCHED_PLACES);
        for at in starts.filter(|&at| test(&self.message[at..])) {
            let slot = if count < PLACES { count } else { 1 + self.random.below(count) };
            if let Some(place) = places.get_mut(slot) {
                *place = at;
            }
            count += 1;
        }
        places.into_iter().take(count)
    }

    fn add(&mut self, range: Range<usize>, new: &[u8], padding: usize) {
        let edit = Edit::new(range, new, padding);
        self.push(edit);
        let mut lengths = self.layout.iter().flat_map(|layout| &layout.lengths);
        if !edit.keeps_size() && lengths.any(|length| edit.is_counted_by(length)) {
            self.push(Edit { repair: true, ..edit });
        }
    }

    fn push(&mut self, edit: Edit) {
        let (size, Edit { at, removed, len, padding, .. }) = (self.message.len(), edit);
        let unchanged = padding == 0 && self.message[at..at + removed] == edit.bytes[..len];
        if !unchanged
            && size - removed + len + padding <= MAX_MESSAGE.max(size)
            && self.done.insert(FxBuildHasher.hash_one(edit))
        {
            self.edits.push(edit);
        }
    }
}

/// Reads a little-endian integer of 1 to 8 bytes, with its sign.
fn signed(bytes: &[u8]) -> i64 {
    let mut wide = [0; 8];
    wide[8 - bytes.len()..].copy_from_slice(bytes);
    i64::from_le_bytes(wide) >> (64 - 8 * bytes.len())
}

fn digits(value: i128, buffer: &mut [u8; CAPACITY]) -> &[u8] {
    let mut rest = &mut buffer[..];
    // The longest value has 40 characters.
    _ = write!(rest, "{value}");
    let len = CAPACITY - rest.len();
    &buffer[..len]
}
