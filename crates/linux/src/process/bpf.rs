//! Classic BPF, as far as seccomp allows it.

use zerocopy::{FromBytes, IntoBytes};

/// A `seccomp_data`, in words.
pub(super) type Data = [u32; 16];

const SCRATCH_WORDS: usize = 16;

/// A `sock_filter`.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub(super) struct Encoded {
    code: u16,
    if_true: u8,
    if_false: u8,
    constant: u32,
}

#[derive(Clone, Copy, Debug)]
enum Operand {
    Constant(u32),
    Accumulator,
    Index,
    Input(usize),
    Scratch(usize),
}

#[derive(Clone, Copy, Debug)]
enum Instruction {
    Load(Operand),
    LoadIndex(Operand),
    Store(usize, Operand),
    /// The function gives None for a division by zero.
    Compute(fn(u32, u32) -> Option<u32>, Operand),
    /// How many instructions to skip if the test fails, and if it holds.
    Jump(fn(u32, u32) -> bool, Operand, [usize; 2]),
    Return(Operand),
}

/// Every jump is forward and stays inside, and the last instruction returns.
#[derive(Debug)]
pub(crate) struct Program(Vec<Instruction>);

impl Encoded {
    /// The codes are those of linux/bpf_common.h: the class is in the low three bits.
    fn decode(self, following: usize) -> Option<Instruction> {
        use Instruction::*;
        use Operand::*;
        let (constant, k) = (self.constant, self.constant as usize);
        let slot = (k < SCRATCH_WORDS).then_some(k);
        let operand = if self.code & 8 == 0 { Constant(constant) } else { Index };
        let length = Constant(size_of::<Data>() as u32);
        let skips = [self.if_false.into(), self.if_true.into()];
        let instruction = match self.code {
            0x00 => Load(Constant(constant)),
            0x20 if k.is_multiple_of(4) && k < size_of::<Data>() => Load(Input(k / 4)),
            0x60 => Load(Scratch(slot?)),
            0x80 => Load(length),
            0x87 => Load(Index),
            0x01 => LoadIndex(Constant(constant)),
            0x61 => LoadIndex(Scratch(slot?)),
            0x81 => LoadIndex(length),
            0x07 => LoadIndex(Accumulator),
            0x02 => Store(slot?, Accumulator),
            0x03 => Store(slot?, Index),
            0x34 if k == 0 => return None,
            0x64 | 0x74 if k >= 32 => return None,
            0x04 | 0x0c => Compute(|a, b| Some(a.wrapping_add(b)), operand),
            0x14 | 0x1c => Compute(|a, b| Some(a.wrapping_sub(b)), operand),
            0x24 | 0x2c => Compute(|a, b| Some(a.wrapping_mul(b)), operand),
            0x34 | 0x3c => Compute(u32::checked_div, operand),
            0x44 | 0x4c => Compute(|a, b| Some(a | b), operand),
            0x54 | 0x5c => Compute(|a, b| Some(a & b), operand),
            0x64 | 0x6c => Compute(|a, b| Some(a.wrapping_shl(b)), operand),
            0x74 | 0x7c => Compute(|a, b| Some(a.wrapping_shr(b)), operand),
            0x84 => Compute(|a, _| Some(a.wrapping_neg()), operand),
            0xa4 | 0xac => Compute(|a, b| Some(a ^ b), operand),
            0x05 => Jump(|_, _| true, operand, [k; 2]),
            0x15 | 0x1d => Jump(|a, b| a == b, operand, skips),
            0x25 | 0x2d => Jump(|a, b| a > b, operand, skips),
            0x35 | 0x3d => Jump(|a, b| a >= b, operand, skips),
            0x45 | 0x4d => Jump(|a, b| a & b != 0, operand, skips),
            0x06 => Return(Constant(constant)),
            0x16 => Return(Accumulator),
            _ => return None,
        };
        let stays_inside = match instruction {
            Return(_) => true,
            Jump(_, _, [one, other]) => one.max(other) < following,
            _ => following > 0,
        };
        stays_inside.then_some(instruction)
    }
}

impl Program {
    /// None if Linux would refuse it.
    pub(super) fn new(code: &[Encoded]) -> Option<Self> {
        let last = code.len().checked_sub(1)?;
        let decoded = code.iter().enumerate().map(|(index, each)| each.decode(last - index));
        decoded.collect::<Option<_>>().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn run(&self, input: &Data) -> u32 {
        let (mut accumulator, mut index, mut scratch, mut next) = (0, 0, [0; SCRATCH_WORDS], 0);
        loop {
            let value = |operand| match operand {
                Operand::Constant(constant) => constant,
                Operand::Accumulator => accumulator,
                Operand::Index => index,
                Operand::Input(word) => input[word],
                Operand::Scratch(slot) => scratch[slot],
            };
            match self.0[next] {
                Instruction::Load(operand) => accumulator = value(operand),
                Instruction::LoadIndex(operand) => index = value(operand),
                Instruction::Store(slot, operand) => scratch[slot] = value(operand),
                Instruction::Compute(function, operand) => {
                    let Some(result) = function(accumulator, value(operand)) else { return 0 };
                    accumulator = result;
                }
                Instruction::Jump(test, operand, skips) => {
                    next += skips[usize::from(test(accumulator, value(operand)))];
                }
                Instruction::Return(operand) => return value(operand),
            }
            next += 1;
        }
    }
}
