//! `signalfd`. What it holds depends on which thread asks.

use linux_raw_sys::general as abi;
use syscalls::Errno;
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::{Info, UNBLOCKABLE, bit, pending};
use crate::Kernel;
use crate::buffers::Buffers;
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::events::{Edges, would_block};
use crate::files::{Events, FileId, Object};

#[derive(Clone, Copy, Debug)]
pub(crate) struct SignalFile {
    wanted: u64,
    pub edges: Edges,
}

/// A `signalfd_siginfo`.
#[derive(FromZeros, IntoBytes, Immutable)]
#[repr(C)]
struct Record {
    signal: u32,
    error: i32,
    code: i32,
    process: u32,
    user: u32,
    fd: i32,
    timer: u32,
    band: u32,
    overruns: u32,
    trap: u32,
    status: u32,
    integer: u32,
    pointer: u64,
    unused: [u64; 9],
}

impl Record {
    fn new(&Info { signal, error, code, fields: [ids, value, ..], .. }: &Info) -> Self {
        let mut record = Self { signal, error, code, ..Self::new_zeroed() };
        let halves = (ids as u32, (ids >> 32) as u32);
        if code == abi::SI_TIMER {
            (record.timer, record.overruns) = halves;
        } else {
            (record.process, record.user) = halves;
        }
        if code < 0 {
            (record.integer, record.pointer) = (value as u32, value);
        } else if signal == abi::SIGCHLD {
            record.status = value as u32;
        }
        record
    }
}

pub(crate) fn signalfd(call: &mut Call, fd: Fd, set: Address, size: usize) -> Reply {
    signalfd4(call, fd, set, size, 0)
}

pub(crate) fn signalfd4(call: &mut Call, fd: Fd, set: Address, size: usize, flags: u32) -> Reply {
    if size != size_of::<u64>() || flags & !(abi::O_CLOEXEC | abi::O_NONBLOCK) != 0 {
        return Err(Errno::EINVAL.into());
    }
    let wanted = call.read::<u64>(set)? & !UNBLOCKABLE;
    if fd == -1 {
        let object = Object::Signals(SignalFile { wanted, edges: Edges::default() });
        return Ok(call.open(object, abi::O_RDWR | flags)? as u64);
    }
    let file = call.file(fd)?;
    let Object::Signals(signals) = &mut call.kernel.files[file].object else {
        return Err(Errno::EINVAL.into());
    };
    signals.wanted = wanted;
    signals.edges.note_input();
    Ok(fd as u64)
}

/// Tells edge-triggered watches that `signal` has been sent.
pub(super) fn note_signal(kernel: &mut Kernel, signal: u32) {
    for file in 0..kernel.files.end() {
        if let Some(&Object::Signals(mut signals)) = kernel.files.get(file).map(|file| &file.object)
            && signals.wanted & bit(signal) != 0
        {
            signals.edges.note_input();
            kernel.files[file].object = Object::Signals(signals);
        }
    }
}

impl SignalFile {
    pub fn readiness(&self, kernel: &Kernel, thread: usize) -> Events {
        let pending = kernel.threads.get(thread).map_or(0, |thread| pending(kernel, thread));
        if pending & self.wanted == 0 { Events::empty() } else { Events::IN }
    }

    pub fn read(self, call: &mut Call, file: FileId, buffers: &Buffers) -> Reply {
        const SIZE: usize = size_of::<Record>();
        if buffers.len() < SIZE {
            return Err(Errno::EINVAL.into());
        }
        let mut done = 0;
        while done + SIZE <= buffers.len()
            && let Some(info) = call.take_signal(self.wanted)
        {
            done += buffers.fill(call.machine, done, Record::new(&info).as_bytes())?;
        }
        if done > 0 { Ok(done as u64) } else { Err(would_block(call.kernel, file, Events::IN)) }
    }
}
