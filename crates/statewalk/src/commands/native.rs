//! `replay --native`: plays a conversation against the real program, and compares the cause.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use statewalk_campaign::{NativeResult, Secrets, WholeTarget};
use statewalk_conversation::{Conversation, Step};
use statewalk_machine::PostMortem;
use statewalk_model::{Check, Failure, Target};
use statewalk_symbols::{Cause, Evidence, Triage};

use super::native_checks::{self, Confirmation};
use super::replay::ReplayArgs;
use super::stored::Stored;
use super::tasks::perform_with;
use crate::options::units;
use crate::output;
use statewalk_engine::tasks::plan_native::PlanNative;
use statewalk_engine::{DEPENDENCE_LABEL, hide_in_transcript};
use statewalk_native::Plan;
use statewalk_native::{Ending, Job, Replayed, is_error};

/// What a native replay said of the steps that a finding had then.
pub(super) const RECORD: &str = NativeResult::FILE;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const NO_FAILING_CALLS: &str = "it has a `fail` step, and only statewalk can make a call fail";

#[derive(Args)]
pub struct NativeOptions {
    /// Play against the real program on the real kernel, in a private network and file overlay
    #[arg(long, conflicts_with = "core")]
    pub native: bool,
    /// Report what LeakSanitizer finds after each conversation, or each entry of a corpus
    #[arg(long, conflicts_with = "gdb")]
    pub leaks: bool,
    /// Accept that the target runs on your own files and network, for a host with no namespaces
    #[arg(long)]
    no_isolation: bool,
    /// The most time for one native play [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    native_timeout: Option<Duration>,
}

impl NativeOptions {
    pub(super) fn job(&self, target: &Target, plan: Plan) -> Job {
        Job {
            target: WholeTarget::new(target),
            plan,
            is_isolated: !self.no_isolation,
            timeout: self.native_timeout.unwrap_or(DEFAULT_TIMEOUT),
            detailed: true,
            expects_hang: false,
            keeps_memory_limits: false,
            checks_leaks: self.leaks,
            is_debugged: false,
        }
    }
}

/// A target that bounds its own memory may not have such a finding at all.
fn is_of_memory(cause: &Cause) -> bool {
    ["out-of-memory", Check::Amplification.name(), Check::Flood.name()].contains(&&*cause.kind)
}

/// The plan of each conversation, and how it fails under statewalk.
pub(super) fn plan_native(
    target: &Target,
    all: Vec<Conversation>,
) -> Result<Vec<(Plan, Option<Cause>)>> {
    perform_with(target, &PlanNative { corpus: all }, drop, Ok)
}

/// `replay --native --gdb`. Gives the cause with which the steps fail under statewalk, if they do.
pub(super) fn debug(
    Stored { steps, target, expected }: Stored,
    args: &ReplayArgs,
) -> Result<Option<Cause>> {
    let steps = Conversation { steps: native_checks::for_native_play(steps.steps) };
    let (plan, emulated) =
        plan_native(&target, vec![steps])?.pop().context("the worker gave no plan")?;
    let Some(cause) = emulated.as_ref().or(expected.as_ref()) else {
        output::note("the target does not fail, so gdb has nowhere to stop");
        return Ok(None);
    };
    let job = Job { keeps_memory_limits: is_of_memory(cause), ..args.native.job(&target, plan) };
    // gdb would wait for ever for a function that the real target does not come to.
    if cause.kind.parse::<Check>().is_err() {
        let played = statewalk_native::play(&job)?;
        let failure = judge(&played, Some(cause), &mut Triage::new(&target.directory));
        failure.context("the real target does not fail, so gdb has nowhere to stop\n`replay --native` shows what it does, and `replay --gdb` opens the emulated failure.")?;
    }
    output::note(&format!(
        "gdb stops where the last step enters {}; `continue` goes on to the failure",
        cause.function
    ));
    let job = Job { is_debugged: true, ..job };
    statewalk_native::debug(&job, |processes| {
        super::debugger::attach(processes, &target, &cause.function)
    })?;
    Ok(emulated)
}

