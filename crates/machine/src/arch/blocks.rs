//! Finds the basic blocks of a file that has no symbols.
//!
//! A breakpoint in data, or inside an instruction, would change what the program does. So only
//! known functions are looked at, and one that may hold data only as far as its branches lead.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};
use object::LittleEndian as Le;

use crate::loader::program_headers;
use crate::{HostFile, functions};

/// The offsets at which blocks start, in order. `contents` are those of `file`.
pub(crate) fn find(file: &HostFile, contents: &[u8]) -> Vec<u32> {
    let headers = program_headers(file).unwrap_or_default();
    let mut known = functions::unwindable(file, &headers).unwrap_or_default();
    known.extend(functions::of_go(contents).unwrap_or_default());
    known.sort_unstable_by_key(|function| function.start);
    known.dedup_by(|later, earlier| later.start < earlier.end);

    let mut offsets = Vec::new();
    for segment in headers.iter().filter(|header| functions::is_code(header)) {
        let (base, offset) = (segment.p_vaddr.get(Le), segment.p_offset.get(Le) as usize);
        let size = segment.p_filesz.get(Le) as usize;
        let Some(code) = contents.get(offset..).and_then(|rest| rest.get(..size)) else { continue };
        let inside = known.iter().filter_map(|function| {
            Some(
                function.start.checked_sub(base)? as usize
                    ..function.end.checked_sub(base)? as usize,
            )
        });
        let starts = in_segment(code, inside).into_iter();
        offsets.extend(starts.filter_map(|start| u32::try_from(offset + start).ok()));
    }
    offsets.sort_unstable();
    offsets.dedup();
    offsets
}

fn in_segment(code: &[u8], functions: impl Iterator<Item = Range<usize>>) -> Vec<usize> {
    let mut references = Vec::new();
    let swept: Vec<_> = functions
        .filter_map(|range| Some(Function { code: code.get(range.clone())?, start: range.start }))
        .map(|function| (function.sweep(&mut references), function))
        .collect();
    references.sort_unstable();
    let blocks = swept.into_iter().flat_map(|(starts, function)| {
        // Code that takes an address within a function may be about to read a table there.
        let next = references.get(references.partition_point(|&at| at <= function.start as u64));
        let may_hold_data = next.is_some_and(|&at| function.index(at).is_some());
        let starts = starts.filter(|_| !may_hold_data).unwrap_or_else(|| function.follow());
        starts.into_iter().map(move |index| function.start + index)
    });
    blocks.collect()
}

/// Its blocks are given as indices into `code`.
#[derive(Clone, Copy)]
struct Function<'a> {
    code: &'a [u8],
    start: usize,
}

impl Function<'_> {
    fn index(&self, address: u64) -> Option<usize> {
        (address as usize).checked_sub(self.start).filter(|&index| index < self.code.len())
    }

    fn instructions(&self, from: usize) -> impl Iterator<Item = (usize, Instruction)> {
        let address = (self.start + from) as u64;
        let decoder = Decoder::with_ip(64, &self.code[from..], address, DecoderOptions::NONE);
        decoder.into_iter().map(|next| (next.ip() as usize - self.start, next))
    }

    /// Every block, with the cases of each `switch`, if all of the function reads as code. Notes
    /// the addresses that it takes.
    fn sweep(&self, references: &mut Vec<u64>) -> Option<Vec<usize>> {
        let (mut starts, mut is_boundary) = (Vec::new(), vec![false; self.code.len()]);
        let (mut is_first, mut is_valid) = (true, true);
        for (index, next) in self.instructions(0) {
            is_boundary[index] = true;
            is_valid &= !next.is_invalid();
            if next.is_ip_rel_memory_operand() {
                references.push(next.ip_rel_memory_address());
            }
            if is_first && !matches!(next.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) {
                starts.push(index);
                is_first = false;
            }
            starts.extend(branch(&next).and_then(|target| self.index(target)));
            is_first |= branch(&next).is_some() || is_last(&next);
        }
        (is_valid && starts.iter().all(|&start| is_boundary[start])).then_some(starts)
    }

    /// The blocks to which branches lead from the entry.
    fn follow(&self) -> Vec<usize> {
        let mut is_decoded = vec![false; self.code.len()];
        let mut is_inside = is_decoded.clone();
        let mut starts = Vec::from_iter(self.index(self.start as u64));
        let mut done = 0;
        while let Some(&start) = starts.get(done) {
            done += 1;
            for (index, next) in self.instructions(start) {
                if next.is_invalid() || std::mem::replace(&mut is_decoded[index], true) {
                    break;
                }
                is_inside[index + 1..index + next.len()].fill(true);
                starts.extend(branch(&next).and_then(|target| self.index(target)));
                if is_last(&next) {
                    break;
                }
                starts.extend(branch(&next).and_then(|_| self.index(next.next_ip())));
            }
        }
        // A branch may skip a prefix, such as `lock`.
        starts.retain(|&start| is_decoded[start] && !is_inside[start]);
        starts
    }
}

pub(crate) fn branch(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64 && instruction.mnemonic() != Mnemonic::Call)
        .then(|| instruction.near_branch64())
}

/// Whether the processor never goes on to the next instruction.
pub(crate) fn is_last(instruction: &Instruction) -> bool {
    use Mnemonic::{Hlt, Int3, Jmp, Ret, Ud2};
    matches!(instruction.mnemonic(), Jmp | Ret | Ud2 | Hlt | Int3)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(code: &[u8]) -> Vec<usize> {
        let mut starts = in_segment(code, std::iter::once(0..code.len()));
        starts.sort_unstable();
        starts.dedup();
        starts
    }

    #[test]
    fn both_ways_of_a_branch_and_the_cases_of_a_switch_are_blocks() {
        // je 4; jmp rax; ret; nop; xor eax, eax; ret
        assert_eq!(blocks(&[0x74, 2, 0xff, 0xe0, 0xc3, 0x90, 0x31, 0xc0, 0xc3]), [0, 2, 4, 6]);
    }

    #[test]
    fn data_is_left_alone_even_if_it_reads_as_code() {
        // lea rax, [8]; ret; and what would be: xor eax, eax; ret
        assert_eq!(blocks(&[0x48, 0x8d, 0x05, 1, 0, 0, 0, 0xc3, 0x31, 0xc0, 0xc3]), [0]);
        // ret; and no instruction
        assert_eq!(blocks(&[0xc3, 0x06, 0x06]), [0]);
    }

    #[test]
    fn no_block_starts_inside_an_instruction() {
        // je 3; lock inc dword [rax]; ret
        assert_eq!(blocks(&[0x74, 1, 0xf0, 0xff, 0x00, 0xc3]), [0, 2]);
    }
}
