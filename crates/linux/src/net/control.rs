//! Control messages: passed files, credentials, and what is known of a datagram.

use std::net::{IpAddr, SocketAddr};

use linux_raw_sys::net as abi;
use smallvec::SmallVec;
use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::groups::is_for_many;
use super::inbox::Packet;
use super::interfaces::{ETHERNET, LOOPBACK, interface_of};
use super::name::{Name, as_ipv6};
use super::options::HOP_LIMIT;
use super::receive::release_all;
use super::sctp;
use super::socket::Domain;
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::files::FileId;
use crate::time::{Timespec, Timeval};

/// Linux's `SCM_MAX_FD`.
const MOST_RIGHTS: usize = 253;
/// Linux's default for `net.core.optmem_max`.
const LONGEST_CONTROL: usize = 128 << 10;
/// The origin, type and code in a `sock_extended_err` for ICMP's "port unreachable".
const PORT_UNREACHABLE_V4: [u8; 4] = [2, 3, 3, 0];
const PORT_UNREACHABLE_V6: [u8; 4] = [3, 1, 4, 0];

/// A `cmsghdr`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    length: usize,
    level: u32,
    kind: u32,
}

const HEADER: usize = size_of::<Header>();

/// A `ucred`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Identity {
    process: i32,
    user: u32,
    group: u32,
}

impl Identity {
    pub const NOBODY: Self = Self { process: 0, user: u32::MAX, group: u32::MAX };

    pub fn real(call: &Call) -> Self {
        let (process, ids) = (call.process().id, &call.process().credentials);
        Self { process, user: ids.user.real, group: ids.group.real }
    }

    pub fn effective(call: &Call) -> Self {
        let (process, ids) = (call.process().id, &call.process().credentials);
        Self { process, user: ids.user.effective, group: ids.group.effective }
    }

    fn may_be_claimed(self, call: &Call) -> bool {
        let ids = &call.process().credentials;
        let own = self.process == call.process().id
            && [ids.user.real, ids.user.effective, ids.user.saved].contains(&self.user)
            && [ids.group.real, ids.group.effective, ids.group.saved].contains(&self.group);
        own || ids.is_root()
    }
}

/// The hop limit and the traffic class in a datagram's header, where they are not the defaults.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Marks {
    pub hops: Option<u8>,
    pub class: Option<u8>,
}

impl Marks {
    pub fn or(self, other: Self) -> Self {
        Self { hops: self.hops.or(other.hops), class: self.class.or(other.class) }
    }
}

/// What a sender's control messages ask for.
#[derive(Default)]
pub(super) struct Ancillary {
    pub rights: Vec<FileId>,
    pub sender: Option<Identity>,
    /// The address to send a datagram from.
    pub source: Option<IpAddr>,
    pub marks: Marks,
    /// The SCTP association to send on.
    pub association: Option<u32>,
}

impl Ancillary {
    pub fn read(call: &Call, file: FileId, address: Address, length: usize) -> Reply<Self> {
        let mut ancillary = Self::default();
        let mut rest = match length {
            0 => return Ok(ancillary),
            1..=LONGEST_CONTROL => call.machine.view(address, length)?,
            _ => return Err(Errno::ENOBUFS.into()),
        };
        let is_unix = call.kernel.socket(file).domain == Domain::Unix;
        while let Ok((header, _)) = Header::read_from_prefix(rest) {
            let data = rest.get(HEADER..header.length).ok_or(Errno::EINVAL)?;
            if is_unix && header.level == abi::SOL_SOCKET {
                ancillary.add_for_unix(call, header.kind, data)?;
            } else if !is_unix {
                ancillary.add_for_inet(&header, data)?;
            }
            rest = rest.get(header.length.next_multiple_of(8)..).unwrap_or_default();
        }
        Ok(ancillary)
    }

    fn add_for_unix(&mut self, call: &Call, kind: u32, data: &[u8]) -> Reply<()> {
        match kind {
            abi::SCM_RIGHTS if self.rights.len() + data.len() / size_of::<Fd>() <= MOST_RIGHTS => {
                for &fd in data.as_chunks().0 {
                    self.rights.push(call.file(Fd::from_ne_bytes(fd))?);
                }
            }
            abi::SCM_CREDENTIALS => {
                let claimed = Identity::read_from_bytes(data).map_err(|_| Errno::EINVAL)?;
                self.sender =
                    Some(claimed.may_be_claimed(call).then_some(claimed).ok_or(Errno::EPERM)?);
            }
            _ => return Err(Errno::EINVAL.into()),
        }
        Ok(())
    }

