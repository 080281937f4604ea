//! Writes a conversation as a pcap file. It has the steps and TCP's own packets, but no replies.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use etherparse::{PacketBuilder, TcpHeader};
use statewalk_model::{OWN_ADDRESSES, Source, Transport};

use super::packet::OWN_ADDRESS;
use crate::{Carrier, Connection, Conversation, Destination, FIRST_REVERSED, Side, Step};

const TARGET_ADDRESS: [u8; 6] = *b"\x02targe";
const LOOPBACK: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST);
const LARGEST_SEGMENT: usize = 32_768;
const LARGEST_DATAGRAM: usize = 65_507;
const FIRST_CLIENT_PORT: u16 = 49_152;
/// Where a server dials, unless the conversation says.
const REVERSED_PORT: u16 = 49_000;
/// A capture has no Unix sockets, so each is shown as the TCP port of this plus its number.
const UNIX_PORTS: u16 = 48_000;
/// Version 2.4, little-endian, in microseconds, up to 256 KiB of each Ethernet frame.
const HEADER: [u32; 6] = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 256 << 10, 1];

/// What a capture must say and a conversation does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wire {
    /// TCP or UDP.
    pub carrier: Carrier,
    /// The server's port.
    pub port: u16,
    /// Who sends the messages.
    pub side: Side,
}

impl Conversation {
    /// A pcap file of the steps, on loopback. Live steps are left out.
    pub fn to_pcap(&self, wire: Wire) -> Result<Vec<u8>, String> {
        let mut writer = Writer {
            wire,
            out: HEADER.into_iter().flat_map(u32::to_le_bytes).collect(),
            microseconds: 0,
            flows: BTreeMap::new(),
            detached: Vec::new(),
            opened: 0,
            source: Source::default(),
        };
        self.steps.iter().try_for_each(|step| writer.step(step))?;
        Ok(writer.out)
    }
}

/// The `from` step that an exported client's address stands for, if any.
pub fn source_of(client: SocketAddr) -> Option<Source> {
    let host = Some(client.ip()).filter(|&host| host != LOOPBACK.0);
    let port = Some(client.port()).filter(|&port| port < FIRST_CLIENT_PORT);
    Some(Source { host, port }).filter(|&source| source != Source::default())
}

#[derive(Clone, Copy)]
struct Flow {
    connection: Connection,
    carrier: Carrier,
    /// Our address.
    host: IpAddr,
    /// Ours and the target's, as in `sequence`.
    ports: [u16; 2],
    sequence: [u32; 2],
    is_shut: bool,
    is_closed: bool,
}

const OURS: usize = 0;
const TARGETS: usize = 1;

#[derive(Clone, Copy, PartialEq)]
enum Flag {
    Syn,
    SynAck,
    Ack,
    Push,
    Fin,
    Reset,
}

struct Writer {
    wire: Wire,
    out: Vec<u8>,
    microseconds: u64,
    flows: BTreeMap<Connection, Flow>,
    detached: Vec<Flow>,
    opened: u16,
    /// What a `from` has said of the next step.
    source: Source,
}

impl Writer {
    fn step(&mut self, step: &Step) -> Result<(), String> {
        match *step {
            Step::Send { connection, ref bytes } => {
                let known = self.flows.get(&connection).copied();
                let mut flow =
                    known.map_or_else(|| self.open(connection, Destination::USUAL), Ok)?;
                if !flow.is_shut {
                    self.send(&mut flow, bytes)?;
                }
                self.flows.insert(connection, flow);
            }
            Step::Open { connection, to } => {
                self.end(connection, true)?;
                let flow = self.open(connection, to)?;
                self.flows.insert(connection, flow);
            }
            Step::Shutdown { connection } => self.end(connection, false)?,
            Step::Close { connection } => self.end(connection, true)?,
            Step::Detach { connection } => self.detached.extend(self.flows.remove(&connection)),
            Step::CloseDetached => {
                let named = std::mem::take(&mut self.flows);
                for flow in std::mem::take(&mut self.detached) {
                    self.flows.insert(flow.connection, flow);
                    self.end(flow.connection, true)?;
                }
                self.flows = named;
            }
            Step::Wait { milliseconds } => self.microseconds += u64::from(milliseconds) * 1000,
            Step::From(source) => self.source = source,
            _ => {}
        }
        if !step.is_modifier() {
            self.source = Source::default();
        }
        Ok(())
    }

