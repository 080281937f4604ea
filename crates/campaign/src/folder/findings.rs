//! The folders of findings.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::{Finding, Recheck};

/// Where a finding is written before it gets its name.
const PARTIAL_FINDING: &str = ".partial-finding";
/// Within a finding's folder: all the files of a smaller form, until each has taken its place.
const REPLACEMENT: &str = ".replacement";

impl Campaign {
    /// The findings, by id.
    pub fn findings(&self) -> &[FindingSummary] {
        &self.findings
    }

    /// The folder of a finding.
    pub fn finding_folder(&self, finding: &FindingSummary) -> PathBuf {
        self.path.join(FINDINGS).join(&finding.id)
    }

    /// The finding with the cause that has `key`, unless it has ceased to fail.
    pub fn open_finding(&self, key: &str) -> Option<&FindingSummary> {
        self.findings.iter().find(|known| known.cause.key == key && known.is_open())
    }

    /// Saves a finding. Returns nothing if one with the same cause is there, and still fails.
    pub fn add_finding(
        &mut self,
        finding: &Finding,
        target: &RecordedTarget,
    ) -> Result<Option<FindingSummary>, Error> {
        self.add_finding_with(finding, &[], target)
    }

    /// The same, with more files for its folder, each a name and a text.
    pub fn add_finding_with(
        &mut self,
        finding: &Finding,
        attachments: &[(String, String)],
        target: &RecordedTarget,
    ) -> Result<Option<FindingSummary>, Error> {
        if self.open_finding(&finding.cause.key).is_some() {
            return Ok(None);
        }
        let mut summary = FindingSummary::of(&finding.cause);
        while self.finding_folder(&summary).exists() {
            summary.id.push('_');
        }
        let folder = self.finding_folder(&summary);
        let records = [(CAUSE, stored::pretty(&finding.cause)), (TARGET, stored::pretty(target))];
        let files = files_of(finding, attachments).chain(records.map(|(n, text)| (n, text.into())));
        stored::write_folder(&self.path.join(PARTIAL_FINDING), &folder, files)
            .map_err(Error::io("write", &folder))?;
        self.findings.push(summary.clone());
        self.findings.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Some(summary))
    }

    /// Records what the finding with `id` did when it was played again.
    pub fn set_verdict(&mut self, id: &str, recheck: Recheck) -> Result<(), Error> {
        let folder = Path::new(FINDINGS).join(id);
        // Its owner may have moved it by now.
        if self.path.join(&folder).is_dir() {
            self.replace(folder.join(VERDICT), &stored::pretty(&recheck))?;
        }
        if let Some(finding) = self.findings.iter_mut().find(|finding| finding.id == id) {
            finding.recheck = Some(recheck);
        }
        Ok(())
    }

    /// Drops every verdict, as they were for another build.
    pub fn forget_verdicts(&mut self) -> Result<(), Error> {
        for finding in self.findings.iter_mut() {
            let file = self.path.join(FINDINGS).join(&finding.id).join(VERDICT);
            if finding.recheck.take().is_some() && file.exists() {
                fs::remove_file(&file).map_err(Error::io("remove", &file))?;
            }
        }
        Ok(())
    }

    /// Puts a smaller form of a finding in its folder, and keeps the first form as `original`.
    /// Both have one cause, so the folder replays wherever this is interrupted, and
    /// [`Self::open`] then finishes it.
    pub fn replace_with_minimized(
        folder: &Path,
        finding: &Finding,
        attachments: &[(String, String)],
    ) -> Result<(), Error> {
        finish_replacing(folder)?;
        let mut files: Vec<_> = files_of(finding, attachments).collect();
        for (name, kept) in [(CONVERSATION, ORIGINAL), (EDITS, ORIGINAL_EDITS)] {
            let file = folder.join(name);
            if file.exists() && !folder.join(kept).exists() {
                files.push((kept, fs::read(&file).map_err(Error::io("read", &file))?));
            }
        }
        // `statewalk minimize` holds no lock.
        let partial = folder.join(format!("{PARTIAL_FINDING}-{}", std::process::id()));
        stored::write_folder(&partial, &folder.join(REPLACEMENT), files.into_iter())
            .map_err(Error::io("write", folder))?;
        finish_replacing(folder)
    }
}

pub(super) fn finish_replacing(folder: &Path) -> Result<(), Error> {
    let replacement = folder.join(REPLACEMENT);
    // Backwards, `original` takes its place before `conversation` does.
    for new in list(&replacement)?.iter().rev() {
        let file = folder.join(new.file_name().unwrap_or_default());
        fs::rename(new, &file).map_err(Error::io("write", &file))?;
    }
    let _ = fs::remove_dir(replacement);
    Ok(())
}

/// The files of a finding that depend on its steps.
fn files_of<'a>(
    finding: &'a Finding,
    attachments: &'a [(String, String)],
) -> impl Iterator<Item = (&'a str, Vec<u8>)> {
    [(CONVERSATION, finding.conversation.to_string()), (REPORT, finding.report.clone())]
        .into_iter()
        .chain(finding.edits.iter().map(|edits| (EDITS, edits.to_string())))
        .chain(attachments.iter().map(|(name, text)| (name.as_str(), text.clone())))
        .map(|(name, text)| (name, text.into()))
}

pub(super) fn read_findings(path: &Path) -> Result<Vec<FindingSummary>, Error> {
    let mut findings = Vec::new();
    for folder in list(&path.join(FINDINGS))? {
        // People keep notes among their findings, and rename them.
        if let Some((name, cause)) = folder.file_name().zip(stored::read(&folder.join(CAUSE))?) {
            let recheck = stored::unless_damaged(stored::read(&folder.join(VERDICT)))?;
            findings.push(FindingSummary { id: name.to_string_lossy().into(), cause, recheck });
        }
    }
    Ok(findings)
}
