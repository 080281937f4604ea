//! All that a folder says about its campaign, read once for a report.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use statewalk_conversation::decode_text;

use crate::blockers::BlockerList;
use crate::{
    Acceptance, Blocker, Campaign, Changes, Error, FindingSummary, History, NativeResult,
    RecordedTarget, Sample, StateRecord, Status, stored,
};

/// The most that is read of a finding's text, and of a JSON file.
const LONGEST_TEXT: u64 = 256 << 10;
const LONGEST_JSON: u64 = 256 << 20;

/// A finding, with those of its files that are there. A long text is cut, and says so.
#[derive(Clone, Debug)]
pub struct FindingFiles {
    /// Its id and cause.
    pub summary: FindingSummary,
    /// Its steps.
    pub conversation: Option<String>,
    /// Its steps with the replies and the changes of state.
    pub transcript: Option<String>,
    /// The symbolized report.
    pub report: Option<String>,
    /// What it needs to fail, by experiment.
    pub trigger: Option<String>,
    /// The result of a native replay.
    pub native: Option<NativeResult>,
}

/// A campaign, running or not. What an earlier release did not write is empty.
#[derive(Clone, Debug)]
pub struct Overview {
    /// The file name of the target's program.
    pub program: Option<String>,
    /// Its numbers.
    pub status: Status,
    /// The numbers over time.
    pub history: Vec<Sample>,
    /// The states that it has reached.
    pub states: Option<StateRecord>,
    /// What blocked the search, if `coverage` has looked.
    pub blockers: Option<Vec<Blocker>>,
    /// The lines that the latest `run` was directed at, if it was.
    pub changes: Option<Changes>,
    /// The findings, by id.
    pub findings: Vec<FindingFiles>,
    /// The leads, by id.
    pub leads: Vec<FindingFiles>,
    /// Which messages the target accepts in which state.
    pub acceptance: Option<Acceptance>,
    /// The files that could not be read. One of those must not cost a reader all the others.
    pub problems: Vec<String>,
}

impl Overview {
    /// Reads the campaign in `folder`.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let status = Campaign::read_status(folder)?;
        let mut reader = Reader::default();
        // Only its owner can read this one, and a report needs no more of it than a name.
        let file = Some(folder.join("target.json")).filter(|file| File::open(file).is_ok());
        let target: Option<RecordedTarget> = file.and_then(|file| reader.json(&file));
        let states = reader.json(&folder.join("state-tree.json"));
        let blockers = reader.json(&folder.join(Blocker::FILE)).map(|it: BlockerList| it.blockers);
        let changes = reader.json(&folder.join(Changes::FILE));
        let history = reader.note(History::read(folder)).unwrap_or_default();
        let acceptance = reader.json(&folder.join(Acceptance::FILE));
        let mut files = |summary: &FindingSummary| {
            let folder = folder.join(summary.folder());
            FindingFiles {
                summary: summary.clone(),
                conversation: reader.text(&Campaign::conversation_file(&folder), LONGEST_TEXT),
                transcript: reader.text(&folder.join("transcript.txt"), LONGEST_TEXT),
                report: reader.text(&folder.join("report.txt"), LONGEST_TEXT),
                trigger: reader.text(&folder.join("trigger.txt"), LONGEST_TEXT),
                native: reader.json(&folder.join(NativeResult::FILE)),
            }
        };
        let [findings, leads] =
            [&status.findings, &status.leads].map(|all| all.iter().map(&mut files).collect());
        let program = target.map(|target| target.program_name());
        Ok(Self {
            program,
            status,
            history,
            states,
            blockers,
            changes,
            findings,
            leads,
            acceptance,
            problems: reader.problems,
        })
    }
}

#[derive(Default)]
struct Reader {
    problems: Vec<String>,
}

impl Reader {
    fn note<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.problems.push(error.to_string())).ok()
    }

    /// Reads one byte more than `limit`, to show whether the file is longer.
    fn bytes(&mut self, file: &Path, limit: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        match File::open(file).and_then(|opened| opened.take(limit + 1).read_to_end(&mut bytes)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return None,
            other => self.note(other.map_err(Error::io("read", file)))?,
        };
        Some(bytes)
    }

    fn text(&mut self, file: &Path, limit: u64) -> Option<String> {
        let bytes = self.bytes(file, limit)?;
        let mut text = String::from_utf8_lossy(&decode_text(&bytes)).replace("\r\n", "\n");
        if bytes.len() as u64 > limit {
            text += &format!("\n(cut after {} KiB; the file has the rest)", limit >> 10);
        }
        Some(text)
    }

    fn json<T: DeserializeOwned>(&mut self, file: &Path) -> Option<T> {
        let parsed = stored::parse(&self.bytes(file, LONGEST_JSON)?, file);
        self.note(parsed)
    }
}
