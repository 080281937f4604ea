//! The words for what happens in a campaign.

use std::path::Path;

use statewalk_campaign::{Demoted, Fleet, FleetEvent, Saved, Status};
use statewalk_model::StateKind;
use statewalk_model::text::{counted, date, printable_line, quoted};
use statewalk_symbols::Cause;

pub fn start(socket: &str, seed: u64, clock: u64, folder: &Path) -> String {
    let (clock, folder) = (date(clock), quoted(folder));
    format!("fuzzing {socket} with --seed {seed} --clock {clock}, writing to {folder}")
}

pub fn earlier_corpus(size: u64, is_rebuilt: bool) -> String {
    let corpus = counted(size, "conversation");
    match is_rebuilt {
        true => format!("the target has been rebuilt, so the corpus of {corpus} is measured again"),
        false => format!("carrying on with a corpus of {corpus}"),
    }
}

pub fn failure_label(cause: &Cause, saved: Saved, is_own: bool) -> &'static str {
    match saved {
        Saved::New | Saved::Reopened if cause.is_lead => "lead",
        _ if cause.is_lead => "the same lead",
        Saved::New if is_own => "finding",
        Saved::New => "finding from another machine",
        Saved::Reopened => "failing again",
        Saved::Joined | Saved::Known | Saved::TooMany => "the same bug",
    }
}

pub fn unconfirmed(first: &Path, more: usize) -> String {
    let (others, verb) = match more {
        0 => (String::new(), "is"),
        count => (format!(" and {count} more"), "are"),
    };
    format!(
        "{}{others} failed or ran long, and {verb} played again when the campaign is continued",
        quoted(first)
    )
}

pub fn demotion(Demoted { name, reason }: &Demoted, kind: StateKind) -> String {
    let word = printable_line(quoted(name));
    let remedy = match kind {
        StateKind::Assigned => format!("If it does hold state, run with --add-variable {word}."),
        StateKind::Response => "If these are no response codes, run with --protocol none.".into(),
        _ => format!(
            "It is past the limit even for a variable that you chose. Report a coarser \
             value with statewalk_state, or run with --block-variable {word}."
        ),
    };
    format!("demoted {}: {reason}\n{remedy}", printable_line(name))
}

pub fn fleet(event: FleetEvent, status: &Status) -> String {
    let address = status.fleet.as_ref().map_or("", |fleet| &fleet.address);
    match event {
        FleetEvent::Joined => format!("sharing finds through {address}"),
        FleetEvent::Lost(why) | FleetEvent::Refused(why) => format!(
            "warning: {address} is out of reach ({why})\nFuzzing goes on, and catches up \
             when it answers. If it should be there, {}.",
            Fleet::ADVICE
        ),
        FleetEvent::OtherBuild(other) => format!(
            "warning: {} has another build of the target ({}, and this is {})\nWhat it \
             finds counts here only if it does the same with this build.",
            other.name, other.build, status.build
        ),
    }
}
