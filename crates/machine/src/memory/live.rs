//! The live address space, and how it becomes another.
//!
//! Each page is in one of three conditions:
//! - **Cold:** the host holds exactly what `space` says, and forbids writing.
//! - **Hot and open:** the host allows writing, and what it holds is the truth.
//! - **Hot and parked:** the guest has no access, and the host holds garbage. A range that is
//!   mapped in every run and unmapped by every rewind keeps its pages this way, and costs no faults.

use std::collections::BTreeMap;
use std::ops::Range;

use super::eviction::{BURST, Idle, Policy, Usage};
use super::frame::{Frame, Page, ZEROS};
use super::host::Host;
use super::shortcuts::Sites;
use super::{Backing, Bank, MapError, Mapping, PAGE, Protection, Space, USER_END, runs, scan};
use crate::HostError;

/// Each mapping, and each run of hot pages, takes up to two of the host's 65,530 mappings.
const MOST_MAPPINGS: usize = 16_000;
const MOST_HOT_RUNS: usize = 10_000;
/// From this many pages on, Linux is told to drop them. Fewer are cleared and kept, as a page that
/// must be allocated again costs ten times as much.
const LONG_RUN: u64 = 1024 * PAGE;

pub(super) struct Hot {
    /// What `space` says the page holds. None is zeros, in anonymous memory.
    clean: Option<Frame>,
    open: bool,
    /// Whether `clean` has changed since the page was last restored.
    is_stale: bool,
    pub usage: Usage,
}

impl Hot {
    fn clean(&self) -> &Page {
        self.clean.as_ref().map_or(&ZEROS, Frame::page)
    }
}

pub(crate) struct Memory {
    pub(super) host: Host,
    pub(super) space: Space,
    pub(super) hot: BTreeMap<u64, Hot>,
    pub(super) policy: Policy,
    pub(super) sites: Sites,
    /// The pages heated since the last activation.
    pub(super) heated: usize,
    /// Of the pages heated since the last capture or activation, those that `space` lacks.
    added: usize,
    /// At least the number of runs of hot pages.
    hot_runs: usize,
    /// The pages that the last write fault opened.
    pub(super) last_fault: Range<u64>,
    /// Whether a hot page may have been written since the last capture or activation.
    pub may_differ: bool,
}

impl Memory {
    pub fn new(bank: Bank) -> Result<Self, HostError> {
        Ok(Self {
            host: Host::new(bank)?,
            space: Space::default(),
            hot: BTreeMap::new(),
            policy: Policy::default(),
            sites: Sites::default(),
            heated: 0,
            added: 0,
            hot_runs: 0,
            last_fault: 0..0,
            may_differ: false,
        })
    }

    pub fn bank(&self) -> Bank {
        self.host.bank()
    }

    pub fn is_outgrown(&self) -> bool {
        self.host.outgrown
    }

    pub fn mappings(&self) -> &[Mapping] {
        self.space.mappings.all()
    }

    pub fn overlapping(&self, range: &Range<u64>) -> &[Mapping] {
        self.space.mappings.overlapping(range)
    }

    pub fn find_free(&self, length: u64) -> Option<u64> {
        self.bank()
            .regions()
            .iter()
            .find_map(|region| self.space.mappings.highest_gap(region, length))
    }

    pub fn resident_bytes(&self) -> u64 {
        (self.space.pages.len() + self.added) as u64 * PAGE
    }

    pub fn hot_pages(&self) -> usize {
        self.hot.len()
    }

    pub fn heated_pages(&self) -> usize {
        self.heated
    }

    pub fn capture(&mut self) -> Space {
        if std::mem::take(&mut self.may_differ) {
            self.commit(&(0..USER_END));
        }
        self.added = 0;
        self.space.clone()
    }

    pub fn activate(&mut self, space: &Space) {
        if self.heated > BURST {
            self.evict(|policy, hot| policy.is_newcomer(hot.usage));
        }
        self.policy.tick();
        self.transition(space.clone());
        let (mut idle, mut runs, mut next) = (Idle::default(), 0, 0);
        let may_differ = std::mem::take(&mut self.may_differ);
        for (&address, hot) in &mut self.hot {
            let is_stale = std::mem::take(&mut hot.is_stale);
            if hot.open && (may_differ || is_stale) {
                // SAFETY: the page is open.
                let differed = scan::restore(unsafe { self.host.page(address) }, hot.clean());
                if differed && !is_stale {
                    self.policy.touch(&mut hot.usage);
                }
            }
            idle.pass(address, hot.usage, hot.open, &self.policy);
            runs += usize::from(address != next);
            next = address + PAGE;
        }
        for span in idle.into_spans() {
            self.evict_within(&span, |_, _| true);
        }
        (self.heated, self.added, self.hot_runs, self.last_fault) = (0, 0, runs, 0..0);
    }

