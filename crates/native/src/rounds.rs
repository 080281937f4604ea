//! Folds the moves of a `repeat` step, of which a plan has every round, for a person to read.

use statewalk_runner::Round;

use crate::plan::Move;

/// Moves that follow each other in a plan.
pub enum Passage<'a> {
    /// One move, with its index in the plan.
    Single(usize, &'a Move),
    /// The rounds from `first` to the one with the number `last`, which all make these `moves`.
    Rounds { first: &'a Round, last: u32, moves: Vec<Move> },
}

/// `moves`, with rounds that do the same joined. Of those, each move is expected to get the
/// shortest reply and the longest sleep that it had in any.
pub fn passages(moves: &[Move]) -> Vec<Passage<'_>> {
    let (mut all, mut index) = (Vec::new(), 0);
    for round in moves.chunk_by(|one, next| one.round.is_some() && one.round == next.round) {
        let is_alike = |(known, new): (&Move, &Move)| {
            (&known.action, known.is_held, known.follows) == (&new.action, new.is_held, new.follows)
                // The round that fails has no reply, and the others must still wait for theirs.
                && (known.reply == 0) == (new.reply == 0)
        };
        match (&round[0].round, all.last_mut()) {
            (None, _) => all.push(Passage::Single(index, &round[0])),
            (Some(own), Some(Passage::Rounds { first, last, moves }))
                if (own.step, own.number) == (first.step, *last + 1)
                    && moves.len() == round.len()
                    && moves.iter().zip(round).all(is_alike) =>
            {
                *last = own.number;
                for (known, new) in moves.iter_mut().zip(round) {
                    known.reply = known.reply.min(new.reply);
                    known.sleep = known.sleep.max(new.sleep);
                    known.sleep_after_reply = known.sleep_after_reply.max(new.sleep_after_reply);
                }
            }
            (Some(first), _) => {
                all.push(Passage::Rounds { first, last: first.number, moves: round.into() });
            }
        }
        index += round.len();
    }
    all
}
