//! What SCTP sockets have beyond TCP and UDP ones. The numbers and layouts are from <linux/sctp.h>.
//!
//! Every message is on stream 0 with payload protocol 0, an association has one address at each
//! end, and no notification is ever sent.

use linux_raw_sys::net as abi;
use syscalls::Errno;
use zerocopy::IntoBytes;

use super::name::RawName;
use super::open::bind_address;
use super::options::Options;
use super::socket::{Domain, Kind, Socket};
use crate::call::{Address, Call, Reply};
use crate::files::FileId;

pub(super) const SOL_SCTP: u32 = abi::IPPROTO_SCTP as u32;

// Options.
const RTOINFO: u32 = 0;
const ASSOCINFO: u32 = 1;
const INITMSG: u32 = 2;
const NODELAY: u32 = 3;
const AUTOCLOSE: u32 = 4;
const PEER_ADDR_PARAMS: u32 = 9;
const DEFAULT_SEND_PARAM: u32 = 10;
const EVENTS: u32 = 11;
const STATUS: u32 = 14;
const RECVRCVINFO: u32 = 32;
const BINDX_ADD: u32 = 100;
/// The longest value that is kept. The options that tune a socket have far shorter ones.
const LONGEST_VALUE: usize = 256;

/// A control message: its type, its size, and the offset of the association's id in it.
struct Layout {
    kind: u32,
    size: usize,
    association: usize,
}

const SNDRCV: Layout = Layout { kind: 1, size: 32, association: 28 };
const SNDINFO: Layout = Layout { kind: 2, size: 16, association: 12 };
const RCVINFO: Layout = Layout { kind: 3, size: 28, association: 24 };

/// An SCTP socket, if that is what the arguments of `socket` ask for.
pub(super) fn create(domain: Domain, kind: u32, protocol: u32) -> Option<Socket> {
    let kind = match (kind, protocol) {
        (abi::SOCK_STREAM, SOL_SCTP) => Kind::Stream,
        (abi::SOCK_SEQPACKET, 0 | SOL_SCTP) => Kind::Datagram,
        _ => return None,
    };
    Some(Socket { is_sctp: true, ..Socket::new(domain, kind, Options::default()) })
}

/// The options from `BINDX_ADD` on stand for the functions of libsctp.
fn refuse_function(call: &mut Call, name: u32) -> Reply<()> {
    let function = match name {
        101 => "sctp_bindx(SCTP_BINDX_REM_ADDR)",
        102 | 122 => "sctp_peeloff",
        107 | 110 | 111 => "sctp_connectx",
        108 => "sctp_getpaddrs",
        109 => "sctp_getladdrs",
        _ => return Ok(()),
    };
    call.outside.note_unsupported(format_args!("{function}"));
    Err(Errno::EOPNOTSUPP.into())
}

pub(super) fn set(call: &mut Call, file: FileId, name: u32, from: Address, length: usize) -> Reply {
    refuse_function(call, name)?;
    if name != BINDX_ADD {
        let value = call.machine.view(from, length.min(LONGEST_VALUE))?.into();
        call.kernel.socket_mut(file).options.set(SOL_SCTP, name, value);
    } else if call.kernel.socket(file).address().port() == 0 {
        let first = RawName::read(call, from, length.min(size_of::<abi::sockaddr_in6>()) as i32)?;
        let domain = if first.family()? == abi::AF_INET { Domain::Inet } else { Domain::Inet6 };
        bind_address(call, file, first.inet(domain)?)?;
    }
    Ok(0)
}

/// The start of an option that was never set, as 32-bit words. Its rest is zeros.
fn default(name: u32) -> Option<&'static [u32]> {
    Some(match name {
        // The first, longest and shortest timeout, in milliseconds.
        RTOINFO => &[0, 3000, 60_000, 1000],
        // Ten retransmissions, the two receive windows and the life of a cookie.
        ASSOCINFO => &[0, 10, 106_496, 106_496, 60_000],
        // Ten streams out and 65,535 in; eight attempts, at most a minute apart.
        INITMSG => &[65_535 << 16 | 10, 60_000 << 16 | 8],
        // Established, with a window, nothing in flight, ten streams each way and a fragment size.
        STATUS => &[0, 4, 106_496, 0, 10 << 16 | 10, 1452],
        NODELAY | AUTOCLOSE | PEER_ADDR_PARAMS | DEFAULT_SEND_PARAM | EVENTS | RECVRCVINFO => &[],
        _ => return None,
    })
}

pub(super) fn get(call: &mut Call, file: FileId, name: u32, to: Address, length: Address) -> Reply {
    refuse_function(call, name)?;
    let room = usize::try_from(call.read::<i32>(length)?).map_err(|_| Errno::EINVAL)?;
    let set = call.kernel.socket(file).options.get(SOL_SCTP, name);
    let Some(mut value) =
        set.map(|it| it.to_vec()).or(default(name).map(|it| it.as_bytes().into()))
    else {
        call.outside.note_unsupported(format_args!("getsockopt(IPPROTO_SCTP, option {name})"));
        return Err(Errno::ENOPROTOOPT.into());
    };
    value.resize(room.min(LONGEST_VALUE), 0);
    call.write(to, &value[..])?;
    call.write(length, &(value.len() as u32)).map(|()| 0)
}

/// The control messages that `options` ask for, by type. An association's id is its remote port.
pub(super) fn descriptions(options: &Options, port: u16) -> impl Iterator<Item = (u32, Vec<u8>)> {
    let wants_events = options.get(SOL_SCTP, EVENTS).is_some_and(|it| it.first() > Some(&0));
    let wanted = [(options.is_on(SOL_SCTP, RECVRCVINFO), RCVINFO), (wants_events, SNDRCV)];
    wanted.into_iter().filter(|(is_wanted, _)| *is_wanted).map(move |(_, layout)| {
        let mut bytes = vec![0; layout.size];
        bytes[layout.association..].copy_from_slice(&u32::from(port).to_ne_bytes());
        (layout.kind, bytes)
    })
}

/// The association that a sender's control message names.
pub(super) fn association(kind: u32, data: &[u8]) -> Option<u32> {
    let layout = [SNDRCV, SNDINFO].into_iter().find(|layout| layout.kind == kind)?;
    Some(u32::from_ne_bytes(*data.get(layout.association..)?.first_chunk()?))
}
