//! Sorts packets into flows, within a budget of memory.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::legs;
use super::packet::Packet;
use super::stream::{Direction, Timestamp};
use crate::import::{ImportOptions, Side};
use crate::text::number;
use crate::{Carrier, Connection, protocol};

/// The most that is kept of a capture.
pub const MOST_BYTES: usize = 64 << 20;
/// The most that is kept of what one end of a flow sends. Escaped, it still fits a file.
pub const MOST_SENT: usize = 3 << 20;
/// Replies serve only to tell the protocol.
const MOST_HEARD: usize = 1 << 10;
/// What a flow costs before its first byte, in tables that may be half empty.
const FLOW_COST: usize = 2 * size_of::<Flow>() + 1024;
/// Linux gives clients ports from here, and other systems from higher up.
const FIRST_EPHEMERAL: u16 = 32_768;

/// A TCP connection, or the datagrams between two sockets.
pub struct Flow {
    pub carrier: Carrier,
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub from_client: Direction,
    pub from_server: Direction,
    pub first: Timestamp,
    pub last: Timestamp,
    /// The flow in which this one's port was announced, and whether its client did that.
    pub parent: Option<(usize, bool)>,
    /// The flow whose server may have dialled this one.
    pub front: Option<usize>,
    /// Whether that server has passed on this flow's answer.
    pub is_leg: bool,
    /// The flows that have this one as their front, until that is settled.
    pub unconfirmed_legs: Vec<usize>,
    pub mark: Option<Connection>,
}

pub struct Flows<'a> {
    options: &'a ImportOptions,
    /// In the order of their first packets.
    pub all: Vec<Flow>,
    /// The ports of servers that were not asked for.
    pub other_ports: BTreeSet<u16>,
    /// The newest flow from one socket to another, and whether the sender is its client.
    current: HashMap<(bool, SocketAddr, SocketAddr), (usize, bool)>,
    /// The sockets that FTP has named for a data connection.
    announced: HashMap<SocketAddr, (usize, bool)>,
    /// The newest UDP flow of each client.
    asking: HashMap<SocketAddr, usize>,
    packets: u64,
    cost: usize,
}

