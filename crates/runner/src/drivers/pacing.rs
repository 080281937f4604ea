//! Lets a moment pass when a live conversation over datagrams falls silent. A protocol such as QUIC
//! holds packets back for a few milliseconds, and would otherwise never go on.

use std::rc::Rc;

use statewalk_linux::Instant;
use statewalk_model::{Flight, Side, Step, Transport};

use crate::play::MILLISECOND;
use crate::session::Session;

/// Covers pacing and delayed acknowledgements. Timers for retransmission are left to `wait` steps.
const LONGEST_PAUSE: u64 = 50 * MILLISECOND;

#[derive(Clone, Copy, Default)]
pub(crate) struct Pacing {
    /// When the peer's next timer is due. It is kept here so that the peer need not be rewound.
    pub peer_deadline: Option<Instant>,
    /// The nanoseconds that have been waited since either side last sent anything.
    pub silence: u64,
}

impl Session {
    /// A `wait` until either side's next timer, if that is soon.
    pub fn pause_as_flight(&mut self) -> Option<Rc<Flight>> {
        let socket = self.driver.served().or(self.driver.dialled())?;
        let (kernel, pacing) = (&self.world.kernel, &mut self.world.relay.pacing);
        if !self.peer.is_wanted
            || socket.transport != Transport::Udp
            || pacing.silence >= LONGEST_PAUSE
        {
            return None;
        }
        let next = kernel.next_deadline().into_iter().chain(pacing.peer_deadline).min()?;
        let pause = Some(next.since(kernel.now())).filter(|&pause| pause <= LONGEST_PAUSE)?;
        // Pauses grow, so that a fast timer which sends nothing uses up few steps.
        let milliseconds = pause.max(2 * pacing.silence).div_ceil(MILLISECOND).max(1) as u32;
        pacing.silence += u64::from(milliseconds) * MILLISECOND;
        Some(Rc::new(Flight { to: Side::Target, step: Step::Wait { milliseconds } }))
    }
}
