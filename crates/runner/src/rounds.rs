//! The `repeat` step. Each step of each round is played and checked as if it stood alone, and then
//! folded into one record, so that thousands of rounds take no more memory than two.

use statewalk_model::{Effort, Hit, Outcome, Repeat, Rounds, StepRecord};

use crate::action_log::Round;
use crate::drivers::sockets::ConnectionState;
use crate::session::{Session, StepResult};

/// The lengths of a run's lists.
#[derive(Clone, Copy)]
struct Marks {
    replies: usize,
    output: usize,
    states: usize,
    comparisons: usize,
}

/// The record of a `repeat` while it is played.
#[derive(Default)]
struct Folded {
    record: StepRecord,
    rounds: Rounds,
    /// How often each edge has been taken.
    counts: Vec<u8>,
}

impl Folded {
    fn add(&mut self, step: StepRecord, hits: impl Iterator<Item = Hit>) {
        for Hit { edge, count } in hits {
            let edge = edge as usize;
            self.counts.resize(self.counts.len().max(edge + 1), 0);
            self.counts[edge] = self.counts[edge].saturating_add(count);
        }
        let whole = &mut self.record;
        whole.fuel += step.fuel;
        whole.reserved = whole.reserved.wrapping_add(step.reserved);
        whole.unwaited = whole.unwaited.saturating_add(step.unwaited);
        whole.progress = whole.progress.max(step.progress);
        whole.skipped &= step.skipped;
        whole.traffic.pieces.extend(step.traffic.pieces);
        if self.rounds.played == 1 {
            whole.traffic.dialled.extend(step.traffic.dialled);
        }
    }
}

impl Session {
    /// Plays `repeat` as one step of the run, in which each step of a round has `fuel`. It ends
    /// early if a round does nothing, or `goes_on` says so after one.
    pub fn repeat(
        &mut self,
        repeat: &Repeat,
        fuel: u64,
        mut goes_on: impl FnMut(&mut Self) -> bool,
    ) -> StepResult {
        let (start, mut folded) = (self.marks(), Folded::default());
        let (mut last, mut played) = (start, Ok(()));
        folded.record.skipped = true;
        self.free_closed_numbers();
        for number in 1..=repeat.times {
            if number > 2 {
                self.forget_since(last);
                folded.record.traffic.pieces.retain(|it| it.bytes.start < last.replies);
            }
            (last, folded.rounds.played) = (self.marks(), number);
            match self.round(repeat, fuel, &mut folded) {
                Ok(true) if goes_on(self) => continue,
                ended => played = ended.map(drop),
            }
            break;
        }
        if let Some(action_log) = &mut self.action_log {
            action_log.round = None;
        }
        let (end, hits) = (self.marks(), &mut self.outside.coverage.hits);
        let first_hit = hits.len();
        let taken = (0..).zip(folded.counts).filter(|&(_, count)| count > 0);
        hits.extend(taken.map(|(edge, count)| Hit { edge, count }));
        self.run.steps.push(StepRecord {
            hits: first_hit..hits.len(),
            states: start.states..end.states,
            reply: start.replies..end.replies,
            output: start.output..end.output,
            comparisons: start.comparisons..end.comparisons,
            rounds: Some(Box::new(Rounds {
                last_reply: last.replies,
                last_output: last.output,
                last_states: last.states,
                ..folded.rounds
            })),
            ..folded.record
        });
        played
    }

    /// Says whether any step of the round has reached the target.
    fn round(&mut self, repeat: &Repeat, fuel: u64, folded: &mut Folded) -> StepResult<bool> {
        let (number, mut has_acted) = (folded.rounds.played, false);
        // The limits of cost are for the step as a whole. Only the hang budget is for each part.
        let most_fuel = match self.options.effort {
            Effort::Quick { fuel } => Some(fuel),
            Effort::Full | Effort::Patient => self.fuel_limit,
        };
        for template in &repeat.steps {
            if most_fuel.is_some_and(|most| folded.record.fuel > most) {
                return Err(Outcome::Cut);
            }
            if let Some(action_log) = &mut self.action_log {
                let (step, counter) = (self.run.steps.len(), repeat.counter.clone());
                let message = template.message().map(Vec::from);
                action_log.round = Some((Round { step, number, counter }, message));
            }
            let played = self.play_step(&repeat.counter.step_in(template, number), fuel);
            let record = self.run.steps.pop().unwrap_or_default();
            has_acted |= !record.skipped && !record.is_unreached && !template.is_modifier();
            let first_hit = record.hits.start;
            folded.add(record, self.outside.coverage.hits.drain(first_hit..));
            played?;
        }
        self.free_closed_numbers();
        Ok(has_acted)
    }

    /// Has each connection that a `close` has ended count as never opened.
    fn free_closed_numbers(&mut self) {
        let all = &mut self.world.connections;
        all.iter_mut()
            .filter(|it| it.client().is_none())
            .for_each(|it| *it = ConnectionState::Unused);
    }

    fn marks(&self) -> Marks {
        Marks {
            replies: self.outside.replies.len(),
            output: self.outside.output.len(),
            states: self.outside.states.changes.len(),
            comparisons: self.run.comparisons.len(),
        }
    }

    fn forget_since(&mut self, marks: Marks) {
        if let Some(action_log) = &mut self.action_log {
            action_log.forget_replies(self.outside.replies.len(), marks.replies);
        }
        self.outside.replies.truncate(marks.replies);
        self.outside.output.truncate(marks.output);
        self.outside.states.changes.truncate(marks.states);
        self.run.comparisons.truncate(marks.comparisons);
    }
}
