//! The report: one HTML page with no script, which loads nothing.

mod acceptance;
mod blockers;
mod changes;
mod chart;
mod code;
mod diagram;
mod findings;
mod progress;
mod states;

use statewalk_campaign::{FindingSummary, Overview, Status};
use statewalk_model::text::{counted, grouped};

use crate::html::{hint, line};
use crate::numbers::{clock, compact, stability};
use crate::repository::SourceRoot;

const STYLE: &str = include_str!("style.css");
/// A second defence, should text from a target ever get in as markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'";

/// The page for a campaign. `replay` gives the command that replays a finding or a lead.
pub fn page(
    campaign: &Overview,
    root: SourceRoot,
    replay: &dyn Fn(&FindingSummary) -> String,
) -> String {
    let (status, record) = (&campaign.status, campaign.states.as_ref());
    let mut sections = vec![
        ("progress", "Progress", progress::over_time(&campaign.history)),
        ("findings", "Findings", findings::list(&campaign.findings, root, replay)),
        ("leads", "Leads", findings::list(&campaign.leads, root, replay)),
        ("machines", "State machines", states::machines(record)),
        ("accepted", "Accepted messages", acceptance::table(campaign.acceptance.as_ref())),
        ("unreached", "Never reached", states::unreached(record)),
        ("blocked", "What blocks the search", blockers::list(campaign.blockers.as_deref())),
        ("stages", "Stages", progress::stages(&status.stages)),
    ];
    if !campaign.findings.is_empty() {
        // They are what the reader came for.
        sections.swap(0, 1);
    }
    if let Some(changes) = &campaign.changes {
        sections.insert(
            usize::from(!campaign.findings.is_empty()),
            ("changes", "Changed lines", changes::list(changes)),
        );
    }
    let links: String =
        sections.iter().map(|(id, title, _)| format!("<a href=#{id}>{title}</a>")).collect();
    let sections: String = sections
        .iter()
        .map(|(id, title, body)| format!("<section id={id}><h2>{title}</h2>\n{body}</section>\n"))
        .collect();
    let name = line(campaign.program.as_deref().unwrap_or("A campaign that has not started"));
    let continued = match campaign.history.last() {
        Some(last) if last.part > 1 => hint(&format!(
            "This campaign was started {} times, and has made {} in {}.",
            grouped(last.part),
            counted(last.runs, "run"),
            clock(last.seconds),
        )),
        _ => String::new(),
    };
    format!(
        "<!doctype html>\n<html lang=en><head><meta charset=utf-8>\n\
         <meta http-equiv=Content-Security-Policy content=\"{POLICY}\">\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <title>{name} · statewalk</title>\n<style>\n{STYLE}</style></head>\n<body>\n\
         <header><h1>{name} <small>fuzzed for {} with seed {}</small></h1><nav>{links}</nav></header>\n\
         <main>\n{}{continued}{}{sections}</main>\n\
         <footer>Written by statewalk {}</footer>\n</body></html>\n",
        clock(status.elapsed_seconds),
        status.seed,
        tiles(status),
        warnings(campaign),
        env!("CARGO_PKG_VERSION"),
    )
}

fn tiles(status: &Status) -> String {
    let tile = |class: &str, label: &str, value: String, detail: String| {
        format!("<div class=\"card {class}\"><span>{label}</span><b>{value}</b>{detail}</div>\n")
    };
    let seconds = status.elapsed_seconds;
    let rate = if seconds > 0.0 { (status.runs as f64 / seconds) as u64 } else { 0 };
    let verdict = if status.findings.iter().any(|it| it.is_open()) { "bad" } else { "" };
    let [total, seeded] = [status.total_edges, status.seed_edges].map(grouped);
    let for_state = grouped(status.state_entries);
    let tiles = [
        tile(
            verdict,
            "Findings",
            grouped(status.findings.len() as u64),
            counted(status.failures, "failed run"),
        ),
        tile(
            "",
            &format!("Edges, of {total}"),
            grouped(status.edges),
            format!("{seeded} from the seeds"),
        ),
        tile(
            "",
            "States",
            grouped(status.state_values),
            counted(status.state_transitions, "transition"),
        ),
        tile("", "Runs", compact(status.runs), format!("{} a second", grouped(rate))),
        tile("", "Corpus", grouped(status.corpus), format!("{for_state} only for state")),
        tile("", "Stability", stability(status), counted(status.stability_samples, "sample")),
    ];
    format!("<div class=tiles>{}</div>\n", tiles.concat())
}

fn warnings(campaign: &Overview) -> String {
    let status = &campaign.status;
    let mut warnings = campaign.problems.clone();
    if !status.unsupported_calls.is_empty() {
        let calls = status.unsupported_calls.join(", ");
        warnings.push(format!("These system calls are not emulated, and failed: {calls}."));
    }
    if status.unreproduced > 0 {
        let count = counted(status.unreproduced, "suspected finding");
        warnings.push(format!("{count} did not fail again from a fresh start."));
    }
    if status.worker_deaths > 0 {
        let count = counted(status.worker_deaths, "worker");
        warnings.push(format!("{count} died. What was being played is in the folder fatal/."));
    }
    warnings.iter().map(|text| format!("<p class=warning>{}</p>\n", line(text))).collect()
}
