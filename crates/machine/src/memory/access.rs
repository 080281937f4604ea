//! Reads and writes of live memory: the host's on a guest's behalf, and the guest's first writes.

use std::ops::Range;
use std::slice;

use super::{BadAddress, Memory, PAGE, Protection, WINDOW, page_of, scan};
use crate::Fault;

/// A guest that writes page after page gets twice as many at each fault, up to this.
const LARGEST_STRIDE: u64 = 256 * PAGE;
/// From this many pages on, one call to populate them beats their page faults.
const POPULATED_STRIDE: u64 = 8 * PAGE;

/// `si_code`s.
const SEGV_MAPERR: i32 = linux_raw_sys::general::SEGV_MAPERR as i32;
const SEGV_ACCERR: i32 = linux_raw_sys::general::SEGV_ACCERR as i32;

impl Memory {
    /// The range, if the guest may access all of it in one of the ways in `any_of`.
    fn check(
        &self,
        address: u64,
        length: usize,
        any_of: Protection,
    ) -> Result<Range<u64>, BadAddress> {
        let end = address.checked_add(length as u64).ok_or(BadAddress)?;
        let mut at = address;
        while at < end {
            let mapping = self.space.mappings.find(at).ok_or(BadAddress)?;
            if !mapping.protection.intersects(any_of) || at >= mapping.backed_end() {
                return Err(BadAddress);
            }
            at = mapping.backed_end();
        }
        Ok(address..end)
    }

    pub fn view(&self, address: u64, length: usize) -> Result<&[u8], BadAddress> {
        if self.check(address, length, Protection::all())?.is_empty() {
            return Ok(&[]);
        }
        // SAFETY: the host can read whatever the guest can access, and nothing changes guest
        // memory while `self` is borrowed.
        Ok(unsafe { slice::from_raw_parts(address as *const u8, length) })
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        let range = self.check(address, bytes.len(), Protection::WRITE)?;
        // One page at a time, since opening one can close all the others.
        for piece in pieces(range) {
            let from = (piece.start - address) as usize..(piece.end - address) as usize;
            self.open_piece(&piece).copy_from_slice(&bytes[from]);
        }
        Ok(())
    }

    /// Part of one page that the guest may write.
    fn open_piece(&mut self, piece: &Range<u64>) -> &mut [u8] {
        let page = page_of(piece.start);
        self.may_differ = true;
        match self.hot.get_mut(&page) {
            Some(hot) => self.policy.touch(&mut hot.usage),
            None => self.heat(&(page..page + PAGE), self.space.mappings.protection_at(page)),
        }
        // SAFETY: a hot page in a writable mapping is open.
        let contents = unsafe { self.host.page(page) };
        &mut contents.0[(piece.start - page) as usize..(piece.end - page) as usize]
    }

    pub fn take_counts(
        &mut self,
        range: &Range<u64>,
        mut each: impl FnMut(usize, u8),
    ) -> Result<(), BadAddress> {
        self.check(range.start, range.end.saturating_sub(range.start) as usize, Protection::WRITE)?;
        for piece in pieces(range.clone()) {
            // SAFETY: the range was checked above.
            let bytes = unsafe {
                slice::from_raw_parts(piece.start as *const u8, (piece.end - piece.start) as usize)
            };
            if *bytes != super::frame::ZEROS.0[..bytes.len()] {
                let base = (piece.start - range.start) as usize;
                scan::take_nonzero(self.open_piece(&piece), |index, count| {
                    each(base + index, count)
                });
            }
        }
        Ok(())
    }

    pub fn window(&mut self) -> &mut [u8] {
        // SAFETY: the window is mapped as long as `self.host`, and no guest runs during the borrow.
        unsafe {
            slice::from_raw_parts_mut(WINDOW.start as *mut u8, (WINDOW.end - WINDOW.start) as usize)
        }
    }

    /// Opens the page if `fault` is only a first write to it. Otherwise gives the fault as the
    /// guest would have had it from Linux, which knows nothing of reserved or protected ranges.
    pub fn resolve(&mut self, fault: Fault) -> Option<Fault> {
        if fault.signal != libc::SIGSEGV as u32 || fault.code != SEGV_ACCERR {
            return Some(fault);
        }
        let page = page_of(fault.address);
        let Some(mapping) = self.space.mappings.find(page) else {
            return Some(Fault { code: SEGV_MAPERR, ..fault });
        };
        if !fault.write
            || !mapping.protection.contains(Protection::WRITE)
            || self.hot.contains_key(&page)
        {
            return Some(fault);
        }
        if page >= mapping.backed_end() {
            return Some(Fault { signal: libc::SIGBUS as u32, code: libc::BUS_ADRERR, ..fault });
        }
        let last = &self.last_fault;
        let stride = if last.end == page {
            (2 * (last.end - last.start)).clamp(PAGE, LARGEST_STRIDE)
        } else {
            PAGE
        };
        let limit = mapping.backed_end().min(page + LARGEST_STRIDE);
        let known = self.policy.companions(page, limit);
        let range = page..limit.min(page + stride).max(known);
        self.heat(&range, mapping.protection);
        if range.end - range.start >= POPULATED_STRIDE {
            self.host.populate(&range);
        }
        self.last_fault = range;
        None
    }
}

/// Cuts `range` at page boundaries.
fn pieces(mut range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let piece =
            (!range.is_empty()).then(|| range.start..range.end.min(page_of(range.start) + PAGE))?;
        range.start = piece.end;
        Some(piece)
    })
}
