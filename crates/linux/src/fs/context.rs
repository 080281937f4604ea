//! A process's working directory, root and umask.

use linux_raw_sys::general::{AT_FDCWD, CAP_SYS_CHROOT};
use syscalls::Errno;

use super::node::{Name, Node};
use super::permissions::{self, EXECUTE};
use super::{open, resolve};
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;

/// Where a process's paths start, and what its new files are denied.
#[derive(Clone, Debug)]
pub(crate) struct FsContext {
    working: Working,
    /// Set by `chroot`.
    root: Option<Node>,
    pub(super) umask: u32,
}

#[derive(Clone, Debug)]
enum Working {
    /// The host's folder that the target was started in.
    Initial(Name),
    Chosen(Node),
}

impl FsContext {
    /// `directory` is an absolute path on the host.
    pub fn new(directory: &[u8]) -> Self {
        Self { working: Working::Initial(directory.into()), root: None, umask: 0o022 }
    }

    pub(super) fn working(&self, host: &mut super::HostFiles) -> Result<Node, Errno> {
        match &self.working {
            Working::Initial(path) => host.starting_folder(path),
            Working::Chosen(node) => Ok(node.clone()),
        }
    }

    pub(super) fn root(&self, host: &super::HostFiles) -> Node {
        self.root.clone().unwrap_or_else(|| host.root())
    }
}

pub(super) fn working_folder(call: &mut Call) -> Reply<Node> {
    let folder = call.kernel.processes[call.process].fs.working(&mut call.outside.host);
    if folder.is_err() {
        call.outside.note_unsupported(format_args!(
            "a working directory that is missing, or is below /dev, /proc or /sys"
        ));
    }
    Ok(folder?)
}

pub(super) fn root_folder(call: &Call) -> Node {
    call.process().fs.root(&call.outside.host)
}

fn enterable(call: &Call, node: Node) -> Reply<Node> {
    if !node.is_folder() {
        return Err(Errno::ENOTDIR.into());
    }
    permissions::require(call, &node, EXECUTE)?;
    Ok(node)
}

pub(crate) fn chdir(call: &mut Call, path: Address) -> Reply {
    let node = resolve::find(call, AT_FDCWD, path, 0)?;
    call.process_mut().fs.working = Working::Chosen(enterable(call, node)?);
    Ok(0)
}

pub(crate) fn fchdir(call: &mut Call, fd: Fd) -> Reply {
    let node = open::node_of(call, call.file(fd)?);
    call.process_mut().fs.working = Working::Chosen(enterable(call, node)?);
    Ok(0)
}

pub(crate) fn chroot(call: &mut Call, path: Address) -> Reply {
    let node = resolve::find(call, AT_FDCWD, path, 0)?;
    let node = enterable(call, node)?;
    let credentials = &call.process().credentials;
    if !credentials.is_root() && !credentials.may(CAP_SYS_CHROOT) {
        return Err(Errno::EPERM.into());
    }
    call.process_mut().fs.root = Some(node);
    Ok(0)
}

pub(crate) fn getcwd(call: &mut Call, buffer: Address, size: usize) -> Reply {
    let (folder, root) = (working_folder(call)?, root_folder(call));
    let fs = &call.kernel.fs;
    if fs.state(&folder).links == 0 {
        return Err(Errno::ENOENT.into());
    }
    let prefix: &[u8] = if fs.is_within(&folder, &root) { b"" } else { b"(unreachable)" };
    let path = [prefix, &fs.path(&folder, &root), b"\0"].concat();
    if path.len() > size {
        return Err(Errno::ERANGE.into());
    }
    call.write(buffer, &path[..])?;
    Ok(path.len() as u64)
}

pub(crate) fn umask(call: &mut Call, mask: u32) -> Reply {
    Ok(std::mem::replace(&mut call.process_mut().fs.umask, mask & 0o777).into())
}
