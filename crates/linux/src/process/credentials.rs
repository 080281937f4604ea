//! User and group ids, and capabilities. They bind the guest only: the worker's never change.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::Errno;

use crate::call::{Address, Call, Reply};

/// In a call that sets ids: leave this one.
const UNCHANGED: u32 = u32::MAX;
const ALL_CAPABILITIES: u64 = (1 << (abi::CAP_LAST_CAP + 1)) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ids {
    pub real: u32,
    pub effective: u32,
    pub saved: u32,
    pub filesystem: u32,
}

impl Ids {
    fn all(id: u32) -> Self {
        Self { real: id, effective: id, saved: id, filesystem: id }
    }

    fn holds(&self, id: u32) -> bool {
        [self.real, self.effective, self.saved].contains(&id)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Capabilities {
    effective: u64,
    permitted: u64,
    inheritable: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Credentials {
    pub user: Ids,
    pub group: Ids,
    pub groups: Vec<u32>,
    /// Whether capabilities outlive the change from root to another user.
    pub keeps_capabilities: bool,
    capabilities: Capabilities,
}

impl Credentials {
    pub fn new(user: u32, group: u32) -> Self {
        let all = if user == 0 { ALL_CAPABILITIES } else { 0 };
        let capabilities = Capabilities { effective: all, permitted: all, inheritable: 0 };
        Self {
            user: Ids::all(user),
            group: Ids::all(group),
            groups: vec![group],
            keeps_capabilities: false,
            capabilities,
        }
    }

    pub fn is_root(&self) -> bool {
        self.user.effective == 0
    }

    /// The capabilities that count, one bit for each.
    pub fn effective(&self) -> u64 {
        self.capabilities.effective
    }

    pub fn may(&self, capability: u32) -> bool {
        self.capabilities.effective >> capability & 1 != 0
    }

    /// Changes as `exec` does, for a file whose set-id bits give this user and group.
    pub(super) fn execute(&mut self, given: [Option<u32>; 2]) {
        for (ids, id) in [&mut self.user, &mut self.group].into_iter().zip(given) {
            *ids = Ids { real: ids.real, ..Ids::all(id.unwrap_or(ids.effective)) };
        }
        self.keeps_capabilities = false;
        // Others keep what they have, as they do with ambient capabilities.
        if self.user.holds(0) {
            self.capabilities.permitted = ALL_CAPABILITIES;
            self.capabilities.effective = if self.is_root() { ALL_CAPABILITIES } else { 0 };
        }
    }

    fn set_user(&mut self, new: Ids) {
        let old = std::mem::replace(&mut self.user, new);
        if old.holds(0) && !new.holds(0) && !self.keeps_capabilities {
            self.capabilities.permitted = 0;
        }
        if (old.effective == 0) != (new.effective == 0) || self.capabilities.permitted == 0 {
            self.capabilities.effective =
                if new.effective == 0 { self.capabilities.permitted } else { 0 };
        }
    }
}

/// The calls for users and for groups differ only in this parameter.
pub(crate) const USER: bool = true;
pub(crate) const GROUP: bool = false;

fn ids<const KIND: bool>(call: &Call) -> Ids {
    let credentials = &call.process().credentials;
    if KIND == USER { credentials.user } else { credentials.group }
}

fn is_privileged<const KIND: bool>(call: &Call) -> bool {
    call.process().credentials.may(if KIND == USER { abi::CAP_SETUID } else { abi::CAP_SETGID })
}

/// Sets the ids, if the change is `allowed` or the caller is privileged.
fn change<const KIND: bool>(call: &mut Call, allowed: bool, new: Ids) -> Reply {
    if !allowed && !is_privileged::<KIND>(call) {
        return Err(Errno::EPERM.into());
    }
    let credentials = Rc::make_mut(&mut call.process_mut().credentials);
    if KIND == USER {
        credentials.set_user(new)
    } else {
        credentials.group = new
    }
    Ok(0)
}

pub(crate) fn get_real<const KIND: bool>(call: &mut Call) -> Reply {
    Ok(ids::<KIND>(call).real.into())
}

pub(crate) fn get_effective<const KIND: bool>(call: &mut Call) -> Reply {
    Ok(ids::<KIND>(call).effective.into())
}

pub(crate) fn get_all<const KIND: bool>(
    call: &mut Call,
    real: Address,
    effective: Address,
    saved: Address,
) -> Reply {
    let ids = ids::<KIND>(call);
    call.write(real, &ids.real)?;
    call.write(effective, &ids.effective)?;
    call.write(saved, &ids.saved).map(|()| 0)
}

pub(crate) fn set_one<const KIND: bool>(call: &mut Call, id: u32) -> Reply {
    if id == UNCHANGED {
        return Err(Errno::EINVAL.into());
    }
    let old = ids::<KIND>(call);
    let new = if is_privileged::<KIND>(call) {
        Ids::all(id)
    } else {
        Ids { effective: id, filesystem: id, ..old }
    };
    change::<KIND>(call, id == old.real || id == old.saved, new)
}

fn or(id: u32, old: u32) -> u32 {
    if id == UNCHANGED { old } else { id }
}

pub(crate) fn set_two<const KIND: bool>(call: &mut Call, real: u32, effective: u32) -> Reply {
    let old = ids::<KIND>(call);
    let allowed = [UNCHANGED, old.real, old.effective].contains(&real)
        && old.holds(or(effective, old.effective));
    let saves = real != UNCHANGED || or(effective, old.real) != old.real;
    let effective = or(effective, old.effective);
    let saved = if saves { effective } else { old.saved };
    change::<KIND>(
        call,
        allowed,
        Ids { real: or(real, old.real), effective, saved, filesystem: effective },
    )
}

pub(crate) fn set_all<const KIND: bool>(
    call: &mut Call,
    real: u32,
    effective: u32,
    saved: u32,
) -> Reply {
    let old = ids::<KIND>(call);
    let (real, effective, saved) =
        (or(real, old.real), or(effective, old.effective), or(saved, old.saved));
    let allowed = [real, effective, saved].into_iter().all(|id| old.holds(id));
    change::<KIND>(call, allowed, Ids { real, effective, saved, filesystem: effective })
}

/// `setfsuid` and `setfsgid`, which return the old id whether or not they succeed.
pub(crate) fn set_filesystem<const KIND: bool>(call: &mut Call, id: u32) -> Reply {
    let old = ids::<KIND>(call);
    let _ = change::<KIND>(call, old.holds(id), Ids { filesystem: or(id, old.filesystem), ..old });
    Ok(old.filesystem.into())
}

pub(crate) fn getgroups(call: &mut Call, room: i32, list: Address) -> Reply {
    let credentials = call.process().credentials.clone();
    match usize::try_from(room) {
        Ok(0) => {}
        Ok(room) if room >= credentials.groups.len() => {
            call.write(list, &credentials.groups[..])?
        }
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(credentials.groups.len() as u64)
}

pub(crate) fn setgroups(call: &mut Call, count: u32, list: Address) -> Reply {
    if !is_privileged::<GROUP>(call) {
        return Err(Errno::EPERM.into());
    } else if count > abi::NGROUPS_MAX {
        return Err(Errno::EINVAL.into());
    }
    let bytes = call.machine.view(list, count as usize * 4)?;
    let mut groups: Vec<u32> =
        bytes.as_chunks().0.iter().map(|id| u32::from_ne_bytes(*id)).collect();
    groups.sort_unstable();
    Rc::make_mut(&mut call.process_mut().credentials).groups = groups;
    Ok(0)
}

/// How many 32-bit halves the header's version has. An unknown one is answered with ours.
fn capability_halves(call: &mut Call, header: Address) -> Reply<u64> {
    match call.read::<u32>(header)? {
        abi::_LINUX_CAPABILITY_VERSION_1 => Ok(1),
        abi::_LINUX_CAPABILITY_VERSION_2 | abi::_LINUX_CAPABILITY_VERSION_3 => Ok(2),
        _ => call.write(header, &abi::_LINUX_CAPABILITY_VERSION_3).and(Err(Errno::EINVAL.into())),
    }
}

pub(crate) fn capget(call: &mut Call, header: Address, data: Address) -> Reply {
    let halves = capability_halves(call, header);
    if data == 0 {
        return call.read::<u32>(header).map(|_| 0);
    }
    let Capabilities { effective, permitted, inheritable } =
        call.process().credentials.capabilities;
    for half in 0..halves? {
        call.write(
            data.wrapping_add(12 * half),
            &[effective, permitted, inheritable].map(|set| (set >> (32 * half)) as u32),
        )?;
    }
    Ok(0)
}

pub(crate) fn capset(call: &mut Call, header: Address, data: Address) -> Reply {
    let mut sets = [0u64; 3];
    for half in 0..capability_halves(call, header)? {
        for (set, bits) in sets.iter_mut().zip(call.read::<[u32; 3]>(data.wrapping_add(12 * half))?)
        {
            *set |= u64::from(bits) << (32 * half) & ALL_CAPABILITIES;
        }
    }
    let [effective, permitted, inheritable] = sets;
    if permitted & !call.process().credentials.capabilities.permitted != 0
        || effective & !permitted != 0
    {
        return Err(Errno::EPERM.into());
    }
    Rc::make_mut(&mut call.process_mut().credentials).capabilities =
        Capabilities { effective, permitted, inheritable };
    Ok(0)
}
