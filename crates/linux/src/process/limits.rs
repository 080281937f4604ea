//! Resource limits. They are the same on every host, and are never applied to the worker.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use syscalls::Errno;

use super::Process;
use crate::call::{Address, Call, Reply};

const UNLIMITED: u64 = u64::MAX;
/// Linux's default `fs.nr_open`.
const MOST_DESCRIPTORS: u64 = 1 << 20;

/// The soft and the hard limit of each resource.
#[derive(Clone, Debug)]
pub(crate) struct ResourceLimits([[u64; 2]; abi::RLIM_NLIMITS as usize]);

impl Default for ResourceLimits {
    fn default() -> Self {
        Self(std::array::from_fn(|resource| match resource as u32 {
            abi::RLIMIT_STACK => [8 << 20, UNLIMITED],
            abi::RLIMIT_CORE => [0, UNLIMITED],
            // Servers size their tables by the hard limit, and some close every number below it.
            abi::RLIMIT_NOFILE => [1024, 16384],
            abi::RLIMIT_NPROC | abi::RLIMIT_SIGPENDING => [4096; 2],
            abi::RLIMIT_MEMLOCK => [8 << 20; 2],
            abi::RLIMIT_NICE | abi::RLIMIT_RTPRIO => [0; 2],
            _ => [UNLIMITED; 2],
        }))
    }
}

impl Process {
    /// The soft limit.
    pub fn limit(&self, resource: u32) -> u64 {
        self.limits.0[resource as usize][0]
    }
}

pub(crate) fn prlimit64(
    call: &mut Call,
    id: i32,
    resource: u32,
    new: Address,
    old: Address,
) -> Reply {
    let new = call.read_optional::<[u64; 2]>(new)?;
    let process = call.process_or_self(id)?;
    let before =
        *call.kernel.processes[process].limits.0.get(resource as usize).ok_or(Errno::EINVAL)?;
    if let Some([soft, hard]) = new {
        let raises = hard > before[1] && !call.process().credentials.may(abi::CAP_SYS_RESOURCE);
        if soft > hard {
            return Err(Errno::EINVAL.into());
        } else if raises || resource == abi::RLIMIT_NOFILE && hard > MOST_DESCRIPTORS {
            return Err(Errno::EPERM.into());
        }
        Rc::make_mut(&mut call.kernel.processes[process].limits).0[resource as usize] =
            [soft, hard];
    }
    call.write_optional(old, &before).map(|()| 0)
}

pub(crate) fn getrlimit(call: &mut Call, resource: u32, to: Address) -> Reply {
    prlimit64(call, 0, resource, 0, to)
}

pub(crate) fn setrlimit(call: &mut Call, resource: u32, new: Address) -> Reply {
    prlimit64(call, 0, resource, new, 0)
}
