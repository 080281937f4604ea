//! Connections that a guest makes to a Unix socket of another program, such as a FastCGI backend.

use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;

use super::Client;
use super::name::{Name, UnixName};
use super::socket::Link;
use crate::Kernel;
use crate::files::FileId;

/// The most refusals that are noted in one step.
const MOST_REFUSED: usize = 8;
/// The C library dials these for any program, and trusts what it hears. They are no backend of
/// the target's own, so they are never offered to the search.
const SYSTEM_SERVICES: [&str; 6] =
    ["/dev/", "/var/run/nscd/", "/run/systemd/", "/var/run/dbus/", "/run/dbus/", "/var/lib/sss/"];

#[derive(Clone, Debug, Default)]
pub(super) struct UnixDials {
    /// A client's port is its path's place here, counted from 1.
    answered: Vec<Vec<u8>>,
    refused: Vec<Vec<u8>>,
}

impl UnixDials {
    pub fn answers_any(&self) -> bool {
        !self.answered.is_empty()
    }
}

impl Kernel {
    /// Answers from now on a dial to `path`, unless a guest listens there. Says whether that is new.
    pub fn answer_unix(&mut self, path: &[u8]) -> bool {
        let is_new = !self.net.unix_dials.answered.iter().any(|known| known == path);
        if is_new {
            Rc::make_mut(&mut self.net).unix_dials.answered.push(path.into());
        }
        is_new
    }

    /// The path that was dialled to make `client`, if that is a Unix socket's.
    pub fn dialled_path(&self, client: Client) -> Option<&[u8]> {
        let index = usize::from(client.from.port()).checked_sub(1)?;
        let is_unix = client.is_backend && client.transport == statewalk_model::Transport::Unix;
        self.net.unix_dials.answered.get(index).filter(|_| is_unix).map(Vec::as_slice)
    }

    /// The paths that were dialled in vain since the last call.
    pub fn take_refused_paths(&mut self) -> Vec<Vec<u8>> {
        if self.net.unix_dials.refused.is_empty() {
            return Vec::new();
        }
        std::mem::take(&mut Rc::make_mut(&mut self.net).unix_dials.refused)
    }

    /// Makes the fuzzer the other end of `file`, if it answers at `path`. Says whether it does.
    pub(super) fn dial_unix(&mut self, file: FileId, path: &[u8]) -> bool {
        let UnixDials { answered, refused } = &self.net.unix_dials;
        let Some(index) = answered.iter().position(|known| known == path) else {
            let is_system = SYSTEM_SERVICES.iter().any(|it| path.starts_with(it.as_bytes()));
            if !is_system && refused.len() < MOST_REFUSED && !refused.iter().any(|it| it == path) {
                Rc::make_mut(&mut self.net).unix_dials.refused.push(path.into());
            }
            return false;
        };
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, index as u16 + 1));
        let Some(serial) = self.add_dial(file, address, address) else { return false };
        let name = UnixName { path: path.into(), node: (!path.starts_with(&[0])).then_some(0) };
        let socket = self.socket_mut(file);
        (socket.link, socket.remote) = (Link::Client(serial), Some(Name::Unix(Rc::new(name))));
        socket.edges.note_state();
        true
    }
}