    pub fn map(&mut self, mapping: Mapping) -> Result<(), MapError> {
        let range = mapping.range();
        self.admit(&range)?;
        check_file(&mapping)?;
        // MSan fences off the ranges that it has no shadow for, where the host may have memory.
        // To the host, a fence is the same as a hole, so it needs no claim until it gets access.
        let is_fence = mapping.protection.is_empty() && mapping.backing == Backing::Zero;
        if !self.host.claim(&range) && (!is_fence || self.bank() == Bank::Peer) {
            return Err(MapError::Unavailable);
        }
        self.replace_contents(&range, |next| next.mappings.replace(&range, [mapping]));
        Ok(())
    }

    pub fn unmap(&mut self, range: &Range<u64>) -> Result<(), MapError> {
        check_pages(range)?;
        // Only a hole in the middle of a mapping makes more of them.
        if matches!(self.overlapping(range), [one] if one.start < range.start && one.end > range.end)
        {
            self.admit(range)?;
        }
        self.replace_contents(range, |next| next.mappings.replace(range, []));
        Ok(())
    }

    pub fn discard(&mut self, range: &Range<u64>) -> Result<(), MapError> {
        check_pages(range)?;
        self.replace_contents(range, |_| {});
        Ok(())
    }

    pub fn protect(&mut self, range: &Range<u64>, protection: Protection) -> Result<(), MapError> {
        self.admit(range)?;
        let changed: Vec<Mapping> = self
            .space
            .mappings
            .within(range)
            .map(|mapping| Mapping { protection, ..mapping })
            .collect();
        changed.iter().try_for_each(check_file)?;
        if !protection.is_empty() && !changed.iter().all(|it| self.host.claim(&it.range())) {
            return Err(MapError::Unavailable);
        }
        if !protection.contains(Protection::WRITE) {
            self.commit(range);
        }
        let mut next = self.space.clone();
        next.mappings.replace(range, changed);
        self.transition(next);
        Ok(())
    }

    pub fn relocate(&mut self, from: &Range<u64>, to: u64) -> Result<(), MapError> {
        check_pages(from)?;
        let target = to..to.saturating_add(from.end - from.start);
        self.admit(&target)?;
        if target.start < from.end && from.start < target.end || !self.host.claim(&target) {
            return Err(MapError::Unavailable);
        }
        self.commit(from);
        let moved = |address: u64| address - from.start + to;
        let mappings: Vec<Mapping> = self
            .space
            .mappings
            .within(from)
            .map(|mapping| Mapping {
                start: moved(mapping.start),
                end: moved(mapping.end),
                ..mapping
            })
            .collect();
        self.replace_contents(&target, |next| {
            next.mappings.replace(from, []);
            next.mappings.replace(&target, mappings);
            for (address, frame) in next.pages.take(from) {
                next.pages.insert(moved(address), frame);
            }
        });
        Ok(())
    }

    fn admit(&self, range: &Range<u64>) -> Result<(), MapError> {
        check_pages(range)?;
        if self.mappings().len() >= MOST_MAPPINGS { Err(MapError::TooMany) } else { Ok(()) }
    }

    /// Drops what was written in `range`, and applies `edit`.
    fn replace_contents(&mut self, range: &Range<u64>, edit: impl FnOnce(&mut Space)) {
        let mut next = self.space.clone();
        next.pages.take(range);
        edit(&mut next);
        let hot_pages = self.hot.range(range.clone()).count();
        self.added = self.added.saturating_sub(hot_pages);
        if hot_pages > BURST {
            self.evict_within(range, |_, _| true);
        }
        // Opening a page restores it.
        let had_open_pages = self.hot.range(range.clone()).any(|(_, hot)| hot.open);
        self.transition(next);
        if !had_open_pages {
            return;
        }
        for (&address, hot) in self.hot.range_mut(range.clone()).filter(|(_, hot)| hot.open) {
            // SAFETY: the page is open.
            if scan::restore(unsafe { self.host.page(address) }, hot.clean()) {
                self.policy.touch(&mut hot.usage);
            }
        }
    }

