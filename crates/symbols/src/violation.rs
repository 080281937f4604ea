//! The cause and the report of what a check has found.

use std::fmt::Write;
use std::path::Path;

use statewalk_model::text::{printable, printable_line};
use statewalk_model::{Check, Failure, Rule, Trace, TracedFrame};

use crate::fingerprint::fingerprint;
use crate::keys::base_name;
use crate::{Cause, Evidence};

/// How the evidence of a broken rule begins.
const RULE_LABEL: &str = "Rule: ";
/// The same of a flood in a named state.
const STATE_LABEL: &str = "State: ";

impl Evidence {
    /// The panic or exception that a runtime has printed, if that is the failure.
    pub(crate) fn trace(&self) -> Option<Trace> {
        let is_traced = matches!(
            self.failure,
            Failure::Violation { check: Check::Panic | Check::Exception, .. }
        );
        is_traced.then(|| Trace::find(&self.report))?
    }

    /// What tells it from another failure with the same kind and stack.
    pub(crate) fn distinction(&self) -> String {
        let Failure::Violation { check, is_lead } = self.failure else { return String::new() };
        let mut text = String::from(if is_lead { "lead " } else { "" });
        if check == Check::Rule || self.report.starts_with(STATE_LABEL.as_bytes()) {
            let first = self.report.split(|&byte| byte == b'\n').next().unwrap_or_default();
            let _ = write!(text, "{} ", printable_line(first).trim_start_matches(RULE_LABEL));
        }
        text
    }

    pub(crate) fn is_lead(&self) -> bool {
        matches!(self.failure, Failure::Violation { is_lead: true, .. })
    }
}

impl Cause {
    /// Whether it is that `rule` is broken.
    pub fn is_of(&self, rule: &Rule) -> bool {
        self.key.starts_with(&format!("{} rule ", printable_line(rule.to_string())))
    }
}

fn location(frame: &TracedFrame) -> String {
    format!("{}:{}", frame.file, frame.line)
}

/// Its key has the text of the line, so that it outlasts edits elsewhere, if the source is at hand.
pub(crate) fn cause_of(trace: &Trace, directory: &Path) -> Cause {
    let blamed = trace.blamed();
    let path = Some(directory.join(&blamed.file)).filter(|path| path.is_file());
    let source = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    let statement =
        (blamed.line as usize).checked_sub(1).and_then(|index| source.lines().nth(index));
    let start =
        format!("{} {} {} {}", trace.check, trace.class, blamed.function, base_name(&blamed.file));
    let by_text = statement
        .map(|it| format!("{start} {}", fingerprint(it.split_whitespace().map(String::from), 6)));
    let mut keys = by_text.into_iter().chain([format!("{start}:{}", blamed.line)]);
    let own = trace.frames.iter().filter(|frame| frame.is_own);
    let mut places: Vec<_> = own.map(|it| format!("{}:{}", base_name(&it.file), it.line)).collect();
    // A recursion counts once, however deep it went.
    places.sort();
    places.dedup();
    Cause {
        kind: trace.check.name().into(),
        function: blamed.function.clone(),
        location: Some(location(blamed)),
        key: keys.next().unwrap_or_default(),
        aliases: keys.collect(),
        stack: fingerprint(places, 6),
        ..Cause::default()
    }
}

/// The part of a report after the cause.
pub(crate) fn report_of(trace: &Trace, evidence: &Evidence) -> String {
    let mut text = printable_line(&trace.headline) + "\n";
    if evidence.is_lead() {
        text += "This is a lead, as the program may expect that exception.\n";
    }
    for (number, frame) in trace.frames.iter().enumerate().take(crate::triage::SHOWN_FRAMES) {
        let frame = printable_line(format!("{} {}", frame.function, location(frame)));
        let _ = writeln!(text, "    #{number} {frame}");
    }
    text += "\nThe target printed:\n";
    printable(&evidence.report).lines().for_each(|line| _ = writeln!(text, "| {line}"));
    text
}
