//! Which sockets exist, and which of them are the target's. Nothing is said to any other.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Result, bail};
use procfs_core::net::{TcpNetEntries, TcpState, UdpNetEntries};
use procfs_core::{ExplicitSystemInfo, FromReadSI};
use statewalk_runner::Place;

use crate::processes;

/// The first port that Linux gives a socket which asks for any.
const FIRST_EPHEMERAL_PORT: u16 = 32768;
/// The flags of a Unix socket that listens, and of any other.
const UNIX_LISTENING: &str = "00010000";
const UNIX_OTHER: &str = "00000000";
/// The type of one that is both where clients go, and the end of their connections.
const UNIX_DATAGRAMS: &str = "0002";

pub struct Socket {
    pub local: Place,
    /// Whom it is connected to. One with none takes input from anyone.
    pub remote: Option<SocketAddr>,
    pub inode: u64,
    /// A process of the target that has it.
    pub owner: Option<i32>,
    /// The bytes in its two queues. Those of a Unix socket are not known, and count as none.
    pub unsent: u64,
    pub unread: u64,
}

/// The sockets of the same kind as `place`. Of Unix sockets, those that take clients.
pub fn like(place: &Place) -> Vec<Socket> {
    table(place, UNIX_LISTENING)
}

/// The target's ends of the connections to a Unix socket. They have the listener's path.
pub fn accepted(path: &[u8]) -> Vec<Socket> {
    let place = Place::Unix(path.into());
    let mut all = table(&place, UNIX_OTHER);
    all.retain(|socket| socket.local == place);
    all
}

/// The inodes of the sockets that lead out of the target, other than connections to Unix sockets.
pub fn reachable_inodes() -> Vec<u64> {
    of_all_kinds().map(|socket| socket.inode).collect()
}

fn of_all_kinds() -> impl Iterator<Item = Socket> {
    let anywhere = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
    let kinds = [Place::Tcp(anywhere), Place::Udp(anywhere), Place::Unix(Vec::new())];
    kinds.into_iter().flat_map(|kind| like(&kind))
}

fn table(place: &Place, unix_flags: &str) -> Vec<Socket> {
    let mut all = match place {
        Place::Tcp(_) => tcp_sockets(),
        Place::Udp(_) => udp_sockets(),
        Place::Sctp(_) => Vec::new(),
        Place::Unix(_) => {
            let text = fs::read("/proc/self/net/unix").unwrap_or_default();
            let lines = text.split(|&byte| byte == b'\n');
            lines.filter_map(|line| unix_socket(line, unix_flags)).collect()
        }
    };
    let own = processes::sockets();
    for socket in &mut all {
        let holder = own.iter().find(|(known, _)| *known == socket.inode);
        socket.owner = holder.map(|&(_, process)| process);
    }
    all
}

/// The target's processes that have a socket on which new clients can reach them.
pub fn listeners() -> Vec<i32> {
    let open = of_all_kinds().filter(|socket| socket.remote.is_none());
    let inodes: Vec<u64> = open.map(|socket| socket.inode).collect();
    let held = processes::sockets().into_iter().filter(|(inode, _)| inodes.contains(inode));
    held.map(|(_, process)| process).collect()
}

/// The tables of a protocol in /proc/net, for IPv4 and IPv6. They do not name a socket's owner.
fn ip_tables<T: FromReadSI>(protocol: &str) -> impl Iterator<Item = T> {
    // Of these, only the byte order matters to a table of sockets.
    let system = ExplicitSystemInfo {
        boot_time_secs: 0,
        ticks_per_second: 0,
        page_size: 0,
        is_little_endian: cfg!(target_endian = "little"),
    };
    let read = move |six| T::from_file(format!("/proc/self/net/{protocol}{six}"), &system).ok();
    ["", "6"].into_iter().filter_map(read)
}

fn tcp_sockets() -> Vec<Socket> {
    let entries = ip_tables("tcp").flat_map(|table: TcpNetEntries| table.0);
    let sockets = entries.map(|entry| Socket {
        local: Place::Tcp(canonical(entry.local_address)),
        remote: (entry.state != TcpState::Listen).then(|| canonical(entry.remote_address)),
        inode: entry.inode,
        owner: None,
        unsent: entry.tx_queue.into(),
        unread: entry.rx_queue.into(),
    });
    sockets.collect()
}

