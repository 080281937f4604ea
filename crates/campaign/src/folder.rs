//! The campaign folder. A reader sees every file and every finding whole or not at all.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use statewalk_conversation::Conversation;

use crate::{Cause, Error, Finding, FindingSummary, RecordedTarget, StateRecord, Status, dot};

/// The layout that this release writes.
const FORMAT: u32 = 1;

const MARKER: &str = "campaign.json";
const STATUS: &str = "status.json";
const TARGET: &str = "target.json";
const STATE_MACHINE: &str = "states.dot";
const STATE_TREE: &str = "state-tree.json";
const CORPUS: &str = "corpus";
const FINDINGS: &str = "findings";
const FATAL: &str = "fatal";
const CONVERSATION: &str = "conversation";
const EDITS: &str = "edits";
const ORIGINAL: &str = "original";
const ORIGINAL_EDITS: &str = "original-edits";
const REPORT: &str = "report.txt";
const CAUSE: &str = "cause.json";
const RECORDS: [&str; 5] = [MARKER, STATUS, TARGET, STATE_MACHINE, STATE_TREE];
const STEPS: [&str; 4] = [CONVERSATION, EDITS, ORIGINAL, ORIGINAL_EDITS];
const DESCRIPTIONS: [&str; 6] =
    [REPORT, CAUSE, TARGET, "transcript.txt", "replay.py", "native.json"];
/// Where a file and a finding are written before they get their names. The lock allows one writer.
const PARTIAL_FILE: &str = ".partial-file";
const PARTIAL_FINDING: &str = ".partial-finding";

#[derive(Serialize, Deserialize)]
struct Marker {
    format: u32,
}

/// The conversations that a campaign has kept.
pub struct SavedCorpus {
    /// Their files, oldest first.
    pub files: Vec<PathBuf>,
    /// The target that they are for, if it has started.
    pub target: Option<RecordedTarget>,
}

/// A campaign folder that this process alone writes to.
pub struct Campaign {
    path: PathBuf,
    /// The folder itself, locked for as long as it is open.
    _lock: File,
    hasher: RandomState,
    /// A hash of each file in the corpus, so that a seed that came from there is not saved again.
    corpus: HashSet<u64>,
    findings: Vec<FindingSummary>,
    next_entry: u64,
}

impl Campaign {
    /// How far below a named folder findings are looked for. This also ends a loop of links.
    pub const DEEPEST: usize = 8;

    /// Opens the campaign in `path`, or begins one if the folder is new or empty.
    pub fn open(path: &Path) -> Result<Self, Error> {
        fs::create_dir_all(path).map_err(Error::io("create the folder", path))?;
        let lock = File::open(path).map_err(Error::io("open", path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::Busy(path.into())),
            Err(TryLockError::Error(cause)) => return Err(Error::io("lock", path)(cause)),
        }
        let mut campaign = Self {
            path: path.into(),
            _lock: lock,
            hasher: RandomState::new(),
            corpus: HashSet::new(),
            findings: Vec::new(),
            next_entry: 0,
        };
        if path.join(MARKER).exists() {
            check_format(path)?;
        } else if list(path)?.iter().all(|entry| entry.ends_with(PARTIAL_FILE)) {
            campaign.replace(&path.join(MARKER), &json(&Marker { format: FORMAT }))?;
        } else {
            return Err(Error::Occupied(path.into()));
        }
        for folder in [path.join(CORPUS), path.join(FINDINGS)] {
            fs::create_dir_all(&folder).map_err(Error::io("create the folder", &folder))?;
        }
        let files = campaign.corpus_files()?;
        for file in &files {
            let text = fs::read(file).map_err(Error::io("read", file))?;
            campaign.corpus.insert(campaign.hasher.hash_one(text.as_slice()));
        }
        campaign.next_entry = next_number(&list(&path.join(CORPUS))?);
        campaign.findings = read_findings(path)?;
        Ok(campaign)
    }

