//! Finds the flows in which a server asks a backend on a client's behalf, as a proxy does.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use super::flows::Flow;

/// A server's dial follows its client's request closely, so only the newest flows are looked at.
const RECENT: usize = 64;
/// The microseconds in which a server passes on its backend's answer.
const PASSING_ON: u64 = 100_000;

/// The flow that a new one from `client` to `server` may be for: its server is on the host of
/// `client`, and has yet to answer.
pub fn waiting_front(all: &[Flow], client: SocketAddr, server: SocketAddr) -> Option<usize> {
    let is_waiting = |flow: &Flow| {
        let (asked, answered) = (flow.from_client.last_data, flow.from_server.last_data);
        flow.server.ip() == client.ip()
            && flow.server.port() != server.port()
            && flow.parent.is_none()
            && flow.from_server.end().is_none()
            && (asked > answered || answered.is_none())
    };
    (all.len().saturating_sub(RECENT)..all.len()).rfind(|&index| is_waiting(&all[index]))
}

/// Takes an answer that the server of `front` has just sent. It confirms each flow that was dialled
/// for `front` and has had an answer a moment before.
pub fn note_answer(all: &mut [Flow], front: usize) {
    let now = all[front].last.microseconds;
    for index in std::mem::take(&mut all[front].unconfirmed_legs) {
        match all[index].from_server.last_data {
            Some(answer) => {
                all[index].is_leg = now.saturating_sub(answer.microseconds) <= PASSING_ON
            }
            None => all[front].unconfirmed_legs.push(index),
        }
    }
}

/// Makes each leg part of its client's conversation, if the client's flow `is_served`.
/// Gives the ports of those backends.
pub fn adopt(all: &mut [Flow], is_served: impl Fn(&Flow) -> bool) -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();
    for index in 0..all.len() {
        if let Some(front) = all[index].front.filter(|&it| all[index].is_leg && is_served(&all[it]))
        {
            all[index].parent = Some((front, true));
            ports.insert(all[index].server.port());
        }
    }
    ports
}
