//! Stops runs at an edge that leads to a known failure, before the failure costs anything.

use std::path::PathBuf;

use rustc_hash::FxHashMap;
use statewalk_conversation::Step;
use statewalk_machine::edge_offsets;
use statewalk_model::RunOptions;

use crate::session::Session;
use crate::{Runner, Snapshot};

/// Where each module's file has its edges. Finding that out takes a pass over all its code.
#[derive(Default)]
pub(crate) struct EdgePlaces(FxHashMap<PathBuf, Vec<(u32, u64)>>);

impl Session {
    /// Puts a tripwire on each instruction that counts `edge`, if those can be found.
    fn add_tripwires(&mut self, edge: u32) {
        let mut first = 0;
        for (path, count) in self.outside.coverage.modules() {
            let own = edge.wrapping_sub(first);
            first += count as u32;
            let Some(path) = path.filter(|_| (own as usize) < count) else { continue };
            let file = self.outside.lasting_path(path);
            let places = (self.edge_places.0.entry(path.into()))
                .or_insert_with(|| edge_offsets(&file, count).unwrap_or_default());
            for &(_, offset) in places.iter().filter(|(number, _)| *number == own) {
                self.machine.tripwires.add(path, offset, edge);
            }
        }
    }
}

impl Runner {
    /// Of `edges`, makes the one that `steps` come to last a dead end, and returns it. A run with
    /// [`RunOptions::stops_at_dead_ends`] is cut there.
    pub fn mark_dead_end(
        &mut self,
        from: &Snapshot,
        steps: &[Step],
        options: RunOptions,
        edges: &[u32],
    ) -> Option<u32> {
        let options = RunOptions { stops_at_dead_ends: true, ..options };
        let (mut ahead, mut last) = (edges.to_vec(), None);
        ahead.iter().for_each(|&edge| self.session.add_tripwires(edge));
        // Each play stops at the first of those that are left.
        while !ahead.is_empty()
            && let Some(edge) = self.run(from, steps, options).dead_end
            && let Some(index) = ahead.iter().position(|&other| other == edge)
        {
            last = Some(ahead.swap_remove(index));
            self.clear_dead_end(edge);
        }
        ahead.into_iter().for_each(|edge| self.clear_dead_end(edge));
        last.inspect(|&edge| self.session.add_tripwires(edge))
    }

    /// Lets runs pass `edge` again.
    pub fn clear_dead_end(&mut self, edge: u32) {
        self.session.machine.tripwires.remove(edge);
    }
}
