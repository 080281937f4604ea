//! Shared mappings. What is shared is always a file of the layer, if need be a nameless one.
//!
//! Only one process's memory is live, so each has a copy. The pages that it wrote are *flushed* to
//! the file when it is left, and what others changed is *shown* to it before it runs again. Both
//! compare persistent values, so they cost as much as has changed.

use std::ops::Range;
use std::rc::Rc;

use linux_raw_sys::general::O_RDWR;
use statewalk_machine::{Excerpt, PAGE};
use syscalls::Errno;

use super::contents::{CHUNK, Contents};
use super::node::{Inode, Kind, NO_DISK, Node};
use super::open::{self, OpenNode};
use super::{HostFiles, layer};
use crate::Kernel;
use crate::call::{Address, Call, Reply};
use crate::files::FileId;

const _: () = assert!(CHUNK as u64 == PAGE);

/// What a shared mapping shows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub file: FileId,
    /// In the file, of the mapping's start.
    pub offset: u64,
    /// Whether `mprotect` may allow writing.
    pub may_write: bool,
}

/// One shared mapping. It holds a reference to its file.
#[derive(Clone)]
struct View {
    range: Range<Address>,
    window: Window,
    node: Node,
    /// The file and the memory, as they were when they last agreed.
    contents: Contents,
    pages: Excerpt,
}

impl View {
    fn overlaps(&self, range: &Range<Address>) -> bool {
        self.range.start < range.end && range.start < self.range.end
    }

    fn offset_of(&self, address: Address) -> u64 {
        self.window.offset + (address - self.range.start)
    }

    fn part(&self, range: Range<Address>) -> Self {
        let window = Window { offset: self.offset_of(range.start), ..self.window };
        Self { pages: self.pages.within(&range), range, window, ..self.clone() }
    }
}

/// A process's shared mappings.
#[derive(Clone, Default)]
pub(crate) struct Views(Vec<View>);

impl Views {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn find(&self, address: Address) -> Option<&View> {
        self.0.iter().find(|view| view.range.contains(&address))
    }

    /// What is shown from `address` on, and up to where.
    pub fn at(&self, address: Address) -> Option<(Window, Address)> {
        let view = self.find(address)?;
        Some((Window { offset: view.offset_of(address), ..view.window }, view.range.end))
    }

