//! The table of system calls.

use syscalls::{Errno, Sysno};

use crate::call::{Call, Handler, Reply};
use crate::process::{GROUP, USER};
use crate::{events, fs, io, ipc, memory, net, process, random, signal, system, time};

/// Every call is in one of three lists, and the compiler checks that none is left out.
macro_rules! system_calls {
    (
        emulated { $($topic:literal: $($name:ident => $handler:expr,)*)* }
        refused { $($errno:ident: $($refused:ident)*;)* }
        unsupported { $($unsupported:ident)* }
    ) => {
        const _: () = assert!(
            [$($(Sysno::$name,)*)* $($(Sysno::$refused,)*)* $(Sysno::$unsupported,)*].len() == Sysno::count(),
            "a system call is in no list, or in two"
        );

        /// The three lists, each in labelled parts.
        #[cfg(test)]
        const LISTS: [&[(&str, &[Sysno])]; 3] = [
            &[$(($topic, &[$(Sysno::$name,)*]),)*],
            &[$((stringify!($errno), &[$(Sysno::$refused,)*]),)*],
            &[("ENOSYS", &[$(Sysno::$unsupported,)*])],
        ];

        pub(crate) fn dispatch(call: &mut Call, number: Sysno, arguments: [u64; 6]) -> Reply {
            match number {
                $($(Sysno::$name => Handler::handle($handler, call, arguments),)*)*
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
        "Descriptors, reading and writing":
        read => io::read,
        write => io::write,
        pread64 => io::pread64,
        pwrite64 => io::pwrite64,
        readv => io::readv,
        writev => io::writev,
        preadv => io::preadv,
        pwritev => io::pwritev,
        preadv2 => io::preadv2,
        pwritev2 => io::pwritev2,
        sendfile => io::sendfile,
        copy_file_range => io::copy_file_range,
        splice => io::splice,
        tee => io::tee,
        close => io::close,
        close_range => io::close_range,
        dup => io::dup,
        dup2 => io::dup2,
        dup3 => io::dup3,
        fcntl => io::fcntl,
        ioctl => io::ioctl,

        "Paths and files":
        open => fs::open,
        openat => fs::openat,
        creat => fs::creat,
        memfd_create => fs::memfd_create,
        lseek => fs::lseek,
        truncate => fs::truncate,
        ftruncate => fs::ftruncate,
        fallocate => fs::fallocate,
        fsync => fs::fsync,
        fdatasync => fs::fsync,
        sync_file_range => fs::fsync,
        sync => fs::sync,
        syncfs => fs::syncfs,
        fadvise64 => fs::fadvise64,
        readahead => fs::syncfs,
        flock => fs::flock,
        getdents64 => fs::getdents64,
        getcwd => fs::getcwd,
        chdir => fs::chdir,
        fchdir => fs::fchdir,
        chroot => fs::chroot,
        umask => fs::umask,
        mkdir => fs::mkdir,
        mkdirat => fs::mkdirat,
        mknod => fs::mknod,
        mknodat => fs::mknodat,
        symlink => fs::symlink,
        symlinkat => fs::symlinkat,
        link => fs::link,
        linkat => fs::linkat,
        unlink => fs::unlink,
        unlinkat => fs::unlinkat,
        rmdir => fs::rmdir,
        rename => fs::rename,
        renameat => fs::renameat,
        renameat2 => fs::renameat2,
        stat => fs::stat,
        lstat => fs::lstat,
        fstat => fs::fstat,
        newfstatat => fs::newfstatat,
        statx => fs::statx,
        statfs => fs::statfs,
        fstatfs => fs::fstatfs,
        access => fs::access,
        faccessat => fs::faccessat,
        faccessat2 => fs::faccessat2,
        readlink => fs::readlink,
        readlinkat => fs::readlinkat,
        chmod => fs::chmod,
        fchmod => fs::fchmod,
        fchmodat => fs::fchmodat,
        fchmodat2 => fs::fchmodat2,
        chown => fs::chown,
        lchown => fs::lchown,
        fchown => fs::fchown,
        fchownat => fs::fchownat,
        utime => fs::utime,
        utimes => fs::utimes,
        futimesat => fs::futimesat,
        utimensat => fs::utimensat,
        getxattr => fs::xattr,
        lgetxattr => fs::lxattr,
        fgetxattr => fs::fxattr,
        setxattr => fs::xattr,
        lsetxattr => fs::lxattr,
        fsetxattr => fs::fxattr,
        listxattr => fs::xattr,
        llistxattr => fs::lxattr,
        flistxattr => fs::fxattr,
        removexattr => fs::xattr,
        lremovexattr => fs::lxattr,
        fremovexattr => fs::fxattr,
        inotify_init => fs::inotify_init,
        inotify_init1 => fs::inotify_init1,
        inotify_add_watch => fs::inotify_add_watch,
        inotify_rm_watch => fs::inotify_rm_watch,

        "Sockets":
        socket => net::socket,
        socketpair => net::socketpair,
        bind => net::bind,
        listen => net::listen,
        accept => net::accept,
        accept4 => net::accept4,
        connect => net::connect,
        shutdown => net::shutdown,
        getsockname => net::getsockname,
        getpeername => net::getpeername,
        getsockopt => net::getsockopt,
        setsockopt => net::setsockopt,
        sendto => net::sendto,
        sendmsg => net::sendmsg,
        sendmmsg => net::sendmmsg,
        recvfrom => net::recvfrom,
        recvmsg => net::recvmsg,
        recvmmsg => net::recvmmsg,

        "Pipes, counters, timers and readiness":
        pipe => events::pipe,
        pipe2 => events::pipe2,
        eventfd => events::eventfd,
        eventfd2 => events::eventfd2,
        timerfd_create => events::timerfd_create,
        timerfd_settime => events::timerfd_settime,
        timerfd_gettime => events::timerfd_gettime,
        select => events::select,
        pselect6 => events::pselect6,
        poll => events::poll,
        ppoll => events::ppoll,
        epoll_create => events::epoll_create,
        epoll_create1 => events::epoll_create1,
        epoll_ctl => events::epoll_ctl,
        epoll_wait => events::epoll_wait,
        epoll_pwait => events::epoll_pwait,
        epoll_pwait2 => events::epoll_pwait2,

        "Memory":
        mmap => memory::mmap,
        munmap => memory::munmap,
        mprotect => memory::mprotect,
        mremap => memory::mremap,
        madvise => memory::madvise,
        brk => memory::brk,
        msync => memory::msync,
        mincore => memory::mincore,
        mlock => memory::mlock,
        mlock2 => memory::mlock,
        munlock => memory::mlock,
        mlockall => system::succeed,
        munlockall => system::succeed,

        "System V shared memory and semaphores":
        shmget => ipc::shmget,
        shmat => ipc::shmat,
        shmdt => ipc::shmdt,
        shmctl => ipc::shmctl,
        semget => ipc::semget,
        semop => ipc::semop,
        semtimedop => ipc::semtimedop,
        semctl => ipc::semctl,

        "Processes and threads":
        clone => process::clone,
        fork => process::fork,
        vfork => process::vfork,
        execve => process::execve,
        execveat => process::execveat,
        exit => process::exit,
        exit_group => process::exit_group,
        wait4 => process::wait4,
        waitid => process::waitid,
        futex => process::futex,
        set_robust_list => process::set_robust_list,
        get_robust_list => process::get_robust_list,
        set_tid_address => process::set_tid_address,
        getpid => process::getpid,
        getppid => process::getppid,
        gettid => process::gettid,
        getpgid => process::getpgid,
        getpgrp => process::getpgrp,
        getsid => process::getsid,
        setpgid => process::setpgid,
        setsid => process::setsid,
        getpriority => process::getpriority,
        setpriority => process::setpriority,
        arch_prctl => process::arch_prctl,
        prctl => process::prctl,
        prlimit64 => process::prlimit64,
        getrlimit => process::getrlimit,
        setrlimit => process::setrlimit,
        seccomp => process::seccomp,
        personality => system::succeed,

        "Users and groups":
        getuid => process::get_real::<USER>,
        geteuid => process::get_effective::<USER>,
        getresuid => process::get_all::<USER>,
        setuid => process::set_one::<USER>,
        setreuid => process::set_two::<USER>,
        setresuid => process::set_all::<USER>,
        setfsuid => process::set_filesystem::<USER>,
        getgid => process::get_real::<GROUP>,
        getegid => process::get_effective::<GROUP>,
        getresgid => process::get_all::<GROUP>,
        setgid => process::set_one::<GROUP>,
        setregid => process::set_two::<GROUP>,
        setresgid => process::set_all::<GROUP>,
        setfsgid => process::set_filesystem::<GROUP>,
        getgroups => process::getgroups,
        setgroups => process::setgroups,
        capget => process::capget,
        capset => process::capset,

        "Signals":
        rt_sigaction => signal::rt_sigaction,
        rt_sigprocmask => signal::rt_sigprocmask,
        rt_sigreturn => signal::rt_sigreturn,
        rt_sigpending => signal::rt_sigpending,
        rt_sigsuspend => signal::rt_sigsuspend,
        rt_sigtimedwait => signal::rt_sigtimedwait,
        rt_sigqueueinfo => signal::rt_sigqueueinfo,
        rt_tgsigqueueinfo => signal::rt_tgsigqueueinfo,
        signalfd => signal::signalfd,
        signalfd4 => signal::signalfd4,
        sigaltstack => signal::sigaltstack,
        pause => signal::pause,
        kill => signal::kill,
        tkill => signal::tkill,
        tgkill => signal::tgkill,

        "Time":
        clock_gettime => time::clock_gettime,
        clock_getres => time::clock_getres,
        gettimeofday => time::gettimeofday,
        time => time::time,
        times => time::times,
        getrusage => time::getrusage,
        nanosleep => time::nanosleep,
        clock_nanosleep => time::clock_nanosleep,
        alarm => time::alarm,
        setitimer => time::setitimer,
        getitimer => time::getitimer,
        timer_create => time::timer_create,
        timer_settime => time::timer_settime,
        timer_gettime => time::timer_gettime,
        timer_getoverrun => time::timer_getoverrun,
        timer_delete => time::timer_delete,

        "The machine":
        getrandom => random::getrandom,
        uname => system::uname,
        sysinfo => system::sysinfo,
        getcpu => system::getcpu,
        sched_getaffinity => system::sched_getaffinity,
        sched_getscheduler => system::sched_getscheduler,
        sched_getparam => system::sched_getparam,
        sched_get_priority_min => system::sched_get_priority_min,
        sched_get_priority_max => system::sched_get_priority_max,
        sched_setaffinity => system::set_scheduling,
        sched_setscheduler => system::set_scheduling,
        sched_setparam => system::set_scheduling,
        sched_yield => system::succeed,
    }
    // A real kernel may give these answers too, and programs are written to cope with them.
    refused {
        ENOSYS: rseq clone3 openat2 membarrier pidfd_open pidfd_send_signal pidfd_getfd get_mempolicy set_mempolicy mbind
            cachestat mseal map_shadow_stack pkey_alloc pkey_free pkey_mprotect
            landlock_create_ruleset landlock_add_rule landlock_restrict_self uselib _sysctl
            create_module get_kernel_syms query_module nfsservctl getpmsg putpmsg afs_syscall
            tuxcall security vserver epoll_ctl_old epoll_wait_old lookup_dcookie;
        EPERM: ptrace syslog vhangup pivot_root acct settimeofday clock_settime clock_adjtime
            adjtimex mount umount2 swapon swapoff reboot sethostname setdomainname iopl ioperm
            init_module finit_module delete_module kexec_load kexec_file_load unshare setns bpf
            perf_event_open userfaultfd fanotify_init open_by_handle_at open_tree move_mount fsopen
            fsconfig fsmount fspick mount_setattr;
    }
    // These get ENOSYS too, and are named to the user.
    unsupported {
        msgget msgsnd msgrcv msgctl getdents ustat
        sysfs sched_rr_get_interval modify_ldt quotactl set_thread_area io_setup io_destroy
        io_getevents io_submit io_cancel get_thread_area remap_file_pages restart_syscall
        mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr add_key request_key
        keyctl ioprio_set ioprio_get migrate_pages vmsplice move_pages
        fanotify_mark name_to_handle_at process_vm_readv process_vm_writev kcmp sched_setattr
        sched_getattr io_pgetevents uretprobe uprobe io_uring_setup io_uring_enter
        io_uring_register process_madvise quotactl_fd memfd_secret process_mrelease
        futex_waitv set_mempolicy_home_node futex_wake futex_wait futex_requeue statmount listmount
        lsm_get_self_attr lsm_set_self_attr lsm_list_modules setxattrat getxattrat listxattrat
        removexattrat open_tree_attr file_getattr file_setattr
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::LISTS;

    const PAGE: &str =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/compatibility.md");
    const MARK: &str = "<!-- The rest is generated from crates/linux/src/dispatch.rs. -->\n";

    fn tables() -> String {
        let headings = [("Emulated", "Topic"), ("Refused", "Error"), ("Unsupported", "Error")];
        let mut text = String::new();
        for ((title, label), parts) in headings.into_iter().zip(LISTS) {
            let count: usize = parts.iter().map(|(_, calls)| calls.len()).sum();
            writeln!(text, "\n### {title}: {count}\n\n| {label} | Calls |\n|---|---|").unwrap();
            for (label, calls) in parts {
                let mut names: Vec<_> = calls.iter().map(|call| call.name()).collect();
                names.sort_unstable();
                writeln!(text, "| {label} | `{}` |", names.join("`, `")).unwrap();
            }
        }
        text
    }

    #[test]
    fn the_compatibility_page_is_current() {
        let page = std::fs::read_to_string(PAGE).unwrap();
        let (prose, _) = page.split_once(MARK).expect("the page has lost its mark");
        let wanted = [prose, MARK, &tables()].concat();
        if std::env::var_os("REGENERATE").is_some() {
            return std::fs::write(PAGE, wanted).unwrap();
        }
        assert!(
            page == wanted,
            "docs/reference/compatibility.md is stale; run `REGENERATE=1 cargo test -p statewalk-linux compatibility`"
        );
    }
}