    /// Brings `space` up to date with what the guest has written in `range`.
    fn commit(&mut self, range: &Range<u64>) {
        for (&address, hot) in self.hot.range_mut(range.clone()).filter(|(_, hot)| hot.open) {
            // SAFETY: the page is open.
            let live = unsafe { self.host.page(address) };
            if live.0 != hot.clean().0 {
                let frame = Frame::new(live);
                self.space.pages.insert(address, frame.clone());
                hot.clean = Some(frame);
                self.policy.touch(&mut hot.usage);
            }
        }
    }

    /// Makes `next` the live space. Pages that stay open keep what the guest wrote, and it is
    /// for the caller to restore them.
    fn transition(&mut self, next: Space) {
        let changes = self.space.mappings.changes(&next.mappings);
        let pages = self.space.pages.difference(&next.pages);
        self.space = next;
        if changes.is_empty() && pages.is_empty() {
            return;
        }

        let mut cold = Vec::new();
        let mut dropped = Vec::new();
        for (address, frame) in pages {
            let clean = frame.or_else(|| self.backing_frame(address));
            match self.hot.get_mut(&address) {
                Some(hot) => (hot.clean, hot.is_stale) = (clean, true),
                None if clean.is_none() => dropped.push(address),
                None => cold.push((address, clean)),
            }
        }
        for run in runs(dropped.into_iter()) {
            if run.end - run.start >= LONG_RUN {
                self.host.discard(&run);
            } else {
                cold.extend(run.step_by(PAGE as usize).map(|address| (address, None)));
            }
        }
        cold.sort_unstable_by_key(|&(address, _)| address);
        let stale: Vec<Range<u64>> = runs(cold.iter().map(|&(address, _)| address)).collect();
        for (address, clean) in cold {
            self.park(address, clean);
        }

        for change in changes {
            let range = change.mapping.range();
            if change.rebacked {
                self.host.back(&range, &change.mapping.backing);
                self.hot.extract_if(range.clone(), |_, _| true).for_each(drop);
                for (address, frame) in self.space.pages.within(&range) {
                    self.park(address, Some(frame));
                }
            }
            self.apply_protection(&range, change.mapping.protection);
        }
        for run in stale {
            self.refresh(&run);
        }
    }

    /// Brings the parked pages of `run` into line, where the guest has access to them.
    fn refresh(&mut self, run: &Range<u64>) {
        let mut at = run.start;
        while at < run.end {
            let Some(mapping) = self.overlapping(&(at..run.end)).first() else { return };
            let (piece, protection) =
                (mapping.start.max(at)..mapping.end.min(run.end), mapping.protection);
            if !protection.is_empty() && self.hot.range(piece.clone()).any(|(_, hot)| !hot.open) {
                self.apply_protection(&piece, protection);
            }
            at = piece.end;
        }
    }

    fn park(&mut self, address: u64, clean: Option<Frame>) {
        let usage = self.policy.admit(address, false);
        self.hot.insert(address, Hot { clean, open: false, is_stale: false, usage });
    }

    /// What an unwritten page holds, unless that is zeros.
    pub(super) fn backing_frame(&self, address: u64) -> Option<Frame> {
        let mapping = self.space.mappings.find(address)?;
        let Backing::File { file, offset } = &mapping.backing else { return None };
        let mut page = Page([0; PAGE as usize]);
        file.read_at(offset.saturating_add(address - mapping.start), &mut page.0);
        Some(Frame::new(&page))
    }

    /// Has the host give the guest `protection`, which `space` already says, over `range`.
    fn apply_protection(&mut self, range: &Range<u64>, protection: Protection) {
        if protection.is_empty() {
            self.host.protect(range, protection);
            self.hot.range_mut(range.clone()).for_each(|(_, hot)| hot.open = false);
            return;
        }
        if !protection.contains(Protection::WRITE) {
            self.evict_within(range, |_, _| true);
            self.host.protect(range, protection);
            return;
        }
        let hot_runs: Vec<Range<u64>> =
            runs(self.hot.range(range.clone()).map(|(&address, _)| address)).collect();
        if hot_runs.first() != Some(range) {
            self.host.protect(range, without_write(protection));
        }
        for run in hot_runs {
            self.host.protect(&run, protection);
            let mut all_parked = true;
            for (&address, hot) in self.hot.range_mut(run.clone()) {
                all_parked &= !hot.open;
                if !std::mem::replace(&mut hot.open, true) {
                    // SAFETY: the page has just been opened.
                    let differed = scan::restore(unsafe { self.host.page(address) }, hot.clean());
                    // A page that was parked with its mapping still holds what the guest wrote.
                    if differed && hot.usage.is_written {
                        self.policy.touch(&mut hot.usage);
                    }
                }
            }
            if self.hot_runs < MOST_HOT_RUNS {
                self.hot_runs += 1;
            } else if all_parked {
                self.evict_within(&run, |_, _| true);
            }
        }
    }

