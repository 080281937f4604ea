//! What comes of replaying one failure or conversation, and the exit status of several.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use statewalk_campaign::{Campaign, Counterpart, Recheck, Verdict};
use statewalk_engine::tasks::replay::{Replay, Replayed};
use statewalk_engine::{Ignored, Notice};
use statewalk_model::text::{counted, printable_line, quoted};
use statewalk_symbols::Cause;

use super::replay::ReplayArgs;
use super::stored::Stored;
use super::tasks::{perform_with, show};
use crate::output;

pub(super) enum Outcome {
    /// It did not fail. If it is a saved failure, that is proved to be fixed.
    Passed,
    /// It failed, in this way.
    Failed(String),
    /// A saved failure did not show, but this keeps that from proving anything.
    Diverged(String),
    Ignored(Box<Cause>),
    /// It shows only what is worth a look.
    Lead(Box<Cause>),
    /// It could not be played, for this reason.
    Unplayed(String),
}

impl Outcome {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Passed => "ok",
            Self::Failed(_) => "FAILED",
            Self::Diverged(_) => "DIVERGED",
            Self::Ignored(_) => "ignored",
            Self::Lead(_) => "lead",
            Self::Unplayed(_) => "ERROR",
        }
    }

    /// The worst is the least.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Failed(_) => 0,
            Self::Unplayed(_) => 1,
            Self::Diverged(_) => 2,
            Self::Ignored(_) | Self::Lead(_) => 3,
            Self::Passed => 4,
        }
    }

    /// Its line in a list, for the conversation at `path`.
    pub fn line(&self, path: &Path) -> String {
        let detail = match self {
            Self::Passed => String::new(),
            Self::Ignored(cause) | Self::Lead(cause) => format!(": {cause}"),
            Self::Failed(text) | Self::Diverged(text) | Self::Unplayed(text) => format!(": {text}"),
        };
        printable_line(format!("{:<7} {}{detail}", self.label(), quoted(path)))
    }
}

/// Whether anything failed. It is an error if something could not be played, or proves nothing.
pub(super) fn conclude(outcomes: &[Outcome], args: &ReplayArgs) -> Result<bool> {
    let count = |is_wanted: fn(&&Outcome) -> bool| outcomes.iter().filter(is_wanted).count() as u64;
    let unplayed = count(|it| matches!(it, Outcome::Unplayed(_)));
    ensure!(unplayed == 0, "{} could not be played", counted(unplayed, "conversation"));
    let has_failed = count(|it| matches!(it, Outcome::Failed(_))) > 0;
    ensure!(
        has_failed || args.allow_diverged || count(|it| matches!(it, Outcome::Diverged(_))) == 0,
        "what diverged is not shown to be fixed; undo the difference that is named, or if you know \
         that it does not matter, add --allow-diverged"
    );
    Ok(has_failed)
}

/// Plays the failure or the conversation at `path`, and prints only warnings.
pub(super) fn quietly(path: &Path, args: &ReplayArgs, ignored: &Ignored) -> Outcome {
    let file = Campaign::conversation_file(path);
    let played = || {
        // Opening a pipe would block for ever.
        ensure!(file.is_file(), "{} is missing, or is no regular file", quoted(&file));
        play(&file, args, ignored, false)
    };
    played().unwrap_or_else(|error| {
        let text = format!("{error:#}");
        let headline = text.lines().next().unwrap_or_default();
        if headline != text {
            output::note_once(&text);
        }
        Outcome::Unplayed(headline.into())
    })
}

