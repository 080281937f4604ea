//! What comes of replaying one failure or conversation, and the exit status of several.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use statewalk_campaign::{Campaign, Cause, Verdict, printable_line};

use super::errand::{converse, show};
use super::stored::Stored;
use crate::cli::ReplayArgs;
use crate::ignore::Ignored;
use crate::output::{self, quoted};
use crate::protocol::{Message, Task};
use crate::units::counted;

pub(super) enum Outcome {
    /// It did not fail. If it is a saved failure, that is proved to be fixed.
    Passed,
    /// It failed, in this way.
    Failed(String),
    /// A saved failure did not show, but this keeps that from proving anything.
    Diverged(String),
    Ignored(Box<Cause>),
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
            Self::Unplayed(_) => "ERROR",
        }
    }

    /// The worst is the least.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Failed(_) => 0,
            Self::Unplayed(_) => 1,
            Self::Diverged(_) => 2,
            Self::Ignored(_) => 3,
            Self::Passed => 4,
        }
    }

    /// Its line in a list, for the conversation at `path`.
    pub fn line(&self, path: &Path) -> String {
        let detail = match self {
            Self::Passed => String::new(),
            Self::Ignored(cause) => format!(": {cause}"),
            Self::Failed(text) | Self::Diverged(text) | Self::Unplayed(text) => format!(": {text}"),
        };
        printable_line(format!("{:<7} {}{detail}", self.label(), quoted(path)).as_bytes())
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
    let expected = stored.expected.clone();
    let folder = file.parent().filter(|folder| file == Campaign::conversation_file(folder));
    let edits = folder.and_then(Campaign::edits_file).filter(|_| expected.is_some());
    let mut played = if args.native.native {
        let show = if is_shown { output::print } else { |_: &str| {} };
        super::native::replay(file, stored, args, show)?
            .map(Box::new)
            .map_or(Played::Silent, Played::Failed)
    } else {
        emulated(stored, Some(file).filter(|_| edits.is_none()), args, is_shown)?
    };
    // Literal flights pass against any build with other nonces, whether it is fixed or not. And a
    // native replay cannot tell why a failure did not show.
    if matches!(played, Played::Silent) && expected.is_some() {
        let file = edits.as_deref().unwrap_or(file);
        let judged = Stored::read(file, &args.target, &args.options)
            .and_then(|stored| emulated(stored, Some(file), args, false));
        played = match judged.context("it did not fail, but cannot be played for a verdict")? {
            Played::Failed(cause) if args.native.native => Played::Judged(
                Verdict::Diverged,
                format!("under statewalk it still fails, with {cause}"),
            ),
            Played::Failed(cause) if is_shown => {
                output::print(&format!("but with live flights it fails: {cause}"));
                Played::Failed(cause)
            }
            judged => judged,
        };
    }
    let mut ignored = ignored.clone();
    Ok(match (played, expected) {
        (Played::Failed(cause), expected) => {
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
            } else {
                Outcome::Failed(cause.to_string())
            }
        }
        (Played::Silent | Played::Judged(Verdict::Fixed, _), _) | (_, None) => Outcome::Passed,
        (Played::Judged(..), Some(saved)) if ignored.covers(&saved) => {
            Outcome::Ignored(saved.into())
        }
        (Played::Judged(Verdict::Failing, how), Some(saved)) => {
            if is_shown {
                output::print(&printable_line(format!("but it fails {how}").as_bytes()));
            }
            Outcome::Failed(format!("{saved}, {how}"))
        }
        (Played::Judged(_, why), _) => Outcome::Diverged(why),
    })
}

enum Played {
    Failed(Box<Cause>),
    /// A saved failure did not show, and has this verdict and reason.
    Judged(Verdict, String),
    Silent,
}

/// Each has a worker of its own, as findings differ in their targets and one may kill its worker.
/// A saved failure that does not show gets a verdict if its `file` is given.
fn emulated(
    stored: Stored,
    file: Option<&Path>,
    args: &ReplayArgs,
    is_shown: bool,
) -> Result<Played> {
    let Stored { steps, target, expected } = stored;
    let file = file.filter(|_| expected.is_some()).map(std::path::absolute).transpose()?;
    let mut played = Played::Silent;
    let task = Task::Replay { steps: steps.clone(), expected, file: file.map(Into::into) };
    converse(&target, task, |message| {
        match message {
            Message::Failed(cause) => played = Played::Failed(cause),
            Message::Judged(recheck) => played = Played::Judged(recheck.verdict, recheck.detail),
            other if is_shown => show(other),
            Message::Warning(text) => output::note_once(&format!("warning: {text}")),
            _ => {}
        }
        Ok(())
    })?;
    if is_shown {
        let failure = if let Played::Failed(cause) = &played { Some(&**cause) } else { None };
        args.debugger.examine(&target, steps, failure)?;
    }
    Ok(played)
}
