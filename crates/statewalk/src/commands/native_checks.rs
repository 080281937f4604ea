//! `replay --native` of what a check has found. Most experiments need statewalk as the kernel, but
//! some results show in what the real target sends, prints or does.

use std::collections::HashSet;

use anyhow::Result;
use statewalk_engine::closes;
use statewalk_model::{Ban, Check, FIRST_REVERSED, Failure, Rule, Step, Target, Trace, Variant};
use statewalk_native::{Job, Signs};
use statewalk_symbols::{Cause, Evidence, Triage};

use super::leaks;

/// What a native play says of a check's result.
pub enum Confirmation {
    /// It shows, with this cause and report.
    Shown(Box<Cause>, String),
    Absent,
    /// Nothing, for this reason.
    Impossible(String),
}

/// What to play in place of `steps`. A leak may begin only when a client comes back, so its
/// conversation is held twice.
pub fn for_native_play(steps: Vec<Step>) -> Vec<Step> {
    let (once, Some(Check::MemoryLeak)) = Step::split_check(&steps) else { return steps };
    let mut twice = [once, &closes(once)].concat();
    let mut opened = HashSet::new();
    for step in Variant::split(&steps).1 {
        match *step {
            Step::Open { connection, .. } => _ = opened.insert(connection),
            Step::Send { connection, .. }
                if connection < FIRST_REVERSED && opened.insert(connection) =>
            {
                twice.push(Step::open(connection));
            }
            _ => {}
        }
        twice.push(step.clone());
    }
    twice
}

/// `job` has been played, and has given `signs`. Under statewalk it fails with `emulated`.
pub fn confirm(
    job: Job,
    target: &Target,
    signs: &Signs,
    emulated: &Cause,
    triage: &mut Triage,
) -> Result<Confirmation> {
    let Ok(check) = emulated.kind.parse() else { return Ok(Confirmation::Absent) };
    let has = |part: &[u8]| signs.last_reply.windows(part.len()).any(|it| it == part);
    let is_broken = |rule: &Rule| {
        let text = if matches!(rule.ban, Ban::Printed) { &signs.output } else { &signs.last_reply };
        emulated.is_of(rule) && rule.pattern.is_match(text)
    };
    let is_of_output = |rule: &Rule| emulated.is_of(rule) && matches!(rule.ban, Ban::Printed);
    let sign = match (check, signs.status) {
        (Check::Exit, Some(status)) => (emulated.is_lead || status != 0)
            .then(|| format!("The server exited with status {status}.")),
        (Check::Exit, None) => signs.is_deaf.then(|| "The server no longer listens.".into()),
        (Check::Rule, _)
            if !target.checks.rules.iter().any(is_broken)
                && target.checks.rules.iter().any(is_of_output) =>
        {
            let why = "the target may not have flushed its standard output, which is a pipe here";
            return Ok(Confirmation::Impossible(why.into()));
        }
        (Check::Rule, _) => {
            target.checks.rules.iter().find(|it| is_broken(it)).map(|it| format!("Rule: {it}"))
        }
        (Check::PathTraversal, _) if has(Check::PLANTED_TEXT.as_bytes()) => {
            Some("The last reply holds the planted file.".into())
        }
        (Check::Disclosure, _) if has(&Check::HEAP_FILL) && !emulated.is_lead => {
            Some("The last reply holds \\xbe, with which ASan fills new blocks.".into())
        }
        (Check::Panic | Check::Exception, _) => {
            let failure = Failure::Violation { check, is_lead: emulated.is_lead };
            let evidence = Evidence { failure, report: signs.output.clone(), post_mortem: None };
            let evidence = Trace::find(&signs.output).map(|_| evidence);
            return Ok(first_like(emulated, evidence, triage));
        }
        (Check::MemoryLeak, _) if !emulated.is_lead => {
            return Ok(match leaks::check(Job { checks_leaks: true, ..job }, triage, true)? {
                Ok(all) => {
                    first_like(emulated, all.values().map(|it| leaks::evidence(&it.1)), triage)
                }
                Err(why) => Confirmation::Impossible(why),
            });
        }
        _ => {
            return Ok(Confirmation::Impossible(format!(
                "only statewalk can do the experiment of `check {check}`"
            )));
        }
    };
    let shown =
        |sign| Confirmation::Shown(emulated.clone().into(), format!("{emulated}\n\n{sign}"));
    Ok(sign.map_or(Confirmation::Absent, shown))
}

fn first_like(
    emulated: &Cause,
    all: impl IntoIterator<Item = Evidence>,
    triage: &mut Triage,
) -> Confirmation {
    let shown = all.into_iter().find_map(|evidence| {
        let cause = Some(triage.cause(&evidence, &[])).filter(|it| it.is_same_bug(emulated))?;
        Some(Confirmation::Shown(Cause::clone(&cause).into(), triage.report(&evidence, &cause)))
    });
    shown.unwrap_or(Confirmation::Absent)
}
