//! Lets a UDP client follow a server that answers from a new port, as one for TFTP does.

use std::net::SocketAddr;
use std::rc::Rc;

use super::Client;
use crate::Kernel;
use crate::files::FileId;

/// By a client's serial number, where its last reply came from, if not from the port it sent to.
pub(super) type Answerers = Vec<(u64, SocketAddr)>;

impl Kernel {
    fn answerer(&self, client: Client) -> Option<SocketAddr> {
        let found = self.net.answerers.iter().find(|(serial, _)| *serial == client.serial());
        found.map(|&(_, address)| address)
    }

    pub(super) fn note_answerer(&mut self, client: Client, from: SocketAddr) {
        let new = Some(from).filter(|from| from.port() != client.to.port());
        if self.answerer(client) != new {
            let all = &mut Rc::make_mut(&mut self.net).answerers;
            all.retain(|(serial, _)| *serial != client.serial());
            all.extend(new.map(|from| (client.serial(), from)));
        }
    }

    /// The socket that answered `client`, and its address, while a thread waits on it. Some
    /// servers send from a socket that they never read.
    pub(super) fn followed(&self, client: Client) -> Option<(FileId, SocketAddr)> {
        let address = self.answerer(client)?;
        let file = self.receiver(client.transport, client.from, address)?;
        self.awaits_input(file).then_some((file, address))
    }

    /// Whether the next datagram of `client` goes to the port that answered it.
    pub fn follows(&self, client: Client) -> bool {
        self.followed(client).is_some()
    }
}
