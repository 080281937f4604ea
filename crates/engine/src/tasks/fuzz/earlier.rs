//! Reads what a campaign's folder holds, for a worker that carries on from there.

use std::ffi::OsString;
use std::path::Path;
use std::rc::Rc;

use statewalk_campaign::{Campaign, Secrets};
use statewalk_conversation::{Conversation, read_conversation};
use statewalk_search::Checkpoint;

use super::protocol::{Options, Schedule};
use crate::outbox::warn;
use crate::session::Session;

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

/// What must be the same for the paths of two state trees to mean the same.
pub fn basis(build: &str, session: &Session, options: &Options) -> String {
    let (target, tree) = (&session.target, options.config.states);
    let names = [&target.variables.block, &target.variables.add, &target.variables.only];
    let names = names.map(|names| names.join(",")).join(";");
    format!("{build} {} {} {} {names}", tree.repeats, tree.repeats_per_step, target.responses)
}

/// As much of the folder's schedule as holds for `basis`.
pub fn checkpoint(folder: &Path, basis: &str) -> Option<Checkpoint> {
    let read = Campaign::read_schedule::<Schedule>(folder);
    let mut saved =
        read.inspect_err(|error| warn(format!("the schedule begins anew: {error}"))).ok()??;
    saved.checkpoint.forget_corpus();
    if saved.basis != basis {
        saved.checkpoint.forget_target();
    }
    Some(saved.checkpoint)
}

/// The file with the steps of the failure in `folder`: its live form, if there is a peer for that.
pub fn steps_file(folder: &Path, is_live: bool) -> OsString {
    let edits = Campaign::edits_file(folder).filter(|_| is_live);
    edits.unwrap_or_else(|| Campaign::conversation_file(folder)).into()
}
