//! The machine's network interfaces, and the ioctls that describe them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use linux_raw_sys::general::CAP_NET_ADMIN;
use linux_raw_sys::if_arp::{ARPHRD_ETHER, ARPHRD_LOOPBACK};
use linux_raw_sys::ioctl as requests;
use linux_raw_sys::net::net_device_flags::{
    IFF_BROADCAST, IFF_LOOPBACK, IFF_MULTICAST, IFF_RUNNING, IFF_UP,
};
use statewalk_model::{OWN_ADDRESSES, address_like};
use syscalls::Errno;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::name::Name;
use super::socket::Domain;
use crate::call::{Address, Call, Reply};

pub(super) const QUEUE_LENGTH: u32 = 1000;

pub(super) struct Interface {
    pub index: u32,
    pub name: &'static str,
    pub flags: u32,
    pub hardware: u16,
    pub hardware_address: [u8; 6],
    pub mtu: u32,
    /// Each address comes with the length of its prefix.
    pub ipv4: (Ipv4Addr, u8),
    pub ipv6: (Ipv6Addr, u8),
}

pub(super) const LOOPBACK: &Interface = &Interface {
    index: 1,
    name: "lo",
    flags: IFF_UP as u32 | IFF_RUNNING as u32 | IFF_LOOPBACK as u32,
    hardware: ARPHRD_LOOPBACK as u16,
    hardware_address: [0; 6],
    mtu: 65536,
    ipv4: (Ipv4Addr::LOCALHOST, 8),
    ipv6: (Ipv6Addr::LOCALHOST, 128),
};

/// Only the fuzzer's clients are behind it. Without it,
/// `getaddrinfo` with `AI_ADDRCONFIG` would take the machine to have neither IPv4 nor IPv6.
pub(super) const ETHERNET: &Interface = &Interface {
    index: 2,
    name: "eth0",
    flags: IFF_UP as u32 | IFF_RUNNING as u32 | IFF_BROADCAST as u32 | IFF_MULTICAST as u32,
    hardware: ARPHRD_ETHER as u16,
    hardware_address: [2, 0, 0, 0, 0, 1],
    mtu: 1500,
    ipv4: (OWN_ADDRESSES.0, 24),
    ipv6: (OWN_ADDRESSES.1, 64),
};

pub(super) const INTERFACES: [&Interface; 2] = [LOOPBACK, ETHERNET];

impl Interface {
    pub fn is_loopback(&self) -> bool {
        self.index == LOOPBACK.index
    }

    /// Its address of the same family as `ip`.
    pub fn address_like(&self, ip: IpAddr) -> IpAddr {
        address_like((self.ipv4.0, self.ipv6.0), ip)
    }

    pub fn is_on_link(&self, ip: IpAddr) -> bool {
        match ip {
            IpAddr::V4(ip) => ip & self.netmask() == self.ipv4.0 & self.netmask(),
            IpAddr::V6(ip) => {
                (ip.to_bits() ^ self.ipv6.0.to_bits()).leading_zeros() >= self.ipv6.1.into()
            }
        }
    }

    fn netmask(&self) -> Ipv4Addr {
        Ipv4Addr::from_bits(!(u32::MAX >> self.ipv4.1))
    }

    pub fn broadcast(&self) -> Option<Ipv4Addr> {
        (!self.is_loopback()).then(|| self.ipv4.0 | !self.netmask())
    }
}

/// The interface that has `ip`.
pub(super) fn interface_of(ip: IpAddr) -> Option<&'static Interface> {
    if ip.is_loopback() {
        return Some(LOOPBACK);
    }
    INTERFACES.into_iter().find(|interface| ip == interface.ipv4.0 || ip == interface.ipv6.0)
}

/// The loopback address of the same family as `ip`.
pub(super) fn loopback_like(ip: IpAddr) -> IpAddr {
    LOOPBACK.address_like(ip)
}

