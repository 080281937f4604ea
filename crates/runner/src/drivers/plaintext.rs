//! Plays the `plaintext` step, after which the peer's TLS library hands over what it will encrypt.
//!
//! That gives `forward` steps more flights to meet. So it is a step, and a conversation that lacks
//! it means the same whatever library the peer has.

use std::cell::OnceCell;
use std::rc::Rc;

use statewalk_linux::{Instant, Kernel, Launch};

use super::flights::Relay;
use crate::PeerFailure;
use crate::session::Session;

/// What it takes to start the peer again. A client has sent its first message by the end of
/// start-up, so it must start again to hand that over.
pub(crate) struct Restart {
    launch: Launch,
    /// As it was before the peer's start.
    relay: Relay,
    /// A start can take as long as a thousand runs, and every conversation with the step needs it.
    result: OnceCell<Restarted>,
}

struct Restarted {
    /// The target's time, with which the peer has begun.
    at: Instant,
    kernel: Option<Rc<Kernel>>,
    relay: Relay,
}

impl Session {
    /// Starts the peer, and notes whether it has loaded a library with hooks.
    pub fn start_peer(&mut self, launch: Launch) -> Result<(), PeerFailure> {
        let relay = self.world.relay.clone();
        self.launch_peer(&launch, false)?;
        if self.world.relay.has_hooks {
            let result = OnceCell::new();
            self.world.relay.restart = Some(Rc::new(Restart { launch, relay, result }));
        }
        Ok(())
    }

    /// Says whether that has changed anything.
    pub fn hold_plaintext(&mut self) -> bool {
        if !self.has_peer() || !self.world.relay.has_hooks {
            return false;
        }
        let Some(restart) = self.world.relay.restart.take() else {
            return self.with_peer(|session| session.peer.kernel.hold_plaintext());
        };
        let at = self.world.kernel.now();
        if let Some(known) = restart.result.get().filter(|it| it.at == at) {
            self.world.relay.rewind(&known.relay);
            (self.world.peer, self.peer.is_current) = (known.kernel.clone(), false);
            return true;
        }
        self.world.relay.rewind(&restart.relay);
        let printed = self.run.peer_output.len();
        // It has started once. If it fails now, it is gone like any peer that ends.
        let _ = self.launch_peer(&restart.launch, true);
        // What it prints as it starts has been shown.
        self.run.peer_output.truncate(printed);
        if !self.outside.tainted {
            self.save_peer();
            let (kernel, relay) = (self.world.peer.clone(), self.world.relay.clone());
            restart.result.get_or_init(|| Restarted { at, kernel, relay });
        }
        true
    }
}
