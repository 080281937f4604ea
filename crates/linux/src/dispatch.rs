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

        // Pipes, counters, timers and readiness.

        // Memory.
    }
    // A real kernel may give these answers too, and programs are written to cope with them.
    refused {
        ENOSYS: rseq;
    }
    unsupported {
    }
}
