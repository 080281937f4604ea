//! The table of system calls.

use syscalls::{Errno, Sysno};

use crate::call::{Call, Handler, Reply};


/// Every call is in one of three lists, and the compiler checks that none is left out.
macro_rules! system_calls {
    (
        emulated { $($name:ident => $handler:expr,)* }
        refused { $($errno:ident: $($refused:ident)*;)* }
        unsupported { $($unsupported:ident)* }
    ) => {
        pub(crate) fn dispatch(call: &mut Call, number: Sysno, arguments: [u64; 6]) -> Reply {
            match number {
                $(Sysno::$name => Handler::handle($handler, call, arguments),)*
                $($(Sysno::$refused)|* => Err(Errno::$errno.into()),)*
                _ => {
                    call.outside.note_unsupported(format_args!("{}", number.name()));
                    Err(Errno::ENOSYS.into())
                }
            }
        }
    };
}

system_calls! {
    emulated {
        // Descriptors, reading and writing.
        read => crate::io::read,
        write => crate::io::write,
        pread64 => crate::io::pread64,
        pwrite64 => crate::io::pwrite64,
        readv => crate::io::readv,
        writev => crate::io::writev,
        preadv => crate::io::preadv,
        pwritev => crate::io::pwritev,
        preadv2 => crate::io::preadv2,
        pwritev2 => crate::io::pwritev2,
        sendfile => crate::io::sendfile,
        copy_file_range => crate::io::copy_file_range,
        splice => crate::io::splice,
        close => crate::io::close,
        close_range => crate::io::close_range,
        dup => crate::io::dup,
        dup2 => crate::io::dup2,
        dup3 => crate::io::dup3,
        fcntl => crate::io::fcntl,
        ioctl => crate::io::ioctl,

        // Paths and files.
        open => crate::fs::open,
        openat => crate::fs::openat,
        creat => crate::fs::creat,
        memfd_create => crate::fs::memfd_create,
        lseek => crate::fs::lseek,
        truncate => crate::fs::truncate,
        ftruncate => crate::fs::ftruncate,
        fallocate => crate::fs::fallocate,
        fsync => crate::fs::fsync,
        fdatasync => crate::fs::fsync,
        sync_file_range => crate::fs::fsync,
        sync => crate::fs::sync,
        syncfs => crate::fs::syncfs,
        fadvise64 => crate::fs::fadvise64,
        readahead => crate::fs::syncfs,
        flock => crate::fs::flock,
        getdents64 => crate::fs::getdents64,
        getcwd => crate::fs::getcwd,
        chdir => crate::fs::chdir,
        fchdir => crate::fs::fchdir,
        chroot => crate::fs::chroot,
        umask => crate::fs::umask,
        mkdir => crate::fs::mkdir,
        mkdirat => crate::fs::mkdirat,
        mknod => crate::fs::mknod,
        mknodat => crate::fs::mknodat,
        symlink => crate::fs::symlink,
        symlinkat => crate::fs::symlinkat,
        link => crate::fs::link,
        linkat => crate::fs::linkat,
        unlink => crate::fs::unlink,
        unlinkat => crate::fs::unlinkat,
        rmdir => crate::fs::rmdir,
        rename => crate::fs::rename,
        renameat => crate::fs::renameat,
        renameat2 => crate::fs::renameat2,
        stat => crate::fs::stat,
        lstat => crate::fs::lstat,
        fstat => crate::fs::fstat,
        newfstatat => crate::fs::newfstatat,
        statx => crate::fs::statx,
        statfs => crate::fs::statfs,
        fstatfs => crate::fs::fstatfs,
        access => crate::fs::access,
        faccessat => crate::fs::faccessat,
        faccessat2 => crate::fs::faccessat2,
        readlink => crate::fs::readlink,
        readlinkat => crate::fs::readlinkat,
        chmod => crate::fs::chmod,
        fchmod => crate::fs::fchmod,
        fchmodat => crate::fs::fchmodat,
        fchmodat2 => crate::fs::fchmodat2,
        chown => crate::fs::chown,
        lchown => crate::fs::lchown,
        fchown => crate::fs::fchown,
        fchownat => crate::fs::fchownat,
        utime => crate::fs::utime,
        utimes => crate::fs::utimes,
        futimesat => crate::fs::futimesat,
        utimensat => crate::fs::utimensat,
        getxattr => crate::fs::xattr,
        lgetxattr => crate::fs::lxattr,
        fgetxattr => crate::fs::fxattr,
        setxattr => crate::fs::xattr,
        lsetxattr => crate::fs::lxattr,
        fsetxattr => crate::fs::fxattr,
        listxattr => crate::fs::xattr,
        llistxattr => crate::fs::lxattr,
        flistxattr => crate::fs::fxattr,
        removexattr => crate::fs::xattr,
        lremovexattr => crate::fs::lxattr,
        fremovexattr => crate::fs::fxattr,
        inotify_init => crate::fs::inotify_init,
        inotify_init1 => crate::fs::inotify_init1,
        inotify_add_watch => crate::fs::inotify_add_watch,
        inotify_rm_watch => crate::fs::inotify_rm_watch,

        // Sockets.
        socket => crate::net::socket,
        socketpair => crate::net::socketpair,
        bind => crate::net::bind,
        listen => crate::net::listen,
        accept => crate::net::accept,
        accept4 => crate::net::accept4,
        connect => crate::net::connect,
        shutdown => crate::net::shutdown,
        getsockname => crate::net::getsockname,
        getpeername => crate::net::getpeername,
        getsockopt => crate::net::getsockopt,
        setsockopt => crate::net::setsockopt,
        sendto => crate::net::sendto,
        sendmsg => crate::net::sendmsg,
        sendmmsg => crate::net::sendmmsg,
        recvfrom => crate::net::recvfrom,
        recvmsg => crate::net::recvmsg,
        recvmmsg => crate::net::recvmmsg,

        // Pipes, counters, timers and readiness.
        pipe => crate::events::pipe,
        pipe2 => crate::events::pipe2,
        eventfd => crate::events::eventfd,
        eventfd2 => crate::events::eventfd2,
        timerfd_create => crate::events::timerfd_create,
        timerfd_settime => crate::events::timerfd_settime,
        timerfd_gettime => crate::events::timerfd_gettime,
        select => crate::events::select,
        pselect6 => crate::events::pselect6,
        poll => crate::events::poll,
        ppoll => crate::events::ppoll,
        epoll_create => crate::events::epoll_create,
        epoll_create1 => crate::events::epoll_create1,
        epoll_ctl => crate::events::epoll_ctl,
        epoll_wait => crate::events::epoll_wait,
        epoll_pwait => crate::events::epoll_pwait,
        epoll_pwait2 => crate::events::epoll_pwait2,

        // Memory.
    }
    // A real kernel may give these answers too, and programs are written to cope with them.
    refused {
        ENOSYS: rseq;
    }
    unsupported {
    }
}
