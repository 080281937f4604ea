//! What a conversation can open, and who can answer the target, at a snapshot.

use std::net::{IpAddr, Ipv4Addr};

use statewalk_model::{
    Connection, DISTANT_HOST, Destination, Endpoint, FIRST_REVERSED, NEIGHBOUR, Source, Transport,
    address_like,
};

use crate::boot::FIRST_EPHEMERAL_PORT;
use crate::drivers::sockets::ConnectionState;
use crate::runner::{Runner, Snapshot};

/// The only kind of other host that reaches a socket on loopback.
const SECOND_LOOPBACK: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
/// Only root can bind this, which rsh and NFS take as proof.
const PRIVILEGED_PORT: u16 = 1021;

impl Runner {
    /// The target's sockets other than its usual one, with one entry for IPv4 and IPv6 together.
    /// A TCP port that it took for one transfer is given as [`Destination::USUAL`], which on
    /// any connection but 0 finds that socket whatever its port.
    pub fn other_sockets(&self, at: &Snapshot) -> Vec<Destination> {
        let (kernel, session) = (&at.world.kernel, &self.session);
        let unix = kernel.unix_endpoints();
        let usual = session.driver.served().map(Destination::from);
        let mut all = Vec::new();
        for endpoint in kernel.endpoints().into_iter().chain(kernel.groups()).chain(unix) {
            let is_new = !session.first_endpoints.contains(&endpoint);
            let is_passing = endpoint.transport == Transport::Tcp
                && endpoint.address.port() >= FIRST_EPHEMERAL_PORT;
            let to = if is_new && is_passing { Destination::USUAL } else { endpoint.into() };
            // A client's own socket, or one that a server opens for a query, hears only answers.
            let is_asking = (is_new || usual.is_none()) && kernel.is_asking(endpoint);
            if Some(to) != usual && !is_asking && !all.contains(&to) {
                all.push(to);
            }
        }
        all
    }

    /// Where else a client of the usual socket could be: on other hosts, and on ports that servers
    /// treat apart. NTP's peers use the server's own port, and DHCP's clients the next one.
    pub fn sources(&self) -> Vec<Source> {
        let served = self.session.driver.served().filter(|it| it.transport != Transport::Unix);
        let Some(Endpoint { address, transport }) = served else { return Vec::new() };
        let hosts: Vec<IpAddr> = match address.ip().to_canonical() {
            IpAddr::V4(ip) if ip.is_loopback() => vec![SECOND_LOOPBACK.into()],
            IpAddr::V6(ip) if ip.is_loopback() => Vec::new(),
            IpAddr::V6(ip) if ip.is_unspecified() => {
                vec![NEIGHBOUR.1.into(), DISTANT_HOST.0.into()]
            }
            ip => [NEIGHBOUR, DISTANT_HOST].map(|host| address_like(host, ip)).into(),
        };
        let own = address.port();
        let mut ports = vec![None, Some(PRIVILEGED_PORT)];
        if transport == Transport::Udp {
            ports.extend([own.saturating_sub(1).max(1), own, own.saturating_add(1)].map(Some));
        }
        let others = hosts
            .into_iter()
            .flat_map(|host| ports.iter().map(move |&port| Source { host: Some(host), port }));
        others.chain([Source { host: None, port: Some(PRIVILEGED_PORT) }]).collect()
    }
}

impl Snapshot {
    /// The open connections to backends, and the number that the next dial gets if any is answered.
    pub fn backends(&self) -> Vec<Connection> {
        let state = |number: Connection| self.world.connections.get(usize::from(number)).copied();
        let kernel = &self.world.kernel;
        let mut all = Vec::new();
        for number in FIRST_REVERSED..=Connection::MAX {
            match state(number).unwrap_or_default() {
                ConnectionState::Unused => {
                    all.extend(kernel.answers_dials().then_some(number));
                    break;
                }
                used if used.client().is_some_and(|it| kernel.can_send(it)) => all.push(number),
                _ => {}
            }
        }
        all
    }
}
