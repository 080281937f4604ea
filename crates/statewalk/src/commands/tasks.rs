//! Has a worker do one task, outside a campaign, and shows what it says meanwhile.

use anyhow::Result;
use indicatif::ProgressBar;
use statewalk_engine::Notice;
use statewalk_engine::tasks::Task;
use statewalk_model::Target;
use statewalk_model::text::counted;

use super::inputs;
use crate::output;

pub(super) fn show(notice: Notice) {
    match notice {
        Notice::Transcript(text) => output::print(&text),
        Notice::Note(text) => output::note(&text),
        Notice::Warning(text) => output::warning(&text),
        Notice::Progress(_) => {}
    }
}

pub(super) fn perform<T: Task<Event = ()>>(target: &Target, task: &T) -> Result<T::Output> {
    perform_with(target, task, show, Ok)
}

/// Also moves `bar`, which draws nothing unless standard error is a terminal.
pub(super) fn perform_with_bar<T: Task<Event = ()>>(
    target: &Target,
    task: &T,
    bar: &ProgressBar,
) -> Result<T::Output> {
    let on_notice = |notice| match notice {
        Notice::Progress(done) => bar.set_position(done),
        text => bar.suspend(|| show(text)),
    };
    perform_with(target, task, on_notice, Ok)
}

pub(super) fn perform_with<T: Task>(
    target: &Target,
    task: &T,
    on_notice: impl FnMut(Notice),
    on_event: impl FnMut(T::Event) -> Result<()>,
) -> Result<T::Output> {
    inputs::refuse_script(target)?;
    statewalk_engine::perform(target, task, on_notice, on_event)
}

/// `command` is the one that shows how the target failed.
pub(super) fn warn_of_failures(failures: u64, command: &str) {
    if failures > 0 {
        let failed = counted(failures, "conversation");
        output::warning(&format!(
            "the target failed in {failed}, which `statewalk {command}` can show"
        ));
    }
}
