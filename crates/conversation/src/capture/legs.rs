//! Finds the flows in which a server asks a backend on a client's behalf, as a proxy does.

use std::net::SocketAddr;

use super::flows::Flow;

/// A server's dial follows its client's request closely, so only the newest flows are looked at.
const RECENT: usize = 64;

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

/// The flow that `leg` was for, if the server did answer there after its backend had.
pub fn front(all: &[Flow], leg: &Flow) -> Option<usize> {
    let answer = leg.from_server.segments.first()?.timestamp;
    leg.front.filter(|&front| all[front].from_server.last_data > Some(answer))
}

/// Makes each leg part of its client's conversation, if the client's flow `is_served`.
pub fn adopt(all: &mut [Flow], is_served: impl Fn(&Flow) -> bool) {
    for index in 0..all.len() {
        if let Some(front) = front(all, &all[index]).filter(|&front| is_served(&all[front])) {
            all[index].parent = Some((front, true));
        }
    }
}
