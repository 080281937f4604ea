//! Where a finding is shown, and the stack that leads there.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use statewalk_campaign::FindingFiles;

use super::message;
use crate::repository::{Repository, normalized};
use crate::stack::{Frame, Place, Source, first_stack};

/// The name by which locations refer to the root of the repository.
pub(super) const ROOT: &str = "SRCROOT";
/// A runaway recursion has many more frames, and GitHub limits a log's size and a flow's length.
const MOST_FRAMES: usize = 100;

/// The frames of one finding.
pub(super) struct Trace<'a> {
    blamed: Frame<'a>,
    /// Innermost first.
    stack: Vec<Frame<'a>>,
}

impl<'a> Trace<'a> {
    pub fn of(finding: &'a FindingFiles) -> Self {
        let cause = &finding.summary.cause;
        let source = cause.location.as_deref().and_then(Place::parse);
        let stack = first_stack(finding.report.as_deref().unwrap_or_default());
        Self {
            blamed: Frame { function: &cause.function, source, module: None },
            stack: stack.take(MOST_FRAMES).collect(),
        }
    }

    /// The source files, outermost first: a program's own come before those of its libraries.
    pub fn sources(&self) -> impl Iterator<Item = Source<'a>> {
        let frames = self.stack.iter().rev().chain([&self.blamed]);
        frames.filter_map(|frame| Some(Source { function: frame.function, place: frame.source? }))
    }
}

/// A finding's frames as locations in a repository.
pub(super) struct Locations<'a> {
    trace: &'a Trace<'a>,
    repository: &'a Repository,
    names: BTreeMap<&'a Path, PathBuf>,
}

impl<'a> Locations<'a> {
    pub fn new(trace: &'a Trace<'a>, repository: &'a Repository) -> Self {
        let names = repository.names(&trace.sources().collect::<Vec<_>>());
        Self { trace, repository, names }
    }

    /// Whether a code host can show any of the finding's source.
    pub fn has_source_in_repository(&self) -> bool {
        !self.names.is_empty()
    }

    /// The result's own location. GitHub refuses a whole log if one of these has no file, and
    /// shows code only for a file in the repository.
    pub fn primary(&self, program: Option<&str>) -> Value {
        let Trace { blamed, stack } = self.trace;
        let is_blamed =
            |frame: &Frame| frame.function == blamed.function && frame.source == blamed.source;
        let callers = &stack[stack.iter().position(is_blamed).unwrap_or(0)..];
        let own = [blamed].into_iter().chain(callers).chain(stack).find(|f| self.is_own(f));
        let mut location = self.of_frame(own.unwrap_or(blamed));
        if own.is_none() && blamed.source.is_none() {
            let built = stack.iter().find_map(|frame| self.repository.under(frame.module?));
            let name = program.filter(|name| !name.is_empty()).unwrap_or("unknown");
            location["physicalLocation"] = match built {
                Some(name) => physical(&name, true, None),
                None => physical(Path::new(name), false, None),
            };
        }
        location
    }

    /// The whole stack, for editors.
    pub fn stack(&self) -> Option<Value> {
        let frame = |frame: &Frame| {
            let mut entry = json!({ "location": self.of_frame(frame) });
            if let Some(module) = frame.module {
                entry["module"] = module.to_string_lossy().into();
            }
            entry
        };
        let frames: Vec<_> = self.trace.stack.iter().map(frame).collect();
        (!frames.is_empty()).then(|| json!({ "frames": frames }))
    }

    /// The frames in the repository, in the order of the calls. GitHub shows these and no stack.
    pub fn code_flow(&self) -> Option<Value> {
        let step = |frame: &Frame| {
            let mut location = self.of_frame(frame);
            location["message"] = message(frame.function);
            json!({ "location": location })
        };
        let own = self.trace.stack.iter().rev().filter(|frame| self.is_own(frame));
        let steps: Vec<_> = own.map(step).collect();
        (!steps.is_empty()).then(|| json!({ "threadFlows": [{ "locations": steps }] }))
    }

    fn is_own(&self, frame: &Frame) -> bool {
        frame.source.is_some_and(|place| self.names.contains_key(place.file))
    }

    fn of_frame(&self, frame: &Frame) -> Value {
        let mut location =
            json!({ "logicalLocations": [{ "name": frame.function, "kind": "function" }] });
        if let Some(Place { file, line }) = frame.source {
            location["physicalLocation"] = match self.names.get(file) {
                Some(name) => physical(name, true, line),
                None => physical(&normalized(file), false, line),
            };
        }
        location
    }
}

/// GitHub needs a line, so the first stands for a whole file.
fn physical(file: &Path, is_in_repository: bool, line: Option<u32>) -> Value {
    let mut artifact = json!({ "uri": uri(file) });
    if is_in_repository {
        artifact["uriBaseId"] = ROOT.into();
    }
    json!({ "artifactLocation": artifact, "region": { "startLine": line.unwrap_or(1) } })
}

pub(super) fn uri(path: &Path) -> String {
    let encoded = |&byte: &u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let scheme = if path.is_absolute() { "file://" } else { "" };
    scheme.to_owned() + &path.as_os_str().as_bytes().iter().map(encoded).collect::<String>()
}
