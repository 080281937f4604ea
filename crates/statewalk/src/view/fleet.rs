//! A fleet in plain lines.

use statewalk_campaign::{FleetStatus, Member};
use statewalk_model::text::{counted, grouped, printable_line};
use statewalk_report::numbers::clock;

fn active(fleet: &FleetStatus) -> impl Iterator<Item = &Member> {
    fleet.members.iter().filter(|member| member.is_at_work(fleet.members.len()))
}

/// How many machines are at work, in a few words.
pub fn headline(fleet: &FleetStatus) -> String {
    match fleet.trouble {
        Some(_) => "fleet out of reach".into(),
        None => counted(active(fleet).count() as u64, "machine"),
    }
}

/// The totals, and a row for each machine.
pub fn fleet(fleet: &FleetStatus) -> String {
    let shown = |text: &str| printable_line(text);
    let sum = |part: fn(&Member) -> u64| active(fleet).map(part).fold(0, u64::saturating_add);
    let mut lines = vec![format!(
        "fleet at {}: {} at work with {}, {} runs a second",
        shown(&fleet.address),
        counted(active(fleet).count() as u64, "machine"),
        counted(sum(|member| member.workers), "worker"),
        grouped(sum(|member| member.runs_per_second)),
    )];
    lines.extend(
        fleet.trouble.iter().map(|why| format!("out of reach ({}), so this is old", shown(why))),
    );
    let own = fleet.members.iter().find(|member| member.name == fleet.name);
    let width = fleet.members.iter().map(|it| it.name.chars().count()).fold(7, usize::max);
    let row = |name: &str,
               build: &str,
               [workers, runs, edges, corpus, findings]: [String; 5],
               remark: &str| {
        let row = format!(
            "{name:width$}  {build:12}{workers:>8}{runs:>16}{edges:>9}{corpus:>9}{findings:>9}  {remark}"
        );
        shown(row.trim_end())
    };
    let head = ["workers", "runs", "edges", "corpus", "findings"].map(String::from);
    lines.extend((!fleet.members.is_empty()).then(|| row("machine", "build", head, "")));
    for member in &fleet.members {
        let remarks = [
            (member.name == fleet.name).then(|| "this one".into()),
            own.filter(|own| own.build != member.build).map(|_| "another build".into()),
            (member.workers == 0).then(|| "stopped".into()),
            (member.workers > 0 && !member.is_at_work(fleet.members.len()))
                .then(|| format!("silent for {}", clock(member.silent_seconds as f64))),
        ];
        let remarks: Vec<String> = remarks.into_iter().flatten().collect();
        let numbers = [member.workers, member.runs, member.edges, member.corpus, member.findings];
        lines.push(row(&member.name, &member.build, numbers.map(grouped), &remarks.join(", ")));
    }
    if !fleet.name.is_empty() {
        let [sent, received, refused] = [fleet.sent, fleet.received, fleet.refused].map(grouped);
        lines.push(format!("conversations: {sent} sent, {received} received, {refused} refused"));
    }
    lines.join("\n")
}
