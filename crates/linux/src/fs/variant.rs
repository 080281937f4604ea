//! Changes files as a variant says, in the target's own layer.

use linux_raw_sys::general::AT_FDCWD;
use statewalk_model::Variant;
use syscalls::Errno;

use super::contents::CHUNK;
use super::permissions::Identity;
use super::resolve::{self, Follow};
use super::{layer, served};
use crate::call::{Call, Reply, Stop};

/// Gives the path that could not be changed or made, and why.
pub(crate) fn vary<'a>(call: &mut Call, variant: &'a Variant) -> Result<(), (&'a [u8], Box<Stop>)> {
    for file in variant.created_files() {
        match served::create(call, file) {
            Ok(()) | Err(Stop::Error(Errno::EEXIST)) => {}
            Err(stop) => return Err((&file.path, stop.into())),
        }
    }
    let mut paths = variant.changed_files().into_iter();
    paths.try_for_each(|path| rewrite(call, variant, path).map_err(|stop| (path, stop.into())))
}

fn rewrite(call: &mut Call, variant: &Variant, path: &[u8]) -> Reply<()> {
    const LARGEST: u64 = 16 << 20;
    let node =
        resolve::locate_as(call, Identity::ROOT, AT_FDCWD, path, Follow::Always)?.existing()?;
    let contents = call.kernel.fs.state(&node).contents.clone();
    if !node.is_file() {
        return Err(Errno::EINVAL.into());
    } else if contents.size() > LARGEST {
        return Err(Errno::EFBIG.into());
    }
    let mut original = Vec::new();
    while let piece @ [_, ..] =
        contents.piece(&mut call.outside.host, &node, original.len() as u64)?
    {
        original.extend_from_slice(piece);
    }
    layer::resize(call, &node, 0);
    for (index, chunk) in variant.contents(path, &original).chunks(CHUNK).enumerate() {
        layer::write_piece(call, &node, (index * CHUNK) as u64, chunk)?;
    }
    Ok(())
}
