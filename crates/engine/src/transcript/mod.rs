//! Shows what was sent, answered and printed, and how the state changed.

mod changes;
mod rounds;
mod traffic;

use statewalk_campaign::{Exposure, Secrets};
use statewalk_conversation::{Edit, Step};
use statewalk_model::text::{counted, escape, printable};
use statewalk_model::{Flight, Outcome, Role, Run, Side, Variable};
use statewalk_runner::Startup;

use changes::describe_changes;
pub use changes::value_name;

/// How the lines begin that tell of a step, and those that tell what the other side saw of it.
const STEP: &str = "> ";
const REPLY: &str = "< ";
const OUTPUT: &str = "| ";
const SKIPPED: &str = "  skipped";
const UNREACHED: &str = "no such socket is open, or the client's address cannot reach it";
const CLOSED: &str = "  the target closed the connection";

/// One step of a transcript.
#[derive(PartialEq, Eq)]
pub struct Exchange<'a> {
    pub step: &'a str,
    /// All that the target sent, on any connection, as it stands between quotes.
    pub reply: Option<String>,
    /// The same in the first round of a `repeat` that has several. `reply` is then of the last.
    pub first_reply: Option<String>,
    pub is_skipped: bool,
    pub is_closed: bool,
}

/// Reads a transcript back.
pub fn exchanges(text: &str) -> Vec<Exchange<'_>> {
    let mut all: Vec<Exchange<'_>> = Vec::new();
    for line in text.split(['\n', '\r']).map(str::trim_end) {
        if let Some(step) = line.strip_prefix(STEP) {
            all.push(Exchange {
                step,
                reply: None,
                first_reply: None,
                is_skipped: false,
                is_closed: false,
            });
        } else if let Some(last) = all.last_mut() {
            if let Some((_, quoted)) = line.strip_prefix(REPLY).and_then(|it| it.split_once('"')) {
                last.reply
                    .get_or_insert_default()
                    .push_str(quoted.strip_suffix('"').unwrap_or(quoted));
            }
            if line.starts_with(rounds::LAST) {
                last.first_reply = Some(last.reply.take().unwrap_or_default());
            }
            last.is_skipped |= line.starts_with(SKIPPED);
            last.is_closed |= line == CLOSED || line.strip_prefix("  ") == Some(UNREACHED);
        }
    }
    all
}

/// `text`, with references in place of secrets in its lines that quote the target or its input.
pub fn hide(text: &str, secrets: &Secrets) -> String {
    let line = |line: &str| match line.trim_start_matches("peer ") {
        rest if rest.starts_with(OUTPUT) => secrets.hide_text(line, Exposure::Output),
        _ if [STEP, REPLY, "  "].iter().any(|start| line.starts_with(start)) => {
            secrets.hide_text(line, Exposure::Message)
        }
        _ => line.into(),
    };
    text.split_inclusive('\n').map(line).collect()
}

/// What a target printed, with each line marked as the target's.
pub fn quote(output: &[u8]) -> Vec<String> {
    printable(output).lines().map(|line| format!("{OUTPUT}{line}")).collect()
}

pub fn startup_lines(startup: &Startup) -> Vec<String> {
    let mut lines = quote(&startup.output);
    lines.push(match startup.role {
        Role::Server(endpoint) => format!("listening on {endpoint}"),
        Role::Client(endpoint) => format!("dialled {endpoint}"),
        role => format!("taking input through {role}"),
    });
    let others = startup.endpoints.iter().filter(|&&other| Some(other) != startup.role.served());
    lines.extend(others.map(|other| format!("also on {other}")));
    lines.extend(
        startup
            .unix_sockets
            .iter()
            .map(|(endpoint, path)| format!("{endpoint} is \"{}\"", escape(path))),
    );
    lines.extend(traffic::dials(&startup.traffic).chain(traffic::refusals(&startup.traffic)));
    lines.extend(quote_peer(&startup.peer_output));
    lines
}

fn quote_peer(output: &[u8]) -> impl Iterator<Item = String> {
    quote(output).into_iter().map(|line| format!("peer {line}"))
}

