//! Chooses runs to be played on a counterpart too. A message may get another answer there, and yet
//! take no new edge here.

use statewalk_model::{Outcome, Run};

use super::protocol::{Event, send};
use crate::board::Board;

/// Comparing one costs about as much as ten runs.
const PERIOD: u64 = 32;

/// Takes the run with `number`, whose steps `board` has.
pub fn offer(number: u64, run: &Run, board: &Board) {
    if number.is_multiple_of(PERIOD) && run.outcome == Outcome::Completed && !run.replies.is_empty()
    {
        send(Event::Sample(board.running()));
    }
}
