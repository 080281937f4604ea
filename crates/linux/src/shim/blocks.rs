//! Numbers the blocks that have breakpoints as edges, beside those that the shim counts.

use statewalk_machine::Breakpoints;
use statewalk_model::Hit;

use super::Coverage;

impl Coverage {
    /// Adds the blocks that any process has reached since the last call to [`Self::hits`].
    pub fn collect_blocks(&mut self, breakpoints: &mut Breakpoints) {
        for (path, count) in breakpoints.modules().skip(self.first_blocks.len()) {
            let first = self.first_edge((Some(path.to_owned()), count as u32));
            self.first_blocks.push(first);
        }
        breakpoints.take(|module, block| {
            self.hits.push(Hit { edge: self.first_blocks[module] + block as u32, count: 1 })
        });
    }

    /// Leaves breakpoints on just the blocks whose edges are not `known`.
    pub fn retire_blocks(&self, breakpoints: &mut Breakpoints, known: impl Fn(u32) -> bool) {
        breakpoints.retire(|module, block| {
            self.first_blocks.get(module).is_some_and(|first| known(first + block as u32))
        });
    }
}
