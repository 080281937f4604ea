//! Another campaign that this one starts from, and never writes to.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::findings::PARTIAL_FINDING;
use super::*;

/// In a campaign's folder: the names of the corpus's files that were the first to reach an edge or
/// a transition, one on each line.
const DISCOVERIES: &str = "discoveries.txt";
/// In a finding's folder: its [`Standing`].
pub(super) const STANDING: &str = "baseline.json";

/// What the baseline has to do with a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// It fails in the baseline.
    Known,
    /// It has ceased to fail in the baseline.
    Fixed,
    /// The baseline's failures of it are fixed, but there is another.
    PartlyFixed,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StandingRecord {
    pub standing: Standing,
}

/// A campaign to start from.
pub struct Baseline {
    /// Its folder.
    pub folder: PathBuf,
    /// The files of its corpus that reach all its edges and transitions between them.
    pub first: Vec<PathBuf>,
    /// The others.
    pub rest: Vec<PathBuf>,
    findings: Vec<FindingSummary>,
}

impl Baseline {
    /// Reads the campaign in `folder`, which may be running, for one that is written to `out`.
    pub fn read(folder: &Path, out: &Path) -> Result<Self, Error> {
        let saved = Campaign::read_corpus(folder)?.ok_or_else(|| Error::Missing(folder.into()))?;
        let real = folder.canonicalize().map_err(Error::io("find", folder))?;
        let out = std::path::absolute(out).map_err(Error::io("find", out))?;
        if out
            .ancestors()
            .find_map(|it| it.canonicalize().ok())
            .is_some_and(|it| it.starts_with(&real))
        {
            return Err(Error::InBaseline(folder.into()));
        }
        let names = stored::read_text(&folder.join(DISCOVERIES))?.unwrap_or_default();
        let names: HashSet<_> = names.split_whitespace().map(std::ffi::OsStr::new).collect();
        let is_first = |file: &PathBuf| {
            names.is_empty() || file.file_name().is_some_and(|name| names.contains(name))
        };
        let (first, rest) = saved.files.into_iter().partition(is_first);
        Ok(Self { folder: folder.into(), first, rest, findings: read_findings(folder)? })
    }
}

impl Campaign {
    /// Notes that the entry with `number` was the first to reach something.
    pub(super) fn add_discovery(&mut self, number: u64) -> Result<(), Error> {
        let file = self.path.join(DISCOVERIES);
        let opened = File::options().append(true).create(true).open(&file);
        let line = numbered(number) + "\n";
        opened.and_then(|mut it| it.write_all(line.as_bytes())).map_err(Error::io("write", &file))
    }

    /// A corpus from before such notes has every entry count as a discovery.
    pub(super) fn list_discoveries(&mut self, files: &[PathBuf]) -> Result<(), Error> {
        if self.path.join(DISCOVERIES).exists() {
            return Ok(());
        }
        let numbers = files.iter().filter_map(|file| number_of(file));
        self.replace(
            DISCOVERIES,
            &numbers.map(|number| numbered(number) + "\n").collect::<String>(),
        )
    }

    /// Whether the folder has what a search has learnt.
    pub fn has_schedule(&self) -> bool {
        self.path.join(SCHEDULE).exists()
    }

    /// Copies the findings of `baseline` that it lacks, and notes which are the baseline's.
    pub fn follow(&mut self, baseline: Option<&Baseline>) -> Result<(), Error> {
        let (from, inherited) =
            baseline.map_or((Path::new(""), &[][..]), |it| (&it.folder, &it.findings));
        let is_same = |one: &FindingSummary, other: &FindingSummary| {
            one.causes().any(|one| other.causes().any(|other| one.is_same_bug(other)))
        };
        for finding in inherited {
            let copy = self.path.join(finding.folder());
            if !copy.exists() && !self.findings.iter().any(|own| is_same(own, finding)) {
                self.copy_finding(&from.join(finding.folder()), &copy)?;
            }
        }
        self.findings = read_findings(&self.path)?;
        for own in self.findings.clone() {
            let same = inherited.iter().filter(|it| is_same(&own, it));
            let standing = same.map(|it| !it.is_open()).min().map(|is_fixed| match own.standing {
                _ if is_fixed => Standing::Fixed,
                Some(Standing::PartlyFixed) => Standing::PartlyFixed,
                _ => Standing::Known,
            });
            self.set_standing(&own.id, standing)?;
        }
        Ok(())
    }

    fn copy_finding(&self, from: &Path, to: &Path) -> Result<(), Error> {
        for failure in Self::failure_folders(from)? {
            let copy = to.join(failure.strip_prefix(from).unwrap_or(&failure));
            let copy: PathBuf = copy.components().collect();
            let mut files = Vec::new();
            // A link could bring any file of this machine into a folder that is then published.
            for file in list(&failure)?.iter().filter(|it| it.is_file() && !it.is_symlink()) {
                let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
                files.push((name, fs::read(file).map_err(Error::io("read", file))?));
            }
            files.retain(|(name, _)| name != STANDING);
            let files = files.iter().map(|(name, bytes)| (name.as_str(), bytes.clone()));
            fs::create_dir_all(copy.parent().unwrap_or(&copy))
                .and_then(|()| stored::write_folder(&self.path.join(PARTIAL_FINDING), &copy, files))
                .map_err(Error::io("write", &copy))?;
        }
        Ok(())
    }

    pub(super) fn set_standing(
        &mut self,
        id: &str,
        standing: Option<Standing>,
    ) -> Result<(), Error> {
        let finding = self.findings.iter_mut().find(|it| it.id == id && it.standing != standing);
        let Some(finding) = finding else { return Ok(()) };
        finding.standing = standing;
        let file = self.path.join(finding.folder()).join(STANDING);
        match standing {
            Some(standing) => {
                stored::replace(&self.path, &file, &stored::pretty(&StandingRecord { standing }))
            }
            None => fs::remove_file(&file).map_err(Error::io("remove", &file)),
        }
    }
}