fn udp_sockets() -> Vec<Socket> {
    let entries = ip_tables("udp").flat_map(|table: UdpNetEntries| table.0);
    let sockets = entries.map(|entry| Socket {
        local: Place::Udp(canonical(entry.local_address)),
        remote: Some(canonical(entry.remote_address)).filter(|remote| remote.port() != 0),
        inode: entry.inode,
        owner: None,
        unsent: entry.tx_queue.into(),
        unread: entry.rx_queue.into(),
    });
    sockets.collect()
}

/// A line of /proc/net/unix. procfs-core drops the flags, which tell a listener, and cuts a path
/// at its first blank.
fn unix_socket(line: &[u8], wanted_flags: &str) -> Option<Socket> {
    let text = String::from_utf8_lossy(line);
    let words: Vec<&str> = text.split_ascii_whitespace().collect();
    let [_, _, _, flags, kind, _, inode, _, ..] = words[..] else { return None };
    let inode = inode.parse().ok().filter(|_| flags == wanted_flags || kind == UNIX_DATAGRAMS)?;
    let mut path = line;
    for _ in 0..7 {
        path = path.trim_ascii_start().splitn(2, |&byte| byte == b' ').nth(1)?;
    }
    // The table shows each zero of an abstract name as an at sign.
    let shown = |&byte: &u8| if byte == b'@' && path[0] == b'@' { 0 } else { byte };
    let local = Place::Unix(path.iter().map(shown).collect());
    Some(Socket { local, remote: None, inode, owner: None, unsent: 0, unread: 0 })
}

/// Writes an IPv4 address that is mapped into IPv6 as IPv4.
fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// Where to reach a socket that is bound to `address`.
pub fn reachable(address: SocketAddr) -> SocketAddr {
    let host = match address.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        host => host,
    };
    SocketAddr::new(host, address.port())
}

/// The target's socket that stands for `wanted`, if it has one yet. A new one is none of `old`.
/// It is an error if another program could get what is sent there.
pub fn find(wanted: &Place, old: Option<&[u64]>) -> Result<Option<Socket>> {
    let mut all = like(wanted);
    all.retain(|socket| socket.remote.is_none());
    let is_ephemeral = |place: &Place| place.port() >= Some(FIRST_EPHEMERAL_PORT);
    let shares = |a: &Place, b: &Place| a == b || a.port().is_some() && a.port() == b.port();
    let own = || all.iter().enumerate().filter(|(_, socket)| socket.owner.is_some());
    let chosen = match old {
        Some(old) => own().filter(|(_, s)| !old.contains(&s.inode)).max_by_key(|(_, s)| s.inode),
        None if is_ephemeral(wanted) => {
            own().filter(|(_, s)| is_ephemeral(&s.local)).min_by_key(|(_, s)| s.inode)
        }
        None => None,
    };
    let found = own()
        .find(|(_, socket)| socket.local == *wanted)
        .or_else(|| own().find(|(_, socket)| shares(&socket.local, wanted)))
        .or(chosen);
    let Some((index, Socket { local, .. })) = found else { return Ok(None) };
    let could_take = |other: &Place| match (other.address(), local.address()) {
        (Some(other), Some(own)) => {
            other.port() == own.port()
                && (other.ip().is_unspecified() || other.ip() == reachable(own).ip())
        }
        _ => other == local,
    };
    let rivals: Vec<u64> = all
        .iter()
        .filter(|other| other.owner.is_none() && could_take(&other.local))
        .map(|other| other.inode)
        .collect();
    // A socket that the target closed between the two looks seems to be another program's.
    if !rivals.is_empty() {
        if like(wanted).iter().any(|other| other.owner.is_none() && rivals.contains(&other.inode)) {
            bail!("another program also holds {local}; stop it, or give the target another port");
        }
        return Ok(None);
    }
    Ok(Some(all.swap_remove(index)))
}
