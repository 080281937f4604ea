//! Messages that reach a planted file or a planted command. Each experiment has a control, with
//! the message made harmless: a target that obeys that too is meant to take any path or command.

use statewalk_linux::{Noted, Topic};
use statewalk_model::{Check, ServedFile, Step};

use super::lab::Lab;
use super::{Violation, contains, excerpt};
use crate::session::Session;

const SHELLS: [&str; 8] = ["sh", "dash", "bash", "ash", "ksh", "mksh", "zsh", "busybox"];
/// What has a shell begin another command.
const SHELL_SYNTAX: &[u8] = b";|&$()`'\"";

fn last_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// `steps`, with `change` made to each message that has the last name of `planted`.
fn control(steps: &[Step], planted: &str, change: impl Fn(&mut [u8])) -> Vec<Step> {
    let mut steps = steps.to_vec();
    let messages = steps.iter_mut().filter_map(Step::message_mut);
    messages.filter(|it| contains(it, last_name(planted.as_bytes()))).for_each(|it| change(it));
    steps
}

/// What `steps` have the target do to a planted file, and the last call that named it.
fn reach_file(lab: &mut Lab, steps: &[Step]) -> Option<(&'static str, Noted)> {
    let (name, folder) = (last_name(Check::PLANTED_FILE.as_bytes()), b"/tmp/");
    let play = |lab: &mut Lab| Some(contains(&lab.replay(steps)?.replies, Check::PLANTED_TEXT));
    let (is_read, calls) = lab.noting(Topic::Paths, play);
    let call = calls.into_iter().rfind(|call| last_name(&call.path).starts_with(name))?;
    if is_read? {
        return Some(("read", call));
    }
    let path = [folder, last_name(&call.path)].concat();
    let head = |Session { world, machine, outside, .. }: &mut Session| {
        world.kernel.head_of(machine, outside, &path)
    };
    let now = head(lab.session);
    let plants: Vec<_> = steps.iter().filter(|it| matches!(it, Step::Create(_))).cloned().collect();
    lab.replay(&plants)?;
    let planted = head(lab.session);
    (now != planted).then_some((if now.is_none() { "removed" } else { "wrote to" }, call))
}

pub(super) fn traversal(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    let (deed, call) = reach_file(lab, steps)?;
    let without_dots = control(steps, Check::PLANTED_FILE, |message| {
        // The folders that the message names before its way up go too.
        let up = |text: &[u8]| {
            [&b".."[..], b"%2e"].iter().filter_map(|it| memchr::memmem::find(text, it)).min()
        };
        if let Some((own, named)) = up(message).zip(up(&call.path)) {
            let pairs = message[..own].iter_mut().rev().zip(call.path[..named].iter().rev());
            pairs.take_while(|(one, other)| **one == **other).for_each(|(one, _)| *one = b'/');
        }
        for (dots, slashes) in [(&b".."[..], &b"//"[..]), (b"%2e", b"%2f")] {
            while let Some(at) = memchr::memmem::find(message, dots) {
                message[at..at + dots.len()].copy_from_slice(slashes);
            }
        }
    });
    let evidence = format!(
        "The target {deed} a file that was planted outside its folder, by the path {}. The calls \
         below named it.",
        excerpt(&call.path)
    );
    let doubt = reach_file(lab, &without_dots)
        .map(|_| "the target also takes an absolute path, and may be meant to");
    Some(Violation::finding(evidence, Some(call.thread)).unless(doubt))
}

/// The command line with which `steps` have a shell run the planted command, and who started that shell.
fn run_command(lab: &mut Lab, steps: &[Step]) -> Option<(Vec<u8>, Option<Noted>)> {
    lab.rewind();
    let Session { world, machine, outside, .. } = &mut *lab.session;
    let script =
        ServedFile { path: Check::PLANTED_COMMAND.into(), contents: Some("#!/bin/sh\n".into()) };
    world.kernel.create_program(machine, outside, &script);
    let (_, mut calls) = lab.noting(Topic::Programs, |lab| lab.play(steps).map(drop));
    let is_shell =
        |call: &Noted| SHELLS.iter().any(|it| last_name(call.program()) == it.as_bytes());
    calls.truncate(calls.iter().position(|call| call.path == script.path && is_shell(call))?);
    let started = calls.iter().rposition(|call| !is_shell(call) && !call.arguments.is_empty());
    let line = started.map(|at| calls[at].arguments.join(&b' ')).unwrap_or_default();
    // The child of a `posix_spawn` has none of the target's frames, so the call that made it is used.
    calls.truncate(started.unwrap_or(calls.len()));
    Some((line, calls.into_iter().rfind(|call| !is_shell(call))))
}

pub(super) fn command(lab: &mut Lab, steps: &[Step]) -> Option<Violation> {
    let (line, call) = run_command(lab, steps)?;
    let evidence = format!(
        "A shell ran the planted command {}, which came from a message. Its command line was {}. \
         The calls below started it.",
        Check::PLANTED_COMMAND,
        excerpt(&line),
    );
    // The words before the planted command go too, one after another, as they may be a command themselves.
    let is_meant = |kept_words: usize| {
        let plain = control(steps, Check::PLANTED_COMMAND, |message| {
            let start =
                memchr::memmem::find(message, Check::PLANTED_COMMAND.as_bytes()).unwrap_or(0);
            message
                .iter_mut()
                .filter(|byte| SHELL_SYNTAX.contains(byte))
                .for_each(|byte| *byte = b' ');
            let blanks = message[..start].iter().enumerate().filter(|(_, byte)| **byte == b' ');
            let from = blanks.map(|(at, _)| at).nth(kept_words).unwrap_or(start);
            message[from..start].fill(b' ');
        });
        run_command(lab, &plain).is_some()
    };
    let doubt = (0..3)
        .any(is_meant)
        .then_some("the target runs any command that it is given, and may be meant to");
    Some(Violation::finding(evidence, call.map(|it| it.thread)).unless(doubt))
}
