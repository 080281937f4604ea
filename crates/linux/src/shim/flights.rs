//! Flights that a program hands over in memory, and that wait for the fuzzer.

use statewalk_machine::Machine;
use syscalls::Errno;

use crate::call::{Address, Attempt, Call, Reply};
use crate::wait::{Channel, Wait};
use crate::{Kernel, Outside, tls};

/// The most that is taken of a flight.
const LONGEST_FLIGHT: u64 = 1 << 20;

/// A call that waits with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Held {
    /// It asks for a message, and has no flight of its own.
    pub wants_input: bool,
    buffer: Address,
    length: u32,
    owner: Owner,
}

/// Who takes the flight back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Owner {
    /// The caller of `statewalk_flight`, or a harness that wants input.
    Caller {
        length_at: Address,
        capacity: u64,
    },
    Library(tls::Hook),
}

impl Held {
    /// The `length` bytes at `buffer` of the library's message at `hook`, if they can be a flight.
    pub(crate) fn at_hook(
        call: &Call,
        (buffer, length): (Address, u64),
        hook: tls::Hook,
    ) -> Option<Self> {
        let fits = length <= LONGEST_FLIGHT && call.machine.view(buffer, length as usize).is_ok();
        fits.then_some(Self {
            wants_input: false,
            buffer,
            length: length as u32,
            owner: Owner::Library(hook),
        })
    }
}

pub(super) fn hold(
    call: &mut Call,
    wants_input: bool,
    [buffer, length_at, capacity]: [u64; 3],
) -> Reply {
    let length: u64 = if wants_input { 0 } else { call.read(length_at)? };
    if call.attempt.repeated || call.kernel.passes_flights && !wants_input {
        return Ok(0);
    } else if length > capacity || length > LONGEST_FLIGHT {
        return Err(Errno::EINVAL.into());
    }
    call.machine.view(buffer, length as usize)?;
    let owner = Owner::Caller { length_at, capacity };
    let held = Held { wants_input, buffer, length: length as u32, owner };
    Err(Wait::on(Channel::Flight(held), None).into())
}

impl Kernel {
    /// Lets flights pass from now on. Those of a server are not the fuzzer's to edit.
    pub fn pass_flights(&mut self) {
        self.passes_flights = true;
    }

    fn holder(&self) -> Option<(usize, Held)> {
        self.threads.iter().find_map(|(index, thread)| {
            match thread.blocked.as_ref()?.wait.channel {
                Some(Channel::Flight(held)) => Some((index, held)),
                _ => None,
            }
        })
    }

    /// The first call that waits with a buffer.
    pub fn held(&self) -> Option<Held> {
        self.holder().map(|(_, held)| held)
    }

    /// The flight in the buffer of the call that [`Self::held`] returns.
    pub fn held_flight<'a>(&mut self, machine: &'a mut Machine, outside: &mut Outside) -> &'a [u8] {
        let Some((thread, held)) = self.holder() else { return &[] };
        self.switch_to(self.threads[thread].process, machine, outside);
        machine.view(held.buffer, held.length as usize).unwrap_or_default()
    }

    /// Lets that call return, with as much of `bytes` as its buffer takes.
    pub fn release_flight(&mut self, machine: &mut Machine, outside: &mut Outside, bytes: &[u8]) {
        let Some((thread, held)) = self.holder() else { return };
        self.switch_to(self.threads[thread].process, machine, outside);
        match held.owner {
            Owner::Caller { length_at, capacity } => {
                let bytes = &bytes[..bytes.len().min(capacity as usize)];
                // A buffer that cannot be written keeps its flight.
                if machine.write(held.buffer, bytes).is_ok() {
                    let _ = machine.write(length_at, &(bytes.len() as u64).to_ne_bytes());
                }
            }
            Owner::Library(hook) => {
                let (process, attempt) = (self.threads[thread].process, Attempt::default());
                let mut call = Call { kernel: self, machine, outside, thread, process, attempt };
                hook.release(&mut call, bytes);
            }
        }
        self.wake(thread);
    }
}
