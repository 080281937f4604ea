//! Makes a system call fail, as it can on a machine that is short of something.

use syscalls::{Errno, Sysno};

use crate::call::Call;
use crate::descriptors::Fd;
use crate::files::Object;
use crate::{Kernel, fs, net};

impl Kernel {
    /// Of the calls from now on that can fail, has this one do so. They count from 1; 0 is none.
    pub fn fail_call(&mut self, number: u32) {
        self.calls_to_failure = number;
    }
}

/// The error for this call, if it is the one to fail.
pub(crate) fn due(call: &mut Call, name: Sysno, first_argument: u64) -> Option<Errno> {
    // A sanitizer must be left to finish its report.
    if call.kernel.calls_to_failure == 0 || call.attempt.repeated || !call.outside.report.is_empty()
    {
        return None;
    }
    let error = error_of(call, name, first_argument as Fd)?;
    if call.kernel.calls_to_failure > 1 {
        call.kernel.calls_to_failure -= 1;
        return None;
    }
    // If Linux could not fail the call in the state that its socket is in, the next one fails.
    let error = net::fail(call, name, first_argument as Fd, error)?;
    call.kernel.calls_to_failure = 0;
    call.outside.failed_call = Some((name.name(), error.name().unwrap_or_default()));
    Some(error)
}

/// An error that Linux can give for the call through no fault of the program. Calls for memory
/// have none, as a sanitizer ends the program when they fail; nor have pipes and counters.
fn error_of(call: &Call, name: Sysno, fd: Fd) -> Option<Errno> {
    use Sysno::*;
    let transfer = |on_a_file| {
        let file = call.file(fd).ok()?;
        match &call.kernel.files[file].object {
            Object::Socket(stream) if stream.is_tcp() => Some(Errno::ETIMEDOUT),
            _ => fs::is_regular(call.kernel, file).then_some(on_a_file),
        }
    };
    Some(match name {
        read | readv | pread64 | preadv | recvfrom | recvmsg => transfer(Errno::EIO)?,
        write | writev | pwrite64 | pwritev | sendto | sendmsg | sendfile | fsync | fdatasync
        | ftruncate | fallocate => transfer(Errno::ENOSPC)?,
        open | openat | creat | socket | socketpair | accept | accept4 | pipe | pipe2 | dup
        | eventfd2 | epoll_create1 | timerfd_create => Errno::EMFILE,
        mkdir | mkdirat | rename | renameat | renameat2 | link | linkat | symlink | symlinkat => {
            Errno::ENOSPC
        }
        stat | lstat | newfstatat | statx | access | faccessat | readlink | readlinkat | unlink
        | unlinkat | rmdir | chmod | fchmod | fchmodat | chown | lchown | fchown | chdir
        | chroot | getdents64 => Errno::EIO,
        fork | vfork | clone | clone3 => Errno::EAGAIN,
        bind | listen => Errno::EADDRINUSE,
        connect => Errno::ENETUNREACH,
        getpeername | getsockname => Errno::ENOTCONN,
        _ => return None,
    })
}
