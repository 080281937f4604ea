//! What the search needs of a runner.

use statewalk_conversation::Step;
use statewalk_runner::{Run, RunOptions, Runner};

/// Plays steps from snapshots, as a [`Runner`] does.
pub trait Player {
    /// The target as some steps left it.
    type Snapshot;

    /// The snapshot after `steps`, if the target survives them.
    fn snapshot(&mut self, steps: &[Step]) -> Option<Self::Snapshot>;

    /// Rewinds to `from` and plays `steps`.
    fn run(&mut self, from: &Self::Snapshot, steps: &[Step], options: RunOptions) -> &Run;
}

impl Player for Runner {
    type Snapshot = statewalk_runner::Snapshot;

    fn snapshot(&mut self, steps: &[Step]) -> Option<Self::Snapshot> {
        Runner::snapshot(self, steps)
    }

    fn run(&mut self, from: &Self::Snapshot, steps: &[Step], options: RunOptions) -> &Run {
        Runner::run(self, from, steps, options)
    }
}
