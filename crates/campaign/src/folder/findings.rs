//! The folders of findings. Each holds its first failure, and in `others/` a folder like itself
//! for each failure of the same bug with another stack.

use std::fs;
use std::path::{Path, PathBuf};

use statewalk_symbols::Cause;

use super::baseline::{STANDING, StandingRecord};
use super::*;
use crate::{Counterpart, Finding, Inferred, Needs, OtherFailure, Recheck, Verdict};

/// Where a finding is written before it gets its name.
pub(super) const PARTIAL_FINDING: &str = ".partial-finding";
/// Within a finding's folder: all the files of a new form, until each has taken its place.
const REPLACEMENT: &str = ".replacement";

/// What has become of a failure that was given to a campaign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    /// It is a new finding.
    New,
    /// It has joined a finding that had ceased to fail.
    Reopened,
    /// It has joined a finding that still fails.
    Joined,
    /// A finding that still fails has one with the same stack.
    Known,
    /// Its finding has [`Campaign::MOST_FAILURES`] already.
    TooMany,
}

impl Campaign {
    /// How many failures one finding keeps.
    pub const MOST_FAILURES: usize = 256;

    /// The findings and the leads, by id.
    pub fn findings(&self) -> &[FindingSummary] {
        &self.findings
    }

    /// The folder of a finding.
    pub fn finding_folder(&self, finding: &FindingSummary) -> PathBuf {
        self.path.join(finding.folder())
    }

    /// The folders of all failures of the finding in `folder`, which is the first of them.
    pub fn failure_folders(folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut others = list(&folder.join(OTHERS))?;
        others.retain(|other| other.join(CAUSE).exists());
        others.sort_by_cached_key(|other| number_of(other));
        Ok([folder.into()].into_iter().chain(others).collect())
    }

    /// The finding that a failure with `cause` belongs to: one that still fails, if there is one.
    pub fn finding_of(&self, cause: &Cause) -> Option<&FindingSummary> {
        let same = self.findings.iter().filter(|it| it.causes().any(|own| own.is_same_bug(cause)));
        same.min_by_key(|it| (!it.is_open(), !it.causes().any(|own| own.is_same_failure(cause))))
    }

    /// The folder of the latest failure with the bug and the stack of `cause`.
    pub fn failure_folder(&self, cause: &Cause) -> Option<PathBuf> {
        let finding = self.finding_of(cause)?;
        let folder = self.finding_folder(finding);
        match finding.others.iter().rfind(|other| other.cause.is_same_failure(cause)) {
            Some(other) => Some(folder.join(&other.folder)),
            None => finding.cause.is_same_failure(cause).then_some(folder),
        }
    }

    /// Saves a failure, as a finding or in the finding that it belongs to.
    pub fn add_failure(&mut self, failure: &Finding) -> Result<Saved, Error> {
        let cause = &failure.cause;
        // Its owner may have moved the finding by now.
        let known = self.finding_of(cause).filter(|it| self.finding_folder(it).is_dir()).cloned();
        let (folder, saved) = match &known {
            None => {
                let (mut id, home) = (cause.id(), self.path.join(home_of(cause)));
                // A campaign folder that was moved away must not come back with only this in it.
                if cause.is_lead && !home.is_dir() {
                    fs::create_dir(&home).map_err(Error::io("create the folder", &home))?;
                }
                while home.join(&id).exists() {
                    id.push('_');
                }
                (home.join(id), Saved::New)
            }
            Some(finding) if finding.is_open() && self.failure_folder(cause).is_some() => {
                return Ok(Saved::Known);
            }
            Some(finding)
                if finding.is_open() && finding.causes().count() >= Self::MOST_FAILURES =>
            {
                return Ok(Saved::TooMany);
            }
            Some(finding) => {
                let others = self.finding_folder(finding).join(OTHERS);
                fs::create_dir_all(&others).map_err(Error::io("create the folder", &others))?;
                let folder = others.join(next_number(&list(&others)?).max(1).to_string());
                (folder, if finding.is_open() { Saved::Joined } else { Saved::Reopened })
            }
        };
        stored::write_folder(&self.path.join(PARTIAL_FINDING), &folder, files_of(failure, &folder))
            .map_err(Error::io("write", &folder))?;
        if let Some(finding) = known.filter(|_| saved == Saved::Reopened) {
            if finding.is_fixed() && finding.standing == Some(Standing::Known) {
                self.set_standing(&finding.id, Some(Standing::PartlyFixed))?;
            }
            let name = folder.file_name().unwrap_or_default().display();
            self.set_verdict(&finding.id, Verdict::Failing.because(format!("in {OTHERS}/{name}")))?;
        }
        self.reread(&folder).map(|()| saved)
    }

