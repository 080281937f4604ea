//! The machines of a fleet, as they describe themselves.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use statewalk_model::text::printable_line;
use statewalk_symbols::fingerprint;

use super::server::MemberRecord;
use crate::{Status, stored};

const LONGEST_LABEL: usize = 64;
/// A machine that has said nothing for this many seconds, and a fifth of one for each machine,
/// has missed several heartbeats.
const SILENCE: u64 = 10;

/// One machine's campaign. Its texts are fit to show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    /// The host's name, and a mark for the campaign's folder on it.
    pub name: String,
    /// As in [`Status`]. It is empty for a machine whose numbers this release cannot read.
    pub build: String,
    /// The number of workers, or 0 once the machine has stopped.
    pub workers: u64,
    /// As in [`Status`].
    pub runs: u64,
    /// The average over the machine's latest `statewalk run`.
    pub runs_per_second: u64,
    /// As in [`Status`].
    pub edges: u64,
    /// As in [`Status`].
    pub corpus: u64,
    /// The findings that still fail.
    pub findings: u64,
    /// The age of these numbers.
    pub silent_seconds: u64,
}

/// A fleet, as one machine last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FleetStatus {
    /// The server's address, without any login.
    pub address: String,
    /// This machine's name among the members.
    pub name: String,
    /// Why the server is out of reach, if it is.
    pub trouble: Option<String>,
    /// Every machine, by name.
    pub members: Vec<Member>,
    /// The conversations that this machine has sent in its latest `statewalk run`.
    pub sent: u64,
    /// The conversations that this machine has received.
    pub received: u64,
    /// The received finds that were too large, or that this release cannot parse.
    pub refused: u64,
}

impl Member {
    /// Whether it has neither stopped nor fallen silent, in a fleet of so many `machines`.
    pub fn is_at_work(&self, machines: usize) -> bool {
        self.workers > 0 && self.silent_seconds <= SILENCE + machines as u64 / 5
    }

    /// The same folder on the same host keeps its name from one run to the next.
    pub(super) fn name_for(folder: &Path) -> String {
        let system = rustix::system::uname();
        let machine = fs::read("/etc/machine-id").unwrap_or_default();
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.into());
        let mark = fingerprint([&machine[..], folder.as_os_str().as_encoded_bytes()], 3);
        let host = system.nodename().to_bytes();
        format!("{}-{mark}", label(&host[..host.len().min(LONGEST_LABEL / 2)]))
    }

    pub(super) fn of(status: &Status) -> Self {
        let seconds = (status.elapsed_seconds - status.earlier_seconds).max(1.0);
        Self {
            build: status.build.clone(),
            workers: status.workers,
            runs: status.runs,
            runs_per_second: (status.runs.saturating_sub(status.earlier_runs) as f64 / seconds)
                as u64,
            edges: status.edges,
            corpus: status.corpus,
            findings: status.findings.iter().filter(|finding| finding.is_open()).count() as u64,
            ..Self::default()
        }
    }

    /// Takes each machine's name, silence and numbers as they come from the server.
    pub(super) fn all(records: Vec<MemberRecord>) -> Vec<Self> {
        let read = |(name, silent_seconds, numbers): MemberRecord| {
            let reported: Self = stored::parse(&numbers, Path::new("")).unwrap_or_default();
            Self {
                name: label(&name),
                build: label(reported.build.as_bytes()),
                silent_seconds,
                ..reported
            }
        };
        let mut members: Vec<_> = records.into_iter().map(read).collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        members
    }
}

fn label(bytes: &[u8]) -> String {
    printable_line(bytes).chars().take(LONGEST_LABEL).collect()
}
