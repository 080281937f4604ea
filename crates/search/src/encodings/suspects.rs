//! Picks the regions in which an operand stands, and says how to test each.

use std::cmp::Reverse;

use memchr::memmem;
use rustc_hash::FxHashSet;
use statewalk_model::Comparison;

use super::candidates::{Candidate, LARGEST_MESSAGE, candidates};
use super::masks::{self, Differences};
use super::operand::{Operand, operands};
use super::region::{Decoded, Kind, Region};
use crate::fields::Fields;

/// Bounds the work for one log.
const MOST_OPERANDS: usize = 1024;
/// The most places at which one operand is taken to stand.
const MOST_PLACES: usize = 8;
/// So many bytes of an operand are seldom in a region by chance. Fewer must be at the start of
/// one that looks encoded, or be a string and start one that is as short.
const TELLING_BYTES: usize = 3;
/// So many are looked for, as the rest of a `memcmp` may lie past the end of the region.
const SOUGHT_BYTES: usize = 4;
/// The same under a mask with an unknown key, where the first bytes only give the key.
const SOUGHT_MASKED_BYTES: usize = 8;
/// Values for the changed byte. Few parsers stop at them, they need an escape, and as the last of a
/// group of base64 they give a digit on which its alphabets differ. They have a letter in hex.
const MARKS: [u8; 2] = [b'~', b'>'];

/// A region, and an operand that stands in its contents.
#[derive(Clone, Debug)]
pub struct Suspect {
    pub region: Region,
    pub site: u32,
    /// Where the operand is in the contents, and as much of it as is there.
    at: usize,
    operand: Vec<u8>,
}

impl Suspect {
    fn new(region: Region, contents: &[u8], at: usize, operand: &Operand) -> Option<Self> {
        let pairs = contents.get(at..)?.iter().zip(&operand.bytes);
        let shared = pairs.take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
        let (site, operand) = (operand.site, operand.bytes[..shared].to_vec());
        (shared > 0).then_some(Self { region, site, at, operand })
    }

    /// The index of the operand's byte that the test changes, and its new value.
    fn change(&self) -> (usize, u8) {
        let index = (2 - self.at % 3).min(self.operand.len() - 1);
        (index, MARKS[usize::from(self.operand[index] == MARKS[0])])
    }

    /// The message with one decoded byte of the operand changed.
    pub fn test(&self, decoded: &Decoded, fields: &mut Fields) -> Vec<u8> {
        let ((index, mark), mut contents) = (self.change(), decoded.contents.clone());
        contents[self.at + index] = mark;
        decoded.message_with(&contents, fields)
    }

    /// Whether the operand has followed that change, in the log of the test's run.
    pub fn is_confirmed_by(&self, log: &[Comparison]) -> bool {
        let ((index, mark), mut expected) = (self.change(), self.operand.clone());
        expected[index] = mark;
        log.iter().filter(|it| it.site == self.site).flat_map(operands).any(
            |Operand { bytes, .. }| {
                bytes
                    .get(..expected.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(&expected))
            },
        )
    }
}

/// The suspects in a message whose run has made `log`, those with the longest operands first.
pub fn suspects(message: &[u8], log: &[Comparison]) -> Vec<Suspect> {
    let searched = &message[..message.len().min(LARGEST_MESSAGE)];
    let (haystack, differences) = (Haystack::of(message), Differences::of(searched));
    let (raw, mut seen) = (searched.to_ascii_lowercase(), FxHashSet::default());
    let all = log.iter().flat_map(operands);
    let all = all.filter(|it| seen.insert((it.bytes.clone(), it.is_integer, it.wants_escape)));
    let mut found = Vec::new();
    for operand in all.take(MOST_OPERANDS) {
        let sought = start_of(&operand.bytes, SOUGHT_BYTES).to_ascii_lowercase();
        if sought.len() < TELLING_BYTES {
            found.extend(haystack.starting_with(&operand));
        } else if sought.iter().any(|&byte| byte != sought[0]) {
            let whole = start_of(&operand.bytes, usize::MAX).to_ascii_lowercase();
            let is_raw = memmem::find(&raw, &whole).is_some();
            // An operand that stands as it is may still come through a decoder of escapes.
            let is_hidden = |it: &Suspect| {
                memmem::find(&raw, &it.operand.to_ascii_lowercase()).is_none()
                    || operand.wants_escape && matches!(it.region.kind, Kind::Percent | Kind::Form)
            };
            found.extend(haystack.holding(&sought, &operand).filter(is_hidden));
            let masked = start_of(&operand.bytes, SOUGHT_MASKED_BYTES);
            if !is_raw && let Some((at, period)) = differences.find(masked) {
                found.extend(under_mask(message, at, &operand, period));
            }
        }
    }
    found.sort_by_key(|it| Reverse((it.operand.len(), it.region.count.is_some())));
    found
}

