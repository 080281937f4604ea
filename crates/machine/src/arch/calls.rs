//! What a module's machine code says about who calls a function, and whether that returns.

use iced_x86::{Code, Decoder, DecoderOptions, Mnemonic};

/// The opcodes of a direct call, and of a call through a slot of the global offset table. A 32-bit
/// distance from the next instruction follows each.
const CALLS: [&[u8]; 2] = [&[0xe8], &[0xff, 0x15]];
const DISTANCE_SIZE: usize = 4;

/// Machine code, and the address that the linker gave to its first byte.
#[derive(Clone, Copy)]
pub struct CodeSection<'a> {
    /// The address.
    pub address: u64,
    /// The code.
    pub bytes: &'a [u8],
}

impl<'a> CodeSection<'a> {
    /// The function or slot that the call before `return_address` names. A call through a
    /// register has none.
    pub fn callee(&self, return_address: u64) -> Option<u64> {
        let end = usize::try_from(return_address.checked_sub(self.address)?).ok()?;
        let (before, distance) = self.bytes.get(..end)?.split_last_chunk::<DISTANCE_SIZE>()?;
        let is_call = CALLS.iter().any(|opcode| before.ends_with(opcode));
        is_call.then(|| return_address.wrapping_add_signed(i32::from_le_bytes(*distance).into()))
    }

    /// The return address and the callee of each call. Nothing is decoded, so other bytes may
    /// look like a call too, but hardly ever like a call of one given function.
    pub fn calls(self) -> impl Iterator<Item = (u64, u64)> + 'a {
        let last_opcode_bytes = memchr::memchr2_iter(CALLS[0][0], CALLS[1][1], self.bytes);
        last_opcode_bytes.filter_map(move |offset| {
            let return_address = self.address.wrapping_add((offset + 1 + DISTANCE_SIZE) as u64);
            Some((return_address, self.callee(return_address)?))
        })
    }

    /// Whether the function of `size` bytes at `start` has no way back to its caller.
    pub fn never_returns(&self, start: u64, size: u64) -> bool {
        let from_start = self.bytes.get(start.wrapping_sub(self.address) as usize..);
        let Some(bytes) = from_start.and_then(|rest| rest.get(..size as usize)) else {
            return false;
        };
        Decoder::with_ip(64, bytes, start, DecoderOptions::NONE).into_iter().all(|instruction| {
            // A jump out of the function, or to an unknown place, may be a tail call.
            let stays = instruction.near_branch_target().wrapping_sub(start) < size;
            match instruction.mnemonic() {
                Mnemonic::Ret => false,
                Mnemonic::Jmp => stays,
                _ => instruction.code() != Code::INVALID,
            }
        })
    }
}

/// The length of the instruction that `code` starts with, if the one after it is always next.
pub(crate) fn plain_instruction_length(code: &[u8]) -> Option<usize> {
    let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
    let is_branch = instruction.near_branch_target() != 0
        || matches!(
            instruction.mnemonic(),
            Mnemonic::Jmp | Mnemonic::Call | Mnemonic::Ret | Mnemonic::Int3 | Mnemonic::Syscall
        );
    (instruction.code() != Code::INVALID && !is_branch).then(|| instruction.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_and_returns_are_found() {
        // 0x100: call 0x10b; call 0x10b; ret. 0x10b: call 0x100; ud2. 0x112: jmp 0x100.
        let bytes = b"\xe8\x06\0\0\0\xe8\x01\0\0\0\xc3\xe8\xf0\xff\xff\xff\x0f\x0b\xeb\xec";
        let code = CodeSection { address: 0x100, bytes };
        let calls: Vec<_> = code.calls().collect();
        assert_eq!(calls, [(0x105, 0x10b), (0x10a, 0x10b), (0x110, 0x100)]);
        assert_eq!(code.callee(0x10b), None);
        let functions = [(0x100, 11), (0x10b, 7), (0x112, 2), (0x112, 99)];
        let never_return = functions.map(|(start, size)| code.never_returns(start, size));
        assert_eq!(never_return, [false, true, false, false]);
    }
}
