//! Socket options. Those that only tune a network are stored and have no effect.

use std::mem::offset_of;
use std::rc::Rc;

use linux_raw_sys::net::{
    self as abi, SOL_IP, SOL_IPV6, SOL_NETLINK, SOL_SOCKET, SOL_TCP, SOL_UDP,
};
use linux_raw_sys::netlink;
use smallvec::SmallVec;
use statewalk_model::Transport;
use syscalls::Errno;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::interfaces::{ETHERNET, INTERFACES, LOOPBACK};
use super::send_buffer::LEAST_RECEIVE_BUFFER;
use super::socket::{Domain, Link, Socket};
use super::{filter, groups, sctp};
use crate::call::{Address, Call, Reply};
use crate::descriptors::Fd;
use crate::files::FileId;
use crate::time::Timeval;

/// Linux's default time to live.
pub(super) const HOP_LIMIT: i32 = 64;
/// The segment size of a fresh connection on Linux's loopback interface.
const SEGMENT: i32 = 32768;
/// Linux's default for `net.core.rmem_max` and `wmem_max`.
const LARGEST_BUFFER: u32 = 4 << 20;
/// TCP keeps `SO_RCVLOWAT` to half of its receive buffer, which grows to this if it is not set.
const LARGEST_TCP_BUFFER: usize = 6 << 20;
/// The room for the name of a device or of a congestion algorithm.
const TEXT: usize = 16;

type Value = SmallVec<[u8; 16]>;

fn value<T: IntoBytes + Immutable + ?Sized>(value: &T) -> Value {
    Value::from_slice(value.as_bytes())
}

/// The options that have been set, by level and name. An accepted socket shares its listener's.
#[derive(Clone, Debug, Default)]
pub(super) struct Options(Rc<Vec<((u32, u32), Value)>>);

impl Options {
    pub fn get(&self, level: u32, name: u32) -> Option<&Value> {
        self.0.iter().find(|(key, _)| *key == (level, name)).map(|(_, value)| value)
    }

    pub fn set(&mut self, level: u32, name: u32, value: Value) {
        let entries = Rc::make_mut(&mut self.0);
        entries.retain(|(key, _)| *key != (level, name));
        entries.push(((level, name), value));
    }

    pub fn is_on(&self, level: u32, name: u32) -> bool {
        self.get(level, name).is_some_and(|value| value.iter().any(|&byte| byte != 0))
    }

    pub fn number(&self, level: u32, name: u32) -> Option<i32> {
        i32::read_from_bytes(self.get(level, name)?).ok()
    }

    /// An option of the socket level that counts bytes, if it has been set.
    pub fn size(&self, name: u32) -> Option<usize> {
        self.number(SOL_SOCKET, name).map(|size| size as usize)
    }

    /// `SO_RCVTIMEO` or `SO_SNDTIMEO` in nanoseconds. A negative one is over at once.
    pub fn timeout(&self, name: u32) -> Option<u64> {
        let time = Timeval::read_from_bytes(self.get(SOL_SOCKET, name)?).ok()?;
        time.nanoseconds().map_or(Some(0), |total| (total > 0).then_some(total))
    }

    /// Whether it lingers for no time, which makes `close` reset the connection.
    pub fn aborts_on_close(&self) -> bool {
        self.get(SOL_SOCKET, abi::SO_LINGER) == Some(&value(&[1, 0]))
    }
}

