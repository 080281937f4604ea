//! Why a target cannot be fuzzed, and what to try next.

use std::path::Path;

use anyhow::{Result, bail};
use statewalk_conversation::{Conversation, Step};
use statewalk_model::text::quoted;
use statewalk_model::{Covered, Failure, Outcome, Role, RoleChoice, RunOptions, Side, Target};
use statewalk_runner::{PeerFailure, StartError, StartFailure};
use statewalk_symbols::{Evidence, Language, Triage};

use super::Session;
use crate::outbox::{note, warn};
use crate::transcript;

/// How many of the last lines that a target printed are shown with an error.
const SHOWN_LINES: usize = 40;
/// How many modules with breakpoints are named.
const NAMED_MODULES: usize = 6;
/// How many seeds get the chance to be read before the probe does.
const READING_TRIALS: usize = 8;

/// A message that any server can take.
pub const PROBE: &str = "statewalk\r\n\r\n";

/// What is sent where there is no seed. It ends a line and a header, so that most servers answer.
pub fn probe(session: &Session) -> Conversation {
    if session.is_live() {
        return Conversation::live(&[]);
    }
    Conversation { steps: vec![Step::send(PROBE)] }
}

pub fn failed_start(error: &StartError, target: &Target, triage: &mut Triage) -> String {
    let mut headline = error.failure.to_string();
    let mut report = None;
    let advice = match &error.failure {
        StartFailure::UnsupportedHost(_) => "statewalk needs Linux 5.11 or later on x86-64, and \
            no emulator or sandbox between it and the kernel."
            .into(),
        StartFailure::Load(_) if target.is_user_chosen || !target.files.is_empty() => {
            "Name an x86-64 Linux executable that --user may run and that no --file hides.".into()
        }
        StartFailure::Load(_) => {
            "Name an x86-64 Linux executable, as in ./server.".into()
        }
        StartFailure::Exited(_) => "Run the same command by itself to check its arguments and \
            configuration. If it puts itself in the background, add its option for staying in \
            the foreground."
            .into(),
        &StartFailure::Failed(failure) => {
            let (log, post_mortem) = (error.report.clone(), error.post_mortem.clone());
            let evidence = Evidence { failure, report: log, post_mortem };
            let cause = triage.cause(&evidence, &[]);
            report = Some(triage.report(&evidence, &cause).trim_end().to_owned());
            let (verb, advice) = match failure {
                Failure::Hang => ("hung", "If it is only slow, raise --hang-budget."),
                Failure::OutOfMemory { .. } => ("ran out of memory", "Raise --memory-limit."),
                _ => ("crashed", "No input was involved: mend this first, or configure around it."),
            };
            headline = format!("the target {verb} during start-up");
            advice.into()
        }
        StartFailure::NeverListened(_) if target.role == RoleChoice::Client => {
            headline = "the target never dialled".into();
            "Give it an address to connect to, or drop `--role client`.".into()
        }
        StartFailure::NeverListened(bound) if bound.is_empty() => "It bound no TCP, UDP, SCTP or Unix \
            socket for input, and dialled none. Give it the option or configuration that makes it listen or \
            connect. If it serves its standard input and output, add `--role inetd`."
            .into(),
        StartFailure::NeverListened(bound) => {
            if let Some(port) = target.listen.port {
                let is_unix = target.listen.transport == Some(statewalk_model::Transport::Unix);
                let kind = if is_unix { "unix:" } else { "port " };
                headline += &format!(" on the socket that --listen names, {kind}{port}");
            }
            let bound: Vec<_> = bound.iter().map(ToString::to_string).collect();
            format!("It bound {}. Choose among these with --listen.", bound.join(", "))
        }
        StartFailure::Peer { failure, role } => match (failure, role) {
            (PeerFailure::Load(_), _) => "Give --peer a program and its arguments, in quotes.".into(),
            (PeerFailure::NoSocket, _) => "This one takes its input otherwise, so drop --peer.".into(),
            (_, Role::Server(endpoint)) => format!("The target listens on {endpoint}. Give --peer a client that connects there, and try that command by itself."),
            _ => format!("The target is {role}. Give --peer a server that stays in the foreground, and try that command by itself."),
        },
    };
    let mut lines = vec![headline];
    lines.extend(last_lines(&error.output));
    lines.extend(report);
    lines.push(advice);
    if !error.unsupported_calls.is_empty() {
        lines.push(format!("Note that {}", unsupported(&error.unsupported_calls)));
    }
    lines.join("\n")
}