    /// Reads the finding again that has the failure in `folder`.
    fn reread(&mut self, folder: &Path) -> Result<(), Error> {
        let is_top = |above: &&Path| above.ancestors().nth(2) == Some(&self.path);
        let Some(top) = folder.ancestors().find(is_top) else { return Ok(()) };
        self.findings.retain(|finding| self.path.join(finding.folder()) != top);
        self.findings.extend(read_finding(top)?);
        self.findings.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(())
    }

    /// Records what the finding with `id` did when it was played again.
    pub fn set_verdict(&mut self, id: &str, recheck: Recheck) -> Result<(), Error> {
        let Some(index) = self.findings.iter().position(|finding| finding.id == id) else {
            return Ok(());
        };
        let folder = self.findings[index].folder();
        // Its owner may have moved it by now.
        if self.path.join(&folder).is_dir() {
            self.replace(folder.join(VERDICT), &stored::pretty(&recheck))?;
        }
        // With no detail, it is the first failure that is back: the one that the baseline has.
        let is_undone = recheck == Verdict::Failing.because("")
            && self.findings[index].standing == Some(Standing::PartlyFixed);
        self.findings[index].recheck = Some(recheck);
        if is_undone {
            self.set_standing(id, Some(Standing::Known))?;
        }
        Ok(())
    }

    /// Drops every verdict, as they were for another build. That of a difference stands until the
    /// two programs are compared again.
    pub fn forget_verdicts(&mut self) -> Result<(), Error> {
        for finding in self.findings.iter_mut().filter(|it| it.cause.kind != Counterpart::KIND) {
            let file = self.path.join(finding.folder()).join(VERDICT);
            if finding.recheck.take().is_some() && file.exists() {
                fs::remove_file(&file).map_err(Error::io("remove", &file))?;
            }
        }
        Ok(())
    }

    /// [`Self::replace_in`] for a failure of this campaign.
    pub fn replace_failure(&mut self, folder: &Path, failure: &Finding) -> Result<(), Error> {
        Self::replace_in(folder, failure)?;
        self.reread(folder)
    }

    /// Puts a failure in place of the one in `folder`: a smaller form, or the same in a new build.
    /// The first steps are kept as `original`. The folder replays wherever this is interrupted,
    /// and [`Self::open`] then finishes it.
    pub fn replace_in(folder: &Path, failure: &Finding) -> Result<(), Error> {
        finish_replacing(folder)?;
        let mut files: Vec<_> = files_of(failure, folder).collect();
        for (name, kept) in [(CONVERSATION, ORIGINAL), (EDITS, ORIGINAL_EDITS)] {
            let file = folder.join(name);
            if file.exists() && !folder.join(kept).exists() {
                let old = fs::read(&file).map_err(Error::io("read", &file))?;
                if files.iter().any(|new| new.0 == name && new.1 != old) {
                    files.push((kept, old));
                }
            }
        }
        // `statewalk minimize` holds no lock.
        let partial = folder.join(format!("{PARTIAL_FINDING}-{}", std::process::id()));
        stored::write_folder(&partial, &folder.join(REPLACEMENT), files.into_iter())
            .map_err(Error::io("write", folder))?;
        finish_replacing(folder)
    }

