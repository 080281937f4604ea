//! Files of the host that the user has put at other paths.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use linux_raw_sys::general::AT_FDCWD;
use statewalk_model::Placement;
use syscalls::Errno;

use super::layer;
use super::node::{Inode, Kind, Node, State, child_number, components};
use super::permissions::Identity;
use super::resolve::{self, Follow, Found};
use crate::call::{Call, Reply, Stop};

/// Carries out a placement, whatever the caller may write. It owns all that this adds.
pub(crate) fn place(call: &mut Call, placement: &Placement) -> Reply<()> {
    let path = placement.path.as_os_str().as_bytes();
    let found = make_way(call, path)?;
    let node = if placement.source == Path::new(Placement::EMPTY) {
        make(call, &found, Kind::File, 0o644)?
    } else {
        let source = call.outside.host.find(&placement.source)?;
        let Identity { user, group, .. } = Identity::of(call);
        let number = child_number(source.number, path);
        call.outside.host.hand_over(number);
        Rc::new(Inode {
            number,
            device: found.folder.device,
            kind: source.kind.clone(),
            origin: source.origin.clone(),
            initial: State { user, group, ..source.initial.clone() },
        })
    };
    if !found.has_plain_name() || !node.is_folder() && found.node.is_some_and(|old| old.is_folder())
    {
        return Err(Errno::EISDIR.into());
    }
    layer::attach(call, &found.folder, &found.name, &node);
    Ok(())
}

fn make(call: &mut Call, found: &Found, kind: Kind, permissions: u32) -> Reply<Node> {
    let node = layer::make(call, kind, found.folder.device, permissions)?;
    layer::change(call, &node).links = 1;
    Ok(node)
}

/// Makes the folders that `path` lacks, and gives where it ends.
fn make_way(call: &mut Call, path: &[u8]) -> Reply<Found> {
    let root = Identity::ROOT;
    let mut prefix = if path.starts_with(b"/") { b"/.".to_vec() } else { b".".to_vec() };
    let mut found = resolve::locate_as(call, root, AT_FDCWD, &prefix, Follow::Always)?;
    let mut names = components(path).peekable();
    while let Some(name) = names.next() {
        let folder = match &found.node {
            Some(folder) => folder.clone(),
            None => {
                let folder = make(call, &found, Kind::Folder, 0o755)?;
                layer::attach(call, &found.folder, &found.name, &folder);
                folder
            }
        };
        prefix.push(b'/');
        prefix.extend_from_slice(name);
        let follow = if names.peek().is_some() { Follow::Always } else { Follow::Never };
        found = match resolve::locate_as(call, root, AT_FDCWD, &prefix, follow) {
            // The host hides what is in a folder such as /root, but the layer can add to it.
            Err(Stop::Error(Errno::EACCES)) => {
                Found { folder, name: name.into(), node: None, wants_folder: false }
            }
            other => other?,
        };
    }
    Ok(found)
}
