//! What a system call's handler is given, and what it may answer.

use statewalk_machine::{BadAddress, Machine};
use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::descriptors::Fd;
use crate::process::{Process, Thread};
use crate::time::Instant;
use crate::wait::Wait;
use crate::{Kernel, Outside};

/// An address in the calling process.
pub(crate) type Address = u64;

/// A handler returns a value, fails or blocks.
pub(crate) type Reply<T = u64> = Result<T, Stop>;

/// Why a handler has no value to return.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The call fails.
    Error(Errno),
    /// The handler is run again, with the same arguments, once the wait is over.
    Blocked(Wait),
    /// The handler has set the thread's registers itself, or has ended the thread.
    Diverted,
}

impl From<Errno> for Stop {
    fn from(errno: Errno) -> Self {
        Self::Error(errno)
    }
}

impl From<BadAddress> for Stop {
    fn from(_: BadAddress) -> Self {
        Self::Error(Errno::EFAULT)
    }
}

impl From<Wait> for Stop {
    fn from(wait: Wait) -> Self {
        Self::Blocked(wait)
    }
}

/// What a call remembers from the times that it blocked.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attempt {
    /// When the call was first made.
    pub began: Instant,
    /// Whether it has blocked before.
    pub repeated: bool,
    /// Whether another thread ended its last wait.
    pub woken: bool,
    /// The bytes that it has already moved. A signal makes the call return these, if any.
    pub progress: u64,
    /// The end of a named pipe that it has opened, and will return when the other is open.
    pub opening: Option<Fd>,
}

/// One system call in progress. The caller's address space is the active one.
pub(crate) struct Call<'a> {
    pub kernel: &'a mut Kernel,
    pub machine: &'a mut Machine,
    pub outside: &'a mut Outside,
    /// The caller's index in [`Kernel::threads`].
    pub thread: usize,
    /// The caller's index in [`Kernel::processes`].
    pub process: usize,
    pub attempt: Attempt,
}

impl Kernel {
    /// For what the fuzzer does to files in the name of the oldest thread. None once all have ended.
    pub(crate) fn call_from_outside<'a>(
        &'a mut self,
        machine: &'a mut Machine,
        outside: &'a mut Outside,
    ) -> Option<Call<'a>> {
        let (thread, process) = self.threads.iter().next().map(|(at, it)| (at, it.process))?;
        Some(Call { kernel: self, machine, outside, thread, process, attempt: Attempt::default() })
    }
}

impl Call<'_> {
    pub fn thread(&self) -> &Thread {
        &self.kernel.threads[self.thread]
    }

    pub fn thread_mut(&mut self) -> &mut Thread {
        &mut self.kernel.threads[self.thread]
    }

    pub fn process(&self) -> &Process {
        &self.kernel.processes[self.process]
    }

    pub fn process_mut(&mut self) -> &mut Process {
        &mut self.kernel.processes[self.process]
    }

    /// Reads a value from guest memory.
    pub fn read<T: FromBytes + IntoBytes>(&self, address: Address) -> Reply<T> {
        let mut value = T::new_zeroed();
        self.machine.read(address, value.as_mut_bytes())?;
        Ok(value)
    }

    /// Reads a value unless its address is null.
    pub fn read_optional<T: FromBytes + IntoBytes>(&self, address: Address) -> Reply<Option<T>> {
        (address != 0).then(|| self.read(address)).transpose()
    }

    /// Writes a value, or a slice of them, to guest memory.
    pub fn write<T: IntoBytes + Immutable + ?Sized>(
        &mut self,
        to: Address,
        value: &T,
    ) -> Reply<()> {
        Ok(self.machine.write(to, value.as_bytes())?)
    }

    /// Writes a value unless its address is null.
    pub fn write_optional<T: IntoBytes + Immutable>(
        &mut self,
        to: Address,
        value: &T,
    ) -> Reply<()> {
        if to == 0 { Ok(()) } else { self.write(to, value) }
    }

    /// Reads a C string that, with its terminator, fits in `limit` bytes; else ENAMETOOLONG.
    pub fn read_string(&self, address: Address, limit: usize) -> Reply<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < limit {
            // An aligned chunk never crosses into a page that the string does not reach.
            let at = address.wrapping_add(text.len() as u64);
            let chunk = self.machine.view(at, (256 - at as usize % 256).min(limit - text.len()))?;
            let end = chunk.iter().position(|&byte| byte == 0);
            text.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
        Err(Errno::ENAMETOOLONG.into())
    }

    /// When a timeout of so many nanoseconds, counted from the call's first attempt, is over.
    pub fn deadline(&self, timeout: Option<u64>) -> Option<Instant> {
        timeout.map(|nanoseconds| self.attempt.began.after(nanoseconds))
    }

    /// Whether `deadline` has come.
    pub fn is_due(&self, deadline: Option<Instant>) -> bool {
        deadline.is_some_and(|deadline| deadline <= self.kernel.now)
    }
}

/// A type that a register can be taken as.
pub(crate) trait Argument {
    fn from_register(value: u64) -> Self;
}

macro_rules! truncating_arguments {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            fn from_register(value: u64) -> Self {
                value as $type
            }
        }
    )*};
}
truncating_arguments!(u64, i64, usize, u32, i32);

/// A function of a [`Call`] and up to six typed arguments.
pub(crate) trait Handler<Arguments> {
    fn handle(self, call: &mut Call, registers: [u64; 6]) -> Reply;
}

macro_rules! handler {
    ($($type:ident $index:tt),*) => {
        impl<Function, $($type: Argument),*> Handler<($($type,)*)> for Function
        where
            Function: FnOnce(&mut Call, $($type),*) -> Reply,
        {
            fn handle(self, call: &mut Call, _registers: [u64; 6]) -> Reply {
                self(call, $($type::from_register(_registers[$index])),*)
            }
        }
    };
}
handler!();
handler!(A 0);
handler!(A 0, B 1);
handler!(A 0, B 1, C 2);
handler!(A 0, B 1, C 2, D 3);
handler!(A 0, B 1, C 2, D 3, E 4);
handler!(A 0, B 1, C 2, D 3, E 4, F 5);