/// What an option holds, with its default.
#[derive(Clone, Copy)]
enum Shape {
    Flag(bool),
    Number(i32),
    /// A number that must lie between the last two.
    Ranged(i32, i32, i32),
    /// A buffer's size, which Linux doubles, and its least value.
    Buffer(i32),
    Linger,
    Timeout,
    Text(&'static str),
    /// A request, such as to sign segments, that changes nothing here and cannot be read back.
    Request,
}

#[rustfmt::skip]
fn shape(level: u32, name: u32) -> Option<Shape> {
    use abi::*;
    use Shape::*;
    Some(match (level, name) {
        (SOL_SOCKET, SO_DEBUG | SO_REUSEADDR | SO_REUSEPORT | SO_DONTROUTE | SO_BROADCAST | SO_KEEPALIVE
            | SO_OOBINLINE | SO_NO_CHECK | SO_PASSCRED | SO_PASSSEC | SO_TIMESTAMP | SO_TIMESTAMPNS
            | SO_RXQ_OVFL | SO_BSDCOMPAT | SO_SELECT_ERR_QUEUE | SO_LOCK_FILTER) => Flag(false),
        (SOL_SOCKET, SO_PRIORITY | SO_MARK | SO_BUSY_POLL | SO_INCOMING_CPU | SO_INCOMING_NAPI_ID
            | SO_BINDTOIFINDEX) => Number(0),
        (SOL_SOCKET, SO_MAX_PACING_RATE) => Number(-1),
        (SOL_SOCKET, SO_RCVLOWAT) => Number(1),
        (SOL_SOCKET, SO_SNDBUF) => Buffer(4608),
        (SOL_SOCKET, SO_RCVBUF) => Buffer(LEAST_RECEIVE_BUFFER as i32),
        (SOL_SOCKET, SO_LINGER) => Linger,
        (SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO) => Timeout,
        (SOL_SOCKET, SO_BINDTODEVICE) => Text(""),

        (SOL_IP, IP_PKTINFO | IP_RECVERR | IP_RECVTTL | IP_RECVTOS | IP_RECVOPTS | IP_RETOPTS | IP_FREEBIND
            | IP_TRANSPARENT | IP_RECVORIGDSTADDR | IP_BIND_ADDRESS_NO_PORT) => Flag(false),
        (SOL_IP, IP_MULTICAST_LOOP | IP_MULTICAST_ALL) => Flag(true),
        (SOL_IP, IP_TOS | IP_MINTTL | IP_UNICAST_IF | IP_MULTICAST_IF | IP_LOCAL_PORT_RANGE) => Number(0),
        (SOL_IP, IP_TTL) => Ranged(HOP_LIMIT, 1, 255),
        (SOL_IP, IP_MULTICAST_TTL) => Ranged(1, 0, 255),
        (SOL_IP, IP_MTU_DISCOVER) | (SOL_IPV6, IPV6_MTU_DISCOVER) => Ranged(1, 0, IP_PMTUDISC_OMIT as i32),
        (SOL_IP, IP_OPTIONS) => Text(""),
        (SOL_IP, IP_ADD_SOURCE_MEMBERSHIP | IP_DROP_SOURCE_MEMBERSHIP)
        | (SOL_IP | SOL_IPV6, MCAST_JOIN_GROUP..=MCAST_LEAVE_SOURCE_GROUP) => Request,

        (SOL_IPV6, IPV6_V6ONLY | IPV6_RECVPKTINFO | IPV6_2292PKTINFO | IPV6_RECVERR | IPV6_RECVHOPLIMIT
            | IPV6_RECVTCLASS | IPV6_RECVORIGDSTADDR | IPV6_RECVPATHMTU | IPV6_RECVHOPOPTS | IPV6_RECVDSTOPTS
            | IPV6_RECVRTHDR | IPV6_DONTFRAG | IPV6_FREEBIND | IPV6_TRANSPARENT | IPV6_FLOWINFO
            | IPV6_FLOWINFO_SEND) => Flag(false),
        (SOL_IPV6, IPV6_MULTICAST_LOOP | IPV6_MULTICAST_ALL | IPV6_AUTOFLOWLABEL) => Flag(true),
        (SOL_IPV6, IPV6_MULTICAST_IF | IPV6_UNICAST_IF | IPV6_MINHOPCOUNT | IPV6_ADDR_PREFERENCES | IPV6_MTU) => Number(0),
        (SOL_IPV6, IPV6_TCLASS) => Ranged(0, 0, 255),
        (SOL_IPV6, IPV6_UNICAST_HOPS) => Ranged(HOP_LIMIT, 0, 255),
        (SOL_IPV6, IPV6_MULTICAST_HOPS) => Ranged(1, 0, 255),
        (SOL_IPV6, IPV6_PKTINFO) => Request,

        (SOL_TCP, TCP_NODELAY | TCP_CORK | TCP_THIN_LINEAR_TIMEOUTS | TCP_FASTOPEN_CONNECT) => Flag(false),
        (SOL_TCP, TCP_QUICKACK) => Flag(true),
        (SOL_TCP, TCP_DEFER_ACCEPT | TCP_FASTOPEN | TCP_USER_TIMEOUT | TCP_NOTSENT_LOWAT | TCP_WINDOW_CLAMP) => Number(0),
        (SOL_TCP, TCP_MAXSEG) => Number(SEGMENT),
        (SOL_TCP, TCP_LINGER2) => Number(60),
        (SOL_TCP, TCP_KEEPIDLE) => Ranged(7200, 1, 32767),
        (SOL_TCP, TCP_KEEPINTVL) => Ranged(75, 1, 32767),
        (SOL_TCP, TCP_KEEPCNT) => Ranged(9, 1, 127),
        (SOL_TCP, TCP_SYNCNT) => Ranged(6, 1, 127),
        (SOL_TCP, TCP_CONGESTION) => Text("cubic"),
        (SOL_TCP, TCP_MD5SIG | TCP_MD5SIG_EXT | TCP_FASTOPEN_KEY) => Request,

        (SOL_NETLINK, netlink::NETLINK_NO_ENOBUFS | netlink::NETLINK_BROADCAST_ERROR | netlink::NETLINK_CAP_ACK
            | netlink::NETLINK_EXT_ACK | netlink::NETLINK_GET_STRICT_CHK) => Flag(false),
        (SOL_NETLINK, netlink::NETLINK_ADD_MEMBERSHIP | netlink::NETLINK_DROP_MEMBERSHIP) => Request,
        _ => return None,
    })
}

fn has_level(socket: &Socket, level: u32) -> bool {
    match level {
        SOL_SOCKET => true,
        SOL_IP => socket.is_inet(),
        SOL_IPV6 => socket.domain == Domain::Inet6,
        SOL_TCP => socket.transport() == Transport::Tcp,
        SOL_UDP => socket.transport() == Transport::Udp,
        SOL_NETLINK => socket.domain == Domain::Netlink,
        _ => false,
    }
}

pub(crate) fn setsockopt(
    call: &mut Call,
    fd: Fd,
    level: u32,
    name: u32,
    from: Address,
    length: i32,
) -> Reply {
    let file = call.socket_file(fd)?;
    let length = usize::try_from(length).map_err(|_| Errno::EINVAL)?;
    let socket = call.kernel.socket(file);
    if socket.is_sctp && level == sctp::SOL_SCTP {
        return sctp::set(call, file, name, from, length);
    } else if !has_level(socket, level) {
        return Err(if socket.domain == Domain::Unix {
            Errno::EOPNOTSUPP
        } else {
            Errno::ENOPROTOOPT
        }
        .into());
    }
    let reply = groups::set_membership(call, file, (level, name), from, length);
    if let Some(reply) = reply.or_else(|| filter::set(call, file, (level, name), from, length)) {
        return reply;
    }
    let socket = call.kernel.socket(file);
    let is_forced =
        level == SOL_SOCKET && matches!(name, abi::SO_SNDBUFFORCE | abi::SO_RCVBUFFORCE);
    let name = match (level, name) {
        (SOL_SOCKET, abi::SO_SNDBUFFORCE) => abi::SO_SNDBUF,
        (SOL_SOCKET, abi::SO_RCVBUFFORCE) => abi::SO_RCVBUF,
        (SOL_IPV6, abi::IPV6_V6ONLY) if socket.address().port() != 0 => {
            return Err(Errno::EINVAL.into());
        }
        _ => name,
    };
    let Some(shape) = shape(level, name) else {
        call.outside.note_unsupported(format_args!("setsockopt(level {level}, option {name})"));
        return Err(Errno::ENOPROTOOPT.into());
    };
    let new = match (level, name, shape) {
        (SOL_IP, abi::IP_MULTICAST_IF, _) => {
            value(&groups::read_sending_address(call, from, length)?.octets())
        }
        (.., Shape::Buffer(least)) => {
            let asked: u32 = if length < 4 { Err(Errno::EINVAL.into()) } else { call.read(from) }?;
            let most = if is_forced { i32::MAX as u32 / 2 } else { LARGEST_BUFFER };
            value(&(asked.min(most) as i32 * 2).max(least))
        }
        _ => parse(call, shape, level, from, length)?,
    };
    store(call.kernel.socket_mut(file), level, name, new);
    Ok(0)
}

/// Sets an option, and those that follow from it.
fn store(socket: &mut Socket, level: u32, name: u32, mut new: Value) {
    let number = i32::read_from_bytes(&new).unwrap_or(0);
    match (level, name) {
        (SOL_SOCKET, abi::SO_RCVLOWAT) => {
            let buffer = socket.options.size(abi::SO_RCVBUF).unwrap_or(LARGEST_TCP_BUFFER);
            let most = if socket.is_tcp() { buffer as u32 / 2 } else { i32::MAX as u32 };
            new = value(&(number as u32).clamp(1, most));
            // A lower mark can make what has arrived enough.
            socket.edges.note_input();
        }
        // A packet has one time stamp, in the form that was asked for last.
        (SOL_SOCKET, abi::SO_TIMESTAMP | abi::SO_TIMESTAMPNS) => {
            socket.options.set(level, abi::SO_TIMESTAMP, value(&0));
            socket.options.set(level, abi::SO_TIMESTAMPNS, value(&0));
        }
        // `eth0` stands in for a device that this machine lacks, as any address can be bound.
        (SOL_SOCKET, abi::SO_BINDTODEVICE) => {
            let text = new.strip_suffix(&[0]).filter(|text| !text.is_empty());
            let index = text.map_or(0, |text| {
                let found = INTERFACES.into_iter().find(|one| one.name.as_bytes() == text);
                found.unwrap_or(ETHERNET).index
            });
            socket.options.set(level, abi::SO_BINDTOIFINDEX, value(&index));
        }
        _ => {}
    }
    socket.options.set(level, name, new);
}

/// The value that an option has once it is set to the guest's bytes.
fn parse(call: &Call, shape: Shape, level: u32, from: Address, length: usize) -> Reply<Value> {
    let number = || match length {
        4.. => call.read::<i32>(from),
        1.. if level == SOL_IP => call.read::<u8>(from).map(i32::from),
        _ => Err(Errno::EINVAL.into()),
    };
    Ok(match shape {
        Shape::Flag(_) => value(&i32::from(number()? != 0)),
        Shape::Number(_) | Shape::Buffer(_) | Shape::Request => value(&number()?),
        Shape::Ranged(default, least, most) => match number()? {
            -1 if level != SOL_TCP => value(&default),
            number if (least..=most).contains(&number) => value(&number),
            _ => return Err(Errno::EINVAL.into()),
        },
        Shape::Linger if length >= size_of::<abi::linger>() => {
            let [on, seconds]: [i32; 2] = call.read(from)?;
            value(&[i32::from(on != 0), seconds])
        }
        Shape::Timeout if length >= size_of::<Timeval>() => {
            let time: Timeval = call.read(from)?;
            Timeval { seconds: 0, ..time }.nanoseconds().map_err(|_| Errno::EDOM)?;
            value(&time)
        }
        Shape::Text(_) if length == 0 => Value::new(),
        Shape::Text(_) => {
            let text = call.machine.view(from, length.min(TEXT - 1))?;
            text.iter().copied().take_while(|&byte| byte != 0).chain([0]).collect()
        }
        Shape::Linger | Shape::Timeout => return Err(Errno::EINVAL.into()),
    })
}

pub(crate) fn getsockopt(
    call: &mut Call,
    fd: Fd,
    level: u32,
    name: u32,
    to: Address,
    length: Address,
) -> Reply {
    let file = call.socket_file(fd)?;
    let socket = call.kernel.socket(file);
    if socket.is_sctp && level == sctp::SOL_SCTP {
        return sctp::get(call, file, name, to, length);
    } else if !has_level(socket, level) {
        let knows_levels = matches!(socket.domain, Domain::Inet6 | Domain::Netlink);
        return Err(if knows_levels { Errno::ENOPROTOOPT } else { Errno::EOPNOTSUPP }.into());
    }
    let room = usize::try_from(call.read::<i32>(length)?).map_err(|_| Errno::EINVAL)?;
    let value = current(call, file, level, name)?;
    let shown = &value[..room.min(value.len())];
    if !shown.is_empty() {
        call.write(to, shown)?;
    }
    call.write(length, &(shown.len() as u32)).map(|()| 0)
}

fn current(call: &mut Call, file: FileId, level: u32, name: u32) -> Reply<Value> {
    let socket = call.kernel.socket(file);
    let number = match (level, name) {
        (SOL_SOCKET, abi::SO_ERROR) => {
            call.kernel.take_error(file).err().map_or(0, Errno::into_raw)
        }
        (SOL_SOCKET, abi::SO_TYPE) if socket.is_sctp && socket.is_udp() => {
            abi::SOCK_SEQPACKET as i32
        }
        (SOL_SOCKET, abi::SO_PROTOCOL) if socket.is_sctp => abi::IPPROTO_SCTP as i32,
        (SOL_SOCKET, abi::SO_TYPE) => socket.kind as i32,
        (SOL_SOCKET, abi::SO_DOMAIN) => socket.domain as i32,
        (SOL_SOCKET, abi::SO_PROTOCOL) if socket.is_tcp() => abi::IPPROTO_TCP as i32,
        (SOL_SOCKET, abi::SO_PROTOCOL) if socket.is_udp() => abi::IPPROTO_UDP as i32,
        (SOL_SOCKET, abi::SO_PROTOCOL) => 0,
        (SOL_SOCKET, abi::SO_ACCEPTCONN) => socket.is_listening().into(),
        (SOL_SOCKET, abi::SO_SNDLOWAT) => 1,
        (SOL_SOCKET, abi::SO_SNDBUF) => socket.send_buffer_size() as i32,
        (SOL_SOCKET, abi::SO_RCVBUF) => socket.receive_buffer_size() as i32,
        (SOL_SOCKET, abi::SO_PEERCRED) => return Ok(value(&socket.identity)),
        (SOL_SOCKET, abi::SO_PEERSEC) => return Err(Errno::ENOPROTOOPT.into()),
        (SOL_IP, abi::IP_MTU) | (SOL_IPV6, abi::IPV6_MTU) if socket.remote.is_none() => {
            return Err(Errno::ENOTCONN.into());
        }
        (SOL_IP, abi::IP_MTU) => LOOPBACK.mtu.min(u16::MAX.into()) as i32,
        (SOL_IPV6, abi::IPV6_MTU) => LOOPBACK.mtu as i32,
        (SOL_TCP, abi::TCP_INFO) => return Ok(tcp_info(socket)),
        _ => {
            return match (shape(level, name), socket.options.get(level, name)) {
                (Some(Shape::Request), _) => Err(Errno::ENOPROTOOPT.into()),
                (_, Some(set)) => Ok(set.clone()),
                (Some(shape), None) => Ok(default(shape)),
                (None, None) => {
                    call.outside
                        .note_unsupported(format_args!("getsockopt(level {level}, option {name})"));
                    Err(Errno::ENOPROTOOPT.into())
                }
            };
        }
    };
    Ok(value(&number))
}

fn default(shape: Shape) -> Value {
    match shape {
        Shape::Flag(on) => value(&i32::from(on)),
        Shape::Number(number) | Shape::Ranged(number, ..) | Shape::Buffer(number) => value(&number),
        Shape::Linger => value(&[0, 0]),
        Shape::Timeout => value(&Timeval::default()),
        Shape::Text("") | Shape::Request => Value::new(),
        Shape::Text(text) => text.bytes().chain([0; TEXT]).take(TEXT).collect(),
    }
}

/// The values of `tcpi_state` that last for any time inside one machine.
enum TcpState {
    Established = 1,
    FinWait2 = 5,
    Close = 7,
    CloseWait = 8,
    Listen = 10,
}

fn tcp_info(socket: &Socket) -> Value {
    let state = match socket.link {
        Link::Listening(_) => TcpState::Listen,
        _ if !socket.is_linked() || socket.is_over() => TcpState::Close,
        _ if socket.finished => TcpState::CloseWait,
        _ if socket.shut_write => TcpState::FinWait2,
        _ => TcpState::Established,
    };
    let mut info = Value::from_elem(0, size_of::<abi::tcp_info>());
    info[offset_of!(abi::tcp_info, tcpi_state)] = state as u8;
    // Programs divide by these.
    for (offset, number) in [
        (offset_of!(abi::tcp_info, tcpi_snd_mss), SEGMENT),
        (offset_of!(abi::tcp_info, tcpi_rcv_mss), SEGMENT),
        (offset_of!(abi::tcp_info, tcpi_snd_cwnd), 10),
        (offset_of!(abi::tcp_info, tcpi_rtt), 20),
    ] {
        info[offset..][..size_of::<i32>()].copy_from_slice(number.as_bytes());
    }
    info
}
