//! Each finding, with its transcript and report.

use statewalk_campaign::{FindingFiles, FindingSummary, OtherFailure, Verdict};

use crate::html::{block, fold, hint, line};
use crate::numbers::short_location;

pub fn list(findings: &[FindingFiles], replay: &dyn Fn(&FindingSummary) -> String) -> String {
    if findings.is_empty() {
        return hint("None so far.");
    }
    // Only the first starts open, so that the list can be seen whole.
    let one = |(files, index): (&FindingFiles, usize)| {
        finding(files, &replay(&files.summary), index == 0 && !files.summary.cause.is_lead)
    };
    findings.iter().zip(0..).map(one).collect()
}

fn finding(files: &FindingFiles, command: &str, open: bool) -> String {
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
    let badge = badge.unwrap_or_default();
    let title = format!(
        "<b class={}>{}</b> in <code>{}</code> <span class=hint>{}</span> \
         {badge}<span class=\"badge {class}\">{verdict}</span>",
        if cause.is_lead { "doubt" } else { "bad" },
        line(&cause.kind),
        line(&cause.function),
        line(place),
    );
    let mut body = format!("<pre class=command>{}</pre>\n", line(command));
    if let Some(free) = &cause.freed {
        let place = free.location.as_deref().map(short_location).unwrap_or_default();
        body += &hint(&format!(
            "The block was freed in <code>{}</code> {}",
            line(&free.function),
            line(place)
        ));
    }
    if !files.summary.others.is_empty() {
        let row = |other: &OtherFailure| format!("{}: {}\n", other.folder, other.cause);
        let rows: String = files.summary.others.iter().map(row).collect();
        let title = format!("Failures with other stacks ({})", files.summary.others.len());
        body += &fold(&title, &format!("<pre>{}</pre>", block(&rows)), true);
    }
    if let Some(recheck) = recheck.filter(|recheck| !recheck.detail.is_empty()) {
        body +=
            &hint(&format!("When the campaign was last continued: {}", line(&recheck.to_string())));
    }
    if let Some(native) = files.native.as_ref().filter(|native| !native.detail.is_empty()) {
        body += &hint(&format!("On the real kernel: {}", line(&native.detail)));
    }
    match (&files.transcript, &files.conversation) {
        (Some(text), _) => body += &fold("Transcript", &transcript(text), true),
        (None, Some(text)) => {
            let why = hint("No transcript was saved. The command above shows the replies too.");
            body +=
                &fold("Steps", &format!("<pre class=transcript>{}</pre>{why}", block(text)), true);
        }
        (None, None) => {}
    }
    if let Some(report) = &files.report {
        body += &fold("Report", &format!("<pre>{}</pre>", block(report)), false);
    }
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
