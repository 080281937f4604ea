//! A campaign's result in Markdown, for a job's summary or a comment on a pull request.

use statewalk_campaign::{
    ChangedLines, Changes, Counterpart, FindingFiles, FindingSummary, Overview,
};
use statewalk_model::text::{counted, printable, printable_line};

use crate::gate::{Class, IsIgnored, classified, split_transcript};
use crate::numbers::{clock, short_location};

/// A comment on GitHub may have 65,536 characters. These bound the items of a list, the new findings
/// that show their steps, and the lines and the width of a block.
const MOST_ITEMS: usize = 20;
const MOST_DETAILED: usize = 5;
const MOST_LINES: usize = 20;
const WIDTH: usize = 160;

fn cut(text: &str) -> String {
    text.chars().take(WIDTH).chain(text.chars().nth(WIDTH).map(|_| '…')).collect()
}

/// Text that is not ours stands only in code, where it makes no link and mentions nobody.
fn code(text: &str) -> String {
    format!("` {} `", cut(&printable_line(text)).replace('`', "'"))
}

/// The last lines of `text`, as a block of code.
fn block<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines: Vec<_> = lines.collect();
    let skipped = lines.len().saturating_sub(MOST_LINES);
    let shown = (skipped > 0).then_some("...").into_iter().chain(lines[skipped..].iter().copied());
    shown.map(|line| format!("    {}\n", cut(&printable(line.as_bytes())))).collect()
}

fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().checked_sub(MOST_ITEMS + 1).map(|it| format!("and {} more", it + 1));
    items.take(MOST_ITEMS).chain(more).map(|item| format!("- {item}\n")).collect()
}

/// `replay` gives the command that replays a finding or a lead.
pub fn markdown(
    campaign: &Overview,
    is_ignored: IsIgnored,
    replay: &dyn Fn(&FindingSummary) -> String,
) -> String {
    let (all, status) = (classified(campaign, is_ignored), &campaign.status);
    let headline = match all.iter().filter(|it| it.0 == Class::New).count() {
        0 => "no new finding".into(),
        count => counted(count as u64, "new finding"),
    };
    let mut text = format!(
        "## statewalk: {headline}\n\nFuzzed {} for {}: {}, {}.\n",
        code(campaign.program.as_deref().unwrap_or("nothing")),
        clock(status.elapsed_seconds),
        counted(status.runs, "run"),
        counted(status.edges, "edge"),
    );
    for same in all.chunk_by(|a, b| a.0 == b.0) {
        let class = same[0].0;
        text += &format!("\n### {}\n\n{}", class.label(), list(same.iter().map(|it| item(it.1))));
        let is_detailed = |it: &&FindingFiles| {
            class == Class::New
                || class == Class::Lead && it.summary.cause.kind == Counterpart::KIND
        };
        for finding in same.iter().map(|it| it.1).filter(is_detailed).take(MOST_DETAILED) {
            text += &details(finding, &replay(&finding.summary));
        }
    }
    text + &campaign.changes.as_ref().map(changes).unwrap_or_default()
}

fn item(FindingFiles { summary, .. }: &FindingFiles) -> String {
    let cause = &summary.cause;
    let mut text = format!("{} in {}", code(&cause.kind), code(&cause.function));
    text.extend(cause.location.as_deref().map(|it| format!(" at {}", code(short_location(it)))));
    text.extend(summary.history().filter(|_| summary.counts()).map(|it| format!(": {it}")));
    let detail = summary.recheck.as_ref().filter(|it| !summary.is_open() && !it.detail.is_empty());
    text + &detail.map(|it| format!(": {}", code(&it.detail))).unwrap_or_default()
}

fn details(finding: &FindingFiles, command: &str) -> String {
    let steps = split_transcript(finding.transcript.as_deref().unwrap_or_default()).1;
    let exchanged = steps.lines().filter(|line| line.starts_with(['>', '<']));
    let report = finding.report.as_deref().unwrap_or_default().lines().take(MOST_LINES);
    let parts = [block([command].into_iter()), block(exchanged), block(report)];
    format!("\n#### {}\n\n{}", code(&finding.summary.id), parts.join("\n"))
}

fn changes(changes: &Changes) -> String {
    let blocked: Vec<_> = changes.changes.iter().filter(|it| !it.reached).collect();
    let item = |it: &&ChangedLines| {
        format!("{} was not reached: {}", code(&it.place()), code(&it.obstacle()))
    };
    format!(
        "\n### Changed lines\n\nReached {}.\n\n{}",
        changes.tally(),
        list(blocked.iter().map(item)),
    )
}