    /// The rest, such as a flow label, make no difference inside one machine.
    fn add_for_inet(&mut self, header: &Header, data: &[u8]) -> Result<(), Errno> {
        let source = match (header.level, header.kind) {
            (abi::SOL_IP, abi::IP_PKTINFO) => {
                let [_, source, _] =
                    <[[u8; 4]; 3]>::read_from_bytes(data).map_err(|_| Errno::EINVAL)?;
                IpAddr::from(source)
            }
            (abi::SOL_IPV6, abi::IPV6_PKTINFO | abi::IPV6_2292PKTINFO) => {
                let info: &[u8; 20] = data.first_chunk().ok_or(Errno::EINVAL)?;
                IpAddr::from(info.as_chunks::<16>().0[0]).to_canonical()
            }
            (abi::SOL_IP, abi::IP_TTL) | (abi::SOL_IPV6, abi::IPV6_HOPLIMIT) => {
                self.marks.hops = header_byte(data)?;
                return Ok(());
            }
            (abi::SOL_IP, abi::IP_TOS) | (abi::SOL_IPV6, abi::IPV6_TCLASS) => {
                self.marks.class = header_byte(data)?;
                return Ok(());
            }
            (sctp::SOL_SCTP, kind) => {
                self.association = sctp::association(kind, data).or(self.association);
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.source = Some(source).filter(|ip| !ip.is_unspecified());
        Ok(())
    }
}

/// A field of an IP header, given as a byte or as an `int`, where -1 asks for the default.
fn header_byte(data: &[u8]) -> Result<Option<u8>, Errno> {
    match (data, i32::read_from_bytes(data)) {
        (&[byte], _) => Ok(Some(byte)),
        (_, Ok(number @ -1..=255)) => Ok(u8::try_from(number).ok()),
        _ => Err(Errno::EINVAL),
    }
}

/// Fills a receiver's buffer for control messages.
pub(super) struct Writer {
    start: Address,
    capacity: usize,
    pub used: usize,
    /// `MSG_CTRUNC`, once something has not fitted.
    pub flags: u32,
}

impl Writer {
    pub fn new(start: Address, capacity: usize) -> Self {
        Self { start, capacity: if start == 0 { 0 } else { capacity }, used: 0, flags: 0 }
    }

    /// Adds as much of a message as fits. As on Linux, a bad buffer loses it without an error.
    fn put(&mut self, call: &mut Call, level: u32, kind: u32, parts: &[&[u8]]) {
        let data: SmallVec<[u8; 64]> = parts.iter().copied().flatten().copied().collect();
        let room = self.capacity - self.used;
        let length = room.min(HEADER + data.len());
        if length < HEADER + data.len() {
            self.flags |= abi::MSG_CTRUNC;
        }
        let at = self.start.wrapping_add(self.used as u64);
        if length >= HEADER
            && call.write(at, &Header { length, level, kind }).is_ok()
            && call.write(at + HEADER as u64, &data[..length - HEADER]).is_ok()
        {
            self.used += room.min(length.next_multiple_of(8));
        }
    }

    /// Adds what the socket's options ask to be told of a packet.
    pub fn describe(&mut self, call: &mut Call, file: FileId, packet: &Packet, bounced: bool) {
        let socket = call.kernel.socket(file);
        let (domain, device, options) = (socket.domain, socket.device(), socket.options.clone());
        let time = call.kernel.wall_clock().reading(packet.sent);
        if let Some(from) = packet.from.as_ref().and_then(Name::inet).filter(|_| socket.is_sctp) {
            for (kind, data) in sctp::descriptions(&options, from.port()) {
                self.put(call, sctp::SOL_SCTP, kind, &[&data]);
            }
        }
        let mut offer = |level, option, kind, parts: &[&[u8]]| {
            if options.is_on(level, option) {
                self.put(call, level, kind, parts);
            }
        };
        offer(
            abi::SOL_SOCKET,
            abi::SO_TIMESTAMP,
            abi::SCM_TIMESTAMP,
            &[Timeval::from_nanoseconds(time).as_bytes()],
        );
        offer(
            abi::SOL_SOCKET,
            abi::SO_TIMESTAMPNS,
            abi::SCM_TIMESTAMPNS,
            &[Timespec::from_nanoseconds(time).as_bytes()],
        );
        if domain == Domain::Unix {
            offer(
                abi::SOL_SOCKET,
                abi::SO_PASSCRED,
                abi::SCM_CREDENTIALS,
                &[packet.sender.as_bytes()],
            );
        }
        let Some(to) = packet.to else { return };
        let interface = match packet.interface {
            Some(index) if index == LOOPBACK.index => LOOPBACK,
            Some(_) => ETHERNET,
            None => interface_of(to.ip()).unwrap_or(device.unwrap_or(LOOPBACK)),
        };
        let (index, ip) = (interface.index.to_ne_bytes(), as_ipv6(to.ip()).octets());
        let hops = packet.marks.hops.map_or(HOP_LIMIT, i32::from).to_ne_bytes();
        let class = packet.marks.class.unwrap_or(0);
        offer(abi::SOL_IPV6, abi::IPV6_RECVPKTINFO, abi::IPV6_PKTINFO, &[&ip, &index]);
        if to.is_ipv4() {
            // A reply is sent from the first address, so that is never a group's.
            let own = if is_for_many(to.ip()) { &interface.ipv4.0.octets() } else { &ip[12..] };
            offer(abi::SOL_IP, abi::IP_PKTINFO, abi::IP_PKTINFO, &[&index, own, &ip[12..]]);
            offer(abi::SOL_IP, abi::IP_RECVTTL, abi::IP_TTL, &[&hops]);
            offer(abi::SOL_IP, abi::IP_RECVTOS, abi::IP_TOS, &[&[class]]);
            offer(
                abi::SOL_IP,
                abi::IP_RECVORIGDSTADDR,
                abi::IP_ORIGDSTADDR,
                &[&Name::Inet(to).encode(Domain::Inet).0],
            );
        } else {
            offer(abi::SOL_IPV6, abi::IPV6_RECVHOPLIMIT, abi::IPV6_HOPLIMIT, &[&hops]);
            offer(abi::SOL_IPV6, abi::IPV6_RECVTCLASS, abi::IPV6_TCLASS, &[&[class, 0, 0, 0]]);
            offer(abi::SOL_IPV6, abi::IPV6_2292PKTINFO, abi::IPV6_2292PKTINFO, &[&ip, &index]);
            offer(
                abi::SOL_IPV6,
                abi::IPV6_RECVORIGDSTADDR,
                abi::IPV6_ORIGDSTADDR,
                &[&Name::Inet(to).encode(domain).0],
            );
        }
        if bounced {
            let (level, kind) = match domain {
                Domain::Inet6 => (abi::SOL_IPV6, abi::IPV6_RECVERR),
                _ => (abi::SOL_IP, abi::IP_RECVERR),
            };
            let cause = if to.is_ipv4() { PORT_UNREACHABLE_V4 } else { PORT_UNREACHABLE_V6 };
            let offender = Name::Inet(SocketAddr::new(to.ip(), 0)).encode(domain);
            self.put(
                call,
                level,
                kind,
                &[Errno::ECONNREFUSED.into_raw().as_bytes(), &cause, &[0; 8], &offender.0],
            );
        }
    }

    /// Gives the receiver a descriptor for each file that it has room for, and closes the rest.
    pub fn pass_files(&mut self, call: &mut Call, files: &[FileId], close_on_exec: bool) {
        let room = (self.capacity - self.used).saturating_sub(HEADER) / size_of::<Fd>();
        let (fitting, rest) = files.split_at(room.min(files.len()));
        let fds: Vec<Fd> =
            fitting.iter().filter_map(|&file| call.install(file, 0, close_on_exec).ok()).collect();
        release_all(call.kernel, rest);
        if fds.len() < files.len() {
            self.flags |= abi::MSG_CTRUNC;
        }
        if !fds.is_empty() {
            self.put(call, abi::SOL_SOCKET, abi::SCM_RIGHTS, &[fds.as_bytes()]);
        }
    }
}
