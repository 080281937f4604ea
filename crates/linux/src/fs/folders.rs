//! What is in a folder: the entries of its origin, as the layer has changed them.

use std::rc::Rc;

use statewalk_model::abi::Comparison;
use syscalls::Errno;

use super::node::{Entry, Node, Origin};
use super::open::{self, Captured};
use super::synthetic;
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::shim;

/// The bytes of a `linux_dirent64` before its name.
const HEADER: usize = 19;
/// The most names that are logged for one that is missing.
const LOGGED_NAMES: usize = 16;

pub(super) fn parent(call: &Call, folder: &Node) -> Node {
    call.kernel.fs.state(folder).place.as_ref().map_or(folder, |(parent, _)| parent).clone()
}

pub(super) fn child(call: &mut Call, folder: &Node, name: &[u8]) -> Reply<Option<Node>> {
    match call.kernel.fs.state(folder).entries.get(name) {
        Some(changed) => Ok(changed.clone()),
        None => original_child(call, folder, name),
    }
}

/// What `name` meant before the target changed anything.
pub(super) fn original_child(call: &mut Call, folder: &Node, name: &[u8]) -> Reply<Option<Node>> {
    match folder.origin {
        Origin::Layer => Ok(None),
        Origin::Host(_) => Ok(call.outside.host.child(folder, name)?),
        Origin::Synthetic(..) => synthetic::child(call, folder, name),
    }
}

/// A folder's entries without `.` and `..`, sorted by name.
pub(super) fn entries(call: &mut Call, folder: &Node) -> Reply<Vec<Entry>> {
    let mut entries = match folder.origin {
        Origin::Layer => Vec::new(),
        Origin::Host(_) => call.outside.host.listing(folder)?.to_vec(),
        Origin::Synthetic(..) => synthetic::listing(call, folder),
    };
    if let Some(watch) = &mut call.outside.file_watch {
        entries.iter().for_each(|entry| watch.note_found(folder, Some(&entry.name)));
    }
    let changed = &call.kernel.fs.state(folder).entries;
    entries.retain(|entry| !changed.contains_key(&entry.name));
    entries
        .extend(changed.iter().filter_map(|(name, node)| Some(node.as_ref()?.entry(name.clone()))));
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    call.outside.charge_copy(entries.len() * size_of::<Entry>());
    Ok(entries)
}

/// Tells the search of some names that `folder` has in place of `name`.
pub(super) fn log_missing(call: &mut Call, folder: &Node, name: &[u8]) {
    if shim::control(call.machine).log_comparisons == 0 {
        return;
    }
    // Logging must not change what the target does.
    let fuel = call.outside.fuel;
    let entries = entries(call, folder).unwrap_or_default();
    call.outside.fuel = fuel;
    for entry in entries.iter().step_by(entries.len() / LOGGED_NAMES + 1) {
        shim::log_comparison(call.machine, Comparison::MISSING, [name, &entry.name]);
    }
}

pub(crate) fn getdents64(call: &mut Call, fd: Fd, buffer: Address, size: u32) -> Reply {
    let file = open::usable_file(call, fd)?;
    let open = open::opened(call.kernel, file).filter(|open| open.node.is_folder());
    let open = open.ok_or(Errno::ENOTDIR)?.clone();
    if call.kernel.fs.state(&open.node).links == 0 {
        return Err(Errno::ENOENT.into());
    }
    // A pass keeps the listing that it began with, so removing entries on the way skips none.
    let listing: Rc<[Entry]> = match open.captured {
        Captured::Listing(listing) if open.position > 0 => listing,
        _ => {
            let above = parent(call, &open.node);
            let dots = [open.node.entry(Rc::from(*b".")), above.entry(Rc::from(*b".."))];
            dots.into_iter().chain(entries(call, &open.node)?).collect()
        }
    };
    let mut position = open.position;
    let mut records = Vec::new();
    for entry in listing.iter().skip(position as usize) {
        let length = (HEADER + entry.name.len() + 1).next_multiple_of(8);
        let end = records.len() + length;
        if end > size as usize {
            if records.is_empty() {
                return Err(Errno::EINVAL.into());
            }
            break;
        }
        position += 1;
        records.extend(entry.number.to_ne_bytes());
        records.extend(position.to_ne_bytes());
        records.extend((length as u16).to_ne_bytes());
        // Each `DT_` constant is the matching `S_IF` constant, shifted.
        records.push((entry.format >> 12) as u8);
        records.extend_from_slice(&entry.name);
        records.resize(end, 0);
    }
    call.write(buffer, &records[..])?;
    open::update(call.kernel, file, |open| {
        (open.position, open.captured) = (position, Captured::Listing(listing));
    });
    Ok(records.len() as u64)
}
