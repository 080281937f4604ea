//! Each finding, with its steps, its code and its report.

use statewalk_campaign::{FindingFiles, FindingSummary, OtherFailure, Verdict};

use super::code;
use crate::gate::split_transcript;
use crate::html::{block, fold, hint, line};
use crate::numbers::short_location;
use crate::repository::SourceRoot;
use crate::stack::first_stack;

pub fn list(
    findings: &[FindingFiles],
    root: SourceRoot,
    replay: &dyn Fn(&FindingSummary) -> String,
) -> String {
    if findings.is_empty() {
        return hint("None so far.");
    }
    let mut findings: Vec<_> = findings.iter().collect();
    findings.sort_by_key(|it| (!it.summary.counts(), !it.summary.is_open()));
    // Only the first starts open, so that the list can be seen whole.
    let one = |(files, index): (&FindingFiles, usize)| {
        finding(files, root, &replay(&files.summary), index == 0 && !files.summary.cause.is_lead)
    };
    findings.into_iter().zip(0..).map(one).collect()
}

fn finding(files: &FindingFiles, root: SourceRoot, command: &str, open: bool) -> String {
    let cause = &files.summary.cause;
    let (class, verdict) = match &files.native {
        Some(native) if native.reproduced => ("bad", "reproduces natively"),
        Some(native) if native.is_played() => ("doubt", "did not reproduce natively"),
        Some(_) => ("", "could not be played natively"),
        None => ("", "not replayed natively"),
    };
    let place = cause.location.as_deref().map(short_location).unwrap_or_default();
    let recheck = files.summary.recheck.as_ref();
    let badge = recheck.map(|recheck| {
        let class = match recheck.verdict {
            Verdict::Failing => "bad",
            Verdict::Fixed => "",
            _ => "doubt",
        };
        format!("<span class=\"badge {class}\">{}</span> ", recheck.verdict.label())
    });
    let history = files.summary.history().map(|it| format!("<span class=badge>{it}</span> "));
    let badge = badge.unwrap_or_default() + &history.unwrap_or_default();
    let title = format!(
        "<b class={}>{}</b> in <code>{}</code> <span class=hint>{}</span> \
         {badge}<span class=\"badge {class}\">{verdict}</span>",
        if cause.is_lead { "doubt" } else { "bad" },
        line(&cause.kind),
        line(&cause.function),
        line(place),
    );
    let (start_up, steps) = split_transcript(files.transcript.as_deref().unwrap_or_default());
    let mut body = match (&files.transcript, &files.conversation) {
        (Some(_), _) => fold("Steps", &transcript(steps), true),
        (None, Some(text)) => {
            let why = hint("No transcript was saved. The command below shows the replies too.");
            fold("Steps", &format!("<pre class=transcript>{}</pre>{why}", block(text)), true)
        }
        (None, None) => String::new(),
    };
    body += &code::parts(files, root);
    let text = |title, text: &Option<String>, open| {
        text.as_ref().map(|text| fold(title, &format!("<pre>{}</pre>", block(text)), open))
    };
    body.extend(text("What triggers it", &files.trigger, true));
    // With no stack, the report is all the evidence that there is.
    let has_stack = first_stack(files.report.as_deref().unwrap_or_default()).next().is_some();
    body.extend(text("Report", &files.report, !has_stack));
    if !files.summary.others.is_empty() {
        let row = |other: &OtherFailure| format!("{}: {}\n", other.folder, other.cause);
        let rows: String = files.summary.others.iter().map(row).collect();
        let title = format!("Failures with other stacks ({})", files.summary.others.len());
        body += &fold(&title, &format!("<pre>{}</pre>", block(&rows)), false);
    }
    if !start_up.is_empty() {
        body += &fold("Start-up", &transcript(start_up), false);
    }
    if let Some(recheck) = recheck.filter(|recheck| !recheck.detail.is_empty()) {
        body +=
            &hint(&format!("When the campaign was last continued: {}", line(&recheck.to_string())));
    }
    if let Some(native) = files.native.as_ref().filter(|native| !native.detail.is_empty()) {
        body += &hint(&format!("On the real kernel: {}", line(&native.detail)));
    }
    body += &format!("<pre class=command>{}</pre>\n", line(command));
    format!("<article class=\"card finding\">{}</article>\n", fold(&title, &body, open))
}

fn transcript(text: &str) -> String {
    let row = |row: &str| {
        let class = match row.as_bytes().first() {
            Some(b'>') => "step",
            Some(b'<') => "reply",
            Some(b'~') => "change",
            _ => "other",
        };
        format!("<span class={class}>{}</span>\n", block(row))
    };
    format!("<pre class=transcript>{}</pre>", text.lines().map(row).collect::<String>())
}
