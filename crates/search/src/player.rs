//! What the search needs of a runner.

use statewalk_conversation::{Connection, Destination, Heard, Source, Step};
use statewalk_model::{OperatorSignal, Run, RunOptions};

/// What tells which mutations suit a snapshot.
#[derive(Clone, Debug)]
pub struct Surroundings {
    /// The target's last replies.
    pub heard: Heard,
    /// Its sockets other than the usual one.
    pub sockets: Vec<Destination>,
    /// The other addresses and ports that a client can come from.
    pub sources: Vec<Source>,
    /// The connections on which a backend can answer it, now or once it has dialled again.
    pub backends: Vec<Connection>,
    /// The signals of an operator that it takes.
    pub signals: Vec<OperatorSignal>,
    /// Its threads, in all its processes.
    pub threads: usize,
    /// Whether clients can come and go.
    pub has_connections: bool,
    /// Whether it writes to streams.
    pub has_streams: bool,
}

impl Default for Surroundings {
    fn default() -> Self {
        Self {
            heard: Heard::default(),
            sockets: Vec::new(),
            sources: Vec::new(),
            backends: Vec::new(),
            signals: Vec::new(),
            threads: 1,
            has_connections: true,
            has_streams: true,
        }
    }
}

/// Plays steps from snapshots, as the runner does.
pub trait Player {
    /// The target as some steps left it.
    type Snapshot;

    /// The snapshot after `steps`, if the target survives them.
    fn snapshot(&mut self, steps: &[Step]) -> Option<Self::Snapshot>;

    /// Rewinds to `from` and plays `steps`.
    fn run(&mut self, from: &Self::Snapshot, steps: &[Step], options: RunOptions) -> &Run;

    /// By default, those of a server with one thread that has said nothing.
    fn surroundings(&self, _snapshot: &Self::Snapshot) -> Surroundings {
        Surroundings::default()
    }

    /// Makes one of `edges`, which `steps` take, a dead end, and returns it. By default it cannot.
    fn mark_dead_end(
        &mut self,
        _from: &Self::Snapshot,
        _steps: &[Step],
        _options: RunOptions,
        _edges: &[u32],
    ) -> Option<u32> {
        None
    }

    /// Lets runs pass that edge again.
    fn clear_dead_end(&mut self, _edge: u32) {}
}
