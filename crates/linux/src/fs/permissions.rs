//! Who may do what to a file, judged by the guest's credentials and not the worker's.

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::node::Inode;
use crate::call::{Call, Reply};

pub(super) const READ: u32 = abi::R_OK;
pub(super) const WRITE: u32 = abi::W_OK;
pub(super) const EXECUTE: u32 = abi::X_OK;

/// The user and group that a check is made for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Identity {
    pub user: u32,
    pub group: u32,
    /// The capabilities that a user other than root has kept.
    capabilities: u64,
}

impl Identity {
    pub const ROOT: Self = Self { user: 0, group: 0, capabilities: 0 };

    pub fn of(call: &Call) -> Self {
        let credentials = &call.process().credentials;
        // Root gives up its power over files when it calls `setfsuid`.
        let capabilities = if credentials.is_root() { 0 } else { credentials.effective() };
        Self {
            user: credentials.user.filesystem,
            group: credentials.group.filesystem,
            capabilities,
        }
    }

    /// Whom `access` asks about.
    pub fn real(call: &Call) -> Self {
        let credentials = &call.process().credentials;
        Self { user: credentials.user.real, group: credentials.group.real, capabilities: 0 }
    }

    pub fn may(self, capability: u32) -> bool {
        self.user == 0 || self.capabilities >> capability & 1 != 0
    }

    pub fn is_in(self, call: &Call, group: u32) -> bool {
        self.group == group || call.process().credentials.groups.contains(&group)
    }

    /// Fails with EACCES unless all of `wanted` is allowed.
    pub fn require(self, call: &Call, node: &Inode, wanted: u32) -> Reply<()> {
        let overrides = self.may(abi::CAP_DAC_OVERRIDE);
        let only_looks = wanted == READ || node.is_folder() && wanted & WRITE == 0;
        if overrides && (wanted & EXECUTE == 0 || node.is_folder())
            || only_looks && self.may(abi::CAP_DAC_READ_SEARCH)
        {
            return Ok(());
        }
        let state = call.kernel.fs.state(node);
        let allowed = if overrides {
            if state.permissions & 0o111 == 0 { 0 } else { READ | WRITE | EXECUTE }
        } else if self.user == state.user {
            state.permissions >> 6
        } else if self.is_in(call, state.group) {
            state.permissions >> 3
        } else {
            state.permissions
        };
        if allowed & wanted == wanted { Ok(()) } else { Err(Errno::EACCES.into()) }
    }
}

/// Fails with EACCES unless the caller is allowed all of `wanted`.
pub(super) fn require(call: &Call, node: &Inode, wanted: u32) -> Reply<()> {
    Identity::of(call).require(call, node, wanted)
}

/// Fails with EPERM unless the caller owns `node`, or may act as if it did.
pub(super) fn require_owner(call: &Call, node: &Inode) -> Reply<()> {
    let caller = Identity::of(call);
    let owns = caller.may(abi::CAP_FOWNER) || caller.user == call.kernel.fs.state(node).user;
    if owns { Ok(()) } else { Err(Errno::EPERM.into()) }
}
