//! Closing, duplicating and configuring descriptors.

use linux_raw_sys::general as abi;
use linux_raw_sys::ioctl::{FIOASYNC, FIOCLEX, FIONBIO, FIONCLEX};
use syscalls::Errno;

use crate::call::{Address, Call, Reply};
use crate::descriptors::{Descriptor, Fd};
use crate::files::{FileId, Object};
use crate::{events, fs, net};

/// The flags that `F_SETFL` changes.
const STATUS_FLAGS: u32 =
    abi::O_APPEND | abi::O_NONBLOCK | abi::FASYNC | abi::O_DIRECT | abi::O_NOATIME;

// From linux/close_range.h, which linux-raw-sys does not cover.
const CLOSE_RANGE_UNSHARE: u32 = 1 << 1;
const CLOSE_RANGE_CLOEXEC: u32 = 1 << 2;

/// Sets or clears a descriptor, and closes what it was.
fn replace(call: &mut Call, fd: Fd, descriptor: Option<Descriptor>) {
    if let Some(old) = call.process_mut().descriptors.replace(fd, descriptor) {
        let process = call.process().id;
        fs::release_record_locks(call.kernel, process, old.file);
        call.kernel.release(old.file);
    }
}

fn set_close_on_exec(call: &mut Call, fd: Fd, close_on_exec: bool) -> Reply {
    let file = call.file(fd)?;
    call.process_mut().descriptors.replace(fd, Some(Descriptor { file, close_on_exec }));
    Ok(0)
}

/// Gives the status flags in `mask` the values that they have in `wanted`.
fn set_flags(call: &mut Call, file: FileId, mask: u32, wanted: u32) -> Reply {
    if wanted & mask & abi::FASYNC != 0 {
        call.outside.note_unsupported(format_args!("SIGIO for O_ASYNC"));
    }
    let flags = &mut call.kernel.files[file].flags;
    *flags = *flags & !mask | wanted & mask;
    Ok(0)
}

pub(crate) fn close(call: &mut Call, fd: Fd) -> Reply {
    call.file(fd)?;
    crate::departure::note_closing(call, fd);
    replace(call, fd, None);
    Ok(0)
}

pub(crate) fn close_range(call: &mut Call, first: u32, last: u32, flags: u32) -> Reply {
    if first > last || flags & !(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) != 0 {
        return Err(Errno::EINVAL.into());
    }
    let descriptors = call.process().descriptors.clone();
    for (fd, _) in descriptors.iter().filter(|&(fd, _)| (first..=last).contains(&(fd as u32))) {
        if flags & CLOSE_RANGE_CLOEXEC == 0 {
            replace(call, fd, None);
        } else {
            set_close_on_exec(call, fd, true)?;
        }
    }
    Ok(0)
}

fn duplicate(call: &mut Call, file: FileId, lowest: Fd, close_on_exec: bool) -> Reply {
    call.kernel.retain(file);
    Ok(call.install(file, lowest, close_on_exec)? as u64)
}

pub(crate) fn dup(call: &mut Call, fd: Fd) -> Reply {
    duplicate(call, call.file(fd)?, 0, false)
}

pub(crate) fn dup2(call: &mut Call, old: Fd, new: Fd) -> Reply {
    if old == new { call.file(old).map(|_| new as u64) } else { dup3(call, old, new, 0) }
}

pub(crate) fn dup3(call: &mut Call, old: Fd, new: Fd, flags: u32) -> Reply {
    if flags & !abi::O_CLOEXEC != 0 || old == new {
        return Err(Errno::EINVAL.into());
    }
    if !(0..call.descriptor_limit()).contains(&new) {
        return Err(Errno::EBADF.into());
    }
    let file = call.file(old)?;
    call.kernel.retain(file);
    replace(call, new, Some(Descriptor { file, close_on_exec: flags != 0 }));
    Ok(new as u64)
}

pub(crate) fn fcntl(call: &mut Call, fd: Fd, command: u32, argument: u64) -> Reply {
    let Descriptor { file, close_on_exec } =
        call.process().descriptors.get(fd).ok_or(Errno::EBADF)?;
    let flags = call.kernel.files[file].flags;
    match command {
        abi::F_DUPFD | abi::F_DUPFD_CLOEXEC => {
            if !(0..call.descriptor_limit()).contains(&(argument as Fd)) {
                return Err(Errno::EINVAL.into());
            }
            duplicate(call, file, argument as Fd, command == abi::F_DUPFD_CLOEXEC)
        }
        abi::F_GETFD => Ok(close_on_exec.into()),
        abi::F_SETFD => set_close_on_exec(call, fd, argument as u32 & abi::FD_CLOEXEC != 0),
        abi::F_GETFL => Ok(flags.into()),
        _ if flags & abi::O_PATH != 0 => Err(Errno::EBADF.into()),
        abi::F_SETFL => set_flags(call, file, STATUS_FLAGS, argument as u32),
        abi::F_GETLK
        | abi::F_SETLK
        | abi::F_SETLKW
        | abi::F_OFD_GETLK
        | abi::F_OFD_SETLK
        | abi::F_OFD_SETLKW => fs::lock_record(call, file, command, argument),
        abi::F_GETPIPE_SZ => events::pipe_size(call, file, None),
        abi::F_SETPIPE_SZ => events::pipe_size(call, file, Some(argument as u32)),
        // These only say where SIGIO and SIGURG go, and neither is ever sent.
        abi::F_SETOWN | abi::F_GETOWN | abi::F_SETOWN_EX | abi::F_SETSIG | abi::F_GETSIG => Ok(0),
        abi::F_GETLEASE => Ok(abi::F_UNLCK.into()),
        abi::F_SETLEASE | abi::F_NOTIFY | abi::F_ADD_SEALS | abi::F_GETOWN_EX => {
            call.outside.note_unsupported(format_args!("fcntl({command})"));
            Err(Errno::EINVAL.into())
        }
        _ => Err(Errno::EINVAL.into()),
    }
}

pub(crate) fn ioctl(call: &mut Call, fd: Fd, request: u32, argument: Address) -> Reply {
    let file = fs::usable_file(call, fd)?;
    match (request, &call.kernel.files[file].object) {
        (FIOCLEX | FIONCLEX, _) => set_close_on_exec(call, fd, request == FIOCLEX),
        (FIONBIO | FIOASYNC, _) => {
            let flag = if request == FIONBIO { abi::O_NONBLOCK } else { abi::FASYNC };
            let wanted = if call.read::<i32>(argument)? == 0 { 0 } else { flag };
            set_flags(call, file, flag, wanted)
        }
        (_, Object::Node(_)) => fs::ioctl(call, file, request, argument),
        (_, Object::Socket(_)) => net::ioctl(call, file, request, argument),
        _ => events::ioctl(call, file, request, argument),
    }
}
