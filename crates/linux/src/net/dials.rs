//! Connections that a guest makes outwards: refused at once, or answered by the fuzzer.

use std::net::SocketAddr;
use std::rc::Rc;

use statewalk_model::{DNS_PORT, Endpoint, Transport};

use super::Client;
use crate::Kernel;
use crate::files::FileId;

/// The most refusals that are noted, and the most dials that may wait to be taken.
const MOST_DIALS: usize = 64;

/// Ports on which the fuzzer answers, at any address. None stands for any.
pub type Answer = (Option<Transport>, Option<u16>);

#[derive(Clone, Debug, Default)]
pub(super) struct Dials {
    answers: Vec<Answer>,
    /// The target's outgoing connections that were answered, until the fuzzer takes them.
    waiting: Vec<Client>,
    /// Where the others were for, while that is of interest.
    refused: Option<Vec<Endpoint>>,
    /// Whether the guest has dialled a network address, other than to look up a name.
    pub has_tried: bool,
}

impl Dials {
    pub fn answers(&self, transport: Transport, to: SocketAddr) -> bool {
        let matches = |&(wanted, port): &Answer| {
            wanted.is_none_or(|wanted| wanted == transport)
                && port.is_none_or(|port| port == to.port())
        };
        self.waiting.len() < MOST_DIALS && self.answers.iter().any(matches)
    }
}

impl Kernel {
    /// Answers from now on what a guest dials there, unless another guest does. Says whether that is new.
    pub fn answer(&mut self, answer: Answer) -> bool {
        let is_new = !self.net.dials.answers.contains(&answer);
        if is_new {
            Rc::make_mut(&mut self.net).dials.answers.push(answer);
        }
        is_new
    }

    /// Whether any dial would be answered.
    pub fn answers_dials(&self) -> bool {
        !self.net.dials.answers.is_empty() || self.net.unix_dials.answers_any()
    }

    /// Whether the fuzzer has had any connection.
    pub fn has_clients(&self) -> bool {
        self.net.clients_made > 0
    }

    /// Whether a connection has been answered and not yet taken.
    pub fn has_dialled(&self) -> bool {
        !self.net.dials.waiting.is_empty()
    }

    /// The oldest such connection.
    pub fn take_dial(&mut self) -> Option<Client> {
        self.has_dialled().then(|| Rc::make_mut(&mut self.net).dials.waiting.remove(0))
    }

    /// Starts or stops noting where refused connections were for, and gives those noted so far.
    pub fn note_refusals(&mut self, on: bool) -> Vec<Endpoint> {
        let refused = &mut Rc::make_mut(&mut self.net).dials.refused;
        std::mem::replace(refused, on.then(Vec::new)).unwrap_or_default()
    }

    /// The refusals that have been noted since the last call. It does not stop the noting.
    pub fn take_refusals(&mut self) -> Vec<Endpoint> {
        let has_any = self.net.dials.refused.as_ref().is_some_and(|noted| !noted.is_empty());
        if has_any { self.note_refusals(true) } else { Vec::new() }
    }

    /// Whether the UDP socket at `endpoint` has sent to someone who had not sent to it.
    pub fn is_asking(&self, endpoint: Endpoint) -> bool {
        let mut sockets = self.inet_sockets(Transport::Udp);
        endpoint.transport == Transport::Udp
            && sockets.any(|(_, it)| it.address() == endpoint.address && it.extras().has_dialled)
    }

    fn note_dial(&mut self, file: FileId, to: SocketAddr) {
        if !self.net.dials.has_tried && to.port() != DNS_PORT {
            Rc::make_mut(&mut self.net).dials.has_tried = true;
        }
        if self.socket(file).is_udp() && !self.socket(file).extras().has_dialled {
            self.socket_mut(file).extras_mut().has_dialled = true;
        }
    }

    pub(super) fn note_refusal(&mut self, file: FileId, to: SocketAddr) {
        self.note_dial(file, to);
        let endpoint = Endpoint { transport: self.socket(file).transport(), address: to };
        let is_wanted =
            |noted: &Vec<Endpoint>| noted.len() < MOST_DIALS && !noted.contains(&endpoint);
        if self.net.dials.refused.as_ref().is_some_and(is_wanted) {
            Rc::make_mut(&mut self.net).dials.refused.get_or_insert_default().push(endpoint);
        }
    }

    /// Makes the fuzzer the other end of `file`, if it answers at `to`. Gives the serial number.
    pub(super) fn dial(&mut self, file: FileId, from: SocketAddr, to: SocketAddr) -> Option<u64> {
        if !self.net.dials.answers(self.socket(file).transport(), to) {
            self.note_refusal(file, to);
            return None;
        }
        self.note_dial(file, to);
        self.add_dial(file, from, to)
    }

    /// Gives the serial number of the new client, unless too many wait to be taken.
    pub(super) fn add_dial(
        &mut self,
        file: FileId,
        from: SocketAddr,
        to: SocketAddr,
    ) -> Option<u64> {
        if self.net.dials.waiting.len() >= MOST_DIALS {
            return None;
        }
        let client = self.add_client(Client { is_backend: true, ..self.client_of(file, to, from) });
        Rc::make_mut(&mut self.net).dials.waiting.push(client);
        Some(client.serial())
    }
}
