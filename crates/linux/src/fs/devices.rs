//! The devices of `/dev`, and the streams that lead out of the kernel.

use std::rc::Rc;

use linux_raw_sys::general as abi;
use statewalk_machine::Machine;
use syscalls::Errno;

use super::contents::CHUNK;
use super::node::{Inode, Kind, State};
use super::open::OpenNode;
use super::transfer::in_pieces;
use crate::Kernel;
use crate::buffers::{Buffers, Source};
use crate::call::{Call, Reply};
use crate::events::would_block;
use crate::files::{Events, FileId, Object};
use crate::outside::STREAM_CAPACITY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Device {
    Null,
    Zero,
    Full,
    Random,
    Urandom,
    /// `/dev/tty`. It opens only in a session that has taken a pseudo-terminal.
    Terminal,
    /// `/dev/ptmx`.
    TerminalMaker,
    /// The pseudo-terminal with this name in `/dev/pts`.
    Pseudo(usize),
    /// Standard input: a pipe that nobody writes to, since some servers quit at end of file.
    Input,
    /// Standard output and error.
    Output,
    /// Where sanitizers write.
    Report,
    /// An inotify instance.
    Watcher,
}

impl Device {
    /// The `S_IFMT` bits.
    pub fn format(self) -> u32 {
        match self {
            Self::Input | Self::Report => abi::S_IFIFO,
            Self::Watcher => 0,
            _ => abi::S_IFCHR,
        }
    }

    /// The major and minor number that Linux gives it.
    pub fn numbers(self) -> (u32, u32) {
        match self {
            Self::Null => (1, 3),
            Self::Zero => (1, 5),
            Self::Full => (1, 7),
            Self::Random => (1, 8),
            Self::Urandom => (1, 9),
            Self::Terminal => (5, 0),
            Self::TerminalMaker => (5, 2),
            Self::Pseudo(number) => (136, number as u32),
            // With a pseudo-terminal's number, glibc flushes each line, as it does in a shell.
            Self::Output => (136, 0),
            Self::Input | Self::Report | Self::Watcher => (0, 0),
        }
    }

    /// Whether it has no position.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Input | Self::Output | Self::Report | Self::Watcher)
    }

    pub fn readiness(self) -> Events {
        match self {
            Self::Input | Self::Watcher => Events::empty(),
            Self::Output | Self::Report => Events::WRITABLE,
            Self::Random => Events::READABLE,
            _ => Events::READABLE | Events::WRITABLE,
        }
    }

    /// A new instance that has no path. Any user may open it again through `/proc/self/fd`.
    pub fn object(self, kernel: &mut Kernel) -> Object {
        let number = Rc::make_mut(&mut kernel.fs).next_number();
        OpenNode::object(Inode::nameless(number, Kind::Device(self), State::since_boot(0o666)))
    }

    pub fn read(self, call: &mut Call, file: FileId, buffers: &Buffers) -> Reply<usize> {
        match self {
            Self::Null | Self::Output | Self::Report => Ok(0),
            Self::Terminal | Self::TerminalMaker | Self::Pseudo(_) => Err(Errno::EINVAL.into()),
            Self::Input if buffers.len() == 0 => Ok(0),
            Self::Input => Err(would_block(call.kernel, file, Events::READABLE)),
            Self::Watcher => super::watches::read_events(call, file, buffers),
            Self::Zero | Self::Full | Self::Random | Self::Urandom => {
                let mut bytes = [0; CHUNK];
                in_pieces(buffers.len(), |done, left| {
                    let bytes = &mut bytes[..left.min(CHUNK)];
                    if matches!(self, Self::Random | Self::Urandom) {
                        call.process_mut().random.fill(bytes);
                    }
                    buffers.fill(call.machine, done, bytes)
                })
            }
        }
    }

    pub fn write(self, call: &mut Call, source: Source) -> Reply<usize> {
        let outside = &mut *call.outside;
        match self {
            Self::Null | Self::Zero => Ok(source.len()),
            Self::Full => Err(Errno::ENOSPC.into()),
            Self::Terminal | Self::TerminalMaker | Self::Pseudo(_) | Self::Watcher => {
                Err(Errno::EINVAL.into())
            }
            Self::Report => {
                let written = append(call.machine, source, &mut outside.report, STREAM_CAPACITY);
                crate::cores::at_report(call);
                written
            }
            Self::Output => append(call.machine, source, &mut outside.output, STREAM_CAPACITY),
            Self::Input | Self::Random | Self::Urandom => {
                append(call.machine, source, &mut outside.output, 0)
            }
        }
    }
}

/// Takes all of `source`, and keeps in `stream` what fits within `capacity`. The rest is read
/// too, so that a bad pointer has the same effect whether or not anyone listens.
fn append(
    machine: &Machine,
    source: Source,
    stream: &mut Vec<u8>,
    capacity: usize,
) -> Reply<usize> {
    let capacity = capacity.max(stream.len());
    in_pieces(source.len(), |done, _| {
        let taken = source.drain(machine, done, CHUNK, stream)?;
        stream.truncate(capacity);
        Ok(taken)
    })
}
