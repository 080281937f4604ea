//! The TCP segment or UDP datagram in a frame.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use etherparse::{IpNumber, Ipv6ExtensionSlice, LaxNetSlice, TcpSlice, UdpSlice};

use super::file::Frame;
use super::fragments::{Fragment, Fragments};
use super::links::Layer;
use crate::Connection;

/// In a capture that statewalk wrote, its packets come from this locally administered Ethernet
/// address. The last byte is the connection's number.
pub const OWN_ADDRESS: [u8; 5] = *b"\x02walk";

/// Tunnels in tunnels are opened to this depth.
const MOST_TUNNELS: usize = 4;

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
    /// The target's port. A tunnel there is the protocol itself, and is not opened.
    own_port: Option<u16>,
    fragments: Fragments,
    unknown_links: BTreeSet<u16>,
    cut_in_headers: u64,
}

impl Decoder {
    pub fn new(own_port: Option<u16>) -> Self {
        Self { own_port, ..Self::default() }
    }

    pub fn decode(&mut self, frame: &Frame, found: impl FnOnce(Packet)) {
        match Layer::of_link(frame.link) {
            Some(layer) => _ = self.decode_layer(frame, (layer, frame.bytes), MOST_TUNNELS, found),
            None => _ = self.unknown_links.insert(frame.link),
        }
    }

    fn decode_layer(
        &mut self,
        frame: &Frame,
        (layer, bytes): (Layer, &[u8]),
        tunnels: usize,
        found: impl FnOnce(Packet),
    ) -> Option<()> {
        let (from, to, payload, fragment) = match layer.packet(bytes)?.net? {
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
        let tunnel = Layer::of_protocol(payload.ip_number);
        if tunnel.is_none() && ![IpNumber::TCP, IpNumber::UDP].contains(&payload.ip_number) {
            return None;
        }
        let whole;
        let mut bytes = payload.payload;
        if payload.fragmented {
            let part = (!payload.incomplete).then_some(bytes);
            whole = self.fragments.add((from, to), fragment?, part)?;
            bytes = &whole;
        }
        if let Some(inner) = tunnel {
            return self.decode_layer(frame, (inner, bytes), tunnels.checked_sub(1)?, found);
        }
        let Some((ports, tcp, data)) = transport(payload.ip_number, bytes) else {
            self.cut_in_headers += u64::from(payload.incomplete);
            return None;
        };
        if tcp.is_none()
            && self.own_port != Some(ports.1)
            && let Some(inner) = Layer::of_datagram(ports.1, data)
            && inner.0.packet(inner.1).is_some()
        {
            return self.decode_layer(frame, inner, tunnels.checked_sub(1)?, found);
        }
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
