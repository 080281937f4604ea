//! Tells the socket that a server serves from one that its start-up opens and closes again, for
//! example to learn the machine's address.

use statewalk_linux::Kernel;
use statewalk_model::{Endpoint, Limits, Listen, Transport};

use crate::boot::FIRST_EPHEMERAL_PORT;
use crate::play::Horizon;
use crate::session::Session;

/// How far ahead a socket is watched. Every target with a periodic timer runs through all the jumps.
const LOOK_AHEAD: Horizon = Horizon { jumps: 500, ..Horizon::START };

/// The sockets that `listen` admits, in the order of preference.
pub(crate) fn candidates(kernel: &Kernel, listen: &Listen) -> Vec<Endpoint> {
    // A Unix socket is often only for control.
    let unix = kernel.unix_endpoints();
    let unix = unix.filter(|&it| listen.transport.is_some() || !kernel.may_be_for_answers(it));
    kernel.endpoints().into_iter().chain(unix).filter(|endpoint| listen.admits(endpoint)).collect()
}

impl Session {
    /// The nanoseconds until the target, left alone, has closed its preferred socket and serves
    /// another. They are zero if it keeps that socket. The target itself does not move on.
    pub fn time_to_lasting_socket(&mut self, listen: &Listen) -> u64 {
        if self.world.kernel.next_deadline().is_none() {
            return 0;
        }
        let (start, first) = (self.world.kernel.now(), candidates(&self.world.kernel, listen));
        let Some(&preferred) = first.first() else { return 0 };
        let (budget, mut latest, mut since) = (self.budget, preferred, start);
        let has_lived = self.try_out(|session| {
            let fuel = session.outside.fuel_with_ticks() + Limits::default().fuel;
            session.budget.fuel = budget.fuel.min(fuel);
            let watched = session.run_until(LOOK_AHEAD, |kernel, _| {
                let open = candidates(kernel, listen);
                if let Some(&next) = open.first().filter(|_| !open.contains(&latest)) {
                    (latest, since) = (next, kernel.now());
                }
                false
            });
            watched.is_ok()
        });
        self.budget = budget;
        // An idle server that shuts down may close its sockets one by one.
        let is_shutdown = !has_lived && first.contains(&latest);
        // A client that retries takes a new port each time.
        let is_retry =
            latest.transport == Transport::Udp && latest.address.port() >= FIRST_EPHEMERAL_PORT;
        if is_shutdown || is_retry { 0 } else { since.since(start) }
    }
}
