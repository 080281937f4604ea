//! The calls that send and receive, which differ only in how they are given their arguments.

use std::mem::offset_of;

use linux_raw_sys::general::UIO_MAXIOV;
use linux_raw_sys::net as abi;
use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::control::{self, Ancillary};
use super::name::RawName;
use super::receive::{Received, receive, release_all};
use super::send::{Outgoing, send};
use super::socket::Kind;
use crate::buffers::{Buffers, Source};
use crate::call::{Address, Call, Reply, Stop};
use crate::descriptors::Fd;
use crate::files::FileId;
use crate::time::Timespec;

/// `recvmmsg` waits only for its first message. linux-raw-sys lacks the constant.
const MSG_WAITFORONE: u32 = 0x10000;

/// A `msghdr`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    name: Address,
    name_length: i32,
    _padding: u32,
    parts: Address,
    part_count: usize,
    control: Address,
    control_length: usize,
    flags: u32,
    _end: u32,
}

impl Header {
    fn buffers(&self, call: &Call) -> Reply<Buffers> {
        if self.name != 0 && self.name_length < 0 {
            return Err(Errno::EINVAL.into());
        } else if self.part_count > UIO_MAXIOV as usize {
            return Err(Errno::EMSGSIZE.into());
        }
        Buffers::vector(call, self.parts, self.part_count)
    }
}

/// Where an `mmsghdr` of an array is, and its count of bytes.
fn entry(array: Address, index: u64) -> (Address, Address) {
    let header = array.wrapping_add(index * size_of::<abi::mmsghdr>() as u64);
    (header, header.wrapping_add(size_of::<Header>() as u64))
}

pub(crate) fn write(call: &mut Call, file: FileId, source: Source) -> Reply {
    let resumable = matches!(source, Source::Guest(_));
    send(
        call,
        file,
        &Outgoing { source, to: None, ancillary: Ancillary::default(), flags: 0, resumable },
    )
}

pub(crate) fn sendto(
    call: &mut Call,
    fd: Fd,
    buffer: Address,
    length: usize,
    flags: u32,
    name: Address,
    name_length: i32,
) -> Reply {
    let file = call.socket_file(fd)?;
    let name = (name != 0).then(|| RawName::read(call, name, name_length)).transpose()?;
    let to = name.as_ref().filter(|name| !name.0.is_empty());
    let source = Source::Guest(&Buffers::single(buffer, length));
    send(
        call,
        file,
        &Outgoing { source, to, ancillary: Ancillary::default(), flags, resumable: true },
    )
}

/// Gives the bytes sent, and whether that was all.
fn send_message(call: &mut Call, file: FileId, header: Address, flags: u32) -> Reply<(u64, bool)> {
    let header: Header = call.read(header)?;
    let buffers = header.buffers(call)?;
    let name_length = header.name_length.min(size_of::<abi::__kernel_sockaddr_storage>() as i32);
    let name = (header.name != 0 && name_length > 0)
        .then(|| RawName::read(call, header.name, name_length))
        .transpose()?;
    let ancillary = Ancillary::read(call, file, header.control, header.control_length)?;
    let source = Source::Guest(&buffers);
    let count = send(
        call,
        file,
        &Outgoing { source, to: name.as_ref(), ancillary, flags, resumable: true },
    )?;
    Ok((count, count as usize == buffers.len()))
}

pub(crate) fn sendmsg(call: &mut Call, fd: Fd, header: Address, flags: u32) -> Reply {
    let file = call.socket_file(fd)?;
    Ok(send_message(call, file, header, flags)?.0)
}

/// Here `attempt.progress` counts the messages that have been begun, which is what a signal makes
/// the call return. The guest's own count of bytes says how far the last of them has got.
pub(crate) fn sendmmsg(call: &mut Call, fd: Fd, array: Address, count: u32, flags: u32) -> Reply {
    let file = call.socket_file(fd)?;
    let (count, begun) = (u64::from(count.min(UIO_MAXIOV)), call.attempt.progress);
    let is_stream = call.kernel.socket(file).kind == Kind::Stream;
    for index in begun.saturating_sub(is_stream.into())..count {
        let (header, length) = entry(array, index);
        call.attempt.progress = if index < begun { call.read::<u32>(length)?.into() } else { 0 };
        let sent = send_message(call, file, header, flags)
            .and_then(|(bytes, is_whole)| call.write(length, &(bytes as u32)).map(|()| is_whole));
        match sent {
            Ok(true) => {}
            Ok(false) => return Ok(index + 1),
            Err(stop @ Stop::Blocked(_)) => {
                let bytes = call.attempt.progress as u32;
                if bytes > 0 {
                    call.write(length, &bytes)?;
                }
                call.attempt.progress = index + u64::from(bytes > 0);
                return Err(stop);
            }
            Err(_) if index > 0 => return Ok(index),
            Err(stop) => return Err(stop),
        }
    }
    Ok(count)
}