    /// The inode number and offset of `address`, which are the same in every process.
    pub fn identify(&self, address: Address) -> Option<(u64, u64)> {
        self.find(address).map(|view| (view.node.number, view.offset_of(address)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Range<Address>, Window)> {
        self.0.iter().map(|view| (view.range.clone(), view.window))
    }

    pub fn forbids_writing(&self, range: &Range<Address>) -> bool {
        self.0.iter().any(|view| view.overlaps(range) && !view.window.may_write)
    }
}

impl Kernel {
    /// Moves what a process has written, as its saved space has it, to the files.
    pub(crate) fn flush_shared(&mut self, process: usize, host: &mut HostFiles) {
        if self.processes[process].views.is_empty() {
            return;
        }
        let (process, fs) = (&mut self.processes[process], &mut self.fs);
        for view in &mut process.views.0 {
            let pages = process.space.excerpt(&view.range);
            let unseen = fs.state(&view.node).contents.difference(&view.contents, &chunks(view));
            view.pages.changes(&pages, |address, bytes| {
                let offset = view.offset_of(address);
                let room = fs.state(&view.node).contents.size().saturating_sub(offset).min(PAGE);
                // Whether a page that was written and put back shows here depends on snapshots.
                if room > 0 && *bytes != view.contents.chunk(host, &view.node, offset / PAGE) {
                    // It fails only if the host's file has gone, and there is nobody to tell.
                    let _ =
                        Rc::make_mut(fs).store(host, &view.node, offset, &bytes[..room as usize]);
                }
            });
            // What `write` or a second mapping has changed must stay to be shown.
            if unseen.is_empty() {
                view.contents = fs.state(&view.node).contents.clone();
            }
            view.pages = pages;
        }
    }

    /// Puts what has changed in the files into a process's saved space, which has been flushed.
    /// Says whether there was anything.
    pub(crate) fn show_shared(&mut self, process: usize, host: &mut HostFiles) -> bool {
        if self.processes[process].views.is_empty() {
            return false;
        }
        let (process, mut has_news) = (&mut self.processes[process], false);
        for view in &mut process.views.0 {
            let (contents, chunks) = (&self.fs.state(&view.node).contents, chunks(view));
            let changed = contents.difference(&view.contents, &chunks);
            for &index in &changed {
                let address = view.range.start + (index - chunks.start) * PAGE;
                process.space.set_shared_page(address, contents.chunk(host, &view.node, index));
            }
            if !changed.is_empty() {
                (view.contents, view.pages) =
                    (contents.clone(), process.space.excerpt(&view.range));
                has_news = true;
            }
        }
        has_news
    }
}

fn chunks(view: &View) -> Range<u64> {
    view.window.offset / PAGE..view.offset_of(view.range.end) / PAGE
}

/// Makes the caller's memory and its shared files agree.
pub(crate) fn synchronize(call: &mut Call) {
    if call.process().views.is_empty() {
        return;
    }
    call.kernel.processes[call.process].space = call.machine.capture();
    call.kernel.flush_shared(call.process, &mut call.outside.host);
    if call.kernel.show_shared(call.process, &mut call.outside.host) {
        call.machine.activate(&call.kernel.processes[call.process].space);
    }
}

/// Calls [`synchronize`] if the caller has a shared mapping in `range`.
pub(crate) fn synchronize_range(call: &mut Call, range: &Range<Address>) {
    if call.process().views.0.iter().any(|view| view.overlaps(range)) {
        synchronize(call);
    }
}

/// Calls [`synchronize`] if the caller has a shared mapping of `node`. Use it before the file is
/// read, and before and after the file is changed.
pub(super) fn synchronize_file(call: &mut Call, node: &Inode) {
    if call.process().views.0.iter().any(|view| view.node.number == node.number) {
        synchronize(call);
    }
}

/// Opens a nameless file of `size` zeros. The caller holds its one reference.
pub(crate) fn open_zeros(call: &mut Call, size: u64) -> Reply<FileId> {
    let node = layer::make(call, Kind::File, NO_DISK, 0o600).map_err(|_| Errno::ENOMEM)?;
    layer::resize(call, &node, size);
    Ok(call.kernel.open(OpenNode::object(node), O_RDWR))
}

/// Checks that `length` bytes can be shown through `window`.
pub(crate) fn check(call: &Call, window: Window, length: u64) -> Reply<()> {
    let node = open::node_of(call, window.file);
    // What is still the host's has to be copied.
    let copied = call.kernel.fs.state(&node).contents.inherited().saturating_sub(window.offset);
    if window.offset.saturating_add(length) > i64::MAX as u64 {
        Err(Errno::EOVERFLOW.into())
    } else if copied.min(length) > layer::CAPACITY as u64 {
        Err(Errno::ENOMEM.into())
    } else {
        Ok(())
    }
}

/// Whether the caller's new mapping at `start` has a page that another of its mappings has too.
pub(crate) fn is_doubled(call: &Call, start: Address) -> bool {
    let views = &call.process().views;
    let Some(new) = views.find(start) else { return false };
    views.0.iter().any(|old| {
        let (one, other) = (chunks(new), chunks(old));
        old.range != new.range
            && old.node.number == new.node.number
            && one.start < other.end
            && other.start < one.end
    })
}

/// Shows a file in `range`, which has just been mapped as shared zeros.
pub(crate) fn attach(call: &mut Call, range: Range<Address>, window: Window) {
    call.kernel.retain(window.file);
    let node = open::node_of(call, window.file);
    let (contents, pages) = Default::default();
    call.process_mut().views.0.push(View { range, window, node, contents, pages });
    synchronize(call);
}

/// Forgets the shared mappings in `range`, which was synchronized before it was unmapped.
pub(crate) fn detach(call: &mut Call, range: &Range<Address>) {
    while let Some(index) = call.process().views.0.iter().position(|view| view.overlaps(range)) {
        let view = call.process_mut().views.0.remove(index);
        for rest in [view.range.start..range.start, range.end..view.range.end] {
            if !rest.is_empty() {
                call.kernel.retain(view.window.file);
                call.process_mut().views.0.push(view.part(rest));
            }
        }
        call.kernel.release(view.window.file);
    }
}
