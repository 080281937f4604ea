//! The campaign folder. A reader sees every file and every finding whole or not at all.

mod baseline;
mod findings;
mod lookup;

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use statewalk_conversation::Conversation;

use crate::stored::{self, Any, PARTIAL_FILE};
use crate::{Error, FindingSummary, RecordedTarget, StateRecord, Status, dot};
pub use baseline::{Baseline, Standing};
pub use findings::Saved;
pub(crate) use findings::home_of;
use findings::read_findings;
pub use lookup::SavedCorpus;

const MARKER: &str = "campaign.json";
const STATUS: &str = "status.json";
const TARGET: &str = "target.json";
const STATE_MACHINE: &str = "states.dot";
const STATE_TREE: &str = "state-tree.json";
const SCHEDULE: &str = "schedule.json";
const CORPUS: &str = "corpus";
const FINDINGS: &str = "findings";
const LEADS: &str = "leads";
const FATAL: &str = "fatal";
const SUSPECTS: &str = "suspects";
const CONVERSATION: &str = "conversation";
const EDITS: &str = "edits";
const ORIGINAL: &str = "original";
const ORIGINAL_EDITS: &str = "original-edits";
const REPORT: &str = "report.txt";
const CAUSE: &str = "cause.json";
const TRANSCRIPT: &str = "transcript.txt";
const NEEDS: &str = "needs.json";
const OTHERS: &str = "others";
const VERDICT: &str = "verdict.json";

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
            for record in [STATUS, TARGET, STATE_TREE, SCHEDULE] {
                stored::unless_damaged(stored::read::<Any>(&path.join(record)))?;
            }
        } else if list(path)?.iter().all(|entry| entry.ends_with(PARTIAL_FILE)) {
            campaign.replace(MARKER, &stored::pretty(&Any {}))?;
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
        campaign.list_discoveries(&files)?;
        campaign.next_entry = next_number(&list(&path.join(CORPUS))?);
        campaign.complete_findings()?;
        campaign.findings = read_findings(path)?;
        Ok(campaign)
    }

    /// The status of the campaign in `path`, which may be running.
    pub fn read_status(path: &Path) -> Result<Status, Error> {
        if !path.join(MARKER).exists() {
            return Err(Error::Missing(path.into()));
        }
        check_format(path)?;
        let unstarted = Status { stability: 1.0, ..Status::default() };
        let mut status = stored::read(&path.join(STATUS))?.unwrap_or(unstarted);
        status.list(&read_findings(path)?);
        Ok(status)
    }

    /// What [`Self::set_schedule`] last stored in `path`, if anything.
    pub fn read_schedule<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
        stored::read(&path.join(SCHEDULE))
    }

    /// The files of the corpus, oldest first.
    pub fn corpus_files(&self) -> Result<Vec<PathBuf>, Error> {
        files_in(&self.path.join(CORPUS))
    }

    /// How many different conversations the corpus holds.
    pub fn corpus_size(&self) -> usize {
        self.corpus.len()
    }

    /// Records the target that the corpus is for.
    pub fn set_target(&mut self, target: &RecordedTarget) -> Result<(), Error> {
        self.replace(TARGET, &stored::pretty(&target.saved_in(&self.path)))
    }

    /// Replaces the status.
    pub fn set_status(&mut self, status: &Status) -> Result<(), Error> {
        self.replace(STATUS, &stored::pretty(status))
    }

    /// Replaces the state machine and the state tree.
    pub fn set_states(&mut self, states: &StateRecord) -> Result<(), Error> {
        self.replace(STATE_MACHINE, &dot::draw(&states.variables))?;
        // On one line, as indenting would make a large tree several times the size.
        let tree = serde_json::to_string(states).expect("its keys are strings and numbers") + "\n";
        self.replace(STATE_TREE, &tree)
    }

    /// Stores a struct with what the search needs to carry on, besides the corpus.
    pub fn set_schedule(&mut self, schedule: &impl Serialize) -> Result<(), Error> {
        self.replace(SCHEDULE, &stored::line(schedule))
    }

    /// Adds a conversation to the corpus under the next number, unless it is there already. One
    /// that `is_discovery` was the first to reach an edge or a transition.
    pub fn add_to_corpus(
        &mut self,
        conversation: &Conversation,
        is_discovery: bool,
    ) -> Result<(), Error> {
        let text = conversation.to_string();
        let hash = self.hasher.hash_one(text.as_bytes());
        if !self.corpus.contains(&hash) {
            self.replace(Path::new(CORPUS).join(numbered(self.next_entry)), &text)?;
            if is_discovery {
                self.add_discovery(self.next_entry)?;
            }
            self.corpus.insert(hash);
            self.next_entry += 1;
        }
        Ok(())
    }

    /// Keeps a conversation during which a worker died, and returns its file.
    pub fn add_fatal(&mut self, conversation: &Conversation) -> Result<PathBuf, Error> {
        self.set_aside(FATAL, conversation)
    }

    /// Keeps a conversation that failed and that there was no time to confirm, and returns its file.
    pub fn add_suspect(&mut self, conversation: &Conversation) -> Result<PathBuf, Error> {
        let saved = self.find_suspect(conversation)?;
        saved.map_or_else(|| self.set_aside(SUSPECTS, conversation), Ok)
    }

    /// Deletes the file of a suspect that a finding now stands for, if it has one.
    pub fn remove_suspect(&mut self, conversation: &Conversation) -> Result<(), Error> {
        let Some(file) = self.find_suspect(conversation)? else { return Ok(()) };
        fs::remove_file(&file).map_err(Error::io("delete", &file))
    }

    fn find_suspect(&self, conversation: &Conversation) -> Result<Option<PathBuf>, Error> {
        let text = conversation.to_string();
        let is_same = |file: &PathBuf| fs::read(file).is_ok_and(|saved| saved == text.as_bytes());
        Ok(self.suspect_files()?.into_iter().find(is_same))
    }

    /// The files that [`Self::add_suspect`] has written.
    pub fn suspect_files(&self) -> Result<Vec<PathBuf>, Error> {
        files_in(&self.path.join(SUSPECTS))
    }

    fn set_aside(&mut self, name: &str, conversation: &Conversation) -> Result<PathBuf, Error> {
        let folder = self.path.join(name);
        // A campaign folder that was moved away must not come back with only this in it.
        if !folder.is_dir() {
            fs::create_dir(&folder).map_err(Error::io("create the folder", &folder))?;
        }
        let file = folder.join(numbered(next_number(&list(&folder)?)));
        stored::replace(&self.path, &file, &conversation.to_string())?;
        Ok(file)
    }

    fn replace(&self, name: impl AsRef<Path>, text: &str) -> Result<(), Error> {
        stored::replace(&self.path, &self.path.join(name), text)
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = list(folder)?;
    files.retain(|file| file.is_file());
    // Past a million, the numbers get longer.
    files.sort_by_cached_key(|file| number_of(file).unwrap_or(u64::MAX));
    Ok(files)
}

fn numbered(number: u64) -> String {
    format!("{number:06}")
}

fn number_of(file: &Path) -> Option<u64> {
    file.file_name()?.to_str()?.parse().ok()
}

fn next_number(files: &[PathBuf]) -> u64 {
    files.iter().filter_map(|file| number_of(file)?.checked_add(1)).max().unwrap_or(0)
}

fn check_format(path: &Path) -> Result<(), Error> {
    match stored::read::<Any>(&path.join(MARKER)) {
        Err(Error::Version { version, .. }) => Err(Error::Version { path: path.into(), version }),
        other => other.map(drop),
    }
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
