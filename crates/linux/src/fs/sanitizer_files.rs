//! The files that a sanitizer can always open, whatever the root and the user of its process.

use std::rc::Rc;

use super::devices::Device;
use super::node::{Inode, Kind, NO_DISK, Origin, ROOT_NUMBER, State, child_number};
use super::open::OpenNode;
use super::synthetic::{Item, Subject};
use crate::call::{Call, Reply};
use crate::files::Object;
use crate::{REPORT_PATH, SanitizerOptions};

/// The sanitizer's log or its options, if `open` with this path and mode asks for either.
pub(super) fn find(call: &mut Call, path: &[u8], mode: u32) -> Option<Object> {
    if path.starts_with(REPORT_PATH.as_bytes()) {
        return Some(Device::Report.object(call.kernel));
    }
    (path == SanitizerOptions::PATH && mode == SanitizerOptions::MODE).then(|| {
        OpenNode::object(Rc::new(Inode {
            number: child_number(ROOT_NUMBER, path),
            device: NO_DISK,
            kind: Kind::Generated,
            origin: Origin::Synthetic(Item::Generated(options), Subject::default()),
            initial: State::since_boot(0o400),
        }))
    })
}

fn options(call: &mut Call, _: Subject) -> Reply<Vec<u8>> {
    let program = &call.process().program;
    Ok(program.sanitizer_options.file(&program.environment))
}
