//! Changes to a flight, told apart from its bytes, which differ from one conversation to the next.

use std::ops::Range;

/// What becomes of a flight on its way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// The flight has these parts replaced. They are in order and do not overlap.
    Splices(Vec<Splice>),
    /// The flight is dropped.
    Drop,
    /// The flight is delivered, and stays queued to be delivered again.
    Repeat,
    /// These bytes arrive in its place.
    Replace(Vec<u8>),
}

/// Replaces part of a flight.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Splice {
    /// The part, in the flight as it came. What lies past the end counts as the end.
    pub range: Range<usize>,
    /// What takes its place.
    pub bytes: Vec<u8>,
}

/// This many equal bytes in a row show that a flight and its mutant are in step again.
const ANCHOR: usize = 8;

impl Edit {
    /// No change.
    pub const NONE: Self = Self::Splices(Vec::new());

    /// Appends what arrives of `flight` to `out`.
    pub fn apply(&self, flight: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Drop => {}
            Self::Repeat => out.extend_from_slice(flight),
            Self::Replace(bytes) => out.extend_from_slice(bytes),
            Self::Splices(splices) => {
                let mut at = 0;
                for Splice { range, bytes } in splices {
                    let start = range.start.clamp(at, flight.len());
                    out.extend_from_slice(&flight[at..start]);
                    out.extend_from_slice(bytes);
                    at = range.end.clamp(start, flight.len());
                }
                out.extend_from_slice(&flight[at..]);
            }
        }
    }

    /// An edit that makes `mutant` of `flight`, and leaves alone as much as it can: those bytes
    /// may be a nonce or a key, which must stay live.
    pub fn between(flight: &[u8], mutant: &[u8]) -> Self {
        let mut splices: Vec<Splice> = Vec::new();
        let (mut old, mut new, mut kept) = (0, 0, 0);
        while old < flight.len() || new < mutant.len() {
            if flight.get(old) == mutant.get(new) {
                (old, new, kept) = (old + 1, new + 1, kept + 1);
                continue;
            }
            let (removed, added) = realign(&flight[old..], &mutant[new..]);
            let bytes = &mutant[new..new + added];
            match splices.last_mut().filter(|last| last.range.end == old) {
                Some(last) => {
                    last.range.end += removed;
                    last.bytes.extend_from_slice(bytes);
                }
                None => splices.push(Splice { range: old..old + removed, bytes: bytes.into() }),
            }
            (old, new) = (old + removed, new + added);
        }
        if kept * 4 < mutant.len().min(flight.len()) || kept == 0 && !splices.is_empty() {
            Self::Replace(mutant.into())
        } else {
            Self::Splices(splices)
        }
    }
}

/// How many bytes to pass in each of two texts that begin differently. A change of size is put
/// where that makes the two end in step; elsewhere, bytes are replaced one for one.
fn realign(old: &[u8], new: &[u8]) -> (usize, usize) {
    let shorter = old.len().min(new.len());
    let shift = (old.len() - shorter, new.len() - shorter);
    let agree = |(a, b): (usize, usize)| {
        old[a..].iter().zip(&new[b..]).take(ANCHOR).filter(|(a, b)| a == b).count()
    };
    let fits_better =
        agree(shift) == shorter.min(ANCHOR) || agree(shift) > agree((0, 0)) + ANCHOR / 2;
    if shift != (0, 0) && fits_better { shift } else { (1, 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(edit: &Edit, flight: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        edit.apply(flight, &mut out);
        out
    }

    #[test]
    fn a_nonce_between_a_length_and_an_insertion_stays_live() {
        let edit = Edit::between(
            b"\x20nonce-0123456789:the rest of it",
            b"\x23nonce-0123456789:newthe rest of it",
        );
        assert_eq!(
            applied(&edit, b"\x20NONCE-9876543210:THE REST OF IT"),
            b"\x23NONCE-9876543210:newTHE REST OF IT"
        );
    }

    #[test]
    fn an_edit_fits_a_shorter_flight() {
        let edit = Edit::between(b"0123456789", b"0x234567y9");
        assert_eq!(applied(&edit, b"abc"), b"axcy");
        assert_eq!(applied(&edit, b""), b"xy");
    }

    #[test]
    fn the_edit_between_any_two_makes_one_of_the_other() {
        let texts: Vec<Vec<u8>> = (1..512u32)
            .map(|bits| (0..bits.ilog2()).map(|at| (bits >> at & 1) as u8).collect())
            .collect();
        for flight in &texts {
            assert_eq!(Edit::between(flight, flight), Edit::NONE);
            for mutant in &texts {
                assert_eq!(applied(&Edit::between(flight, mutant), flight), *mutant);
            }
        }
    }
}
