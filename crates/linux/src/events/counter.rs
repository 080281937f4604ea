//! `eventfd`.

use linux_raw_sys::general::{EFD_CLOEXEC, EFD_NONBLOCK, EFD_SEMAPHORE, O_RDWR};
use syscalls::Errno;

use super::{Edges, would_block};
use crate::buffers::{Buffers, Source};
use crate::call::{Call, Reply, Stop};
use crate::files::{Events, FileId, Object};

const HIGHEST: u64 = u64::MAX - 1;

#[derive(Clone, Copy, Debug)]
pub(crate) struct EventCounter {
    value: u64,
    semaphore: bool,
    pub(super) edges: Edges,
}

pub(crate) fn eventfd(call: &mut Call, value: u32) -> Reply {
    eventfd2(call, value, 0)
}

pub(crate) fn eventfd2(call: &mut Call, value: u32, flags: u32) -> Reply {
    if flags & !(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE) != 0 {
        return Err(Errno::EINVAL.into());
    }
    let semaphore = flags & EFD_SEMAPHORE != 0;
    let counter = EventCounter { value: value.into(), semaphore, edges: Edges::default() };
    Ok(call.open(Object::Counter(counter), O_RDWR | (flags & !EFD_SEMAPHORE))? as u64)
}

impl EventCounter {
    pub(super) fn readiness(&self) -> Events {
        let mut events = Events::empty();
        events.set(Events::IN, self.value > 0);
        events.set(Events::OUT, self.value < HIGHEST);
        events
    }

    pub(super) fn read(mut self, call: &mut Call, file: FileId, buffers: &Buffers) -> Reply {
        if buffers.len() < size_of::<u64>() {
            return Err(Errno::EINVAL.into());
        }
        if self.value == 0 {
            return Err(would_block(call.kernel, file, Events::IN));
        }
        let taken = if self.semaphore { 1 } else { self.value };
        self.value -= taken;
        self.edges.note_output();
        call.kernel.files[file].object = Object::Counter(self);
        Ok(buffers.fill(call.machine, 0, &taken.to_ne_bytes())? as u64)
    }

    pub(super) fn write(mut self, call: &mut Call, file: FileId, source: Source) -> Reply {
        if source.len() != size_of::<u64>() {
            return Err(Errno::EINVAL.into());
        }
        let mut bytes = Vec::new();
        source.drain(call.machine, 0, size_of::<u64>(), &mut bytes)?;
        let added = u64::from_ne_bytes(bytes.try_into().map_err(|_| Errno::EINVAL)?);
        if added > HIGHEST {
            return Err(Errno::EINVAL.into());
        }
        if added > HIGHEST - self.value {
            // The counter may be writable and still lack room for this much.
            return Err(match would_block(call.kernel, file, Events::OUT) {
                Stop::Blocked(_) => super::retry_soon(call, None).into(),
                failure => failure,
            });
        }
        self.value += added;
        self.edges.note_input();
        call.kernel.files[file].object = Object::Counter(self);
        Ok(size_of::<u64>() as u64)
    }
}
