//! The state that few sockets have. It is kept apart, since every run copies the sockets it uses.

use std::collections::VecDeque;

use super::control::Identity;
use super::filter::Filters;
use super::groups::Membership;
use super::inbox::Packet;
use super::socket::Socket;
use super::udp::Unfinished;

#[derive(Clone, Debug)]
pub(super) struct Extras {
    /// The datagrams that came back, for `MSG_ERRQUEUE`.
    pub bounced: VecDeque<Packet>,
    pub filters: Filters,
    pub groups: Vec<Membership>,
    /// Whether it has sent a datagram to someone who had not sent to it.
    pub has_dialled: bool,
    /// Who bound a Unix datagram socket.
    pub owner: Identity,
    pub unfinished: Option<Unfinished>,
}

const NONE: &Extras = &Extras {
    bounced: VecDeque::new(),
    filters: Filters::NONE,
    groups: Vec::new(),
    has_dialled: false,
    owner: Identity::NOBODY,
    unfinished: None,
};

impl Socket {
    pub(super) fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(NONE)
    }

    pub(super) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_with(|| Box::new(NONE.clone()))
    }
}
