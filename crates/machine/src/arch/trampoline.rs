//! The code that gcc puts among a function's variables when it passes on a nested function.
//!
//! To find stack use after return, ASan moves variables to fake frames, which are never executable.
//! So where the real stack is executable, a trampoline that faults is carried out for the program.

use crate::{Fault, Machine, Protection, Registers};

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const MOVE_32_BITS_TO_R11: &[u8] = &[0x41, 0xbb];
const MOVE_TO_R11: &[u8] = &[0x49, 0xbb];
const MOVE_TO_R10: &[u8] = &[0x49, 0xba];
const JUMP_TO_R11: &[u8] = &[0x49, 0xff, 0xe3];

/// It puts `frame` in r10, and jumps to `function` by way of r11.
pub(crate) struct Trampoline {
    pub function: u64,
    pub frame: u64,
}

impl Trampoline {
    /// The most bytes that one takes.
    pub const LENGTH: usize = 28;

    pub fn parse(code: &[u8]) -> Option<Self> {
        let code = code.strip_prefix(ENDBR64).unwrap_or(code);
        let (function, rest) = match code.strip_prefix(MOVE_32_BITS_TO_R11) {
            Some(rest) => {
                rest.split_first_chunk().map(|(it, rest)| (u32::from_le_bytes(*it).into(), rest))?
            }
            None => code
                .strip_prefix(MOVE_TO_R11)?
                .split_first_chunk()
                .map(|(it, rest)| (u64::from_le_bytes(*it), rest))?,
        };
        let (frame, rest) = rest.strip_prefix(MOVE_TO_R10)?.split_first_chunk()?;
        rest.starts_with(JUMP_TO_R11).then(|| Self { function, frame: u64::from_le_bytes(*frame) })
    }
}

impl Machine {
    /// Carries out the trampoline that `fault` came from, if it came from one that may run.
    pub(crate) fn follow_trampoline(&self, registers: &mut Registers, fault: Fault) -> Option<()> {
        (fault.address == registers.rip).then_some(())?;
        let stack = self.overlapping(&(registers.rsp..registers.rsp.saturating_add(1))).first()?;
        stack.protection.contains(Protection::EXECUTE).then_some(())?;
        let Trampoline { function, frame } =
            Trampoline::parse(self.view(registers.rip, Trampoline::LENGTH).ok()?)?;
        (registers.rip, registers.r11, registers.r10) = (function, function, frame);
        Some(())
    }
}
