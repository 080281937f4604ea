//! What a conversation can open, and who can answer the target, at a snapshot.

use statewalk_model::{Connection, Destination, FIRST_REVERSED, Transport};

use crate::boot::FIRST_EPHEMERAL_PORT;
use crate::drivers::sockets::ConnectionState;
use crate::runner::{Runner, Snapshot};

impl Runner {
    /// The target's sockets other than its usual one, with one entry for IPv4 and IPv6 together.
    /// A TCP port that it took for one transfer is given as [`Destination::USUAL`], which on
    /// any connection but 0 finds that socket whatever its port.
    pub fn other_sockets(&self, at: &Snapshot) -> Vec<Destination> {
        let (kernel, session) = (&at.world.kernel, &self.session);
        let unix = kernel.unix_endpoints().map(|(endpoint, _)| endpoint);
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