fn last_lines(output: &[u8]) -> Vec<String> {
    let mut lines = transcript::quote(output);
    if lines.len() > SHOWN_LINES {
        lines.splice(..lines.len() - SHOWN_LINES, ["...".into()]);
    }
    lines
}

/// Says where coverage comes from, unless that is instrumentation alone. Fails if there is none.
pub fn require_coverage(session: &mut Session) -> Result<()> {
    const BUILD: &str = "clean its build folder, then run both the configure step and the build \
        under `statewalk build -- COMMAND`.";
    let language =
        (!session.runner.is_instrumented()).then(|| session.inventory().language).flatten();
    let runner = &session.runner;
    if runner.edge_count() == 0 {
        bail!(
            "the target is not instrumented, and no breakpoints can be set in {}\n\
             It has no unwind tables, or --no-cover leaves it out. If you have its source, {BUILD}",
            quoted(&runner.startup().program)
        );
    }
    let names = runner.covered_modules().filter_map(Path::file_name);
    let mut names: Vec<_> = names.map(|name| name.to_string_lossy().into_owned()).collect();
    if names.len() > NAMED_MODULES {
        let others = format!("{} more", names.len() - (NAMED_MODULES - 1));
        names.splice(NAMED_MODULES - 1.., [others]);
    }
    if !runner.is_instrumented() {
        let advice = match language {
            Some(Language::Go) => {
                "For edges and comparisons, build it with `statewalk build -- go build`.".into()
            }
            Some(Language::Python | Language::Java) => "That is its runtime, and says little of \
                the program's own code. Give a seed for each kind of request, and its keywords with -x. \
                Have it log exceptions to standard error."
                .into(),
            None => format!(
                "A build from source finds far more, with a sanitizer, comparisons and state variables: {BUILD}"
            ),
        };
        note(format!(
            "the target is not instrumented, so coverage comes from breakpoints in {}\n{advice}",
            names.join(", ")
        ));
    }
    for name in &session.target.covered.add {
        if !runner.covered_modules().any(|path| Covered::names(name, path)) {
            warn(format!(
                "--cover {name} has no effect so far: the target has loaded no file with unwind \
                 tables whose name starts so\n`ldd` lists a program's libraries."
            ));
        }
    }
    Ok(())
}

