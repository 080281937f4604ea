//! What a path has to do with a campaign, for those who only read.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use statewalk_symbols::Cause;

use super::*;

const RECORDS: [&str; 6] = [MARKER, STATUS, TARGET, STATE_MACHINE, STATE_TREE, SCHEDULE];
const STEPS: [&str; 4] = [CONVERSATION, EDITS, ORIGINAL, ORIGINAL_EDITS];
const DESCRIPTIONS: [&str; 11] = [
    REPORT,
    CAUSE,
    TARGET,
    NEEDS,
    TRANSCRIPT,
    VERDICT,
    "replay.py",
    "native.json",
    "trigger.txt",
    baseline::STANDING,
    crate::Counterpart::FILE,
];

/// The conversations that a campaign has kept.
pub struct SavedCorpus {
    /// Their files, oldest first.
    pub files: Vec<PathBuf>,
    /// The target that they are for, if it has started.
    pub target: Option<RecordedTarget>,
}

impl Campaign {
    /// How far below a named folder findings are looked for. This also ends a loop of links.
    pub const DEEPEST: usize = 8;

    /// Whether `path` is a campaign's folder.
    pub fn is_at(path: &Path) -> bool {
        path.join(MARKER).exists()
    }

    /// The conversation file that `path` stands for: itself, or the one in a finding's folder.
    pub fn conversation_file(path: &Path) -> PathBuf {
        if path.is_dir() { path.join(CONVERSATION) } else { path.into() }
    }

    /// The file of a finding's folder that holds it as edits of live flights, if there is one.
    pub fn edits_file(folder: &Path) -> Option<PathBuf> {
        Some(folder.join(EDITS)).filter(|file| file.is_file())
    }

    /// The folder with the findings, if `path` is a campaign's folder or is that folder itself.
    pub fn findings_folder(path: &Path) -> Result<Option<PathBuf>, Error> {
        if path.join(MARKER).exists() {
            return check_format(path).map(|()| Some(path.join(FINDINGS)));
        }
        let real = fs::canonicalize(path).map_err(Error::io("find", path))?;
        Ok((real.ends_with(FINDINGS) && real.with_file_name(MARKER).exists()).then(|| path.into()))
    }

    /// The transcript that was saved beside the conversation file of a finding.
    pub fn transcript_of(file: &Path) -> Result<Option<String>, Error> {
        stored::read_text(&file.with_file_name(TRANSCRIPT))
    }

    /// The target that was recorded for a conversation file of a finding or of a campaign.
    pub fn target_of(file: &Path) -> Result<Option<RecordedTarget>, Error> {
        let file = fs::canonicalize(file).map_err(Error::io("find", file))?;
        let beside = file.parent().filter(|folder| folder.join(CAUSE).exists());
        let above = file.ancestors().nth(2).filter(|folder| folder.join(MARKER).exists());
        beside.or(above).map_or(Ok(None), read_target)
    }

    /// The corpus of the campaign in `path`, which may be running, if that holds one.
    pub fn read_corpus(path: &Path) -> Result<Option<SavedCorpus>, Error> {
        if !path.join(MARKER).exists() {
            return Ok(None);
        }
        check_format(path)?;
        let target = read_target(&fs::canonicalize(path).map_err(Error::io("find", path))?)?;
        Ok(Some(SavedCorpus { files: files_in(&path.join(CORPUS))?, target }))
    }

    /// The cause that was recorded for the conversation file of a finding.
    pub fn cause_of(file: &Path) -> Result<Option<Cause>, Error> {
        stored::read(&file.with_file_name(CAUSE))
    }

    /// The causes in a finding's folder, a campaign, or the folders below `folder`.
    pub fn causes_in(folder: &Path) -> Result<Vec<Cause>, Error> {
        let (mut causes, mut seen) = (Vec::new(), HashSet::new());
        let mut waiting = VecDeque::from([(folder.to_path_buf(), 0)]);
        while let Some((folder, depth)) = waiting.pop_front() {
            if !seen.insert(fs::canonicalize(&folder).map_err(Error::io("find", &folder))?) {
                continue;
            }
            if let Some(cause) = Self::cause_of(&folder.join(CONVERSATION))? {
                causes.push(cause);
            } else if depth <= Self::DEEPEST {
                let members = list(&Self::findings_folder(&folder)?.unwrap_or(folder))?;
                let below = members.into_iter().filter(|path| path.is_dir() && !is_hidden(path));
                waiting.extend(below.map(|path| (path, depth + 1)));
            }
        }
        Ok(causes)
    }

    /// Whether writing `file` would change what a campaign or a finding is made of.
    pub fn owns(file: &Path) -> bool {
        let has_place = |file: &Path| {
            let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
            let Some(folder) = folder else { return false };
            let is_among = |names: &[&str]| names.iter().any(|name| file.ends_with(name));
            let holds_entries = [CORPUS, FATAL, SUSPECTS].iter().any(|name| folder.ends_with(name))
                && folder.with_file_name(MARKER).exists();
            (holds_entries && file.exists())
                || (is_among(&RECORDS) && folder.join(MARKER).exists())
                || ((is_among(&STEPS) || is_among(&DESCRIPTIONS)) && folder.join(CAUSE).exists())
        };
        // A link is written through, so both of its ends count.
        [std::path::absolute(file), file.canonicalize()].iter().flatten().any(|end| has_place(end))
    }

    /// The folder of a campaign, if `file` is one of those there that hold no steps.
    pub fn described_by(file: &Path) -> Option<&Path> {
        described_by(file, &RECORDS, MARKER)
    }

    /// The folder of a finding, if `file` is one of those there that hold no steps.
    pub fn finding_described_by(file: &Path) -> Option<&Path> {
        described_by(file, &DESCRIPTIONS, CAUSE)
    }
}

/// `folder` has no links in its path.
fn read_target(folder: &Path) -> Result<Option<RecordedTarget>, Error> {
    Ok(stored::read::<RecordedTarget>(&folder.join(TARGET))?.map(|target| target.found_in(folder)))
}

/// The folder of `file`, if that has one of `names` and lies beside `marker`.
fn described_by<'a>(file: &'a Path, names: &[&str], marker: &str) -> Option<&'a Path> {
    let describes = names.iter().any(|name| file.ends_with(name));
    let folder = file.parent().filter(|folder| describes && folder.join(marker).exists())?;
    Some(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
