//! Turns `syscall` instructions that keep trapping into jumps to the host, which skips the signal.
//!
//! The instruction has room only for a short jump. That leads to the padding after a nearby
//! function, and from there to a stub that knows the return address. Where there is no padding,
//! the instruction that loads the call's number has room for a long jump. No instruction boundary
//! moves, so a thread that was saved inside the call resumes as before. A shortcut is no part of
//! any address space: the host may lose it with the page, and then the site traps again.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use rustc_hash::FxHashMap;

use super::{Backing, Bank, Memory, PAGE, Protection, page_of};

/// A jump reaches 2 GiB, so there are stubs at each end of the arena, where the code is.
pub(super) fn stub_areas(bank: Bank) -> [Range<u64>; 2] {
    let Range { start, end } = bank.arena();
    [start - STUB_AREA..start, end..end + STUB_AREA]
}

const STUB_AREA: u64 = 16 * PAGE;
const STUB_SIZE: u64 = 32;
/// Making a shortcut costs about as much as this many traps.
const TRAPS: u32 = 4;
/// Bounds the record of sites, against a guest that generates code.
const MOST_SITES: usize = (STUB_AREA / STUB_SIZE) as usize;

const SYSCALL: [u8; 2] = [0x0f, 0x05];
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

/// Each site that has trapped: the number of its stub, and how often it has.
#[derive(Default)]
pub(super) struct Sites(FxHashMap<u64, (u64, u32)>);

impl Sites {
    /// Padding that nothing runs into, in reach of a short jump that ends at offset `from` of the
    /// page. An instruction is known to start there, so decoding onwards cannot go astray.
    fn find_padding(&self, page: u64, code: &[u8], from: usize) -> Option<Range<usize>> {
        let decoder = Decoder::with_ip(64, code.get(from..)?, from as u64, DecoderOptions::NONE);
        let mut instructions = decoder.into_iter().take_while(|next| !next.is_invalid()).peekable();
        while let Some(last) =
            instructions.next().filter(|last| last.next_ip() as usize - from <= i8::MAX as usize)
        {
            let start = last.next_ip() as usize;
            // The jump of another shortcut comes back.
            if !matches!(last.mnemonic(), Mnemonic::Ret | Mnemonic::Jmp)
                || self.0.contains_key(&(page + start as u64))
            {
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
}

impl Memory {
    /// Notes that the `call` which returns to `after` has trapped, and makes it jump to `entry`
    /// from now on if it does so often and there is a way.
    pub fn shorten_call(&mut self, call: u32, after: u64, entry: u64) {
        let sites = &mut self.sites.0;
        let count = sites.len();
        if count == MOST_SITES && !sites.contains_key(&after) {
            return;
        }
        let (number, traps) = sites.entry(after).or_insert((count as u64, 0));
        *traps += 1;
        // A site with no way is tried ever more seldom. One that lost its shortcut starts anew.
        if *traps >= TRAPS && traps.is_power_of_two() {
            let number = *number;
            if self.make_shortcut(call, after, number, entry).is_some() {
                self.sites.0.insert(after, (number, 0));
            }
        }
    }

    fn make_shortcut(&mut self, call: u32, after: u64, number: u64, entry: u64) -> Option<()> {
        let site = after.checked_sub(SYSCALL.len() as u64)?;
        let page = page_of(site);
        let protection = self.patchable(page)?;
        let (code, at) = (self.view(page, PAGE as usize).ok()?, (site - page) as usize);
        code[at..].starts_with(&SYSCALL).then_some(())?;
        let load = [&[MOVE_TO_EAX][..], &call.to_le_bytes()].concat();
        let loaded = code[..at]
            .strip_suffix(&load[..])
            .filter(|it| it.last().is_some_and(|&it| it != REX_B));
        let padding = self.sites.find_padding(page, code, at + SYSCALL.len());
        let room = padding.clone().or(loaded.map(|before| before.len()..at))?;
        let (stub, distance) = stub_areas(self.bank())
            .iter()
            .map(|area| area.start + number * STUB_SIZE)
            .find_map(|stub| {
                let distance = stub.wrapping_sub(page + (room.start + JUMP_SIZE) as u64) as i64;
                Some((stub, i32::try_from(distance).ok()?))
            })?;

        // mov rcx, after; mov r11, entry; jmp r11. A system call clobbers both registers.
        let stub_code = [
            if padding.is_some() { &[][..] } else { &load },
            &[0x48, 0xb9],
            &after.to_le_bytes(),
            &[0x49, 0xbb],
            &entry.to_le_bytes(),
            &[0x41, 0xff, 0xe3],
        ]
        .concat();
        self.patch(stub, &stub_code, Protection::EXECUTE);
        // What is left of the padding stays a nop, for the next site.
        let mut jump = vec![OPERAND_PREFIX; room.len()];
        jump[room.len() - 1] = NOP;
        jump[0] = JUMP;
        jump[1..JUMP_SIZE].copy_from_slice(&distance.to_le_bytes());
        self.patch(page + room.start as u64, &jump, protection);
        if let Some(padding) = padding {
            self.patch(site, &[SHORT_JUMP, (padding.start - at - SYSCALL.len()) as u8], protection);
        }
        Some(())
    }

    /// The protection of `page`, if it is code that may be patched.
    pub(crate) fn patchable(&self, page: u64) -> Option<Protection> {
        let mapping = self.space.mappings.find(page)?;
        // A page that is patched would no longer follow its breakpoints.
        let is_file =
            matches!(&mapping.backing, Backing::File { file, .. } if !file.has_breakpoints());
        // Code that the guest writes is part of its address space, and is left alone.
        let is_written =
            mapping.protection.contains(Protection::WRITE) || self.space.pages.get(page).is_some();
        (is_file && !is_written).then_some(mapping.protection)
    }

    /// Writes within one page of code behind the address space's back.
    pub(crate) fn patch(&mut self, address: u64, bytes: &[u8], protection: Protection) {
        let page = page_of(address)..page_of(address) + PAGE;
        self.host.protect(&page, Protection::WRITE);
        // SAFETY: the page is a guest's or holds stubs, and has just been made writable.
        let contents = unsafe { self.host.page(page.start) };
        contents.0[(address - page.start) as usize..][..bytes.len()].copy_from_slice(bytes);
        self.host.protect(&page, protection);
    }
}
