//! The TCP segment or UDP datagram in a frame.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use etherparse::{
    EtherType, IpNumber, Ipv6ExtensionSlice, LaxNetSlice, LaxSlicedPacket, TcpSlice, UdpSlice,
};

use super::file::Frame;
use super::fragments::{Fragment, Fragments};
use crate::Connection;

/// In a capture that statewalk wrote, its packets come from this locally administered Ethernet
/// address. The last byte is the connection's number.
pub const OWN_ADDRESS: [u8; 5] = *b"\x02walk";

pub struct Packet<'a> {
    pub from: SocketAddr,
    pub to: SocketAddr,
    /// Nothing for UDP.
    pub tcp: Option<Tcp>,
    pub payload: &'a [u8],
    /// Whether the payload lacks its end.
    pub is_truncated: bool,
    pub microseconds: u64,
    /// The connection's number, if statewalk wrote this packet from a step.
    pub mark: Option<Connection>,
}

#[derive(Clone, Copy)]
pub struct Tcp {
    pub sequence: u32,
    pub acknowledged: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub reset: bool,
    pub push: bool,
}

#[derive(Default)]
pub struct Decoder {
    fragments: Fragments,
    unknown_links: BTreeSet<u16>,
    cut_in_headers: u64,
}

impl Decoder {
    pub fn decode(&mut self, frame: &Frame, found: impl FnOnce(Packet)) -> Option<()> {
        let (from, to, payload, fragment) = match self.network(frame)?.net? {
            LaxNetSlice::Ipv4(ip) => {
                let header = ip.header();
                let fragment = Fragment {
                    id: header.identification().into(),
                    offset: usize::from(header.fragments_offset().value()) * 8,
                    is_last: !header.more_fragments(),
                };
                let (from, to) = (header.source_addr(), header.destination_addr());
                (IpAddr::from(from), IpAddr::from(to), ip.payload().clone(), Some(fragment))
            }
            LaxNetSlice::Ipv6(ip) => {
                let fragment =
                    ip.extensions().clone().into_iter().find_map(|header| match header {
                        Ipv6ExtensionSlice::Fragment(header) => Some(Fragment {
                            id: header.identification(),
                            offset: usize::from(header.fragment_offset().value()) * 8,
                            is_last: !header.more_fragments(),
                        }),
                        _ => None,
                    });
                let (from, to) = (ip.header().source_addr(), ip.header().destination_addr());
                (from.into(), to.into(), ip.payload().clone(), fragment)
            }
            LaxNetSlice::Arp(_) => return None,
        };
        if ![IpNumber::TCP, IpNumber::UDP].contains(&payload.ip_number) {
            return None;
        }
        let whole;
        let mut bytes = payload.payload;
        if payload.fragmented {
            let part = (!payload.incomplete).then_some(bytes);
            whole = self.fragments.add((from, to), fragment?, part)?;
            bytes = &whole;
        }
        let Some((ports, tcp, data)) = transport(payload.ip_number, bytes) else {
            self.cut_in_headers += u64::from(payload.incomplete);
            return None;
        };
        let source = frame.bytes.get(6..12).filter(|_| frame.link == 1);
        found(Packet {
            from: (from, ports.0).into(),
            to: (to, ports.1).into(),
            tcp,
            payload: data,
            is_truncated: payload.incomplete,
            microseconds: frame.microseconds,
            mark: source.and_then(|address| address.strip_prefix(&OWN_ADDRESS)?.first().copied()),
        });
        Some(())
    }

    /// The link types are those of tcpdump.org/linktypes.html.
    fn network<'a>(&mut self, frame: &Frame<'a>) -> Option<LaxSlicedPacket<'a>> {
        let bytes = frame.bytes;
        let cooked = |type_at: usize, size: usize| {
            let kind = EtherType(u16::from_be_bytes(*bytes.get(type_at..)?.first_chunk()?));
            Some(LaxSlicedPacket::from_ether_type(kind, bytes.get(size..)?))
        };
        match frame.link {
            1 => LaxSlicedPacket::from_ethernet(bytes).ok(),
            // BSD's loopback. The family's number and byte order vary, and IP tells its version.
            0 | 108 => LaxSlicedPacket::from_ip(bytes.get(4..)?).ok(),
            12 | 14 | 101 | 228 | 229 => LaxSlicedPacket::from_ip(bytes).ok(),
            113 => cooked(14, 16),
            276 => cooked(0, 20),
            other => {
                self.unknown_links.insert(other);
                None
            }
        }
    }

    /// What could not be decoded.
    pub fn notes(&self) -> Vec<String> {
        let link = self.unknown_links.first().map(|link| {
            format!(
                "packets of link type {link} are left out; capture on Ethernet, loopback or `any`"
            )
        });
        let cut = (self.cut_in_headers > 0).then(|| {
            let count = self.cut_in_headers;
            format!("{count} packets are truncated in their headers; capture with `tcpdump -s 0`")
        });
        let lost = Some(self.fragments.lost()).filter(|&count| count > 0);
        let lost = lost.map(|count| format!("{count} fragmented packets lack a part"));
        [link, cut, lost].into_iter().flatten().collect()
    }
}

/// The source and destination ports, TCP's header and the payload.
type Transport<'a> = ((u16, u16), Option<Tcp>, &'a [u8]);

fn transport(number: IpNumber, bytes: &[u8]) -> Option<Transport<'_>> {
    if number == IpNumber::UDP {
        let udp = UdpSlice::from_slice_lax(bytes).ok()?;
        return Some(((udp.source_port(), udp.destination_port()), None, udp.payload()));
    }
    let tcp = TcpSlice::from_slice(bytes).ok()?;
    let header = Tcp {
        sequence: tcp.sequence_number(),
        acknowledged: tcp.ack().then(|| tcp.acknowledgment_number()),
        syn: tcp.syn(),
        fin: tcp.fin(),
        reset: tcp.rst(),
        push: tcp.psh(),
    };
    Some(((tcp.source_port(), tcp.destination_port()), Some(header), tcp.payload()))
}
