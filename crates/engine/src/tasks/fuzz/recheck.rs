//! Plays the findings of a campaign that is continued. Each gets a verdict, and one that still
//! fails is brought up to date with the build, so that it stays one finding as its lines move.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use statewalk_campaign::{Campaign, Recheck, Verdict, Whereabouts};
use statewalk_conversation::{Step, read_conversation};
use statewalk_model::text::date;
use statewalk_model::{Check, RunOptions};
use statewalk_symbols::Cause;

use super::protocol::{Event, send};
use super::suspects::Suspects;
use crate::findings::proof::Confirmed;
use crate::findings::verdict::{Form, SavedFailure};
use crate::session::Session;

/// What one failure of a finding does now.
enum Now {
    /// It fails as the same bug, or with the same kind in the same function.
    Fails(Box<(SavedFailure, Confirmed)>),
    Judged(Recheck),
}

/// Gives each of `findings`, which are ids and folders, its verdict. Returns the folders of those
/// that are fixed.
pub fn recheck(
    session: &mut Session,
    suspects: &mut Suspects,
    findings: Vec<(String, OsString)>,
) -> Result<Vec<OsString>> {
    let (mut edited, mut fixed) = (Vec::new(), Vec::new());
    for (id, folder) in findings {
        let mut failures = Vec::new();
        for member in Campaign::failure_folders(folder.as_ref())? {
            if session.board.stop_requested() {
                return Ok(fixed);
            }
            let name = member.strip_prefix(&folder).unwrap_or(&member).display().to_string();
            failures.push((name, play(session, &member)?));
        }
        if failures
            .iter()
            .all(|it| matches!(&it.1, Now::Judged(it) if it.verdict == Verdict::Fixed))
        {
            fixed.push(folder);
        }
        // Whether a new key is this finding's depends on which of the others still have theirs.
        let has_new_key = |(_, now): &(String, Now)| matches!(now, Now::Fails(it) if !it.0.cause.is_same_bug(&it.1.cause));
        if failures.iter().any(has_new_key) {
            edited.push((id, failures));
        } else {
            conclude(session, suspects, id, failures)?;
        }
    }
    edited.into_iter().try_for_each(|(id, failures)| conclude(session, suspects, id, failures))?;
    Ok(fixed)
}

/// A finding is fixed only when all of its `failures` are.
fn conclude(
    session: &mut Session,
    suspects: &mut Suspects,
    id: String,
    failures: Vec<(String, Now)>,
) -> Result<()> {
    let (mut verdicts, mut causes) = (Vec::new(), Vec::new());
    for (name, now) in failures {
        let recheck = match now {
            Now::Judged(recheck) => recheck,
            Now::Fails(it)
                if !it.0.cause.is_same_bug(&it.1.cause) && suspects.knows_bug(&it.1.cause) =>
            {
                Verdict::Failing.because(format!("now as {}", it.1.cause))
            }
            Now::Fails(failure) => {
                let (saved, mut found) = *failure;
                found.cause = found.cause.succeeding(&saved.cause);
                at_its_date(session, &saved, |session| refresh(session, &saved, &found))?;
                causes.push(found.cause);
                Verdict::Failing.because("")
            }
        };
        verdicts.push(match (name.as_str(), recheck.detail.as_str()) {
            ("", _) => recheck,
            (name, "") => recheck.verdict.because(format!("in {name}")),
            (name, detail) => recheck.verdict.because(format!("in {name}: {detail}")),
        });
    }
    causes.into_iter().for_each(|cause| suspects.add_known(cause));
    let rank =
        |it: &Recheck| [Verdict::Failing, Verdict::Diverged].map(|worse| it.verdict != worse);
    if let Some(recheck) = verdicts.into_iter().min_by_key(rank) {
        send(Event::Verdict { id, recheck });
    }
    Ok(())
}

