//! Turns paths into nodes. The host is only ever asked about one name in a known folder.

use linux_raw_sys::general as abi;
use smallvec::SmallVec;
use syscalls::Errno;

use super::node::{Kind, Node, components};
use super::permissions::{EXECUTE, Identity};
use super::{context, folders, open};
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;

/// Linux follows this many links in one path.
const MOST_LINKS: u32 = 40;

/// What to do if a path's last name is a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Follow {
    Always,
    /// As `lstat` does: only if a slash comes after it.
    OnSlash,
    /// As calls that add or remove a name do.
    Never,
}

/// Where a path ends.
pub(super) struct Found {
    pub folder: Node,
    /// Empty for the root.
    pub name: SmallVec<[u8; 32]>,
    pub node: Option<Node>,
    /// A slash came after the name.
    pub wants_folder: bool,
}

impl Found {
    pub fn existing(&self) -> Reply<Node> {
        let node = self.node.clone().ok_or(Errno::ENOENT)?;
        if self.wants_folder && !node.is_folder() { Err(Errno::ENOTDIR.into()) } else { Ok(node) }
    }

    /// Whether the path ends in a name that could be added or removed.
    pub fn has_plain_name(&self) -> bool {
        !matches!(&self.name[..], b"" | b"." | b"..")
    }
}

struct Walk {
    root: Node,
    identity: Identity,
    links: u32,
}

impl Walk {
    fn walk(&mut self, call: &mut Call, start: Node, path: &[u8], follow: Follow) -> Reply<Found> {
        let mut folder = if path.starts_with(b"/") { self.root.clone() } else { start };
        let mut names = components(path).peekable();
        while let Some(name) = names.next() {
            let node = self.step(call, &folder, name)?;
            if node.is_none() {
                call.outside.lookups.note(&folder, std::iter::once(name).chain(names.clone()));
            }
            if names.peek().is_some() {
                let node = node.ok_or(Errno::ENOENT)?;
                folder = match self.follow(call, &folder, &node)? {
                    Some(found) => found.existing()?,
                    None => node,
                };
                continue;
            }
            let wants_folder = path.ends_with(b"/");
            if (follow == Follow::Always || follow == Follow::OnSlash && wants_folder)
                && let Some(node) = &node
                && let Some(found) = self.follow(call, &folder, node)?
            {
                return Ok(Found { wants_folder: wants_folder || found.wants_folder, ..found });
            }
            return Ok(Found { folder, name: name.into(), node, wants_folder });
        }
        Ok(Found { node: Some(folder.clone()), folder, name: SmallVec::new(), wants_folder: true })
    }

    fn step(&self, call: &mut Call, folder: &Node, name: &[u8]) -> Reply<Option<Node>> {
        if !folder.is_folder() {
            return Err(Errno::ENOTDIR.into());
        }
        self.identity.require(call, folder, EXECUTE)?;
        match name {
            b"." => Ok(Some(folder.clone())),
            b".." if folder.number == self.root.number => Ok(Some(folder.clone())),
            b".." => Ok(Some(folders::parent(call, folder))),
            _ if name.len() > abi::NAME_MAX as usize => Err(Errno::ENAMETOOLONG.into()),
            _ => folders::child(call, folder, name).inspect(|child| {
                if child.is_none() {
                    folders::log_missing(call, folder, name);
                }
            }),
        }
    }

    /// Where `node` leads, if it is a link.
    fn follow(&mut self, call: &mut Call, folder: &Node, node: &Node) -> Reply<Option<Found>> {
        let Kind::Link { target, direct } = &node.kind else { return Ok(None) };
        self.links += 1;
        if self.links > MOST_LINKS {
            return Err(Errno::ELOOP.into());
        }
        let folder = folder.clone();
        if direct.is_some() {
            let name = SmallVec::new();
            return Ok(Some(Found { folder, name, node: direct.clone(), wants_folder: false }));
        }
        self.walk(call, folder, target, Follow::Always).map(Some)
    }
}

/// What `name` is in `folder`, for someone outside any `chroot`. A link is followed unless it `is_last`.
pub(super) fn from_outside(
    call: &mut Call,
    folder: Node,
    name: &[u8],
    is_last: bool,
) -> Reply<Option<Node>> {
    let mut walk = Walk { root: call.outside.host.root(), identity: Identity::ROOT, links: 0 };
    match walk.step(call, &folder, name)? {
        Some(node) if !is_last => match walk.follow(call, &folder, &node)? {
            Some(found) => found.existing().map(Some),
            None => Ok(Some(node)),
        },
        node => Ok(node),
    }
}

pub(super) fn read_path(call: &Call, path: Address) -> Reply<Vec<u8>> {
    call.read_string(path, abi::PATH_MAX as usize)
}

/// The node of a descriptor, or for `AT_FDCWD` the working directory.
fn anchor(call: &mut Call, directory: Fd) -> Reply<Node> {
    if directory == abi::AT_FDCWD {
        return context::working_folder(call);
    }
    Ok(open::node_of(call, call.file(directory)?))
}

pub(super) fn locate_as(
    call: &mut Call,
    identity: Identity,
    directory: Fd,
    path: &[u8],
    follow: Follow,
) -> Reply<Found> {
    let root = context::root_folder(call);
    let start = match path.first() {
        None => return Err(Errno::ENOENT.into()),
        Some(b'/') => root.clone(),
        Some(_) => anchor(call, directory)?,
    };
    let found = Walk { root, identity, links: 0 }.walk(call, start, path, follow)?;
    found.node.iter().try_for_each(|node| super::variant::await_variant(call, node))?;
    if let Some((watch, node)) = call.outside.file_watch.as_mut().zip(found.node.as_ref()) {
        watch.note_found(node, None);
    }
    Ok(found)
}

/// Follows `path` to its last name, which need not exist.
pub(super) fn locate(call: &mut Call, directory: Fd, path: &[u8], follow: Follow) -> Reply<Found> {
    locate_as(call, Identity::of(call), directory, path, follow)
}

/// Follows `path` for a call that adds or removes its last name, so a link there is not followed.
pub(super) fn locate_name(call: &mut Call, directory: Fd, path: Address) -> Reply<Found> {
    let path = read_path(call, path)?;
    locate(call, directory, &path, Follow::Never)
}

/// The node at `path`, heeding `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
pub(super) fn find_as(
    call: &mut Call,
    identity: Identity,
    directory: Fd,
    path: &[u8],
    flags: u32,
) -> Reply<Node> {
    if path.is_empty() && flags & abi::AT_EMPTY_PATH != 0 {
        return anchor(call, directory);
    }
    let follow =
        if flags & abi::AT_SYMLINK_NOFOLLOW == 0 { Follow::Always } else { Follow::OnSlash };
    locate_as(call, identity, directory, path, follow)?.existing()
}

/// As [`find_as`], with the caller's identity and a path in the caller's memory.
pub(super) fn find(call: &mut Call, directory: Fd, path: Address, flags: u32) -> Reply<Node> {
    let path = read_path(call, path)?;
    find_as(call, Identity::of(call), directory, &path, flags)
}

/// Fails with EINVAL if `flags` has a bit that `known` lacks.
pub(super) fn check_flags(flags: u32, known: u32) -> Reply<()> {
    if flags & !known == 0 { Ok(()) } else { Err(Errno::EINVAL.into()) }
}
