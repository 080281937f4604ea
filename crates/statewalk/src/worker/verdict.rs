//! Tells whether a saved finding still fails, is fixed, or no longer gets as far as it did.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use statewalk_campaign::{Campaign, Cause, Inventory, Recheck, Verdict, printable};
use statewalk_conversation::{Step, read_conversation};
use statewalk_runner::{Run, RunOptions};

use super::Session;
use super::transcript::{self, exchanges};

/// How much of a reply is shown.
const EXCERPT: usize = 60;

/// Plays the finding in `folder`, which has `cause`, from a fresh start at its recorded date.
pub fn recheck(session: &mut Session, folder: &Path, cause: &Cause) -> Result<Recheck> {
    let recorded = Campaign::target_of(&Campaign::conversation_file(folder)).ok().flatten();
    let clock = recorded.map_or(session.target.clock, |target| target.clock());
    session.runner.set_clock(clock);
    let recheck = play(session, folder, cause);
    session.runner.set_clock(session.target.clock);
    match recheck {
        // A target may refuse a certificate that has been made since.
        Err(_) if session.run_fresh(&[], RunOptions::default(), false).is_ok() => {
            let date = crate::date::show(clock);
            Ok(Verdict::Diverged.because(format!("it cannot be played at its date, {date}")))
        }
        recheck => recheck,
    }
}

fn play(session: &mut Session, folder: &Path, cause: &Cause) -> Result<Recheck> {
    let file = Campaign::conversation_file(folder);
    let steps = match read_conversation(&file) {
        Ok(conversation) => conversation.steps,
        Err(error) => return Ok(Verdict::Diverged.because(error.to_string())),
    };
    let played = session.examine(&steps, Some(cause))?;
    let now = played.failure.map(|(now, _)| now);
    if now.as_ref().is_some_and(|now| now.key == cause.key) {
        return Ok(Verdict::Failing.because(""));
    }
    // Literal flights get nowhere with a build that has other nonces.
    if let Some(Ok(edits)) = Campaign::edits_file(folder).map(|file| read_conversation(&file))
        && session.is_live()
        && session.confirm(&edits.steps, Some(cause))?.is_some_and(|it| it.cause.key == cause.key)
    {
        return Ok(Verdict::Failing.because("with a live peer"));
    }
    let divergence = match Campaign::transcript_of(&file) {
        Ok(Some(saved)) => divergence(&saved, &steps, &played.run, session),
        _ => Some("it has no transcript to compare the replies with".into()),
    };
    Ok(match (now, divergence) {
        (Some(now), _) if played.run.steps.len() == steps.len() => {
            Verdict::Failing.because(format!("now as {now}"))
        }
        (Some(now), _) => Verdict::Diverged.because(format!("an earlier step fails, with {now}")),
        (None, Some(how)) => Verdict::Diverged.because(how),
        (None, None) => match blindness(session, folder, cause) {
            Some(why) => Verdict::Diverged.because(why),
            None => Verdict::Fixed.because(""),
        },
    })
}

/// Why the failure would not show now, even if it were still there.
fn blindness(session: &Session, folder: &Path, cause: &Cause) -> Option<&'static str> {
    let report = std::fs::read(folder.join("report.txt")).unwrap_or_default();
    if String::from_utf8_lossy(&report).contains("Sanitizer")
        && !Inventory::of(&session.runner.startup().modules).sanitized
    {
        return Some("a sanitizer found it, and this build has none");
    }
    let then = Campaign::target_of(&Campaign::conversation_file(folder)).ok()??.restore().ok()?;
    let now = &session.target;
    if !is_same_command(&then.command, &now.command) {
        return Some("it was found with another program or other arguments");
    }
    let (then, now) = (then.limits, now.limits);
    match cause.kind.as_str() {
        "hang" if now.fuel > then.fuel => Some("--hang-budget has been raised"),
        "out-of-memory" if now.memory > then.memory => Some("--memory-limit has been raised"),
        _ => None,
    }
}

/// A new build may lie in another folder.
fn is_same_command(one: &[OsString], other: &[OsString]) -> bool {
    let name = |word| Path::file_name(Path::new(word));
    one.iter().map(name).eq(other.iter().map(name))
}

/// How `run` departs from a `saved` transcript before the step that failed then, if it does.
pub fn divergence(saved: &str, steps: &[Step], run: &Run, session: &Session) -> Option<String> {
    let lines = transcript::lines(steps, run, session.runner.variables());
    compare(saved, &printable(lines.join("\n").as_bytes()))
}

fn compare(saved: &str, new: &str) -> Option<String> {
    let (saved, new) = (exchanges(saved), exchanges(new));
    let excerpt = |reply: Option<&str>| match reply {
        Some(reply) if reply.len() > EXCERPT => {
            reply.chars().take(EXCERPT).chain("...".chars()).collect()
        }
        reply => reply.unwrap_or("nothing").to_owned(),
    };
    if saved.is_empty() {
        return Some("its transcript shows no step".into());
    }
    (1..).zip(&saved).find_map(|(number, then)| {
        Some(match new.get(number - 1) {
            None => format!("the conversation now ends before step {number}"),
            Some(now) if now.step != then.step => {
                format!("step {number} is not that of its transcript")
            }
            Some(now) if now.is_skipped && !then.is_skipped => {
                format!("step {number} is now skipped")
            }
            Some(now) if now == then || number == saved.len() => return None,
            Some(now) if now.reply == then.reply => {
                format!("step {number} leaves the connection otherwise")
            }
            Some(now) => format!(
                "step {number} now gets {}, not {}",
                excerpt(now.reply),
                excerpt(then.reply)
            ),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_comes_before_the_last_step_must_agree() {
        let saved = "listening\r\n> a\r\n| > log\r\n< \"1\" \r\n> b\r\n  the target failed\r\n";
        for (new, expected) in [
            ("> a\n| other\n< \"1\"\n~ state\n> b\n< \"no\"", None),
            ("> a\n< \"2\"\n> b", Some("step 1 now gets \"2\", not \"1\"")),
            ("> a\n< \"1\"\n> b\n  skipped, as", Some("step 2 is now skipped")),
            ("> a\n< \"1\"", Some("the conversation now ends before step 2")),
            ("> a\n< \"1\"\n> c", Some("step 2 is not that of its transcript")),
        ] {
            assert_eq!(compare(saved, new).as_deref(), expected);
        }
    }
}
