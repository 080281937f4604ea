//! `check`, `record`, `replay` and `states`: one worker, whose text is passed on.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use statewalk_campaign::{Campaign, Cause, RecordedTarget};
use statewalk_conversation::{Step, read_conversation};
use statewalk_runner::Target;

use super::{inputs, regression};
use crate::cli::{CheckArgs, RecordArgs, ReplayArgs, StatesArgs, TargetOptions};
use crate::output::{self, quoted};
use crate::protocol::{Job, Message, Steps, Task};
use crate::supervisor::process::{Received, Worker};

pub fn check(args: &CheckArgs) -> Result<bool> {
    let target = args.options.target(&args.target)?;
    let seeds =
        inputs::all_seeds(&args.seeds, &args.split.options(Some(&target)), &args.peer_input)?;
    supervise(&target, Task::Check { seeds, ignored: args.ignore.read()? })
}

pub fn record(args: &RecordArgs) -> Result<bool> {
    let target = args.options.target(&args.target)?;
    let task =
        Task::Record { seeds: inputs::all_seeds(&[], &Default::default(), &args.peer_input)? };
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
    let ignored = args.ignore.read()?;
    if args.native.leaks {
        return super::leaks::replay(args, &ignored);
    }
    let file = Campaign::conversation_file(&args.file);
    args.debugger.check(&args.file)?;
    if regression::is_collection(&args.file) {
        return regression::replay(args, &ignored);
    }
    let stored = Stored::read(&file, &args.target, &args.options)?;
    if args.native.native {
        let failure = super::native::replay(&file, stored, args, output::print)?;
        return Ok(failure.is_some_and(|cause| !ignored.covers(&cause)));
    }
    let Stored { steps, target, expected } = stored;
    let mut failure = None;
    let task = Task::Replay { steps: steps.clone(), expected: expected.clone() };
    converse(&target, task, |message| {
        match message {
            Message::Failed(cause) => failure = Some(cause),
            other => show(other),
        }
        Ok(())
    })?;
    args.debugger.examine(&target, steps, failure.as_ref())?;
    let Some(cause) = failure else { return Ok(false) };
    if let Some(expected) = expected.filter(|expected| expected.key != cause.key) {
        output::warning(&format!("the finding was saved as {expected}"));
    }
    if ignored.covers(&cause) {
        output::print(&format!("\nignored: {cause}"));
    }
    Ok(!ignored.covers(&cause))
}

/// A conversation file, with what it is played against and the cause that it was saved for.
pub(super) struct Stored {
    pub steps: Steps,
    pub target: Target,
    pub expected: Option<Cause>,
}

impl Stored {
    pub fn read(file: &Path, command: &[OsString], options: &TargetOptions) -> Result<Self> {
        let steps = Steps(read_conversation(file)?);
        let mut target = choose_target(Campaign::target_of(file)?, command, file)?;
        // Literal bytes replay where the peer is not installed.
        target.peer.take_if(|_| !steps.0.steps.iter().any(Step::is_live));
        Ok(Self { steps, target: options.apply(target)?, expected: Campaign::cause_of(file)? })
    }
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
pub(super) fn choose_target(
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
    output::note_once(&format!("target: {} (in {folder})", words.join(" ")));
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
    converse(target, task, |message| {
        match message {
            Message::Entry(steps) => save(steps)?,
            other => show(other),
        }
        Ok(())
    })
}

/// Passes on a message that is text for the user.
pub(super) fn show(message: Message) {
    match message {
        Message::Print(text) => output::print(&text),
        Message::Json(text) => output::print_json(&text),
        Message::Note(text) => output::note(&text),
        Message::Warning(text) => output::warning(&text),
        _ => {}
    }
}

/// Has a worker do `task`, and gives `take` all but its last message.
pub(super) fn converse(
    target: &Target,
    task: Task,
    mut take: impl FnMut(Message) -> Result<()>,
) -> Result<bool> {
    inputs::refuse_script(target)?;
    let mut worker = Worker::spawn(&Job { target: RecordedTarget::new(target), task })?;
    loop {
        match worker.receive(Duration::MAX) {
            Received::Message(Message::Error(text)) => bail!(text),
            Received::Message(Message::Finished { found, .. }) => return Ok(found),
            Received::Message(message) => take(message)?,
            Received::Nothing => {}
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
