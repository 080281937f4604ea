//! Classic socket filters: one that drops or trims a UDP socket's datagrams, and one that chooses
//! among the sockets that share a port.

use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use linux_raw_sys::net as abi;
use syscalls::Errno;

use super::interfaces::{ETHERNET, LOOPBACK};
use super::name::as_ipv6;
use super::options::HOP_LIMIT;
use super::socket::Kind;
use crate::call::{Address, Call, Reply};
use crate::files::FileId;
use crate::process::bpf::{Encoded, Input, Program};

// From linux/filter.h: where the IP header and the kernel's own values are loaded from.
const NETWORK_OFFSET: i32 = -0x10_0000;
const ANCILLARY_OFFSET: i32 = -0x1000;
const ANCILLARY_PROTOCOL: i32 = 0;
const ANCILLARY_INTERFACE: i32 = 8;
/// Linux's `BPF_MAXINSNS`.
const LONGEST_PROGRAM: usize = 4096;
const UDP_HEADER: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Filters {
    incoming: Option<Rc<Program>>,
    chooser: Option<Rc<Program>>,
}

/// A packet as a filter sees it.
struct Wire {
    /// The IP header, the ports and the payload.
    bytes: Vec<u8>,
    /// Where in `bytes` the filter's offset 0 is.
    start: usize,
    to: IpAddr,
}

impl Wire {
    fn new(kind: Kind, from: SocketAddr, to: SocketAddr, payload: &[u8]) -> Self {
        let protocol = if kind == Kind::Stream { abi::IPPROTO_TCP } else { abi::IPPROTO_UDP } as u8;
        let length = (UDP_HEADER + payload.len()) as u16;
        let [source, destination] = [from, to].map(|address| as_ipv6(address.ip()).octets());
        let mut bytes = if to.is_ipv4() {
            let [high, low] = (20 + length).to_be_bytes();
            let fields = [0x45, 0, high, low, 0, 0, 0x40, 0, HOP_LIMIT as u8, protocol, 0, 0];
            [&fields, &source[12..], &destination[12..]].concat()
        } else {
            let [high, low] = length.to_be_bytes();
            [&[0x60, 0, 0, 0, high, low, protocol, HOP_LIMIT as u8][..], &source, &destination]
                .concat()
        };
        let start = bytes.len();
        bytes.extend([from.port(), to.port(), length, 0].into_iter().flat_map(u16::to_be_bytes));
        bytes.extend_from_slice(payload);
        Self { bytes, start, to: to.ip() }
    }
}

impl Input for Wire {
    fn length(&self) -> u32 {
        (self.bytes.len() - self.start) as u32
    }

    fn load(&self, offset: u32, size: usize) -> Option<u32> {
        let at = match offset as i32 {
            offset @ 0.. => self.start + offset as usize,
            offset @ ANCILLARY_OFFSET.. => {
                return Some(match offset - ANCILLARY_OFFSET {
                    ANCILLARY_PROTOCOL if self.to.is_ipv4() => 0x0800,
                    ANCILLARY_PROTOCOL => 0x86dd,
                    ANCILLARY_INTERFACE if self.to.is_loopback() => LOOPBACK.index,
                    ANCILLARY_INTERFACE => ETHERNET.index,
                    // The processor, the queue, the mark, the hash and the like.
                    _ => 0,
                });
            }
            offset => usize::try_from(offset - NETWORK_OFFSET).ok()?,
        };
        let field = self.bytes.get(at..at + size)?;
        Some(field.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }
}

impl Filters {
    pub const NONE: Self = Self { incoming: None, chooser: None };

    /// How much of a datagram's payload is kept, unless it is dropped.
    pub fn keeps(&self, from: SocketAddr, to: SocketAddr, payload: &[u8]) -> Option<usize> {
        let Some(program) = &self.incoming else { return Some(payload.len()) };
        let kept = program.run(&Wire::new(Kind::Datagram, from, to, payload)) as usize;
        (kept > 0).then(|| kept.saturating_sub(UDP_HEADER))
    }

    /// The place, among the sockets that share its port, of the one that is to get a packet.
    pub fn choose(&self, kind: Kind, [from, to]: [SocketAddr; 2], payload: &[u8]) -> Option<usize> {
        let program = self.chooser.as_ref()?;
        let mut wire = Wire::new(kind, from, to, payload);
        wire.start += UDP_HEADER;
        Some(program.run(&wire) as usize)
    }
}

/// Does the options that attach or detach a filter. Gives None for the others.
pub(super) fn set(
    call: &mut Call,
    file: FileId,
    option: (u32, u32),
    from: Address,
    length: usize,
) -> Option<Reply> {
    let socket = call.kernel.socket(file);
    let is_on = |name| socket.options.is_on(abi::SOL_SOCKET, name);
    let mut filters = socket.extras().filters.clone();
    let done = match option {
        (abi::SOL_SOCKET, abi::SO_ATTACH_FILTER | abi::SO_DETACH_FILTER)
            if is_on(abi::SO_LOCK_FILTER) =>
        {
            Err(Errno::EPERM.into())
        }
        (abi::SOL_SOCKET, abi::SO_ATTACH_FILTER) if socket.is_udp() => {
            read_program(call, from, length).map(|program| filters.incoming = Some(program))
        }
        (abi::SOL_SOCKET, abi::SO_DETACH_FILTER) => {
            filters.incoming.take().map(drop).ok_or(Errno::ENOENT.into())
        }
        (abi::SOL_SOCKET, abi::SO_ATTACH_REUSEPORT_CBPF) if is_on(abi::SO_REUSEPORT) => {
            read_program(call, from, length).map(|program| filters.chooser = Some(program))
        }
        (abi::SOL_SOCKET, abi::SO_ATTACH_REUSEPORT_CBPF) => Err(Errno::EINVAL.into()),
        _ => return None,
    };
    call.kernel.socket_mut(file).extras_mut().filters = filters;
    Some(done.map(|()| 0))
}

/// Reads a `sock_fprog`.
fn read_program(call: &Call, from: Address, length: usize) -> Reply<Rc<Program>> {
    if length != size_of::<[u64; 2]>() {
        return Err(Errno::EINVAL.into());
    }
    let [count, code]: [u64; 2] = call.read(from)?;
    let count = Some(count as u16 as usize).filter(|&count| count <= LONGEST_PROGRAM);
    let addresses = (0..count.ok_or(Errno::EINVAL)?)
        .map(|index| code.wrapping_add((index * size_of::<Encoded>()) as u64));
    let code: Vec<Encoded> = addresses.map(|at| call.read(at)).collect::<Reply<_>>()?;
    Ok(Rc::new(Program::for_packets(&code).ok_or(Errno::EINVAL)?))
}