/// Gives the cause of the failure, if there is one. `show` gets the transcript and the report.
pub(super) fn replay(
    file: &Path,
    Stored { steps, target, expected, .. }: Stored,
    args: &ReplayArgs,
    show: fn(&str),
) -> Result<Option<Cause>> {
    let has_failing_call = steps.steps.iter().any(|step| matches!(step, Step::Fail(_)));
    let has_check = Step::split_check(&steps.steps).1.is_some();
    let steps = Conversation { steps: native_checks::for_native_play(steps.steps) };
    let (plan, emulated) =
        plan_native(&target, vec![steps])?.pop().context("the worker gave no plan")?;
    let mut job = args.native.job(&target, plan);
    job.expects_hang = emulated.as_ref().is_some_and(|cause| cause.kind == "hang" && !has_check);
    job.keeps_memory_limits = emulated.as_ref().is_some_and(is_of_memory);
    let mut triage = Triage::new(&target.directory);
    let mut attempt = |job: &Job| -> Result<_> {
        let played = statewalk_native::play(job)?;
        let failure = judge(&played, emulated.as_ref(), &mut triage);
        Ok((played, failure))
    };
    let same = |failure: &Option<(Cause, String)>, wanted: &Cause| {
        failure.as_ref().is_some_and(|(cause, _)| cause.is_same_bug(wanted))
    };
    // What another build or another conversation does says nothing of the finding.
    let is_own = args.target.is_empty() && file.ends_with("conversation");
    let conclude = |result: NativeResult| {
        if expected.is_some() {
            announce(&result, file.parent().filter(|_| is_own), show);
        }
    };
    let (mut played, mut failure) = attempt(&job).inspect_err(|error| {
        let reason = format!("{error:#}").lines().next().unwrap_or_default().into();
        conclude(NativeResult::not_played(reason));
    })?;
    let mut obstacle = (has_failing_call && expected.is_some()).then(|| NO_FAILING_CALLS.into());
    match (emulated.as_ref().filter(|emulated| !same(&failure, emulated)), &played.ending) {
        (_, Ending::Stuck(why)) => obstacle = Some(why.clone()),
        (Some(emulated), Ending::Completed)
            if emulated.kind.parse::<Check>().is_ok() && !job.expects_hang =>
        {
            match native_checks::confirm(job, &target, &played.signs, emulated, &mut triage)? {
                Confirmation::Shown(cause, report) => failure = Some((*cause, report)),
                Confirmation::Absent if has_check && emulated.kind == Check::Exception.name() => {
                    obstacle = Some("its exception is printed only after many repetitions".into());
                }
                Confirmation::Absent => {}
                Confirmation::Impossible(why) => obstacle = Some(why),
            }
        }
        // Recording allocations moves addresses, which can hide an error or change its kind.
        (Some(emulated), _) => {
            job.detailed = false;
            let plain = attempt(&job)?;
            if same(&plain.1, emulated) {
                (played, failure) = plain;
            }
        }
        (None, _) => {}
    }
    show(&hide_in_transcript(&played.transcript.join("\n"), &Secrets::of(&target)));
    if let Some((_, report)) = &failure {
        show(&format!("\n{}", report.trim_end()));
    }
    if let Some(why) = obstacle.filter(|_| failure.is_none()) {
        conclude(NativeResult::not_played(why.clone()));
        anyhow::bail!("it could not be played to its end: {why}");
    }
    let reproduced = expected.as_ref().is_some_and(|expected| same(&failure, expected));
    let detail = match &failure {
        Some((cause, _)) if reproduced => cause.to_string(),
        Some((cause, _)) => format!("it failed in another way: {cause}{}", dependences(file)),
        None => format!("the target did not fail{}", dependences(file)),
    };
    conclude(NativeResult::played(reproduced, detail));
    if failure.is_none() && expected.is_none() {
        show("\nno finding");
    }
    Ok(failure.map(|(cause, _)| cause))
}

/// A clause that repeats what the report beside `conversation` says its finding depends on.
fn dependences(conversation: &Path) -> String {
    let report = fs::read_to_string(conversation.with_file_name("report.txt")).unwrap_or_default();
    let needs = report.lines().nth(1).and_then(|line| line.strip_prefix(DEPENDENCE_LABEL));
    needs.map(|needs| format!("; the finding depends on {needs}")).unwrap_or_default()
}

/// Shows a finding's result, and records it in `folder` if there is one.
fn announce(result: &NativeResult, folder: Option<&Path>, show: fn(&str)) {
    let verdict = match (result.is_played(), result.reproduced) {
        (false, _) => "not played",
        (true, false) => "did not reproduce",
        (true, true) => "reproduced",
    };
    show(&format!("\n{verdict} natively: {}", result.detail));
    if let Some(Err(error)) = folder.map(|folder| result.record(folder)) {
        output::warning(&format!("the result is not recorded: {error}"));
    }
}

/// The cause and the report.
pub(super) fn judge(
    played: &Replayed,
    emulated: Option<&Cause>,
    triage: &mut Triage,
) -> Option<(Cause, String)> {
    let report = played.reports.iter().find(|report| is_error(report)).cloned().unwrap_or_default();
    let mut name = |failure, stack: Option<&PostMortem>, moments: &[PostMortem]| {
        let post_mortem = stack.cloned();
        let evidence = Evidence { failure, report: report.clone(), post_mortem };
        let cause = triage.cause(&evidence, moments);
        (Cause::clone(&cause), triage.report(&evidence, &cause))
    };
    Some(match played.ending {
        Ending::Completed | Ending::Stuck(_) => return None,
        Ending::Sanitizer => name(Failure::Sanitizer, None, &[]),
        Ending::Signal { number, address, ref stack } => {
            name(Failure::Signal { number, address }, stack.as_deref(), &[])
        }
        Ending::OutOfMemory { bytes, ref stack } => {
            name(Failure::OutOfMemory { bytes }, stack.as_deref(), &[])
        }
        Ending::Looping(ref moments) => name(Failure::Hang, moments.first(), moments),
        // Idle threads sleep too, so only one that is where the finding says counts.
        Ending::Asleep(ref threads) => threads
            .iter()
            .map(|thread| name(Failure::Hang, Some(thread), &[]))
            .find(|(cause, _)| emulated.is_some_and(|emulated| emulated.is_same_bug(cause)))?,
    })
}