/// Plays `file`, with its transcript and report if it `is_shown`.
pub(super) fn play(
    file: &Path,
    args: &ReplayArgs,
    ignored: &Ignored,
    is_shown: bool,
) -> Result<Outcome> {
    let stored = Stored::read(file, &args.target, &args.options)?;
    super::disclosure::disclose_variant(&stored.steps.steps);
    if let Some(other) = args.against.counterpart(&stored.target, Counterpart::of(file)?)? {
        return super::difference::play(stored, other, args, ignored, is_shown);
    }
    let expected = stored.expected.clone();
    let folder = file.parent().filter(|folder| file == Campaign::conversation_file(folder));
    let edits = folder.and_then(Campaign::edits_file).filter(|_| expected.is_some());
    let mut played = if args.native.native {
        let show = if is_shown { output::print } else { |_: &str| {} };
        let cause = match args.debugger.gdb {
            true => super::native::debug(stored, args)?,
            false => super::native::replay(file, stored, args, show)?,
        };
        cause.map_or(Replayed::Passed, |cause| Replayed::Failed(cause.into(), String::new()))
    } else {
        emulated(stored, Some(file).filter(|_| edits.is_none()), args, is_shown)?
    };
    // Literal flights pass against any build with other nonces, whether it is fixed or not. And a
    // native replay cannot tell why a failure did not show.
    if matches!(played, Replayed::Passed) && expected.is_some() {
        let file = edits.as_deref().unwrap_or(file);
        let judged = Stored::read(file, &args.target, &args.options)
            .and_then(|stored| emulated(stored, Some(file), args, false));
        played = match judged.context("it did not fail, but cannot be played for a verdict")? {
            Replayed::Failed(cause, _) if args.native.native => Replayed::Judged(
                Verdict::Diverged.because(format!("under statewalk it still fails, with {cause}")),
            ),
            Replayed::Failed(cause, report) if is_shown => {
                output::print(&format!("but with live flights it fails: {cause}"));
                Replayed::Failed(cause, report)
            }
            judged => judged,
        };
    }
    let mut ignored = ignored.clone();
    Ok(match (played, expected) {
        (Replayed::Failed(cause, _), expected) => {
            match expected {
                Some(saved) if saved.may_be(&cause) => {
                    ignored.follow(&cause.clone().succeeding(&saved))
                }
                Some(saved) if is_shown => {
                    output::warning(&format!("the finding was saved as {saved}"))
                }
                _ => {}
            }
            if ignored.covers(&cause) {
                Outcome::Ignored(cause)
            } else if cause.is_lead {
                Outcome::Lead(cause)
            } else {
                Outcome::Failed(cause.to_string())
            }
        }
        (Replayed::Passed | Replayed::Judged(Recheck { verdict: Verdict::Fixed, .. }), _)
        | (_, None) => Outcome::Passed,
        (Replayed::Judged(..), Some(saved)) if ignored.covers(&saved) => {
            Outcome::Ignored(saved.into())
        }
        (Replayed::Judged(recheck), Some(saved)) if saved.is_lead => {
            output::note(&format!("the lead is not shown to be gone: {recheck}"));
            Outcome::Lead(saved.into())
        }
        (Replayed::Judged(Recheck { verdict: Verdict::Failing, detail: how }), Some(saved)) => {
            if is_shown {
                output::print(&printable_line(format!("but it fails {how}")));
            }
            Outcome::Failed(format!("{saved}, {how}"))
        }
        (Replayed::Judged(recheck), _) => Outcome::Diverged(recheck.detail),
    })
}

/// Each has a worker of its own, as findings differ in their targets and one may kill its worker.
/// A saved failure that does not show gets a verdict if its `file` is given.
fn emulated(
    stored: Stored,
    file: Option<&Path>,
    args: &ReplayArgs,
    is_shown: bool,
) -> Result<Replayed> {
    let Stored { steps, target, expected } = stored;
    let file = file.filter(|_| expected.is_some()).map(std::path::absolute).transpose()?;
    let task = Replay { steps, expected, file: file.map(Into::into) };
    let on_notice = |notice| match notice {
        _ if is_shown => show(notice),
        Notice::Warning(text) => output::note_once(&format!("warning: {text}")),
        _ => {}
    };
    let played = perform_with(&target, &task, on_notice, Ok)?;
    if is_shown {
        output::print(&match (&played, task.expected) {
            (Replayed::Failed(_, report), _) => format!("\n{}", report.trim_end()),
            (_, Some(expected)) => format!("\ndid not reproduce: {expected}"),
            (_, None) => "\nno finding".into(),
        });
        let failure = if let Replayed::Failed(cause, _) = &played { Some(&**cause) } else { None };
        args.debugger.examine(&target, task.steps, failure)?;
    }
    Ok(played)
}
