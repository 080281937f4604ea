//! Lets a server start that gives up when its backend refuses it.

use statewalk_model::{DNS_PORT, Endpoint, Outcome, Role, RoleChoice, Target};

use crate::serving::candidates;
use crate::session::Session;

/// Each costs another start, and a target that dials ever new ports must fail in the end.
const MOST_BACKENDS: usize = 8;

impl Session {
    /// Whether a target that was taken for a client is a server with a backend: once its dial has
    /// been answered, it waits on a socket of its own and not for an answer.
    pub fn is_server_after_dial(&mut self, target: &Target) -> bool {
        let dial = self.connection(0).client();
        let kernel = &self.world.kernel;
        target.role != RoleChoice::Client
            && target.peer.is_none()
            && self.run.outcome == Outcome::Completed
            && dial.is_some_and(|dial| !kernel.client_status(dial).awaited)
            && candidates(kernel, &target.listen).into_iter().any(|it| !kernel.is_asking(it))
    }

    /// Has the next start answered at `refused`. Says whether that is worth another start.
    pub fn add_backends(&mut self, target: &Target, refused: &[Endpoint]) -> bool {
        let before = self.first_backends.len();
        for &backend in refused.iter().filter(|it| it.address.port() != DNS_PORT) {
            if self.first_backends.len() < MOST_BACKENDS && !self.first_backends.contains(&backend)
            {
                self.first_backends.push(backend);
            }
        }
        let may_serve = matches!(self.driver.role, None | Some(Role::Server(_)));
        if !may_serve || target.role == RoleChoice::Client {
            self.first_backends.truncate(before);
        }
        self.first_backends.len() > before
    }
}
