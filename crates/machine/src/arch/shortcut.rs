//! The instructions that lead from a `syscall` to the host without a trap.
//!
//! The instruction has room only for a short jump. That leads to the padding after a nearby
//! function, and from there to a stub that knows the return address. Where there is no padding,
//! the instruction that loads the call's number has room for a long jump. No instruction boundary
//! moves, so a thread that was saved inside the call resumes as before.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Mnemonic};

pub const SYSCALL: [u8; 2] = [0x0f, 0x05];
const SHORT_JUMP: u8 = 0xeb;
const JUMP: u8 = 0xe9;
const JUMP_SIZE: usize = 5;
const MOVE_TO_EAX: u8 = 0xb8;
/// Before `MOVE_TO_EAX`, this prefix makes the instruction a move to r8d.
const REX_B: u8 = 0x41;
const NOP: u8 = 0x90;
const OPERAND_PREFIX: u8 = 0x66;
/// Longer padding is not for alignment.
const LONGEST_PADDING: usize = 15;

/// How one `syscall` in a page of code can be replaced.
pub struct Shortcut {
    /// The bytes of the page that take the long jump.
    pub room: Range<usize>,
    /// The short jump that replaces the `syscall`, if the room is padding.
    pub hop: Option<[u8; 2]>,
    /// The instruction that the long jump overwrites otherwise, which the stub must repeat.
    displaced: Vec<u8>,
}

impl Shortcut {
    /// For the `syscall` number `call` that ends at offset `end` of `code`. `is_site` tells the
    /// offsets at which other calls with a shortcut end.
    pub fn find(
        code: &[u8],
        end: usize,
        call: u32,
        is_site: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let before = code.get(..end)?.strip_suffix(&SYSCALL)?;
        if let Some(room) = find_padding(code, end, is_site) {
            let hop = Some([SHORT_JUMP, (room.start - end) as u8]);
            return Some(Self { room, hop, displaced: Vec::new() });
        }
        let load = [&[MOVE_TO_EAX][..], &call.to_le_bytes()].concat();
        let rest =
            before.strip_suffix(&load[..]).filter(|it| it.last().is_some_and(|&it| it != REX_B))?;
        Some(Self { room: rest.len()..before.len(), hop: None, displaced: load })
    }

    /// The bytes for the room, if `stub` is in reach of the page at `page`.
    pub fn jump(&self, page: u64, stub: u64) -> Option<Vec<u8>> {
        let distance = stub.wrapping_sub(page + (self.room.start + JUMP_SIZE) as u64) as i64;
        // What is left of the padding stays a nop, for the next site.
        let mut jump = vec![OPERAND_PREFIX; self.room.len()];
        jump[self.room.len() - 1] = NOP;
        jump[0] = JUMP;
        jump[1..JUMP_SIZE].copy_from_slice(&i32::try_from(distance).ok()?.to_le_bytes());
        Some(jump)
    }

    /// `mov rcx, after; mov r11, entry; jmp r11`. A system call clobbers both registers.
    pub fn stub(&self, after: u64, entry: u64) -> Vec<u8> {
        let (after, entry) = (after.to_le_bytes(), entry.to_le_bytes());
        [&self.displaced[..], &[0x48, 0xb9], &after, &[0x49, 0xbb], &entry, &[0x41, 0xff, 0xe3]]
            .concat()
    }
}

/// Padding that nothing runs into, in reach of a short jump that ends at offset `from` of the
/// page. An instruction is known to start there, so decoding onwards cannot go astray.
fn find_padding(code: &[u8], from: usize, is_site: impl Fn(usize) -> bool) -> Option<Range<usize>> {
    let decoder = Decoder::with_ip(64, code.get(from..)?, from as u64, DecoderOptions::NONE);
    let mut instructions = decoder.into_iter().take_while(|next| !next.is_invalid()).peekable();
    while let Some(last) =
        instructions.next().filter(|last| last.next_ip() as usize - from <= i8::MAX as usize)
    {
        let start = last.next_ip() as usize;
        // The jump of another shortcut comes back.
        if !matches!(last.mnemonic(), Mnemonic::Ret | Mnemonic::Jmp) || is_site(start) {
            continue;
        }
        // A one-byte nop can be the target of a jump. Assemblers pad with longer ones.
        let mut end = start;
        while let Some(nop) = instructions
            .next_if(|next| next.mnemonic() == Mnemonic::Nop && (next.len() > 1 || end > start))
        {
            end = nop.next_ip() as usize;
        }
        if (JUMP_SIZE..=LONGEST_PADDING).contains(&(end - start)) && end.is_multiple_of(8) {
            return Some(start..end);
        }
    }
    None
}