    /// The status of the campaign in `path`, which may be running.
    pub fn read_status(path: &Path) -> Result<Status, Error> {
        if !path.join(MARKER).exists() {
            return Err(Error::Missing(path.into()));
        }
        check_format(path)?;
        let file = path.join(STATUS);
        let unstarted = Status { stability: 1.0, ..Status::default() };
        let status = if file.exists() { read_json(&file)? } else { unstarted };
        Ok(Status { findings: read_findings(path)?, ..status })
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

    /// Puts a smaller form of a finding in its folder, and keeps the first form as `original`.
    /// Both have one cause, so the folder replays wherever this is interrupted.
    pub fn replace_with_minimized(
        folder: &Path,
        finding: &Finding,
        attachments: &[(String, String)],
    ) -> Result<(), Error> {
        let partial = folder.join(format!("{PARTIAL_FILE}-{}", std::process::id()));
        let replace = |name: &str, content: &[u8]| {
            let file = folder.join(name);
            write_durably(&partial, content)
                .and_then(|()| fs::rename(&partial, &file))
                .inspect_err(|_| drop(fs::remove_file(&partial)))
                .map_err(Error::io("write", &file))
        };
        for (name, kept) in [(CONVERSATION, ORIGINAL), (EDITS, ORIGINAL_EDITS)] {
            let file = folder.join(name);
            if file.exists() && !folder.join(kept).exists() {
                replace(kept, &fs::read(&file).map_err(Error::io("read", &file))?)?;
            }
        }
        files_of(finding, attachments).try_for_each(|(name, text)| replace(name, text.as_bytes()))
    }

    /// The target that was recorded for a conversation file of a finding or of a campaign.
    pub fn target_of(file: &Path) -> Result<Option<RecordedTarget>, Error> {
        let file = fs::canonicalize(file).map_err(Error::io("find", file))?;
        let beside = file.parent().filter(|folder| folder.join(CAUSE).exists());
        let above = file.ancestors().nth(2).filter(|folder| folder.join(MARKER).exists());
        let record = beside.or(above).map(|folder| folder.join(TARGET));
        record.filter(|record| record.exists()).map(|record| read_json(&record)).transpose()
    }

    /// The corpus of the campaign in `path`, which may be running, if that holds one.
    pub fn read_corpus(path: &Path) -> Result<Option<SavedCorpus>, Error> {
        if !path.join(MARKER).exists() {
            return Ok(None);
        }
        check_format(path)?;
        let record = path.join(TARGET);
        let target = record.exists().then(|| read_json(&record)).transpose()?;
        Ok(Some(SavedCorpus { files: corpus_files(path)?, target }))
    }

    /// The cause that was recorded for the conversation file of a finding.
    pub fn cause_of(file: &Path) -> Result<Option<Cause>, Error> {
        let record = file.with_file_name(CAUSE);
        record.exists().then(|| read_json(&record)).transpose()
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
            let holds_entries = (folder.ends_with(CORPUS) || folder.ends_with(FATAL))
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

    /// The files of the corpus, oldest first.
    pub fn corpus_files(&self) -> Result<Vec<PathBuf>, Error> {
        corpus_files(&self.path)
    }

    /// How many different conversations the corpus holds.
    pub fn corpus_size(&self) -> usize {
        self.corpus.len()
    }

    /// The findings, by id.
    pub fn findings(&self) -> &[FindingSummary] {
        &self.findings
    }

    /// The folder of a finding.
    pub fn finding_folder(&self, finding: &FindingSummary) -> PathBuf {
        self.path.join(FINDINGS).join(&finding.id)
    }

    /// Records the target that the corpus is for.
    pub fn set_target(&mut self, target: &RecordedTarget) -> Result<(), Error> {
        self.replace(&self.path.join(TARGET), &json(target))
    }

    /// Replaces the status.
    pub fn set_status(&mut self, status: &Status) -> Result<(), Error> {
        self.replace(&self.path.join(STATUS), &json(status))
    }

    /// Replaces the state machine and the state tree.
    pub fn set_states(&mut self, states: &StateRecord) -> Result<(), Error> {
        self.replace(&self.path.join(STATE_MACHINE), &dot::draw(&states.variables))?;
        // On one line, as indenting would make a large tree several times the size.
        let tree = serde_json::to_string(states).expect("its keys are strings and numbers") + "\n";
        self.replace(&self.path.join(STATE_TREE), &tree)
    }

    /// Adds a conversation to the corpus under the next number, unless it is there already.
    pub fn add_to_corpus(&mut self, conversation: &Conversation) -> Result<(), Error> {
        let text = conversation.to_string();
        let hash = self.hasher.hash_one(text.as_bytes());
        if !self.corpus.contains(&hash) {
            self.replace(&self.path.join(CORPUS).join(numbered(self.next_entry)), &text)?;
            self.corpus.insert(hash);
            self.next_entry += 1;
        }
        Ok(())
    }

    /// Keeps a conversation during which a worker died, and returns its file.
    pub fn add_fatal(&mut self, conversation: &Conversation) -> Result<PathBuf, Error> {
        let folder = self.path.join(FATAL);
        fs::create_dir_all(&folder).map_err(Error::io("create the folder", &folder))?;
        let file = folder.join(numbered(next_number(&list(&folder)?)));
        self.replace(&file, &conversation.to_string())?;
        Ok(file)
    }

    /// Saves a finding. Returns nothing if one with the same cause is there already.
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
        if self.findings.iter().any(|known| known.cause.key == finding.cause.key) {
            return Ok(None);
        }
        let partial = self.path.join(PARTIAL_FINDING);
        // A writer that was killed may have left another finding's files there.
        let _ = fs::remove_dir_all(&partial);
        fs::create_dir_all(&partial).map_err(Error::io("create the folder", &partial))?;
        let records = [(CAUSE, json(&finding.cause)), (TARGET, json(target))];
        for (name, text) in files_of(finding, attachments).chain(records) {
            let path = partial.join(name);
            write_durably(&path, text.as_bytes()).map_err(Error::io("write", &path))?;
        }
        let mut summary = FindingSummary::of(&finding.cause);
        while self.finding_folder(&summary).exists() {
            summary.id.push('_');
        }
        let folder = self.finding_folder(&summary);
        fs::rename(&partial, &folder).map_err(Error::io("write", &folder))?;
        self.findings.push(summary.clone());
        self.findings.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Some(summary))
    }

