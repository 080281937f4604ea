//! Lets the search, which knows no runner, play with one.

use statewalk_model::{Role, Run, RunOptions, Step, Transport};
use statewalk_runner::Runner;
use statewalk_search::{Player, Surroundings};

pub struct RunnerPlayer<'a>(pub &'a mut Runner);

impl Player for RunnerPlayer<'_> {
    type Snapshot = statewalk_runner::Snapshot;

    fn snapshot(&mut self, steps: &[Step]) -> Option<Self::Snapshot> {
        self.0.snapshot(steps)
    }

    fn run(&mut self, from: &Self::Snapshot, steps: &[Step], options: RunOptions) -> &Run {
        self.0.run(from, steps, options)
    }

    fn mark_dead_end(
        &mut self,
        from: &Self::Snapshot,
        steps: &[Step],
        options: RunOptions,
        edges: &[u32],
    ) -> Option<u32> {
        self.0.mark_dead_end(from, steps, options, edges)
    }

    fn clear_dead_end(&mut self, edge: u32) {
        self.0.clear_dead_end(edge);
    }

    fn surroundings(&self, snapshot: &Self::Snapshot) -> Surroundings {
        let role = self.0.startup().role;
        Surroundings {
            heard: snapshot.heard().clone(),
            sockets: self.0.other_sockets(snapshot),
            sources: self.0.sources(),
            backends: if role.served().is_some() { snapshot.backends() } else { Vec::new() },
            signals: snapshot.signals(),
            threads: snapshot.thread_count(),
            has_connections: !matches!(role, Role::Harness | Role::Function),
            has_streams: match role {
                Role::Server(endpoint) | Role::Client(endpoint) => {
                    endpoint.transport != Transport::Udp
                }
                _ => role == Role::Inetd,
            },
        }
    }
}
