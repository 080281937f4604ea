//! Classic BPF, for seccomp and for socket filters.

use zerocopy::{FromBytes, IntoBytes};

/// A `seccomp_data`, in words.
pub(super) type Data = [u32; 16];

/// What a program looks at.
pub(crate) trait Input {
    fn length(&self) -> u32;
    /// The number in `size` bytes at `offset`, unless those are past the end.
    fn load(&self, offset: u32, size: usize) -> Option<u32>;
}

impl Input for Data {
    fn length(&self) -> u32 {
        size_of::<Self>() as u32
    }

    fn load(&self, offset: u32, _size: usize) -> Option<u32> {
        self.get(offset as usize / 4).copied()
    }
}

const SCRATCH_WORDS: usize = 16;

/// A `sock_filter`.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub(crate) struct Encoded {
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
    Length,
    /// A field of the input: its offset and its size in bytes.
    Field(u32, usize),
    /// A field whose offset counts from the index register.
    IndexedField(u32, usize),
    /// The size of the IPv4 header that starts at an offset.
    HeaderSize(u32),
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
    fn decode(self, following: usize, is_for_packets: bool) -> Option<Instruction> {
        use Instruction::*;
        use Operand::*;
        let (constant, k) = (self.constant, self.constant as usize);
        let slot = (k < SCRATCH_WORDS).then_some(k);
        let operand = if self.code & 8 == 0 { Constant(constant) } else { Index };
        let size = 4 >> (self.code >> 3 & 3);
        let skips = [self.if_false.into(), self.if_true.into()];
        let instruction = match self.code {
            0x00 => Load(Constant(constant)),
            0x20 if k.is_multiple_of(4) && k < size_of::<Data>() => Load(Field(constant, 4)),
            0x20 | 0x28 | 0x30 if is_for_packets => Load(Field(constant, size)),
            0x40 | 0x48 | 0x50 if is_for_packets => Load(IndexedField(constant, size)),
            0xb1 if is_for_packets => LoadIndex(HeaderSize(constant)),
            0x94 if k == 0 => return None,
            0x94 | 0x9c if is_for_packets => Compute(u32::checked_rem, operand),
            0x60 => Load(Scratch(slot?)),
            0x80 => Load(Length),
            0x87 => Load(Index),
            0x01 => LoadIndex(Constant(constant)),
            0x61 => LoadIndex(Scratch(slot?)),
            0x81 => LoadIndex(Length),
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
    /// None if Linux would refuse it for seccomp.
    pub(super) fn new(code: &[Encoded]) -> Option<Self> {
        Self::decode(code, false)
    }

    /// None if Linux would refuse it for a socket.
    pub fn for_packets(code: &[Encoded]) -> Option<Self> {
        Self::decode(code, true)
    }

    fn decode(code: &[Encoded], is_for_packets: bool) -> Option<Self> {
        let last = code.len().checked_sub(1)?;
        let decoded =
            code.iter().enumerate().map(|(index, each)| each.decode(last - index, is_for_packets));
        decoded.collect::<Option<_>>().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A load past the end of the input gives 0, and so does a division by zero.
    pub fn run(&self, input: &impl Input) -> u32 {
        self.try_run(input).unwrap_or(0)
    }

    fn try_run(&self, input: &impl Input) -> Option<u32> {
        let (mut accumulator, mut index, mut scratch, mut next) = (0, 0, [0; SCRATCH_WORDS], 0);
        loop {
            let value = |operand| match operand {
                Operand::Constant(constant) => Some(constant),
                Operand::Accumulator => Some(accumulator),
                Operand::Index => Some(index),
                Operand::Length => Some(input.length()),
                Operand::Field(offset, size) => input.load(offset, size),
                Operand::IndexedField(offset, size) => input.load(offset.wrapping_add(index), size),
                Operand::HeaderSize(offset) => input.load(offset, 1).map(|byte| (byte & 0xf) * 4),
                Operand::Scratch(slot) => Some(scratch[slot]),
            };
            match self.0[next] {
                Instruction::Load(operand) => accumulator = value(operand)?,
                Instruction::LoadIndex(operand) => index = value(operand)?,
                Instruction::Store(slot, operand) => scratch[slot] = value(operand)?,
                Instruction::Compute(function, operand) => {
                    accumulator = function(accumulator, value(operand)?)?;
                }
                Instruction::Jump(test, operand, skips) => {
                    next += skips[usize::from(test(accumulator, value(operand)?))];
                }
                Instruction::Return(operand) => return value(operand),
            }
            next += 1;
        }
    }
}
