//! Gives a mutant the checksum that the target has computed for it.

use std::io::Write;

use memchr::memmem;
use rustc_hash::FxHashSet;
use statewalk_model::Comparison;

use crate::draft::Draft;
use crate::fields::Coding;

/// The places in the target that are known to compare a checksum, each with the operand that
/// comes from the message.
#[derive(Default)]
pub struct Checksums(FxHashSet<(u32, usize)>);

impl Checksums {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn learn(&mut self, site: u32, operand: usize) {
        self.0.insert((site, operand));
    }

    /// The first checksum in `log`, and its operand from the message.
    pub fn failed<'a>(&self, log: &'a [Comparison]) -> Option<(&'a Comparison, usize)> {
        let mut operands = log.iter().flat_map(|comparison| [(comparison, 0), (comparison, 1)]);
        operands.find(|(comparison, operand)| self.0.contains(&(comparison.site, *operand)))
    }

    /// Mends the checksum that a run of `draft` failed. Says whether there was one.
    pub fn repair(&self, draft: &mut Draft, log: &[Comparison]) -> bool {
        self.failed(log).is_some_and(|(comparison, operand)| {
            draft.messages().any(|message| patch(message, comparison, operand))
        })
    }
}

/// Finds one operand in `message` and writes the other there. Says whether it was found.
pub fn patch(message: &mut [u8], comparison: &Comparison, operand: usize) -> bool {
    let (seen, wanted) = (comparison.operand(operand), comparison.operand(1 - operand));
    let mut swap = |seen: &[u8], wanted: &[u8]| {
        // Most checksums come last, and a short one may be elsewhere by chance.
        let at =
            memmem::rfind(message, seen).filter(|_| seen.len() == wanted.len() && !seen.is_empty());
        at.map(|at| message[at..at + seen.len()].copy_from_slice(wanted)).is_some()
    };
    if comparison.kind != Comparison::INTEGER {
        return matches!(comparison.kind, Comparison::MEMORY | Comparison::STRING)
            && swap(seen, wanted);
    }
    let number =
        |bytes: &[u8]| Coding::Little(bytes.len()).read(bytes).unwrap_or_default().0 as u64;
    let [seen, wanted] = [seen, wanted].map(number);
    let width = ((seen | wanted).max(1).ilog2() as usize / 8 + 1).next_power_of_two();
    let in_text = |style: usize, value: u64| {
        let (mut text, digits) = (Vec::new(), 2 * width);
        // Writing to a vector cannot fail.
        _ = match style {
            0 => write!(text, "{value:0digits$x}"),
            1 => write!(text, "{value:0digits$X}"),
            _ => write!(text, "{value:03}"),
        };
        text
    };
    swap(&seen.to_be_bytes()[8 - width..], &wanted.to_be_bytes()[8 - width..])
        || swap(&seen.to_le_bytes()[..width], &wanted.to_le_bytes()[..width])
        || (0..3).any(|style| swap(&in_text(style, seen), &in_text(style, wanted)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checksum_is_written_as_the_old_one_was() {
        let mut operands = [[0; 32]; 2];
        operands[0][..2].copy_from_slice(&0x1a2b_u16.to_le_bytes());
        operands[1][..2].copy_from_slice(&0x0c0d_u16.to_le_bytes());
        let comparison =
            Comparison { site: 1, kind: Comparison::INTEGER, lengths: [4; 2], operands };
        for (old, new) in [
            (&b"x\x1a\x2by"[..], &b"x\x0c\x0dy"[..]),
            (b"x\x2b\x1ay", b"x\x0d\x0cy"),
            (b"x*1A2B", b"x*0C0D"),
            (b"sum=6699", b"sum=3085"),
        ] {
            let mut message = old.to_vec();
            assert!(patch(&mut message, &comparison, 0));
            assert_eq!(message, new);
        }
    }
}
