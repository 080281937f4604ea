//! Plays steps from snapshots.
#![allow(unused_variables)]

use statewalk_conversation::Step;

use crate::{PostMortem, Run, RunOptions, StartError, Startup, Target};

/// The target as some steps left it. Holding one keeps it alive past its eviction from the tree.
#[derive(Clone)]
pub struct Snapshot;

/// A started target. A process has one at a time: a second waits for the first to be dropped.
pub struct Runner;

impl Runner {
    /// Starts the target and runs it until it waits for input.
    pub fn start(target: &Target) -> Result<Self, Box<StartError>> {
        unimplemented!()
    }

    /// What was seen during start-up.
    pub fn startup(&self) -> &Startup {
        unimplemented!()
    }

    /// The edges in all code loaded so far. None means that the target is not instrumented.
    pub fn edge_count(&self) -> usize {
        unimplemented!()
    }

    /// The snapshot after `steps`, from the tree or by playing what the tree lacks. There is none
    /// if the target does not survive them. Taking a snapshot costs about as much as a run.
    pub fn snapshot(&mut self, steps: &[Step]) -> Option<Snapshot> {
        unimplemented!()
    }

    /// Rewinds to `from` and plays `steps`. Changing snapshots costs more than staying with one.
    pub fn run(&mut self, from: &Snapshot, steps: &[Step], options: RunOptions) -> &Run {
        unimplemented!()
    }

    /// Loads the target anew and plays `steps`, with no snapshot involved. With `detailed`, the
    /// sanitizer also records where memory was allocated and freed, which can move addresses.
    pub fn run_fresh(
        &mut self,
        steps: &[Step],
        options: RunOptions,
        detailed: bool,
    ) -> Result<&Run, Box<StartError>> {
        unimplemented!()
    }

    /// The run that was played last.
    pub fn last_run(&self) -> &Run {
        unimplemented!()
    }

    /// The thread that failed in the last run, if that run failed.
    pub fn post_mortem(&mut self) -> Option<PostMortem> {
        unimplemented!()
    }

    /// The system calls that the target has made in any run and that are not emulated.
    pub fn unsupported_calls(&self) -> Vec<String> {
        unimplemented!()
    }

    /// Starts the target and runs it until it exits, letting virtual time pass freely. This is
    /// how a conformance program is run. The run has one step, with everything that it printed.
    pub fn run_to_exit(target: &Target) -> Result<Run, Box<StartError>> {
        unimplemented!()
    }
}
