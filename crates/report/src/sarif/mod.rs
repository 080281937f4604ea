//! Findings in SARIF 2.1.0, which code hosts and editors show beside the source.

mod locations;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use statewalk_campaign::{FindingFiles, Overview};
use statewalk_model::text::printable_line;
use statewalk_symbols::Cause;

use crate::repository::{Repository, SourceRoot};
use locations::{Locations, ROOT, Trace, uri};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const HELP: &str = "The finding's folder holds the conversation that makes the target fail, and \
    the report. Play it with `statewalk replay FOLDER`. After a fix, continue the campaign with \
    `statewalk run`: a finding that is proved fixed is left out of the next log.";

/// The log of a campaign's findings.
#[derive(Clone, Debug)]
pub struct Sarif {
    /// The content of the file.
    pub text: String,
    /// What a code host will not be able to show.
    pub warnings: Vec<String>,
}

/// A code host closes an alert when its result is gone, so a fixed finding has no result.
pub fn sarif(campaign: &Overview, root: SourceRoot, is_ignored: &dyn Fn(&Cause) -> bool) -> Sarif {
    let findings: Vec<_> = campaign
        .findings
        .iter()
        .chain(&campaign.leads)
        .filter(|finding| !finding.summary.is_fixed())
        .collect();
    let traces: Vec<_> = findings.iter().map(|finding| Trace::of(finding)).collect();
    let repository =
        Repository::of(root, &traces.iter().flat_map(Trace::sources).collect::<Vec<_>>());

    let (mut results, mut warnings) = (Vec::new(), Vec::new());
    for (finding, trace) in findings.iter().zip(&traces) {
        let locations = Locations::new(trace, &repository);
        if !locations.has_source_in_repository() {
            let (id, root) = (&finding.summary.id, repository.root().display());
            warnings.push(match trace.sources().next() {
                Some(_) => {
                    format!("{id} has no source in {root}; name the sources with --source-root")
                }
                None => format!("{id} has no source file; build with -g, and do not strip"),
            });
        }
        let is_ignored = finding.summary.causes().all(is_ignored);
        results.push(result(finding, &locations, campaign.program.as_deref(), is_ignored));
    }
    // SARIF wants this in every result of a run, or in none.
    if results.iter().any(|result| result.get("baselineState").is_some()) {
        let new = results.iter_mut().filter(|result| result.get("baselineState").is_none());
        new.for_each(|result| result["baselineState"] = "new".into());
    }
    let kinds: BTreeSet<_> = findings.iter().map(|finding| &*finding.summary.cause.kind).collect();
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "statewalk",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": kinds.into_iter().map(rule).collect::<Vec<_>>(),
            } },
            "originalUriBaseIds": { ROOT: { "uri": uri(&repository.root().join("")) } },
            "results": results,
        }],
    });
    Sarif { text: format!("{log:#}\n"), warnings }
}

fn rule(kind: &str) -> Value {
    json!({
        "id": kind,
        "shortDescription": message(&format!("The target failed with {kind}")),
        "fullDescription": message(&format!(
            "Fuzzing found a conversation that makes the target fail with {kind} from a fresh start."
        )),
        "help": { "text": HELP },
        "defaultConfiguration": { "level": "error" },
    })
}

fn result(
    finding: &FindingFiles,
    locations: &Locations,
    program: Option<&str>,
    is_ignored: bool,
) -> Value {
    let (id, cause) = (&finding.summary.id, &finding.summary.cause);
    let suppression = json!({
        "kind": "external",
        "status": "accepted",
        "justification": "It is named by --ignore.",
    });
    let needs_settings =
        finding.conversation.iter().flat_map(|it| it.lines()).any(|it| it.starts_with("variant"));
    let settings =
        if needs_settings { " It needs other settings, which its report.txt lists." } else { "" };
    let rule = finding.report.iter().flat_map(|it| it.lines()).find(|it| it.starts_with("Rule: "));
    let rule = rule.map(|it| format!(" {it}")).unwrap_or_default();
    let (label, folder) = (if cause.is_lead { "Lead: " } else { "" }, finding.summary.folder());
    let mut result = json!({
        "ruleId": cause.kind,
        "level": if cause.is_lead { "note" } else { "error" },
        "message": message(&format!("{label}{} in {}. Its folder is {}.{settings}{rule}", cause.kind, cause.function, folder.display())),
        "locations": [locations.primary(program)],
        "partialFingerprints": {
            "primaryLocationLineHash": line_hash(&cause.key),
            "statewalkCause/v1": cause.key,
        },
        // SARIF wants this list in every result of a run, or in none.
        "suppressions": Vec::from_iter(is_ignored.then_some(suppression)),
        "properties": { "id": id },
    });
    if finding.summary.standing.is_some() {
        let is_known = finding.summary.standing == Some(statewalk_campaign::Standing::Known);
        result["baselineState"] = if is_known { "unchanged" } else { "updated" }.into();
    }
    if let Some(stack) = locations.stack() {
        result["stacks"] = json!([stack]);
    }
    if let Some(flow) = locations.code_flow() {
        result["codeFlows"] = json!([flow]);
    }
    if let Some(recheck) = &finding.summary.recheck {
        result["properties"]["verdict"] = json!(recheck.verdict);
    }
    if let Some(native) = finding.native.as_ref().filter(|native| native.is_played()) {
        result["properties"]["reproducedNatively"] = native.reproduced.into();
    }
    result
}

/// The only fingerprint that GitHub reads, in the form of its own: a hash and an occurrence.
/// GitHub's hash is of the line's text, so an edit nearby would open a second alert for one bug.
fn line_hash(key: &str) -> String {
    let hash: String = Sha256::digest(key)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{hash}:1")
}

/// In a message, braces mark placeholders and `[text](target)` is a link.
fn message(text: &str) -> Value {
    let text = printable_line(text);
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}
