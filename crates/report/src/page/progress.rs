//! A campaign's progress over time, and the cost and yield of its stages.

use statewalk_campaign::{Sample, StageStatus};
use statewalk_model::text::grouped;

use super::chart::{Chart, Mark};
use crate::html::{hint, table};

/// A speed is averaged over at least this share of the campaign, or it would be mostly noise.
const SPEED_WINDOW: f64 = 1.0 / 60.0;

pub fn over_time(history: &[Sample]) -> String {
    let [first, .., last] = history else {
        return hint(
            "This folder has no history yet. The next <code>statewalk run</code> in it begins one.",
        );
    };
    let mut marks = Vec::new();
    let findings = |sample: &Sample| sample.crashes.saturating_add(sample.hangs);
    for pair in history.windows(2) {
        if pair[1].part != pair[0].part {
            marks.push((pair[0].seconds, Mark::Continued));
        }
        if findings(&pair[1]) > findings(&pair[0]) {
            marks.push((pair[1].seconds, Mark::Finding));
        }
    }
    let series = |value: fn(&Sample) -> u64| -> Vec<_> {
        history.iter().map(|sample| (sample.seconds, value(sample))).collect()
    };
    let (mut speed, mut since) = (Vec::new(), first);
    for sample in history {
        if sample.seconds - since.seconds > last.seconds * SPEED_WINDOW {
            let rate = sample.rate_since(since) as u64;
            speed.extend([(since.seconds, rate), (sample.seconds, rate)]);
            since = sample;
        }
    }
    let chart = Chart { seconds: last.seconds, marks: &marks };
    let states = [
        ("transitions", series(|sample| sample.state_transitions)),
        ("states", series(|sample| sample.state_values)),
    ];
    let corpus = [
        ("conversations", series(|sample| sample.corpus)),
        ("state sequences", series(|sample| sample.state_sequences)),
    ];
    let charts = [
        chart.draw("Coverage", &[("edges", series(|sample| sample.edges))]),
        chart.draw("States", &states),
        chart.draw("Corpus", &corpus),
        chart.draw("Speed", &[("runs a second", speed)]),
    ];
    let legend = [
        (Mark::Finding, "A red dot marks a new finding. "),
        (
            Mark::Continued,
            "At a dashed line the campaign was continued, and played its corpus again.",
        ),
    ];
    let used = legend.iter().filter(|(kind, _)| marks.iter().any(|(_, mark)| mark == kind));
    let legend: String = used.map(|&(_, text)| text).collect();
    format!("<div class=charts>{}</div>\n{}", charts.concat(), hint(&legend))
}

pub fn stages(stages: &[StageStatus]) -> String {
    if stages.is_empty() {
        return hint("No stage has been fuzzed.");
    }
    let longest = stages.iter().map(|stage| stage.seconds).fold(f64::MIN_POSITIVE, f64::max);
    let richest = stages.iter().map(|stage| stage.edges).fold(1, u64::max);
    let bar = |class: &str, share: f64| {
        format!("<div class=\"bar {class}\" style=\"width:{:.1}%\"></div>", 100.0 * share)
    };
    let row = |stage: &StageStatus| {
        [
            grouped(stage.stage),
            format!("{:.1}&nbsp;s", stage.seconds),
            bar("s1", stage.seconds / longest),
            grouped(stage.edges),
            bar("s0", stage.edges as f64 / richest as f64),
            grouped(stage.runs),
            grouped(stage.queue),
            match stage.findings {
                0 => "0".into(),
                count => format!("<b class=bad>{}</b>", grouped(count)),
            },
        ]
    };
    let head = ["Stage", "Time", "", "First edges", "", "Runs", "Queue", "Findings"];
    let about = hint(
        "Stage N mutates the Nth step of a conversation. Its first edges are those that it \
         reached before any other stage.",
    );
    format!("{about}<div class=card>{}</div>\n", table("stages", head, stages.iter().map(row)))
}