fn sender(call: &Call, file: FileId, received: &Received) -> RawName {
    let from = received.envelope.as_ref().and_then(|envelope| envelope.from.as_ref());
    from.map(|name| name.encode(call.kernel.socket(file).domain)).unwrap_or_default()
}

/// Receives for a call that has nowhere to put passed files.
fn receive_plain(call: &mut Call, file: FileId, buffers: &Buffers, flags: u32) -> Reply<Received> {
    let received = receive(call, file, buffers, flags, true)?;
    if let Some(envelope) = &received.envelope {
        release_all(call.kernel, &envelope.rights);
    }
    Ok(received)
}

pub(crate) fn read(call: &mut Call, file: FileId, buffers: &Buffers) -> Reply {
    if buffers.len() == 0 { Ok(0) } else { Ok(receive_plain(call, file, buffers, 0)?.count as u64) }
}

pub(crate) fn recvfrom(
    call: &mut Call,
    fd: Fd,
    buffer: Address,
    length: usize,
    flags: u32,
    name: Address,
    name_length: Address,
) -> Reply {
    let file = call.socket_file(fd)?;
    let received = receive_plain(call, file, &Buffers::single(buffer, length), flags)?;
    if name != 0 {
        sender(call, file, &received).write(call, name, name_length)?;
    }
    Ok(received.count as u64)
}

fn receive_message(
    call: &mut Call,
    file: FileId,
    at: Address,
    flags: u32,
    resumable: bool,
) -> Reply {
    let header: Header = call.read(at)?;
    let buffers = header.buffers(call)?;
    let received = receive(call, file, &buffers, flags, resumable)?;
    let mut writer = control::Writer::new(header.control, header.control_length);
    if let Some(envelope) = &received.envelope {
        writer.describe(call, file, envelope, received.flags & abi::MSG_ERRQUEUE != 0);
        writer.pass_files(call, &envelope.rights, flags & abi::MSG_CMSG_CLOEXEC != 0);
    }
    if header.name != 0 {
        sender(call, file, &received).write(
            call,
            header.name,
            at + offset_of!(Header, name_length) as u64,
        )?;
    }
    let flags = received.flags | writer.flags | (flags & abi::MSG_CMSG_CLOEXEC);
    call.write(at + offset_of!(Header, flags) as u64, &flags)?;
    call.write(at + offset_of!(Header, control_length) as u64, &writer.used)?;
    Ok(received.count as u64)
}

pub(crate) fn recvmsg(call: &mut Call, fd: Fd, header: Address, flags: u32) -> Reply {
    let file = call.socket_file(fd)?;
    receive_message(call, file, header, flags, true)
}

/// Here `attempt.progress` counts messages. As on Linux, the timeout is only looked at after one.
pub(crate) fn recvmmsg(
    call: &mut Call,
    fd: Fd,
    array: Address,
    count: u32,
    flags: u32,
    timeout: Address,
) -> Reply {
    let deadline = call
        .deadline(call.read_optional::<Timespec>(timeout)?.map(Timespec::nanoseconds).transpose()?);
    let file = call.socket_file(fd)?;
    let mut done = call.attempt.progress;
    while done < u64::from(count) {
        let (header, length) = entry(array, done);
        let hurry = if done > 0 && flags & MSG_WAITFORONE != 0 { abi::MSG_DONTWAIT } else { 0 };
        match receive_message(call, file, header, flags | hurry, false)
            .and_then(|bytes| call.write(length, &(bytes as u32)))
        {
            Ok(()) => done += 1,
            Err(Stop::Error(error)) if done > 0 => {
                if error != Errno::EAGAIN {
                    call.kernel.socket_mut(file).fail(error);
                }
                break;
            }
            Err(stop) => {
                call.attempt.progress = done;
                return Err(stop);
            }
        }
        if call.is_due(deadline) {
            break;
        }
    }
    if let Some(deadline) = deadline {
        call.write(timeout, &Timespec::from_nanoseconds(deadline.since(call.kernel.now)))?;
    }
    Ok(done)
}
