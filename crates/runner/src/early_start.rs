//! A snapshot just before the target first looks at a file that variants change. Starting from it
//! saves the loader's and the sanitizer's work, and all those variants share its pages.

use std::rc::Rc;

use statewalk_model::{Outcome, Role, RunOptions, Setting, Variant};

use crate::StartFailure;
use crate::boot::{answer_first_backends, launch};
use crate::session::{Session, World};
use crate::variant::Origin;

/// Nanoseconds that a start from here takes beyond its run's cost.
pub(crate) const EARLY_COST: u64 = 1_500_000;
/// There is one for each set of changed files, and that is seldom more than one.
const MOST_KEPT: usize = 4;

pub(crate) struct EarlyStart {
    files: Vec<Vec<u8>>,
    world: World,
    output: Vec<u8>,
}

/// Whether the target runs as usual until it looks at one of the files that `variant` changes.
fn begins_as_usual(variant: &Variant) -> bool {
    let is_late = |setting: &Setting| match setting {
        Setting::Add { .. } | Setting::Edit { .. } => true,
        Setting::Create(file) => Variant::is_own_path(&file.path),
        Setting::Arguments(_) | Setting::Command(_) | Setting::Variable { .. } => false,
    };
    variant.settings.iter().all(is_late) && !variant.changed_files().is_empty()
}

impl Session {
    /// The snapshot from which `variant` starts, if it can. A replay takes the same way.
    pub fn early_start(&mut self, origin: &Origin, variant: &Variant) -> Option<Rc<EarlyStart>> {
        if !begins_as_usual(variant) || !matches!(origin.driver.role, Some(Role::Server(_))) {
            return None;
        }
        let (files, mut kept) = (variant.changed_files(), origin.early_starts.borrow_mut());
        if let Some(known) = kept.iter().find(|it| it.files == files) {
            return Some(known.clone());
        }
        let files: Vec<_> = files.into_iter().map(Vec::from).collect();
        // Neither a trial's impatience nor its trace may shape what all variants start from.
        let of_trial = (self.fuel_limit.take(), self.marker_trace.take());
        let launched = launch(self, &origin.target, origin.detailed, |session| {
            answer_first_backends(session);
            let Session { world, machine, outside, .. } = session;
            world.kernel.withhold(machine, outside, &files).ok_or(Outcome::Cut)?;
            session.run_until_idle().map(drop)
        });
        (self.fuel_limit, self.marker_trace) = of_trial;
        launched.ok().filter(|()| self.run.outcome == Outcome::Completed)?;
        let new =
            Rc::new(EarlyStart { files, output: self.run.output.clone(), world: self.save() });
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, new.clone());
        Some(new)
    }

    /// Begins the run of a start at `early`, with the files of `variant`.
    pub fn resume(&mut self, early: &EarlyStart, variant: &Variant) -> Result<(), StartFailure> {
        self.rewind(&early.world);
        self.begin(RunOptions { output: true, ..RunOptions::default() });
        self.outside.output.clone_from(&early.output);
        let applied = self.world.kernel.apply(&mut self.machine, &mut self.outside, variant);
        applied.ok_or_else(|| {
            self.finish(Ok(()));
            StartFailure::Load("a file of the variant cannot be changed or made".into())
        })
    }
}
