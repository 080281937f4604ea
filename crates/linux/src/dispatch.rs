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

        // Paths and files.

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
