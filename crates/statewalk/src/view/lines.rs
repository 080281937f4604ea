//! A campaign in plain lines: its status as it goes, and its summary.

use std::path::Path;

use statewalk_campaign::{Demoted, Status};
use statewalk_model::text::{counted, grouped, printable_line, quoted};
use statewalk_report::numbers::{clock, stability};

use super::fleet;

/// The status line. `rate` is the runs a second since the last.
pub fn status(status: &Status, rate: u64) -> String {
    let states = match status.state_values {
        0 => String::new(),
        values => {
            let sequences = counted(status.state_sequences, "sequence");
            format!("  {}  {sequences}", counted(values, "state"))
        }
    };
    let fleet =
        status.fleet.as_ref().map(|it| format!("  {}", fleet::headline(it))).unwrap_or_default();
    format!(
        "{}  {}  {}/s  {}{states}  corpus {}  {}  stability {}{fleet}",
        clock(status.elapsed_seconds),
        counted(status.runs, "run"),
        grouped(rate),
        counted(status.edges, "edge"),
        grouped(status.corpus),
        counted(status.findings.len() as u64, "finding"),
        stability(status),
    )
}

fn states(status: &Status) -> String {
    if status.state_values == 0 {
        return "none; `statewalk states -- TARGET` shows what is watched".into();
    }
    let counts = [
        (status.state_values, "value"),
        (status.state_transitions, "transition"),
        (status.state_nodes, "node"),
        (status.state_sequences, "sequence"),
    ];
    counts.map(|(count, noun)| counted(count, noun)).join(", ")
}

fn corpus(status: &Status) -> String {
    match status.state_entries {
        0 => grouped(status.corpus),
        entries => format!("{} ({} only for state)", grouped(status.corpus), grouped(entries)),
    }
}

fn stages(status: &Status) -> Vec<String> {
    let row = |[stage, time, runs, edges, findings, queue]: [String; 6]| {
        format!("{stage:>5}{time:>10}{runs:>14}{edges:>13}{findings:>10}{queue:>8}")
    };
    let rows = status.stages.iter().map(|stage| {
        let [number, runs, edges, findings, queue] =
            [stage.stage, stage.runs, stage.edges, stage.findings, stage.queue].map(grouped);
        row([number, format!("{:.1} s", stage.seconds), runs, edges, findings, queue])
    });
    let head = row(["stage", "time", "runs", "first edges", "findings", "queue"].map(String::from));
    (!status.stages.is_empty()).then(|| format!("\n{head}")).into_iter().chain(rows).collect()
}

/// The numbers, and each finding and lead with the command that replays it.
pub fn summary(status: &Status, folder: &Path) -> String {
    let rated = |count: u64| {
        let rate =
            if status.elapsed_seconds > 0.0 { count as f64 / status.elapsed_seconds } else { 0.0 };
        format!("{} ({} a second)", grouped(count), grouped(rate as u64))
    };
    let [edges, total, seeded] = [status.edges, status.total_edges, status.seed_edges].map(grouped);
    let samples = counted(status.stability_samples, "sample");
    let mut rows = vec![
        ("time", format!("{} ({:.1} s of CPU)", clock(status.elapsed_seconds), status.cpu_seconds)),
        ("seed", status.seed.to_string()),
        ("runs", rated(status.runs)),
        ("messages", rated(status.messages)),
        ("edges", format!("{edges} of {total} ({seeded} from the seeds)")),
        ("states", states(status)),
        ("corpus", corpus(status)),
        ("stability", format!("{} ({samples})", stability(status))),
        ("exits", grouped(status.exits)),
        ("peak memory", format!("{} MiB", grouped(status.peak_memory_bytes >> 20))),
    ];
    let if_any = [
        ("variants", status.variants),
        ("failed runs", status.failures),
        ("ignored", status.ignored),
        ("unreproduced", status.unreproduced),
        ("worker deaths", status.worker_deaths),
    ];
    rows.extend(if_any.iter().filter(|row| row.1 > 0).map(|&(name, n)| (name, grouped(n))));
    for Demoted { name, reason } in &status.demoted_variables {
        rows.push(("demoted", printable_line(format!("{name}: {reason}"))));
    }
    if !status.unsupported_calls.is_empty() {
        rows.push(("unsupported", printable_line(status.unsupported_calls.join(", "))));
    }
    let mut findings = grouped(status.findings.len() as u64);
    if status.findings.iter().any(|it| it.standing.is_some()) {
        let new = status.findings.iter().filter(|it| it.counts()).count();
        findings += &format!(" ({} new since the baseline)", grouped(new as u64));
    }
    rows.push(("findings", findings));
    rows.extend((!status.leads.is_empty()).then(|| ("leads", grouped(status.leads.len() as u64))));
    let mut lines: Vec<_> = rows.iter().map(|(name, value)| format!("{name:<14}{value}")).collect();
    lines.extend(stages(status));
    lines.extend(status.fleet.iter().map(|it| format!("\n{}", fleet::fleet(it))));
    for finding in status.findings.iter().chain(&status.leads) {
        let folder = quoted(folder.join(finding.folder()));
        let label = if finding.cause.is_lead { "lead: " } else { "" };
        lines.push(format!("\n{label}{}", finding.cause));
        lines.extend(finding.other_places().iter().map(|place| format!("    {place}")));
        lines.extend(finding.recheck.iter().map(|recheck| format!("    {recheck}")));
        lines.extend(finding.history().map(|history| format!("    {history}")));
        lines.push(format!("    statewalk replay {folder}"));
    }
    lines.join("\n")
}
