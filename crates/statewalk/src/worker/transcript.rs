//! Shows what was sent, answered and printed, and how the state changed.

use statewalk_campaign::printable;
use statewalk_conversation::{Step, escape};
use statewalk_runner::{Outcome, Run, Startup, Variable};

use super::print;
use super::states::describe_changes;
use crate::units::counted;

/// What a target printed, with each line marked as the target's.
pub fn quote(output: &[u8]) -> Vec<String> {
    printable(output).lines().map(|line| format!("| {line}")).collect()
}

pub fn startup(startup: &Startup) {
    let mut lines = quote(&startup.output);
    lines.push(format!("listening on {}", startup.endpoint));
    let others = startup.endpoints.iter().filter(|&&other| other != startup.endpoint);
    lines.extend(others.map(|other| format!("also on {other}, which --listen can choose")));
    print(lines.join("\n"));
}

pub fn conversation(steps: &[Step], run: &Run, variables: &[Variable]) {
    let mut lines = Vec::new();
    for (step, record) in steps.iter().zip(&run.steps) {
        lines.push(format!("> {step}"));
        if record.skipped {
            lines.push("  skipped, as the connection is closed".into());
            continue;
        }
        lines.extend(quote(&run.output[record.output.clone()]));
        if !record.reply.is_empty() {
            lines.push(format!("< \"{}\"", escape(&run.replies[record.reply.clone()])));
        }
        lines.extend(describe_changes(&run.states[record.states.clone()], variables));
        if record.unread > 0 && run.outcome == Outcome::Completed {
            lines.push(format!("  {} unread", counted(record.unread as u64, "byte")));
        }
        if record.closed && !matches!(step, Step::Close { .. }) {
            lines.push("  the target closed the connection".into());
        }
    }
    if let Outcome::Exited(status) = run.outcome {
        lines.push(format!("  the target exited with status {status}"));
    }
    if !lines.is_empty() {
        print(lines.join("\n"));
    }
}