/// The suspects that show when the bits `flipped` are changed in the byte at `at`: an operand has
/// changed in the same bits, yet is not that byte. This finds a mask whose key does not repeat.
pub fn suspects_from_flip(
    message: &[u8],
    (at, flipped): (usize, u8),
    [before, after]: [&[Comparison]; 2],
) -> Vec<Suspect> {
    // The logs go alike up to the first comparison that sees the change.
    let pairs = before.iter().zip(after).take_while(|(old, new)| old.site == new.site);
    let raw = message.to_ascii_lowercase();
    let pairs = pairs.filter(|(old, new)| old.operands != new.operands);
    let pairs = pairs.flat_map(|(old, new)| operands(old).zip(operands(new))).take(MOST_OPERANDS);
    let suspects = pairs.filter_map(|(old, new)| {
        let (index, bits) = only_difference(&old.bytes, &new.bytes)?;
        let (start, size) = (at.checked_sub(index)?, old.bytes.len());
        let is_raw = || memmem::find(&raw, &old.bytes.to_ascii_lowercase()).is_some();
        let is_masked = bits == flipped && !old.bytes[index].eq_ignore_ascii_case(&message[at]);
        (is_masked && size >= TELLING_BYTES && !is_raw())
            .then(|| under_mask(message, start, &old, size))?
    });
    suspects.collect()
}

/// The index of the one byte in which two strings of one size differ, and the bits that do.
pub fn only_difference(first: &[u8], second: &[u8]) -> Option<(usize, u8)> {
    let differences = first.iter().zip(second).map(|(a, b)| a ^ b).enumerate();
    let mut differences = differences.filter(|&(_, bits)| bits != 0);
    differences.next().filter(|_| first.len() == second.len() && differences.next().is_none())
}

fn under_mask(message: &[u8], at: usize, operand: &Operand, period: usize) -> Option<Suspect> {
    let region = masks::around(message, at, &operand.bytes, period);
    let (contents, at) = (region.decode(message)?, at - region.range.start);
    // A key of zeros is none, and one that only changes the case of letters is the target's doing.
    let is_key = region.key.iter().any(|&byte| byte & !0x20 != 0);
    Suspect::new(region, &contents, at, operand).filter(|_| is_key)
}

/// At most `most` bytes, and none from the end of a string on.
fn start_of(operand: &[u8], most: usize) -> &[u8] {
    let end = memchr::memchr(0, operand).filter(|&end| end >= TELLING_BYTES);
    &operand[..end.unwrap_or(operand.len()).min(most)]
}

/// The contents of all candidates one after another and in lower case, for one search to cover them.
#[derive(Default)]
struct Haystack {
    bytes: Vec<u8>,
    /// Each candidate, after the offset of its contents.
    parts: Vec<(usize, Candidate)>,
    /// The indices of the parts that look encoded, and of those too short to look like anything.
    likely: Vec<usize>,
    short: Vec<usize>,
}

impl Haystack {
    fn of(message: &[u8]) -> Self {
        let mut all = Self::default();
        for candidate in candidates(message) {
            let Some(contents) = candidate.region.decode(message) else { continue };
            all.likely.extend(candidate.is_likely.then_some(all.parts.len()));
            let is_short = contents.len() < TELLING_BYTES
                && contents != message[candidate.region.range.clone()];
            all.short.extend(is_short.then_some(all.parts.len()));
            all.parts.push((all.bytes.len(), candidate));
            all.bytes.extend(contents.iter().map(u8::to_ascii_lowercase));
        }
        all
    }

    fn suspect(&self, part: usize, at: usize, operand: &Operand) -> Option<Suspect> {
        let (start, candidate) = &self.parts[part];
        let end = self.parts.get(part + 1).map_or(self.bytes.len(), |(next, _)| *next);
        let contents = &self.bytes[*start..end];
        let starts = contents.get(at - start)?.eq_ignore_ascii_case(&operand.bytes[0]);
        starts.then(|| Suspect::new(candidate.region.clone(), contents, at - start, operand))?
    }

    fn holding(&self, sought: &[u8], operand: &Operand) -> impl Iterator<Item = Suspect> {
        let suspects = memmem::find_iter(&self.bytes, sought).take(MOST_PLACES).filter_map(|at| {
            self.suspect(self.parts.partition_point(|(start, _)| *start <= at) - 1, at, operand)
        });
        suspects.filter(|it| it.operand.len() >= TELLING_BYTES)
    }