/// Saves the failure anew if its record is of another build or setup. The next verdict is then
/// measured against the last one in which it failed.
fn refresh(session: &mut Session, saved: &SavedFailure, found: &Confirmed) -> Result<()> {
    let program = session.runner.startup().program.clone();
    let is_current = found.cause == saved.cause
        && saved.needs.inferred.is_none()
        && *saved.record.whereabouts() == Whereabouts::Unmoved
        && saved.target.directory == session.target.directory
        && saved.changed_setup(session, &found.files).is_none()
        && !session.triage().is_rebuilt(&saved.needs.build, &program);
    if !is_current {
        send(Event::Refreshed {
            folder: saved.folder.clone().into(),
            finding: session.complete(found)?,
        });
    }
    Ok(())
}

fn at_its_date<T>(
    session: &mut Session,
    saved: &SavedFailure,
    work: impl FnOnce(&mut Session) -> T,
) -> T {
    let mut target = session.target.clone();
    target.clock = saved.target.clock;
    session.as_target(target, work)
}

fn play(session: &mut Session, folder: &Path) -> Result<Now> {
    let diverged = |why: String| Ok(Now::Judged(Verdict::Diverged.because(why)));
    let read = || {
        anyhow::Ok((
            SavedFailure::read(folder)?,
            read_conversation(&Campaign::conversation_file(folder))?,
        ))
    };
    let (saved, conversation) = match read() {
        Ok(read) => read,
        Err(error) => return diverged(error.to_string()),
    };
    let steps = session.secrets.reveal_steps(&conversation.steps);
    match at_its_date(session, &saved, |session| outcome(session, &saved, &steps)) {
        Ok(Ok(found)) => Ok(Now::Fails(Box::new((saved, found)))),
        Ok(Err(recheck)) => Ok(Now::Judged(recheck)),
        // A target may refuse a certificate that has been made since.
        Err(_) if session.run_fresh(&[], RunOptions::default(), false).is_ok() => {
            diverged(format!("it cannot be played at its date, {}", date(saved.target.clock)))
        }
        Err(error) => Err(error),
    }
}

/// Whether the function of `old` is gone from the target, and `now` is such a failure in another.
fn is_renamed(session: &Session, old: &Cause, now: &Cause) -> bool {
    let is_there = |cause: &Cause| {
        let name = cause.function.split(['(', '<']).next().and_then(|it| it.rsplit(':').next());
        name.is_none_or(|name| session.has_name(name))
    };
    // An interpreter's file has none of its program's names, but for those that it shares by chance.
    let is_compiled = old.kind != Check::Exception.to_string() && is_there(now);
    old.location.is_some()
        && (&old.kind, old.is_lead) == (&now.kind, now.is_lead)
        && is_compiled
        && !is_there(old)
}

/// The failure, if it may be the saved one, and otherwise the verdict.
fn outcome(
    session: &mut Session,
    saved: &SavedFailure,
    steps: &[Step],
) -> Result<Result<Confirmed, Recheck>> {
    let (mut steps, mut form) = (steps.to_vec(), Form::Transcribed);
    let mut played = session.examine(&steps, Some(&saved.cause))?;
    // Literal flights get nowhere with a build that has other nonces.
    if played.failure.is_none()
        && session.is_live()
        && let Some(Ok(edits)) =
            Campaign::edits_file(&saved.folder).map(|it| read_conversation(&it))
    {
        (steps, form) = (session.secrets.reveal_steps(&edits.steps), Form::Live);
        played = session.examine(&steps, Some(&saved.cause))?;
    }
    let Some(failure) = &played.failure else {
        return saved.judge(session, &steps, form, &played).map(Err);
    };
    let (now, is_last) = (failure.cause.clone(), played.run.steps.len() == steps.len());
    let is_renamed =
        is_last && !saved.cause.may_be(&now) && is_renamed(session, &saved.cause, &now);
    let found = match form {
        _ if !saved.cause.may_be(&now) && !is_renamed => None,
        Form::Live => session.confirm(&steps, Some(&now))?,
        Form::Transcribed | Form::Other => Confirmed::of(steps, None, played),
    };
    Ok(found.ok_or_else(|| match is_last || form == Form::Live {
        true => Verdict::Failing.because(format!("now as {now}")),
        false => Verdict::Diverged.because(format!("an earlier step fails, with {now}")),
    }))
}