    /// What the failure in `folder` needs. With no record of that, it is what its other files tell.
    pub fn needs_of(folder: &Path) -> Result<Needs, Error> {
        if let Some(needs) = stored::read(&folder.join(NEEDS))? {
            return Ok(needs);
        }
        let verdict = stored::unless_damaged(stored::read::<Recheck>(&folder.join(VERDICT)))?;
        let has_passed = verdict.as_ref().is_some_and(|it| it.verdict == Verdict::Fixed);
        let is_open = verdict.is_none_or(|it| it.verdict == Verdict::Failing);
        let status =
            stored::unless_damaged(stored::read::<Status>(&folder.join("../..").join(STATUS)))?;
        let campaign_build = status.map(|it| it.build).filter(|build| is_open && !build.is_empty());
        let text = |name| stored::read_text(&folder.join(name)).map(Option::unwrap_or_default);
        let inferred = Inferred { campaign_build, has_passed, build_ids: Vec::new() };
        Ok(Needs::infer(&text(REPORT)?, &text(TRANSCRIPT)?, inferred))
    }

    /// Finishes what was interrupted. A finding with no record of its needs gets one now, while the
    /// status still tells which build it failed in.
    pub(super) fn complete_findings(&self) -> Result<(), Error> {
        for finding in folders(&self.path)?.iter().filter(|it| it.join(CAUSE).exists()) {
            for folder in Self::failure_folders(finding)? {
                finish_replacing(&folder)?;
                if !folder.join(NEEDS).exists() {
                    let needs = stored::pretty(&Self::needs_of(&folder)?);
                    stored::replace(&self.path, &folder.join(NEEDS), &needs)?;
                }
            }
        }
        Ok(())
    }
}

fn finish_replacing(folder: &Path) -> Result<(), Error> {
    let replacement = folder.join(REPLACEMENT);
    // Backwards, `original` takes its place before `conversation` does.
    for new in list(&replacement)?.iter().rev() {
        let file = folder.join(new.file_name().unwrap_or_default());
        fs::rename(new, &file).map_err(Error::io("write", &file))?;
    }
    let _ = fs::remove_dir(replacement);
    Ok(())
}

/// The files of a failure that is to be saved in `folder`.
fn files_of<'a>(
    failure: &'a Finding,
    folder: &Path,
) -> impl Iterator<Item = (&'a str, Vec<u8>)> + use<'a> {
    [
        (CONVERSATION, failure.conversation.to_string()),
        (REPORT, failure.report.clone()),
        (CAUSE, stored::pretty(&failure.cause)),
        (TARGET, stored::pretty(&failure.target.saved_in(folder))),
        (NEEDS, stored::pretty(&failure.needs)),
    ]
    .into_iter()
    .chain(failure.edits.iter().map(|edits| (EDITS, edits.to_string())))
    .chain(failure.attachments.iter().map(|(name, text)| (name.as_str(), text.clone())))
    .map(|(name, text)| (name, text.into()))
}

/// The folder of a campaign in which a failure with `cause` is kept.
pub(crate) fn home_of(cause: &Cause) -> &'static str {
    if cause.is_lead { LEADS } else { FINDINGS }
}

/// All that may be a finding or a lead in the campaign at `path`.
fn folders(path: &Path) -> Result<Vec<PathBuf>, Error> {
    Ok([list(&path.join(FINDINGS))?, list(&path.join(LEADS))?].concat())
}

pub(super) fn read_findings(path: &Path) -> Result<Vec<FindingSummary>, Error> {
    folders(path)?.iter().filter_map(|it| read_finding(it).transpose()).collect()
}

/// None for what is no finding: people keep notes among their findings, and rename them.
fn read_finding(folder: &Path) -> Result<Option<FindingSummary>, Error> {
    let Some((name, cause)) = folder.file_name().zip(stored::read(&folder.join(CAUSE))?) else {
        return Ok(None);
    };
    let mut others = Vec::new();
    for other in Campaign::failure_folders(folder)?.iter().skip(1) {
        let folder = other.strip_prefix(folder).unwrap_or(other).to_string_lossy().into();
        others
            .extend(stored::read(&other.join(CAUSE))?.map(|cause| OtherFailure { folder, cause }));
    }
    let recheck = stored::unless_damaged(stored::read(&folder.join(VERDICT)))?;
    let standing = stored::unless_damaged(stored::read(&folder.join(STANDING)))?;
    let standing = standing.map(|it: StandingRecord| it.standing);
    Ok(Some(FindingSummary { id: name.to_string_lossy().into(), cause, recheck, others, standing }))
}
