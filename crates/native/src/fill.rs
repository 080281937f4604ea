//! The `fill` step on the real kernel, whose buffers are not quite those of the emulated one.

use statewalk_conversation::{Connection, Step};
use statewalk_model::text::counted;

use crate::plan::Move;
use crate::player::{Player, Stop};
use crate::settling::QUICK_LOOK_PERIOD;

/// A message is sent at most so many times as often as in the emulated run. Linux enlarges the
/// send buffer of a connection that has carried much.
const MOST_EXCESS: usize = 8;

impl Player<'_> {
    /// Sends `bytes` again and again, for as long as that adds to what stalled clients have not
    /// read. The emulated run took so many `times`.
    pub(crate) fn fill(
        &mut self,
        made: &Move,
        connection: Connection,
        bytes: &[u8],
        times: usize,
    ) -> Result<(), Stop> {
        self.show(&Step::Fill);
        let mut backlog = self.channels.backlog();
        let Some(bytes) = self.send(connection, bytes) else { return Ok(()) };
        if made.is_held {
            return Ok(());
        }
        self.watch.pause.end();
        let (mut sent, mut was_full) = (1, false);
        let filled = loop {
            self.limits.renew(&self.threads);
            self.expect(made, made.sleep);
            if let Err(stop) = self.settle(QUICK_LOOK_PERIOD).and_then(|()| self.conclude()) {
                break Err(stop);
            }
            let is_full = std::mem::replace(&mut backlog, self.channels.backlog()) == backlog;
            // A late acknowledgement can hide one reply, so an early end needs a second look.
            let is_done = is_full && (was_full || sent >= times) || sent >= times * MOST_EXCESS;
            if is_done || !self.channels.send(connection, &bytes) {
                break Ok(());
            }
            (sent, was_full) = (sent + 1, is_full);
        };
        self.transcript.say(format!("  sent {}", counted(sent as u64, "time")));
        filled
    }
}
