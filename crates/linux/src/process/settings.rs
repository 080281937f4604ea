//! A process's ids and small settings.

use std::rc::Rc;

use linux_raw_sys::{general as abi, prctl as option};
use statewalk_machine::USER_END;
use syscalls::Errno;

use crate::call::{Address, Call, Reply};
use crate::signal;

/// `arch_prctl`'s request to read the FS base, which linux-raw-sys lacks.
const ARCH_GET_FS: u32 = abi::ARCH_SET_FS + 1;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    pub parent_death_signal: u32,
    pub(super) adopts_orphans: bool,
    undumpable: bool,
    pub(super) no_new_privileges: bool,
    nice: i32,
}

impl Call<'_> {
    /// The process with this id, or the caller's for 0.
    pub fn process_or_self(&self, id: i32) -> Reply<usize> {
        if id == 0 {
            Ok(self.process)
        } else {
            Ok(self.kernel.process_index(id).ok_or(Errno::ESRCH)?)
        }
    }
}

/// Whether `id` is a parent that is not in the table. Each leads its own group and session.
pub(crate) fn is_outsider(id: i32) -> bool {
    id == super::exit::INIT || id == super::exec::SHELL
}

pub(crate) fn getpid(call: &mut Call) -> Reply {
    Ok(call.process().id as u64)
}

pub(crate) fn getppid(call: &mut Call) -> Reply {
    Ok(call.process().parent as u64)
}

pub(crate) fn gettid(call: &mut Call) -> Reply {
    Ok(call.thread().id as u64)
}

pub(crate) fn set_tid_address(call: &mut Call, address: Address) -> Reply {
    call.thread_mut().clear_id = address;
    gettid(call)
}

pub(crate) fn getpgid(call: &mut Call, id: i32) -> Reply {
    if is_outsider(id) {
        return Ok(id as u64);
    }
    Ok(call.kernel.processes[call.process_or_self(id)?].group as u64)
}

pub(crate) fn getpgrp(call: &mut Call) -> Reply {
    getpgid(call, 0)
}

pub(crate) fn getsid(call: &mut Call, id: i32) -> Reply {
    if is_outsider(id) {
        return Ok(id as u64);
    }
    Ok(call.kernel.processes[call.process_or_self(id)?].session as u64)
}

pub(crate) fn setpgid(call: &mut Call, id: i32, group: i32) -> Reply {
    if group < 0 {
        return Err(Errno::EINVAL.into());
    }
    let index = call.process_or_self(id)?;
    let process = &call.kernel.processes[index];
    if index != call.process && process.parent != call.process().id {
        return Err(Errno::ESRCH.into());
    }
    let group = if group == 0 { process.id } else { group };
    let exists = call
        .kernel
        .processes
        .iter()
        .any(|(_, other)| other.group == group && other.session == process.session);
    if process.session == process.id || group != process.id && !exists {
        return Err(Errno::EPERM.into());
    }
    call.kernel.processes[index].group = group;
    Ok(0)
}

pub(crate) fn setsid(call: &mut Call) -> Reply {
    let id = call.process().id;
    if call.kernel.processes.iter().any(|(_, process)| process.group == id) {
        return Err(Errno::EPERM.into());
    }
    let process = call.process_mut();
    (process.group, process.session) = (id, id);
    Ok(id as u64)
}

pub(crate) fn getpriority(call: &mut Call) -> Reply {
    Ok((20 - call.process().settings.nice) as u64)
}

pub(crate) fn setpriority(call: &mut Call, _kind: u32, _id: i32, nice: i32) -> Reply {
    call.process_mut().settings.nice = nice.clamp(-20, 19);
    Ok(0)
}

pub(crate) fn arch_prctl(call: &mut Call, request: u32, address: Address) -> Reply {
    match request {
        abi::ARCH_SET_FS if address >= USER_END => return Err(Errno::EPERM.into()),
        abi::ARCH_SET_FS => call.thread_mut().context.thread_pointer = address,
        ARCH_GET_FS => call.write(address, &{ call.thread().context.thread_pointer })?,
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(0)
}

pub(crate) fn prctl(call: &mut Call, request: u32, value: u64, second: u64) -> Reply {
    let settings = call.process().settings;
    match request {
        option::PR_SET_NAME => {
            let mut name = [0; 16];
            for (index, byte) in (0..).zip(&mut name[..15]) {
                *byte = call.read(value.wrapping_add(index))?;
                if *byte == 0 {
                    break;
                }
            }
            call.thread_mut().name = name;
        }
        option::PR_GET_NAME => call.write(value, &{ call.thread().name })?,
        option::PR_SET_PDEATHSIG if value == 0 || signal::is_valid(value as u32) => {
            call.process_mut().settings.parent_death_signal = value as u32
        }
        option::PR_GET_PDEATHSIG => call.write(value, &settings.parent_death_signal)?,
        option::PR_SET_CHILD_SUBREAPER => call.process_mut().settings.adopts_orphans = value != 0,
        option::PR_GET_CHILD_SUBREAPER => call.write(value, &i32::from(settings.adopts_orphans))?,
        option::PR_SET_DUMPABLE if value <= 1 => {
            call.process_mut().settings.undumpable = value == 0
        }
        option::PR_GET_DUMPABLE => return Ok((!settings.undumpable).into()),
        option::PR_SET_NO_NEW_PRIVS if value == 1 => {
            call.process_mut().settings.no_new_privileges = true
        }
        option::PR_GET_NO_NEW_PRIVS => return Ok(settings.no_new_privileges.into()),
        option::PR_SET_KEEPCAPS if value <= 1 => {
            Rc::make_mut(&mut call.process_mut().credentials).keeps_capabilities = value == 1
        }
        option::PR_GET_KEEPCAPS => return Ok(call.process().credentials.keeps_capabilities.into()),
        option::PR_CAPBSET_READ if value <= abi::CAP_LAST_CAP.into() => return Ok(1),
        option::PR_SET_SECCOMP => return super::seccomp::set_mode(call, value, second),
        option::PR_GET_SECCOMP => return Ok(call.thread().sandbox.mode()),
        option::PR_CAPBSET_DROP
        | option::PR_CAP_AMBIENT
        | option::PR_SET_SECUREBITS
        | option::PR_GET_SECUREBITS
        | option::PR_SET_TIMERSLACK
        | option::PR_SET_THP_DISABLE
        | option::PR_SET_PTRACER
        | option::PR_SET_VMA => {}
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(0)
}
