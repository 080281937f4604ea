//! Whether a socket leads outside the target.

use super::Client;
use super::socket::{Link, Socket};
use crate::Kernel;
use crate::files::FileId;

impl Socket {
    /// The socket at its other end, if the target has that too.
    pub(crate) fn own_peer(&self) -> Option<FileId> {
        if let Link::Guest(other) = self.link { Some(other) } else { None }
    }

    /// Whether its bytes come from the fuzzer or go to a network, as opposed to a local service.
    pub(crate) fn has_outside_peer(&self) -> bool {
        matches!(self.link, Link::Client(_)) || self.is_inet() && self.own_peer().is_none()
    }
}

impl Kernel {
    /// Whether the target has yet to close its end of a stream that `client` has left.
    /// Datagrams have no such end, and count as open.
    pub fn is_left_open(&self, client: Client) -> bool {
        client.file.is_none_or(|file| {
            self.try_socket(file).is_some_and(|it| matches!(it.link, Link::Orphaned | Link::Reset))
        })
    }
}
