//! `check` and `replay`: one worker, whose text is passed on.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use statewalk_campaign::{Campaign, RecordedTarget};
use statewalk_conversation::read_conversation;
use statewalk_runner::Target;

use super::inputs;
use crate::cli::{CheckArgs, ReplayArgs};
use crate::output::{self, quoted};
use crate::protocol::{Job, Message, Steps, Task};
use crate::supervisor::process::{Received, Worker};

pub fn check(args: &CheckArgs) -> Result<bool> {
    let target = args.options.target(&args.target)?;
    supervise(&target, Task::Check { seeds: inputs::seeds(&args.seeds)? })
}

pub fn replay(args: &ReplayArgs) -> Result<bool> {
    let file = Campaign::conversation_file(&args.file);
    if args.file.is_dir() && !file.exists() {
        bail!("{} is no finding; name a folder in findings/, or a file", quoted(&args.file));
    }
    let steps = Steps(read_conversation(&file)?);
    let recorded = Campaign::target_of(&file)?.map(|record| record.restore()).transpose();
    let target = match (recorded.context("cannot find the current folder")?, &args.target[..]) {
        (None, []) => bail!("no target is recorded with {}; add `-- TARGET`", quoted(&file)),
        (None, command) => args.options.target(command)?,
        (Some(recorded), []) => {
            let words: Vec<_> = recorded.command.iter().map(quoted).collect();
            let folder = quoted(&recorded.directory);
            if !recorded.directory.is_dir() {
                bail!("the target ran in {folder}, which is not here; add `-- TARGET`");
            }
            output::note(&format!("target: {} (in {folder})", words.join(" ")));
            recorded
        }
        (Some(recorded), command) => {
            // Another build of the same server, which needs the same socket, limits and seed.
            let mut target = args.options.target(command)?;
            target.seed = recorded.seed;
            target.listen = recorded.listen;
            target.limits = recorded.limits;
            target
        }
    };
    let expected = Campaign::cause_of(&file)?;
    supervise(&args.options.apply(target), Task::Replay { steps, expected })
}

fn supervise(target: &Target, task: Task) -> Result<bool> {
    inputs::refuse_script(target)?;
    let mut worker = Worker::spawn(&Job { target: RecordedTarget::new(target), task })?;
    loop {
        match worker.receive(Duration::MAX) {
            Received::Message(Message::Print(text)) => output::print(&text),
            Received::Message(Message::Warning(text)) => output::warning(&text),
            Received::Message(Message::Error(text)) => bail!(text),
            Received::Message(Message::Finished { found, .. }) => return Ok(found),
            Received::Message(_) | Received::Nothing => {}
            Received::Death(how) => {
                let running = worker.board.running();
                let during = match running.steps[..] {
                    [] => "during start-up\n".into(),
                    _ => format!("during this conversation:\n{running}"),
                };
                bail!("the process that held the target died ({how}) {during}{}", Worker::ADVICE)
            }
        }
    }
}
