//! A panic or an exception, which the runtime of Go, Python or Java has printed.

use statewalk_model::{Check, Handling, Step, Trace};

use super::Violation;
use super::lab::Lab;
use crate::session::Session;

/// Enough rounds for their garbage to start a collection.
const MOST_ROUNDS: usize = 128;

/// Repeats `steps` while they leave descriptors behind. Python's asyncio prints the exception of a
/// task only when the garbage collector frees that task, and its connection with it.
pub(super) fn await_collection(lab: &mut Lab, steps: &[Step]) -> Option<()> {
    lab.leave()?;
    let mut held = lab.session.world.kernel.holdings().len();
    (0..MOST_ROUNDS).try_for_each(|_| {
        lab.round(steps)?;
        let before = std::mem::replace(&mut held, lab.session.world.kernel.holdings().len());
        (held > before).then_some(())
    })
}

impl Session {
    /// The evidence is all that the step has printed, and triage reads the trace in that.
    pub(super) fn find_trace(&self, step: &Step, has_exited: bool) -> Option<(Check, Violation)> {
        let output = self.outside.output.get(self.run.steps.last()?.output.clone())?;
        let trace = (!output.is_empty()).then(|| Trace::find(output))??;
        // A target may log what it is sent.
        step.message().and_then(Trace::find).is_none().then_some(())?;
        // A signal handler may stop a program by raising an exception.
        if self.world.is_excused && has_exited && trace.check == Check::Exception {
            return None;
        }
        let is_lead = match trace.handling {
            Handling::Uncaught => false,
            // A client, or a server of one client, may well give up after it has logged an error.
            _ if has_exited && self.checker.is_lasting => false,
            Handling::AtTop => !has_exited,
            Handling::Logged => true,
            Handling::Disconnect => return None,
        };
        let evidence = String::from_utf8_lossy(output).into();
        let found = Violation { is_lead, evidence, stacks: Vec::new() };
        self.checker.chosen.has(trace.check).then_some((trace.check, found))
    }
}