/// Fails if the target takes no byte of any seed, nor of the probe on any of its sockets.
pub fn require_reading(session: &mut Session, seeds: &[Conversation]) -> Result<()> {
    let Some(start) = session.runner.snapshot(&[]) else { return Ok(()) };
    let options = RunOptions { output: true, ..RunOptions::default() };
    let may_open_others = session.target.listen == Default::default() && !session.is_live();
    let others = session.runner.other_sockets(&start).into_iter().filter(|_| may_open_others);
    let elsewhere =
        |to| Conversation { steps: vec![Step::Open { connection: 0, to }, Step::send(PROBE)] };
    // The probe of the usual socket comes last, as the error describes the last run.
    let probes: Vec<_> = others.map(elsewhere).chain([probe(session)]).collect();
    for trial in seeds.iter().take(READING_TRIALS).chain(&probes) {
        session.board.set_running(&trial.steps);
        let run = session.runner.run(&start, &trial.steps, options);
        let mut played = trial.steps.iter().zip(&run.steps).filter(|(_, record)| !record.skipped);
        let mut waiting = [0; 1 << u8::BITS];
        let read = played.any(|(step, record)| {
            let flight = record.flight.as_ref().filter(|flight| flight.to == Side::Target);
            let step = flight.map_or(step, |flight| &flight.step);
            let Step::Send { connection, bytes } = step else {
                return flight.is_some() && step.is_live();
            };
            let before = std::mem::replace(&mut waiting[usize::from(*connection)], record.unread);
            record.unread < before + bytes.len()
        });
        if read || matches!(run.outcome, Outcome::Failed(_)) {
            return Ok(());
        }
    }
    let (startup, run) = (session.runner.startup(), session.runner.last_run());
    let is_to_target = |step: &statewalk_model::StepRecord| {
        step.flight
            .as_ref()
            .is_some_and(|flight| flight.to == Side::Target && flight.step.message().is_some())
    };
    if session.target.peer.is_some() && !run.steps.iter().any(is_to_target) {
        let mut lines = vec!["the peer never sent the target anything".to_owned()];
        lines.extend(last_lines(&[&startup.peer_output[..], &run.peer_output].concat()));
        lines.push(
            "If it waits for its standard input, give it that with --peer-input FILE.".into(),
        );
        bail!(lines.join("\n"));
    }
    let place = if let Role::Client(dialled) = startup.role {
        format!("from {dialled}")
    } else {
        format!("on {}", startup.role)
    };
    let mut lines = vec![format!("the target never read its input {place}")];
    lines.extend(last_lines(&run.output));
    lines.push(match run.outcome {
        Outcome::Exited(status) => format!("It exited with status {status} when a client came."),
        _ if run.steps.iter().any(|step| step.closed) => "It hung up first.".into(),
        _ => "It left the message waiting.".into(),
    });
    lines.push("Check that its configuration admits a client from the loopback address.".into());
    let others = startup.endpoints.iter().filter(|&&other| Some(other) != startup.role.served());
    let others = others.filter(|other| !statewalk_model::is_group(other.address.ip()));
    lines.extend(others.map(|other| format!("Or try --listen {other}")));
    let calls = session.runner.unsupported_calls();
    if !calls.is_empty() {
        lines.push(format!("Note that {}", unsupported(&calls)));
    }
    bail!(lines.join("\n"))
}

/// Says whether start-up has a stack use after return.
pub fn warn_of_returned_frame(session: &mut Session) -> bool {
    let Some(error) = session.runner.failed_start() else { return false };
    let (failure, report) = (Failure::Sanitizer, error.report.clone());
    let cause = session.triage().cause(&Evidence { failure, report, post_mortem: None }, &[]);
    warn(format!(
        "the target's start-up has a bug: {cause}\nUntil that is fixed, no other of its kind can \
         be found. With ASAN_OPTIONS=detect_stack_use_after_return=1, `statewalk check` shows the report."
    ));
    true
}

pub const FAILED_VARIANT: &str = "the target does not start with the variant of some conversations, so \
    they reach nothing\nIf you have edited its configuration, put that back or add your lines at its end. \
    `statewalk replay` on such a conversation shows what the target says.";

pub fn warn_of_slow_peer(session: &Session) {
    if session.runner.startup().peer_shares_addresses {
        warn(
            "the peer needs addresses that the target has too, so each of its turns takes \
             milliseconds\nUse a position-independent build of it with no sanitizer, if \
             there is one.",
        );
    }
}

pub fn warn_of_unsupported_calls(session: &Session) {
    let calls = session.runner.unsupported_calls();
    if !calls.is_empty() {
        warn(unsupported(&calls));
    }
}

pub fn unsupported(calls: &[String]) -> String {
    format!(
        "the target made an unsupported system call, so it may not behave as on Linux: {}\n\
         If it cannot do without, turn off the feature that needs it.",
        calls.join(", ")
    )
}

/// `what` is the part of a run that differed.
pub fn unstable(what: &str) -> String {
    format!(
        "unstable coverage: one conversation, played twice, differed in its {what}\n\
         Findings are still confirmed, but the search will waste effort. Look for what statewalk \
         does not control: the rdrand instruction in generated code, or files that change on the host."
    )
}
