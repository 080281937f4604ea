//! `replay` on a folder: a line for each finding or conversation, and one exit status for all.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use statewalk_campaign::{Campaign, Cause, printable_line};
use statewalk_conversation::{MAX_FILES, SeedFormat, read_seeds};

use super::errand::converse;
use super::stored::Stored;
use crate::cli::ReplayArgs;
use crate::ignore::Ignored;
use crate::output::{self, quoted};
use crate::protocol::{Message, Task};
use crate::units::{counted, grouped};

/// As deep as `--ignore` looks, so that a folder which is played can also be ignored.
const DEEPEST: usize = Campaign::DEEPEST;

/// Whether `path` is a folder, and not that of one finding.
pub fn is_collection(path: &Path) -> bool {
    let file = Campaign::conversation_file(path);
    // A folder of conversations may well have one that is called `conversation`.
    let is_alone = || members(path).is_ok_and(|all| all.len() == 1 && file.is_file());
    path.is_dir() && matches!(Campaign::cause_of(&file), Ok(None)) && !is_alone()
}

pub fn replay(args: &ReplayArgs, ignored: &Ignored) -> Result<bool> {
    let mut cases = Vec::new();
    gather(&args.file, 0, &mut cases)?;
    // A campaign may have found nothing, but any other empty folder is likely the wrong one.
    ensure!(
        !cases.is_empty() || Campaign::findings_folder(&args.file)?.is_some(),
        "{} holds no finding and no conversation; name a campaign, a folder of them, or a file",
        quoted(&args.file)
    );
    let (mut passed, mut failed, mut known, mut unplayed) = (0, 0, 0, 0);
    for case in &cases {
        let (tally, label, detail) = match judge(case, args) {
            Ok(None) => (&mut passed, "ok", String::new()),
            Ok(Some(cause)) if ignored.covers(&cause) => {
                (&mut known, "ignored", format!(": {cause}"))
            }
            Ok(Some(cause)) => (&mut failed, "FAILED", format!(": {cause}")),
            Err(error) => {
                let text = format!("{error:#}");
                let headline = text.lines().next().unwrap_or_default();
                if headline != text {
                    output::note_once(&text);
                }
                (&mut unplayed, "ERROR", format!(": {headline}"))
            }
        };
        *tally += 1;
        output::print(&printable_line(format!("{label:<8}{}{detail}", quoted(case)).as_bytes()));
    }
    let [all, ok, failures, known, errors] =
        [cases.len() as u64, passed, failed, known, unplayed].map(grouped);
    output::print(&format!(
        "\n{all} in all: {ok} ok, {failures} failed, {known} ignored, {errors} not played"
    ));
    ensure!(unplayed == 0, "{} could not be played", counted(unplayed, "conversation"));
    Ok(failed > 0)
}

/// Adds the findings' folders and the conversation files below `folder`, in the order of names.
fn gather(folder: &Path, depth: usize, cases: &mut Vec<PathBuf>) -> Result<()> {
    let name = quoted(folder);
    ensure!(depth <= DEEPEST, "{name} is more than {DEEPEST} folders deep; name one further down");
    let findings = Campaign::findings_folder(folder)?;
    let members = members(findings.as_deref().unwrap_or(folder))?;
    let is_finding = |path: &Path| path.is_dir() && !is_collection(path);
    let may_have_notes = findings.is_some() || members.iter().any(|path| is_finding(path));
    for path in members {
        if is_collection(&path) {
            gather(&path, depth + 1, cases)?;
        } else if !(may_have_notes && is_note(&path)) {
            cases.push(path);
        }
        ensure!(cases.len() <= MAX_FILES, "{name} holds more than {MAX_FILES} files; choose fewer");
    }
    Ok(())
}

fn members(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)
        .and_then(|all| all.map(|member| Ok(member?.path())).collect::<Result<Vec<_>, _>>())
        .with_context(|| format!("cannot list {}", quoted(folder)))?;
    paths.retain(|path| {
        path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort();
    Ok(paths)
}

/// People keep notes among their findings, and any file at all reads as one message.
fn is_note(path: &Path) -> bool {
    let is_plain = || {
        read_seeds(path)
            .is_ok_and(|read| read.seeds.iter().all(|s| s.format == SeedFormat::Message))
    };
    let is_note =
        path.metadata().is_ok_and(|file| file.is_file() && (file.len() == 0 || is_plain()));
    if is_note {
        output::note(&format!("{} is taken for a note, and is not played", quoted(path)));
    }
    is_note
}

fn judge(case: &Path, args: &ReplayArgs) -> Result<Option<Cause>> {
    let failure = play(&Campaign::conversation_file(case), args)?;
    // Literal flights pass against any build with other nonces, whether it is fixed or not.
    let Some(edits) = Campaign::edits_file(case).filter(|_| failure.is_none()) else {
        return Ok(failure);
    };
    play(&edits, args).context("its literal flights pass, but its edits cannot be played")
}

/// Each has a worker of its own, as findings differ in their targets and one may kill its worker.
fn play(file: &Path, args: &ReplayArgs) -> Result<Option<Cause>> {
    // Opening a pipe would block for ever.
    ensure!(file.is_file(), "{} is missing, or is no regular file", quoted(file));
    let stored = Stored::read(file, &args.target, &args.options)?;
    if args.native.native {
        return super::native::replay(file, stored, args, |_| {});
    }
    let Stored { steps, target, expected, transcript } = stored;
    let mut failure = None;
    converse(&target, Task::Replay { steps, expected, transcript }, |message| {
        match message {
            Message::Failed(cause) => failure = Some(cause),
            Message::Warning(text) => output::note_once(&format!("warning: {text}")),
            _ => {}
        }
        Ok(())
    })?;
    Ok(failure)
}
