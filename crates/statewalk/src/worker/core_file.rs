//! Plays a failure once more, and hands its core file to the supervisor.

use anyhow::{Context, Result};
use statewalk_campaign::{Cause, Evidence};
use statewalk_conversation::Step;
use statewalk_runner::{Effort, RunOptions};

use super::{Session, send};
use crate::protocol::Message;

/// The bytes of the file in each message.
const PIECE: usize = 16 << 10;

pub fn send_core(session: &mut Session, steps: &[Step], expected: &Cause) -> Result<()> {
    let mut chosen = None;
    // In the order of `Session::examine`, so that this is the failure that was reported.
    for detailed in [true, false] {
        session.runner.watch_for_core();
        let options = RunOptions { effort: Effort::Patient, ..RunOptions::default() };
        session.run_fresh(steps, options, detailed)?;
        let Some(core) = session.runner.take_core() else { continue };
        chosen = Some(core);
        let Some(evidence) = Evidence::gather(&mut session.runner) else { break };
        if session.cause(&evidence).is_same_bug(expected) {
            break;
        }
    }
    let core = chosen.context("the target left no process to take a core file of")?;
    core.bytes.chunks(PIECE).for_each(|piece| send(&Message::CorePiece(piece.into())));
    send(&Message::CoreEnd { program: core.program.map(Into::into) });
    Ok(())
}
