//! Changes files as a variant says, in the target's own layer.

use std::rc::Rc;

use linux_raw_sys::general::AT_FDCWD;
use statewalk_machine::Machine;
use statewalk_model::Variant;
use syscalls::Errno;

use super::contents::CHUNK;
use super::node::Node;
use super::permissions::Identity;
use super::resolve::{self, Follow};
use super::{layer, served};
use crate::call::{Call, Reply, Stop};
use crate::wait::{Channel, Wait};
use crate::{Kernel, Outside};

/// The files that a variant is yet to change, each with the path by which it names them.
pub(super) type Withheld = Vec<(Vec<u8>, Node)>;

/// Gives the path that could not be changed or made, and why.
pub(crate) fn vary<'a>(call: &mut Call, variant: &'a Variant) -> Result<(), (&'a [u8], Box<Stop>)> {
    let withheld = std::mem::take(&mut Rc::make_mut(&mut call.kernel.fs).withheld);
    for file in variant.created_files() {
        match served::create(call, file) {
            Ok(_) | Err(Stop::Error(Errno::EEXIST)) => {}
            Err(stop) => return Err((&file.path, stop.into())),
        }
    }
    variant.changed_files().into_iter().try_for_each(|path| {
        // The target may have changed its folder since a file was withheld.
        let known = withheld.iter().find(|(own, _)| own == path).map(|(_, node)| Ok(node.clone()));
        let node = known.unwrap_or_else(|| find(call, path));
        node.and_then(|node| rewrite(call, variant, path, &node))
            .map_err(|stop| (path, stop.into()))
    })
}

/// Blocks a call that has come to a withheld file.
pub(super) fn await_variant(call: &Call, node: &Node) -> Reply<()> {
    match call.kernel.fs.withheld.iter().any(|(_, own)| own.number == node.number) {
        true => Err(Wait::on(Channel::Variant, None).into()),
        false => Ok(()),
    }
}

impl Kernel {
    /// Has every call that comes to one of `paths` wait for [`Self::apply`]. None if one is missing.
    pub fn withhold(
        &mut self,
        machine: &mut Machine,
        outside: &mut Outside,
        paths: &[Vec<u8>],
    ) -> Option<()> {
        let call = &mut self.call_from_outside(machine, outside)?;
        let files = paths.iter().map(|path| Some((path.clone(), find(call, path).ok()?)));
        let files = files.collect::<Option<_>>()?;
        Rc::make_mut(&mut self.fs).withheld = files;
        Some(())
    }

    /// Changes the files of `variant`, and lets the calls go on that wait for them.
    pub fn apply(
        &mut self,
        machine: &mut Machine,
        outside: &mut Outside,
        variant: &Variant,
    ) -> Option<()> {
        vary(&mut self.call_from_outside(machine, outside)?, variant).ok()?;
        self.wake_all(Channel::Variant);
        Some(())
    }
}

fn find(call: &mut Call, path: &[u8]) -> Reply<Node> {
    resolve::locate_as(call, Identity::ROOT, AT_FDCWD, path, Follow::Always)?.existing()
}

fn rewrite(call: &mut Call, variant: &Variant, path: &[u8], node: &Node) -> Reply<()> {
    const LARGEST: u64 = 16 << 20;
    let contents = call.kernel.fs.state(node).contents.clone();
    if !node.is_file() {
        return Err(Errno::EINVAL.into());
    } else if contents.size() > LARGEST {
        return Err(Errno::EFBIG.into());
    }
    let mut original = Vec::new();
    while let piece @ [_, ..] =
        contents.piece(&mut call.outside.host, node, original.len() as u64)?
    {
        original.extend_from_slice(piece);
    }
    layer::resize(call, node, 0);
    for (index, chunk) in variant.contents(path, &original).chunks(CHUNK).enumerate() {
        layer::write_piece(call, node, (index * CHUNK) as u64, chunk)?;
    }
    Ok(())
}
