//! `replay --native --leaks`: what conversations leak, beyond what the target leaks with none.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};
use statewalk_model::Failure;
use statewalk_model::text::{counted, quoted};
use statewalk_symbols::{Evidence, Triage};

use super::native::{judge, plan_native};
use super::replay::ReplayArgs;
use super::stored::Corpus;
use crate::output;
use statewalk_engine::Ignored;
use statewalk_native::{Ending, Job};

/// The most objects that a process leaked, and the sanitizer's words, by the stack that allocated.
type Leaks = BTreeMap<String, (u64, String)>;

pub fn replay(args: &ReplayArgs, ignored: &Ignored) -> Result<bool> {
    let Corpus { seeds, target } = Corpus::read(std::slice::from_ref(&args.file), &args.target)?;
    ensure!(!seeds.is_empty(), "{} holds no conversation; name a corpus", quoted(&args.file));
    let mut target = args.options.apply(target)?;
    // A harness would stop at its first leak, before LeakSanitizer could list them all.
    match target.environment.iter_mut().find(|(name, _)| name == "LSAN_OPTIONS") {
        Some((_, options)) => options.push(":detect_leaks=0"),
        None => target.environment.push(("LSAN_OPTIONS".into(), "detect_leaks=0".into())),
    }
    let all = seeds.iter().map(|seed| seed.steps.clone());
    let mut plans = plan_native(&target, [Default::default()].into_iter().chain(all).collect())?;
    let mut triage = Triage::new(&target.directory);
    let start = args.native.job(&target, plans.remove(0).0.start_only());
    let baseline = match check(start, &mut triage, false)? {
        Ok(leaks) => leaks,
        Err(why) => bail!("the target cannot be checked for leaks: {why}"),
    };
    let (mut seen, mut found, mut checked) = (HashSet::new(), 0, 0);
    for (seed, (plan, cause)) in seeds.iter().zip(plans) {
        let leaks = match cause {
            Some(cause) => Err(format!("it ends in {cause}")),
            None => check(args.native.job(&target, plan), &mut triage, true)?,
        };
        let skip = |why: &String| output::warning(&format!("{} is not checked: {why}", seed.name));
        let Ok(leaks) = leaks.inspect_err(skip) else { continue };
        checked += 1;
        for (stack, (objects, text)) in leaks {
            let is_usual = baseline.get(&stack).is_some_and(|(usual, _)| objects <= *usual);
            if is_usual || !seen.insert(stack) {
                continue;
            }
            let evidence = evidence(&text);
            let cause = triage.cause(&evidence, &[]);
            if !ignored.covers(&cause) {
                found += 1;
                output::print(&format!("{}: {}", seed.name, triage.report(&evidence, &cause)));
            }
        }
    }
    ensure!(checked > 0, "no conversation could be checked for leaks");
    output::print(&format!(
        "{} in {}; left out: {} with no conversation",
        counted(found, "leak"),
        counted(checked, "conversation"),
        counted(baseline.len() as u64, "leak")
    ));
    Ok(found > 0)
}

/// `text` is what LeakSanitizer says of one leak.
pub(super) fn evidence(text: &str) -> Evidence {
    let report = format!("ERROR: LeakSanitizer: memory-leak\n{text}\n").into_bytes();
    Evidence { failure: Failure::Sanitizer, report, post_mortem: None }
}

/// The direct leaks, or why the play gave no answer.
pub(super) fn check(
    job: Job,
    triage: &mut Triage,
    has_steps: bool,
) -> Result<Result<Leaks, String>> {
    let played = statewalk_native::play(&job)?;
    match played.ending {
        Ending::Completed => {}
        Ending::Stuck(why) => return Ok(Err(why)),
        _ => {
            let failure = judge(&played, None, triage);
            let cause = failure.map_or("a hang".into(), |(cause, _)| cause.to_string());
            let advice = if has_steps { advice(job)? } else { " with no conversation" };
            return Ok(Err(format!("it ends natively in {cause}{advice}")));
        }
    }
    let mut leaks = Leaks::new();
    for report in played.reports.iter().map(|report| String::from_utf8_lossy(report)) {
        if report.contains("LeakSanitizer has encountered a fatal error") {
            return Ok(Err("LeakSanitizer needs ptrace and /proc; turn off any chroot".into()));
        }
        for block in report.split("\n\n").map(str::trim) {
            let Some(rest) = block.strip_prefix("Direct leak of ") else { continue };
            let objects = rest.split(' ').nth(3).and_then(|count| count.parse().ok()).unwrap_or(1);
            // Each frame without its address: the module and the offset.
            let frames = rest.lines().skip(1).filter_map(|line| Some(line.split_once('(')?.1));
            let most = leaks.entry(frames.collect()).or_default();
            if objects > most.0 {
                *most = (objects, block.into());
            }
        }
    }
    Ok(Ok(leaks))
}

/// How to see the failure of `job` again. Only a check for leaks closes the connections at the end.
fn advice(job: Job) -> Result<&'static str> {
    Ok(match statewalk_native::play(&Job { checks_leaks: false, ..job })?.ending {
        Ending::Completed => {
            " once its connections close; append the step `close`, and replay it without --leaks"
        }
        _ => "; replay it with --native and without --leaks",
    })
}