    /// Opens the pages of `range`, which lie in one writable mapping, and inside its file.
    pub(super) fn heat(&mut self, range: &Range<u64>, protection: Protection) {
        if self.hot_runs >= MOST_HOT_RUNS {
            self.cool_open_pages();
        }
        let touches = |address: u64| self.hot.contains_key(&address);
        self.hot_runs += usize::from(!touches(range.start - PAGE) && !touches(range.end));
        for address in range.clone().step_by(PAGE as usize) {
            if !self.hot.contains_key(&address) {
                let saved = self.space.pages.get(address).cloned();
                self.added += usize::from(saved.is_none());
                self.heated += 1;
                let clean = saved.or_else(|| self.backing_frame(address));
                let usage = self.policy.admit(address, true);
                self.hot.insert(address, Hot { clean, open: true, is_stale: false, usage });
            }
        }
        self.host.protect(range, protection);
    }

    /// Saves and protects the hot set, before it splits the host's mappings into too many.
    fn cool_open_pages(&mut self) {
        self.capture();
        // The write that is about to be made comes after that.
        self.may_differ = true;
        self.evict(|_, hot| hot.open);
        self.hot_runs = 0;
    }

    fn evict(&mut self, chosen: impl Fn(&Policy, &Hot) -> bool) {
        self.evict_within(&(0..USER_END), chosen);
    }

    /// Makes the chosen pages cold, which drops what was written to them since the last commit.
    fn evict_within(&mut self, range: &Range<u64>, chosen: impl Fn(&Policy, &Hot) -> bool) {
        let evicted: Vec<(u64, Hot)> =
            self.hot.extract_if(range.clone(), |_, hot| chosen(&self.policy, hot)).collect();
        let mappings = &self.space.mappings;
        let alike = |(a, one): &(u64, Hot), (b, other): &(u64, Hot)| {
            a + PAGE == *b
                && one.open == other.open
                && one.clean.is_none() == other.clean.is_none()
                && mappings.protection_at(*a) == mappings.protection_at(*b)
        };
        for group in evicted.chunk_by(alike) {
            let (start, first) = &group[0];
            let run = *start..start + group.len() as u64 * PAGE;
            let discard = first.clean.is_none() && (!first.open || run.end - run.start >= LONG_RUN);
            if discard {
                self.host.discard(&run);
            } else {
                if !first.open {
                    self.host.protect(&run, Protection::WRITE);
                }
                for (address, hot) in group {
                    // SAFETY: the page was open, or has just been made writable.
                    scan::restore(unsafe { self.host.page(*address) }, hot.clean());
                }
            }
            if first.open || !discard {
                self.host.protect(&run, without_write(mappings.protection_at(run.start)));
            }
        }
        for (address, hot) in evicted {
            self.policy.remember(address, hot.usage);
        }
    }
}

fn without_write(protection: Protection) -> Protection {
    if protection.is_empty() {
        protection
    } else {
        (protection - Protection::WRITE) | Protection::READ
    }
}

fn check_pages(range: &Range<u64>) -> Result<(), MapError> {
    let whole = (range.start | range.end).is_multiple_of(PAGE)
        && range.start < range.end
        && range.end <= USER_END;
    if whole { Ok(()) } else { Err(MapError::Unavailable) }
}

fn check_file(mapping: &Mapping) -> Result<(), MapError> {
    match &mapping.backing {
        Backing::File { offset, .. }
            if !offset.is_multiple_of(PAGE) || *offset > i64::MAX as u64 - USER_END =>
        {
            Err(MapError::Unavailable)
        }
        Backing::File { file, .. }
            if mapping.protection.contains(Protection::EXECUTE) && !file.may_execute() =>
        {
            Err(MapError::NoExecute)
        }
        _ => Ok(()),
    }
}
