//! Fresh starts of the target in other surroundings, which show what it needs of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use statewalk_conversation::Step;
use statewalk_linux::FileWatch;
use statewalk_model::{Run, RunOptions, Target};

use crate::{Runner, StartError};

/// What [`Runner::leave`] puts back.
#[must_use]
pub struct Usual(Target);

/// A change to what statewalk otherwise holds still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variation {
    /// This is added to [`Target::seed`].
    Seed(u64),
    /// The clocks start so many nanoseconds later.
    Clock(u64),
    /// Threads take their turns in another order.
    ThreadOrder,
}

impl Runner {
    /// Has fresh starts use `target`, which must be the same program, until [`Self::leave`].
    pub fn enter(&mut self, target: Target) -> Usual {
        Usual(std::mem::replace(&mut self.target, target))
    }

    /// Undoes [`Self::enter`].
    pub fn leave(&mut self, usual: Usual) {
        self.target = usual.0;
    }

    /// Whether the latest fresh start took its input where the first one did.
    pub fn has_usual_role(&self) -> bool {
        self.fresh_role == Some(self.startup().role)
    }

    /// Has each system call take `nanoseconds` longer by the target's clock.
    pub fn delay_calls(&mut self, nanoseconds: u64) {
        self.session.outside.call_delay = nanoseconds;
    }

    /// Watches the files that the target opens, until [`Self::end_file_watch`].
    pub fn watch_files(&mut self, watch: FileWatch) {
        self.session.outside.file_watch = Some(watch);
    }

    /// Gives `each` the path and the contents of every data file that the target has opened.
    /// Returns the other paths that it found to exist.
    pub fn end_file_watch(&mut self, each: impl FnMut(&Path, &[u8])) -> BTreeSet<PathBuf> {
        self.session.outside.end_file_watch(each)
    }

    /// Plays all `conversations` from one fresh start, and gives `each` their runs.
    pub fn run_each_fresh(
        &mut self,
        conversations: &[Vec<Step>],
        mut each: impl FnMut(&Run),
    ) -> Result<(), Box<StartError>> {
        self.restart(false)?;
        let start = self.session.save();
        for steps in conversations {
            self.session.rewind(&start);
            self.session.play(steps, RunOptions::default());
            each(&self.session.run);
        }
        Ok(())
    }
}
