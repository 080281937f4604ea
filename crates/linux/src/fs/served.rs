//! The paths that a target looks up in vain, and the steps that make them exist.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use statewalk_machine::Machine;
use statewalk_model::{Missing, ServedFile};
use syscalls::Errno;

use super::contents::CHUNK;
use super::node::{DISK, Kind, Node, components};
use super::{layer, resolve};
use crate::call::{Call, Reply};
use crate::{Kernel, Outside};

/// Libraries try many paths of their own, and those must not crowd out one from a message.
const MOST_NOTED: usize = 64;
/// A path that needs more new folders than this is not worth making.
const MOST_NAMES: usize = 4;

/// The lookups that have failed in the current step.
#[derive(Default)]
pub(crate) struct Lookups {
    /// The folder in which the target was started.
    pub start: Rc<[u8]>,
    /// A folder, and a path below it whose first name it lacks.
    missing: Vec<(Node, Vec<u8>)>,
}

impl Lookups {
    pub fn clear(&mut self) {
        self.missing.clear();
    }

    pub(super) fn note<'a>(&mut self, folder: &Node, names: impl Iterator<Item = &'a [u8]>) {
        if self.missing.len() < MOST_NOTED && folder.device == DISK {
            let names: Vec<_> = names.take(MOST_NAMES + 1).collect();
            if names.len() <= MOST_NAMES && !names.contains(&&b".."[..]) {
                self.missing.push((folder.clone(), names.join(&b'/')));
            }
        }
    }
}

impl Kernel {
    /// The paths that were missing in this step, if `message` has a name of the missing part.
    /// One below the folder in which the target was started is relative, so that it can be moved.
    pub fn missing_paths(&self, outside: &mut Outside, message: &[u8]) -> Vec<Missing> {
        let mut paths = Vec::new();
        for (folder, rest) in &outside.lookups.missing {
            let is_sent = |name: &&[u8]| message.windows(name.len()).any(|it| it == *name);
            let Some(name) = components(rest).next().filter(is_sent) else { continue };
            let start = outside.host.starting_folder(&outside.lookups.start).ok();
            let start = start.filter(|start| self.fs.is_within(folder, start));
            let above = self.fs.path(folder, &start.clone().unwrap_or_else(|| outside.host.root()));
            let above = Path::new(OsStr::from_bytes(&above[usize::from(start.is_some())..]));
            let path = above.join(OsStr::from_bytes(rest)).as_os_str().as_bytes().to_vec();
            let missing = Missing { path, name: name.into() };
            if !paths.contains(&missing) {
                paths.push(missing);
            }
        }
        paths
    }

    /// Takes the absolute paths that have been missing since the last call, and have `word` in them.
    pub fn take_missing(&self, outside: &mut Outside, word: &[u8]) -> Vec<Vec<u8>> {
        let mut missing = std::mem::take(&mut outside.lookups.missing);
        missing.retain(|(_, rest)| rest.windows(word.len()).any(|it| it == word));
        let whole = |(folder, rest): (Node, Vec<u8>)| {
            [self.fs.path(&folder, &outside.host.root()), rest].join(&b'/')
        };
        missing.into_iter().map(whole).collect()
    }

    /// Makes `file` exist, whatever the target may write or has made its root. Says whether it is new.
    pub fn create(
        &mut self,
        machine: &mut Machine,
        outside: &mut Outside,
        file: &ServedFile,
    ) -> bool {
        self.call_from_outside(machine, outside)
            .is_some_and(|mut call| create(&mut call, file).is_ok())
    }

    /// The same for a file that anyone may execute.
    pub fn create_program(
        &mut self,
        machine: &mut Machine,
        outside: &mut Outside,
        file: &ServedFile,
    ) {
        if let Some(mut call) = self.call_from_outside(machine, outside)
            && let Ok(node) = create(&mut call, file)
        {
            layer::change(&mut call, &node).permissions = 0o755;
        }
    }

    /// The first bytes of the file at the absolute `path`, whatever the target has made its root.
    pub fn head_of(
        &mut self,
        machine: &mut Machine,
        outside: &mut Outside,
        path: &[u8],
    ) -> Option<Vec<u8>> {
        let mut call = self.call_from_outside(machine, outside)?;
        let root = call.outside.host.root();
        let step = |folder, name| resolve::from_outside(&mut call, folder, name, false).ok()?;
        let node = components(path).try_fold(root, step).filter(|node| node.is_file())?;
        let contents = &self.fs.state(&node).contents;
        let head = contents.chunk(&mut outside.host, &node, 0);
        Some(head[..(contents.size() as usize).min(CHUNK)].into())
    }
}

pub(super) fn create(call: &mut Call, ServedFile { path, contents }: &ServedFile) -> Reply<Node> {
    let mut at = match path.first() {
        Some(b'/') => call.outside.host.root(),
        _ => call.outside.host.starting_folder(&call.outside.lookups.start)?,
    };
    let mut names = components(path).peekable();
    names.peek().ok_or(Errno::EEXIST)?;
    while let Some(name) = names.next() {
        let is_last = names.peek().is_none();
        at = match resolve::from_outside(call, at.clone(), name, is_last)? {
            Some(_) if is_last => return Err(Errno::EEXIST.into()),
            Some(node) => node,
            None => add(call, &at, name, contents.is_some() && is_last)?,
        };
    }
    for (index, chunk) in contents.iter().flat_map(|it| it.chunks(CHUNK)).enumerate() {
        layer::write_piece(call, &at, (index * CHUNK) as u64, chunk)?;
    }
    Ok(at)
}

/// Anyone may read the new node, and it belongs to whoever has `folder`.
fn add(call: &mut Call, folder: &Node, name: &[u8], is_file: bool) -> Reply<Node> {
    if folder.device != DISK {
        return Err(Errno::EROFS.into());
    }
    let (kind, permissions) = if is_file { (Kind::File, 0o644) } else { (Kind::Folder, 0o755) };
    let node = layer::make(call, kind, DISK, permissions)?;
    let above = call.kernel.fs.state(folder);
    let owner = (above.user, above.group);
    let state = layer::change(call, &node);
    (state.links, (state.user, state.group)) = (1, owner);
    layer::attach(call, folder, name, &node);
    Ok(node)
}
