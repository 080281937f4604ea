//! A snapshot in which one state variable has another value, to see whether anything reads it.

use crate::runner::{Runner, Snapshot};
use crate::session::Session;

impl Runner {
    /// `from`, but for the copy of `variable` that was last assigned. No conversation leads there,
    /// so what the target does in it is never a finding. There is none if that copy is gone.
    pub fn altered(&mut self, from: &Snapshot, variable: u32) -> Option<Snapshot> {
        self.session.rewind(&from.world);
        self.session.rewound_to = None;
        let Session { world, machine, outside, .. } = &mut self.session;
        world.kernel.alter(variable, &mut world.objects, machine, outside)?;
        Some(Snapshot::of(&mut self.session))
    }
}
