//! What a failure needs in order to show, which must still hold before it can be called fixed.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use statewalk_model::text::printable_line;
use statewalk_symbols::{Build, fingerprint};

use crate::target::replace_folder;

/// What a failure needs besides its steps and the variables in its target's record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    /// The code that it happened in, and the checks that were built into that.
    pub build: Build,
    /// Where the target took its input, such as `tcp://127.0.0.1:21`.
    pub socket: Option<String>,
    /// The files that the target read.
    pub files: Vec<NeededFile>,
    /// The other files and folders that it found, by a look at them or in a listing.
    pub paths: Vec<String>,
    /// It comes and goes with the random numbers, the time or the order of threads, or has yet to
    /// be tried for that.
    pub is_by_chance: bool,
    /// Set if the finding came with no such record, and this one was pieced together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inferred: Option<Inferred>,
}

/// What else is known of the build of a finding that has no record of its needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inferred {
    /// The [`Status::build`](crate::Status::build) with which its campaign last saw it fail.
    pub campaign_build: Option<String>,
    /// The linker's ids of the modules in its report.
    pub build_ids: Vec<String>,
    /// Its campaign has seen it pass with another build.
    pub has_passed: bool,
}

/// A file that the target read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NeededFile {
    /// Relative to the target's folder, if it lies in that.
    pub path: String,
    /// Of its contents.
    pub digest: String,
}

impl NeededFile {
    /// The file at `path`, for a target that runs in `directory`. The digest outlasts a move of
    /// that folder, even where the file names it, and a change of line ends.
    pub fn new(path: &Path, contents: &[u8], directory: &Path) -> Self {
        let contents = replace_folder(contents, directory, b"\0");
        let lines = contents.split(|&byte| byte == b'\n');
        let digest = fingerprint(lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)), 8);
        Self { path: Self::name(path, directory), digest }
    }

    /// `path` as it is recorded.
    pub fn name(path: &Path, directory: &Path) -> String {
        printable_line(path.strip_prefix(directory).unwrap_or(path).as_os_str().as_bytes())
    }

    /// Whether `other` has the same name, in whichever folder.
    pub fn has_name_of(&self, other: &Self) -> bool {
        self.path.rsplit('/').next() == other.path.rsplit('/').next()
    }
}

impl Needs {
    /// As much as a finding's report and transcript tell.
    pub(crate) fn infer(report: &str, transcript: &str, inferred: Inferred) -> Self {
        let ids = report.split("(BuildId: ").skip(1).filter_map(|rest| rest.split_once(')'));
        let socket = |line: &str| {
            let as_client = line.strip_prefix("dialled ").map(|it| format!("a client of {it}"));
            let rest = ["listening on ", "taking input through "].map(|it| line.strip_prefix(it));
            as_client.or_else(|| rest.into_iter().flatten().next().map(Into::into))
        };
        Self {
            build: Build::of_report(report),
            socket: transcript.lines().find_map(socket),
            files: Vec::new(),
            paths: Vec::new(),
            is_by_chance: report.contains("\nDepends on: "),
            inferred: Some(Inferred { build_ids: ids.map(|it| it.0.into()).collect(), ..inferred }),
        }
    }
}
