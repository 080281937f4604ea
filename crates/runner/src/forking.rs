//! Plays a run in a forked copy of the process, as yFuzz does. It is here to be compared with.

use std::ops::Range;

use statewalk_conversation::Step;
use statewalk_machine::Forked;
use statewalk_model::{Hit, Outcome, RunOptions, StateChange, StepRecord};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::session::Session;

impl Session {
    /// Says whether the run has come back. One that fails, or finds a new module or variable, must
    /// be played here as well, since more than its record is needed then.
    pub fn play_in_child(&mut self, steps: &[Step], options: RunOptions) -> bool {
        let known =
            |it: &Self| (it.outside.coverage.edge_count(), it.outside.states.variables().len());
        match self.machine.fork() {
            Ok(Forked::Parent(answer)) => self.unpack(&mut answer.as_slice()).is_some(),
            Ok(Forked::Child(child)) => {
                let before = known(self);
                self.play(steps, options);
                child.answer(&self.pack().filter(|_| known(self) == before).unwrap_or_default());
                false
            }
            Err(_) => false,
        }
    }

    fn pack(&self) -> Option<Vec<u8>> {
        let (run, mut out) = (&self.run, Vec::new());
        let outcome = match run.outcome {
            Outcome::Completed => [0, 0],
            Outcome::Cut => [1, run.dead_end.map_or(0, |edge| u64::from(edge) + 1)],
            Outcome::Exited(status) => [2, status as u64],
            Outcome::Failed(_) => return None,
        };
        put(&mut out, [outcome, [run.messages, run.cost], [run.tainted.into(), 0]].into_iter());
        let plain = |step: &StepRecord| {
            let ends = [&step.hits, &step.states, &step.reply, &step.comparisons]
                .map(|it| [it.start, it.end].map(|at| at as u64));
            let numbers = [
                [step.skipped.into(), step.closed.into()],
                [step.unread as u64, step.fuel],
                [step.progress, 0],
                [0; 2],
            ];
            (step.flight.is_none() && step.failed_call.is_none() && step.unwaited == 0)
                .then_some([ends, numbers])
        };
        put(&mut out, run.steps.iter().map(plain).collect::<Option<Vec<_>>>()?.into_iter());
        put(&mut out, run.hits.iter().map(|hit| [hit.edge, hit.count.into()]));
        put(&mut out, run.states.iter().map(|it| [it.variable.into(), it.named.into(), it.value]));
        put(&mut out, run.replies.iter().copied());
        put(&mut out, run.comparisons.iter().copied());
        Some(out)
    }

    fn unpack(&mut self, rest: &mut &[u8]) -> Option<()> {
        let (run, variables) = (&mut self.run, self.outside.states.variables());
        let [outcome, totals, [tainted, _]]: [[u64; 2]; 3] = take(rest)?.try_into().ok()?;
        run.dead_end =
            outcome[1].checked_sub(1).filter(|_| outcome[0] == 1).map(|edge| edge as u32);
        run.outcome = match outcome {
            [0, _] => Outcome::Completed,
            [1, _] => Outcome::Cut,
            [_, status] => Outcome::Exited(status as i32),
        };
        ([run.messages, run.cost], run.tainted) = (totals, tainted != 0);
        let record = |[ends, [[skipped, closed], [unread, fuel], [progress, _], _]]: [[[u64; 2]; 4];
                          2]| {
            let [hits, states, reply, comparisons] =
                ends.map(|[start, end]| Range { start: start as usize, end: end as usize });
            let (skipped, closed, unread) = (skipped != 0, closed != 0, unread as usize);
            StepRecord {
                hits,
                states,
                reply,
                comparisons,
                skipped,
                closed,
                unread,
                fuel,
                progress,
                ..StepRecord::default()
            }
        };
        run.steps = take(rest)?.into_iter().map(record).collect();
        run.hits = take(rest)?
            .into_iter()
            .map(|[edge, count]: [u32; 2]| Hit { edge, count: count as u8 })
            .collect();
        let change = |[variable, named, value]: [i64; 3]| {
            let kind = variables.get(variable as usize)?.kind;
            Some(StateChange { variable: variable as u32, kind, named: named != 0, value })
        };
        run.states = take(rest)?.into_iter().map(change).collect::<Option<_>>()?;
        (run.replies, run.comparisons) = (take(rest)?, take(rest)?);
        run.report.clear();
        Some(())
    }
}

fn put<T: IntoBytes + Immutable>(out: &mut Vec<u8>, items: impl ExactSizeIterator<Item = T>) {
    out.extend(items.len().as_bytes());
    items.for_each(|item| out.extend(item.as_bytes()));
}

fn take<T: FromBytes>(rest: &mut &[u8]) -> Option<Vec<T>> {
    fn one<T: FromBytes>(rest: &mut &[u8]) -> Option<T> {
        let (item, after) = T::read_from_prefix(rest).ok()?;
        *rest = after;
        Some(item)
    }
    (0..one::<usize>(rest)?).map(|_| one(rest)).collect()
}
