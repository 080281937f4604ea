//! Reads and checks what variants are made from: the files to vary, and samples of them.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use statewalk_model::text::{printable_line, quoted};
use statewalk_model::{Outcome, RunOptions, TrialStart, Variant};
use statewalk_search::variants::{Rules, SampleFile, VariedFile};

use crate::session::Session;
use crate::transcript;

const LARGEST_FILE: u64 = 1 << 20;
/// A folder may turn out to be a whole disk.
const MOST_ENTRIES: usize = 50_000;
const MOST_SAMPLES: usize = 300;
/// A folder with one of these is the top of a source tree, if it is at most so far above the program.
const TREE_MARKS: [&str; 6] = [".git", "README", "README.md", "COPYING", "LICENSE", "configure"];
const MOST_LEVELS: usize = 5;
const MOST_FILE_NAMES: usize = 200;

/// What the user has said of variants.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct VariantOptions {
    /// The files to vary, by their absolute paths.
    pub files: Vec<OsString>,
    /// Whether arguments are added.
    pub has_arguments: bool,
    /// The files and folders with samples. By default, the program's source tree.
    pub sources: Vec<OsString>,
    /// The user's own.
    pub given: Vec<Variant>,
    /// The settings that stay as they are.
    pub pinned: Vec<String>,
    /// What no variant may have.
    pub forbidden: Vec<String>,
}

impl VariantOptions {
    pub(super) fn rules(&self, session: &mut Session) -> Result<Rules> {
        self.given.iter().try_for_each(|variant| require_start(session, variant))?;
        let files = self.files.iter().map(|path| varied_file(session, path.as_ref()));
        Ok(Rules {
            files: files.collect::<Result<_>>()?,
            has_arguments: self.has_arguments,
            given: self.given.clone(),
            pinned: self.pinned.clone(),
            forbidden: self.forbidden.clone(),
        })
    }

    /// The files that the user has named, and those in its folders that look like a varied one.
    pub(super) fn samples(&self, session: &Session) -> Vec<SampleFile> {
        let mut sources: VecDeque<PathBuf> = self.sources.iter().map(Into::into).collect();
        if sources.is_empty() && !self.files.is_empty() {
            sources.extend(source_tree(&session.runner.startup().program));
        }
        let varied = || self.files.iter().map(Path::new);
        let is_sample = |path: &Path| {
            let is_alike =
                varied().any(|own| own.extension().is_some_and(|it| Some(it) == path.extension()));
            let is_marked = SampleFile::is_marked(&name_of(path));
            (is_alike || is_marked) && varied().all(|own| own != path)
        };
        let (mut samples, mut left) = (Vec::new(), MOST_ENTRIES);
        while let Some(path) = sources.pop_front().filter(|_| samples.len() < MOST_SAMPLES) {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            let mut entries: Vec<_> = entries.take(left).collect();
            left -= entries.len();
            entries.sort_by_key(fs::DirEntry::file_name);
            entries.retain(|entry| {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                !name_of(&entry.path()).starts_with('.') && (is_folder || is_sample(&entry.path()))
            });
            sources.extend(entries.iter().map(fs::DirEntry::path));
            let contents = read(&path).ok().filter(|contents| !contents.contains(&0));
            samples.extend(contents.map(|contents| SampleFile { name: name_of(&path), contents }));
        }
        samples
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let status = path.metadata()?;
    ensure!(status.is_file(), "it is no regular file");
    ensure!(status.len() <= LARGEST_FILE, "it is larger than 1 MiB");
    Ok(fs::read(path)?)
}

fn source_tree(program: &Path) -> Option<PathBuf> {
    let is_too_wide = |folder: &Path| {
        folder.parent().is_none() || Some(folder) == std::env::home_dir().as_deref()
    };
    let mut folders =
        program.ancestors().skip(1).take(MOST_LEVELS).take_while(|it| !is_too_wide(it));
    folders.find(|folder| TREE_MARKS.iter().any(|mark| folder.join(mark).exists())).map(Into::into)
}

fn varied_file(session: &mut Session, path: &Path) -> Result<VariedFile> {
    let (target, name) = (&session.target, quoted(path));
    let placed = target.placement(path).or(target.files.iter().rfind(|file| file.source == path));
    let (seen, host) =
        placed.map_or((path.into(), path.into()), |it| (it.path.clone(), it.source.clone()));
    let contents = read(&host).with_context(|| {
        format!("cannot vary {name}; give --vary a configuration file, or `arguments`")
    })?;
    let seen: PathBuf = seen.strip_prefix(&target.directory).unwrap_or(&seen).into();
    let (_, used) = session
        .watching_files(Vec::new(), |it| it.run_fresh(&[], RunOptions::default(), false).map(drop));
    let real = |path: &Path| path.canonicalize().ok();
    ensure!(
        used.read.iter().any(|read| real(&read.path) == real(&host)),
        "the target does not read {name} during start-up; give --vary the file that its command names"
    );
    Ok(VariedFile { path: seen.into_os_string().into_vec(), contents })
}

fn require_start(session: &mut Session, variant: &Variant) -> Result<()> {
    let run = session.run_fresh(
        &[variant.step()],
        RunOptions { output: true, ..RunOptions::default() },
        false,
    )?;
    ensure!(
        run.outcome == Outcome::Completed,
        "the target does not start with `{}`; correct that --variant, which replaces all the arguments after the program\n{}",
        printable_line(variant.to_string()),
        transcript::quote(&run.output).join("\n")
    );
    Ok(())
}

/// What the names of files have in the marker's place, where the target looked for one such as
/// `modules/MARKER.so`.
pub(super) fn file_names(trial: &TrialStart) -> Vec<String> {
    let mut names = Vec::new();
    for path in trial.missing.iter().map(|path| Path::new(OsStr::from_bytes(path))) {
        let pattern = name_of(path);
        let Some((start, end)) =
            pattern.split_once(TrialStart::MARKER).filter(|&it| it != ("", ""))
        else {
            continue;
        };
        let entries = path.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let middle = |name: String| Some(name.strip_prefix(start)?.strip_suffix(end)?.to_owned());
        names.extend(entries.filter_map(|entry| middle(name_of(&entry.path()))));
    }
    names.retain(|name| {
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it))
    });
    names.sort();
    names.dedup();
    names.truncate(MOST_FILE_NAMES);
    names
}
