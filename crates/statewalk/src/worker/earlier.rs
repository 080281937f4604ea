//! Reads what a campaign's folder holds, for a worker that carries on from there.

use std::ffi::OsString;
use std::path::Path;
use std::rc::Rc;

use statewalk_campaign::{Campaign, Secrets, build_of};
use statewalk_conversation::{Conversation, read_conversation};
use statewalk_search::Checkpoint;

use super::{Session, warn};
use crate::protocol::{Fuzz, Schedule};

/// After so many files that cannot be read, the others are passed over in silence.
const MOST_WARNINGS: usize = 5;

/// Each file is read when its turn comes. One that cannot be read, or `is_unfit`, gives no steps.
pub fn conversations<F: Fn(&Conversation) -> bool>(
    files: Vec<OsString>,
    secrets: Rc<Secrets>,
    is_unfit: F,
) -> impl ExactSizeIterator<Item = Conversation> + use<F> {
    let mut unread = 0;
    files.into_iter().map(move |file| {
        let read = read_conversation(file.as_ref()).inspect_err(|error| {
            unread += 1;
            if unread <= MOST_WARNINGS {
                warn(format!("an earlier entry is left out: {error}"));
            }
        });
        let read = read.map(|stored| Conversation { steps: secrets.reveal_steps(&stored.steps) });
        read.ok().filter(|steps| !is_unfit(steps)).unwrap_or_default()
    })
}

/// The build of the program, and of the libraries with coverage that it starts with.
pub fn build(session: &Session) -> String {
    let program = session.runner.startup().program.as_path();
    let modules = session.runner.edges_by_module().filter_map(|(path, _)| path);
    let paths = [program].into_iter().chain(modules.filter(|&path| path != program));
    let files: Vec<_> = paths.map(|path| session.runner.lasting_path(path)).collect();
    build_of(files.iter().map(AsRef::as_ref))
}

/// What must be the same for the paths of two state trees to mean the same.
pub fn basis(build: &str, session: &Session, task: &Fuzz) -> String {
    let (target, tree) = (&session.target, task.tree.options());
    let names = [&target.variables.block, &target.variables.add, &target.variables.only];
    let names = names.map(|names| names.join(",")).join(";");
    format!("{build} {} {} {} {names}", tree.repeats, tree.repeats_per_step, target.responses)
}

/// As much of the folder's schedule as holds for `basis`.
pub fn lessons(folder: &Path, basis: &str) -> Option<Checkpoint> {
    let read = Campaign::read_schedule::<Schedule>(folder);
    let mut saved =
        read.inspect_err(|error| warn(format!("the schedule begins anew: {error}"))).ok()??;
    saved.lessons.forget_corpus();
    if saved.basis != basis {
        saved.lessons.forget_target();
    }
    Some(saved.lessons)
}