    fn replace(&self, file: &Path, text: &str) -> Result<(), Error> {
        let partial = self.path.join(PARTIAL_FILE);
        fs::write(&partial, text)
            .and_then(|()| fs::rename(&partial, file))
            .map_err(Error::io("write", file))
    }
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

/// The files of a finding that depend on its steps.
fn files_of<'a>(
    finding: &'a Finding,
    attachments: &'a [(String, String)],
) -> impl Iterator<Item = (&'a str, String)> {
    [(CONVERSATION, finding.conversation.to_string()), (REPORT, finding.report.clone())]
        .into_iter()
        .chain(finding.edits.iter().map(|edits| (EDITS, edits.to_string())))
        .chain(attachments.iter().map(|(name, text)| (name.as_str(), text.clone())))
}

/// A finding can stand for days of work, so it must outlive a loss of power.
fn write_durably(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(content).and_then(|()| file.sync_all())
}

fn corpus_files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = list(&path.join(CORPUS))?;
    files.retain(|file| file.is_file());
    Ok(files)
}

fn numbered(number: u64) -> String {
    format!("{number:06}")
}

fn next_number(files: &[PathBuf]) -> u64 {
    let number = |file: &PathBuf| file.file_name()?.to_str()?.parse::<u64>().ok()?.checked_add(1);
    files.iter().filter_map(number).max().unwrap_or(0)
}

fn check_format(path: &Path) -> Result<(), Error> {
    match read_json::<Marker>(&path.join(MARKER))?.format {
        FORMAT => Ok(()),
        version => Err(Error::Version { path: path.into(), version }),
    }
}

fn read_findings(path: &Path) -> Result<Vec<FindingSummary>, Error> {
    let mut findings = Vec::new();
    for folder in list(&path.join(FINDINGS))? {
        // People keep notes among their findings, and rename them.
        if let (true, Some(name)) = (folder.join(CAUSE).exists(), folder.file_name()) {
            let cause = read_json(&folder.join(CAUSE))?;
            findings.push(FindingSummary { id: name.to_string_lossy().into(), cause });
        }
    }
    Ok(findings)
}

fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut paths = match entries {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        other => other.map_err(Error::io("list", folder))?,
    };
    paths.sort();
    Ok(paths)
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("these types have only strings as keys") + "\n"
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T, Error> {
    let bytes = fs::read(file).map_err(Error::io("read", file))?;
    serde_json::from_str(&crate::text::decode(&bytes))
        .map_err(|error| Error::Damaged { path: file.into(), reason: error.to_string() })
}
