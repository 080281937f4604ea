//! Changing a file's permissions, owner and times. There are no extended attributes.

use linux_raw_sys::general::{self as abi, AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use syscalls::Errno;

use super::node::{Kind, Node};
use super::permissions::{self, Identity, WRITE};
use super::resolve::{self, check_flags};
use super::{layer, open, watches};
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::time::{SECOND, Timespec, Timeval};

const PATH_FLAGS: u32 = AT_SYMLINK_NOFOLLOW | abi::AT_EMPTY_PATH;

/// The user or group id that `chown` takes for "as it is".
const UNCHANGED: u32 = u32::MAX;

const NOW: i64 = abi::UTIME_NOW as i64;
const OMIT: i64 = abi::UTIME_OMIT as i64;

fn descriptor_node(call: &Call, fd: Fd) -> Reply<Node> {
    Ok(open::node_of(call, open::usable_file(call, fd)?))
}

/// Made-up nodes share their numbers over time, so the layer must keep nothing about them.
fn is_made_up(node: &Node) -> bool {
    matches!(node.kind, Kind::Anonymous(..))
}

fn set_mode(call: &mut Call, node: &Node, mode: u32) -> Reply {
    if let Kind::Link { .. } = node.kind {
        return Err(Errno::EOPNOTSUPP.into());
    }
    permissions::require_owner(call, node)?;
    let caller = Identity::of(call);
    let in_group =
        caller.may(abi::CAP_FSETID) || caller.is_in(call, call.kernel.fs.state(node).group);
    if !is_made_up(node) {
        layer::change(call, node).permissions =
            mode & 0o7777 & !if in_group { 0 } else { abi::S_ISGID };
        watches::notify(call.kernel, node, abi::IN_ATTRIB);
    }
    Ok(0)
}

pub(crate) fn chmod(call: &mut Call, path: Address, mode: u32) -> Reply {
    fchmodat2(call, AT_FDCWD, path, mode, 0)
}

pub(crate) fn fchmod(call: &mut Call, fd: Fd, mode: u32) -> Reply {
    let node = descriptor_node(call, fd)?;
    set_mode(call, &node, mode)
}

pub(crate) fn fchmodat(call: &mut Call, directory: Fd, path: Address, mode: u32) -> Reply {
    fchmodat2(call, directory, path, mode, 0)
}

pub(crate) fn fchmodat2(
    call: &mut Call,
    directory: Fd,
    path: Address,
    mode: u32,
    flags: u32,
) -> Reply {
    check_flags(flags, PATH_FLAGS)?;
    let node = resolve::find(call, directory, path, flags)?;
    set_mode(call, &node, mode)
}

fn set_owner(call: &mut Call, node: &Node, user: u32, group: u32) -> Reply {
    let (caller, state) = (Identity::of(call), call.kernel.fs.state(node));
    let is_stranger = caller.user != state.user && (user, group) != (UNCHANGED, UNCHANGED);
    let user = if user == UNCHANGED { state.user } else { user };
    let group = if group == UNCHANGED { state.group } else { group };
    if !caller.may(abi::CAP_CHOWN)
        && (is_stranger || user != state.user || group != state.group && !caller.is_in(call, group))
    {
        return Err(Errno::EPERM.into());
    }
    if !is_made_up(node) {
        let state = layer::change(call, node);
        (state.user, state.group) = (user, group);
        if !node.is_folder() {
            let runs_as_group = state.permissions & abi::S_IXGRP != 0;
            state.permissions &= !(abi::S_ISUID | if runs_as_group { abi::S_ISGID } else { 0 });
        }
        watches::notify(call.kernel, node, abi::IN_ATTRIB);
    }
    Ok(0)
}

pub(crate) fn chown(call: &mut Call, path: Address, user: u32, group: u32) -> Reply {
    fchownat(call, AT_FDCWD, path, user, group, 0)
}

pub(crate) fn lchown(call: &mut Call, path: Address, user: u32, group: u32) -> Reply {
    fchownat(call, AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW)
}

pub(crate) fn fchown(call: &mut Call, fd: Fd, user: u32, group: u32) -> Reply {
    let node = descriptor_node(call, fd)?;
    set_owner(call, &node, user, group)
}

pub(crate) fn fchownat(
    call: &mut Call,
    directory: Fd,
    path: Address,
    user: u32,
    group: u32,
    flags: u32,
) -> Reply {
    check_flags(flags, PATH_FLAGS)?;
    let node = resolve::find(call, directory, path, flags)?;
    set_owner(call, &node, user, group)
}

/// `times` are those of access and modification. A null `path` means `directory` itself.
fn set_times(
    call: &mut Call,
    directory: Fd,
    path: Address,
    times: Option<[Timespec; 2]>,
    flags: u32,
) -> Reply {
    let times = times.unwrap_or([Timespec { seconds: 0, fraction: NOW }; 2]);
    let fractions = times.map(|time| time.fraction);
    if fractions == [OMIT; 2] {
        return Ok(0);
    }
    let node = if path == 0 && directory != AT_FDCWD {
        check_flags(flags, 0)?;
        descriptor_node(call, directory)?
    } else {
        check_flags(flags, PATH_FLAGS)?;
        resolve::find(call, directory, path, flags)?
    };
    if fractions.iter().any(|&part| part as u64 >= SECOND && part != NOW && part != OMIT) {
        return Err(Errno::EINVAL.into());
    }
    match permissions::require_owner(call, &node) {
        Err(_) if fractions == [NOW; 2] => permissions::require(call, &node, WRITE)?,
        other => other?,
    }
    if !is_made_up(&node) {
        let state = layer::change(call, &node);
        for (field, time) in [&mut state.accessed, &mut state.modified].into_iter().zip(times) {
            match time.fraction {
                OMIT => {}
                NOW => *field = state.changed,
                _ => *field = time,
            }
        }
        let event = match fractions {
            [OMIT, _] => abi::IN_MODIFY,
            [_, OMIT] => abi::IN_ACCESS,
            _ => abi::IN_ATTRIB,
        };
        watches::notify(call.kernel, &node, event);
    }
    Ok(0)
}

pub(crate) fn utimensat(
    call: &mut Call,
    from: Fd,
    path: Address,
    times: Address,
    flags: u32,
) -> Reply {
    let times = call.read_optional(times)?;
    set_times(call, from, path, times, flags)
}

pub(crate) fn futimesat(call: &mut Call, directory: Fd, path: Address, times: Address) -> Reply {
    let times: Option<[Timeval; 2]> = call.read_optional(times)?;
    let widen = |Timeval { seconds, fraction }| Timespec {
        seconds,
        fraction: fraction.saturating_mul(1000),
    };
    set_times(call, directory, path, times.map(|times| times.map(widen)), 0)
}

pub(crate) fn utimes(call: &mut Call, path: Address, times: Address) -> Reply {
    futimesat(call, AT_FDCWD, path, times)
}

pub(crate) fn utime(call: &mut Call, path: Address, times: Address) -> Reply {
    let times: Option<[i64; 2]> = call.read_optional(times)?;
    let times = times.map(|times| times.map(|seconds| Timespec { seconds, fraction: 0 }));
    set_times(call, AT_FDCWD, path, times, 0)
}

/// Any call on the extended attributes of a path, as on a file system that has none.
pub(crate) fn xattr(call: &mut Call, path: Address) -> Reply {
    resolve::find(call, AT_FDCWD, path, 0).and(Err(Errno::EOPNOTSUPP.into()))
}

pub(crate) fn lxattr(call: &mut Call, path: Address) -> Reply {
    resolve::find(call, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW).and(Err(Errno::EOPNOTSUPP.into()))
}

pub(crate) fn fxattr(call: &mut Call, fd: Fd) -> Reply {
    open::usable_file(call, fd).and(Err(Errno::EOPNOTSUPP.into()))
}
