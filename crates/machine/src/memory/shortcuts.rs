//! Turns `syscall` instructions that keep trapping into jumps to the host, which skips the signal.
//!
//! A shortcut is no part of any address space: the host may lose it with the page, and then the
//! site traps again.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Backing, Bank, Memory, PAGE, Protection, page_of};
use crate::arch::shortcut::{SYSCALL, Shortcut};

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

/// Each site that has trapped: the number of its stub, and how often it has.
#[derive(Default)]
pub(super) struct Sites(FxHashMap<u64, (u64, u32)>);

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
        let page = page_of(after.checked_sub(SYSCALL.len() as u64)?);
        let protection = self.patchable(page)?;
        let code = self.view(page, PAGE as usize).ok()?;
        let is_site = |end: usize| self.sites.0.contains_key(&(page + end as u64));
        let shortcut = Shortcut::find(code, (after - page) as usize, call, is_site)?;
        let (stub, jump) = stub_areas(self.bank())
            .iter()
            .map(|area| area.start + number * STUB_SIZE)
            .find_map(|stub| Some((stub, shortcut.jump(page, stub)?)))?;
        self.patch(stub, &shortcut.stub(after, entry), Protection::EXECUTE);
        self.patch(page + shortcut.room.start as u64, &jump, protection);
        if let Some(hop) = shortcut.hop {
            self.patch(after - SYSCALL.len() as u64, &hop, protection);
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
