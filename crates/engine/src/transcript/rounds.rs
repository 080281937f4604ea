//! The lines for a `repeat`: its first round and its last.

use std::ops::Range;

use statewalk_model::text::grouped;
use statewalk_model::{Rounds, Run, StepRecord, Variable};

use super::changes::describe_changes;
use super::{quote, traffic};

/// How the line begins that comes before the last of several rounds.
pub const LAST: &str = "  and so on, until round ";

pub fn lines(
    run: &Run,
    record: &StepRecord,
    rounds: &Rounds,
    variables: &[Variable],
) -> Vec<String> {
    let mut lines = vec!["  round 1:".to_owned()];
    lines.extend(traffic::dials(&record.traffic));
    for is_last in [false, true] {
        let part = |whole: &Range<usize>, last: usize| {
            if is_last { last..whole.end } else { whole.start..last }
        };
        if is_last && rounds.played > 1 {
            lines.push(format!("{LAST}{}:", grouped(rounds.played.into())));
        }
        let mut round =
            StepRecord { reply: part(&record.reply, rounds.last_reply), ..record.clone() };
        round.traffic.pieces.retain(|piece| round.reply.contains(&piece.bytes.start));
        lines.extend(quote(&run.output[part(&record.output, rounds.last_output)]));
        lines.extend(traffic::replies(run, &round));
        let changes = &run.states[part(&record.states, rounds.last_states)];
        lines.extend(describe_changes(changes, variables));
    }
    lines
}