    fn open(&mut self, connection: Connection, to: Destination) -> Result<Flow, String> {
        let (port, carrier) = match to.transport {
            None => (to.port, self.wire.carrier),
            Some(Transport::Udp) => (to.port, Carrier::Datagrams),
            Some(Transport::Tcp | Transport::Sctp) => (to.port, Carrier::Stream),
            Some(Transport::Unix) => {
                (to.port.map(|it| UNIX_PORTS.saturating_add(it)), Carrier::Stream)
            }
        };
        let is_reversed = connection >= FIRST_REVERSED;
        let server = port.unwrap_or(if is_reversed { REVERSED_PORT } else { self.wire.port });
        let dialler = if is_reversed == (self.wire.side == Side::Server) { OURS } else { TARGETS };
        let mut ports = [server; 2];
        while ports[dialler] == server {
            ports[dialler] = FIRST_CLIENT_PORT + self.opened % (u16::MAX - FIRST_CLIENT_PORT);
            self.opened = self.opened.wrapping_add(1);
        }
        ports[OURS] = self.source.port.unwrap_or(ports[OURS]);
        let host = self.source.host.unwrap_or(LOOPBACK.0.into());
        let mut flow = Flow {
            connection,
            carrier,
            host,
            ports,
            sequence: [0; 2],
            is_shut: false,
            is_closed: false,
        };
        self.segment(&mut flow, dialler, Flag::Syn, &[])?;
        self.segment(&mut flow, 1 - dialler, Flag::SynAck, &[])?;
        self.segment(&mut flow, dialler, Flag::Ack, &[])?;
        Ok(flow)
    }

    fn send(&mut self, flow: &mut Flow, bytes: &[u8]) -> Result<(), String> {
        if flow.carrier == Carrier::Datagrams {
            if bytes.len() > LARGEST_DATAGRAM {
                let size = bytes.len();
                return Err(format!(
                    "a message of {size} bytes fits no datagram; export it as TCP"
                ));
            }
            return self.frame(flow, OURS, None, bytes);
        }
        let mut parts = bytes.chunks(LARGEST_SEGMENT).peekable();
        while let Some(part) = parts.next() {
            let flag = if parts.peek().is_none() { Flag::Push } else { Flag::Ack };
            self.segment(flow, OURS, flag, part)?;
            self.segment(flow, TARGETS, Flag::Ack, &[])?;
        }
        Ok(())
    }

    fn end(&mut self, connection: Connection, is_close: bool) -> Result<(), String> {
        let mut flow = match self.flows.get(&connection) {
            Some(flow) if !flow.is_closed => *flow,
            _ => return Ok(()),
        };
        match (flow.is_shut, is_close) {
            (true, true) => self.segment(&mut flow, OURS, Flag::Reset, &[])?,
            (true, false) => {}
            (false, _) => {
                self.segment(&mut flow, OURS, Flag::Fin, &[])?;
                self.segment(
                    &mut flow,
                    TARGETS,
                    if is_close { Flag::Fin } else { Flag::Ack },
                    &[],
                )?;
                if is_close {
                    self.segment(&mut flow, OURS, Flag::Ack, &[])?;
                }
            }
        }
        self.flows.insert(connection, Flow { is_shut: true, is_closed: is_close, ..flow });
        Ok(())
    }

    /// On UDP there is no such packet.
    fn segment(
        &mut self,
        flow: &mut Flow,
        from: usize,
        flag: Flag,
        bytes: &[u8],
    ) -> Result<(), String> {
        if flow.carrier == Carrier::Datagrams {
            return Ok(());
        }
        let (ports, sequence) = (flow.ports, flow.sequence);
        let mut header = TcpHeader::new(ports[from], ports[1 - from], sequence[from], u16::MAX);
        header.acknowledgment_number = sequence[1 - from];
        header.ack = flag != Flag::Syn;
        header.syn = matches!(flag, Flag::Syn | Flag::SynAck);
        header.psh = flag == Flag::Push;
        header.fin = flag == Flag::Fin;
        header.rst = flag == Flag::Reset;
        let used = bytes.len() as u32 + u32::from(header.syn || header.fin);
        flow.sequence[from] = sequence[from].wrapping_add(used);
        self.frame(flow, from, Some(header), bytes)
    }

    fn frame(
        &mut self,
        flow: &Flow,
        from: usize,
        tcp: Option<TcpHeader>,
        bytes: &[u8],
    ) -> Result<(), String> {
        let mut addresses = [[flow.connection; 6], TARGET_ADDRESS];
        addresses[OURS][..OWN_ADDRESS.len()].copy_from_slice(&OWN_ADDRESS);
        let link = PacketBuilder::ethernet2(addresses[from], addresses[1 - from]);
        let target = if flow.host.is_loopback() { LOOPBACK } else { OWN_ADDRESSES };
        let ip = match flow.host {
            IpAddr::V4(ours) => {
                let hosts = [ours.octets(), target.0.octets()];
                link.ipv4(hosts[from], hosts[1 - from], 64)
            }
            IpAddr::V6(ours) => {
                let hosts = [ours.octets(), target.1.octets()];
                link.ipv6(hosts[from], hosts[1 - from], 64)
            }
        };
        let mut frame = Vec::new();
        let written = match tcp {
            Some(header) => ip.tcp_header(header).write(&mut frame, bytes),
            None => ip.udp(flow.ports[from], flow.ports[1 - from]).write(&mut frame, bytes),
        };
        written.map_err(|error| format!("cannot make a packet: {error}"))?;
        let seconds = u32::try_from(self.microseconds / 1_000_000)
            .map_err(|_| "it waits for longer than a capture's clock runs; shorten its waits")?;
        let (fraction, size) = ((self.microseconds % 1_000_000) as u32, frame.len() as u32);
        self.out.extend([seconds, fraction, size, size].into_iter().flat_map(u32::to_le_bytes));
        self.out.extend_from_slice(&frame);
        self.microseconds += 1;
        Ok(())
    }
}
