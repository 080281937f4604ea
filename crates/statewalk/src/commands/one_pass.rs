//! `check`, `record`, `replay` and `states`: one worker, whose text is passed on.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use statewalk_campaign::{Campaign, RecordedTarget};
use statewalk_conversation::{Step, read_conversation};
use statewalk_runner::Target;

use super::inputs;
use crate::cli::{CheckArgs, RecordArgs, ReplayArgs, StatesArgs};
use crate::output::{self, quoted};
use crate::protocol::{Job, Message, Steps, Task};
use crate::supervisor::process::{Received, Worker};

pub fn check(args: &CheckArgs) -> Result<bool> {
    let target = args.options.target(&args.target)?;
    supervise(&target, Task::Check { seeds: inputs::all_seeds(&args.seeds, &args.peer_input)? })
}

pub fn record(args: &RecordArgs) -> Result<bool> {
    let target = args.options.target(&args.target)?;
    let task = Task::Record { seeds: inputs::all_seeds(&[], &args.peer_input)? };
    let folder = quoted(&args.out);
    fs::create_dir_all(&args.out).with_context(|| format!("cannot create the folder {folder}"))?;
    let mut names = (1..).map(|number: u64| args.out.join(format!("recorded-{number}")));
    supervise_with(&target, task, |Steps(seed)| {
        for path in &mut names {
            match File::create_new(&path)
                .and_then(|mut file| file.write_all(seed.to_string().as_bytes()))
            {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                written => written.with_context(|| format!("cannot write to {folder}"))?,
            }
            output::note(&format!("saved {}", quoted(&path)));
            break;
        }
        Ok(())
    })
}

pub fn replay(args: &ReplayArgs) -> Result<bool> {
    let file = Campaign::conversation_file(&args.file);
    if args.file.is_dir() && !file.exists() {
        bail!("{} is no finding; name a folder in findings/, or a file", quoted(&args.file));
    }
    let steps = Steps(read_conversation(&file)?);
    let mut target = choose_target(Campaign::target_of(&file)?, &args.target, &file)?;
    // Literal bytes replay where the peer is not installed.
    target.peer.take_if(|_| !steps.0.steps.iter().any(Step::is_live));
    let expected = Campaign::cause_of(&file)?;
    supervise(&args.options.apply(target)?, Task::Replay { steps, expected })
}

pub fn states(args: &StatesArgs) -> Result<()> {
    let StatesArgs { all, json, caps, .. } = *args;
    let Some(first) = args.corpus.first() else {
        let target = args.options.target(&args.target)?;
        return supervise(&target, Task::ListVariables { all, json }).map(drop);
    };
    let (mut corpus, mut recorded) = (Vec::new(), None);
    for path in &args.corpus {
        if let Some(saved) = Campaign::read_corpus(path)? {
            corpus.extend(inputs::entries(saved.files));
            recorded = recorded.or(saved.target);
        } else {
            corpus.extend(inputs::seeds(std::slice::from_ref(path))?.into_iter().map(|s| s.steps));
        }
    }
    let mut target = choose_target(recorded, &args.target, first)?;
    // Campaigns that watched different variables must be measured alike.
    (target.variables, target.responses) = Default::default();
    supervise(&args.options.apply(target)?, Task::MeasureStates { corpus, caps, json }).map(drop)
}

/// The target for the conversations at `path`: `command` if there is one, or the recorded one.
fn choose_target(
    recorded: Option<RecordedTarget>,
    command: &[OsString],
    path: &Path,
) -> Result<Target> {
    let lost = "cannot find the current folder";
    let recorded = recorded.map(|record| record.restore()).transpose().context(lost)?;
    if !command.is_empty() {
        let mut target = Target::new(command.into()).context(lost)?;
        // Another build of the same server, which needs the same settings.
        if let Some(recorded) = recorded {
            target.seed = recorded.seed;
            target.listen = recorded.listen;
            target.limits = recorded.limits;
            target.variables = recorded.variables;
            target.responses = recorded.responses;
            target.role = recorded.role;
            target.peer = recorded.peer;
            target.files = recorded.files;
            if recorded.is_user_chosen {
                (target.user, target.group) = (recorded.user, recorded.group);
            }
        }
        return Ok(target);
    }
    let Some(recorded) = recorded else {
        bail!("no target is recorded with {}; add `-- TARGET`", quoted(path));
    };
    let words: Vec<_> = recorded.command.iter().map(quoted).collect();
    let folder = quoted(&recorded.directory);
    if !recorded.directory.is_dir() {
        bail!("the target ran in {folder}, which is not here; add `-- TARGET`");
    }
    output::note(&format!("target: {} (in {folder})", words.join(" ")));
    Ok(recorded)
}

fn supervise(target: &Target, task: Task) -> Result<bool> {
    supervise_with(target, task, |_| Ok(()))
}

fn supervise_with(
    target: &Target,
    task: Task,
    mut save: impl FnMut(Steps) -> Result<()>,
) -> Result<bool> {
    inputs::refuse_script(target)?;
    let mut worker = Worker::spawn(&Job { target: RecordedTarget::new(target), task })?;
    loop {
        match worker.receive(Duration::MAX) {
            Received::Message(Message::Print(text)) => output::print(&text),
            Received::Message(Message::Json(text)) => output::print_json(&text),
            Received::Message(Message::Note(text)) => output::note(&text),
            Received::Message(Message::Warning(text)) => output::warning(&text),
            Received::Message(Message::Entry(steps)) => save(steps)?,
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
