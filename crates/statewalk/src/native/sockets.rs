//! Which sockets exist, and which of them are the target's. Nothing is said to any other.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Result, bail};

use super::plan::Place;
use super::processes;

/// The first port that Linux gives a socket which asks for any.
const FIRST_EPHEMERAL_PORT: u16 = 32768;
const TCP_LISTENING: &str = "0A";
/// The flags of a Unix socket that listens, and of any other.
const UNIX_LISTENING: &str = "00010000";
const UNIX_OTHER: &str = "00000000";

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

/// The sockets of the same kind as `place`. Of Unix sockets, those that listen.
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
    let tables: &[&str] = match place {
        Place::Tcp(_) => &["tcp", "tcp6"],
        Place::Udp(_) => &["udp", "udp6"],
        Place::Unix(_) => &["unix"],
    };
    let read = |table| fs::read(format!("/proc/self/net/{table}")).unwrap_or_default();
    let text: Vec<u8> = tables.iter().flat_map(read).collect();
    let own = processes::sockets();
    let socket = |line: &[u8]| {
        let socket = parse(place, line, unix_flags)?;
        let holder = own.iter().find(|(known, _)| *known == socket.inode);
        Some(Socket { owner: holder.map(|&(_, process)| process), ..socket })
    };
    text.split(|&byte| byte == b'\n').filter_map(socket).collect()
}

/// The target's processes that have a socket on which new clients can reach them.
pub fn listeners() -> Vec<i32> {
    let open = of_all_kinds().filter(|socket| socket.remote.is_none());
    let inodes: Vec<u64> = open.map(|socket| socket.inode).collect();
    let held = processes::sockets().into_iter().filter(|(inode, _)| inodes.contains(inode));
    held.map(|(_, process)| process).collect()
}

/// A line of a table in /proc/net, which does not name the owner.
fn parse(kind: &Place, line: &[u8], unix_flags: &str) -> Option<Socket> {
    let text = String::from_utf8_lossy(line);
    let words: Vec<&str> = text.split_ascii_whitespace().collect();
    if let Place::Unix(_) = kind {
        let [_, _, _, flags, _, _, inode, _, ..] = words[..] else { return None };
        let inode = inode.parse().ok().filter(|_| flags == unix_flags)?;
        let mut path = line;
        for _ in 0..7 {
            path = path.trim_ascii_start().splitn(2, |&byte| byte == b' ').nth(1)?;
        }
        // The table shows each zero of an abstract name as an at sign.
        let shown = |&byte: &u8| if byte == b'@' && path[0] == b'@' { 0 } else { byte };
        let local = Place::Unix(path.iter().map(shown).collect());
        return Some(Socket { local, remote: None, inode, owner: None, unsent: 0, unread: 0 });
    }
    let [_, local, remote, state, queues, _, _, _, _, inode, ..] = words[..] else { return None };
    let (local, remote, inode) = (address(local)?, address(remote)?, inode.parse().ok()?);
    let (local, remote) = match kind {
        Place::Tcp(_) => (Place::Tcp(local), (state != TCP_LISTENING).then_some(remote)),
        _ => (Place::Udp(local), (remote.port() != 0).then_some(remote)),
    };
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (unsent, unread) = queues.split_once(':')?;
    Some(Socket { local, remote, inode, owner: None, unsent: hex(unsent)?, unread: hex(unread)? })
}

fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |at: usize| u32::from_str_radix(host.get(at..at + 8)?, 16).ok();
    let words = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?;
    let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_ne_bytes).collect();
    let host = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => IpAddr::from(four),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?))
}

impl Place {
    pub fn address(&self) -> Option<SocketAddr> {
        let (Self::Tcp(address) | Self::Udp(address)) = self else { return None };
        Some(SocketAddr::new(address.ip().to_canonical(), address.port()))
    }

    pub fn port(&self) -> Option<u16> {
        self.address().map(|address| address.port())
    }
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