impl<'a> Flows<'a> {
    pub fn new(options: &'a ImportOptions) -> Self {
        Self {
            options,
            all: Vec::new(),
            other_ports: BTreeSet::new(),
            current: HashMap::new(),
            announced: HashMap::new(),
            asking: HashMap::new(),
            packets: 0,
            cost: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.cost >= MOST_BYTES
    }

    pub fn add(&mut self, packet: &Packet) {
        self.packets += 1;
        let timestamp = Timestamp { number: self.packets, microseconds: packet.microseconds };
        let (from, to) = ends(packet);
        let is_tcp = packet.tcp.is_some();
        let known = self.current.get(&(is_tcp, from, to)).copied();
        let known = known.filter(|&(index, _)| !self.all[index].is_replaced_by(packet));
        let Some((index, is_client)) = known.or_else(|| self.begin(packet, timestamp)) else {
            return;
        };
        let flow = &mut self.all[index];
        flow.last = timestamp;
        flow.mark = flow.mark.or(packet.mark);
        let is_leader = is_client != flow.parent.is_some_and(|(_, by_client)| by_client);
        let is_wanted = packet.mark.is_some()
            || flow.front.is_some()
            || is_leader == (self.options.side == Side::Client);
        let half = if is_client { &mut flow.from_client } else { &mut flow.from_server };
        self.cost += half.add(packet, timestamp, if is_wanted { MOST_SENT } else { MOST_HEARD });
        if let (true, None, Some(port)) = (is_tcp, flow.parent, announced_port(packet.payload))
            && self.announced.insert((from.ip(), port).into(), (index, is_client)).is_none()
        {
            self.cost += 4 * size_of::<(SocketAddr, usize, bool)>();
        }
        if !is_client && !packet.payload.is_empty() {
            legs::note_answer(&mut self.all, index);
        }
    }

    /// Finds a flow for a packet between sockets that have none.
    fn begin(&mut self, packet: &Packet, timestamp: Timestamp) -> Option<(usize, bool)> {
        let (from, to) = ends(packet);
        let is_tcp = packet.tcp.is_some();
        if packet.tcp.is_some_and(|tcp| !tcp.syn && packet.payload.is_empty())
            && !packet.is_truncated
        {
            return None;
        }
        // A TFTP server answers from a new port, and any server from its own address to a broadcast.
        let asked = self.asking.get(&to).copied().filter(|&index| {
            let Flow { server, from_server, .. } = &self.all[index];
            let is_first = from_server.last_data.is_none();
            !is_tcp && is_first && (server.ip() == from.ip() || server.port() == from.port())
        });
        let carrier = if is_tcp { Carrier::Stream } else { Carrier::Datagrams };
        let is_client = asked.is_none() && self.is_client(packet, carrier);
        let (client, server) = if is_client { (from, to) } else { (to, from) };
        let index = asked.unwrap_or(self.all.len());
        if asked.is_none() {
            let parent = if is_tcp { self.announced.remove(&server) } else { None };
            let is_other = self.options.port.is_some_and(|port| port != server.port());
            let may_be_leg =
                parent.is_none() && self.options.side == Side::Client && packet.mark.is_none();
            let front =
                may_be_leg.then(|| legs::waiting_front(&self.all, client, server)).flatten();
            if is_other && parent.is_none() {
                self.other_ports.insert(server.port());
                front?;
            }
            if !is_tcp {
                self.asking.insert(client, index);
            }
            front.into_iter().for_each(|front| self.all[front].unconfirmed_legs.push(index));
            self.all.push(Flow {
                carrier,
                client,
                server,
                from_client: Direction::default(),
                from_server: Direction::default(),
                first: timestamp,
                last: timestamp,
                parent,
                front,
                is_leg: false,
                unconfirmed_legs: Vec::new(),
                mark: None,
            });
        }
        self.cost += FLOW_COST;
        self.current.insert((is_tcp, client, server), (index, true));
        self.current.insert((is_tcp, server, client), (index, false));
        Some((index, is_client))
    }

    /// Whether the first packet of a flow is its client's. A capture may start in the middle.
    fn is_client(&self, packet: &Packet, carrier: Carrier) -> bool {
        if let Some(tcp) = packet.tcp.filter(|tcp| tcp.syn) {
            return tcp.acknowledged.is_none();
        }
        let serves = |port: u16| {
            let is_chosen = self.options.port.or(self.options.likely_port) == Some(port);
            (is_chosen, protocol::of_port(carrier, port).is_some(), port < FIRST_EPHEMERAL)
        };
        serves(packet.to.port()) >= serves(packet.from.port())
    }
}

impl Flow {
    /// Whether `packet` starts another connection between the same ports.
    fn is_replaced_by(&self, packet: &Packet) -> bool {
        packet.tcp.is_some_and(|tcp| {
            let is_another = match self.from_client.syn {
                Some(syn) => syn != tcp.sequence,
                None => self.from_client.end().or(self.from_server.end()).is_some(),
            };
            tcp.syn && tcp.acknowledged.is_none() && is_another
        })
    }
}

/// A DHCP client changes its address on the way, so only the ports count there.
fn ends(packet: &Packet) -> (SocketAddr, SocketAddr) {
    let anywhere = |port| (IpAddr::from(Ipv4Addr::UNSPECIFIED), port).into();
    match (packet.tcp, packet.from.port(), packet.to.port()) {
        (None, from @ 67, to @ 68) | (None, from @ 68, to @ 67) => (anywhere(from), anywhere(to)),
        _ => (packet.from, packet.to),
    }
}

/// The port in FTP's PORT or EPRT, or in the reply to PASV or EPSV.
fn announced_port(payload: &[u8]) -> Option<u16> {
    const LOOKED_AT: usize = 512;
    let start = &payload[..payload.len().min(LOOKED_AT)];
    if !start.first()?.is_ascii_alphanumeric() {
        return None;
    }
    start.split(|&byte| byte == b'\n').find_map(|line| {
        let (verb, rest) = line.split_first_chunk::<5>()?;
        let mut numbers = rest.rsplit(|byte| !byte.is_ascii_digit()).filter(|n| !n.is_empty());
        match verb.map(|byte| byte.to_ascii_uppercase()) {
            [b'2', b'2', b'7', b' ', _] | [b'P', b'O', b'R', b'T', b' '] => {
                Some(u16::from_le_bytes([number(numbers.next()?)?, number(numbers.next()?)?]))
            }
            [b'2', b'2', b'9', b' ', _] | [b'E', b'P', b'R', b'T', b' '] => number(numbers.next()?),
            _ => None,
        }
    })
}
