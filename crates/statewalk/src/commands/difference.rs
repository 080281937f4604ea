//! `replay` of a difference, or of any conversation with `--against`.

use anyhow::{Result, ensure};
use statewalk_campaign::{Counterpart, Exposure, Secrets};
use statewalk_engine::{Ignored, comparison};
use statewalk_model::text::{printable_line, quoted};

use super::outcome::Outcome;
use super::replay::ReplayArgs;
use super::stored::Stored;
use crate::output;

pub(super) fn play(
    Stored { steps, target, expected }: Stored,
    mut counterpart: Counterpart,
    args: &ReplayArgs,
    ignored: &Ignored,
    is_shown: bool,
) -> Result<Outcome> {
    ensure!(
        expected.as_ref().is_none_or(|cause| cause.kind == Counterpart::KIND),
        "this finding is no difference; drop --against"
    );
    ensure!(
        !args.native.native && !args.debugger.is_wanted(),
        "two programs are compared only under statewalk, and neither fails; drop --native, --gdb and --core"
    );
    let other = quoted(&counterpart.command[0]);
    // A difference may come from anybody, so all that it runs is shown.
    let command: Vec<_> = counterpart.command.iter().map(quoted).collect();
    let shown =
        Secrets::of(&counterpart.beside(&target)).hide_text(&command.join(" "), Exposure::Command);
    output::note_once(&format!("comparing with {}", printable_line(shown)));
    counterpart.is_strict |= expected.as_ref().is_some_and(|cause| !cause.is_lead);
    let Some(found) = comparison::replay(&target, counterpart, &steps)? else {
        if is_shown {
            output::print("no difference");
        }
        return Ok(Outcome::Passed);
    };
    if is_shown {
        for (name, (_, transcript)) in ["the target", &other].iter().zip(&found.attachments) {
            output::print(&format!("{name}:\n{transcript}"));
        }
        // With one conversation, nothing tells which code is the cause.
        output::print(found.report.split_once('\n').map_or("", |it| it.1.trim_end()));
    }
    let is_lead = found.cause.is_lead;
    let cause = expected.unwrap_or(found.cause);
    Ok(if ignored.covers(&cause) {
        Outcome::Ignored(cause.into())
    } else if is_lead {
        Outcome::Lead(cause.into())
    } else {
        Outcome::Failed(cause.to_string())
    })
}
