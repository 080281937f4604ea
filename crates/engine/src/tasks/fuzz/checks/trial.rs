//! What is done with one conversation, to see whether a check objects to it.

use anyhow::Result;
use statewalk_conversation::{Conversation, Step};
use statewalk_model::{Check, Effort, OperatorSignal, Outcome, Run, RunOptions, Trace};
use statewalk_runner::Screened;
use statewalk_search::reshape::unfinished;

use super::super::suspects::Suspects;
use super::payloads::Payloads;
use crate::findings::minimize::needs_allocations;
use crate::findings::verdict::closes;
use crate::session::Session;

/// A step that takes more than this ends its trial.
pub const STEP_FUEL: u64 = 4_000_000;
pub const OPTIONS: RunOptions = RunOptions {
    effort: Effort::Quick { fuel: STEP_FUEL },
    comparisons: false,
    output: false,
    stops_at_dead_ends: false,
};

/// What is done with an entry.
#[derive(Clone, Copy)]
pub enum Trial {
    /// It is played to its end, and then its clients may leave.
    Ending {
        leaves: bool,
    },
    /// The operator signals the target after it.
    Signal(OperatorSignal),
    Experiment(Check),
    /// If it ends with a request in two parts, a third comes between them without end.
    Parts,
    /// Where it names a path or a command, it names a planted one instead.
    Payloads(Check),
}

impl Trial {
    pub fn play(
        self,
        session: &mut Session,
        steps: &[Step],
        payloads: &mut Payloads,
        suspects: &mut Suspects,
    ) -> Result<()> {
        // The experiments repeat a conversation, which a peer would not.
        let literal = steps
            .iter()
            .any(Step::is_live)
            .then(|| Some(session.play_whole(steps)?.literal(steps)));
        let steps =
            literal.as_ref().map_or(steps, |literal| literal.as_deref().unwrap_or_default());
        match self {
            Trial::Ending { leaves } => {
                return end(
                    session,
                    steps,
                    if leaves { closes(steps) } else { Vec::new() },
                    suspects,
                );
            }
            Trial::Signal(signal) => {
                return end(session, steps, vec![Step::Signal(signal)], suspects);
            }
            Trial::Experiment(check) => _ = experiment(session, steps, check, suspects)?,
            Trial::Parts => {
                for attempt in with_parts(session, steps).unwrap_or_default() {
                    if experiment(session, &attempt, Check::Flood, suspects)? {
                        break;
                    }
                }
            }
            Trial::Payloads(check) => {
                for attempts in payloads.for_entry(session, steps, check) {
                    for attempt in attempts {
                        if experiment(session, &attempt, check, suspects)? {
                            break;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl Session {
    /// Plays `steps` from the first snapshot.
    pub(super) fn play_whole(&mut self, steps: &[Step]) -> Option<&Run> {
        self.board.set_running(steps);
        let start = self.runner.snapshot(&[])?;
        Some(self.runner.run(&start, steps, OPTIONS))
    }
}

/// `steps` with each guess at a middle part, if only the last of their last two messages is answered.
fn with_parts(session: &mut Session, steps: &[Step]) -> Option<Vec<Vec<Step>>> {
    let [.., Step::Send { .. }, end @ Step::Send { connection, bytes }] = steps else {
        return None;
    };
    let [.., started, ended] = &session.play_whole(steps)?.steps[..] else { return None };
    (started.reply.is_empty() && !ended.reply.is_empty() && !ended.closed).then_some(())?;
    let attempt = |bytes| {
        [&steps[..steps.len() - 1], &[Step::Send { connection: *connection, bytes }, end.clone()]]
            .concat()
    };
    Some(unfinished(bytes).into_iter().map(attempt).collect())
}

/// Plays `steps` and then `ending`, and follows up whatever the cheap checks let pass.
fn end(
    session: &mut Session,
    steps: &[Step],
    ending: Vec<Step>,
    suspects: &mut Suspects,
) -> Result<()> {
    let whole = Conversation { steps: [steps, &ending].concat() };
    let Some(run) = session.play_whole(&whole.steps) else { return Ok(()) };
    let played = &steps[..steps.len().min(run.steps.len())];
    let lead =
        Trace::find(&run.output).map(|trace| trace.check).or(run.has_exited.then_some(Check::Exit));
    match (run.outcome, lead) {
        (Outcome::Failed(_), _) => suspects.judge(session, &whole, None),
        (_, Some(check)) if session.target.checks.has(check) => {
            _ = experiment(session, played, check, suspects)?
        }
        _ => {}
    }
    Ok(())
}

/// Says whether `check` finds anything in `steps`.
fn experiment(
    session: &mut Session,
    steps: &[Step],
    check: Check,
    suspects: &mut Suspects,
) -> Result<bool> {
    let checked = Conversation { steps: [steps, &[Step::Check(check)]].concat() };
    session.board.set_running(&checked.steps);
    match session.runner.screen(steps, check, STEP_FUEL) {
        Screened::Violation => {}
        Screened::Nothing => return Ok(false),
        Screened::Crash(steps) => {
            // One step has all the rounds, each of which had the fuel of a trial.
            session.board.set_running(&steps);
            if let Some(start) = session.runner.snapshot(&[]) {
                session.runner.run(&start, &steps, RunOptions::default());
                suspects.judge(session, &Conversation { steps }, None);
            }
            return Ok(false);
        }
    }
    if needs_allocations(check.name()) {
        session.run_detailed(&checked.steps, OPTIONS)?;
    } else {
        session.play_whole(&checked.steps);
    }
    suspects.judge(session, &checked, None);
    Ok(true)
}