    fn starting_with(&self, operand: &Operand) -> impl Iterator<Item = Suspect> {
        let short = if operand.is_integer { &[][..] } else { &self.short };
        let suspects = self
            .likely
            .iter()
            .chain(short)
            .filter_map(|&it| self.suspect(it, self.parts[it].0, operand));
        suspects.filter(|it| it.operand.len() == operand.bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(kind: u16, first: &[u8], second: &[u8]) -> [Comparison; 1] {
        let lengths = [first.len() as u8, second.len() as u8];
        let mut comparison = Comparison { site: 1, kind, lengths, operands: [[0; 32]; 2] };
        comparison.operands[0][..first.len()].copy_from_slice(first);
        comparison.operands[1][..second.len()].copy_from_slice(second);
        [comparison]
    }

    /// The message with `seen` replaced by `wanted` in the first suspect.
    fn solved(message: &[u8], seen: &[u8], wanted: &[u8]) -> Vec<u8> {
        let suspect = suspects(message, &compared(Comparison::STRING, seen, wanted)).remove(0);
        let decoded = Decoded::new(message, suspect.region).unwrap();
        let mut contents = decoded.contents.clone();
        contents.splice(suspect.at..suspect.at + seen.len(), wanted.iter().copied());
        decoded.message_with(&contents, &mut Fields::new(true))
    }

    fn frame(header: &[u8], payload: &[u8]) -> Vec<u8> {
        let key = [0x37, 0xfa, 0x21, 0x3d];
        let masked = payload.iter().zip(key.iter().cycle()).map(|(byte, key)| byte ^ key);
        header.iter().copied().chain(key).chain(masked).collect()
    }

    #[test]
    fn base64_is_found_at_any_alignment() {
        for prefix in ["", "v", "v1", "/t/"] {
            for [old, new] in
                [["YW5uYQ==", "cm9vdHM="], ["AGFubmE=", "AHJvb3Rz"], ["AABhbm5h", "AAByb290cw=="]]
            {
                let line = |digits| format!("AUTH {prefix}{digits}\r\n").into_bytes();
                let found = solved(&line(old), b"anna", b"roots");
                assert!(found.ends_with(format!("{new}\r\n").as_bytes()), "{prefix} {old}");
            }
        }
    }

    #[test]
    fn a_frame_gets_a_count_of_the_right_width() {
        let (short, long) = (frame(b"\x81\x84", b"ping"), frame(b"\x81\xfe\0\x82", &[b'x'; 130]));
        assert_eq!(solved(&short, b"ping", b"x"), frame(b"\x81\x81", b"x"));
        let suspect = suspects(&short, &compared(Comparison::STRING, b"ping", b"x")).remove(0);
        let decoded = Decoded::new(&short, suspect.region).unwrap();
        assert_eq!(decoded.message_with(&[b'x'; 130], &mut Fields::new(true)), long);
    }

    #[test]
    fn a_frame_is_found_among_others() {
        let around = |frame: Vec<u8>| {
            [&b"GET / HTTP/1.1\r\nHost: somewhere\r\n\r\n"[..], &frame, b"\x89\0"].concat()
        };
        let found = solved(&around(frame(b"\x81\x8b", b"a subscribe")), b"subscribe", b"quit");
        assert_eq!(found, around(frame(b"\x81\x86", b"a quit")));
    }

    #[test]
    fn a_key_that_does_not_repeat_shows_in_a_flipped_bit() {
        let [before, after] =
            [b"ping", b"phng"].map(|it| compared(Comparison::MEMORY, it, b"quit"));
        let message = b"\x01\x90\x15\xc3\x7b";
        let suspect = suspects_from_flip(message, (2, 1), [&before, &after]).remove(0);
        assert_eq!(suspect.region.decode(message).unwrap(), b"ping");
        assert!(suspects_from_flip(b"\x01ping", (2, 1), [&before, &after]).is_empty());
    }

    #[test]
    fn only_an_operand_that_follows_the_change_confirms() {
        let log = |seen| compared(Comparison::STRING, seen, b"root");
        let suspect = suspects(b"ID 616e6e61\n", &log(b"anna")).remove(0);
        let decoded = Decoded::new(b"ID 616e6e61\n", suspect.region.clone()).unwrap();
        assert_eq!(suspect.test(&decoded, &mut Fields::new(true)), b"ID 616e7e61\n");
        assert!(suspect.is_confirmed_by(&log(b"an~a")) && !suspect.is_confirmed_by(&log(b"anna")));
    }

    #[test]
    fn an_operand_that_stands_as_it_is_makes_no_suspect() {
        let message = b"GET /files/index.html HTTP/1.1\r\nHost: localhost\r\n\r\n";
        assert!(
            suspects(message, &compared(Comparison::STRING, b"/files/index.html", b"/status"))
                .is_empty()
        );
        assert!(suspects(message, &compared(Comparison::STRING, b"host", b"range")).is_empty());
    }
}
