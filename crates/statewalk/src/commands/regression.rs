//! `replay` on a folder: a line for each finding or conversation, and one exit status for all.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use statewalk_campaign::Campaign;
use statewalk_conversation::{MAX_FILES, SeedFormat, read_seeds};
use statewalk_engine::Ignored;
use statewalk_model::text::{counted, grouped, quoted};

use super::outcome::{self, Outcome};
use super::replay::ReplayArgs;
use crate::output;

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
    let mut outcomes = Vec::new();
    for case in &cases {
        let failures =
            if case.is_dir() { Campaign::failure_folders(case)? } else { vec![case.clone()] };
        let played = failures.iter().map(|it| (it, outcome::quietly(it, args, ignored)));
        // A finding is as bad as the worst of its failures, and the first of those stands for it.
        let Some((path, worst)) = played.min_by_key(|(_, outcome)| outcome.rank()) else {
            continue;
        };
        output::print(&worst.line(if matches!(worst, Outcome::Passed) { case } else { path }));
        outcomes.push(worst);
    }
    let count = |label: &str| outcomes.iter().filter(|it| it.label() == label).count() as u64;
    let [ok, failed, diverged, known, errors] =
        ["ok", "FAILED", "DIVERGED", "ignored", "ERROR"].map(count);
    let mut doubts =
        if diverged > 0 { format!(", {} diverged", grouped(diverged)) } else { String::new() };
    doubts.extend((count("lead") > 0).then(|| format!(", {}", counted(count("lead"), "lead"))));
    let [all, ok, failures, known, unplayed] =
        [cases.len() as u64, ok, failed, known, errors].map(grouped);
    output::print(&format!(
        "\n{all} in all: {ok} ok, {failures} failed, {known} ignored, {unplayed} not played{doubts}"
    ));
    outcome::conclude(&outcomes, args)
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
