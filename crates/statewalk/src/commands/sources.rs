//! Walks the files, folders, campaigns and findings that hold conversations.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use statewalk_campaign::Campaign;
use statewalk_conversation::{Found, ImportOptions, ReadError, Report, import_file, seed_files};
use statewalk_model::text::quoted;

use crate::output;

/// Work that is over sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);

/// A conversation, and where it is from.
pub struct Source<'a> {
    pub file: &'a Path,
    /// Counts the conversations of the file, from 1.
    pub number: usize,
    pub found: Found,
}

/// Calls `each` with every conversation at `path`.
/// `with_failures` adds a campaign's findings, and AFLNet's crashes and hangs.
pub fn read(
    path: &Path,
    options: &ImportOptions,
    with_failures: bool,
    mut each: impl FnMut(Source) -> Result<()>,
) -> Result<()> {
    refuse_description(path)?;
    let files = files(path, with_failures)?;
    let size = |file: &PathBuf| file.metadata().map_or(0, |file| file.len());
    let mut progress = Progress::new(files.iter().flatten().map(size).sum());
    let (mut taken, mut skipped) = (0, 0);
    for file in files {
        let (mut number, mut outcome) = (0, Ok(()));
        let read = file.and_then(|file| {
            import_file(&file, options, &mut |report| match report {
                Report::Read(bytes) => progress.advance(bytes),
                Report::Note(note) => {
                    progress.aside(|| output::note(&format!("note: {}: {note}", quoted(&file))));
                }
                Report::Found(found) if outcome.is_ok() => {
                    number += 1;
                    outcome = progress.aside(|| each(Source { file: &file, number, found }));
                }
                Report::Found(_) => {}
            })
        });
        outcome?;
        taken += number;
        match read {
            Err(error) if !path.is_dir() => return Err(error.into()),
            Err(error) => {
                skipped += 1;
                progress.aside(|| output::warning(&format!("a seed is left out: {error}")));
            }
            Ok(()) => {}
        }
    }
    match (taken, skipped) {
        (0, 0) => output::warning(&format!("{} holds no seeds", quoted(path))),
        (0, _) => bail!("no seed in {} can be read; mend them, or drop it", quoted(path)),
        _ => {}
    }
    Ok(())
}

/// Any file reads as one message, so a report would seem to show that its bug is fixed.
pub fn refuse_description(file: &Path) -> Result<()> {
    if let Some(folder) = Campaign::finding_described_by(file) {
        bail!("{} is no conversation; name its finding, {}", quoted(file), quoted(folder));
    }
    if let Some(folder) = Campaign::described_by(file) {
        bail!("{} is no conversation; name its campaign, {}", quoted(file), quoted(folder));
    }
    Ok(())
}

fn files(path: &Path, with_failures: bool) -> Result<Vec<Result<PathBuf, ReadError>>> {
    let of_finding = |folder: &Path| {
        let file = Campaign::conversation_file(folder);
        (folder.is_dir() && matches!(Campaign::cause_of(&file), Ok(Some(_)))).then_some(file)
    };
    if !path.is_dir() {
        return Ok(vec![Ok(path.into())]);
    } else if let Some(file) = of_finding(path) {
        return Ok(vec![Ok(file)]);
    } else if let Some(saved) = Campaign::read_corpus(path)? {
        let mut all: Vec<_> = saved.files.into_iter().map(Ok).collect();
        let findings = path.join("findings");
        if with_failures && findings.is_dir() {
            let is_saved = |file: &PathBuf| file.parent() != Some(&findings);
            all.extend(files(&findings, true)?.into_iter().flatten().filter(is_saved).map(Ok));
        }
        return Ok(all);
    }
    let members = seed_files(path, with_failures)?.into_iter();
    Ok(members.map(|member| member.or_else(|why| of_finding(&why.path).ok_or(why))).collect())
}

/// A bar on standard error, which indicatif draws only on a terminal.
struct Progress {
    start: Instant,
    total: u64,
    done: u64,
    bar: Option<ProgressBar>,
}

impl Progress {
    fn new(total: u64) -> Self {
        Self { start: Instant::now(), total, done: 0, bar: None }
    }

    fn advance(&mut self, bytes: u64) {
        self.done += bytes;
        if self.start.elapsed() >= PATIENCE {
            let style = || {
                ProgressStyle::with_template("reading {wide_bar} {bytes} of {total_bytes}")
                    .unwrap_or_else(|_| ProgressStyle::default_bar())
            };
            let bar = self.bar.get_or_insert_with(|| ProgressBar::new(0).with_style(style()));
            // A pipe has no size.
            bar.set_length(self.total.max(self.done));
            bar.set_position(self.done);
        }
    }

    /// Takes the bar away for what prints.
    fn aside<T>(&mut self, work: impl FnOnce() -> T) -> T {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
            self.start = Instant::now();
        }
        work()
    }
}
