//! The instructions that differ from run to run without any system call.
//!
//! Linux can make `rdtsc` fault. Few processors can hide `rdrand` and `rdseed`, so those are
//! rewritten to an undefined instruction with the same operand when their file is mapped.

use std::cell::LazyCell;

use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use object::LittleEndian as Le;
use zerocopy::IntoBytes;

use crate::functions::{is_code, read, unwindable};
use crate::loader::program_headers;
use crate::{Backing, Context, Fault, HostFile, Machine, MapError, Mapping, PAGE, Protection};

const ESCAPE: u8 = 0x0f;
const RANDOM: u8 = 0xc7;
/// `ud0`, which no compiler emits.
const REWRITTEN: u8 = 0xff;
/// The operand byte of either instruction, whatever its register.
const OPERANDS: std::ops::RangeFrom<u8> = 0xf0..;
const OVERFLOW_TO_CARRY: u64 = 0x8d5;
const CARRY: u64 = 1;

/// Where a file has `rdrand` or `rdseed`.
#[derive(Debug, Default)]
pub struct RandomSites {
    /// The offset of each one's opcode.
    offsets: Vec<u64>,
    /// Some look like one, but lie in no known function. They may be data, and are left alone.
    pub has_others: bool,
}

impl RandomSites {
    pub(crate) fn find(file: &HostFile) -> Self {
        let (mut sites, headers) = (Self::default(), program_headers(file).unwrap_or_default());
        let known = LazyCell::new(|| unwindable(file, &headers).unwrap_or_default());
        let function_at = |address: u64| {
            let last = known[..known.partition_point(|function| function.start <= address)].last();
            last.filter(|function| function.contains(&address)).map(|function| function.start)
        };
        for segment in headers.iter().filter(|header| is_code(header)) {
            let (base, offset) = (segment.p_vaddr.get(Le), segment.p_offset.get(Le));
            let code = read(file, offset, segment.p_filesz.get(Le));
            for at in memchr::memmem::find_iter(&code, &[ESCAPE, RANDOM]) {
                let Some((operand, after)) = code[at + 2..].split_first() else { continue };
                if !OPERANDS.contains(operand) {
                    continue;
                }
                match function_at(base.wrapping_add(at as u64))
                    .and_then(|start| start.checked_sub(base))
                {
                    Some(start) => {
                        let before = code.get(start as usize..at + 3).unwrap_or_default();
                        let last =
                            Decoder::new(64, before, DecoderOptions::NONE).into_iter().last();
                        if last.is_some_and(|last| {
                            matches!(last.mnemonic(), Mnemonic::Rdrand | Mnemonic::Rdseed)
                        }) {
                            sites.offsets.push(offset + at as u64 + 1);
                        }
                    }
                    // Each use is followed by a jump on the carry flag.
                    None => {
                        sites.has_others |=
                            matches!(after, [0x72 | 0x73, ..] | [ESCAPE, 0x82 | 0x83, ..])
                    }
                }
            }
        }
        sites
    }
}

/// An instruction that waits for its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Draw {
    length: u8,
    /// For a random number, the register as instructions number it, and its bytes.
    register: Option<(u8, u8)>,
}

impl Draw {
    /// Whether it wants a random number, rather than the time stamp counter.
    pub fn is_random(self) -> bool {
        self.register.is_some()
    }

    /// Does what the instruction would, had the processor given `value`.
    pub fn complete(self, context: &mut Context, value: u64) {
        /// Where each register is in a signal frame.
        const PLACES: [usize; 16] = [13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7];
        let registers = &mut context.registers;
        registers.rip += u64::from(self.length);
        let Some((number, size)) = self.register else {
            (registers.rax, registers.rdx) = (value & u64::from(u32::MAX), value >> 32);
            // The longer form also gives the processor's number.
            registers.rcx = if self.length == 3 { 0 } else { registers.rcx };
            return;
        };
        registers.flags = registers.flags & !OVERFLOW_TO_CARRY | CARRY;
        let (value, size) =
            if size == 4 { (value & u64::from(u32::MAX), 8) } else { (value, usize::from(size)) };
        registers.as_mut_bytes()[PLACES[usize::from(number)] * 8..][..size]
            .copy_from_slice(&value.to_le_bytes()[..size]);
    }
}

impl Machine {
    /// Rewrites the random instructions of code that has just been mapped.
    pub(crate) fn rewrite_random(&mut self, mapping: &Mapping) -> Result<(), MapError> {
        let Backing::File { file, offset } = &mapping.backing else { return Ok(()) };
        if !mapping.protection.contains(Protection::EXECUTE) {
            return Ok(());
        }
        let inside =
            file.random_sites().offsets.iter().filter_map(|site| site.checked_sub(*offset));
        for address in inside.map(|at| mapping.start + at).filter(|&address| address < mapping.end)
        {
            let page = address / PAGE * PAGE..address / PAGE * PAGE + PAGE;
            self.protect(&page, Protection::READ | Protection::WRITE)?;
            self.write(address, &[REWRITTEN]).map_err(|_| MapError::Unavailable)?;
            self.protect(&page, mapping.protection)?;
        }
        Ok(())
    }

    /// The instruction at `address`, if `fault` comes from one of these.
    pub(crate) fn draw_at(&self, address: u64, fault: Fault) -> Option<Draw> {
        let byte = |at: u8| Some(self.view(address.checked_add(at.into())?, 1).ok()?[0]);
        if (fault.signal, fault.code) == (libc::SIGSEGV as u32, libc::SI_KERNEL) {
            return match (byte(0)?, byte(1)?) {
                (ESCAPE, 0x31) => Some(Draw { length: 2, register: None }),
                (ESCAPE, 0x01) if byte(2)? == 0xf9 => Some(Draw { length: 3, register: None }),
                _ => None,
            };
        }
        let is_short = byte(0)? == 0x66;
        let extension = byte(is_short.into()).filter(|prefix| prefix & 0xf0 == 0x40);
        let at = u8::from(is_short) + u8::from(extension.is_some());
        let (operand, extension) = (byte(at + 2)?, extension.unwrap_or(0));
        let is_ours = fault.signal == libc::SIGILL as u32
            && (byte(at)?, byte(at + 1)?) == (ESCAPE, REWRITTEN);
        let size = if extension & 8 != 0 { 8 } else { 4 >> u8::from(is_short) };
        let register = Some(((extension & 1) << 3 | operand & 7, size));
        (is_ours && OPERANDS.contains(&operand)).then_some(Draw { length: at + 3, register })
    }
}
