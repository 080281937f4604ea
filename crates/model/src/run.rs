//! What was observed while steps were played.

use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::abi::Comparison;
use crate::{Failure, Flight, Missing, Rounds, Side, StateChange, Step, Traffic};

/// About how many nanoseconds one unit of fuel adds to [`Run::cost`].
pub const FUEL_COST: u64 = 5;

/// An edge that was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hit {
    /// Below the number of edges in all code loaded so far, which grows on `dlopen`.
    pub edge: u32,
    /// How often, modulo 256. Never 0.
    pub count: u8,
}

/// How often the edges of one program or library were taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModuleCounts {
    /// Its file.
    pub path: PathBuf,
    /// For each edge, the conversations that took it. Start-up counts as one.
    pub counts: Vec<u32>,
}

/// How much a step may cost before the runner stops it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// A step that burns more than this fuel, maps megabytes or changes process, ends as [`Outcome::Cut`].
    /// Such a step can cost as much as a thousand others, so the search rations them. A
    /// sanitizer is stopped at the first line of its report: see `Runner::finish_report`.
    Quick {
        /// The fuel for each step.
        fuel: u64,
    },
    /// The target's [`Limits`](crate::Limits).
    #[default]
    Full,
    /// Ten times the fuel of `Full`, and far more for a step that shows progress. This tells a
    /// hang from a slow step.
    Patient,
}

/// How to play a run. No option changes what the target does within its budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunOptions {
    /// The budget.
    pub effort: Effort,
    /// Whether to fill [`Run::comparisons`].
    pub comparisons: bool,
    /// Whether to keep all that a transcript shows.
    pub output: bool,
    /// Whether the run is cut at the edges that have been marked as dead ends.
    pub stops_at_dead_ends: bool,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// Every step was played and the target is waiting for more.
    #[default]
    Completed,
    /// The target ended by itself, with this status as a shell reports it, and that is no finding.
    Exited(i32),
    /// The last step was stopped for its cost, or at a dead end. Its coverage is what it had reached by then.
    Cut,
    /// A suspected finding.
    Failed(Failure),
}

/// One step's share of a [`Run`]. The ranges index the run's lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepRecord {
    /// Its edges.
    pub hits: Range<usize>,
    /// Its changes of state.
    pub states: Range<usize>,
    /// What the target sent, on any connection.
    pub reply: Range<usize>,
    /// Who got that, and what the target dialled.
    pub traffic: Traffic,
    /// The paths that the target looked up in vain, by a name from the step's message.
    pub missing: Vec<Missing>,
    /// What the target printed.
    pub output: Range<usize>,
    /// What the peer printed.
    pub peer_output: Range<usize>,
    /// The flight that it forwarded, as that came.
    #[serde(skip)]
    pub flight: Option<Rc<Flight>>,
    /// The most that the target reported with `statewalk_progress`.
    pub progress: u64,
    /// What the target compared.
    pub comparisons: Range<usize>,
    /// The step did nothing, as its connection was closed or no flight was waiting.
    pub skipped: bool,
    /// The target has closed or refused the step's connection.
    pub closed: bool,
    /// The step would have opened a connection, but no socket is there or can be reached.
    pub is_unreached: bool,
    /// Bytes sent on the step's connection that the target has not read.
    pub unread: usize,
    /// The system call that a `fail` step made fail in it, and the error.
    #[serde(skip)]
    pub failed_call: Option<(&'static str, &'static str)>,
    /// The nanoseconds of a `wait` that did not pass, as the target's timers cost too much.
    pub unwaited: u64,
    /// The fuel that it burnt, system calls, mapped memory and changes of process included.
    pub fuel: u64,
    /// The bytes of writable memory that it asked the kernel for.
    pub reserved: u64,
    /// How far it got, if it is a `repeat`.
    pub rounds: Option<Box<Rounds>>,
}

/// The steps that were played from a snapshot. The snapshot's own steps are not in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// How it ended.
    pub outcome: Outcome,
    /// The edge at which it was cut, if that is a dead end.
    pub dead_end: Option<u32>,
    /// One record for each step, up to the one that ended the run.
    pub steps: Vec<StepRecord>,
    /// Coverage, counted anew for each step.
    pub hits: Vec<Hit>,
    /// The changes of the watched variables, in order.
    pub states: Vec<StateChange>,
    /// What the target sent.
    pub replies: Vec<u8>,
    /// The target's standard output and error.
    pub output: Vec<u8>,
    /// The same of the peer.
    pub peer_output: Vec<u8>,
    /// Failed comparisons, if asked for.
    pub comparisons: Vec<Comparison>,
    /// What a sanitizer wrote, without symbols, or a check's evidence.
    pub report: Vec<u8>,
    /// The messages that were delivered.
    pub messages: u64,
    /// About the nanoseconds that the run took, from its fuel, calls and pages: never from a
    /// clock, so that schedules which use it repeat.
    pub cost: u64,
    /// Whether the target has exited, with no signal or failing call to explain that.
    pub has_exited: bool,
    /// The CPU timer interrupted the target, so the run may not repeat. Keep nothing from it.
    pub tainted: bool,
}

impl Run {
    /// Whether it ended at once, as the target did not start with its variant.
    pub fn has_failed_start(&self) -> bool {
        matches!((self.outcome, &self.steps[..]), (Outcome::Exited(_), [only]) if only.skipped)
    }

    /// What the target was given when `steps` made this run, in steps that need no peer.
    pub fn literal(&self, steps: &[Step]) -> Vec<Step> {
        let literal = |(step, record): (&Step, &StepRecord)| match step {
            Step::Forward(edit) => {
                record.flight.as_ref().filter(|flight| flight.to == Side::Target)?.edited(edit)
            }
            _ => (!step.is_live()).then(|| step.clone()),
        };
        steps.iter().zip(&self.steps).filter_map(literal).collect()
    }
}
