//! Findings in SARIF 2.1.0, which code hosts and editors show beside the source.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};
use statewalk_campaign::{FindingFiles, Overview, Verdict, printable_line};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";

/// The log of a campaign's findings. Files under `source_root`, which must be absolute, are
/// named relative to it.
pub fn sarif(campaign: &Overview, source_root: &Path) -> String {
    let root = normalized(source_root);
    let kinds: BTreeSet<_> = campaign.findings.iter().map(|f| &f.summary.cause.kind).collect();
    let rule = |kind: &&String| {
        json!({
            "id": kind,
            "shortDescription": message(&format!("The target failed with {kind}")),
            "defaultConfiguration": { "level": "error" },
        })
    };
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "statewalk",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": kinds.iter().map(rule).collect::<Vec<_>>(),
            } },
            "originalUriBaseIds": { ROOT: { "uri": uri(&root.join("")) } },
            "results": campaign.findings.iter().map(|f| result(f, &root)).collect::<Vec<_>>(),
        }],
    });
    format!("{log:#}\n")
}

fn result(finding: &FindingFiles, root: &Path) -> Value {
    let (id, cause) = (&finding.summary.id, &finding.summary.cause);
    let mut result = json!({
        "ruleId": cause.kind,
        "level": "error",
        "message": message(&format!("{} in {}. Its folder is findings/{id}.", cause.kind, cause.function)),
        "locations": [location(&cause.function, cause.location.as_deref(), root)],
        "partialFingerprints": { "statewalkCause/v1": cause.key },
        "properties": { "id": id },
    });
    let frames: Vec<_> = first_stack(finding.report.as_deref().unwrap_or_default())
        .map(|(function, place)| json!({ "location": location(function, place, root) }))
        .collect();
    if !frames.is_empty() {
        result["stacks"] = json!([{ "frames": frames }]);
    }
    if let Some(recheck) = &finding.summary.recheck {
        result["properties"]["verdict"] = json!(recheck.verdict);
        if recheck.verdict == Verdict::Fixed {
            // Only a result whose kind is "fail" may have a level.
            (result["kind"], result["level"]) = ("pass".into(), "none".into());
        }
    }
    if let Some(native) = &finding.native {
        result["properties"]["reproducedNatively"] = native.reproduced.into();
    }
    result
}

/// In a message, braces mark placeholders and `[text](target)` is a link.
fn message(text: &str) -> Value {
    let text = printable_line(text.as_bytes());
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}

/// The function of each frame, and its file and line if it has them.
fn first_stack(report: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    fn frame(line: &str) -> Option<(&str, Option<&str>)> {
        let (number, rest) = line.trim_start().strip_prefix('#')?.split_once(' ')?;
        number.parse::<u32>().ok()?;
        if rest.ends_with(')') {
            return Some((rest.rsplit_once(" (")?.0, None));
        }
        // Both may hold blanks, but a function's name holds no blank before a slash.
        let (function, place) = rest.split_at(rest.find(" /").or(rest.rfind(' '))?);
        Some((function, Some(place.trim_start())))
    }
    report.lines().map(frame).skip_while(Option::is_none).map_while(|frame| frame)
}

fn location(function: &str, place: Option<&str>, root: &Path) -> Value {
    let mut location = json!({ "logicalLocations": [{ "name": function, "kind": "function" }] });
    let Some(place) = place else { return location };
    let (file, line) = split_line(place);
    let file = normalized(Path::new(file));
    let relative = file.strip_prefix(root).unwrap_or(&file);
    let mut physical = json!({ "artifactLocation": { "uri": uri(relative) } });
    if relative.is_relative() {
        physical["artifactLocation"]["uriBaseId"] = ROOT.into();
    }
    if let Some(line) = line.filter(|&line| line > 0) {
        physical["region"] = json!({ "startLine": line });
    }
    location["physicalLocation"] = physical;
    location
}

/// Takes `FILE`, `FILE:LINE` or, from a sanitizer, `FILE:LINE:COLUMN`.
fn split_line(place: &str) -> (&str, Option<u32>) {
    fn split(text: &str) -> Option<(&str, Option<u32>)> {
        let (before, number) = text.rsplit_once(':')?;
        Some((before, Some(number.parse().ok()?)))
    }
    split(place).map_or((place, None), |last| split(last.0).unwrap_or(last))
}

/// Builds out of tree give paths such as `build/../src/a.c`, which no code host finds.
fn normalized(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components().filter(|&part| part != Component::CurDir) {
        if part == Component::ParentDir && clean.file_name().is_some() {
            clean.pop();
        } else {
            clean.push(part);
        }
    }
    clean
}

fn uri(path: &Path) -> String {
    let encoded = |&byte: &u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let scheme = if path.is_absolute() { "file://" } else { "" };
    scheme.to_owned() + &path.as_os_str().as_bytes().iter().map(encoded).collect::<String>()
}