/// An `ifreq`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Request {
    name: [u8; 16],
    data: [u8; 24],
}

impl Request {
    fn set_name(&mut self, interface: &Interface) {
        self.name = [0; 16];
        self.name[..interface.name.len()].copy_from_slice(interface.name.as_bytes());
    }

    fn set(&mut self, data: &[u8]) {
        self.data[..data.len()].copy_from_slice(data);
    }

    fn set_address(&mut self, ip: Ipv4Addr) {
        self.set(&Name::Inet(SocketAddr::new(ip.into(), 0)).encode(Domain::Inet).0);
    }
}

pub(super) fn ioctl(call: &mut Call, request: u32, argument: Address) -> Reply {
    let answer: fn(&mut Request, &Interface) = match request {
        requests::SIOCGIFCONF => return list(call, argument),
        // A DHCP server does this before it answers a client that has no address yet.
        requests::SIOCSARP if call.process().credentials.may(CAP_NET_ADMIN) => return Ok(0),
        requests::SIOCSARP => return Err(Errno::EPERM.into()),
        requests::SIOCGIFNAME => Request::set_name,
        requests::SIOCGIFINDEX => |out, interface| out.set(interface.index.as_bytes()),
        requests::SIOCGIFFLAGS => |out, interface| out.set((interface.flags as u16).as_bytes()),
        requests::SIOCGIFMTU => |out, interface| out.set(interface.mtu.as_bytes()),
        requests::SIOCGIFMETRIC => |out, _| out.set(&[0; 4]),
        requests::SIOCGIFMAP => |out, _| out.set(&[0; 24]),
        requests::SIOCGIFTXQLEN => |out, _| out.set(QUEUE_LENGTH.as_bytes()),
        requests::SIOCGIFADDR | requests::SIOCGIFDSTADDR => {
            |out, interface| out.set_address(interface.ipv4.0)
        }
        requests::SIOCGIFNETMASK => |out, interface| out.set_address(interface.netmask()),
        requests::SIOCGIFBRDADDR => {
            |out, interface| out.set_address(interface.broadcast().unwrap_or(Ipv4Addr::UNSPECIFIED))
        }
        requests::SIOCGIFHWADDR => |out, interface| {
            out.set(&[interface.hardware.as_bytes(), &interface.hardware_address].concat())
        },
        _ => {
            // Other requests, such as a terminal's, fail on a real socket too.
            if request >> 8 == requests::SIOCGIFNAME >> 8 {
                call.outside.note_unsupported(format_args!("ioctl({request:#x}) on a socket"));
            }
            return Err(Errno::ENOTTY.into());
        }
    };
    let mut asked: Request = call.read(argument)?;
    let name = asked.name.split(|&byte| byte == 0).next();
    let interface = INTERFACES.into_iter().find(|interface| match request {
        requests::SIOCGIFNAME => asked.data.starts_with(interface.index.as_bytes()),
        _ => name == Some(interface.name.as_bytes()),
    });
    answer(&mut asked, interface.ok_or(Errno::ENODEV)?);
    call.write(argument, &asked).map(|()| 0)
}

/// Fills an `ifconf`, or with no buffer says how large one must be.
fn list(call: &mut Call, argument: Address) -> Reply {
    let [room, buffer]: [u64; 2] = call.read(argument)?;
    let mut entries = INTERFACES.map(|_| Request::new_zeroed());
    for (entry, interface) in entries.iter_mut().zip(INTERFACES) {
        entry.set_name(interface);
        entry.set_address(interface.ipv4.0);
    }
    let fitting =
        if buffer == 0 { usize::MAX } else { (room as i32).max(0) as usize / size_of::<Request>() };
    let entries = &entries[..fitting.min(entries.len())];
    if buffer != 0 && !entries.is_empty() {
        call.write(buffer, entries)?;
    }
    call.write(argument, &(size_of_val(entries) as i32)).map(|()| 0)
}
