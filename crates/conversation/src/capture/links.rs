//! Takes off the headers of links and tunnels, down to an IP packet.

use etherparse::{EtherType, IpNumber, LaxSlicedPacket};

/// Real traffic has a few headers before IP. This bounds a packet made of nothing else.
const MOST_HEADERS: usize = 16;

const VLAN: [u16; 3] = [0x8100, 0x88a8, 0x9100];
const PPPOE_SESSION: u16 = 0x8864;
const MPLS: [u16; 2] = [0x8847, 0x8848];
const BRIDGED_ETHERNET: u16 = 0x6558;
const PPP: u16 = 0x880b;

/// The port that IANA gave VXLAN, and the one that Linux uses by default.
const VXLAN_PORTS: [u16; 2] = [4789, 8472];
const GENEVE_PORT: u16 = 6081;

/// What some bytes begin with.
#[derive(Clone, Copy)]
pub enum Layer {
    Ethernet,
    /// What follows this EtherType.
    Typed(u16),
    /// An EtherType at this offset, in a header of this size.
    Cooked(usize, usize),
    Ppp,
    Radiotap,
    Wifi,
    Gre,
    /// IP of either version, after so many bytes.
    Ip(usize),
}

impl Layer {
    /// The link types are those of tcpdump.org/linktypes.html.
    pub fn of_link(link: u16) -> Option<Self> {
        Some(match link {
            1 => Self::Ethernet,
            // BSD's loopback. The family's number and byte order vary, and IP tells its version.
            0 | 108 => Self::Ip(4),
            12 | 14 | 101 | 228 | 229 => Self::Ip(0),
            9 | 50 => Self::Ppp,
            51 => Self::Typed(PPPOE_SESSION),
            104 => Self::Cooked(2, 4),
            105 => Self::Wifi,
            113 => Self::Cooked(14, 16),
            127 => Self::Radiotap,
            276 => Self::Cooked(0, 20),
            _ => return None,
        })
    }

    /// What an IP packet carries, if it is a tunnel.
    pub fn of_protocol(number: IpNumber) -> Option<Self> {
        match number {
            IpNumber::IPV4 | IpNumber::IPV6 => Some(Self::Ip(0)),
            IpNumber::GRE => Some(Self::Gre),
            _ => None,
        }
    }

    /// What a datagram to `port` carries, if it is a tunnel's.
    pub fn of_datagram(port: u16, payload: &[u8]) -> Option<(Self, &[u8])> {
        match *payload {
            [flags, ..] if VXLAN_PORTS.contains(&port) && flags & 8 != 0 => {
                Some((Self::Ethernet, payload.get(8..)?))
            }
            [words @ 0..64, ..] if port == GENEVE_PORT => {
                Some((Self::Typed(word(payload, 2)?), payload.get(8 + 4 * usize::from(words)..)?))
            }
            _ => None,
        }
    }

    /// The IP packet in `bytes`.
    pub fn packet(mut self, mut bytes: &[u8]) -> Option<LaxSlicedPacket<'_>> {
        for _ in 0..MOST_HEADERS {
            let (next, size) = match self {
                Self::Ip(size) => return LaxSlicedPacket::from_ip(bytes.get(size..)?).ok(),
                Self::Ethernet => (Self::Cooked(12, 14), 0),
                Self::Cooked(at, size) => (Self::Typed(word(bytes, at)?), size),
                Self::Typed(kind) if VLAN.contains(&kind) => (Self::Cooked(2, 4), 0),
                // A bit of each label says whether it is the last.
                Self::Typed(kind) if MPLS.contains(&kind) => {
                    (if bytes.get(2)? & 1 == 1 { Self::Ip(0) } else { self }, 4)
                }
                Self::Typed(PPPOE_SESSION) => (Self::Ppp, 6),
                Self::Typed(BRIDGED_ETHERNET) => (Self::Ethernet, 0),
                Self::Typed(PPP) => (Self::Ppp, 0),
                Self::Typed(kind) => {
                    return Some(LaxSlicedPacket::from_ether_type(EtherType(kind), bytes));
                }
                Self::Ppp => match bytes {
                    [0xff, 3, ..] => (Self::Ppp, 2),
                    [0, 0x21 | 0x57, ..] => (Self::Ip(0), 2),
                    [0x21 | 0x57, ..] => (Self::Ip(0), 1),
                    _ => return None,
                },
                Self::Radiotap => (Self::Wifi, word(bytes, 2)?.swap_bytes().into()),
                Self::Wifi => (Self::Cooked(6, 8), wifi_header(bytes)?),
                Self::Gre => {
                    // A checksum, a key, a sequence number and an acknowledgement are each optional.
                    let optional = (word(bytes, 0)? & 0xb080).count_ones() as usize;
                    (Self::Typed(word(bytes, 2)?), 4 + 4 * optional)
                }
            };
            (self, bytes) = (next, bytes.get(size..)?);
        }
        None
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The size of the header of an 802.11 data frame that is not encrypted, up to its SNAP header.
fn wifi_header(bytes: &[u8]) -> Option<usize> {
    const SNAP: &[u8] = b"\xaa\xaa\x03";
    let &[kind, flags] = bytes.first_chunk()?;
    let (is_data, is_encrypted) = (kind & 0x0c == 0x08, flags & 0x40 != 0);
    let fourth_address = if flags & 3 == 3 { 6 } else { 0 };
    let quality_of_service = match (kind & 0x80 != 0, flags & 0x80 != 0) {
        (false, _) => 0,
        (true, false) => 2,
        (true, true) => 6,
    };
    let size: usize = 24 + fourth_address + quality_of_service;
    // Some drivers pad the header.
    let mut sizes =
        [size, size.next_multiple_of(4)].into_iter().filter(|_| is_data && !is_encrypted);
    sizes.find(|&size| bytes.get(size..).is_some_and(|rest| rest.starts_with(SNAP)))
}