fn describe_flight(flight: &Flight, edit: &Edit) -> String {
    let side = if flight.to == Side::Target { "the target" } else { "the peer" };
    match flight.edited(edit) {
        None => format!("  kept from {side}: {}", flight.step),
        Some(Step::Forward(Edit::Replace(bytes))) => {
            format!("  in {side}'s buffer: \"{}\"", escape(&bytes))
        }
        // The target's reply has been shown already.
        Some(step @ Step::Send { .. }) if flight.to == Side::Peer && step == flight.step => {
            format!(
                "  to {side}: {}",
                counted(step.message().map_or(0, <[u8]>::len) as u64, "byte")
            )
        }
        Some(step) => format!("  to {side}: {step}"),
    }
}

pub fn lines(steps: &[Step], run: &Run, variables: &[Variable]) -> Vec<String> {
    let mut lines = Vec::new();
    for (step, record) in steps.iter().zip(&run.steps) {
        // A live conversation has many steps to spare.
        if record.skipped && *step == Step::FORWARD && record.reply.is_empty() {
            continue;
        }
        let reply = traffic::replies(run, record);
        // It begins with this step whether or not the peer has a TLS library.
        if record.skipped && *step == Step::Plaintext {
            lines.extend(reply);
            continue;
        }
        lines.push(format!("{STEP}{step}"));
        if record.skipped {
            // A server that hangs up at once often says why in its greeting.
            lines.extend(reply);
            if matches!(step, Step::Variant(_)) {
                lines.extend(quote(&run.output[record.output.clone()]));
                lines.push(format!("{SKIPPED}, as the target does not start with these settings"));
                return lines;
            }
            let why = match step {
                Step::Forward(_) => "no flight is waiting",
                Step::Input(_) | Step::EndInput => "no peer is reading",
                Step::Listen { .. } | Step::ListenUnix(_) => "that is so already",
                Step::Stall { .. } | Step::Resume { .. } => {
                    "that is so already, or it is no open stream"
                }
                Step::Create(_) => "that path exists, or cannot be made",
                Step::Signal(_) => "the target has no handler for it",
                Step::Check(_) => "that check is left out",
                Step::CloseDetached => "no connection is detached",
                Step::Repeat(_) => "none of its steps does anything",
                Step::Refer(_) => "no recent reply has such a value",
                _ if record.is_unreached => UNREACHED,
                _ => "the connection is closed",
            };
            lines.push(format!("{SKIPPED}, as {why}"));
            continue;
        }
        if let Some(rounds) = &record.rounds {
            lines.extend(rounds::lines(run, record, rounds, variables));
            continue;
        }
        if let (Step::Forward(edit), Some(flight)) = (step, &record.flight) {
            lines.push(describe_flight(flight, edit));
        }
        lines.extend(
            record.failed_call.map(|(call, error)| format!("  {call} failed with {error}")),
        );
        lines.extend(quote_peer(&run.peer_output[record.peer_output.clone()]));
        lines.extend(quote(&run.output[record.output.clone()]));
        lines.extend(traffic::dials(&record.traffic));
        lines.extend(reply);
        lines.extend(traffic::refusals(&record.traffic));
        lines.extend(describe_changes(&run.states[record.states.clone()], variables));
        if record.unwaited > 0 {
            let left = std::time::Duration::from_nanos(record.unwaited).as_secs_f64();
            lines.push(format!("  ended {left:.1} s early, as the target's timers kept it busy"));
        }
        if record.unread > 0 && run.outcome == Outcome::Completed {
            lines.push(format!("  {} unread", counted(record.unread as u64, "byte")));
        }
        if record.is_unreached {
            lines.push(format!("  {UNREACHED}"));
        } else if record.closed
            && !matches!(
                record.flight.as_ref().map_or(step, |flight| &flight.step),
                Step::Close { .. }
            )
        {
            lines.push(CLOSED.into());
        }
    }
    if let Outcome::Exited(status) = run.outcome {
        lines.push(format!("  the target exited with status {status}"));
    } else if run.outcome == Outcome::Cut {
        lines.push("  the target was still at work on its input when it was stopped".into());
    }
    lines
}
